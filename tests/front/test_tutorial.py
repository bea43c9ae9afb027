"""The tutorial, the chapter on extending and the notebook, followed to the letter."""

import io
import json
import re
import runpy
import shlex
import shutil
from contextlib import redirect_stdout
from pathlib import Path

from typer.testing import CliRunner

import hyperprism
from hyperprism.cli import app

ROOT = Path(__file__).parents[2]


def follow(page):
    """What each command printed, by its verb or its script."""
    printed = {}
    for name, content in re.findall(r"Save this as `(.*?)`.*?^```\w+\n(.*?)^```", page, re.S | re.M):
        Path(name).write_text(content)
    for line in "".join(re.findall(r"^```console\n(.*?)^```", page, re.S | re.M)).splitlines():
        program, *arguments = shlex.split(line)
        if program == "python":
            with redirect_stdout(io.StringIO()) as output:
                runpy.run_path(*arguments, run_name="__main__")
            printed[arguments[0]] = output.getvalue()
        else:
            done = CliRunner().invoke(app, arguments, catch_exceptions=False)
            assert done.exit_code == 0, done.output
            printed[arguments[0]] = done.stdout
    return printed


def test_every_command_of_the_chapter_on_extending_works(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/extending.md").read_text()
    printed = follow(page.replace("devices = 20\nrounds = 40", "devices = 4\nrounds = 3"))
    assert list(printed) == ["own_torch.py", "check", "run", "sweep", "random_agent.py", "flying.py"]
    assert float(printed["own_torch.py"].splitlines()[29]) > 0.6
    assert [line.split()[0] for line in printed["random_agent.py"].splitlines()] == list("12345")
    assert Path("when_moved.py").read_text() in (ROOT / "examples/when_moved.py").read_text()
    assert len(Path("when_moved.py").read_text().splitlines()) < 40
    assert Path("results/moved/figures/cost.png").exists()
    study = hyperprism.load("results/moved")
    assert [study.run(row).summary["network"] for row in range(3)] == ["replay", "ns3", "ns3"]
    assert study.run(0).positions.equals(study.run(2).positions)


def test_every_command_of_the_tutorial_works(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    printed = follow((ROOT / "docs/start.md").read_text())
    assert list(printed) == ["show", "run", "report", "sweep", "check", "verify"]
    assert printed["verify"].startswith("Verified. All tables match over 10 rounds")
    assert hyperprism.load("results/walks").devices["name"].tolist() == ["a", "b", "c"]
    assert hyperprism.load("results/lazy").summary["wall_seconds"]["radio"] == 0
    assert hyperprism.load("results/compare").differences["same_history"].tolist() == [True]


def test_the_notebook_ends_in_a_figure(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    cells = json.loads((ROOT / "examples/run_to_figure.ipynb").read_text())["cells"]
    Path("cells.py").write_text("\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"))
    arrived = runpy.run_path("cells.py")["arrived"]
    assert arrived.iloc[0] > 0.9 > 0.5 > arrived.iloc[-1]
    assert Path("figure.png").stat().st_size > 10_000
