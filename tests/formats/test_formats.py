"""What users have stored, and the names that they have written down, must keep working.

The folders named after a format were written by the version that brought it. Never make them again: a new format gets a
new folder, and a migration for the old ones.
"""

import json
import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest
import tomli_w
import torch
from support import TABLES
from surface import surface

import hyperprism
from hyperprism import InputError, scenario
from hyperprism.report.command import report
from hyperprism.study.sweep import sweep

HERE = Path(__file__).parent


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(HERE / "format-1", tmp_path / "stored")


def test_public_names_are_neither_lost_nor_added_unawares():
    pinned, now = set((HERE / "public.txt").read_text().splitlines()), set(surface())
    assert pinned - now == set(), "programs that use these would break"
    assert now - pinned == set(), "add them to public.txt, if they are meant to stay for good"


@pytest.mark.parametrize("name", ["gossip", "server"])
def test_a_stored_run_opens_whole(stored, name):
    run = hyperprism.load(stored / name)
    assert (run.summary["status"], run.metrics["round"].tolist(), len(run.devices)) == ("complete", [1, 2], 3)
    assert run.summary["final_accuracy"] == run.metrics["accuracy"].iloc[-1]
    for table in TABLES[2:]:
        folder = run.folder / table if table in ("device_metrics", "merges") else run.folder / "network" / table
        written = pd.read_parquet(folder)
        assert len(written)
        pd.testing.assert_frame_equal(getattr(run, table)[written.columns], written)
    assert torch.load(run.folder / "models.pt", weights_only=True)["1.weight"].shape == (3, 2, 4)
    assert "3 devices over 802.11a" in report([run.folder], None).read_text()


@pytest.mark.parametrize("name", ["gossip", "server"])
def test_a_stored_recording_replays_to_the_stored_merges(stored, name, tmp_path):
    replay = {"network.kind": "replay", "network.recording": stored / name}
    again, run = hyperprism.run(stored / name, replay, out=tmp_path / "again"), hyperprism.load(stored / name)
    pd.testing.assert_frame_equal(again.merges[run.merges.columns], run.merges)
    assert again.metrics["loss"].tolist() == pytest.approx(run.metrics["loss"].tolist(), rel=1e-4)


def test_a_stored_study_opens_and_is_not_run_again(stored):
    study, written = hyperprism.load(stored / "study"), pd.read_csv(stored / "study/summary.csv")
    assert study.summary["final_accuracy"].tolist() == pytest.approx(written["final_accuracy"].tolist())
    before = {file: file.stat().st_mtime_ns for file in stored.glob("study/runs/*/*")}
    assert sweep(str(stored / "study.toml"), stored / "study", 1, None, False)
    assert {file: file.stat().st_mtime_ns for file in stored.glob("study/runs/*/*")} == before


def test_a_stored_checkpoint_is_resumed_even_if_settings_were_added_since(stored, tmp_path, capsys):
    (folder,) = stored.glob("study/runs/hyperprism-*")
    older = tomllib.loads((folder / "scenario.toml").read_text())
    del older["fedhc"], older["data"]["augment"]
    (folder / "scenario.toml").write_text(tomli_w.dumps(older))
    resumed = hyperprism.run(folder, {"rounds": 4}, resume=True)
    assert "Resuming after round 2" in capsys.readouterr().err
    straight = hyperprism.run(folder, out=tmp_path / "straight")
    assert resumed.metrics["loss"].tolist() == pytest.approx(straight.metrics["loss"].tolist(), rel=1e-4)


def test_a_stored_scenario_file_means_what_it_meant(stored):
    meant, now = (
        scenario.flatten(scenario.read(stored / "gossip/scenario.toml")),
        scenario.resolve(str(stored / "scenario.toml")),
    )
    settled = {"data.dataset": str(stored / "points.npz")}
    assert (meant | settled).items() <= scenario.flatten(now.tree()).items()


def newer(file):
    if file.suffix == ".pt":
        torch.save(torch.load(file, weights_only=True) | {"format": 2}, file)
    elif file.suffix == ".json":
        file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 2}))
    else:
        file.write_text(tomli_w.dumps(tomllib.loads(file.read_text()) | {"format": 2}))


@pytest.mark.parametrize(
    ("pattern", "use"),
    [
        ("gossip/summary.json", lambda file: hyperprism.load(file.parent)),
        ("scenario.toml", lambda file: hyperprism.run(file)),
        ("study.toml", lambda file: sweep(str(file), None, 1, None, True)),
        ("study/study.json", lambda file: hyperprism.load(file.parent)),
        ("study/runs/dpsgd-*/checkpoint-*.pt", lambda file: hyperprism.run(file.parent, {"rounds": 3}, resume=True)),
        (
            "gossip/network/recording.json",
            lambda file: hyperprism.run(
                file.parents[1],
                {"network.kind": "replay", "network.recording": file.parents[1]},
                out=file.parents[2] / "x",
            ),
        ),
    ],
)
def test_a_newer_format_is_refused_by_name(stored, pattern, use):
    newer(file := next(stored.glob(pattern)))
    with pytest.raises(InputError, match=rf"{file.name} has format 2.* reads (format )?1"):
        use(file)
