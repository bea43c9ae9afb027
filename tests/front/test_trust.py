"""Somebody else's folder runs no code unasked."""

import json
import pickle
import shutil
import tomllib
from pathlib import Path

import pytest
import tomli_w
from typer.testing import CliRunner

import hyperprism
from hyperprism import cli, scenario
from hyperprism.config import trust
from hyperprism.config.trees import from_changes, merged
from hyperprism.config.trust import Untrusted
from hyperprism.diagnostics.verify import verify

ROOT = Path(__file__).parents[2]
TINY = {"devices": 2, "rounds": 1, "network.kind": "ideal", "mobility.model": "static"}
POLICY = "\n\ndef always(view):\n    return True\n"


def invoke(*words):
    return CliRunner().invoke(cli.app, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A run whose algorithm and data leave a file in the working folder when they are loaded."""
    root = tmp_path_factory.mktemp("made")
    for name in ("lazy_gossip.py", "blobs.py"):
        (root / name).write_text((ROOT / "examples" / name).read_text() + "\nopen('ran', 'w').close()\n")
    own = {"learning.algorithm": "lazy_gossip.py:LazyGossip", "data.dataset": "blobs.py:load"}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        patch.setenv("XDG_STATE_HOME", str(root / "state"))
        return hyperprism.run("adhoc50", TINY | own, out=root / "run").folder


@pytest.fixture
def theirs(made, tmp_path, monkeypatch):
    """That run, as another user gets it."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(made, tmp_path / "theirs")


@pytest.mark.parametrize(
    "words",
    [
        "verify theirs", "run theirs", "run theirs --resume", "run theirs/scenario.toml", "network theirs",
        "serve theirs", "learn theirs", "run mine.toml", "sweep study.toml --dry-run",
        "check theirs/inputs/lazy_gossip.py:LazyGossip",
    ],
)  # fmt: skip
def test_every_way_in_names_the_files_and_stops(theirs, words):
    Path("mine.toml").write_text('extends = "theirs"')
    Path("study.toml").write_text('scenario = "mine.toml"')
    with pytest.raises(Untrusted, match=r"(?s)theirs/inputs/lazy_gossip\.py.*--trust") as refusal:
        invoke(*words.split())
    assert "blobs.py" in str(refusal.value)
    assert not Path("ran").exists()


def test_reading_runs_nothing_and_trusts_nothing(theirs, monkeypatch):
    monkeypatch.chdir(theirs)
    shown, run = tomllib.loads(invoke("show", ".").output), hyperprism.load(".")
    assert shown["plugin"] == run.settings["plugin"]
    assert invoke("report", ".").exit_code == 0
    assert not Path("ran").exists()
    assert not (theirs.parent / "state").exists()


def test_trust_lasts_until_a_file_changes(theirs):
    assert invoke("verify", theirs, "--trust").exit_code == 0
    invoke("cache", "--clear")
    scenario.resolve("theirs")
    Path("ran").unlink()
    invoke("show", theirs)
    assert not Path("ran").exists()
    for name in ("helper.py", ".blobs.py.load", "blobs.py"):
        (theirs / "inputs" / name).write_bytes(pickle.dumps(name))
        with pytest.raises(Untrusted, match=name):
            scenario.resolve("theirs")


def test_ones_own_run_needs_no_flag(made, theirs, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(made.parent / "state"))
    assert verify(hyperprism.run(theirs, {"rounds": 2}, resume=True).folder).differences == []


def test_trust_is_given_even_where_it_cannot_be_remembered(theirs):
    Path("state").touch()
    assert hyperprism.run(theirs, resume=True, trust=True).summary["status"] == "complete"
    with pytest.raises(Untrusted):
        hyperprism.run(theirs, resume=True)


@pytest.mark.parametrize(
    "setting",
    [
        "learning.model", "learning.loss", "attack.kind", "evaluation.metrics", "schedule.policy", "radio.loss",
        "mobility.model", "groups.a.mobility.model", "radio.setup", "radio.setup_library",
    ],
)  # fmt: skip
def test_every_kind_of_code_counts_in_a_folder_that_is_bare(theirs, setting):
    Path("bare").mkdir()
    name = "own.h" if setting == "radio.setup_library" else "own.py:name"
    Path(name.partition(":")[0]).write_text("// or Python")
    Path("bare/other.toml").write_text(f'{setting} = "../{name}"')
    Path("bare/scenario.toml").write_text('extends = "other.toml"')
    with pytest.raises(Untrusted, match=r"own\."):
        scenario.resolve("bare")


def test_a_recording_brings_its_code_too(theirs):
    (theirs / "inputs/own.py").write_text(POLICY)
    file = theirs / "scenario.toml"
    file.write_text(file.read_text().replace("[schedule]", '[schedule]\npolicy = "inputs/own.py:always"'))
    with pytest.raises(Untrusted, match=r"own\.py"):
        scenario.resolve("adhoc50", [("network.recording", "theirs"), ("rounds", 1)])


def test_a_folder_of_format_1_is_converted_without_its_code(theirs):
    folder = shutil.copytree(ROOT / "tests/formats/format-1/gossip", Path("old"))
    shutil.copytree(theirs / "inputs", folder / "inputs", dirs_exist_ok=True)
    shutil.rmtree(folder / "network")
    own = {"learning.algorithm": "inputs/lazy_gossip.py:LazyGossip", "data.dataset": "inputs/blobs.py:load"}
    changes = from_changes((own | {"compute.gflops": 1.0}).items())
    tree = merged(tomllib.loads((folder / "scenario.toml").read_text()), changes)
    (folder / "scenario.toml").write_text(tomli_w.dumps(tree))
    assert hyperprism.load(folder).settings["learning"]["algorithm"] == own["learning.algorithm"]
    assert "LazyGossip" in invoke("show", folder).output
    with pytest.raises(Untrusted):
        scenario.resolve("old")
    assert not Path("ran").exists()
    with trust.given(True):
        assert scenario.resolve("old").plugin


def test_a_study_folder_is_asked_about_and_ones_own_is_not(theirs):
    Path("own.py").write_text(POLICY)
    own = {"schedule.policy": str(Path("own.py:always").absolute()), "data.dataset": "mnist-5k"}
    keys = {"scenario": "adhoc50", "set": TINY | own}
    Path("study").mkdir()
    Path("study/study.toml").write_text(tomli_w.dumps(keys))
    Path("study/study.json").write_text(json.dumps({}))
    with pytest.raises(Untrusted, match=r"own\.py"):
        hyperprism.sweep("study/study.toml")
    Path("mine.toml").write_text(tomli_w.dumps(keys))
    for name in ("mine.toml", "study/study.toml"):
        assert invoke("sweep", name, "--dry-run").exit_code == 0
