"""Losses and metrics, owners, each device's own test data, and data that arrives."""

import re

import numpy as np
import pyarrow as pa
import pytest
import torch
from problems import Problem, blobs, linear

from bridge.contract.report import Facts, Roster
from bridge.support.errors import InputError
from learner.data import owners
from learner.rounds.evaluation import Snapshot

OWN = """
import torch
from torch import nn

def squared(outputs, targets): return (outputs - targets).square().mean()
def unreduced(outputs, targets): return (outputs - targets).square()
def worst(outputs, targets): return (outputs - targets).abs().max()
def embedding(shape, classes): return nn.Sequential(nn.EmbeddingBag(300, classes, mode="sum"))
def dense(shape, classes): return nn.Linear(shape[0], classes)
def flat(shape, outputs): return nn.Sequential(nn.Linear(shape[0], 1), nn.Flatten(0))
"""


@pytest.fixture
def own(tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    return lambda name: f"{tmp_path}/own.py:{name}"


def scores(learner):
    return Snapshot(learner, np.arange(len(learner.models))).scores(True)


@pytest.mark.parametrize("algorithm", ["dpsgd", "fedavg"])
def test_regression_is_scored_in_the_targets_units_on_all_test_data_and_on_each_owners(tmp_path, own, algorithm):
    changes = {"evaluation.metrics": own("worst"), "data.normalise": True, "learning.algorithm": algorithm}
    done = Problem(linear(tmp_path) | changes).solve()
    raw, found, model = np.load(tmp_path / "linear.npz"), scores(done), 0 if algorithm == "fedavg" else 2
    weights, x = done.models[model].numpy(), (raw["x_test"] - raw["x_train"].mean(0)) / raw["x_train"].std(0)
    errors = (x @ weights[:3] + weights[3]) * raw["y_train"].std() + raw["y_train"].mean() - raw["y_test"]
    for prefix, device, rows in (("", model, slice(None)), ("local_", 2, raw["owner_test"] == 2)):
        own_errors, variance = errors[rows], raw["y_test"][rows].var()
        wanted = {"rmse": np.mean(own_errors**2) ** 0.5, "mae": np.abs(own_errors).mean()}
        wanted |= {"r2": 1 - np.mean(own_errors**2) / variance, "worst": np.abs(own_errors).max()}
        assert {name: found.of_devices[prefix + name][device] for name in wanted} == pytest.approx(wanted, rel=1e-5)
    assert found.means["local_rmse"] == pytest.approx(found.of_devices["local_rmse"].mean())
    assert "accuracy" not in found.means


def test_losses(tmp_path, own):
    def solved(loss, **more):
        return Problem(linear(tmp_path) | {"learning.loss": loss, "rounds": 2} | more).solve()

    torch.testing.assert_close(solved(own("squared")).models, solved("mse").models)
    absolute = scores(solved("mae", **{"learning.model": own("flat")})).means
    assert absolute["loss"] == pytest.approx(absolute["mae"])
    with pytest.raises(InputError, match=r"unreduced must return the batch's mean loss.* shape \(16, 1\)"):
        solved(own("unreduced"))


@pytest.mark.parametrize("kind", [np.int32, np.uint8])
def test_integers_reach_an_embedding_and_a_dense_model_still_gets_floats(tmp_path, own, kind):
    tokens = np.arange(60).reshape(30, 2).astype(kind) % 10 * 25
    np.savez(tmp_path / "tokens.npz", x_train=tokens, y_train=tokens[:, 0] % 100 == 0)
    changes = {"data.dataset": str(tmp_path / "tokens.npz"), "data.partition": "iid", "devices": 1}
    changes |= {"learning.algorithm": "local", "learning.learning_rate": 1.0}
    assert scores(Problem(changes | {"learning.model": own("embedding")}).solve()).means["accuracy"] == 1
    assert scores(Problem(changes | {"learning.model": own("dense")}).solve()).finite


def test_local_test_data_has_each_devices_mix_of_labels(tmp_path):
    changes = {"data.partition": "shards", "data.shards": 1, "devices": 3, "learning.algorithm": "local"}
    assert "local_accuracy" not in scores(Problem(blobs(tmp_path) | changes).solve()).means
    found = scores(Problem(blobs(tmp_path) | changes | {"evaluation.local": True}).solve()).means
    assert found["local_accuracy"] > 0.95 > 0.6 > found["accuracy"]


@pytest.mark.parametrize(
    ("held", "names", "traced", "paired", "notices"),
    [
        (["b", "7.0", "A", "z"], ["a", "007", "b", "c"], True, ["A", "7.0", "b", None], ["device.*'z'", "owner.*'c'"]),
        (["a", "A"], ["A", "a"], True, ["A", "a"], []),
        (["car10", "car9"], ["x", "y"], True, ["car9", "car10"], ["paired in order: 'car9' is 'x'"]),
        (["1", "2", "10"], ["0", "1", "2"], False, ["1", "2", "10"], []),
    ],
)
def test_owners_are_matched_to_devices(held, names, traced, paired, notices):
    facts = Facts(rounds=1, period=1.0)
    found, said = owners.match(held, Roster(facts, pa.table({"name": names, "data_share": [1.0] * len(names)})), traced)
    assert found == paired
    assert [bool(re.search(*pair)) for pair in zip(notices, said, strict=True)] == [True] * len(notices)


def test_samples_arrive_at_a_rate_and_only_those_are_trained_on(tmp_path):
    changes = {"data.arrival": "time", "data.rate": 0.5, "learning.algorithm": "local", "schedule.mode": "rounds"}
    problem = Problem(linear(tmp_path) | changes | {"rounds": 3})
    done = problem.solve()
    assert [own.tolist() for own in done.workload.samples] == [list(range(n, n + 7)) for n in (0, 20, 40, 60)]
    assert scores(done).means["samples_held"] == 7
    assert torch.equal(problem.solve(resuming=True).models, done.models)
    # The last round trained on the 5 samples that two rounds had brought.
    problem.dataset.train_labels[[5, 24]] += 100
    assert (problem.solve().models == done.models).all(1).tolist() == [True, False, True, True]


def test_rows_arrive_when_they_were_recorded(tmp_path):
    (tmp_path / "log.csv").write_text("who,t,x,y\na,112,1,1\na,103,2,4\nb,100,3,9\nb,120,4,16\n")
    table = {"dataset": tmp_path / "log.csv", "test": tmp_path / "log.csv", "owner": "who", "time": "t", "target": "y"}
    changes = linear(tmp_path, 2) | {f"data.{key}": value for key, value in table.items()} | {"rounds": 3}
    for start, held in ((None, [[1, 0], [2]]), (90.0, [[1], [2]]), (105.0, [[1, 0], [2, 3]])):
        assert [own.tolist() for own in Problem(changes | {"data.start": start}).solve().workload.samples] == held


def test_samples_are_collected_where_a_device_goes(tmp_path):
    (tmp_path / "paths.csv").write_text("id,t,x,y\n0,0,0,0\n0,30,0,0\n1,0,90,0\n1,30,0,0\n")
    changes = {"mobility.model": "trace", "mobility.file": tmp_path / "paths.csv", "rounds": 5, "devices": 2}
    problem = Problem(blobs(tmp_path) | changes | {"data.arrival": "place", "data.regions": 3, "data.rate": 1})
    held = [np.bincount(problem.dataset.train_labels[own], minlength=3) for own in problem.solve().workload.samples]
    # The second device ends its rounds at 75, 60, 45, 30 and 15 m, and the strips meet at 30 and 60 m.
    assert np.array(held).tolist() == [[25, 0, 0], [10, 10, 5]]
