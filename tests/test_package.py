"""The wheel, built from the sdist as pip would build it, and the lock."""

import itertools
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import hyperprism
from hyperprism.storage import provenance

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGES = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
COMMIT = "from hyperprism.storage.provenance import commit; print(commit())"


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options).strip()


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    root = tmp_path_factory.mktemp("checkout")
    for package in PACKAGES:
        shutil.copytree(ROOT / package, root / package, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "hatch_build.py", "README.md"):
        shutil.copy(ROOT / file, root)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        output(*git, *step, cwd=root)
    return root


@pytest.fixture(scope="module")
def installed(checkout, tmp_path_factory):
    pytest.importorskip("hatchling", reason="the dev extra is not installed")
    folder = tmp_path_factory.mktemp("built")
    output(sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", folder, cwd=checkout)
    output("tar", "-xf", next(folder.glob("*.tar.gz")), cwd=folder)
    output(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=next(folder.glob("*/")))
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site é")
    return folder / "site é"


def test_the_wheel_holds_every_file_of_the_packages(checkout, installed):
    wanted = output("git", "ls-files", *PACKAGES, cwd=checkout).splitlines()
    assert {Path(file).suffix for file in wanted} >= {".py", ".toml", ".h"}
    assert [file for file in wanted if not (installed / file).is_file()] == []


def test_the_wheel_runs_beside_the_users_own_modules_and_knows_its_commit(checkout, installed, tmp_path):
    work = tmp_path / "mes expériences"
    work.mkdir()
    for name in ("learner.py", "bridge.py"):
        (work / name).write_text("raise SystemExit('not ours')")
    settings = ["devices=3", "rounds=1", "network.kind=ideal", "mobility.model=static"]
    command = [sys.executable, "-P", "-m", "hyperprism", "network", "adhoc50", "--out", "run"]
    output(*command, *(f"--set={each}" for each in settings), cwd=work, env=os.environ | {"PYTHONPATH": str(installed)})
    summary = hyperprism.load(work / "run").summary
    assert (summary["status"], summary["commit"]) == ("complete", output("git", "rev-parse", "HEAD", cwd=checkout))


def test_the_commit_is_that_of_our_own_checkout(checkout, tmp_path):
    copy = shutil.copytree(checkout, tmp_path / "copy")
    head = output("git", "rev-parse", "HEAD", cwd=copy)
    assert output(sys.executable, "-c", COMMIT, cwd=copy) == head
    (copy / "README.md").write_text("changed")
    assert output(sys.executable, "-c", COMMIT, cwd=copy) == f"{head}-dirty"
    inside = shutil.copytree(checkout, copy / "environment", ignore=shutil.ignore_patterns(".git"))
    assert output(sys.executable, "-c", COMMIT, cwd=inside) == "None"


def test_a_package_that_is_not_installed_has_no_version(monkeypatch):
    monkeypatch.setattr(provenance, "PACKAGES", ("not-installed",))
    assert provenance.environment.__wrapped__()["versions"]["not-installed"] is None


def test_the_lock_pins_every_dependency():
    pins = dict(line.split("==") for line in (ROOT / "requirements.lock").read_text().splitlines())
    project = PROJECT["project"]
    listed = itertools.chain(project["dependencies"], *project["optional-dependencies"].values())
    wanted = [each for each in map(Requirement, listed) if each.name != project["name"]]
    assert [str(each) for each in wanted if each.name not in pins or pins[each.name] not in each.specifier] == []
