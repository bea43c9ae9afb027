"""What a run will put on the air and hold in memory. torch is loaded only where a plug-in must be asked."""

import importlib
import math
import re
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

# A round scores this share of as many samples as it trains on. A gradient costs three times as much as a prediction.
SCORED_SHARE, FEWEST_SCORED, FEWEST_IN_A_SLICE = 0.25, 2000, 32
# Up to so many multiplications of a sample by a parameter, a round is scored in full.
CHEAP_SCORING = 2e8
# Python, torch and the other libraries.
PROCESS_BYTES = 800_000_000
# The most that a data set takes which is not held in memory.
READ_AHEAD_BYTES = 600_000_000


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


def sample_form(settings: LearnerSettings) -> tuple[Shape, int, bool]:
    """A sample's shape, the number of outputs, and whether the model gets whole numbers."""
    dataset, integers = settings.data.dataset, not settings.data.normalise
    if dataset in DATASETS:
        return DATASETS[dataset].shape, DATASETS[dataset].classes, integers
    loaded = _own_data(settings)
    return loaded.train_images.shape[1:], loaded.classes, integers and loaded.integers


def sample_counts(settings: LearnerSettings) -> tuple[int, int]:
    """How many samples there are to train on, and to score on."""
    data = settings.data
    if data.dataset in DATASETS:
        train, test = DATASETS[data.dataset].samples
    else:
        train, test = len((own := _own_data(settings)).train_labels), len(own.test_labels)
    held = round(data.validation * train)
    return train - held, min(held or test, settings.evaluation.samples or held or test)


def _built(settings: LearnerSettings) -> Any:
    shape, classes, integers = sample_form(settings)
    building = importlib.import_module("learner.models.building")
    return building.build(
        settings.learning.model, shape, classes, building.Options(integers=integers), shared=settings.learning.shared
    )


def model_size(settings: LearnerSettings) -> tuple[int, int, int]:
    """How many values the model has in its shared parameters, its shared buffers, and all that is private."""
    model, (shape, classes, _) = settings.learning.model, sample_form(settings)
    if settings.data.augment and len(shape) != 3:
        raise InputError(f"data.augment needs images by channel, row and column, not samples of shape {shape}.")
    if model in MODELS and not settings.learning.shared and (count := MODELS[model].parameters):
        return count(shape, classes), 0, 0
    built = _built(settings)
    return len(built.initial), built.shared_buffers, len(built.initial_buffers) - built.shared_buffers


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
        forward = _built(settings).forward_operations(sample_form(settings)[0])
    return float(passes * forward * learning.batch_size * settings.steps)


def metrics(settings: LearnerSettings) -> list[str]:
    return settings.metrics(settings.data.dataset not in DATASETS and _own_data(settings).regression)


def count_owners(settings: LearnerSettings) -> int:
    return len(set(_own_data(settings).train_owners.tolist()))


def is_per_device(dataset: str) -> bool:
    return bool(importlib.import_module("learner.data.user_data").is_per_device(dataset))


def _own_data(settings: LearnerSettings) -> Any:
    return importlib.import_module("learner.data.user_data").load(settings.data, settings.learning)


def exchanges(settings: LearnerSettings) -> list[Exchange]:
    if (total := (sizes := message_sizes(settings, settings.segments))[0]) > MAX_MESSAGE_BYTES:
        raise InputError(
            f"learning.model makes messages of {total:,} bytes, and the limit is {MAX_MESSAGE_BYTES:,}. Use "
            "transport.segments or learning.compression."
        )
    return _sized(settings, *sizes)


def message_sizes(settings: LearnerSettings, segments: int) -> list[int]:
    """The bytes of each kind of message, if a model is cut into so many segments."""
    learning, traffic, (parameters, buffers, _) = settings.learning, declared(settings), model_size(settings)
    in_parts = segments > 1 or learning.compression == "top-k" or (learning.partial_merge and not traffic.served)
    if (traffic.scalars or traffic.served) and in_parts:
        raise InputError(
            f"{learning.algorithm} needs whole messages, so it cannot run with learning.partial_merge, "
            'transport.segments or learning.compression = "top-k".'
        )
    if segments > parameters:
        raise InputError(f"transport.segments is {segments:,}, but learning.model has only {parameters:,} parameters.")
    return [
        HEADER_BYTES + Packing.of(learning, -(-vectors * parameters // segments)).bytes + 4 * -(-buffers // segments)
        for vectors, _ in traffic.shapes()
    ]


def outline(settings: LearnerSettings) -> Plan:
    """The traffic without its sizes, for which the model and the data would be needed."""
    return Plan(rounds=1, exchanges=_sized(settings, HEADER_BYTES), steers=_steers(settings.learning.algorithm))


def _steers(name: str) -> bool:
    """Whether it is a user's protocol whose file calls `move_to` or sets `velocity`."""
    return bool(re.search(r"\.\s*(move_to\b|velocity\b[^=\n()<>!]*=(?!=))", plugins.source(name))) and is_protocol(name)


def _sized(settings: LearnerSettings, total: int, up: int = HEADER_BYTES) -> list[Exchange]:
    if is_protocol(settings.learning.algorithm):
        return [Exchange(pattern="closed-loop", bytes=total)]
    if (traffic := declared(settings)).pattern == "server":
        return [Exchange(pattern="down", bytes=total, train=False), Exchange(pattern="up", bytes=up)]
    first = Exchange(pattern=traffic.pattern, bytes=total, peers=traffic.peers, in_step=traffic.in_step)
    return [first, *[first.model_copy(update={"train": False})] * (traffic.exchanges - 1)]


def cycle_steps(settings: LearnerSettings, devices: int, samples: int) -> float:
    """About how many gradients all devices take in a round, if they share so many training samples."""
    steps = settings.steps_for(samples // max(1, devices)) if settings.federated.local_epochs else settings.steps
    return devices * steps * (settings.server.participation if declared(settings).served else 1)


def slice_size(settings: LearnerSettings, devices: int, parameters: int, train: int, test: int) -> int | None:
    """On how many of the `test` samples a model is scored in a round before the last, or None for all.

    Only accuracy and a mean loss can be estimated from a slice without bias.
    """
    evaluation, models = settings.evaluation, 1 if declared(settings).served else devices
    if settings.learning.shared:
        return None
    if evaluation.every or evaluation.samples or evaluation.metrics or settings.learning.loss != "cross-entropy":
        return None
    trained = cycle_steps(settings, devices, train) * settings.learning.batch_size
    size = max(FEWEST_IN_A_SLICE, math.ceil(max(FEWEST_SCORED, SCORED_SHARE * trained) / models))
    return size if 2 * size <= test and models * test * parameters > CHEAP_SCORING else None


def memory_needed(settings: LearnerSettings, devices: int, threads: int = 1) -> int:
    """Bytes: torch and the data, some vectors for each device, and each thread's activations and working copies.

    A device has its state, its latest model and a copy of that for scoring. Its messages of two cycles wait for their
    merges, and a checkpoint copies those.
    """
    learning, traffic, size = settings.learning, declared(settings), sum(model_size(settings))
    waiting = 4 * (traffic.vectors + traffic.exchanges - 1) / settings.segments
    vectors = 9 if traffic.served else 2 * (traffic.vectors + traffic.exchanges) - 1 + waiting
    vectors += {"sgd": 0, "momentum": 1, "adam": 2}[learning.optimiser] + 2 * bool(settings.attack.share)
    vectors += 3 * is_protocol(learning.algorithm)
    shape = sample_form(settings)[0]
    activations = MODELS[learning.model].activations * math.prod(shape[1:]) if learning.model in MODELS else 0
    data = sum(sample_counts(settings)) * math.prod(shape) * (2 + 6 * settings.data.normalise)
    lazy = settings.data.dataset not in DATASETS and _own_data(settings).lazy
    data = PROCESS_BYTES + (min(data, READ_AHEAD_BYTES) if lazy else data)
    values = devices * (vectors * size + 2 * learning.batch_size)
    return data + 4 * round(values + min(threads, devices) * (10 * size + learning.batch_size * activations))
