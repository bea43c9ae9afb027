"""What stands for a missing number in a table: words such as NA, and codes such as -999."""

import math
import re

import numpy as np
from numpy.typing import NDArray

MISSING = dict.fromkeys(["", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "--"], math.nan)
NINES = re.compile(r"-9+(\.9+)?|9{2,}(\.9+)?")
# Fewer different values than this tell nothing of a column's range.
ENOUGH_VALUES = 5


def likely_codes(values: NDArray[np.float64]) -> list[float]:
    """The lowest and the highest value, if it stands apart from all others and is repeated or made of nines."""
    different, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(different) < 3:
        return []
    codes = []
    for end, rest in (0, different[1:]), (-1, different[-2::-1]):
        # The other end may be a code too.
        gap, span = abs(different[end] - rest[0]), abs(rest[0] - rest[-2 if len(rest) > 2 else -1])
        nines = NINES.fullmatch(f"{different[end]:.10g}") and gap > max(span / 10, 3 * np.abs(np.diff(rest)).min())
        if nines or (gap > 2 * span and counts[end] > 1 and len(rest) >= ENOUGH_VALUES):
            codes.append(float(different[end]))
    return codes
