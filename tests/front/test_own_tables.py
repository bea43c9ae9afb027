"""Regression on a table, and attackers, through whole runs and studies."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
from study.studies import planned
from support import IDEAL, assert_same_tables, run, with_figures

import hyperprism
from hyperprism import InputError, scenario
from hyperprism.cli.result_lines import result_lines
from hyperprism.diagnostics.verify import Comparison
from hyperprism.report import figures, runs
from hyperprism.study import tables
from hyperprism.study.jobs import perform
from hyperprism.study.pending import pending_work
from hyperprism.study.report import publish

ROOT = Path(__file__).parents[2]
FLEET = ROOT / "examples/fleet"


def test_the_manual_shows_the_examples():
    assert (FLEET / "fleet.toml").read_text().partition("\n")[2] in (ROOT / "docs/learning.md").read_text()
    manual = (ROOT / "docs/extending.md").read_text()
    assert [part for part in (FLEET / "own.py").read_text().split("\n\n\n") if part not in manual] == []


def test_a_run_with_everything_resumes_from_its_own_folder(tmp_path):
    home = shutil.copytree(FLEET, tmp_path / "home")
    for name in ("readings.csv", "paths.csv"):
        (home / name).write_text((home / name).read_text().replace("bus1,", "=<b>1,"))
    changes = {"network.kind": "ideal", "rounds": 5, "evaluation.every": 2, "data.time": "time"}
    changes |= {"learning.optimiser": "adam", "learning.aggregation": "median", "learning.loss": f"{home}/own.py:huber"}
    changes |= {"attack.share": 0.25, "attack.kind": f"{home}/own.py:opposite", "data.test": home / "readings.csv"}
    changes |= {"evaluation.metrics": f"{home}/own.py:worst_error"}
    whole = run(tmp_path / "whole", changes, scenario=home / "fleet.toml")
    part = run(tmp_path / "part", changes | {"rounds": 3}, scenario=home / "fleet.toml").folder
    shutil.rmtree(home)
    assert_same_tables(run(part, {"rounds": 5}, scenario=part, resume=True), whole)
    assert list(Comparison(whole.reader, hyperprism.load(part).reader, 0.0, True, False).differences()) == []

    devices, last = whole.devices, whole.device_metrics.query("round == 4").set_index("device")
    assert (devices["owner"].tolist(), devices["attacker"].sum()) == (devices["name"].tolist(), 2)
    assert ",'=<b>1," in (whole.folder / "devices.csv").read_text().partition("\n")[2].partition("1.0")[2]
    assert last["rmse"].isna().tolist() == devices["attacker"].tolist()
    names = ["rmse", "mae", "r2", "worst_error", "local_rmse", "local_worst_error", "samples_held"]
    assert whole.metrics.loc[3, names].tolist() == pytest.approx(last[names].mean().tolist())
    assert whole.metrics["samples_held"].tolist() == [2, 3, 4, 5, 6]
    assert not [name for name in (*whole.metrics, *last, *whole.summary) if "accuracy" in name]
    assert whole.summary["final_rmse"] == whole.summary["min_rmse"] < whole.metrics["rmse"].min()
    assert f"2 attackers (own.py:opposite): RMSE {whole.summary['final_rmse']:.4g}, MAE" in result_lines(whole)[0]
    with with_figures():
        assert "accuracy" in figures.pictures_of(whole)
    assert (figures.save(whole, "accuracy"), (whole.folder / "figures/rmse.png").exists()) == ([], True)
    assert whole.accuracy_spread["worst_tenth"].iloc[-1] == last["rmse"].max()
    page = runs.write([whole], tmp_path / "report.html").read_text()
    assert ("RMSE against rounds" in page, "Accuracy against" in page, "=<b>1" in page) == (True, False, False)


def test_each_owner_is_a_device_unless_the_user_says_how_many():
    table = {"dataset": FLEET / "readings.csv", "target": "fuel", "owner": "vehicle", "partition": "owner"}
    changes = {"data": table, "learning.loss": "mse"}
    assert scenario.resolve("adhoc50", changes.items()).devices == 8
    assert scenario.resolve("adhoc50", (changes | {"devices": 3}).items()).devices == 3


def test_a_study_of_regressions(tmp_path):
    file, out = tmp_path / "study.toml", tmp_path / "out"
    start = f'scenario = "{FLEET}/fleet.toml"\nvary."learning.learning_rate" = [0.001, 0.05]\n'
    settings = "[set]\nnetwork.kind = 'ideal'\nrounds = 12\nevaluation.stop_at = 1.5\n[figures.a]\nx = 'round'\n"
    file.write_text(f"{start}target_rmse = 2\n{settings}")
    work = pending_work(made := planned(file), out)
    work.manifest.write(out)
    assert [perform(task.job(made, 1)) for task in work.missing] == [None, None]
    study = hyperprism.load(out)
    slow, fast = (study.run(row).metrics.set_index("round")["rmse"] for row in (0, 1))
    assert (len(slow), fast.iloc[-1] <= 1.5 < fast.iloc[-2]) == (12, True)
    assert study.summary["final_rmse"].tolist() == pytest.approx([slow.iloc[-1], fast.iloc[-1]])
    assert study.summary["rounds_to_target"].fillna(0).tolist() == [0, (fast <= 2).idxmax()]
    assert study.differences["difference"].tolist() == pytest.approx([fast.iloc[-1] - slow.iloc[-1]])
    assert f"{slow.iloc[-1]:.3f}" in tables.summary(study)[1].cells[0]

    work.manifest.model_copy(update={"targets": [], "measure": "late_r2"}).write(out)
    page = publish(hyperprism.load(out), out / "report.html").read_text()
    assert ("late R²" in page, "accuracy" in page, "not reached" in page) == (True, False, False)
    assert not pd.read_csv(out / "summary.csv").filter(regex="accuracy|target").columns.any()
    for line, complaint in [("target_accuracy = 0.5", "set target_rmse"), ("measure = 'late_accuracy'", "final_rmse")]:
        file.write_text(f"{start}{line}\n{settings}")
        with pytest.raises(InputError, match=complaint):
            planned(file)


def test_an_attackers_own_nan_does_not_end_the_run(tmp_path):
    (tmp_path / "own.py").write_text("def poison(view): return view.message * float('nan')")
    changes = {"attack.share": 0.25, "attack.kind": f"{tmp_path}/own.py:poison", "learning.algorithm": "choco-sgd"}
    # Nobody hears anybody, and CHOCO-SGD takes what it has sent into its own model.
    done = run(tmp_path / "out", IDEAL | changes | {"network.density": 1e-9, "rounds": 2, "data.partition": "iid"})
    models = torch.load(done.folder / "models.pt")["1.bias"]
    assert (done.summary["status"], models.isnan().any(1).tolist()) == ("complete", done.devices["attacker"].tolist())
