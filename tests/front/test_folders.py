"""Run folders, resuming and extreme settings, over ideal links so that ns-3 need not load."""

import json
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest
import torch
from support import IDEAL, SMALL, assert_same_tables, invoked, options, run

import hyperprism
from hyperprism import InputError
from hyperprism.runs import resources

SPARSE_SCORES = IDEAL | {"evaluation.every": 4, "evaluation.samples": 200}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return run(tmp_path_factory.mktemp("finished"), SPARSE_SCORES, draw=True)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_what_was_not_measured_is_empty(finished):
    assert finished.metrics["accuracy"].notna().tolist() == [False, False, False, True, False, False]
    assert finished.metrics[["bytes_on_air", "energy"]].isna().all().all()
    assert finished.summary["final_accuracy"] not in (None, finished.metrics["accuracy"][3])


@pytest.mark.parametrize(
    ("changes", "how", "message"),
    [
        ({}, {}, "results are never overwritten"),
        ({"learning.learning_rate": 0.5}, {"resume": True}, "learning.learning_rate was 0.01 and is now 0.5"),
        ({"rounds": 3}, {"resume": True}, "already has 6"),
        ({}, {"resume": True, "learn": False}, "was made by `hyperprism run`"),
    ],
)
def test_a_refused_run_leaves_the_folder_as_it_was(finished, changes, how, message):
    before = contents(finished.folder)
    with pytest.raises(InputError, match=message):
        run(finished.folder, SPARSE_SCORES | changes, **how)
    assert contents(finished.folder) == before


@pytest.mark.parametrize("bound", ["local", "centralized"])
def test_silence_is_no_cause_for_a_warning_where_it_is_meant(tmp_path, bound):
    silent = run(tmp_path, SPARSE_SCORES | {"learning.algorithm": bound}, draw=True)
    assert silent.summary["bytes_sent"] == 0
    assert not [notice for notice in silent.summary["notices"] if "No message" in notice]


def test_resume_does_not_take_over_a_users_folder(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(InputError, match="not empty"):
        run(tmp_path, IDEAL, resume=True)


@pytest.mark.parametrize(
    "damaged", [None, "checkpoint-000006.pt", "merges/000001-000006.parquet", "metrics/000001-000006.parquet"]
)
def test_resume_mends_what_is_damaged(finished, tmp_path, damaged):
    folder = shutil.copytree(finished.folder, tmp_path / "copy")
    if damaged:
        (folder / damaged).write_bytes((folder / damaged).read_bytes()[:-100])
    resumed = run(None, scenario=folder, resume=True)
    assert_same_tables(resumed, finished)
    assert resumed.summary["final_accuracy"] == finished.summary["final_accuracy"]


def edit(file, pattern, replacement):
    text, count = re.subn(pattern, replacement, file.read_text(), flags=re.M)
    assert count
    file.write_text(text)


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [(r"^(\w+),[^,]*,", r"\1,"), (r"(\.\d\d)\d+", r"\1"), (",", ";"), (r"^[4-6],.*\n", ""), (r"\Z", "mean,,,0.3\n")],
    ids=["a column less", "rounded", "semicolons", "cut short", "a row more"],
)
def test_an_edited_table_of_metrics_changes_no_number_and_is_made_again(
    finished, tmp_path, capsys, pattern, replacement
):
    folder = shutil.copytree(finished.folder, tmp_path / "copy")
    edit(folder / "metrics.csv", pattern, replacement)
    edit(folder / "devices.csv", pattern, replacement)
    shutil.copy(folder / "merges/000001-000006.parquet", folder / "merges/000001-000006 (copy).parquet")
    assert_same_tables(hyperprism.load(folder), finished)
    assert_same_tables(run(folder, SPARSE_SCORES, resume=True), finished)
    assert "Resuming after round 6" in capsys.readouterr().err
    assert (folder / "metrics.csv").read_bytes() == (finished.folder / "metrics.csv").read_bytes()


def test_a_folder_has_one_file_for_each_table_whatever_the_rounds(finished, tmp_path):
    def names(made):
        return sorted(re.sub(r"\d{6}", "N", str(file.relative_to(made.folder))) for file in contents(made.folder))

    longer = run(tmp_path, SPARSE_SCORES | {"rounds": 35}, draw=True)
    assert names(longer) == names(finished)
    assert len(names(longer)) <= 60
    for name in ("metrics", "merges", "device_metrics"):
        pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / name), getattr(longer, name), check_exact=True)
    exported = pd.read_csv(tmp_path / "metrics.csv")
    pd.testing.assert_frame_equal(exported, longer.metrics, rtol=1e-12)


def test_settings_that_were_edited_or_lost_are_never_taken_for_the_runs_own(finished, tmp_path):
    folder = shutil.copytree(finished.folder, tmp_path / "copy")
    edit(folder / "scenario.toml", "^learning_rate = .*", "learning_rate = 0.5")
    for use in (lambda: hyperprism.run(folder, resume=True), lambda: hyperprism.load(folder).settings):
        with pytest.raises(InputError, match=r"scenario\.toml has been edited"):
            use()
    (folder / "scenario.toml").unlink()
    before = contents(folder)
    with pytest.raises(InputError, match=r"scenario\.toml cannot be read"):
        run(folder, SPARSE_SCORES | {"learning.algorithm": "dpsgd"}, resume=True)
    assert contents(folder) == before
    assert run(folder, SPARSE_SCORES, resume=True).settings == finished.settings


def test_groups_in_another_order_are_other_settings(tmp_path):
    groups = {"a": {"count": 2}, "b": {"count": 3}}
    run(tmp_path, IDEAL | {"groups": groups, "rounds": 1}, learn=False)
    with pytest.raises(InputError, match=r"groups was \['a', 'b'\] and is now \['b', 'a'\]"):
        run(tmp_path, IDEAL | {"groups": dict(reversed(groups.items()))}, learn=False, resume=True)


def test_a_newer_format_is_refused_by_name(tmp_path):
    (tmp_path / "summary.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(InputError, match="has format 3"):
        hyperprism.load(tmp_path)


@pytest.mark.parametrize(
    "changes",
    [
        {"devices": 1, "network.kind": "ns3", "rounds": 1},
        {"devices": 40, "data.alpha": 0.001, "rounds": 2},
        {"mobility.mean_on": 0.1, "mobility.mean_off": 1e9, "network.kind": "ns3", "rounds": 2},
    ],
    ids=["one device", "devices without data", "nobody present"],
)
def test_extreme_settings_run(tmp_path, changes):
    made = run(tmp_path, IDEAL | changes, draw=True)
    assert made.summary["status"] == "complete"
    scored = made.device_metrics.dropna(subset="accuracy")["device"]
    assert set(scored) == set(made.devices.query("samples > 0")["device"]) & set(made.positions["device"])


def test_divergence_is_a_status_and_not_a_table_of_nan(tmp_path):
    changes = {"learning.model": "lenet5", "learning.algorithm": "dpsgd", "learning.learning_rate": 1e30, "devices": 2}
    done = invoked("run", "adhoc50", *options(SMALL | IDEAL | changes), "--out", tmp_path)
    made = hyperprism.load(tmp_path)
    assert (done.returncode, made.summary["status"], made.summary["final_accuracy"]) == (1, "diverged", None)
    assert f"diverged in round {len(made.metrics) + 1}" in done.stdout
    assert made.metrics["loss"].notna().all()


def test_a_gpu_that_is_not_there_is_an_error_unless_auto(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="finds no GPU"):
        run(tmp_path, IDEAL | {"learning.backend": "cuda"})
    assert run(tmp_path, IDEAL | {"learning.backend": "auto", "rounds": 1}).settings["learning"]["backend"] == "cpu"


def test_a_run_that_cannot_fit_is_refused_with_the_estimate(tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "memory", lambda: 4e9)
    with pytest.raises(InputError, match=r"need about 4\.\d GB, and there are 4\.0 GB"):
        run(tmp_path, {"devices": 2000, "learning.model": "lenet5"})


def test_a_script_that_hides_our_packages_is_told(tmp_path):
    (tmp_path / "learner.py").write_text("import hyperprism")
    done = subprocess.run([sys.executable, "learner.py"], cwd=tmp_path, capture_output=True, text=True)
    assert "learner.py hides the package learner" in done.stderr


def test_a_devices_share_of_the_data_is_the_one_that_it_got(finished):
    for devices in (finished.devices, pd.read_csv(finished.folder / "devices.csv")):
        assert devices["samples"].nunique() > 1
        assert devices["data_share"].tolist() == pytest.approx((devices["samples"] / 4000).tolist())
