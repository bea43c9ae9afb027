"""How many parameters the built-in models have. It needs no torch, so the radio can start while torch loads."""

import itertools
import math

from bridge.support.errors import InputError

Shape = tuple[int, ...]
SMALL_CNN = (32, 64, 64)
"""The channels of its convolutions."""
RESNETS = {"resnet8": ((16, 32, 64), 1), "resnet20": ((16, 32, 64), 3), "resnet18": ((64, 128, 256, 512), 2)}
"""The channels of each stage, and the blocks in a stage."""


def _sides(name: str, shape: Shape, least: int) -> Shape:
    if len(shape) != 3 or min(shape[1:]) < least:
        raise InputError(
            f'learning.model = "{name}" needs images of {least} by {least} or more, not samples of shape {shape}.'
        )
    return shape[1:]


def lenet5_geometry(shape: Shape) -> tuple[int, int]:
    """The first convolution's padding, and the inputs of the first dense layer."""
    padding = 2 if min(_sides("lenet5", shape, 12)) < 32 else 0
    return padding, 16 * math.prod(((side + 2 * padding - 4) // 2 - 4) // 2 for side in shape[1:])


def cnn_features(shape: Shape) -> int:
    """The inputs of the first dense layer."""
    return 64 * math.prod(((side - 4) // 2 - 4) // 2 for side in _sides("cnn", shape, 16))


def small_cnn_features(shape: Shape) -> int:
    return SMALL_CNN[-1] * math.prod(side // 8 for side in _sides("small-cnn", shape, 8))


def gn_lenet_features(shape: Shape) -> int:
    return 64 * math.prod((side - 7) // 8 for side in _sides("gn-lenet", shape, 15))


def dense(*widths: int) -> int:
    """Of dense layers in a row, from the inputs to the outputs."""
    return sum((inputs + 1) * outputs for inputs, outputs in itertools.pairwise(widths))


def lenet5(shape: Shape, classes: int) -> int:
    return dense(25 * shape[0], 6) + dense(25 * 6, 16) + dense(lenet5_geometry(shape)[1], 120, 84, classes)


def cnn(shape: Shape, classes: int) -> int:
    return dense(25 * shape[0], 64) + dense(25 * 64, 64) + dense(cnn_features(shape), 384, 192, classes)


def small_cnn(shape: Shape, classes: int) -> int:
    head, (first, second, third) = dense(small_cnn_features(shape), classes), SMALL_CNN
    return 16 * shape[0] * first + 9 * second * (first + third) + 2 * sum(SMALL_CNN) + head


def gn_lenet(shape: Shape, classes: int) -> int:
    head = dense(gn_lenet_features(shape), classes)
    return dense(25 * shape[0], 32) + dense(25 * 32, 32) + dense(25 * 32, 64) + 2 * (32 + 32 + 64) + head


def resnet(name: str, shape: Shape, classes: int) -> int:
    """A convolution has no bias, and its norm has two values for each channel."""
    _sides(name, shape, 1)
    widths, depth = RESNETS[name]
    blocks = [width for width in widths for _ in range(depth)]
    total = (9 * shape[0] + 2) * widths[0] + dense(widths[-1], classes)
    for inputs, outputs in itertools.pairwise([widths[0], *blocks]):
        total += (9 * inputs + 9 * outputs + 4 + (inputs + 2) * (inputs != outputs)) * outputs
    return total
