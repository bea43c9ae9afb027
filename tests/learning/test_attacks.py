import math

import numpy as np
import pytest
import torch
from problems import Problem, blobs, linear
from scipy import stats
from support import scenario

from bridge.support.errors import InputError
from learner.messaging.aggregation import aggregate
from learner.rounds.evaluation import Snapshot
from learner.settings import Learning

RULES = ["median", "trimmed-mean", "clipped"]
ATTACKED = {"attack.share": 0.2}


def combined(rule, own, messages, arrived=None, **settings):
    messages = torch.as_tensor(messages, dtype=torch.float64)
    weights = torch.full((len(messages),), 1 / (1 + len(messages)), dtype=torch.float64)
    return aggregate(Learning(aggregation=rule, **settings), torch.as_tensor(own).double(), messages, arrived, weights)


def scores(learner):
    return Snapshot(learner, np.arange(len(learner.models))).scores(True)


def sent(problem):
    """The learner, and for each message of the run its time, its sender, and its values before and after forging."""
    learner, log = problem.learner(), []
    forge = learner.workload.attackers.forge

    def logged(messages, width, keys, time, max_age):
        forged = forge(messages, width, keys, time, max_age)
        log.extend((time, key[0], *both) for key, *both in zip(keys, messages.clone(), forged, strict=True))
        return forged

    learner.workload.attackers.forge = logged
    for report in problem.reports:
        learner.advance(report)
    return learner, log


@pytest.mark.parametrize("count", [2, 3, 4, 7, 10, 11])
def test_median_and_trimmed_mean_are_those_of_numpy_and_scipy(count):
    rows = np.random.default_rng(count).normal(size=(count, 30))
    np.testing.assert_allclose(combined("median", rows[0], rows[1:])[0], np.median(rows, axis=0))
    np.testing.assert_allclose(combined("trimmed-mean", rows[0], rows[1:])[0], stats.trim_mean(rows, 0.3))


def test_the_weights_say_what_each_message_gave():
    mixed, weights = combined("median", [0, 0], [[1, 9], [2, 3], [9, 4], [-1, -5]])
    assert (mixed.tolist(), weights.tolist()) == ([1, 3], [0.5, 0.5, 0, 0])
    messages = [[4, 5], [1, 1.5], [1, 0]]
    mixed, weights = combined("clipped", [1, 1], messages, radius=2.0)
    assert [*mixed, *weights] == pytest.approx([1 + 1.2 / 4, 1 + (1.6 + 0.5 - 1) / 4, 0.1, 0.25, 0.25])
    assert combined("clipped", [1, 1], [*messages, [1, 3]])[1].tolist() == pytest.approx([0.04, 0.2, 0.2, 0.1])


def test_a_coordinate_that_did_not_arrive_has_no_vote():
    arrived = torch.tensor([[True, False, False], [True, True, False]])
    assert combined("median", [0, 0, 1], [[5, 7, 7], [2, 4, 7]], arrived)[0].tolist() == [2, 2, 1]
    assert combined("clipped", [0, 0, 1], [[6, 7, 7], [3, 3, 7]], arrived, radius=11.0)[0].tolist() == [3, 1, 1]
    # A third of the model that is 6 away counts as a whole one that is 6 times the root of 3 away.
    assert combined("clipped", [0, 0, 1], [[6, 7, 7]], arrived[:1], radius=3**0.5)[0].tolist() == pytest.approx(
        [0.5, 0, 1]
    )


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_a_message_that_is_not_finite_is_dropped_even_if_it_is_the_only_one(rule, bad):
    assert [each.tolist() for each in combined(rule, [1, 2], [[5, bad]])] == [[1, 2], [0]]


@pytest.mark.parametrize("algorithm", ["dpsgd", "hyperprism", "fedavg"])
def test_an_attackers_nan_ends_only_a_run_with_the_mean(tmp_path, algorithm):
    (tmp_path / "own.py").write_text(
        "from torch import nn\n"
        "def poison(view): return view.message * float('nan')\n"
        "def model(shape, classes): return nn.Sequential(nn.BatchNorm1d(4), nn.Linear(4, classes))\n"
    )
    changes = blobs(tmp_path) | ATTACKED | {"attack.kind": f"{tmp_path}/own.py:poison", "learning.algorithm": algorithm}
    changes |= {"learning.model": f"{tmp_path}/own.py:model" if algorithm in ("dpsgd", "fedavg") else "logistic"}
    assert not scores(Problem(changes | {"rounds": 2}).solve()).finite
    for rule in RULES:
        problem = Problem(changes | {"learning.aggregation": rule, "rounds": 4})
        done = problem.solve()
        assert scores(done).finite
        assert scores(done).means["accuracy"] > 0.7
        assert (problem.used["weight"][done.workload.attackers.mask[problem.used["sender"]]] == 0).all()


@pytest.mark.parametrize("algorithm", ["dpsgd", "fedavg"])
def test_robust_rules_withstand_what_breaks_the_mean(tmp_path, algorithm):
    changes = blobs(tmp_path) | ATTACKED | {"attack.scale": 10, "learning.algorithm": algorithm}
    found = {rule: scores(Problem(changes | {"learning.aggregation": rule}).solve()) for rule in ["mean", *RULES]}
    assert found.pop("mean").means["accuracy"] < 0.6
    assert min(each.means["accuracy"] for each in found.values()) > 0.85


def test_attackers_are_left_out_of_the_scores_and_are_never_the_server(tmp_path):
    done = Problem(blobs(tmp_path) | ATTACKED).solve()
    accuracy, attackers = scores(done).of_devices["accuracy"], done.workload.attackers.mask
    assert (attackers.sum(), np.isnan(accuracy).tolist()) == (2, attackers.tolist())
    assert scores(done).means["accuracy"] == pytest.approx(np.nanmean(accuracy))
    served = {"learning.algorithm": "fedavg", "server.device": int(attackers.argmax()), "attack.share": 0.9}
    assert Problem(blobs(tmp_path) | served).learner().workload.scored.nonzero() == (attackers.argmax(),)


def test_sign_flip_and_noise_change_only_the_attackers_vectors(tmp_path):
    for kind in ("sign-flip", "noise"):
        changes = {"attack.kind": kind, "attack.scale": 3, "learning.algorithm": "fedavg"}
        learner, log = sent(Problem(blobs(tmp_path) | ATTACKED | changes))
        senders, true, forged = (torch.stack([torch.as_tensor(row[n]) for row in log]) for n in (1, 2, 3))
        theirs = learner.workload.attackers.mask[senders]
        assert torch.equal(true[~theirs], forged[~theirs])
        assert torch.equal(true[:, -2:], forged[:, -2:])
        true, forged = true[theirs, :-2], forged[theirs, :-2]
        assert torch.equal(forged, -3 * true) if kind == "sign-flip" else 2.6 < (forged - true).std() < 3.4


def test_alie_hides_among_the_messages_made_before_its_own(tmp_path):
    problem = Problem(blobs(tmp_path) | {"attack.share": 0.3, "attack.kind": "alie", "rounds": 3})
    learner, log = sent(problem)
    # Of 10 devices, 3 attackers need 3 of the other 7 for a majority.
    z, latest, checked = stats.norm.ppf(4 / 7), {}, 0
    for _, sender, true, forged in sorted(log, key=lambda row: row[0]):
        if not learner.workload.attackers.mask[sender]:
            latest[sender] = true.numpy()
        elif len(honest := np.array(list(latest.values()))) > 1:
            np.testing.assert_allclose(forged, honest.mean(0) - z * honest.std(0, ddof=1))
            checked += 1
    assert checked > 5
    assert torch.equal(problem.solve(resuming=True).models, learner.models)


def test_label_flip_and_free_rider(tmp_path):
    alone = ATTACKED | {"learning.algorithm": "local", "attack.kind": "label-flip"}
    problem = Problem(blobs(tmp_path) | alone)
    done = problem.solve()
    workload, theirs = done.workload, done.workload.attackers.mask
    accuracy = workload.scorer.globally(done.models)["accuracy"]
    assert accuracy[theirs].max() < 0.4 < 0.8 < accuracy[~theirs].min()
    assert problem.dataset.train_labels.tolist() == [0, 1, 2] * 100
    done = Problem(linear(tmp_path, 5) | alone).solve()
    assert ((done.models[:, 0] < 0).numpy() == done.workload.attackers.mask).all()

    done = Problem(blobs(tmp_path) | alone | {"attack.kind": "free-rider"}).solve()
    assert (done.models == workload.model.initial).all(1).tolist() == theirs.tolist()
    _, log = sent(Problem(blobs(tmp_path) | ATTACKED | {"attack.kind": "free-rider", "learning.algorithm": "fedavg"}))
    assert {tuple(forged.tolist()) for _, sender, _, forged in log if theirs[sender]} == {(0,) * 15 + (30, 2)}


@pytest.mark.parametrize("name", ["push-sum", "choco-sgd", "scaffold", "feddyn", "wafl"])
def test_a_method_with_a_merge_of_its_own_refuses_a_rule(name):
    with pytest.raises(InputError, match=r"learning\.aggregation has no effect here"):
        scenario({"learning.algorithm": name, "learning.aggregation": "median"})
