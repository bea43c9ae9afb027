"""What SUMO's floating car data has in common as XML, CSV and Parquet."""

from collections.abc import Iterable

import numpy as np

from ns3_scenarios.trajectory import Floats

KINDS = ("vehicle", "person", "container")


def by_id(tables: dict[str, Floats]) -> dict[str, Floats]:
    """From keys "KIND:ID". SUMO numbers vehicles and persons separately, so an id that is taken keeps its kind."""
    rows: dict[str, Floats] = {}
    for key in sorted(tables, key=lambda key: KINDS.index(key.partition(":")[0])):
        name = key.partition(":")[2]
        rows[key if name in rows else name] = tables[key]
    return rows


def timesteps(listed: Iterable[float], skips_empty: bool) -> Floats:
    times = np.unique(np.fromiter(listed, np.float64))
    if skips_empty and len(steps := np.diff(times)):
        # One of the timesteps that SUMO left out is enough to end every device's presence.
        times = np.union1d(times, (times[:-1] + steps / 2)[steps > 1.5 * steps.min()])
    return times
