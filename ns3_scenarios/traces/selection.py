"""Cuts the chosen devices and time window out of a trace."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bridge.support.input_file import FileMessages, natural, some
from ns3_scenarios.traces.presence import still_while_absent
from ns3_scenarios.traces.samples import DECIMALS, PLACE, TIME, Samples
from ns3_scenarios.trajectory import Floats, Trajectory, always


@dataclass(frozen=True)
class Selection:
    # The spans of the chosen devices, in natural order, with the window's start as time 0.
    spans: dict[str, Floats]
    # The window's start on the file's clock, and its length as the settings give it.
    origin: float
    limit: float
    # Seconds until the trace or the window ends.
    length: float

    def times(self, rows: Floats) -> Floats:
        return np.round(rows[:, TIME] - self.origin, DECIMALS)

    def inside(self, rows: Floats) -> Floats:
        """The rows in the window, or if it has none, the last before it or the first after it."""
        times = self.times(rows)
        first, stop = int(np.searchsorted(times, 0)), int(np.searchsorted(times, self.limit, side="right"))
        return rows[first:stop] if first < stop else rows[max(first - 1, 0) :][:1]

    def needed(self, name: str, rows: Floats) -> Floats:
        """The rows that decide where the device is while it is present in the window."""
        times, spans = self.times(rows), self.spans[name]
        first = times[max(np.searchsorted(times, spans[0, 0], side="right") - 1, 0)]
        last = times[min(np.searchsorted(times, min(spans[-1, 1], self.limit)), len(times) - 1)]
        return rows[np.searchsorted(times, first) : np.searchsorted(times, last, side="right")]

    def trajectory(self, name: str, rows: Floats) -> Trajectory:
        whole = Trajectory.through(name, self.times(rows), rows[:, PLACE])
        legs = whole.legs[whole.leg_at(0.0) : whole.leg_at(self.limit) + 1].copy()
        if legs[0, 0] < 0:
            legs[0, :4] = 0.0, *whole.position(0.0)
        return still_while_absent(Trajectory(name, legs, self.spans[name]), self.limit)


def select(
    file: FileMessages, samples: Samples, ids: Sequence[str], max_devices: int | None, start: float, end: float | None
) -> Selection:
    first, last = samples.extent()
    if last < first:
        raise file.error("no device is ever switched on.")
    length = round(last - first, DECIMALS) if last > first else math.inf
    if start >= length:
        raise file.error(
            f"mobility.start is {start:g} s, but the trace lasts only {length:g} s. It counts from the first timestamp."
        )
    limit = math.inf if end is None else end - start

    for name in ids:
        if name in samples.left_out:
            raise file.error(f"mobility.ids has {name!r}, but {samples.left_out[name]}.")
        if name not in samples.rows:
            raise file.error(f"mobility.ids has {name!r}, but the trace's ids are {_some(list(samples.rows))}.")
    spans = {}
    for name in ids or samples.rows:
        shifted = np.round(samples.spans[name] - first - start, DECIMALS) if name in samples.spans else always()
        entry, leave = shifted.T
        if (inside := ((leave > 0) | (entry >= 0)) & (entry < limit)).any():
            spans[name] = np.maximum(shifted[inside], 0.0)
    if not spans:
        raise file.error(
            f"no device{' of mobility.ids' if ids else ''} is present from mobility.start to mobility.end."
        )
    if absent := [name for name in ids if name not in spans]:
        file.tell(f"left out, as they are never present from mobility.start to mobility.end: {_some(absent)}.")

    names = sorted(spans, key=lambda name: (spans[name][0, 0], natural(name)))[:max_devices]
    chosen = {name: spans[name] for name in sorted(names, key=natural)}
    return Selection(chosen, first + start, limit, min(length - start, limit))


def _some(names: list[str]) -> str:
    return some(sorted(names, key=natural))
