"""Intervals of time, each of which includes its start and not its end."""

import numpy as np
from numpy.typing import NDArray

from ns3_scenarios.trajectory import Floats

Indices = NDArray[np.intp]
NONE: Indices = np.empty(0, np.intp)


def covered(keys: Indices, starts: Floats, ends: Floats, times: int = 1) -> tuple[Indices, Floats, Floats]:
    """The keys, starts and ends of the stretches that at least so many intervals of one key cover, in that order.

    Intervals that touch are joined.
    """
    key, time, step = np.tile(keys, 2), np.concatenate([starts, ends]), np.repeat([1, -1], len(keys))
    # The sort is stable, so a start comes before an end at the same time.
    order = np.lexsort([time, key])
    key, time, step = key[order], time[order], step[order]
    depth = np.cumsum(step)
    opens, closes = (step > 0) & (depth == times), (step < 0) & (depth == times - 1)
    lasting = time[closes] > time[opens]
    return key[opens][lasting], time[opens][lasting], time[closes][lasting]


class IntervalIndex:
    """Finds the intervals that touch a time, at a cost that does not depend on how far into the trace that is."""

    def __init__(self, starts: Floats, ends: Floats, rows: Indices | None = None) -> None:
        """`rows` are the ones to search among. The default is all."""
        rows = np.arange(len(starts)) if rows is None else rows
        self._rows = rows[np.argsort(starts[rows], kind="stable")]
        self._starts, self._ends = starts[self._rows], ends[self._rows]
        self._latest_end = np.maximum.accumulate(self._ends)

    def touching(self, start: float, end: float) -> Indices:
        """The rows that start no later than `end`, and end no sooner than `start`."""
        first, stop = self._latest_end.searchsorted(start), self._starts.searchsorted(end, "right")
        return self._rows[first:stop][self._ends[first:stop] >= start] if first < stop else NONE
