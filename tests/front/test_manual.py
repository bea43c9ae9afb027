"""What the manual shows must be true of the code."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import scenario

from hyperprism import scenario as scenarios
from ns3_scenarios.fleet import assemble

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "results/README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


def test_the_settings_page_is_current():
    made = subprocess.run([sys.executable, ROOT / "docs/settings.py"], capture_output=True, text=True, check=True)
    assert made.stdout == (ROOT / "docs/settings.md").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"#]*)#?([^)"]*)', page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("text", [*examples("docs/mobility.md", "toml"), examples("docs/start.md", "toml")[-1]])
def test_example_scenarios_move_their_devices(tmp_path, text):
    (tmp_path / "walk.py").write_text(examples("docs/mobility.md", "python")[0])
    (tmp_path / "mine.toml").write_text(text)
    fleet = assemble(scenarios.resolve(str(tmp_path / "mine.toml")), 20)
    start, end = (fleet.places(np.array([time])) for time in (0.0, 35.0))
    assert (np.linalg.norm(end - start, axis=-1) > 1).mean() > 0.8


@pytest.mark.parametrize("kind", ["none", "float16", "8-bit", "top-k"])
def test_the_table_of_message_sizes(kind):
    settings = scenario({"learning.compression": kind})
    size = settings.plan().exchanges[0].bytes
    row = re.search(rf"^\| `{kind}` .*", (ROOT / "docs/radio.md").read_text(), re.M)[0]
    assert f"| {size:,} and {settings.transport.needed(size)}" in row
