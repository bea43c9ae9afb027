"""Turns a table's rows into each device's positions."""

import itertools
import math
import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from bridge.support.headers import plain
from bridge.support.input_file import quoted
from bridge.support.tables import Table
from bridge.support.times import bounded
from ns3_scenarios.traces import sumo
from ns3_scenarios.traces.options import ReadOptions
from ns3_scenarios.traces.samples import Collector, Samples
from ns3_scenarios.traces.tables import guesses, sumo_table
from ns3_scenarios.traces.tables.clock import read_clock, unnamed_time
from ns3_scenarios.traces.tables.columns import ALTITUDE, ANGLES, FRAME, LENGTHS, PLANE, ROLES, Column, choose

# Under a time, these say how it is written, which its cells show too.
TIME_PATTERN = re.compile("(yyyy|dd|mm|hh).*|iso.*|date.*|time.*")


# What overflows is refused as too large, with its line.
@np.errstate(over="ignore")
def read_positions(table: Table, options: ReadOptions) -> Samples:
    if (from_sumo := sumo_table.recognises(table.titles)) and not options.names_columns:
        sumo_table.merge_kinds(table)
    file, columns = table.file, _columns(table, options)
    from_sumo &= {"id", "time"} <= columns.keys()
    position = [columns[role] for role in ("x", "y", "lon", "lat", "z") if role in columns]
    timing = [columns[role].place for role in ("date", "time") if role in columns]
    table.choose_mark([column.place for column in position] + timing)
    clock = read_clock(table, columns, options)
    # SUMO's CSV has a row for a timestep without vehicles, which holds only the time.
    table.keep(kept := np.any([table.filled(at) for at in range(len(table.titles)) if at not in timing[-1:]], axis=0))
    times, altitudes = clock.seconds[kept], _altitudes(columns, options, from_sumo)
    x, y, *heights = (
        table.numbers(place, {"": math.nan} if altitudes and axis == 2 else {}) * LENGTHS.get(unit, 1.0)
        for axis, (place, _, unit) in enumerate(position)
    )
    collector, names = Collector(), _names(table, columns.get("id"), from_sumo, bool(timing))
    numbers = (values.data for values in (times, x, y, heights[0] if heights else np.zeros(len(x)), table.lines))
    try:
        for name, time, east, north, height, line in zip(names, *numbers, strict=False):
            collector.add(name, bounded(time), east, north, height, line)
    except ValueError as error:
        raise file.error(str(error), line) from None

    unused = sorted(set(range(len(table.titles))) - {column.place for column in columns.values()})
    samples = Samples(
        sumo.by_id(collector.tables()) if from_sumo else collector.tables(),
        "degrees" if "lat" in columns or (position[0].unit and position[0].unit in ANGLES) else None,
        sumo.timesteps(clock.seconds, skips_empty=True) if from_sumo else None,
        altitudes=altitudes,
        has_ids="id" in columns or not timing,
        clock=clock.description,
        clock_assumed=clock.assumed and not from_sumo,
        length_unit="metres" if LENGTHS.get(unit := position[0].unit) == 1 and unit else unit or None,
        columns={role: column.title for role, column in columns.items()},
        ignored=[table.titles[place] for place in unused if table.titles[place]],
    )
    if not timing:
        guesses.check_time(file, samples)
        if "time" not in options.columns:
            guesses.check_placement(table, unused)
            file.tell("no column is named time, so the devices stand still.", table.line)
    elif samples.rows and "id" in columns and "id" not in options.columns and not from_sumo:
        guesses.check_id(table, samples, columns["id"], unused, (times, x, y))
    return samples


def _columns(table: Table, options: ReadOptions) -> dict[str, Column]:
    columns = choose(table.file, table.titles, table.line, options)
    _take_units(table, columns)
    if not len(table.lines):
        raise table.file.error("there are no rows under the header.", table.line)
    timeless = not columns.keys() & {"time", "date"} and "time" not in options.columns
    if timeless and (found := unnamed_time(table, {column.place for column in columns.values()})):
        columns["time"] = found
    table.require(column.place for column in columns.values())
    if columns.keys() & {"time", "date"} and "id" not in {*columns, *options.columns} and not options.in_folder:
        raise table.file.error(
            'no column says which device a row is about. Name it with mobility.columns.id, or set that to "" if all '
            "rows are of one device.",
            table.line,
        )
    return columns


def _names(table: Table, column: Column | None, from_sumo: bool, timed: bool) -> Iterable[str]:
    if not column:
        return itertools.repeat(table.file.stem) if timed else map(str, itertools.count())
    for line in table.lines[~table.filled(column.place)]:
        raise table.file.error(f"the value of {column.title!r} is missing.", line)
    coded = (sumo_table.keys(table, column.place) if from_sumo else table.columns[column.place]).dictionary_encode()
    names = [unicodedata.normalize("NFC", name) for name in coded.dictionary.to_pylist()]
    return list(np.array(names, object)[coded.indices])


def _altitudes(columns: dict[str, Column], options: ReadOptions, from_sumo: bool) -> bool | None:
    """Whether the heights are above sea level. None leaves it to whether the positions are degrees."""
    if "z" not in columns or options.columns.get("z"):
        return False
    on_a_map = "lat" in columns or plain(columns["x"].title).startswith("easting") or from_sumo
    return True if on_a_map or options.columns.get("alt") or re.match(ALTITUDE, plain(columns["z"].title)) else None


def _take_units(table: Table, columns: dict[str, Column]) -> None:
    """If the first row is one of units, `columns` take them, and the table loses that row."""
    cells = table.row(0) if len(table.lines) else []
    units = {role: cells[column.place] for role, column in columns.items() if cells and role not in ("id", "date")}
    if not any(units.values()) or any(
        re.search(r"\d", plain(cell).replace("wgs84", "").replace("iso8601", "")) for cell in units.values()
    ):
        return
    for role, cell in units.items():
        unit, title = plain(cell).replace("wgs84", "deg"), columns[role].title
        if (
            unit in ROLES[role][1]
            or (role in PLANE and unit in ANGLES)
            or (role == "time" and re.fullmatch(FRAME, unit))
        ):
            columns[role] = columns[role]._replace(unit=unit or columns[role].unit)
        elif not (role == "time" and TIME_PATTERN.fullmatch(unit)):
            cause = f"{title} is {quoted(cell)}, which is neither a number nor a unit that is known."
            raise table.file.error(cause, table.lines[0])
    table.keep(table.lines > table.lines[0])
