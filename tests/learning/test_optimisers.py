import itertools

import numpy as np
import pytest
import torch
from problems import Problem, linear
from support import IDEAL, learn, network, scenario
from torch.optim import lr_scheduler

from bridge.support import seeds
from bridge.support.errors import InputError
from learner.registry import METHODS

OPTIMISERS = {
    "sgd": lambda weights, **rest: torch.optim.SGD(weights, **rest),
    "momentum": lambda weights, **rest: torch.optim.SGD(weights, momentum=0.9, **rest),
    "adam": lambda weights, **rest: torch.optim.Adam(weights, **rest),
}
SCHEDULES = {
    "constant": lambda each: lr_scheduler.ConstantLR(each, 1),
    "step": lambda each: lr_scheduler.StepLR(each, 8, 0.5),
    "exponential": lambda each: lr_scheduler.ExponentialLR(each, 0.5 ** (1 / 8)),
    "cosine": lambda each: lr_scheduler.CosineAnnealingLR(each, 8, 0.025),
    "warm-up": lambda each: lr_scheduler.LinearLR(each, 1 / 4, total_iters=3),
}
EXTRAS = {"learning.weight_decay": 0.1, "learning.clip": 3.0, "learning.decay_cycles": 8, "learning.decay_factor": 0.5}


def assert_steps_like_torch(changes, schedule="constant", afresh=False):
    problem = Problem(changes | {"schedule.mode": "rounds", "rounds": 9})
    learner, learning = problem.learner(), problem.settings.learning
    x, y = (torch.tensor(each).double() for each in (problem.dataset.train_images, problem.dataset.train_labels))
    w = learner.models[0].clone().requires_grad_()
    optimiser = OPTIMISERS[learning.optimiser]([w], lr=0.05, weight_decay=learning.weight_decay)
    scheduler = SCHEDULES[schedule](optimiser)
    for cycle, report in enumerate(problem.reports):
        rng = seeds.stream(0, "batch 1" if afresh else "batch", 0, cycle)
        for _ in range(learning.local_steps):
            batch = rng.integers(len(x), size=learning.batch_size)
            optimiser.zero_grad()
            (x[batch] @ w[:3] + w[3] - y[batch, 0]).square().mean().backward()
            if learning.clip:
                torch.nn.utils.clip_grad_norm_([w], learning.clip)
            optimiser.step()
        scheduler.step()
        if afresh:
            optimiser.state.clear()
        learner.advance(report)
        torch.testing.assert_close(learner.models[0], w.detach(), rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("name", "schedule"), [*((name, None) for name in OPTIMISERS), *zip(itertools.cycle(OPTIMISERS), SCHEDULES)]
)
def test_one_device_steps_like_torch(tmp_path, name, schedule):
    shape = {"learning.warmup_cycles": 3} if schedule == "warm-up" else {"learning.schedule": schedule}
    changes = {"learning.optimiser": name} | (EXTRAS | shape if schedule else {"learning.local_steps": 1})
    assert_steps_like_torch(linear(tmp_path, 1) | changes, schedule or "constant")


@pytest.mark.parametrize(
    "algorithm", ["hyperprism", "swarm-sgd", "push-sum", "choco-sgd", "epidemic", "local", "centralized", "fedavg"]
)
def test_every_algorithm_that_allows_it_takes_adams_steps(tmp_path, algorithm):
    changes = {"learning.algorithm": algorithm, "hyperprism.power": 1, "learning.optimiser": "adam"}
    assert_steps_like_torch(linear(tmp_path, 1) | changes | EXTRAS, afresh=algorithm == "fedavg")


def test_each_device_has_a_state_of_its_own_which_a_checkpoint_keeps(tmp_path):
    changes = linear(tmp_path) | EXTRAS | {"learning.optimiser": "adam", "learning.algorithm": "local"}
    problem = Problem(changes | {"schedule.mode": "rounds"})
    together, alone = problem.solve(), Problem(changes | {"schedule.mode": "rounds", "devices": 1}).solve()
    torch.testing.assert_close(together.models[0], alone.models[0], rtol=0, atol=1e-12)
    assert torch.equal(problem.solve(resuming=True).models, together.models)


def test_a_device_without_data_takes_no_step(tmp_path):
    done = Problem(linear(tmp_path) | EXTRAS | {"learning.algorithm": "local"}, devices=5).solve()
    assert (done.models == done.workload.model.initial).all(1).tolist() == [False] * 4 + [True]


def test_the_others_refuse_it_by_name():
    refusing = {name for name, spec in METHODS.items() if "learning.optimiser" not in spec.settings}
    assert refusing == {"mudag", "adom", "gradient-tracking", "quasi-global", "scaffold", "feddc", "fedhc"}
    for name in refusing:
        with pytest.raises(InputError, match=r"learning\.optimiser has no effect here"):
            scenario({"learning.algorithm": name, "learning.optimiser": "adam"})


@pytest.mark.parametrize(("setting", "value"), [("learning.clip", 1.0), ("learning.aggregation", "median")])
def test_a_plugin_that_would_ignore_a_setting_refuses_it(tmp_path, setting, value):
    (tmp_path / "own.py").write_text(
        "import hyperprism\n"
        "class Own(hyperprism.Algorithm):\n"
        "    def prepare(self, state, devices, exchange, grad): return grad(state['x'][devices])\n"
        "    def merge(self, state, devices, exchange, inbox): return inbox.ages\n"
    )
    with pytest.raises(InputError, match=f"Own does not .* cannot run with {setting}"):
        Problem(linear(tmp_path) | {"learning.algorithm": f"{tmp_path}/own.py:Own", setting: value}).solve()


def test_decentralized_linear_regression_reaches_the_least_squares_solution(tmp_path):
    changes = {"learning.algorithm": "gradient-tracking", "gradient_tracking.forgetting": 0, "rounds": 380}
    changes |= {"learning.mixing": "oracle", "schedule.mode": "rounds", "network.density": 0.7}
    problem = Problem(linear(tmp_path, 16, 1) | changes | {"learning.local_steps": 1, "learning.learning_rate": 0.022})
    # With one sample on each device, a batch gives the exact gradient.
    x, y = problem.dataset.train_images, problem.dataset.train_labels
    best = np.linalg.lstsq(np.column_stack([x, np.ones(len(x))]), y[:, 0])[0]
    assert np.abs(best[:3] - [2, -1, 0.5]).max() > 0.05
    np.testing.assert_allclose(problem.solve().models, np.tile(best, (16, 1)), atol=1e-3)


def test_a_run_starts_from_saved_weights(tmp_path):
    changes, file = linear(tmp_path) | {"learning.weights": str(tmp_path / "saved.pt")}, tmp_path / "saved.pt"
    rows = torch.arange(16.0).view(4, 4)

    def start(saved, **more):
        torch.save(saved, file)
        return Problem(changes, **more).learner()

    stacked = {"1.weight": rows[:, None, :3], "1.bias": rows[:, 3:]}
    assert start(stacked).state["x"].tolist() == rows.tolist()
    assert start({name: values[1] for name, values in stacked.items()}).models.tolist() == [[4, 5, 6, 7]] * 4
    assert start(stacked, **{"learning.algorithm": "fedavg", "server.device": 2}).state["w"].tolist() == [8, 9, 10, 11]
    fewer = start(stacked, devices=3)
    assert fewer.models.tolist() == [[6, 7, 8, 9]] * 3
    assert "holds 4 models, so all 3 devices start from their mean" in fewer.workload.notices[-1]
    for saved, complaint in [
        ({"fc.weight": rows}, "lacks 1.weight, 1.bias"),
        (stacked | {"extra": rows}, "holds extra"),
        (stacked | {"1.bias": rows}, r"1.bias in the shape \(4, 4\), and this run needs \(4, 1\)"),
        ({"model": stacked}, "must hold a state_dict"),
        (torch.nn.Linear(3, 1), "not a file of tensors"),
    ]:
        with pytest.raises(InputError, match=complaint):
            start(saved)


def test_weighting_by_samples_scales_each_gradient_by_the_devices_share(tmp_path):
    changes = linear(tmp_path) | {"devices": 4, "data.partition": "quantity", "data.alpha": 1}
    keys, found = [(device, 0, 0) for device in (3, 1)], []
    for weighting in ("equal", "samples"):
        workload = Problem(changes | {"learning.weighting": weighting}).learner().workload
        weights = workload.model.initial.expand(2, -1)
        found.append(workload.gradient(keys, [0, 0], weights[:, :0].clone())(weights))
    counts = np.array([len(own) for own in workload.samples])
    assert counts.min() > 0 < np.ptp(counts)
    torch.testing.assert_close(found[1], found[0] * torch.tensor(counts[[3, 1], None] / counts.mean()))
    with pytest.raises(InputError, match=r"learning\.weighting has no effect here"):
        scenario({"learning.algorithm": "fedavg", "learning.weighting": "samples"})


def test_a_slow_device_follows_the_same_schedule_as_the_others():
    changes = {"learning.schedule": "cosine", "learning.decay_cycles": 4, "learning.decay_factor": 0.0, "rounds": 12}
    settings = scenario(IDEAL | changes | {"learning.algorithm": "local", "schedule.stragglers": 0.5})
    roster, reports = network(settings)
    early, late = (learn(settings, roster, reports[:rounds])[0].state["x"] for rounds in (5, 12))
    assert torch.equal(early, late)
