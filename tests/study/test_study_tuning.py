"""`[tune]` chooses each variant's settings on validation data, and only then runs on the test set."""

import pandas as pd
import pytest
from studies import study_file, swept
from support import IDEAL

import hyperprism

RATE = "learning.learning_rate"
SETTINGS = IDEAL | {"devices": 3, "rounds": 3, "data.partition": "iid"}
VARY = {"learning.algorithm": ["dpsgd", "hyperprism"]}


def test_each_variant_takes_its_best_and_an_edge_is_named(tmp_path, capsys):
    tune = {RATE: [0.0001, 0.2, 1e30], "hyperprism.scale": [1.0], "seeds": [7]}
    file, out = study_file(tmp_path, SETTINGS, vary=VARY, tune=tune), tmp_path / "out"
    assert "These runs tune on validation data. The study's own 2 follow." in swept(file, out, 1, dry_run=True)[1]
    assert swept(file, out, 1)[0]
    study, trials = hyperprism.load(out), hyperprism.load(out / "tuning").runs
    assert (set(trials["seed"]), set(trials["dataset"])) == ({7}, {"mnist-5k (validation)"})
    assert (set(study.runs["seed"]), set(study.runs["dataset"])) == ({0}, {"mnist-5k"})
    best = trials.loc[trials.groupby("learning.algorithm")["final_accuracy"].idxmax()]
    tuned = pd.read_csv(out / "tuned.csv")
    assert tuned[RATE].tolist() == best[RATE].tolist() == study.summary[RATE].tolist()
    assert [study.run(row).settings["learning"]["learning_rate"] for row in (0, 1)] == tuned[RATE].tolist()
    assert tuned["validation_final_accuracy"].tolist() == pytest.approx(best["final_accuracy"].tolist())
    assert tuned["hyperprism.scale"].isna().tolist() == [True, False]
    assert tuned["at_edge"].notna().tolist() == (tuned[RATE] != 0.2).tolist() == [False, True]
    assert f"For hyperprism, the best {RATE} is 0.0001, at the edge" in capsys.readouterr().err
    assert "on validation data and with 1 other seed" in (out / "methods.md").read_text()
    assert "took on 0 runs" in swept(file, out, 1)[1]


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"tune": {RATE: 0.1}}, r"tune\.learning\.learning_rate must be a list"),
        ({"tune": {RATE: [0.1], "seeds": [0]}}, "not the study's seeds"),
        ({"tune": {"seeds": [5]}}, "names no setting"),
        ({"tune": {"learning.learning_rat": [0.1]}}, "Did you mean"),
        ({"tune": {"rounds": [1, 2]}}, r"both under \[set\] and under \[tune\]"),
        ({"tune": {RATE: [0.1]}, "vary": {RATE: [0.2]}}, "both varied and tuned"),
        ({"tune": {"fedprox.mu": [0.1, 1]}}, "has no effect"),
        ({"tune": {RATE: [0.1]}, "measure": "mean_density"}, "more or less is better"),
    ],
)
def test_a_bad_tuning_is_refused_before_anything_is_written(tmp_path, keys, complaint):
    with pytest.raises(hyperprism.InputError, match=complaint):
        swept(study_file(tmp_path, SETTINGS, **keys), tmp_path / "out")
    assert not (tmp_path / "out").exists()
