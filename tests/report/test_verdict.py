"""A page's verdict claims no more than the seeds support."""

import numpy as np
import pytest
from scipy import stats
from study.studies import made_up

import hyperprism
from hyperprism.analysis.measures import Measure
from hyperprism.report.verdict import Side, judge
from hyperprism.study import answer


def verdict(*values, better=1):
    sides = [Side(name, dict(enumerate(own))) for name, own in zip("ABCDEF", values, strict=False)]
    return judge(sides, Measure("accuracy", unit="%", scale=100, better=better))


def test_the_interval_is_that_of_a_paired_t_test():
    a, b = [0.80, 0.84, 0.83], [0.70, 0.75, 0.78]
    low, high = stats.ttest_rel(a, b).confidence_interval()
    assert f"95% interval of {100 * low:.1f} to {100 * high:.1f} points" in verdict(b, a).text


@pytest.mark.parametrize(
    ("values", "words", "mark"),
    [
        ([[0.9], [0.1]], "Each side is one seed", "highest"),
        ([[0.9, 0.9], [0.1, 0.1, 0.1]], "share only 2 seeds", "highest"),
        ([[0.9, 0.7, 0.8], [0.7, 0.8, 0.8]], "too close to tell apart", "highest"),
        ([[0.9, 0.8, 0.7], [0.7, 0.61, 0.5]], "unlikely to be chance", "best"),
        ([[0.9, 0.8, 0.7], [0.7, 0.61, 0.5], [0.1, 0.9, 0.5]], "not every other gap is as sure", "highest"),
        ([[0.9, 0.7, 0.8], [0.7, 0.8, 0.8], [0.2, 0.01, 0.1]], "clearly above 1 of the 2 others", "highest"),
        ([[0.5003], [0.5]], "0.03 points above", "highest"),
        ([[0.5, 0.6], [0.5, 0.6]], "All have the same accuracy, 55.0%.", ""),
        ([[0.5]], "This is one seed", ""),
        ([[0.8, 0.9, 0.85]], "85.0% for A, give or take 12.4 points", ""),
    ],
)
def test_it_says_how_sure_it_is(values, words, mark):
    found = verdict(*values)
    assert words in f"{found.text} {found.warning}"
    assert found.mark == mark


@pytest.mark.parametrize(("better", "name", "mark"), [(1, "A", "best"), (-1, "B", "best"), (0, "A", "highest")])
def test_a_side_is_only_the_best_where_more_or_less_is_better(better, name, mark):
    found = verdict([0.9, 0.8, 0.7], [0.7, 0.61, 0.5], better=better)
    assert ([side.name for side in found.best], found.mark) == ([name], mark)


def test_among_equal_sides_it_seldom_finds_a_winner():
    found = [verdict(*values) for values in np.random.default_rng(0).normal(0.8, 0.01, (200, 6, 4)).tolist()]
    assert np.mean([each.mark == "best" or "clearly above" in each.text for each in found]) < 0.05


@pytest.mark.parametrize(("last", "doubt"), [([0.1], "missed the target"), ("diverged", "did not complete")])
def test_a_mean_that_flatters_wins_nothing(tmp_path, last, doubt):
    curves = {"quick": [[0.9], [0.9], [0.9], last], "slow": [[0.1, 0.1, 0.9]] * 4, "never": [[0.1]] * 4}
    found, marked = answer.overall(hyperprism.load(made_up(tmp_path, curves, measure="rounds_to_target")))
    assert "The target of 80% was never reached by never." in found.text
    assert (marked, found.mark, found.warning.startswith(f"1 run of quick {doubt}")) == ([0], "lowest", True)


def test_each_setting_is_judged_on_its_average_over_the_others(tmp_path):
    finals = {("dpsgd", 1): 0.5, ("dpsgd", 5): 0.7, ("adom", 1): 0.6, ("adom", 5): 0.9}
    folder = made_up(tmp_path, {str(key): [[final]] for key, final in finals.items()})
    manifest, names = hyperprism.load(folder)._manifest, ("learning.algorithm", "mobility.speed")
    runs = [
        run.model_copy(update={"values": dict(zip(names, key, strict=True))})
        for run, key in zip(manifest.runs, finals, strict=True)
    ]
    varied = dict(zip(names, (["dpsgd", "adom"], [1, 5]), strict=True))
    manifest.model_copy(update={"runs": runs, "varied": varied}).write(folder)
    assert answer.by_setting(hyperprism.load(folder)) == {
        "algorithm": "The highest final accuracy is 75.0%, for ADOM: 15.0 points above D-PSGD (60.0%).",
        "speed": "The highest final accuracy is 80.0%, for speed 5 m/s: 25.0 points above speed 1 m/s (55.0%).",
    }
