"""The built-in algorithms, protocols, models and data sets, by the names that settings give them.

Each line names its code, which is imported only when a run uses it. So settings are checked without torch.
"""

import functools
import math
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from learner.algorithm_settings import AlgorithmSettings
from learner.parameter_counts import Shape, cnn, dense, gn_lenet, lenet5, resnet, small_cnn
from learner.traffic import Traffic


@dataclass(frozen=True)
class Spec:
    entry_point: str
    """As "module:name", below the package `learner`."""

    def load(self) -> Any:
        return pkgutil.resolve_name(f"learner.{self.entry_point}")


@dataclass(frozen=True)
class MethodSpec(Spec):
    label: str
    settings: frozenset[str]
    """Of the settings and tables that only some methods have, those that act on this one."""
    learning_rate: float = field(default=1.0, kw_only=True)
    """Chosen on validation data, as `benchmarks.defaults` shows."""
    sends_at_ticks: bool = field(default=True, kw_only=True)
    """Whether its models wait for their cycle's sending time."""

    @property
    def needs_units(self) -> bool:
        return "roadside" in self.settings


@dataclass(frozen=True)
class AlgorithmSpec(MethodSpec):
    traffic: Callable[[AlgorithmSettings], Traffic] = lambda _: Traffic()
    divides_by_step: bool = False
    """Whether its rule needs a learning rate above 0."""


@dataclass(frozen=True)
class ModelSpec(Spec):
    parameters: Callable[[Shape, int], int] | None = None
    """Their number, from a sample's shape and the classes. Without it the model is built to count them."""
    activations: int = 0
    """About how many values a gradient holds in memory for each pixel of a sample, if the model has convolutions."""

    @property
    def convolutions(self) -> bool:
        return self.activations > 0


@dataclass(frozen=True)
class DatasetSpec(Spec):
    shape: Shape
    classes: int
    samples: tuple[int, int]
    """For training, and for testing."""
    files: Sequence[str] = ()
    """What it reads below the data root."""


def _server(vectors_down: int) -> Callable[[AlgorithmSettings], Traffic]:
    return lambda _: Traffic(pattern="server", vectors=vectors_down, scalars=2)


def _idx_files(prefix: str, test: str = "t10k") -> list[str]:
    return [f"{prefix}{part}-{kind}-ubyte" for part in ("train", test) for kind in ("images-idx3", "labels-idx1")]


OPTIMISER = frozenset({"learning.optimiser", "learning.schedule", "learning.warmup_cycles"})
"""Its local step can be that of `learning.optimiser`."""
ROBUST = frozenset({"learning.aggregation"})
"""Its merge can be that of `learning.aggregation`."""
AGEING = frozenset({"schedule.max_age", "learning.half_life"})
MIXING = AGEING | {"learning.mixing"}
SCALED = frozenset({"learning.weighting"})
"""Its gradients can be scaled by the device's samples."""
COMPRESSED = frozenset({"learning.compression"})
CODED = COMPRESSED | {"learning.partial_merge", "transport.segments"}
"""Its merge is a mean, so it can take a part of a model."""
WIRED = frozenset({"backhaul.rate", "backhaul.delay", "backhaul.buffer"})
EPOCHS = frozenset({"federated.local_epochs", "federated.step_decay"})
GOSSIP = SCALED | CODED | MIXING
SERVER = EPOCHS | {"federated.weighting", "federated.optimiser", "adahessian", "learning.compression"}
AVERAGING = SERVER | OPTIMISER | ROBUST | {"learning.partial_merge"}
ROADSIDE = EPOCHS | OPTIMISER | WIRED | COMPRESSED | {"roadside"}
# What the protocols have that merge by an algorithm's rule.
MERGING = SCALED | MIXING | OPTIMISER | ROBUST

ALGORITHMS = {
    "hyperprism": AlgorithmSpec(
        "algorithms.hyperprism:HyperPrism",
        "HyperPrism",
        GOSSIP | OPTIMISER | ROBUST | {"hyperprism"},
        learning_rate=0.01,
    ),
    "dpsgd": AlgorithmSpec("algorithms.dpsgd:DPSGD", "D-PSGD", GOSSIP | OPTIMISER | ROBUST),
    "swarm-sgd": AlgorithmSpec(
        "algorithms.swarm_sgd:SwarmSGD",
        "SwarmSGD",
        SCALED | CODED | OPTIMISER | ROBUST | {"schedule.max_age"},
        lambda _: Traffic(pattern="pairs"),
        learning_rate=3.0,
    ),
    "mudag": AlgorithmSpec(
        "algorithms.mudag:Mudag",
        "Mudag",
        GOSSIP | ROBUST | {"mudag"},
        lambda own: Traffic(exchanges=own.mudag.exchanges, in_step=True),
    ),
    "adom": AlgorithmSpec(
        "algorithms.adom:ADOM",
        "ADOM",
        GOSSIP | ROBUST | {"adom"},
        lambda _: Traffic(vectors=2, in_step=True),
        True,
        learning_rate=0.3,
    ),
    "gradient-tracking": AlgorithmSpec(
        "algorithms.gradient_tracking:GradientTracking",
        "Gradient tracking",
        GOSSIP | ROBUST | {"gradient_tracking"},
        lambda _: Traffic(vectors=2),
        learning_rate=0.3,
    ),
    "quasi-global": AlgorithmSpec(
        "algorithms.quasi_global:QuasiGlobal",
        "Quasi-global momentum",
        GOSSIP | ROBUST | {"quasi_global"},
        learning_rate=0.3,
    ),
    "push-sum": AlgorithmSpec(
        "algorithms.push_sum:PushSum",
        "Push-sum",
        SCALED | OPTIMISER | {"push_sum", "learning.compression", "schedule.max_age"},
        lambda own: Traffic(pattern="peers", peers=own.push_sum.peers, scalars=1),
    ),
    "choco-sgd": AlgorithmSpec(
        "algorithms.choco_sgd:ChocoSGD",
        "CHOCO-SGD",
        SCALED | COMPRESSED | MIXING | OPTIMISER | {"choco_sgd"},
        lambda _: Traffic(in_step=True),
    ),
    "epidemic": AlgorithmSpec(
        "algorithms.epidemic:Epidemic",
        "Epidemic Learning",
        SCALED | CODED | AGEING | OPTIMISER | ROBUST | {"epidemic"},
        lambda own: Traffic(pattern="peers", peers=own.epidemic.peers),
    ),
    "local": AlgorithmSpec(
        "algorithms.bounds:Local", "Local training", SCALED | OPTIMISER, lambda _: Traffic(pattern="none")
    ),
    "centralized": AlgorithmSpec(
        "algorithms.bounds:Centralized",
        "Centralized training",
        OPTIMISER,
        lambda _: Traffic(pattern="none", in_step=True),
    ),
    "fedavg": AlgorithmSpec("algorithms.fedavg:FedAvg", "FedAvg", AVERAGING, _server(1)),
    "fedprox": AlgorithmSpec("algorithms.fedavg:FedProx", "FedProx", AVERAGING | {"fedprox"}, _server(1)),
    "scaffold": AlgorithmSpec("algorithms.scaffold:Scaffold", "SCAFFOLD", SERVER, _server(2), True, learning_rate=0.3),
    "feddyn": AlgorithmSpec("algorithms.feddyn:FedDyn", "FedDyn", SERVER | OPTIMISER | {"feddyn"}, _server(1)),
    "feddc": AlgorithmSpec("algorithms.feddyn:FedDC", "FedDC", SERVER | {"feddc"}, _server(2), True, learning_rate=0.3),
    # It is marked, because its main paper is not available.
    "fedhc": AlgorithmSpec(
        "algorithms.fedhc:FedHC", "FedHC (reconstructed)", SERVER | {"fedhc"}, _server(2), True, learning_rate=0.1
    ),
}

# A protocol's `options` are the table of its name, with an underscore for the hyphen.
PROTOCOLS = {
    "event-triggered": MethodSpec(
        "protocols.event_triggered:EventTriggered", "EF-HC", MERGING | CODED | {"event_triggered"}
    ),
    "cached-dfl": MethodSpec(
        "protocols.cached_dfl:CachedDFL",
        "Cached-DFL",
        SCALED | OPTIMISER | COMPRESSED | {"cached_dfl"},
        sends_at_ticks=False,
    ),
    "wafl": MethodSpec(
        "protocols.wafl:WAFL", "WAFL", SCALED | OPTIMISER | AGEING | CODED | {"wafl"}, sends_at_ticks=False
    ),
    "token-gossip": MethodSpec(
        "protocols.token_gossip:TokenGossip", "Token gossip", SCALED | OPTIMISER | CODED | {"token_gossip"}
    ),
    "power-control": MethodSpec("protocols.power_control:PowerControl", "D-PSGD with power control", MERGING | CODED),
    "hyperprism-adaptive": MethodSpec(
        "protocols.hyperprism_adaptive:HyperPrismAdaptive",
        "HyperPrism with adaptive sending",
        MERGING | CODED | {"hyperprism", "hyperprism_adaptive"},
        learning_rate=0.01,
    ),
    "hyperprism-assisted": MethodSpec(
        "protocols.hyperprism_assisted:HyperPrismAssisted",
        "HyperPrism with roadside units",
        MERGING | WIRED | {"hyperprism", "hyperprism_assisted"},
        learning_rate=0.01,
    ),
    "fedasync": MethodSpec("protocols.fedasync:FedAsync", "FedAsync", ROADSIDE | {"fedasync"}, sends_at_ticks=False),
    "fedbuff": MethodSpec(
        "protocols.fedasync:FedBuff",
        "FedBuff",
        ROADSIDE | {"fedbuff", "federated.weighting"},
        sends_at_ticks=False,
        learning_rate=0.3,
    ),
    "hierfavg": MethodSpec(
        "protocols.hierfavg:HierFAVG", "HierFAVG", ROADSIDE | {"hierfavg", "federated.weighting"}, sends_at_ticks=False
    ),
}
METHODS: dict[str, MethodSpec] = {**ALGORITHMS, **PROTOCOLS}
"""All that `learning.algorithm` can name."""

_ONE_LAYER = ModelSpec("models.architectures:logistic", lambda shape, classes: dense(math.prod(shape), classes))
MODELS = {
    "logistic": _ONE_LAYER,
    "linear": _ONE_LAYER,
    "mlp": ModelSpec("models.architectures:mlp", lambda shape, classes: dense(math.prod(shape), 200, 200, classes)),
    "mlp-100": ModelSpec(
        "models.architectures:mlp_100", lambda shape, classes: dense(math.prod(shape), 100, 100, classes)
    ),
    "lenet5": ModelSpec("models.architectures:lenet5", lenet5, 20),
    "cnn": ModelSpec("models.architectures:cnn", cnn, 150),
    "small-cnn": ModelSpec("models.architectures:small_cnn", small_cnn, 40),
    "gn-lenet": ModelSpec("models.architectures:gn_lenet", gn_lenet, 150),
    **{
        name: ModelSpec(f"models.architectures:{name}", functools.partial(resnet, name), activations)
        for name, activations in {"resnet8": 250, "resnet20": 500, "resnet18": 1500}.items()
    },
}

_GREY, _COLOUR = (1, 28, 28), (3, 32, 32)
_CIFAR10 = [
    f"cifar-10-batches-py/{name}" for name in ("batches.meta", "test_batch", *(f"data_batch_{n}" for n in "12345"))
]
_CIFAR100 = [f"cifar-100-python/{name}" for name in ("meta", "train", "test")]
DATASETS = {
    "mnist": DatasetSpec("data.mnist:mnist", _GREY, 10, (60_000, 10_000), _idx_files("MNIST/raw/")),
    "mnist-5k": DatasetSpec("data.mnist:mnist_5k", _GREY, 10, (4000, 1000)),
    "fashion-mnist": DatasetSpec(
        "data.torchvision_sets:fashion_mnist", _GREY, 10, (60_000, 10_000), _idx_files("FashionMNIST/raw/")
    ),
    "emnist-l": DatasetSpec(
        "data.torchvision_sets:emnist_l", _GREY, 10, (48_000, 8000), _idx_files("EMNIST/raw/emnist-letters-", "test")
    ),
    "cifar10": DatasetSpec("data.torchvision_sets:cifar10", _COLOUR, 10, (50_000, 10_000), _CIFAR10),
    "cifar100": DatasetSpec("data.torchvision_sets:cifar100", _COLOUR, 100, (50_000, 10_000), _CIFAR100),
}
