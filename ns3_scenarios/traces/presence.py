"""Works out when a trace's devices are present."""

from collections.abc import Iterable

import numpy as np

from bridge.support.input_file import FileMessages
from ns3_scenarios.traces.samples import LINE, PLACE, TIME, Samples
from ns3_scenarios.trajectory import Floats, Trajectory

# GPS loggers now and then stamp two successive fixes with one time. Further apart, the id or the time is wrong.
SAME_PLACE = 2.0
# POSIX times are exact to about a microsecond as floats.
TIME_SLACK = 1e-6


def joined(periods: Iterable[tuple[float, float]]) -> Floats:
    """(entry, exit) rows in order, with the periods that touch or overlap made one."""
    spans: list[list[float]] = []
    for entry, leave in sorted(periods):
        if spans and entry <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], leave)
        else:
            spans.append([entry, leave])
    return np.array(spans).reshape(-1, 2)


def mark(samples: Samples, max_gap: float | None) -> None:
    """A device is present from its first sample to its last, but not across a gap. A placement has no times."""
    first, last = samples.extent()
    for name, rows in samples.rows.items() if first < last else ():
        times = rows[:, TIME]
        gaps = np.diff(times) > (np.inf if max_gap is None else max_gap + TIME_SLACK)
        if samples.timesteps is not None:
            gaps |= np.diff(np.searchsorted(samples.timesteps, times)) > 1
        if name in samples.recordings:
            gaps |= np.diff(np.searchsorted(joined(samples.recordings[name])[:, 0], times, side="right")) > 0
        samples.spans[name] = np.column_stack([times[np.append(True, gaps)], times[np.append(gaps, True)]])


def still_while_absent(path: Trajectory, end: float) -> Trajectory:
    """The device waits where it left until it is back, so that what it does meanwhile counts in no speed or figure."""
    starts, (entries, exits) = path.legs[:, 0], path.spans.T
    edges = path.spans.ravel()
    times = np.union1d(starts, edges[(edges > starts[0]) & (edges <= end) & np.isfinite(edges)])
    times = times[path.present(times)]
    if not len(times):
        return Trajectory(path.name, np.append(path.legs[0, :4], [0, 0, 0])[None], path.spans)
    legs = np.column_stack([times, path.position(times), path.legs[path.leg_at(times), 4:]])
    leaving = np.isin(times, exits)
    legs[leaving, 4:] = 0.0
    # A jump at the moment of leaving is already part of the absence.
    before = path.position(np.nextafter(times, -np.inf))
    jumped = leaving & ~np.isin(times, entries) & (np.linalg.norm(before - legs[:, 1:4], axis=1) > 1e-3)
    legs[jumped, 1:4] = before[jumped]
    return Trajectory(path.name, legs, path.spans)


def one_for_each_time(file: FileMessages, name: str, rows: Floats, guessed: bool) -> Floats:
    """If the id or the time was `guessed`, two places at one time show that the guess may be wrong."""
    if np.diff(rows[:, TIME]).all():
        return rows
    # Sorting by position too makes the row that is kept independent of the order in the file.
    rows = rows[np.lexsort(rows.T[::-1])]
    repeated = np.diff(rows[:, TIME]) == 0
    apart = np.linalg.norm(np.diff(rows[:, PLACE], axis=0), axis=1) * repeated
    worst = int(apart.argmax())
    if apart[worst] > SAME_PLACE:
        earlier, later = sorted(rows[worst : worst + 2, LINE])
        if guessed:
            raise file.error(
                f"device {name} is {apart[worst]:.1f} m from where {file.where(earlier)} has it at the same time. Name "
                "the columns of the id and of the time with mobility.columns. The last position of each time is then "
                "used.",
                later,
            )
        file.tell(f"where a device has positions over {SAME_PLACE:g} m apart at one time, the last is used.", later)
        rows = rows[np.lexsort((-rows[:, LINE], rows[:, TIME]))]
    elif apart[worst] > 0:
        file.tell(f"where a device has two positions within {SAME_PLACE:g} m at one time, only one is used.")
    kept: Floats = rows[np.append(True, ~repeated)]
    return kept
