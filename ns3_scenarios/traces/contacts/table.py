"""Reads a table of contacts, as text or Parquet. Haggle's and SocioPatterns' files are such tables without a header."""

import itertools
import math
import re
from collections.abc import Callable
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bridge.contract.rows import Rows
from bridge.support import times
from bridge.support.headers import Header, find_header, listed, split
from bridge.support.input_file import InputFile, quoted
from bridge.support.numbers import cell_number
from bridge.support.parquet import is_parquet
from bridge.support.tables import Floats, Table
from ns3_scenarios.traces.contacts.columns import EXAMPLE, SHAPES, Column, choose, fit, shape_of
from ns3_scenarios.traces.contacts.options import ContactOptions
from ns3_scenarios.traces.contacts.records import Records

# Such a contact has network.rate, or loses no frame.
UNSTATED = dict.fromkeys(["", "na", "n/a", "nan", "null", "none", "-"], math.nan)
MIN_RATE = 1e-6
# In a first row it would pass for a comment.
SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
# The days since 1900 by which a spreadsheet stores the dates from 1995 to 2064.
SERIAL_DAYS = 35_000, 60_000


def read(file: InputFile, options: ContactOptions) -> tuple[str, Records]:
    """The format, and the rows."""
    named, format = dict(options.columns), options.format
    header = None if is_parquet(file) else _header(file, options)
    if format == "auto":
        titled = not header or named or fit(header.cells, named)
        format = "table" if titled or not header else _by_shape(file, header)
    table = Table(file, header)
    if not len(table.lines):
        raise file.error("the table has no rows.", table.line)
    if {"up", "down"} & {cell.lower() for cell in table.row(0)}:
        advice = "Write them as the ONE does, with spaces, as in '12.5 CONN 3 7 up'."
        raise file.error(f"the rows are events, in which a pair goes up or down. {advice}", table.lines[0])
    table.skip_totals()
    columns = choose(file, table.titles, table.line, SHAPES.get(format, {}) | named)
    table.require(column.place for role, column in columns.items() if role not in ("rate", "delivery_ratio"))
    table.choose_mark([column.place for role, column in columns.items() if role not in ("device", "other", "date")])
    names, ends = _ids(table, columns["device"], columns["other"], numbered=format in SHAPES)
    if not options.time_unit:
        _doubt_seconds(table, columns.get("start") or columns["time"], whole=format == "haggle")
    clock, rows = _times(table, columns, options.time_unit)
    rows |= ends | _qualities(table, columns) | {"line": table.lines}
    titles, used = {role: column.title for role, column in columns.items()}, {each.place for each in columns.values()}
    ignored = [title for place, title in enumerate(table.titles) if title and place not in used]
    sighted = "time" in columns and not {"end", "duration"} & columns.keys()
    return format, Records(names, rows, clock, titles, ignored, ends_sightings=sighted)


def _header(file: InputFile, options: ContactOptions) -> Header:
    if header := find_header(file, lambda titles: fit(titles, dict(options.columns))):
        for line, text in file.head:
            if line < header.line and not header.has_titles and (error := SPREADSHEET_ERROR.match(text)):
                raise file.error(f"{error[0]} is a spreadsheet's error, and no value.", line)
        return header
    line, text = next((each for each in file.head if not each[1].startswith(("#", "%"))), file.head[0])
    raise file.error(f"{quoted(text)} does not begin a contact trace, which has two ids and a time in each row.", line)


def first_rows(file: InputFile, header: Header) -> list[list[str]]:
    lines = (text for line, text in file.head if line >= header.line + header.has_titles)
    return [row for text in lines if not text.startswith(("#", "%")) and any(row := split(text, header.separator))]


def _by_shape(file: InputFile, header: Header) -> str:
    if header.has_titles:
        return "table"
    if format := shape_of(first_rows(file, header)):
        return format
    raise file.error(
        f"no header names the columns, and they are not clearly Haggle's or SocioPatterns'. They are "
        f"{listed(header.cells)}. Set network.format, or name them, {EXAMPLE}.",
        header.line,
    )


def _ids(table: Table, sender: Column, receiver: Column, numbered: bool) -> tuple[list[str], Rows]:
    """In a format whose devices are `numbered`, a stray word among the numbers is a slip, and no device."""
    for column in sender, receiver:
        if not (filled := table.filled(column.place)).all():
            raise table.file.error(f"the id in {column.title!r} is missing.", table.lines[filled.argmin()])
    coded = pa.concat_arrays([table.columns[sender.place], table.columns[receiver.place]]).dictionary_encode()
    if numbered and 2 * pc.sum(pc.ascii_is_decimal(coded.dictionary)).as_py() >= len(coded.dictionary):
        both = [table.values(column.place, _whole_number) for column in (sender, receiver)]
        coded = pa.array(np.concatenate(both).astype(int)).cast(pa.string()).dictionary_encode()
    # A data frame turns a column of whole numbers into 7.0 once it has had a gap.
    spelled = [re.sub(r"^(\d+)[.,]0$", r"\1", normalize("NFC", name)) for name in coded.dictionary.to_pylist()]
    names = {name: place for place, name in enumerate(dict.fromkeys(spelled))}
    senders, receivers = np.array([names[name] for name in spelled])[np.asarray(coded.indices)].reshape(2, -1)
    return list(names), {"sender": senders, "receiver": receivers}


def _whole_number(text: str) -> float:
    if (value := cell_number(text, "an id", ".")) % 1 or abs(value) > 2**53:
        raise ValueError(f'the id {quoted(text)} is no whole number. For other ids, set network.format = "table".')
    return value


def _doubt_seconds(table: Table, column: Column, whole: bool) -> None:
    """Refuse times that a spreadsheet may have made of dates or, in a format of `whole` seconds, of larger numbers."""
    cells, line = table.columns[column.place], table.lines[0]
    if column.unit or not pc.any(pc.match_substring_regex(cells[:100], r"^\d+[.,]\d{3,}$")).as_py():
        return
    advice = "If they are seconds after all, set network.time_unit = 1."
    if whole and pc.all(pc.match_substring_regex(cells, r"^\d{1,3}(\.\d{3})?$")).as_py():
        raise table.file.error(f"the points in the times may group thousands. Write them without. {advice}", line)
    values = table.numbers(column.place)
    if SERIAL_DAYS[0] < values.min() and values.max() < min(SERIAL_DAYS[1], values.min() + 400):
        raise table.file.error(f"the times may be a spreadsheet's days. Save them as dates. {advice}", line)


def _times(table: Table, columns: dict[str, Column], time_unit: float | None) -> tuple[str, Rows]:
    """How times are written, in words, and each row's `start` and `end`. A date that is not used leaves `columns`."""
    first = columns.get("start") or columns["time"]
    moments, cell = [first, *[columns[role] for role in ("end",) if role in columns]], table.row(0)[first.place]
    if "date" in columns and ":" in cell and not times.DATE.search(cell):
        for column in moments:
            parts = (table.columns[each.place] for each in (columns["date"], column))
            table.columns[column.place] = pc.binary_join_element_wise(*parts, " ")
    else:
        columns.pop("date", None)
    if read := _clock_reader(table, moments):
        if time_unit and "duration" not in columns:
            table.file.tell("network.time_unit has no effect, since the times are not plain numbers.")
        start, *end = (table.values(column.place, read) for column in moments)
        clock = f"dates {read.zone}" if isinstance(read, times.Dates) else "times of day"
    else:
        scale = time_unit or first.unit or _posix_unit(table, first)
        start, *end = (table.numbers(each.place) * (time_unit or each.unit or scale) for each in moments)
        clock = "seconds" if scale == 1 else f"units of {scale:g} s"
    if duration := columns.get("duration"):
        if ":" in table.row(0)[duration.place]:
            end = [start + table.values(duration.place, times.seconds)]
        elif duration.unit or time_unit or read or scale == 1:
            end = [start + table.numbers(duration.place) * (duration.unit or time_unit or 1)]
        else:
            raise table.file.error(
                f"the times are in {clock}, and {duration.title!r} states no unit. Write one, as in 'duration (s)', "
                "or set network.time_unit for both.",
                table.line,
            )
    rows = {"start": start, "end": end[0] if end else start}
    _refuse(table, rows["end"] < start, "the contact ends before it starts.")
    too_large = np.maximum(abs(start), abs(rows["end"])) > times.MAX_SECONDS
    _refuse(table, too_large, "the time is too large for seconds. Its unit is set by network.time_unit.")
    return clock, rows


def _clock_reader(table: Table, moments: list[Column]) -> Callable[[str], float] | None:
    """One for the starts and the ends, which must agree on the order of day and month, and on the time zone."""
    if times.DATE.search(table.row(0)[moments[0].place]):
        cells = itertools.chain.from_iterable(table.cells(column.place) for column in moments)
        return times.Dates(times.day_first(table.file, cells, alone=True))
    return table.time_reader(moments[0].place, alone=True)


def _posix_unit(table: Table, column: Column) -> float:
    first = table.numbers(column.place)[0]
    for name, size in ("nanoseconds", 1e-9), ("microseconds", 1e-6), ("milliseconds", 1e-3):
        if 1e8 < first * size < 1e10:
            table.file.tell(f"{column.title} is read as POSIX time in {name}.")
            return size
    return 1.0


def _qualities(table: Table, columns: dict[str, Column]) -> Rows:
    rows: Rows = {}
    if rate := columns.get("rate"):
        rows["rate"] = table.numbers(rate.place, UNSTATED) * (rate.unit or 1)
        _refuse(table, rows["rate"] < MIN_RATE, f"the value of {rate.title!r} must be at least 1 bit a second.")
        if not rate.unit:
            table.file.tell(f"{rate.title!r} is read as Mb/s. Another unit can follow the title, as in 'rate (kb/s)'.")
    if ratio := columns.get("delivery_ratio"):
        rows["delivery_ratio"] = shares = _shares(table, ratio)
        advice = "must be from 0 to 1. If these are percentages, end its title with %."
        _refuse(table, (shares < 0) | (shares > 1), f"the value of {ratio.title!r} {advice}")
    return rows


def _shares(table: Table, column: Column) -> Floats:
    cells = table.columns[column.place]
    table.columns[column.place] = pc.utf8_rtrim(cells, "% \u00a0")
    if table.has_comma(column.place):
        table.choose_mark([column.place])
    return table.numbers(column.place, UNSTATED) * np.where(pc.ends_with(cells, "%"), 0.01, column.unit or 1)


def _refuse(table: Table, wrong: np.typing.NDArray[np.bool_], cause: str) -> None:
    if wrong.any():
        raise table.file.error(cause, table.lines[wrong.argmax()])
