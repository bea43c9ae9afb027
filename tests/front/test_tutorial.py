"""The tutorial and the notebook, followed to the letter."""

import json
import re
import runpy
import shlex
import shutil
from pathlib import Path

from support import without_figures
from typer.testing import CliRunner

import hyperprism
from hyperprism.cli import app

ROOT = Path(__file__).parents[2]


def test_every_command_of_the_tutorial_works(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    page, printed = (ROOT / "docs/tutorial.md").read_text(), {}
    for name, content in re.findall(r"Save this as `(.*?)`.*?^```\w+\n(.*?)^```", page, re.S | re.M):
        Path(name).write_text(content)
    for line in "".join(re.findall(r"^```console\n(.*?)^```", page, re.S | re.M)).splitlines():
        done = CliRunner().invoke(app, shlex.split(line)[1:], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        printed[line.split()[1]] = done.stdout
    assert list(printed) == ["show", "run", "report", "sweep", "check", "verify"]
    assert printed["verify"].startswith("Verified. All tables match over 10 rounds")
    assert hyperprism.load("results/walks").devices["name"].tolist() == ["a", "b", "c"]
    assert hyperprism.load("results/lazy").summary["wall_seconds"]["radio"] == 0
    assert hyperprism.load("results/compare").differences["same_history"].tolist() == [True]


@without_figures()
def test_the_notebook_ends_in_a_figure(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    cells = json.loads((ROOT / "examples/run_to_figure.ipynb").read_text())["cells"]
    Path("cells.py").write_text("\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"))
    arrived = runpy.run_path("cells.py")["arrived"]
    assert arrived.iloc[0] > 0.9 > 0.3 > arrived.iloc[-1]
    assert Path("figure.png").stat().st_size > 10_000
