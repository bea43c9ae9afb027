"""A user's samples in the form in which they are kept, and which of them are images."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_CHANNELS = 4


def as_samples(key: str, values: NDArray[Any], images: bool) -> NDArray[Any]:
    """Images get their channels first, and only they may stay bytes, which stand for 0 to 1.

    `images` says that the run needs images. What is wrong with the values raises ValueError.
    """
    if values.dtype.kind not in "biuf" or values.ndim < 2 or not values.size:
        raise ValueError(f"{key} must be numbers with a row for each sample, not {values.dtype} {values.shape}.")
    sides, is_bytes = values.shape[1:], values.dtype == np.uint8
    if len(sides) == 2 and (images or sides[0] == sides[1] or (is_bytes and min(sides) > MAX_CHANNELS)):
        values = values[:, None]
    elif len(sides) == 3 and sides[2] <= MAX_CHANNELS < sides[0]:
        values = values.transpose(0, 3, 1, 2)
    if is_bytes:
        kind: type = np.uint8 if values.ndim > 3 else np.int16
    else:
        kind = np.int64 if values.dtype.kind in "iu" else np.float32
    with np.errstate(over="ignore"):
        values = np.array(values, kind, order="C")
    if kind is np.float32 and not np.isfinite(values).all():
        raise ValueError(f"{key} holds NaN or infinity, in sample {np.argwhere(~np.isfinite(values))[0, 0]}.")
    return values
