"""Deep models: their defaults, their threads, and the path for a GPU."""

import threading
from pathlib import Path

import pytest
import torch
from support import IDEAL, assert_same_tables, digits, learn, network, run, scenario

from bridge.support.errors import InputError
from hyperprism.runs import resources
from learner.models.batched import Batched
from learner.models.building import build
from learner.models.model import Batches, Model, Options

TIMETABLED = f"{Path(__file__).parents[2] / 'benchmarks/speed/protocols.py'}:Timetabled"
LAZY = f"{Path(__file__).parents[2] / 'examples/lazy_gossip.py'}:LazyGossip"
OWN = """
from torch import nn

def norm(shape, classes):
    return nn.Sequential(nn.Conv2d(1, 2, 7, 7), nn.BatchNorm2d(2), nn.Flatten(), nn.Linear(32, classes))

def dropout(shape, classes):
    return nn.Sequential(*norm(shape, classes), nn.Dropout(0.1))
"""


@pytest.fixture
def own(tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    return lambda name: f"{tmp_path}/own.py:{name}"


@pytest.mark.parametrize("method", ["hyperprism", "dpsgd"])
@pytest.mark.parametrize("name", ["lenet5", "small-cnn"])
def test_a_deep_model_learns_at_its_defaults(name, method, tmp_path):
    changes = {"learning.model": name, "learning.algorithm": method, "data.partition": "iid", "devices": 2}
    made = run(tmp_path, IDEAL | changes | {"rounds": 4, "learning.local_steps": 20, "evaluation.every": 4})
    assert made.settings["data"]["normalise"]
    assert made.summary["final_accuracy"] > 0.65


def test_trained_weights_keep_their_accuracy_and_their_scaling(tmp_path):
    changes = IDEAL | {"learning.model": "mlp-100", "learning.batch_size": 32}
    central = {"learning.algorithm": "centralized", "devices": 1, "rounds": 1, "learning.local_steps": 1000}
    for normalise in (True, False):
        trained = run(
            tmp_path / f"{normalise}",
            changes | central | {"learning.learning_rate": 0.1, "data.normalise": normalise, "schedule.stragglers": 0},
        )
        tuned = run(tmp_path / f"tuned {normalise}", changes | {"learning.weights": trained.folder / "models.pt"})
        assert trained.summary["final_accuracy"] > 0.88
        assert (tuned.settings["data"]["normalise"], tuned.settings["hyperprism"]["scale"]) == (normalise, "auto")
        assert tuned.metrics["accuracy"].min() > trained.summary["final_accuracy"] - 0.02
        assert not [notice for notice in tuned.summary["notices"] if "scaled" in notice]
    (trained.folder / "models.pt").rename(tmp_path / "mine.pt")
    unknown = run(tmp_path / "unknown", changes | {"learning.weights": tmp_path / "mine.pt", "rounds": 1})
    assert "how its inputs were scaled" in unknown.summary["notices"][0]


def test_each_tensor_has_its_own_scale_and_a_tensor_of_zeros_that_of_the_kernels():
    model = build("small-cnn", (1, 28, 28), 10)
    first, scales = model.named(model.initial), model.named(model.tensor_scales(model.initial[None]))
    for name in ("body.conv1.weight", "body.norm1.weight", "head.weight"):
        torch.testing.assert_close(scales[name], first[name].square().mean().sqrt().expand_as(first[name]))
    assert scales["body.conv3.weight"].max() <= scales["body.norm1.bias"].min() <= scales["body.conv2.weight"].max()


METHODS = {
    "hyperprism": {"learning.optimiser": "momentum", "hyperprism.drift_gain": 0.2},
    "mudag": {},
    "push-sum": {"learning.optimiser": "adam"},
    "fedhc": {},
    "fedavg": {"learning.optimiser": "momentum"},
    "centralized": {},
    "hyperprism-adaptive": {"learning.optimiser": "momentum"},
    "token-gossip": {"token_gossip.spend": 1, "token_gossip.capacity": 1},
    TIMETABLED: {"schedule.mode": "rounds"},
    LAZY: {},
}


@pytest.mark.parametrize("method", METHODS, ids=lambda name: Path(name).name)
def test_threads_give_the_results_of_one_device_after_another(method, own, tmp_path, monkeypatch):
    changes = IDEAL | {"learning.algorithm": method, "learning.model": own("dropout"), "evaluation.samples": 50}
    changes |= METHODS[method] | {"rounds": 3, "data.augment": True}
    trained_on, derivatives = set(), Model._mean_loss
    monkeypatch.setattr(Model, "_mean_loss", lambda *a: trained_on.add(threading.get_ident()) or derivatives(*a))
    many = run(tmp_path / "many", changes, workers=4)
    assert len(trained_on - {threading.get_ident()}) > 1
    run(tmp_path / "one", changes | {"rounds": 2}, workers=1)
    assert_same_tables(many, run(tmp_path / "one", changes, workers=1, resume=True))

    monkeypatch.setattr("learner.rounds.workload.Options", lambda *options, lazy: Options(*options[:-1], lazy=lazy))
    plain = run(tmp_path / "plain", changes)
    torch.testing.assert_close(*(torch.load(each.folder / "models.pt") for each in (many, plain)), atol=1e-4, rtol=1e-3)


def test_an_error_on_a_thread_names_the_users_line_and_leaves_no_thread(own, tmp_path):
    (tmp_path / "loss.py").write_text("def loss(outputs, targets):\n    return 1 / 0\n")
    changes = {"learning.model": own("norm"), "learning.loss": f"{tmp_path}/loss.py:loss"}
    before = threading.active_count()
    for method in ("dpsgd", "wafl"):
        with pytest.raises(InputError, match=r"loss\.py:loss failed:\n.*line 2"):
            run(tmp_path / method, IDEAL | changes | {"learning.algorithm": method})
    assert threading.active_count() <= before


@pytest.mark.parametrize(
    ("name", "batchable"), [("small-cnn", True), ("resnet8", True), ("norm", True), ("dropout", False)]
)
def test_devices_in_one_pass_get_the_gradients_and_buffers_of_the_plain_path(name, batchable, own, monkeypatch):
    monkeypatch.setattr("learner.models.batched.PASS_SIZE", 2500)
    name = name if name in ("small-cnn", "resnet8") else own(name)
    plain = build(name, (1, 28, 28), 10, Options(augment=True), dtype=torch.float64)
    batched, generator = Batched(plain._module, plain.options), torch.Generator().manual_seed(0)
    weights = plain.initial + 0.01 * torch.randn(3, len(plain.initial), generator=generator, dtype=torch.float64)
    images, labels = torch.tensor(digits().test_images), torch.tensor(digits().test_labels).long()
    samples = torch.randint(len(labels), (3, 4), generator=generator)
    batches = Batches(images, labels, samples, [(device, 0, 0, 0) for device in range(3)])
    buffers = [plain.initial_buffers.repeat(3, 1) for _ in range(2)]
    torch.testing.assert_close(
        *map(lambda model, own: model.gradients(weights, own, batches), (plain, batched), buffers)
    )
    torch.testing.assert_close(*buffers)
    assert batched.batchable == batchable


def test_bfloat16_computes_in_it_and_keeps_the_weights_in_float32(own):
    changes = IDEAL | {"learning.model": own("norm"), "rounds": 2, "devices": 3, "learning.algorithm": "dpsgd"}
    exact, rough = (
        learn(settings, *network(settings), torch.float32)[0].models
        for settings in (scenario(changes), scenario(changes | {"learning.precision": "bfloat16"}))
    )
    assert rough.dtype == torch.float32
    assert 0 < (rough - exact).norm() < 0.01 * exact.norm()


def test_fifty_resnets_are_refused_with_the_figure_where_they_do_not_fit(monkeypatch):
    monkeypatch.setattr(resources, "memory", lambda: 16e9)
    resources.check_memory(scenario({"learning.model": "resnet20", "devices": 50}))
    with pytest.raises(InputError, match=r"need about 1[6-9]\.\d GB, and there are 16\.0"):
        resources.check_memory(scenario({"learning.model": "resnet18", "devices": 50}))
