"""How many parameters the built-in models have. It needs no torch, so the radio can start while torch loads."""

import itertools
import math

from bridge.support.errors import InputError

Shape = tuple[int, ...]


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


def dense(*widths: int) -> int:
    """Of dense layers in a row, from the inputs to the outputs."""
    return sum((inputs + 1) * outputs for inputs, outputs in itertools.pairwise(widths))


def lenet5(shape: Shape, classes: int) -> int:
    return dense(25 * shape[0], 6) + dense(25 * 6, 16) + dense(lenet5_geometry(shape)[1], 120, 84, classes)


def cnn(shape: Shape, classes: int) -> int:
    return dense(25 * shape[0], 64) + dense(25 * 64, 64) + dense(cnn_features(shape), 384, 192, classes)
