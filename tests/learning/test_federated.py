"""The methods with a server against the identities of their papers, through the real learner on ideal links."""

import dataclasses
import functools
import itertools
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import torch
from support import IDEAL, digits, joined, learn, network, scenario
from support import learner as real_learner
from test_update_rules import DEVICES, UNKNOWNS, LeastSquares

from bridge.contract.report import Report
from learner.algorithm_settings import AdaHessianSettings
from learner.algorithms import optimisers
from learner.algorithms.fedavg import Updates
from learner.algorithms.feddyn import FedDyn
from learner.algorithms.fedhc import Correction
from learner.algorithms.optimisers import Objective
from learner.algorithms.scaffold import Scaffold
from learner.models.building import build
from learner.models.gradient import Gradient, by_epoch
from learner.models.model import Model, Options
from learner.rounds.learner import Learner
from learner.settings import Learning

SERVED = IDEAL | {
    "network.graph": "complete", "devices": DEVICES, "schedule.stragglers": 0,
    "learning.local_steps": 5, "learning.learning_rate": 0.02, "feddyn.alpha": 3, "feddc.alpha": 3, "fedhc.alpha": 3,
}  # fmt: skip
close = functools.partial(torch.testing.assert_close, rtol=0, atol=1e-11)


@dataclasses.dataclass
class Exact:
    """In place of `grad`, with exact derivatives."""

    problem: LeastSquares
    keys: list
    model = SimpleNamespace(kernels=list)

    @property
    def cycles(self):
        return [key[1] for key in self.keys]

    @property
    def held(self):
        return [self.problem.samples[key[0]] for key in self.keys]

    def alone(self, row):
        return Exact(self.problem, self.keys[row : row + 1])

    def __call__(self, x):
        return self.problem.at(x, [self.keys[0][0]])

    def curvature(self, x, z):
        return self(x), z @ self.problem.hessians[self.keys[0][0]]


class Problem(LeastSquares):
    def __init__(self, count, sizes=None):
        super().__init__(count)
        self.samples = [[0] * size for size in sizes or [1] * count]

    def gradient(self, keys, began, buffers, pooled, factor):
        return Exact(self, keys)


def lossy(report, share):
    """As if this share of the uploads had not arrived. Nobody learns of it in this round."""
    heard = report.tables["deliveries"]
    lost = (np.random.default_rng(report.round).random(heard.num_rows) < share) & (heard["receiver"].to_numpy() == 0)
    return Report(report.round, {**report.tables, "deliveries": heard.filter(pc.invert(pa.array(lost)))})


def rounds(algorithm, changes=None, lost=0.0, sizes=None):
    settings = scenario(shared=SERVED | {"learning.algorithm": algorithm} | (changes or {}))
    learner = Learner(settings, Problem(DEVICES, sizes), 5.0, 10.0, settings.transport)
    for report in network(settings)[1]:
        learner.advance(lossy(report, lost))
        yield learner


def final(algorithm, changes=None, lost=0.0):
    return list(rounds(algorithm, changes, lost))[-1]


def settled(learner):
    """The state once every device has heard what became of its last upload."""

    state, owed = {name: values.clone() for name, values in learner.state.items()}, torch.tensor(learner.save()["owed"])
    learner.algorithm.commit(
        state, Updates(torch.arange(DEVICES), state["pending"]).only(owed & (state["pending"][:, -2] > 0))
    )
    return state


def test_fedavg_with_one_full_batch_is_gradient_descent_on_the_pooled_data():
    changes = {"federated.local_epochs": 1, "learning.batch_size": 4000, "rounds": 3, "learning.learning_rate": 0.5}
    settings = scenario(changes | {"learning.algorithm": "fedavg", "data.alpha": 0.001, "devices": 14}, SERVED)
    done, used = learn(settings, *network(settings))
    assert not done.workload.has_data.all()
    module = build("logistic", (1, 28, 28), 10, dtype=torch.float64)._module
    images, labels = torch.tensor(digits().train_images).double() / 255, torch.tensor(digits().train_labels).long()
    descent = torch.optim.SGD(module.parameters(), 0.5)
    for _ in range(3):
        descent.zero_grad()
        torch.nn.functional.cross_entropy(module(images), labels).backward()
        descent.step()
    close(done.models[0], torch.nn.utils.parameters_to_vector(module.parameters()).detach())
    uploads = used[used["exchange"] == 1]
    np.testing.assert_allclose(uploads["weight"], [len(done.workload.samples[s]) / 4000 for s in uploads["sender"]])


@pytest.mark.parametrize(
    ("algorithm", "changes", "other"),
    [
        ("fedprox", {"fedprox.mu": 0}, "fedavg"),
        ("fedprox", {"fedprox.mu": 5, "learning.local_steps": 1}, "fedavg"),
        ("scaffold", {"rounds": 1}, "fedavg"),
        ("fedhc", {"fedhc.correction": "off", "federated.optimiser": "sgd", "server.participation": 0.5}, "feddyn"),
        ("fedhc", {"fedhc.correction": "off", "federated.optimiser": "adahessian"}, "feddyn"),
        ("fedhc", {"fedhc.correction": "off", "fedhc.drift": False, "federated.optimiser": "sgd"}, "fedavg"),
        ("fedhc", {"rounds": 1, "federated.optimiser": "sgd"}, "feddyn"),
        ("fedhc", {"rounds": 1, "federated.optimiser": "sgd", "fedhc.correction": "gated"}, "feddyn"),
    ],
)
def test_special_cases(algorithm, changes, other):
    close(final(algorithm, changes).models, final(other, changes).models)


@pytest.mark.parametrize(
    "change",
    [
        {"fedhc.correction": "off"}, {"fedhc.correction": "gated"}, {"fedhc.drift": False}, {"adahessian.power": 0},
        {"federated.optimiser": "sgd"}, {"learning.clip": 1}, {"learning.weight_decay": 0.1},
        {"federated.step_decay": 0.9},
    ],
)  # fmt: skip
def test_each_switch_of_fedhc_has_an_effect(change):
    assert (final("fedhc", change).models[0] - final("fedhc").models[0]).abs().max() > 1e-6


@pytest.mark.parametrize(("held", "other", "alpha"), [(("c", "c_i"), "feddyn", 3), (("h", "h_i"), "scaffold", 0)])
def test_feddc_is_each_of_its_halves_with_the_other_held_at_zero(held, other, alpha, monkeypatch):

    wanted = final(other).models
    if other == "feddyn":
        monkeypatch.setattr(Scaffold, "_change", lambda self, c, updates: 0 * updates.d)
    else:
        for rule in ("absorb", "commit"):
            monkeypatch.setattr(FedDyn, rule, lambda *_: None)
    done = final("feddc", {"feddc.alpha": alpha})
    assert not any(done.state[name].any() for name in held)
    close(done.models, wanted)


@pytest.mark.parametrize(("algorithm", "names"), [("scaffold", "c"), ("feddyn", "h"), ("feddc", "ch"), ("fedhc", "hu")])
@pytest.mark.parametrize(
    ("changes", "lost"),
    [
        ({}, 0),
        ({"server.participation": 0.4, "network.graph": "random", "server.routing": "none"}, 0.4),
        ({"mobility.mean_on": 9, "mobility.mean_off": 3, "learning.compression": "8-bit", "server.device": 3}, 0),
        ({"schedule.stragglers": 0.5, "schedule.straggler_slowdown": 20, "schedule.max_age": 0.1}, 0.3),
    ],
    ids=["all", "lost both ways", "churn and rounding", "too slow"],
)
def test_the_servers_state_is_the_mean_of_the_devices_whatever_is_lost(algorithm, names, changes, lost):
    for learner in rounds(algorithm, changes | {"rounds": 15}, lost):
        state = settled(learner)
        for name in names:
            close(state[name], state[f"{name}_i"].mean(0))
    assert all(state[name].any() for name in names)


def test_an_exact_solve_of_feddyn_balances_gradient_and_drift():
    for learner in rounds("feddyn", {"learning.local_steps": 200, "learning.learning_rate": 0.1, "rounds": 2}):
        x = learner.state["heard"][:, 0] + learner.state["pending"][:, :-2]
        close(learner.workload.at(x), -3 * settled(learner)["h_i"])


@pytest.mark.parametrize(("participation", "lost"), [(1, 0), (0.5, 0.3)])
def test_corrected_methods_reach_the_optimum_where_fedavg_stalls(participation, lost):
    changes = {"rounds": 150 if lost else 40, "server.participation": participation}
    done = {name: final(name, changes, lost) for name in ("fedavg", "scaffold", "feddyn", "feddc")}
    errors = {name: each.workload.error(each.models[:1]) for name, each in done.items()}
    assert errors.pop("fedavg") > 0.05 > 5e-3 > max(errors.values())


@pytest.mark.parametrize("weighting", ["samples", "equal"])
def test_with_unequal_data_the_weighting_decides_the_optimum(weighting):
    sizes = [1, 30, 2, 0, 9, 4, 1, 3]
    shares = torch.tensor(sizes).double() if weighting == "samples" else torch.tensor(sizes).bool().double()
    shares /= shares.sum()
    done = list(rounds("feddc", {"federated.weighting": weighting, "rounds": 50}, 0.2, sizes))[-1]
    state = settled(done)
    close([state["c"], state["h"]], [shares @ state["c_i"], shares @ state["h_i"]])
    assert (shares @ done.workload.at(state["w"])).norm() < 1e-2


def test_a_round_without_updates_keeps_the_model_and_the_state():
    settings = scenario({"learning.algorithm": "feddc", "server.participation": 0.25, "rounds": 12}, SERVED)
    learner, empty = Learner(settings, Problem(DEVICES), 5.0, 10.0, settings.transport), 0
    for report in network(settings)[1]:
        before = {name: learner.state[name].clone() for name in "wch"}
        learner.advance(lossy(report, report.round > 2))
        if report.round > 2 and (report["events"]["device"] == 0).sum() == 2:
            empty += 1
            assert all(torch.equal(learner.state[name], values) and values.any() for name, values in before.items())
    assert empty > 3


def test_one_step_with_decay_clipping_and_weight_decay():
    options = {"federated.step_decay": 0.5, "learning.clip": 2, "learning.weight_decay": 0.1}
    problem = Problem(DEVICES)
    w = problem.start
    for number, learner in enumerate(rounds("fedavg", {"learning.local_steps": 1} | options)):
        g = problem.at(w)
        w = w - 0.02 * 0.5**number * ((g * (2 / g.norm(dim=1, keepdim=True)).clamp(max=1)).mean(0) + 0.1 * w)
        close(learner.models[0], w)


def test_an_epoch_has_each_sample_once():
    batches = list(itertools.islice(by_epoch(np.arange(10, 20), 4, np.random.default_rng(0)), 6))
    assert [len(batch) for batch in batches] == [4, 4, 2] * 2
    first, second = np.concatenate(batches).reshape(2, 10)
    assert sorted(first) == sorted(second) == list(range(10, 20)) != list(first) != list(second)


def test_adahessian_lands_on_the_minimum_of_a_diagonal_quadratic_and_can_be_sgd():
    problem, rng = Problem(1), np.random.default_rng(0)
    objective = Objective(Exact(problem, [(0, 0, 0)]))
    plain = optimisers.sgd(problem.start[None].clone(), objective, 3, 0.05, Learning())
    off = AdaHessianSettings(power=0, momentum=0, eps=0)
    close(optimisers.adahessian(problem.start[None].clone(), objective, 3, 0.05, Learning(), off, rng), plain)
    problem.hessians = problem.hessians * torch.eye(UNKNOWNS)
    x = optimisers.adahessian(
        problem.start[None].clone(), objective, 1, 1, Learning(), AdaHessianSettings(power=1, eps=0), rng
    )
    assert problem.error(x) < 1e-12


def small_model():
    torch.manual_seed(0)
    layers = torch.nn.Conv2d(1, 2, 2), torch.nn.Tanh(), torch.nn.Flatten(), torch.nn.Linear(8, 3)
    model = Model(torch.nn.Sequential(*layers).double(), Options())
    images, labels, held = torch.randn(12, 1, 3, 3).double(), torch.arange(12) % 3, np.arange(12)
    grad = Gradient(
        model, images, labels, model.initial_buffers[None], [held], [(0, 0, 0)], [itertools.repeat((0, held))], []
    )

    def loss(x):
        outputs = torch.func.functional_call(model._module, model.named(x), images)
        return torch.nn.functional.cross_entropy(outputs, labels)

    return model, grad, loss


def test_hutchinsons_estimate_converges_to_the_exact_diagonal():
    model, grad, loss = small_model()
    hessian, rng = torch.autograd.functional.hessian(loss, model.initial), np.random.default_rng(0)
    draws = torch.cat([optimisers.hutchinson(Objective(grad), model.initial[None], rng)[1] for _ in range(2000)])
    # One probe's variance is the sum of the squares off the diagonal.
    spread = (hessian.square().sum() - hessian.diag().square().sum()).sqrt()
    for count in (20, 2000):
        assert (draws[:count].mean(0) - hessian.diag()).norm() < 1.6 * spread / count**0.5
    assert 1.6 * spread / 2000**0.5 < 0.12 * hessian.diag().norm()


def test_spatial_averaging_is_over_each_kernel_alone():
    model, values = small_model()[0], torch.arange(37.0)[None]
    assert optimisers.averaged(values, model.kernels())[0].tolist() == [1.5] * 4 + [5.5] * 4 + list(range(8, 37))


@pytest.mark.parametrize("gated", [False, True])
def test_the_whole_objective_has_the_derivatives_that_autograd_finds(gated):
    model, grad, loss = small_model()
    w, (x, b, z, offset) = model.initial, torch.randn(4, 37).double()

    def whole(x):
        gap = 1 - torch.cosine_similarity(w, x, dim=0)
        return loss(x) + 0.15 * x @ x + offset @ x + gap**2 * (-x @ b if gated else b.sum())

    objective = Objective(grad, 0.3, offset, Correction(w, b, gated))
    gradient, product = objective.curvature(x[None], z[None])
    close([gradient[0], objective.gradient(x[None])[0]], [torch.autograd.functional.jacobian(whole, x)] * 2)
    close(product[0], torch.autograd.functional.hvp(whole, x, z)[1])
    for point in (w, 0 * w):
        objective.term.add(point, nothing := torch.zeros_like(w))
        close(nothing, 0 * w)


def test_buffers_go_down_whole_and_come_up_as_a_mean(tmp_path):
    (tmp_path / "norm.py").write_text(
        "from torch import nn\n"
        "def make(shape, classes): return nn.Sequential(nn.Flatten(), nn.Linear(784, classes), nn.BatchNorm1d(10))"
    )
    changes = {"learning.algorithm": "fedavg", "learning.model": f"{tmp_path}/norm.py:make", "data.partition": "iid"}
    settings = scenario(changes | {"rounds": 2, "server.device": 2}, SERVED)
    roster, reports = network(settings)
    learner = real_learner(settings, roster)
    learner.advance(reports[0])
    after_one = learner.models[2].clone()
    learner.advance(reports[1])
    close(learner.models[5], after_one)
    assert learner.models[2, -1] == pytest.approx(10), "batch norm has counted five steps in each of two rounds"


@pytest.mark.parametrize(("sampling", "sizes"), [("fixed", {2}), ("independent", {1, 2, 3, 4, 5})])
def test_a_share_of_the_devices_is_selected(sampling, sizes):
    changes = {"learning.algorithm": "fedavg", "server": {"participation": 0.25, "sampling": sampling}, "rounds": 200}
    events = joined(network(scenario(changes, SERVED))[1], "events").query("kind == 'prepare' and exchange == 1")
    each_round = events.groupby("round").size()
    assert len(each_round) == 200
    assert set(each_round) - {6, 7} == sizes
    expected = 2 if sampling == "fixed" else 2 / (1 - 0.75**8)
    assert each_round.mean() == pytest.approx(expected, abs=0.25)
    assert events["device"].value_counts().between(30, 80).all()
