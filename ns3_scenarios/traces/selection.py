"""Cuts the chosen devices and time window out of a trace."""

import math
import re
from collections.abc import Sequence

import numpy as np

from bridge.contract.plan import MAX_DEVICES
from ns3_scenarios.traces.samples import DECIMALS, PLACE, TIME, Samples
from ns3_scenarios.traces.source import Source
from ns3_scenarios.trajectory import Floats, Trajectory, always


def select(
    source: Source, samples: Samples, ids: Sequence[str], max_devices: int | None, start: float, end: float | None
) -> tuple[list[Trajectory], float]:
    """The trajectories, with the window's start as time 0, and the window's length. Empties `samples` as it goes."""
    first, last = samples.extent()
    length = round(last - first, DECIMALS) if last > first else math.inf
    if start >= length:
        raise source.error(
            f"mobility.start is {start:g} s, but the trace lasts only {length:g} s. It counts from the first timestamp."
        )
    limit = math.inf if end is None else end - start

    for name in ids:
        if name not in samples.rows:
            raise source.error(f"mobility.ids has {name!r}, but the trace's ids are {_some(list(samples.rows))}.")
    spans = {}
    for name in ids or samples.rows:
        shifted = np.round(samples.spans[name] - first - start, DECIMALS) if name in samples.spans else always()
        entry, leave = shifted.T
        if (inside := ((leave > 0) | (entry >= 0)) & (entry < limit)).any():
            spans[name] = np.maximum(shifted[inside], 0.0)
    if not spans:
        raise source.error(
            f"no device{' of mobility.ids' if ids else ''} is present from mobility.start to mobility.end."
        )
    if absent := [name for name in ids if name not in spans]:
        source.tell(f"left out, as they are never present from mobility.start to mobility.end: {_some(absent)}.")

    names = sorted(spans, key=lambda name: (spans[name][0, 0], _natural(name)))[:max_devices]
    if len(names) > MAX_DEVICES:
        raise source.error(
            f"{len(names):,} devices are more than the {MAX_DEVICES:,} that a run can have. Choose some with "
            "mobility.max_devices, mobility.ids, or mobility.start and mobility.end."
        )
    trajectories = [
        _trajectory(name, samples.rows.pop(name), first + start, limit, spans[name])
        for name in sorted(names, key=_natural)
    ]
    return trajectories, min(length - start, limit)


def _trajectory(name: str, rows: Floats, origin: float, limit: float, spans: Floats) -> Trajectory:
    whole = Trajectory.through(name, np.round(rows[:, TIME] - origin, DECIMALS), rows[:, PLACE])
    legs = whole.legs[whole.leg_at(0.0) : whole.leg_at(limit) + 1].copy()
    if legs[0, 0] < 0:
        legs[0, :4] = 0.0, *whole.position(0.0)
    return Trajectory(name, legs, spans)


def _natural(name: str) -> tuple[list[str], str]:
    """Orders car2 before car10."""
    return [part.zfill(40) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", name))], name


def _some(names: list[str]) -> str:
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return ", ".join(sorted(names, key=_natural)[:5]) + more
