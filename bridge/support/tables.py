"""A user's table, from text or Parquet, as columns of text that can be read as numbers or as times."""

import csv
import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bridge.support import times
from bridge.support.headers import Header, places_of, spaced
from bridge.support.input_file import InputFile
from bridge.support.numbers import cell_number, decimal_mark
from bridge.support.parquet import MAX_CELLS, has_shapes, point_columns, read_parquet

Floats = NDArray[np.float64]
Words = Mapping[str, float]
"""Cells that stand for a value, in lower case, such as "n/a" for NaN."""
NO_WORDS: Words = {}
TOTAL = re.compile(r"(grand )?(totals?|sum|average|mean):?", re.IGNORECASE)


class Table:
    titles: list[str]
    columns: list[Any]
    """An Arrow array of strings for each title."""
    lines: NDArray[np.int64]
    """Each row's number in the file. Empty rows are left out."""

    def __init__(self, file: InputFile, header: Header | None, max_cells: int = MAX_CELLS) -> None:
        """Without a `header` the file is Parquet."""
        self.file, self.line, self._mark = file, header.line if header else 0, "."
        # The first line with each number of cells that is too small, and the cells of a last line without a break.
        self._short: dict[int, int] = {}
        self._unended = 0
        self._geo: pa.Table | None = None
        if header:
            self._read_text(header)
        else:
            self._read_parquet(max_cells)

    def keep(self, rows: NDArray[np.bool_]) -> None:
        if not rows.all():
            self.columns, self.lines = [column.filter(rows) for column in self.columns], self.lines[rows]

    def skip_totals(self) -> None:
        label = next(filter(None, last := self.row(-1)), "")
        # An owner may be called Total too, and then has more rows than one.
        if TOTAL.fullmatch(label) and self.count(last.index(label), label) == 1:
            self.file.tell("this row is taken for a row of totals, and is left out.", self.lines[-1])
            self.keep(self.lines < self.lines[-1])

    def count(self, place: int, cell: str) -> int:
        return int(pc.sum(pc.equal(self.columns[place], cell)).as_py())

    def add_points(self) -> None:
        """The points of a GeoParquet file become columns, unless the table has those titles already."""
        for title, axis in point_columns(self.file, self._geo).items() if self._geo else ():
            if not places_of(title, self.titles):
                self.titles.append(title)
                self.columns.append(_as_text(axis).take(self.lines - 1))

    def row(self, row: int) -> list[str]:
        return [column[row].as_py() for column in self.columns]

    def filled(self, place: int) -> NDArray[np.bool_]:
        return np.asarray(pc.not_equal(self.columns[place], ""))

    def cells(self, place: int, without: Words = NO_WORDS) -> Iterator[tuple[int, str]]:
        """With their lines."""
        cells = zip(self.lines, (cell.as_py() for cell in self.columns[place]), strict=True)
        return ((line, cell) for line, cell in cells if cell.lower() not in without)

    def require(self, places: Iterable[int]) -> None:
        """A row may lack its last cells, unless these columns are among them."""
        needed = max(places, default=0) + 1
        for count, line in self._short.items():
            if count < needed:
                raise self._ragged(count, line)
            self.file.tell("the row is shorter than the header, and is taken to lack its last cells.", line)
        if self._unended == needed:
            self.file.doubt_ending(self.lines[-1])

    def has_comma(self, place: int) -> bool:
        return bool(pc.any(pc.match_substring(self.columns[place], ",")).as_py())

    def choose_mark(self, places: list[int]) -> None:
        """Take the decimal mark from these columns of numbers."""
        if any(map(self.has_comma, places)):
            self._mark = decimal_mark(self.file, itertools.chain.from_iterable(map(self.cells, places)))

    def numbers(self, place: int, words: Words = NO_WORDS) -> Floats:
        # Arrow reads plain numbers far faster, and refuses all others.
        with suppress(pa.ArrowInvalid):
            word = pc.index_in(pc.utf8_lower(self.columns[place]), pa.array(words.keys(), pa.string()))
            values = pc.if_else(word.is_valid(), "0", self.columns[place]).cast(pa.float64())
            if self._mark == "." and np.isfinite(values).all():
                return np.asarray(pc.coalesce(pa.array(words.values(), pa.float64()).take(word), values))
        return self.values(place, self.number_reader(place), words)

    def number_reader(self, place: int) -> Callable[[str], float]:
        return partial(cell_number, what=f"the value of {self.titles[place]!r}", mark=self._mark)

    def time_reader(self, place: int, alone: bool, without: Words = NO_WORDS) -> Callable[[str], float] | None:
        """Gives seconds, if the first cell is a date or a time of day. `alone` is that of `times.day_first`."""
        _, first = next(self.cells(place, without), (0, ""))
        if times.DATE.search(first):
            return times.Dates(times.day_first(self.file, self.cells(place, without), alone))
        return times.seconds if ":" in first else None

    def values(self, place: int, read: Callable[[str], float], words: Words = NO_WORDS) -> Floats:
        """Read each different cell once. A ValueError becomes an error that names the line."""
        coded = self.columns[place].dictionary_encode()
        values, rows = np.full(len(coded.dictionary), math.nan), np.asarray(coded.indices)
        try:
            for code, cell in enumerate(coded.dictionary):
                text = cell.as_py()
                values[code] = words[text.lower()] if text.lower() in words else read(text)
        except ValueError as error:
            raise self.file.error(str(error), self.lines[(rows == code).argmax()]) from None
        return values.take(rows)

    def _read_parquet(self, max_cells: int) -> None:
        whole = read_parquet(self.file, max_cells)
        # pandas stores an index without a name under such a title.
        self.titles = ["" if title.startswith("__index_level_") else title for title in whole.column_names]
        self.columns = [_as_text(column.combine_chunks()) for column in whole.columns]
        self.lines = np.arange(1, whole.num_rows + 1)
        if has_shapes(whole):
            self._geo = whole
        else:
            self.keep(np.any([self.filled(place) for place in range(len(self.titles))], axis=0))

    def _read_text(self, header: Header) -> None:
        self.titles = header.cells if header.has_titles else [f"column {n + 1}" for n in range(len(header.cells))]
        if header.has_row_names:
            self.file.tell("each row has a cell more than the header, so its first is taken for its name.", header.line)
        self._width = max((place + 1 for place, title in enumerate(header.cells) if title), default=0)
        self._model = "the header" if header.has_titles else "the first"
        rows, chunks = self._rows(header), [[pa.array([], pa.int64())] + [pa.array([], pa.string())] * len(self.titles)]
        while batch := list(itertools.islice(rows, 1 + 50_000 // len(self.titles))):
            chunks.append([pa.array(column) for column in zip(*batch, strict=True)])
        lines, *self.columns = [pa.concat_arrays(parts) for parts in zip(*chunks, strict=True)]
        self.lines = np.asarray(lines)

    def _rows(self, header: Header) -> Iterator[tuple[Any, ...]]:
        """The line and the cells of each row. Arrow's reader cannot keep a short row, and pandas's hides it."""
        file, separator, size, line, text = self.file, header.separator, len(self.titles), 0, ""

        def body() -> Iterator[str]:
            nonlocal line, text
            for line, text in file.lines():
                if line >= header.line + header.has_titles:
                    # An id may begin with "#" too, so only a line with too few cells is a comment.
                    if not (text.startswith("#") and text.count(separator) < self._width - 1):
                        yield spaced(text, separator)
                elif line < header.line and text.strip(separator + '"\n') and not text.startswith(("#", "sep=")):
                    file.skip_title(text, line)

        try:
            for row in csv.reader(body(), delimiter=separator, skipinitialspace=True, strict=True):
                # Files that were joined end to end repeat their header.
                if not any(cells := list(map(str.strip, row))) or cells == self.titles[header.has_row_names :]:
                    continue
                self._unended = 0 if text.endswith("\n") else len(cells)
                short = len(cells) < self._width
                # Without a header, a short row cannot be trusted to lack only its last cells.
                if any(cells[size:]) or (short and (self._unended or not header.has_titles)):
                    raise self._ragged(len(cells), line)
                if short:
                    self._short.setdefault(len(cells), line)
                yield line, *cells[:size], *[""] * (size - len(cells))
        except csv.Error as error:
            raise file.error(f"a quoted cell is malformed or never closed ({error}).", line) from None

    def _ragged(self, count: int, line: int) -> Exception:
        hint = "Is it cut short?" if count < self._width else "Does a cell hold the separator without quotes?"
        return self.file.error(f"the row has {count} cells, but {self._model} has {self._width}. {hint}", line)


def _as_text(column: Any) -> Any:
    """The strings are empty where a value is null or is not a single value."""
    kind = column.type
    if pa.types.is_nested(kind) or "binary" in str(kind) or isinstance(kind, pa.BaseExtensionType):
        return pa.repeat("", len(column))
    if pa.types.is_duration(kind):
        counts = column.cast(pa.int64()).cast(pa.float64(), safe=False)
        column = pc.divide(counts, round(1 / times.DURATIONS[kind.unit]))
    return pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null("")
