"""The built-in studies, and the results of them that the repository keeps."""

import math
import re

import pandas as pd
import pytest

from benchmarks import deep, findings, paper
from hyperprism import scenario as scenarios
from hyperprism.study import definition
from hyperprism.study.design import design
from hyperprism.study.snapshot import Snapshot

KEPT = sorted(file.parent.name for file in paper.REFERENCE.glob("*/study.toml"))


@pytest.mark.parametrize("name", definition.builtins())
def test_every_run_has_valid_settings_and_a_kept_run_has_todays_command(name, tmp_path):
    made = definition.read(name)
    runs = design(made, Snapshot(tmp_path), dry_run=True).runs
    assert {run.scenario.seed for run in runs} == set(made.seeds)
    if name in KEPT:
        assert set(pd.read_csv(paper.REFERENCE / name / "runs.csv")["command"]) == {run.command for run in runs}


@pytest.mark.parametrize("name", KEPT)
def test_kept_results_are_those_of_the_whole_study_as_it_stands(name):
    made, runs = definition.read(name), pd.read_csv(paper.REFERENCE / name / "runs.csv")
    assert (paper.REFERENCE / name / "study.toml").read_text() == made.text
    assert len(runs) == len(made.seeds) * math.prod(map(len, made.axes.values()))
    assert not runs.duplicated([*made.axes, "seed"]).any()
    assert set(runs["seed"]) == set(made.seeds)
    assert set(runs["status"]) <= {"complete", "diverged"}


def test_best50_has_the_radio_the_messages_and_the_data_of_adhoc50():
    plain, tuned = scenarios.resolve("adhoc50"), scenarios.resolve("best50")
    assert (tuned.network_side(), tuned.plan(), tuned.data) == (plain.network_side(), plain.plan(), plain.data)


def test_the_manual_has_the_tables_of_the_kept_results():
    text = (paper.REFERENCE.parent / "README.md").read_text()
    assert [table for table in paper.tables() + findings.tables() + deep.tables() if table not in text] == []


def test_the_manual_gives_every_kept_result_a_commit_and_a_figure():
    text = (paper.REFERENCE.parent / "README.md").read_text()
    row = r"^\| `([\w-]+)` \| ([0-9a-f]{7}(?:, [0-9a-f]{7})*)(†?) \| \[\w+\]\((reference/\1/\w+\.p\w+)\)"
    rows = re.findall(row, text, re.MULTILINE)
    assert [name for name, *_ in rows] == sorted(each.name for each in paper.REFERENCE.iterdir() if each.is_dir())
    for name, commits, unrecorded, figure in rows:
        assert (paper.REFERENCE.parent / figure).is_file()
        if name in KEPT and not unrecorded:
            assert set(pd.read_csv(paper.REFERENCE / name / "runs.csv")["commit"].str[:7]) == set(commits.split(", "))


def test_the_manual_has_the_kept_results_of_the_attacks():
    page = (paper.REFERENCE.parent / "README.md").read_text()
    for rule, rows in pd.read_csv(paper.REFERENCE / "attacks/summary.csv").groupby("rule"):
        cells = (f"{100 * row.final_accuracy:.1f} ± {100 * row.final_accuracy_ci95:.1f}" for row in rows.itertuples())
        assert f"| {rule} | {' | '.join(cells)} |" in page
