"""Users' models and algorithms: their random draws, their batch norm and their metrics."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from support import IDEAL, learn, network, run, scenario

from learner.models.building import build
from learner.models.model import Batches, Options

LAZY = (Path(__file__).parents[2] / "examples/lazy_gossip.py").read_text()
MODELS = """
import torch
from torch import nn

def around(*layers):
    return lambda shape, classes: nn.Sequential(nn.Flatten(), nn.LazyLinear(8), *layers, nn.Linear(8, classes))

class Noise(nn.Module):
    def forward(self, x):
        return x + torch.randn_like(x) + torch.rand(x.shape) + torch.randint(3, x.shape)

class Attention(nn.Module):
    def forward(self, x):
        return nn.functional.scaled_dot_product_attention(*[x.view(-1, 1, 4, 2)] * 3, dropout_p=0.5).flatten(1)

class Fused(nn.Module):
    def forward(self, x):
        return torch.native_dropout(x, 0.5, True)[0]

def dropout(*given): return around(nn.Dropout(0.5))(*given)
def noise(*given): return around(Noise())(*given)
def attention(*given): return around(Attention())(*given)
def fused(*given): return around(Fused())(*given)
def seeded(*given): torch.manual_seed(5); return nn.Linear(3, 2)
def norm(*given): return around(nn.BatchNorm1d(8))(*given)
def untracked(*given): return around(nn.BatchNorm1d(8, track_running_stats=False))(*given)
def pixel(*given): return around(nn.Unflatten(1, (8, 1, 1)), nn.LazyBatchNorm2d(), nn.Flatten())(*given)
"""


@pytest.fixture
def own(tmp_path):
    (tmp_path / "own.py").write_text(MODELS)
    return lambda name: f"{tmp_path}/own.py:{name}"


@pytest.mark.parametrize("name", ["augment", "dropout", "noise", "attention", "fused"])
def test_draws_follow_from_the_seed_and_the_step_and_leave_the_global_generator_alone(name, own):
    images, labels = torch.arange(6 * 81.0).view(6, 1, 9, 9).sin(), torch.arange(6) % 2
    before = torch.get_rng_state()
    models = [
        build("logistic" if name == "augment" else own(name), (1, 9, 9), 2, Options(seed, augment=name == "augment"))
        for seed in (0, 1)
    ]
    weights = models[0].initial[None]

    def gradient(model, *step):
        batches = Batches(images, labels, torch.arange(6)[None], [step])
        return model.gradients(weights, weights[:, :0], batches).numpy().tobytes()

    steps = [(0, 0, 0, 0), *map(tuple, np.eye(4, dtype=int))]
    assert len({gradient(model, *step) for model in models for step in steps * 2}) == 10
    score = models[0].scorer(images, labels)
    assert torch.equal(score(weights)[1], score(weights)[1])
    assert torch.equal(torch.get_rng_state(), before)


def test_a_model_that_seeds_itself_gets_the_weights_that_it_asks_for(own):
    torch.manual_seed(5)
    wanted, before = torch.nn.Linear(3, 2).weight.flatten(), torch.get_rng_state()
    assert all(torch.equal(build(own("seeded"), (3,), 2, Options(seed)).initial[:6], wanted) for seed in (0, 1))
    assert torch.equal(torch.get_rng_state(), before)


def test_each_step_on_the_same_samples_has_draws_of_its_own(own):
    settings = scenario(IDEAL | {"learning.model": own("dropout"), "rounds": 1})
    workload = learn(settings, *network(settings))[0].workload
    workload.samples[0] = np.array([7])
    weights = workload.model.initial[None]
    grad = workload.gradient([(0, 0, 0)], [0], weights[:, :0])
    assert not torch.equal(grad(weights), grad(weights))


def test_runs_in_two_threads_do_not_disturb_each_other(own):
    changes = IDEAL | {"learning.model": own("dropout"), "data.augment": True, "rounds": 3}
    roster, reports = network(scenario(changes))

    def models(seed):
        torch.set_num_threads(1)
        return learn(scenario(changes | {"seed": seed}), roster, reports)[0].models

    with ThreadPoolExecutor(2) as threads:
        together = [threads.submit(models, seed) for seed in (0, 1)]
        while not all(each.done() for each in together):
            torch.rand(100_000)
    assert all(torch.equal(each.result(), models(seed)) for seed, each in enumerate(together))


@pytest.mark.parametrize(("name", "algorithm"), [("norm", "fedavg"), ("untracked", "fedavg"), ("pixel", "fedhc")])
def test_batch_norm_takes_a_batch_of_one_sample(name, algorithm, own):
    changes = {"learning.model": own(name), "learning.algorithm": algorithm, "federated.local_epochs": 1, "rounds": 1}
    sizes = {"data.partition": "iid", "devices": 2, "learning.batch_size": 1999, "evaluation.samples": 251}
    settings = scenario(IDEAL | changes | sizes | {"network.graph": "complete"})
    done, _ = learn(settings, *network(settings))
    assert done.state["pending"][:, -2:].tolist() == [[2000, 2]] * 2
    assert np.isfinite(done.workload.scorer.globally(done.models[:1])["loss"])
    assert name == "untracked" or done.models[0, -1] == 1, "the statistics have seen the full batch alone"


def test_an_algorithms_metric_may_be_nan_or_infinite(tmp_path):
    metrics = """
    def metrics(self, state):
        twos = state["x"].new_full((len(state["x"]),), 2)
        return {"never": twos * float("nan"), "some": twos.where(twos.cumsum(0) > 4, float("nan")), "huge": twos / 0}
"""
    (tmp_path / "own.py").write_text(LAZY + metrics)
    changes = IDEAL | {"learning.algorithm": f"{tmp_path}/own.py:LazyGossip", "rounds": 2}
    done = run(tmp_path / "run", changes, draw=True)
    assert done.summary["status"] == "complete"
    np.testing.assert_array_equal(done.metrics[["never", "some", "huge"]], [[np.nan, 2, np.inf]] * 2)
