"""Reads a table's times, which are dates, times of day, or numbers in some unit."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from bridge.support import times
from bridge.support.headers import plain
from bridge.support.tables import Floats, Table
from ns3_scenarios.traces.options import ReadOptions
from ns3_scenarios.traces.tables.columns import FRAME, Column


class Clock(NamedTuple):
    seconds: Floats
    description: str
    assumed: bool = False


def unnamed_time(table: Table, taken: set[int]) -> Column | None:
    """Where no title says "time": the one column of dates with times of day, or else one that counts frames."""
    free, cells = [Column(place, title) for place, title in enumerate(table.titles) if place not in taken], table.row(0)
    dated = [each for each in free if times.DATE.search(cell := cells[each.place]) and ":" in times.with_colons(cell)]
    if len(dated) == 1:
        table.file.tell(f"the time is taken from the column {dated[0].title!r}, which holds dates.", table.lines[0])
        return dated[0]
    return next((column for column in free if re.fullmatch(FRAME, plain(column.title))), None)


def read_clock(table: Table, columns: dict[str, Column], options: ReadOptions) -> Clock:
    """The first row decides how times are written. A date that is not used is taken out of `columns`."""
    if not (column := columns.get("time") or columns.get("date")):
        return Clock(np.zeros(len(table.lines)), "none")
    file, (place, title, unit) = table.file, column
    if {"date", "time"} <= columns.keys():
        # A date column adds to a time of day, but not to a time that is complete.
        if ":" in (first := table.row(0)[place]) and not times.DATE.search(first):
            dates = table.columns[columns["date"].place]
            table.columns[place] = pc.binary_join_element_wise(dates, table.columns[place], " ")
        else:
            del columns["date"]
    if read := table.time_reader(place, alone=not options.in_folder):
        if options.time_unit:
            file.tell("mobility.time_unit has no effect, since the times are not plain numbers.")
        seconds = table.values(place, read)
        if isinstance(read, times.Dates):
            return Clock(seconds, f"dates {read.zone}")
        return Clock(seconds, "times of day")

    if not options.time_unit and any(re.fullmatch(FRAME, word) for word in (plain(title), unit)):
        raise file.error(
            f"the column {title!r} counts frames or steps. Set mobility.time_unit to the seconds that one lasts, such "
            "as 0.04 for 25 a second.",
            table.lines[0],
        )
    counts, scale = table.numbers(place), options.time_unit or times.DURATIONS.get(unit, 1.0)
    for name, size in ("nanoseconds", 1e-9), ("microseconds", 1e-6), ("milliseconds", 1e-3):
        if not options.time_unit and 1e8 < float(counts[0]) * scale * size < 1e10:
            file.tell(f"{title} is read as POSIX time in {name}.")
            scale *= size
    # The last letter of "ts" is no unit.
    assumed = not options.time_unit and (not unit or plain(title) in ("ts", "times", "timestamps"))
    return Clock(counts * scale, "seconds" if scale == 1 else f"units of {scale:g} s", assumed)
