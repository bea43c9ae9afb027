"""What users have stored, and the names that they have written down, must keep working.

`format-1` was written by the version that brought that format, and `format-1/782643b` by the last one that used it.
Never make them again: a new format gets a new folder, and a migration for the old ones.
"""

import json
import re
import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest
import tomli_w
import torch
from support import assert_same_tables, states_during
from surface import surface

import hyperprism
from hyperprism import InputError, scenario
from hyperprism.config.toml_files import read
from hyperprism.config.trees import flatten
from hyperprism.diagnostics.verify import verify
from hyperprism.report.command import report
from hyperprism.storage.migration import open_run
from hyperprism.study.sweep import sweep

HERE = Path(__file__).parent
RUNS = ["gossip", "server", "vehicles"]
RUNS += [f"782643b/{name}" for name in ("protocol", "roadside", "buildings", "table", "batteries")]
CORRECTED = {"782643b/protocol": "Protocols now", "782643b/roadside": "Protocols now", "782643b/batteries": "is spent"}
# Another processor may round the learner's numbers otherwise.
TOLERANCE = 1e-4


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(HERE / "format-1", tmp_path / "stored")


def test_public_names_are_neither_lost_nor_added_unawares():
    pinned, now = set((HERE / "public.txt").read_text().splitlines()), set(surface())
    assert pinned - now == set(), "programs that use these would break"
    assert now - pinned == set(), "add them to public.txt, if they are meant to stay for good"


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("name", RUNS)
def test_a_stored_run_opens_whole_and_is_left_as_it_is(stored, name, tmp_path):
    before, run = contents(stored / name), hyperprism.load(stored / name)
    assert (run.summary["status"], run.metrics["round"].tolist(), len(run.devices)) == ("complete", [1, 2], 3)
    assert run.settings["devices"] == 3
    written = pd.read_csv(run.folder / "metrics.csv")
    pd.testing.assert_frame_equal(run.metrics, written, rtol=1e-12)
    for folder in (file.parent for file in run.folder.rglob("000001.parquet")):
        written = pd.read_parquet(folder)
        table = run.reader.read(str(folder.relative_to(run.folder)), [1, 2])
        pd.testing.assert_frame_equal(table[written.columns], written, check_exact=True)
    assert min(map(len, (run.merges, run.deliveries, run.presence))) > 0
    pd.testing.assert_frame_equal(run.presence, run.positions[["round", "device"]])
    assert {len(each) for each in torch.load(run.folder / "models.pt", weights_only=True).values()} == {3}
    assert f"{run.summary['dataset']} reached" in report([run.folder], tmp_path / "report.html").read_text()
    assert contents(stored / name) == before


@pytest.mark.parametrize("name", [name for name in RUNS if Path(name).name not in ("protocol", "roadside")])
def test_a_stored_recording_replays_to_the_stored_merges(stored, name, tmp_path):
    before, replay = contents(stored / name), {"network.kind": "replay", "network.recording": stored / name}
    again, run = hyperprism.run(stored / name, replay, out=tmp_path / "again"), hyperprism.load(stored / name)
    pd.testing.assert_frame_equal(again.merges, run.merges)
    pd.testing.assert_frame_equal(again.presence, run.presence)
    assert again.metrics["loss"].tolist() == pytest.approx(run.metrics["loss"].tolist(), rel=1e-4)
    assert contents(stored / name) == before


@pytest.mark.parametrize(("name", "correction"), CORRECTED.items())
def test_a_stored_run_whose_result_was_corrected_names_the_correction(stored, name, correction):
    before = contents(stored / name)
    with pytest.raises(InputError, match=f"cannot be resumed.*{correction}"):
        hyperprism.run(stored / name, {"rounds": 3}, resume=True)
    assert contents(stored / name) == before
    assert re.search(f"Corrected since the run: .*{correction}", "\n".join(verify(stored / name, TOLERANCE).lines))


@pytest.mark.parametrize("name", [name for name in RUNS if name not in CORRECTED])
def test_a_stored_run_resumes_and_all_its_rounds_are_then_verified(stored, name, capsys):
    before = hyperprism.load(stored / name).metrics
    resumed = hyperprism.run(stored / name, {"rounds": 3}, resume=True)
    assert "Resuming after round 2" in capsys.readouterr().err
    pd.testing.assert_frame_equal(resumed.metrics[:2], before, check_exact=True)
    assert (resumed.summary["format"], len(pd.read_parquet(resumed.folder / "metrics"))) == (2, 3)
    assert verify(resumed.folder, TOLERANCE).differences == []


@pytest.mark.parametrize(
    "name", ["vehicles", "782643b/table", pytest.param("server", marks=pytest.mark.fresh_processes)]
)
def test_a_stored_run_is_verified_as_it_is(stored, name):
    before = contents(stored / name)
    assert verify(stored / name, TOLERANCE).differences == []
    assert contents(stored / name) == before


def test_a_stored_802_11p_keeps_the_receiver_that_it_had():
    radio = hyperprism.load(HERE / "format-1/vehicles").settings["radio"]
    assert [radio[name] for name in ("sensitivity", "carrier_sense", "aifsn")] == [-82, -85.0103, 2]
    other = scenario.resolve(str(HERE / "format-1/vehicles"), [("radio.standard", "a")])
    assert other.radio == scenario.resolve("adhoc50").radio


def test_a_stored_run_resumes_with_the_command_that_began_it(stored, capsys):
    resumed = hyperprism.run(stored / "scenario.toml", out=stored / "gossip", resume=True)
    assert "Resuming after round 2" in capsys.readouterr().err
    assert resumed.metrics.equals(hyperprism.load(HERE / "format-1/gossip").metrics)


def test_a_kill_at_any_moment_of_an_upgrade_loses_nothing(stored, tmp_path):
    whole = hyperprism.load(HERE / "format-1/782643b/protocol")
    states = states_during(open_run(folder := stored / "782643b/protocol").upgrade, folder, tmp_path / "states")
    assert len(states) > 30
    for state in states[::3]:
        assert_same_tables(hyperprism.load(state), whole)
        assert open_run(state).intact_rounds() == 2


def test_the_published_reference_opens_without_its_tables():
    run = hyperprism.load(HERE.parents[1] / "results/reference/adhoc50")
    assert (len(run.metrics), run.settings["devices"]) == (100, 50)
    assert run.metrics["accuracy"].iloc[-1] == pytest.approx(run.summary["final_accuracy"])


def test_a_run_that_was_published_without_its_tables_is_verified_in_part(stored):
    (published := stored / "published").mkdir()
    shutil.copytree(stored / "782643b/table/inputs", published / "inputs")
    for name in ("scenario.toml", "summary.json", "metrics.csv"):
        shutil.copy(stored / "782643b/table" / name, published)
    assert verify(published, TOLERANCE, partial=True).differences == []
    edit(published / "metrics.csv", r"^2,10\.0,3,", "2,10.0,2,")
    assert [(each.table, each.round) for each in verify(published, TOLERANCE, True).differences] == [("metrics.csv", 2)]


def edit(file, pattern, replacement):
    text, count = re.subn(pattern, replacement, file.read_text(), flags=re.M)
    assert count
    file.write_text(text)


@pytest.mark.parametrize(("pattern", "replacement"), [(r"(\.\d\d)\d+", r"\1"), (",", ";"), (r"^2,.*\n", "")])
def test_a_stored_copy_of_the_metrics_stands_in_for_an_edited_file(stored, pattern, replacement):
    edit(stored / "782643b/protocol/metrics.csv", pattern, replacement)
    assert_same_tables(*(hyperprism.load(root / "782643b/protocol") for root in (stored, HERE / "format-1")))


@pytest.mark.parametrize("name", ["gossip", "server"])
def test_a_folder_without_such_a_copy_gives_its_own_numbers_or_none(tmp_path, name):
    stored = hyperprism.load(HERE / "format-1" / name)
    folder = shutil.copytree(stored.folder, tmp_path / "copy")
    (folder / "metrics.csv").write_text((folder / "metrics.csv").read_text(), "utf-8-sig", newline="\r\n")
    assert hyperprism.load(folder).metrics.equals(stored.metrics)
    for file in folder.glob("*.csv"):
        pd.read_csv(file).to_csv(file, sep=";", decimal=",", float_format="%.3f", index=False)
    saved, unknown = hyperprism.load(folder), ["loss", "consensus_distance", "staleness_mean"]
    with pytest.warns(UserWarning, match="loss, .* are unknown. --resume makes it again"):
        assert saved.metrics[unknown].isna().all().all()
    known = stored.metrics.filter(regex="^(?!power_)").drop(columns=unknown)
    pd.testing.assert_frame_equal(saved.metrics.drop(columns=unknown), known, check_exact=True)
    pd.testing.assert_frame_equal(saved.devices, stored.devices, check_exact=True)
    edit(folder / "devices.csv", r"(?<=.)$", ";remark")
    pd.testing.assert_frame_equal(hyperprism.load(folder).devices, stored.devices, check_exact=True)
    edit(folder / "devices.csv", r"^2;.*\n", "")
    with pytest.raises(InputError, match="does not list 3 devices"):
        len(hyperprism.load(folder).devices)
    shutil.rmtree(folder / "network")
    with pytest.raises(InputError, match=r"metrics\.csv .* --resume makes it again"):
        len(hyperprism.load(folder).metrics)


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
        flatten(read(stored / "gossip/scenario.toml")),
        scenario.resolve(str(stored / "scenario.toml")),
    )
    settled = {"data.dataset": str(stored / "points.npz")}
    kept = {key: value for key, value in flatten(now.tree()).items() if key in meant}
    assert len(kept) > 30
    assert kept == {key: (meant | settled)[key] for key in kept}


@pytest.mark.parametrize(
    ("pattern", "replacement", "named"),
    [
        ('^partition = "iid"', 'partition = "place"', "strips"),
        ('^partition = "iid"', 'partition = "iid"\ntime = "when"', "latest rows"),
        ('^buildings = "blocks"', 'buildings = "inputs/map.json"', "counts twice"),
    ],
)
def test_a_corrected_split_or_map_is_named(stored, pattern, replacement, named):
    folder = stored / "782643b" / ("buildings" if "buildings" in pattern else "table")
    edit(folder / "scenario.toml", pattern, replacement)
    summary = json.loads((folder / "summary.json").read_text())
    summary.pop("settings_sha256", None)
    (folder / "summary.json").write_text(json.dumps(summary))
    assert named in " ".join(open_run(folder).corrections)


def newer(file):
    if file.suffix == ".pt":
        torch.save(torch.load(file, weights_only=True) | {"format": 99}, file)
    elif file.suffix == ".json":
        file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 99}))
    else:
        file.write_text(tomli_w.dumps(tomllib.loads(file.read_text()) | {"format": 99}))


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
    with pytest.raises(InputError, match=rf"{file.name} has format 99.* reads (format |formats up to )?\d"):
        use(file)
