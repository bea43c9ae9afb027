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
            raise ValueError(f"{max(x, y, z, key=abs):g} is too large for a position or a speed.")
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
    # (entry, exit) rows. A device without any is present throughout.
    spans: dict[str, Floats] = field(default_factory=dict)
    # Devices enter one after another, but only a separate activity file says when they leave.
    lacks_departures: bool = False

    def __post_init__(self) -> None:
        for rows in self.rows.values():
            rows[:] = rows[np.argsort(rows[:, TIME], kind="stable")]

    def extent(self) -> tuple[float, float]:
        """The first and last moments at which any device is known to be there."""
        ends = np.array([rows[[0, -1], TIME] for rows in self.rows.values()])
        for row, name in zip(ends, self.rows, strict=True):
            if name in self.spans:
                entry, leave = self.spans[name][0, 0], self.spans[name][-1, 1]
                row[:] = entry, leave if leave < np.inf else max(entry, row[1])
        return float(ends.min()), float(ends.max())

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
