"""What every reader makes of its file: each device's timed positions, in the file's own units and clock."""

from array import array
from dataclasses import dataclass, field

import numpy as np

from ns3_scenarios.trajectory import Floats

MAX_IDS = 500_000
MAX_SAMPLES = 30_000_000
# Far beyond any map, and small enough that distances and speeds cannot overflow.
MAX_COORDINATE = 1e9
# Subtracting one POSIX time from another leaves noise below a microsecond.
DECIMALS = 6

TIME, X, Y, Z, LINE = range(5)
PLACE = slice(X, Z + 1)


class Collector:
    """Rows of (time, x, y, z, line) for each id, packed because a large trace has millions."""

    def __init__(self) -> None:
        self._rows: dict[str, array[float]] = {}
        self.count = 0

    def add(self, name: str, time: float, x: float, y: float, z: float, line: int) -> None:
        if max(abs(x), abs(y), abs(z)) > MAX_COORDINATE:
            raise ValueError(f"{max(x, y, z, key=abs):g} is too large for a position.")
        rows = self._rows.get(name)
        if rows is None:
            if len(self._rows) == MAX_IDS:
                raise ValueError(f"the file has more than {MAX_IDS:,} ids. Export a part of it.")
            rows = self._rows[name] = array("d")
        self.count += 1
        if self.count > MAX_SAMPLES:
            raise ValueError(f"the file has more than {MAX_SAMPLES:,} positions. Export a part of it.")
        rows.fromlist([time, x, y, z, line])

    def tables(self) -> dict[str, Floats]:
        return {name: np.frombuffer(rows).reshape(-1, 5) for name, rows in self._rows.items()}


@dataclass
class Samples:
    """`rows` holds each device's (time, x, y, z, line), with times ascending."""

    rows: dict[str, Floats]
    # "metres" or "degrees", if the file says which.
    coordinates: str | None = None
    # The times at which the file lists every device that is present.
    timesteps: Floats | None = None
    # (entry, exit) rows. A device that is not listed is present throughout.
    spans: dict[str, Floats] = field(default_factory=dict)
    # (first, last) times of a device's separate recordings, between which it is absent.
    recordings: dict[str, list[tuple[float, float]]] = field(default_factory=dict)
    # Time 0, if the format has one of its own. Otherwise it is when the first device appears.
    time_zero: float | None = None
    # Whether z is above sea level and not above the ground. Left open, it is in a trace in degrees. NaN is unknown.
    altitudes: bool | None = None
    # False if the file is about one device and does not say which, so that a folder may name it.
    has_ids: bool = True
    # How the times are written, in words, and whether their unit is only assumed.
    clock: str = "seconds"
    clock_assumed: bool = False
    # The unit that x and y were converted from, if anything states it and they are no degrees.
    length_unit: str | None = None
    # Why a device that the file names has no rows.
    left_out: dict[str, str] = field(default_factory=dict)
    # The title of the column that fills each role, and the titles of the others.
    columns: dict[str, str] = field(default_factory=dict)
    ignored: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        for rows in self.rows.values():
            rows[:] = rows[np.argsort(rows[:, TIME], kind="stable")]

    def extent(self) -> tuple[float, float]:
        """Time 0, and the last moment at which any device is known to be there."""
        ends = np.array([rows[[0, -1], TIME] for rows in self.rows.values()])
        for row, name in zip(ends, self.rows, strict=True):
            if len(self.spans.get(name, ())):
                entry, leave = self.spans[name][0, 0], self.spans[name][-1, 1]
                row[:] = entry, leave if leave < np.inf else max(entry, row[1])
            elif name in self.spans:
                row[:] = np.inf, -np.inf
        return float(ends[:, 0].min()) if self.time_zero is None else self.time_zero, float(ends[:, 1].max())

    def typical_speed(self) -> float:
        """The cruising speed of the median device that moves, or 0. Standing still, a GPS fix creeps."""
        speeds = []
        for rows in self.rows.values():
            steps = np.diff(rows, axis=0)
            lengths = np.hypot(steps[:, X], steps[:, Y])
            moving = (lengths > 0) & (np.round(steps[:, TIME], DECIMALS) > 0)
            if moving.any():
                speeds.append(np.quantile(lengths[moving] / steps[moving, TIME], 0.9))
        return float(np.median(speeds)) if speeds else 0.0
