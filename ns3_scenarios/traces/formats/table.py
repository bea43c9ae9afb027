"""Reads Parquet, and text such as CSV with or without a header: a row for each device and time."""

import re

import pyarrow.compute as pc

from bridge.support.headers import Header, find_header, split
from bridge.support.input_file import InputFile
from bridge.support.numbers import is_number
from bridge.support.parquet import is_parquet
from bridge.support.tables import Table
from ns3_scenarios.traces.contacts.columns import fit
from ns3_scenarios.traces.contacts.recognition import HoldsContacts
from ns3_scenarios.traces.detection import unknown_columns
from ns3_scenarios.traces.options import ReadOptions
from ns3_scenarios.traces.samples import Samples
from ns3_scenarios.traces.tables.columns import GLOBE, PLANE, roles_in
from ns3_scenarios.traces.tables.positions import read_positions

# A position as well-known text. Files disagree on the order of its numbers, so they count as two columns.
POINT = re.compile(r"(?i)^(?:SRID=\d+;)?POINT ?\(\s*([^\s,]+)[\s,]+([^\s,]+)\s*\)$")


def recognises(file: InputFile, options: ReadOptions) -> bool:
    return is_parquet(file) if options.format == "parquet" else _header(file, options) is not None


def read(file: InputFile, options: ReadOptions) -> Samples:
    if options.format == "parquet":
        if not roles_in((table := Table(file, None)).titles, options.columns):
            table.add_points()
        if not (options.names_columns or roles_in(table.titles, {})) and fit(table.titles, {}):
            raise HoldsContacts.of(file)
        return read_positions(table, options)
    if not (header := _header(file, options)):
        raise unknown_columns(file, options)
    table = Table(file, header)
    if _numbered(options) and len(table.lines):
        _split_points(table)
    return read_positions(table, options)


def _numbered(options: ReadOptions) -> list[int]:
    """The places of the position, if it is given by the numbers of its columns."""
    places = [number - 1 for role in (*PLANE, *GLOBE) if isinstance(number := options.columns.get(role), int)]
    return places if len(places) > 1 else []


def _header(file: InputFile, options: ReadOptions) -> Header | None:
    if not (places := _numbered(options)):
        header = find_header(file, lambda titles: len(roles_in(titles, options.columns)))
        return header if header and roles_in(header.cells, options.columns) else None

    def has_position(cells: list[str]) -> bool:
        cells = [part for cell in cells for part in POINT.sub(r"\1\0\2", cell).split("\0")]
        return all(place < len(cells) and is_number(cells[place]) for place in places)

    header = find_header(file, is_row=has_position)
    return header if header and any(has_position(split(text, header.separator)) for _, text in file.head) else None


def _split_points(table: Table) -> None:
    for place in reversed(range(len(table.titles))):
        if pc.any(pc.match_substring_regex(table.columns[place][:10], POINT.pattern)).as_py():
            table.require([len(table.titles) - 1])
            parts = [pc.replace_substring_regex(table.columns[place], POINT.pattern, part) for part in (r"\1", r"\2")]
            table.columns[place : place + 1] = parts
            table.titles.insert(place, table.titles[place])
