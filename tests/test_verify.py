import json
import shutil

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from typer.testing import CliRunner

import hyperprism
from bridge.contract.stored_table import StoredTable
from hyperprism.cli import app
from hyperprism.diagnostics import verify as verify_module
from hyperprism.diagnostics.verify import verify
from hyperprism.storage.folder import claim

SMALL = {"devices": 4, "rounds": 3, "data.dataset": "mnist-5k", "network.kind": "ideal", "network.density": 0.9}
STATIC = SMALL | {"mobility.model": "static"}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return hyperprism.run("adhoc50", STATIC, out=tmp_path_factory.mktemp("run")).folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "moved é")


def command(*arguments):
    result = CliRunner().invoke(app, ["verify", *map(str, arguments)], catch_exceptions=False)
    return result.exit_code, result.stdout.splitlines()


def nudge(file, column, row, by, number=None):
    """With `number`, `file` is a table's folder, and `row` counts within that round."""
    if number is None:
        rows = pd.read_csv(file, dtype=str)
        rows.loc[row, column] = repr(float(rows.loc[row, column]) + by)
        rows.to_csv(file, index=False)
    else:
        [file] = file.iterdir()
        rows = pq.read_table(file).to_pylist()
        [each for each in rows if each["round"] == number][row][column] += by
        pq.write_table(pa.Table.from_pylist(rows, pq.read_schema(file)), file)


def stored(folder):
    return StoredTable(folder, pa.schema([]))


def edit_summary(folder, **changes):
    file = folder / "summary.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def places(verdict):
    return [(difference.table, difference.round) for difference in verdict.differences]


def test_a_moved_folder_is_accepted_and_left_as_it_is(folder):
    edit_summary(folder, wall_seconds={"total": 1e6}, commit="abc")
    before = {file: file.stat().st_mtime_ns for file in folder.rglob("*")}
    status, (changed, last) = command(folder)
    assert (status, last) == (0, "Verified. All tables match over 3 rounds.")
    assert changed.startswith("Changed: commit is abc in the folder")
    assert before == {file: file.stat().st_mtime_ns for file in folder.rglob("*")}


def test_an_edited_accuracy_is_named_with_what_else_changed(folder):
    nudge(folder / "metrics.csv", "accuracy", 1, 1e-15)
    summary = hyperprism.load(folder).summary
    edit_summary(folder, versions=summary["versions"] | {"torch": "1.0"}, checksums={"mnist_5k.csv.gz": "00"})
    status, lines = command(folder)
    assert status == 1
    assert lines[0].startswith("First difference: metrics.csv, round 2: column accuracy is ")
    assert sorted(line.partition(" in the")[0] for line in lines[1:-1]) == [
        "Changed: checksums.mnist_5k.csv.gz is 00",
        "Changed: versions.torch is 1.0",
    ]


def test_every_table_is_compared_and_the_earliest_difference_comes_first(folder):
    nudge(folder / "devices.csv", "slowdown", 2, 1)
    nudge(folder / "merges", "weight", 0, 0.1, 2)
    nudge(folder / "merges", "weight", 0, 0.1, 3)
    nudge(folder / "metrics", "loss", 0, 0.1, 2)
    stored(folder / "network/links").end_after(1)
    (folder / "device_metrics/000001-000003.parquet").write_text("damaged")
    metrics = folder / "metrics.csv"
    metrics.write_text("".join(metrics.read_text().splitlines(keepends=True)[:-1]))
    (events := stored(folder / "network/events")).add(4, events.round(3)[:0])
    (folder / "models.pt").write_text("damaged")
    edit_summary(folder, final_accuracy=0.999)
    assert [table for table, _ in places(verify(folder))] == [
        "devices.csv", "device_metrics", "network/links", "merges", "metrics", "metrics.csv", "network/events",
        "models.pt", "summary.json",
    ]  # fmt: skip


def test_the_tolerance_covers_the_learner_and_never_the_network(folder):
    nudge(folder / "metrics.csv", "loss", 0, 1e-5)
    nudge(folder / "metrics.csv", "power_decision", 0, 1e-5)
    nudge(folder / "metrics.csv", "accuracy", 2, 1e-2)
    nudge(folder / "device_metrics", "accuracy", 0, 1e-5, 1)
    nudge(folder / "metrics", "loss", 0, 1e-5, 1)
    nudge(folder / "network/positions", "x", 0, 1e-9, 2)
    torch.save({name: each + 1e-5 for name, each in torch.load(folder / "models.pt").items()}, folder / "models.pt")
    assert places(verify(folder, tolerance=1e-4)) == [("network/positions", 2), ("metrics.csv", 3)]
    assert "models.pt" in dict(places(verify(folder, tolerance=1e-7)))


def test_a_killed_run_is_verified_up_to_its_last_whole_round(folder):
    edit_summary(folder, status="running", rounds=0, final_accuracy=None)
    (folder / "models.pt").unlink()
    stored(folder / "metrics").end_after(2)
    (folder / "metrics.csv").write_text("".join((folder / "metrics.csv").read_text().splitlines(True)[:3])[:-20])
    assert verify(folder).lines[-1] == "Verified. All tables match over 2 rounds."


def test_a_diverged_run_must_diverge_in_the_same_round(tmp_path):
    wild = {"algorithm": "dpsgd", "model": "lenet5", "learning_rate": 1e30, "batch_size": 4}
    run = hyperprism.run("adhoc50", STATIC | {"learning": wild}, out=tmp_path)
    assert run.summary["status"] == "diverged"
    edit_summary(tmp_path, diverged_at=9)
    assert [str(each).partition(" in the")[0] for each in verify(tmp_path).differences] == [
        "summary.json: diverged_at is 9"
    ]


def test_a_replay_is_verified_without_the_run_that_it_replays(folder, tmp_path):
    settings = {"network.kind": "replay", "network.recording": folder, "rounds": 2, "data.dataset": "mnist-5k"}
    replay = hyperprism.run("adhoc50", settings, out=tmp_path / "replay").folder
    shutil.rmtree(folder)
    verdict = verify(replay)
    assert verdict.differences == []
    assert "verify the recorded run" in verdict.lines[0]


def test_an_edited_trace_is_named(tmp_path):
    trace = tmp_path / "walk.csv"
    trace.write_text("time,id,x,y\n0,a,0,0\n60,a,10,0\n0,b,5,5\n60,b,5,5\n")
    settings = SMALL | {"devices": 2, "mobility.model": "trace", "mobility.file": trace}
    run = hyperprism.run("adhoc50", settings, out=tmp_path / "run", learn=False)
    (run.folder / "inputs/walk.csv").write_text(trace.read_text().replace("a,10", "a,20"))
    lines = verify(run.folder).lines
    assert lines[0].startswith("First difference: network/positions, round 1: row 1, column x is ")
    assert lines[-2].startswith("Changed: checksums.inputs/walk.csv is ")


def test_partial_compares_what_there_is(folder):
    shutil.rmtree(folder / "network")
    nudge(folder / "metrics.csv", "accuracy", 0, 0.1)
    assert places(verify(folder, partial=True)) == [("metrics.csv", 1)]


def test_an_edited_delivery_time_is_found_without_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HYPERPRISM_CACHE", str(tmp_path / "cache"))
    settings = {"devices": 3, "rounds": 2, "mobility.model": "static", "mobility.area": [9, 9], "pcap.devices": [0]}
    run = hyperprism.run("adhoc50", settings, out=tmp_path / "run", learn=False, workers=1)
    [block] = (tmp_path / "cache").rglob("*.block")
    used = block.stat().st_mtime_ns
    nudge(run.folder / "network/deliveries", "arrived_at", 1, 1e-9, 2)
    [difference] = verify(run.folder, tolerance=0.1, workers=1).differences
    assert str(difference).startswith("network/deliveries, round 2: row 2, column arrived_at is ")
    assert block.stat().st_mtime_ns == used


def test_what_cannot_be_verified_is_refused(folder, tmp_path):
    with pytest.raises(hyperprism.InputError, match="not a run folder"):
        verify(tmp_path)
    with pytest.raises(hyperprism.InputError, match="tolerance must be"):
        verify(folder, tolerance=float("nan"))
    edit_summary(folder, status="running")
    with claim(folder, "", resume=True), pytest.raises(hyperprism.InputError, match="still writing"):
        verify(folder)
    shutil.rmtree(folder / "metrics")
    with pytest.raises(hyperprism.InputError, match="finished no round"):
        verify(folder)
    (folder / "scenario.toml").unlink()
    with pytest.raises(hyperprism.InputError, match=r"no scenario\.toml"):
        verify(folder)


def test_stock_repeats_a_parked_run_on_unmodified_ns3(tmp_path, monkeypatch):
    run = hyperprism.run("adhoc50", {"devices": 6, "rounds": 2, "network.block_rounds": 2}, out=tmp_path, learn=False)
    engines, execute = [], verify_module.execute

    def noting(*arguments):
        folder = execute(*arguments)
        engines.append(hyperprism.load(folder).summary["engine"])
        return folder

    monkeypatch.setattr(verify_module, "execute", noting)
    status, lines = command(run.folder, "--stock")
    assert (run.summary["engine"], engines, status) == ("parked", ["stock"], 0)
    assert lines[-2] == "The run's engine was parked, and the repeat's was stock ns-3."


def test_stock_needs_a_run_of_the_radio(original):
    with pytest.raises(hyperprism.InputError, match=r'--stock repeats the ns-3 radio.*network.kind = "ideal"'):
        verify(original, stock=True)
