"""How many bytes the values of a message take. It needs no torch."""

import math
from dataclasses import dataclass

from learner.settings import Learning

# 8-bit values share a float32 scale in runs of this many, so that a lost frame costs only its own runs.
RUN = 128


@dataclass(frozen=True)
class Packing:
    """A message's body is a row of units, each of which is of use without the others."""

    values: int
    """How many coordinates are sent."""
    per_unit: int
    unit_bytes: int
    bytes: int

    @classmethod
    def of(cls, learning: Learning, parameters: int) -> "Packing":
        if learning.compression == "8-bit":
            return cls(parameters, RUN, 4 + RUN, 4 * math.ceil(parameters / RUN) + parameters)
        values, size = parameters, 2 if learning.compression == "float16" else 4
        if learning.compression == "top-k":
            values, size = max(1, round(learning.top_k * parameters)), 4 + (2 if parameters <= 2**16 else 4)
        return cls(values, 1, size, values * size)
