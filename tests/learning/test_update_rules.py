"""Each rule against the identities that its paper's algebra gives, through the real learner on ideal links."""

import functools
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch
from support import IDEAL, network, scenario

from hyperprism.diagnostics import checks
from learner.algorithms.hyperprism import HyperPrism
from learner.registry import ALGORITHMS
from learner.rounds.attack import Attackers
from learner.rounds.learner import Learner
from learner.settings import LearnerSettings

DEVICES, UNKNOWNS = 8, 5
EXACT = IDEAL | {
    "schedule.mode": "rounds", "schedule.stragglers": 0, "learning.mixing": "oracle", "learning.local_steps": 1,
    "learning.learning_rate": 0.05, "network.density": 0.7, "network.block_rounds": 100, "devices": DEVICES,
    **{f"{table}.forgetting": 0 for table in ("mudag", "gradient_tracking", "choco_sgd")},
}  # fmt: skip
COMPLETE = {"network.graph": "complete"}
close = functools.partial(torch.testing.assert_close, rtol=0, atol=1e-11)


class LeastSquares:
    """In place of the workload: f_i(x) = x H_i x / 2 - b_i x, with eigenvalues from 1 to 10, and exact gradients."""

    tensor, optimiser, arrivals, save = staticmethod(torch.as_tensor), None, None, dict

    def __init__(self, count):
        rng = np.random.default_rng(0)
        turns = np.linalg.qr(rng.normal(size=(count, UNKNOWNS, UNKNOWNS))).Q
        self.hessians = torch.tensor(turns * rng.uniform(1, 10, (count, 1, UNKNOWNS)) @ turns.transpose(0, 2, 1))
        self.targets, self.start = torch.tensor(rng.normal(0, 5, (count, UNKNOWNS))), torch.tensor(rng.normal(size=5))
        self.model = SimpleNamespace(initial=self.start, initial_buffers=self.start[:0], parts=lambda: [(1, slice(5))])
        self.samples, self.taken, self.train_times, self.model.threads = [[0]] * count, [], np.zeros(count), None
        self.model.shared_buffers, self.model.options = 0, SimpleNamespace(private=())
        self.first_models = self.start.expand(count, -1)
        self.attackers = Attackers(LearnerSettings(), np.ones(count, bool), None)

    def at(self, x, rows=slice(None)):
        return (self.hessians[rows] @ x[..., None])[..., 0] - self.targets[rows]

    def gradient(self, keys, began, buffers, pooled, factor):
        def grad(x):
            self.taken.append(self.at(x, [key[0] for key in keys]))
            return self.taken[-1].clone()

        return grad

    def error(self, models, ridge=0):
        best = torch.linalg.solve(self.hessians.mean(0) + ridge * torch.eye(UNKNOWNS), self.targets.mean(0))
        return float((models - best).norm(dim=1).max() / best.norm())


def rounds(algorithm, changes=None):
    """Yields the learner after each round."""
    settings = scenario(shared=EXACT | {"learning.algorithm": algorithm} | (changes or {}))
    learner = Learner(settings, LeastSquares(settings.devices), 5.0, 10.0, settings.transport)
    for report in network(settings)[1]:
        learner.workload.taken.clear()
        learner.advance(report)
        yield learner


def final(algorithm, changes=None):
    return list(rounds(algorithm, changes))[-1]


@pytest.mark.parametrize(
    ("algorithm", "changes"),
    [
        *((name, {}) for name in ALGORITHMS),
        ("choco-sgd", {"learning.compression": "top-k"}),
        ("push-sum", {"learning.compression": "8-bit", "mobility.mean_on": 12, "mobility.mean_off": 6}),
        ("mudag", {"mudag.exchanges": 4, "mobility.mean_on": 12, "mobility.mean_off": 6}),
        ("hyperprism", {"hyperprism": {"gradient_input": True, "order": "mix-then-step", "drift_gain": 0.1}}),
    ],
)
def test_the_shared_checks_pass(algorithm, changes):
    assert checks.examine(algorithm, changes.items()) == dict.fromkeys(
        ["finite", "same seed", "resume", "empty inbox", "only delivered messages", "declared size"]
    )


@pytest.mark.parametrize(
    ("algorithm", "changes", "ridge"),
    [
        ("gradient-tracking", {"rounds": 200, "learning.learning_rate": 0.02}, 0),
        ("mudag", {"rounds": 50, "mudag.exchanges": 5, "learning.learning_rate": 0.1}, 0),
        (
            "adom",
            {"rounds": 500, "adom.condition_number": 6, "learning.weight_decay": 2, "learning.learning_rate": 1 / 12},
            2,
        ),
    ],
)
def test_exact_methods_reach_the_optimum_where_dpsgd_does_not(algorithm, changes, ridge):
    done, biased = final(algorithm, changes), final("dpsgd", changes | {"rounds": 50})
    assert done.workload.error(done.models, ridge) < 1e-4 < 1e-2 < biased.workload.error(biased.models)


@pytest.mark.parametrize(
    ("algorithm", "changes"),
    [
        ("swarm-sgd", {"learning.local_steps": 3}),
        ("choco-sgd", {"learning.compression": "top-k", "learning.top_k": 0.4, "choco_sgd.forgetting": 0.1}),
        ("push-sum", {}),
    ],
)
def test_only_gradients_move_the_sum(algorithm, changes):
    total = DEVICES * LeastSquares(DEVICES).start
    for learner in rounds(algorithm, changes):
        total -= 0.05 * torch.cat(learner.workload.taken).sum(0)
        rows = learner.state["mass"][:, :-1] if algorithm == "push-sum" else learner.models
        close(rows.sum(0), total)


@pytest.mark.parametrize(
    ("algorithm", "changes"),
    [
        ("quasi-global", {"quasi_global.momentum": 0}),
        ("choco-sgd", {"choco_sgd.consensus_step": 1, "network.graph": "ring", "choco_sgd.forgetting": 0.3}),
        ("choco-sgd", {"choco_sgd.consensus_step": 1, "network.graph": "ring"}),
        ("push-sum", {"push_sum.peers": 2, "network.graph": "ring"}),
        ("epidemic", COMPLETE | {"epidemic.peers": DEVICES - 1}),
        ("swarm-sgd", COMPLETE | {"devices": 2}),
        ("centralized", COMPLETE),
        ("local", {"network.density": 0}),
    ],
)
def test_special_cases_are_dpsgd(algorithm, changes):
    close(final(algorithm, changes).models, final("dpsgd", changes).models)


def test_swarm_of_two_is_sgd_on_the_mean_gradient():
    problem = LeastSquares(2)
    x = problem.start
    for learner in rounds("swarm-sgd", COMPLETE | {"devices": 2}):
        x = x - 0.05 * problem.at(x).mean(0)
        close(learner.models, x.expand(2, -1))


def test_push_sum_keeps_its_weight_and_finds_the_mean():
    settings = scenario(shared=EXACT | {"learning.algorithm": "push-sum", "learning.learning_rate": 0, "rounds": 60})
    learner = Learner(settings, LeastSquares(DEVICES), 5.0, 10.0, settings.transport)
    learner.state["mass"][:, :-1] = learner.workload.targets
    for report in network(settings)[1]:
        learner.advance(report)
        assert learner.state["mass"][:, -1].sum() == pytest.approx(DEVICES, abs=1e-12)
    assert learner.state["mass"][:, -1].std() > 0.1
    close(learner.models, learner.workload.targets.mean(0).expand(DEVICES, -1), atol=1e-6)


def test_gradient_tracking_sums_to_the_current_gradients():
    for learner in rounds("gradient-tracking"):
        close(learner.state["y"].sum(0), learner.workload.taken[0].sum(0))


def test_quasi_global_momentum_on_one_device_is_the_heavy_ball():
    problem = LeastSquares(1)
    x = before = problem.start
    for learner in rounds("quasi-global", {"devices": 1, "quasi_global.memory": 0}):
        x, before = x - 0.05 * problem.at(x)[0] + 0.9 * (x - before), x
        close(learner.models[0], x)


@pytest.mark.parametrize("exchanges", [1, 3])
def test_mudags_mean_takes_nesterovs_step(exchanges):
    y = LeastSquares(DEVICES).start
    for learner in rounds("mudag", {"mudag.exchanges": exchanges}):
        close(learner.models.mean(0), y - 0.05 * learner.workload.taken[0].mean(0))
        y = learner.state["y"].mean(0)


def test_mudag_on_the_complete_graph_is_nesterovs_method():
    problem, beta = LeastSquares(DEVICES), (10**0.5 - 1) / (10**0.5 + 1)
    x = y = problem.start
    for learner in rounds("mudag", COMPLETE | {"mudag.exchanges": 1, "mudag.second_eigenvalue": 0}):
        x, before = y - 0.05 * problem.at(y).mean(0), x
        y = x + beta * (x - before)
        close(learner.models, x.expand(DEVICES, -1))


def test_adoms_dual_vectors_sum_to_zero():
    for learner in rounds("adom", {"network.density": 0.3}):
        assert learner.state["z"].abs().max() > 0
        close(torch.stack([learner.state[name].sum(0) for name in ("z", "zf")]), torch.zeros(2, UNKNOWNS).double())


@pytest.mark.parametrize(("given", "decay", "steps"), [({}, 2, 1), ({"inner_steps": 3}, 0, 3)])
def test_adom_on_the_complete_graph(given, decay, steps):
    problem, smooth, mu = LeastSquares(DEVICES), 20, 2
    eta, tau = 2 * (mu * smooth) ** 0.5 / 7, (mu / smooth) ** 0.5 / 7
    x, z, zf = problem.start.expand(DEVICES, -1), 0, 0
    own = {"adom": {"condition_number": 10, "smallest_eigenvalue": 1, "largest_eigenvalue": 1} | given}
    for learner in rounds("adom", COMPLETE | own | {"learning.weight_decay": decay}):
        zg = tau * z + (1 - tau) * zf
        for _ in range(steps):
            x = x - (problem.at(x) + decay * x - zg) / smooth
        z, zf = z + eta / (2 * smooth) * (zg - z) - eta * (x - x.mean(0)), zg - mu * (x - x.mean(0))
        close([learner.models, learner.state["z"], learner.state["zf"]], [x, z, zf])


def test_equation_6_as_printed_mixes_first():
    problem = LeastSquares(DEVICES)
    z = problem.start.expand(DEVICES, -1) ** 3
    for learner in rounds("hyperprism", COMPLETE | {"hyperprism.power": 3, "hyperprism.order": "mix-then-step"}):
        z = z.mean(0) - 0.05 * problem.at(z.sign() * z.abs() ** (1 / 3))
        close(learner.state["z"], z)


def test_the_drift_correction_follows_the_step_sizes_schedule():
    halving = {"schedule": "exponential", "decay_cycles": 1, "decay_factor": 0.5, "local_steps": 1}
    rule = HyperPrism(
        LearnerSettings(learning=halving, hyperprism={"power": 1, "scale": 1, "drift_gain": 0.1}), [(1, slice(1))]
    )
    state = rule.init(torch.zeros(2, 1)) | {"drift": torch.full((2, 1), 8.0)}
    for cycle in range(3):
        flat = mock.Mock(side_effect=torch.zeros_like, rounds=[(cycle, max(0, cycle - 1)), (0, 0)])
        rule.prepare(state, torch.arange(2), 0, flat)
    assert state["z"].flatten().tolist() == [-(8 + 4 + 2), -24]


def test_drift_correction_removes_the_bias_of_local_steps():
    common = {"hyperprism.power": 1, "learning.local_steps": 5, "learning.learning_rate": 0.02, "rounds": 80}
    plain, corrected = (
        final("hyperprism", common | {"hyperprism.drift_gain": gain, "hyperprism.forgetting": 0}) for gain in (0, 0.5)
    )
    assert corrected.workload.error(corrected.models) < 1e-6 < 1e-2 < plain.workload.error(plain.models)


def test_the_gradient_reaches_the_hypernetwork_only_if_asked():
    common = {"hyperprism.hypernetwork_rate": 0.01}
    blind, seeing = (final("hyperprism", common | {"hyperprism.gradient_input": flag}) for flag in (False, True))
    assert (blind.state["p"] != seeing.state["p"])[:, 1].all()


def test_a_messages_weight_halves_with_each_half_life():
    settings = scenario(IDEAL | {"learning.half_life": 2, "learning.mixing": "uniform"})
    learner = Learner(settings, LeastSquares(DEVICES), 5.0, 10.0, settings.transport)
    used = [learner.advance(report) for report in network(settings)[1]][-1]
    arrived = np.bincount(used["event"])[used["event"]]
    np.testing.assert_allclose(used["weight"], 2 ** ((used["created_at"] - used["time"]) / 2) / (1 + arrived))
