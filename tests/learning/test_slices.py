"""Scoring on slices of the test set."""

import numpy as np
import pandas as pd
import pytest
import torch
from support import IDEAL, assert_same_tables, learn, network, run, scenario

from hyperprism.analysis import sampling
from hyperprism.scenario import resolve
from learner import planning
from learner.rounds.evaluation import Snapshot

SLICED = IDEAL | {"devices": 30, "learning.algorithm": "dpsgd", "data.alpha": 1.0}


@pytest.mark.parametrize(
    ("name", "changes", "size"),
    [
        ("adhoc50", {}, 128),
        ("cifar50", {}, 64),
        ("adhoc50", {"evaluation.every": 1}, None),
        ("adhoc50", {"evaluation.samples": 10_000}, None),
        ("adhoc50", {"learning.algorithm": "fedavg"}, None),
        ("adhoc50", {"devices": 2}, None),
    ],
)
def test_the_slice_follows_from_the_settings(name, changes, size):
    own = resolve(name, changes.items())
    assert planning.slice_size(own, own.devices, planning.model_size(own)[0], *planning.sample_counts(own)) == size


@pytest.mark.parametrize("alike", [False, True])
def test_estimates_are_unbiased_and_have_the_stated_error_and_the_true_spread(alike):
    settings = scenario(SLICED | {"rounds": 3})
    done, _ = learn(settings, *network(settings), torch.float32)
    if alike:
        done.models[:] = done.models[0].clone()
    snapshot = Snapshot(done, np.arange(30))
    exact, rows = snapshot.scores(True).means, pd.DataFrame(snapshot.scores(True, n).means for n in range(150))
    for name in ("accuracy", "loss"):
        assert abs(rows[name].mean() - exact[name]) < 3 * rows[name].std() / 150**0.5
        assert rows[f"{name}_se"].mean() == pytest.approx(rows[name].std(), rel=0.15)
    # Left in, the slices would give equal models a spread of 5 points.
    assert exact["accuracy_std"] - 0.015 < rows["accuracy_std"].mean() < exact["accuracy_std"] + 0.01


def test_the_last_round_is_exact_and_resuming_moves_it(tmp_path):
    sliced, full = run(tmp_path / "sliced", SLICED), run(tmp_path / "full", SLICED | {"evaluation.every": 1})
    assert (sliced.metrics["accuracy_se"] > 0).tolist() == [True] * 5 + [False]
    assert "accuracy_se" not in full.metrics
    pd.testing.assert_frame_equal(*(each.device_metrics.tail(30)[["accuracy"]] for each in (sliced, full)))
    assert sliced.summary["final_accuracy"] == full.summary["final_accuracy"] == sliced.metrics["accuracy"].iloc[-1]
    assert sliced.summary["final_accuracy"] <= sliced.summary["max_accuracy"] <= full.summary["max_accuracy"]
    run(tmp_path / "longer", SLICED | {"rounds": 4})
    assert_same_tables(sliced, longer := run(tmp_path / "longer", SLICED, resume=True))
    assert (longer.folder / "metrics.csv").read_bytes() == (sliced.folder / "metrics.csv").read_bytes()

    for target in full.metrics["accuracy"][2] + np.array([-1e-6, 1e-6]):
        stopped = run(tmp_path / str(target), SLICED | {"evaluation.stop_at": target})
        assert len(stopped.metrics) == (full.metrics["accuracy"] >= target).argmax() + 1
        assert stopped.metrics["accuracy_se"].iloc[-1] == 0


def test_noise_does_not_bring_a_target_nearer():
    rng, curve = np.random.default_rng(0), np.linspace(0.5, 0.6, 101)
    noisy = curve + 0.01 * rng.standard_normal((200, 101))
    found = [sampling.first_reaching(list(each), [0.01] * 101, 0.55) for each in noisy]
    assert np.mean(found) == pytest.approx(50, abs=1.5)
    assert (noisy >= 0.55).argmax(1).mean() < 44
    assert sampling.first_reaching([0.5, 0.555, 0.54], [0.01, 0.01, 0], 0.55) is None
    assert sampling.first_reaching([0.5, 0.7, 0.1], [0.01, 0.01, 0], 0.55) == 1


def test_noise_does_not_widen_the_spread():
    rng = np.random.default_rng(0)
    estimates = rng.normal(0.5, 0.02, 2000) + rng.normal(0, 0.05, 2000)
    rows = sampling.shrunk(pd.DataFrame({"round": 1, "accuracy": estimates, "accuracy_se": 0.05}))
    assert rows["accuracy"].std() == pytest.approx(0.02, abs=0.005)
    assert rows["accuracy"].mean() == pytest.approx(estimates.mean())


def test_a_protocol_that_collects_data_resumes_to_the_same_tables(tmp_path):
    changes = SLICED | {"learning.algorithm": "event-triggered", "data.arrival": "time", "rounds": 3}
    run(tmp_path / "resumed", changes | {"rounds": 2})
    assert_same_tables(run(tmp_path / "straight", changes), run(tmp_path / "resumed", changes, resume=True))
