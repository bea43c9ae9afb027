"""How large a model is. Built-in ones are worked out without torch, so that the radio can start while it loads."""

import importlib
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

from bridge.errors import InputError
from learner.settings import DATASETS, LearnerSettings

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Size:
    parameters: int
    buffers: int = 0


def lenet5_geometry(shape: Shape) -> tuple[int, int]:
    """The first convolution's padding, and the inputs of the first dense layer."""
    if len(shape) != 3 or min(shape[1:]) < 12:
        raise InputError(f'learning.model = "lenet5" needs images of 12 by 12 or more, not samples of shape {shape}.')
    padding = 2 if min(shape[1:]) < 32 else 0
    return padding, 16 * math.prod(((side + 2 * padding - 4) // 2 - 4) // 2 for side in shape[1:])


def cnn_features(shape: Shape) -> int:
    """The inputs of the first dense layer."""
    if len(shape) != 3 or min(shape[1:]) < 16:
        raise InputError(f'learning.model = "cnn" needs images of 16 by 16 or more, not samples of shape {shape}.')
    return 64 * math.prod(((side - 4) // 2 - 4) // 2 for side in shape[1:])


def _dense(*widths: int) -> int:
    return sum((inputs + 1) * outputs for inputs, outputs in itertools.pairwise(widths))


PARAMETERS: dict[str, Callable[[Shape, int], int]] = {
    "logistic": lambda shape, classes: _dense(math.prod(shape), classes),
    "mlp": lambda shape, classes: _dense(math.prod(shape), 200, 200, classes),
    "mlp-100": lambda shape, classes: _dense(math.prod(shape), 100, 100, classes),
    "cnn": lambda shape, classes: (
        _dense(cnn_features(shape), 384, 192, classes) + _dense(25 * shape[0], 64) + _dense(25 * 64, 64)
    ),
    "lenet5": lambda shape, classes: (
        _dense(lenet5_geometry(shape)[1], 120, 84, classes) + _dense(25 * shape[0], 6) + _dense(25 * 6, 16)
    ),
}


def size_of(settings: LearnerSettings) -> Size:
    dataset, model = settings.data.dataset, settings.learning.model
    if dataset in DATASETS:
        shape: Shape
        shape, classes = DATASETS[dataset]
    else:
        loaded = importlib.import_module("learner.own_data").load(dataset)
        shape, classes = loaded.train_images.shape[1:], loaded.classes
    if settings.data.augment and len(shape) != 3:
        raise InputError(f"data.augment needs images by channel, row and column, not samples of shape {shape}.")
    if model in PARAMETERS:
        return Size(PARAMETERS[model](shape, classes))
    built = importlib.import_module("learner.models").build(model, shape, classes)
    return Size(len(built.initial), len(built.initial_buffers))
