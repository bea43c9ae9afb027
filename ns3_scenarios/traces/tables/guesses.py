"""Checks the columns that were guessed from their titles against what the table holds."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from bridge.support.headers import plain
from bridge.support.input_file import InputFile, some
from bridge.support.tables import Floats, Table
from bridge.support.times import CLOCK
from ns3_scenarios.traces.samples import LINE, Samples
from ns3_scenarios.traces.tables.columns import ANY_ID, THING, Column, candidates
from ns3_scenarios.traces.words import are_numbers

# How many rows a guess is checked against.
CHECKED_ROWS = 2000


def check_time(file: InputFile, samples: Samples) -> None:
    """For a table in which no time was found."""
    for name, rows in samples.rows.items():
        if len(rows) > 1 and (rows[:, 1:LINE] != rows[0, 1:LINE]).any():
            others = f" The other columns are {some([repr(title) for title in samples.ignored], 12)}."
            raise file.error(
                f"device {name} has several positions, but no column is known to be the time. Name it with "
                f"mobility.columns.time.{others * bool(samples.ignored)}",
                rows[1, LINE],
            )


def check_placement(table: Table, unused: list[int]) -> None:
    """For a table in which no time was found and no id repeats. A column that runs one way may be the time."""
    numbering = {column.place for column in candidates("id", table.titles)}
    for place in unused:
        title, cells = table.titles[place], _first(table, place)
        if place in numbering or re.fullmatch(r"(unnamed\d*|index|no|nr)?", plain(title)) or len(set(cells)) < 5:
            continue
        if are_numbers(cells):
            steps = np.diff([float(cell.replace(",", ".")) for cell in cells])
            runs_one_way = min((steps < 0).sum(), (steps > 0).sum()) <= len(steps) // 10
        else:
            runs_one_way = all(CLOCK.search(cell) for cell in cells)
        if runs_one_way:
            raise table.file.error(
                f"no column is known to be the time, but {title!r} runs like one. Name it with "
                'mobility.columns.time, or set that to "" if each row is a device that stands still.'
            )


def check_id(table: Table, samples: Samples, chosen: Column, unused: list[int], motion: Sequence[Floats]) -> None:
    """`unused` are the places of the columns that have no role, and `motion` the rows' times, x and y."""
    file, titles, first = table.file, table.titles, np.column_stack([values[:CHECKED_ROWS] for values in motion])
    named_like_ids = [column.place for column in candidates("id", titles)]
    others = sorted(unused, key=lambda place: place not in named_like_ids)
    repeating = [place for place in others if len(set(_first(table, place))) < len(first)]
    begin, end = samples.extent()
    if begin < end and all(len(rows) == 1 for rows in samples.rows.values()):
        hint = f", while {some([repr(titles[place]) for place in repeating])} do" * bool(repeating)
        raise file.error(
            f"the values of {chosen.title!r} never repeat{hint}, so it numbers rows and not devices. Name the column "
            'of the device with mobility.columns.id, or set that to "" if all rows are of one device.'
        )
    if not re.fullmatch(ANY_ID, plain(chosen.title)) or re.fullmatch(f"{THING}id|uid", plain(chosen.title)):
        return
    file.tell(f"the id is taken from the column {chosen.title!r}. To name another, set mobility.columns.id.")
    # Titles such as lane_id end in "id" too. Rows of several devices that are taken for one make a path that zigzags.
    steps = _steps(first, _first(table, chosen.place))
    # With no id at all, the rows make one path. If that is the shorter, the column splits a single device.
    if len(set(first[:, 0])) == len(first) and sum(_steps(first, [""] * len(first))) < 0.9 * sum(steps):
        raise file.error(
            f"all rows make one path, which {chosen.title!r} splits. Name the column of the device with "
            'mobility.columns.id, or set that to "" if all rows are of one device.'
        )
    for place in repeating:
        rival = _steps(first, _first(table, place))
        if len(rival) >= len(steps) / 2 and 0 < 3 * sum(rival) / max(len(rival), 1) < sum(steps) / max(len(steps), 1):
            raise file.error(
                f"the rows of one {chosen.title!r} jump about, while those of one {titles[place]!r} make a path. Name "
                "the column of the device with mobility.columns.id."
            )


def _first(table: Table, place: int) -> list[str]:
    return list(table.columns[place][:CHECKED_ROWS].to_pylist())


def _steps(motion: Floats, ids: list[str]) -> list[float]:
    """The lengths of all steps if these were the rows' ids."""
    rows = sorted(zip(ids, motion.tolist(), strict=True))
    return [math.dist(here[1:], there[1:]) for (one, here), (other, there) in pairwise(rows) if one == other]
