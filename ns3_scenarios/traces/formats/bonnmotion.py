"""Reads BonnMotion's own format: a line for each device, of waypoints "time x y" or "time x y z"."""

from collections import Counter
from itertools import pairwise

import numpy as np

from bridge.support.headers import find_header
from bridge.support.input_file import UNENDED, InputFile
from bridge.support.numbers import number
from bridge.support.times import bounded
from ns3_scenarios.traces.options import ReadOptions
from ns3_scenarios.traces.samples import Collector, Samples
from ns3_scenarios.traces.tables.columns import roles_in
from ns3_scenarios.traces.words import are_numbers, first_word_rows, word_rows

WIDTHS = {"bonnmotion": 3, "bonnmotion-3d": 4}
# A table without a header is taken to have no more columns than this.
WIDEST_TABLE = 24


def _waypoints(words: list[str], width: int) -> list[list[float]]:
    if len(words) % width:
        raise ValueError(
            f"{len(words)} numbers do not make waypoints of {'time x y z'[: 2 * width + 2]}. The line is cut short, or "
            f'mobility.format should be "{"bonnmotion-3d" if width == 3 else "bonnmotion"}".'
        )
    values = [number(word, ("time", "x", "y", "z")[place % width]) for place, word in enumerate(words)]
    for earlier, later in pairwise(values[::width]):
        if later < earlier:
            raise ValueError(f"time runs backwards, from {earlier:g} to {later:g}.")
    return [values[place : place + width] for place in range(0, len(values), width)]


def _fits(words: list[str], width: int) -> bool:
    try:
        return bool(_waypoints(words, width))
    except ValueError:
        return False


def _waypoint_width(file: InputFile, options: ReadOptions) -> int | None:
    """3 or 4 if the lines can only be waypoints. BonnMotion marks 3D, but other programs that write it do not."""
    if any(text.strip().upper() == "#3D" for _, text in file.head):
        return 4
    rows = first_word_rows(file)
    if options.names_columns or not rows or len(rows[0]) < 3 or not are_numbers(rows[0]):
        return None
    # "# time x y" above rows of waypoints is a comment, but any other header belongs to a table.
    header = find_header(file, lambda titles: len(roles_in(titles, {})))
    roles = roles_in(header.cells, {}) if header else set()
    if header and roles and ("id" in roles or "time" not in roles or len(header.cells) == len(rows[0])):
        return None
    flat, solid = ([words for words in rows if _fits(words, width)] for width in (3, 4))
    fitting, width = (solid, 4) if len(solid) > len(flat) else (flat, 3)
    ((length, count),) = Counter(map(len, rows)).most_common(1)
    # One line of a table may be cut short.
    if length <= WIDEST_TABLE and count >= len(rows) - (len(rows) > 3):
        return width if _share_their_times([words for words in rows if len(words) == length], width) else None
    return width if len(fitting) == len(rows) or len({words[0] for words in rows}) == 1 else None


def _share_their_times(rows: list[list[str]], width: int) -> bool:
    """Whether short lines of one length all run from time 0 to one end, and no column counts the lines."""
    if len(rows[0]) == 4 or not all(_fits(words, width) for words in rows):
        return False
    values = np.array([[number(word, "") for word in words] for words in rows])
    times, steps = values[:, ::width], np.diff(values, axis=0)
    counting = len(rows) > 2 and len(rows[0]) > 3 and (np.isclose(steps, steps[0]) & (steps != 0)).all(axis=0).any()
    return bool(not times[:, 0].any() and np.diff(times).all() and np.ptp(times[:, -1]) == 0 and not counting)


def recognises(file: InputFile, options: ReadOptions) -> bool:
    return _waypoint_width(file, options) == WIDTHS[options.format]


def read(file: InputFile, options: ReadOptions) -> Samples:
    collector, unit, width = Collector(), options.time_unit or 1.0, WIDTHS[options.format]
    ends: list[float] = []
    for line, words in word_rows(file):
        for time, x, y, *z in _waypoints(words, width):
            collector.add(str(len(ends)), bounded(time * unit), x, y, z[0] if z else 0.0, line)
        if UNENDED in file.notices and len(ends) > 1 and time < min(ends) == max(ends):
            raise ValueError(f"the line is cut short at {time:g} s: all others go on to {ends[0]:g} s.")
        ends.append(time)
    return Samples(collector.tables())
