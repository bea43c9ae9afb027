"""Reads CSV and other tables of text: a row for each device and time, with or without a header."""

import csv
import re
from collections.abc import Iterator
from functools import partial

from ns3_scenarios.traces.detection import unknown_columns
from ns3_scenarios.traces.file import TraceFile
from ns3_scenarios.traces.numbers import GROUPED, NUMBER
from ns3_scenarios.traces.options import ReadOptions
from ns3_scenarios.traces.samples import Samples
from ns3_scenarios.traces.tables.columns import GLOBE, PLANE, Header, find_header, spaced, split
from ns3_scenarios.traces.tables.positions import read_table
from ns3_scenarios.traces.tables.table import Row, Table
from ns3_scenarios.traces.times import CLOCK, DATE

# A position as well-known text. Files disagree on the order of its numbers, so they count as two columns.
POINT = re.compile(r"(?:SRID=\d+;)?POINT ?\(\s*([^\s,]+)[\s,]+([^\s,]+)\s*\)", re.IGNORECASE)


def recognises(file: TraceFile, options: ReadOptions) -> bool:
    return _layout(file, options) is not None


def read(file: TraceFile, options: ReadOptions) -> Samples:
    if not (layout := _layout(file, options)):
        raise unknown_columns(file, options)
    header, has_points = layout
    return read_table(file, Table(header.titles, header.line, partial(_rows, file, header, has_points)), options)


def _layout(file: TraceFile, options: ReadOptions) -> tuple[Header, bool] | None:
    """The header, and whether cells hold points."""
    numbers = [place for role in (*PLANE, *GLOBE) if isinstance(place := options.columns.get(role), int)]
    if len(numbers) < 2:
        header = find_header(file.head, options.columns)
        return (header, False) if header else None
    # The separator is the one under which most lines have numbers where the position is said to be.
    best: list[int] = []
    for each in ";\t|, ":
        rows = [_points_split(split(text, each)) for _, text in file.head]
        fitting = [at for at, cells in enumerate(rows) if all(_is_number(cells[n - 1 : n]) for n in numbers)]
        if len(fitting := [at for at in fitting if not file.head[at][1].startswith("#")]) > len(best):
            best, separator = fitting, each
    if not best:
        return None
    line, text = file.head[best[0]]
    widths = [len(_points_split([cell])) for cell in split(text, separator)]
    for above, text in file.head[: best[0]]:
        titles = split(text.lstrip("#% "), separator)
        if len(titles) != len(widths) or sum(map(bool, titles)) < len(widths) / 2:
            continue
        if any(NUMBER.fullmatch(title) or DATE.search(title) or CLOCK.search(title) for title in titles):
            # This is a row with a bad position, which must be refused and not passed over as a title.
            line = line if text.startswith("#") else min(line, above)
        elif above < line:
            titles = [title for title, width in zip(titles, widths, strict=True) for _ in range(width)]
            return Header(above, separator, titles), max(widths) > 1
    return Header(line - 1, separator, [f"column {n + 1}" for n in range(sum(widths))]), max(widths) > 1


def _is_number(cells: list[str]) -> bool:
    return any(
        pattern.fullmatch(cell.replace("\u2212", "-")) for cell in cells for pattern in (NUMBER, *GROUPED.values())
    )


def _points_split(cells: list[str]) -> list[str]:
    points = zip(cells, map(POINT.fullmatch, cells), strict=True)
    return [part for cell, point in points for part in (point.groups() if point else [cell])]


def _rows(file: TraceFile, header: Header, has_points: bool, needed: int) -> Iterator[Row]:
    """Each row under the header that holds anything."""
    line, text = header.line, ""
    headed = header.titles[0] != "column 1"

    def body() -> Iterator[str]:
        nonlocal line, text
        for line, text in file.lines():
            if line > header.line:
                # An id may begin with "#" too, so only a line with too few cells is a comment.
                if not (text.startswith("#") and text.count(header.separator) < width - 1):
                    yield spaced(text, header.separator)
            elif (
                line < header.line + (not headed)
                and text.strip(header.separator + '"\n')
                and not text.startswith(("#", "sep="))
            ):
                file.skip_title(text, line)

    width = max(place + 1 for place, title in enumerate(header.titles) if title)
    try:
        for row in csv.reader(body(), delimiter=header.separator, skipinitialspace=True, strict=True):
            cells = [cell.strip() for cell in row]
            # Files that were joined end to end repeat their header.
            if not any(cells) or cells == header.titles:
                continue
            cells = _points_split(cells) if has_points else cells
            ended = text.endswith("\n")
            # Without a header, or with points, a short row cannot be trusted to lack only its last cells.
            least = min(needed, width) if ended and headed and not has_points else width
            if len(cells) < least or any(cells[len(header.titles) :]):
                hint = "Is it cut short?" if len(cells) < width else "Does a cell hold the separator without quotes?"
                others = "the header" if headed else "the first"
                raise file.error(f"the row has {len(cells)} cells, but {others} has {width}. {hint}", line)
            if len(cells) < width:
                file.tell("the row is shorter than the header, and is taken to lack its last cells.", line)
            if not ended and len(cells) == needed:
                file.doubt_ending(line)
            yield line, cells + [""] * (needed - len(cells))
    except csv.Error as error:
        raise file.error(f"a quoted cell is malformed or never closed ({error}).", line) from None
