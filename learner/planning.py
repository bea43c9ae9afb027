"""What a run will put on the air and hold in memory. torch is loaded only where a plug-in must be asked."""

import importlib
from typing import Any

from bridge.contract.plan import HEADER_BYTES, MAX_MESSAGE_BYTES, Exchange, Plan
from bridge.support import plugins
from bridge.support.errors import InputError
from bridge.support.settings import Table
from learner.messaging.packing import Packing
from learner.parameter_counts import Shape
from learner.registry import ALGORITHMS, DATASETS, MODELS, PROTOCOLS
from learner.settings import LearnerSettings
from learner.traffic import Traffic


def is_protocol(name: str) -> bool:
    return name in PROTOCOLS or (
        name not in ALGORITHMS and bool(importlib.import_module("learner.protocols").find(name))
    )


def plugin_settings(name: str) -> Any:
    """The class of a plug-in's own settings."""
    own = importlib.import_module(f"learner.{'protocols' if is_protocol(name) else 'algorithms'}").find(name).Settings
    if not (isinstance(own, type) and issubclass(own, Table)):
        raise InputError(f"{name}: its settings must begin with `class Settings(hyperprism.Settings):`.")
    return own


def declared(settings: LearnerSettings) -> Traffic:
    """A protocol declares nothing, and is taken for a broadcast of the model wherever an estimate is needed."""
    if is_protocol(settings.learning.algorithm):
        return Traffic()
    if (name := settings.learning.algorithm) in ALGORITHMS:
        return ALGORITHMS[name].traffic(settings)
    traffic: Traffic = importlib.import_module("learner.algorithms").traffic_of(settings)
    return traffic


def _sample_form(settings: LearnerSettings) -> tuple[Shape, int, bool]:
    """A sample's shape, the number of outputs, and whether the model gets whole numbers."""
    dataset, integers = settings.data.dataset, not settings.data.normalise
    if dataset in DATASETS:
        return DATASETS[dataset].shape, DATASETS[dataset].classes, integers
    loaded = _own_data(settings)
    return loaded.train_images.shape[1:], loaded.classes, integers and loaded.integers


def _built(settings: LearnerSettings) -> Any:
    shape, classes, integers = _sample_form(settings)
    build = importlib.import_module("learner.models.building").build
    return build(settings.learning.model, shape, classes, integers=integers)


def model_size(settings: LearnerSettings) -> tuple[int, int]:
    """How many parameters the model has, and how many values its buffers."""
    model, (shape, classes, _) = settings.learning.model, _sample_form(settings)
    if settings.data.augment and len(shape) != 3:
        raise InputError(f"data.augment needs images by channel, row and column, not samples of shape {shape}.")
    if model in MODELS and (count := MODELS[model].parameters):
        return count(shape, classes), 0
    built = _built(settings)
    return len(built.initial), len(built.initial_buffers)


def operations(settings: LearnerSettings) -> float:
    """The floating-point operations of a cycle's training. A backward pass counts as two forward passes."""
    learning = settings.learning
    if settings.federated.local_epochs:
        raise InputError(
            "With federated.local_epochs each device takes another number of steps, so a speed in GFLOP/s needs "
            "compute.operations, or learning.local_steps in place of the epochs."
        )
    # The product with the Hessian goes back through both passes.
    passes = 9 if settings.second_order else 3
    with plugins.blaming(learning.model):
        forward = _built(settings).forward_operations(_sample_form(settings)[0])
    return float(passes * forward * learning.batch_size * settings.steps)


def metrics(settings: LearnerSettings) -> list[str]:
    return settings.metrics(settings.data.dataset not in DATASETS and _own_data(settings).regression)


def count_owners(settings: LearnerSettings) -> int:
    return len(set(_own_data(settings).train_owners.tolist()))


def _own_data(settings: LearnerSettings) -> Any:
    return importlib.import_module("learner.data.user_data").load(settings.data, settings.learning)


def exchanges(settings: LearnerSettings) -> list[Exchange]:
    learning, traffic, (parameters, buffers) = settings.learning, declared(settings), model_size(settings)
    if (traffic.scalars or traffic.served) and (learning.partial_merge or learning.compression == "top-k"):
        raise InputError(
            f"{learning.algorithm} needs whole messages, so it cannot run with learning.partial_merge or with "
            'learning.compression = "top-k".'
        )
    total, *others = (
        HEADER_BYTES + Packing.of(learning, vectors * parameters).bytes + 4 * buffers for vectors, _ in traffic.shapes()
    )
    if total > MAX_MESSAGE_BYTES:
        raise InputError(f"learning.model makes messages of {total:,} bytes, and the limit is {MAX_MESSAGE_BYTES:,}.")
    return _sized(settings, total, *others)


def outline(settings: LearnerSettings) -> Plan:
    """The traffic without its sizes, for which the model and the data would be needed."""
    return Plan(rounds=1, exchanges=_sized(settings, HEADER_BYTES))


def _sized(settings: LearnerSettings, total: int, up: int = HEADER_BYTES) -> list[Exchange]:
    if is_protocol(settings.learning.algorithm):
        return [Exchange(pattern="closed-loop", bytes=total)]
    if (traffic := declared(settings)).pattern == "server":
        return [Exchange(pattern="down", bytes=total, train=False), Exchange(pattern="up", bytes=up)]
    first = Exchange(pattern=traffic.pattern, bytes=total, peers=traffic.peers, in_step=traffic.in_step)
    return [first, *[first.model_copy(update={"train": False})] * (traffic.exchanges - 1)]


def memory_needed(settings: LearnerSettings, devices: int) -> int:
    """Bytes: torch and the data, then 16 vectors for each one that a device sends (state, messages, working copies)."""
    traffic, size = declared(settings), sum(model_size(settings))
    vectors = 16 if traffic.served else 16 * traffic.vectors + 4 * (traffic.exchanges - 1)
    vectors += {"sgd": 0, "momentum": 2, "adam": 5}[settings.learning.optimiser] + 2 * bool(settings.attack.share)
    data = 900_000_000 * (1 + settings.data.normalise)
    return data + devices * (vectors * 4 * size + 8 * settings.learning.batch_size)
