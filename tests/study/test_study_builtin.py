"""The built-in studies, and the results of them that the repository keeps."""

import math

import pandas as pd
import pytest

from benchmarks import findings, paper
from hyperprism import scenario as scenarios
from hyperprism.config.trees import flatten
from hyperprism.study import definition
from hyperprism.study.design import design
from hyperprism.study.snapshot import Snapshot

KEPT = sorted(file.parent.name for file in paper.REFERENCE.glob("*/study.toml"))


def best(study, *groups):
    """The row with the highest accuracy in each group, which must be one on a validation split."""
    runs = pd.read_csv(paper.REFERENCE / study / "runs.csv").dropna(subset="final_accuracy")
    assert runs["dataset"].str.endswith("(validation)").all()
    return runs.loc[runs.groupby(list(groups))["final_accuracy"].idxmax()].set_index(list(groups))


def variants(study):
    made = definition.read(study)
    return {name: scenarios.resolve(made.scenario, (), made.fixed | changes) for name, changes in made.axes["method"]}


@pytest.mark.parametrize("name", definition.builtins())
def test_every_run_has_valid_settings_and_every_figure_some_runs(name, tmp_path):
    made = definition.read(name)
    assert {run.scenario.seed for run in design(made, Snapshot(tmp_path), dry_run=True).runs} == set(made.seeds)


@pytest.mark.parametrize("name", KEPT)
def test_kept_results_are_those_of_the_whole_study_as_it_stands(name):
    made, runs = definition.read(name), pd.read_csv(paper.REFERENCE / name / "runs.csv")
    assert (paper.REFERENCE / name / "study.toml").read_text() == made.text
    assert len(runs) == len(made.seeds) * math.prod(map(len, made.axes.values()))
    assert not runs.duplicated([*made.axes, "seed"]).any()
    assert set(runs["seed"]) == set(made.seeds)
    assert set(runs["status"]) <= {"complete", "diverged"}


@pytest.mark.parametrize("links", ["ideal", "radio"])
def test_tuned_steps_are_the_best_on_the_validation_split(links):
    steps = best("paper-steps", "links", "learning.algorithm").loc[links, "learning.learning_rate"]
    tuned = [each.learning for name, each in variants(f"paper-{links}").items() if name.endswith("tuned")]
    assert {each.algorithm: each.learning_rate for each in tuned if each.algorithm != "adom"} == steps.to_dict()


@pytest.mark.parametrize("study", ["paper-normalised", "paper-radio"])
def test_adoms_tuned_settings_are_the_best_on_the_validation_split(study):
    chosen, used = best("adom-choice", "algorithm").loc["adom"], variants(study)["ADOM, tuned"]
    flat = flatten(used.tree())
    for key in ("learning.learning_rate", "adom.condition_number", "adom.inner_steps"):
        assert flat[key] == chosen[key]


def test_the_cnns_steps_are_the_best_on_the_validation_split():
    steps = best("cifar-steps", "learning.algorithm")["learning.learning_rate"]
    assert {each.learning.algorithm: each.learning.learning_rate for each in variants("cifar").values()} == dict(steps)


def test_best50_and_its_bound_are_the_best_on_the_validation_split():
    chosen, tried, used = best("best50-choice", "algorithm")["method"], variants("best50-choice"), variants("best50")
    ours, bound = tried[chosen["hyperprism"]], tried[chosen["centralized"]]
    assert (used["best50"].learning, used["best50"].hyperprism) == (ours.learning, ours.hyperprism)
    assert used["centralized"].learning.model_copy(update={"weighting": bound.learning.weighting}) == bound.learning


def test_the_methods_with_roadside_units_are_the_best_on_the_validation_split():
    runs, tried = pd.read_csv(paper.REFERENCE / "roadside-choice/runs.csv"), variants("roadside-choice")
    assert runs["dataset"].str.endswith("(validation)").all()
    means = runs.groupby(["algorithm", "method"])["late_accuracy"].mean()
    for used in variants("roadside").values():
        chosen = tried[means[used.learning.algorithm].idxmax()]
        for table in ("learning", "hyperprism", "hyperprism_assisted", "fedasync", "fedbuff", "hierfavg"):
            assert getattr(used, table) == getattr(chosen, table)


def test_best50_has_the_radio_the_messages_and_the_data_of_adhoc50():
    plain, tuned = scenarios.resolve("adhoc50"), scenarios.resolve("best50")
    assert (tuned.network_side(), tuned.plan(), tuned.data) == (plain.network_side(), plain.plan(), plain.data)


def test_the_manual_has_the_tables_of_the_kept_results():
    pages = [paper.REFERENCE.parents[1] / f"docs/{name}.md" for name in ("reproduction", "findings", "roadside")]
    text = "".join(page.read_text() for page in pages)
    assert [table for table in paper.tables() + findings.tables() if table not in text] == []


def test_the_steps_with_a_server_are_the_best_on_the_validation_split():
    chosen, tried = best("server-or-gossip-steps", "algorithm"), variants("server-or-gossip-steps")
    for used in variants("server-or-gossip").values():
        method, step = chosen.loc[used.learning.algorithm, ["method", "learning.learning_rate"]]
        assert (used.learning.learning_rate, used.adahessian) == (step, tried[method].adahessian)
    used, runs = (
        variants("fedhc-table7-96")["FedHC (reconstructed)"],
        pd.read_csv(paper.REFERENCE / "fedhc-steps/runs.csv"),
    )
    scores = runs.set_index(["learning.learning_rate", "adahessian.power"])["final_accuracy"]
    assert scores[used.learning.learning_rate, used.adahessian.power] == scores.max()


def test_the_adaptive_defaults_are_the_best_on_the_validation_split():
    runs = pd.read_csv(paper.REFERENCE / "adaptive-choice/runs.csv").set_index("method")
    assert runs["dataset"].str.endswith("(validation)").all()
    frugal = runs[runs["bytes_on_air"] <= runs.loc["HyperPrism", "bytes_on_air"] / 2]["final_accuracy"]
    used = scenarios.resolve("adhoc50").hyperprism_adaptive
    assert frugal.filter(like="patience").idxmax() == f"patience {used.patience}"
    assert frugal.filter(like="target").idxmax() == f"overloaded, target {used.target_busy}"


def test_the_manual_has_the_kept_results_of_the_attacks():
    page = (paper.REFERENCE.parents[1] / "docs/attacks.md").read_text()
    for rule, rows in pd.read_csv(paper.REFERENCE / "attacks/summary.csv").groupby("rule"):
        cells = (f"{100 * row.final_accuracy:.1f} ± {100 * row.final_accuracy_ci95:.1f}" for row in rows.itertuples())
        assert f"| {rule} | {' | '.join(cells)} |" in page
