"""One CSV or Parquet file as columns, each of which can be read as numbers, as names or as times."""

import itertools
import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from bridge.support import times
from bridge.support.codes import MISSING, likely_codes
from bridge.support.errors import InputError
from bridge.support.headers import Header, find_header, is_like_rows, listed, places_of, plain
from bridge.support.input_file import InputFile, look_alikes, quoted
from bridge.support.numbers import NUMBER, is_number, number
from bridge.support.parquet import is_parquet
from bridge.support.settings import nearest
from bridge.support.tables import Floats, Table, Words
from learner.settings import Data

MAX_BYTES, MAX_CELLS = 500_000_000, 100_000_000
LARGEST = float(np.finfo(np.float32).max)
# What programs write for a missing name. A class may well be called "none", and an element "Na".
NO_NAME = {"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "?"}
TRUTHS = {"true": 1.0, "false": 0.0}
# A number with a sign of money, brackets or a unit, such as 12 kg. A date is none.
QUANTITY = re.compile(r"[-+\u2212(]?[$€£]?(?!\d+\.\d+\.\d)[.,]?\d[\d.,'\s]*(\D*|[^\d:]*[a-z]\^?[23])")
# A column that repeats so few cells such as 4G and 5G names categories.
FEW = 20


class Sheet(Table):
    def __init__(self, path: Path, data: Data) -> None:
        named = [*data.target, *data.features, *filter(None, [data.owner, data.time])]
        file = InputFile(path, max_bytes=MAX_BYTES)
        header = None if is_parquet(file) else _header(file, named)
        super().__init__(file, header, MAX_CELLS)
        if not len(self.lines):
            raise file.error("the table has no rows.")
        self.has_titles = not header or header.has_titles
        if not all(map(self._places, named)):
            self.add_points()
        self.require(place for title in named for place in self._places(title))
        self.text = {place for title in data.text for place in self._places(title)}
        self._declared = dict.fromkeys((value.strip().lower() for value in data.missing_values), math.nan)
        self._missing: Words = MISSING | self._declared
        self.met = set[str]()
        """Those of `data.missing_values` that a column has held."""
        if header and len(self.lines) >= 3:
            if self.has_titles:
                self._skip_units()
            self.skip_totals()
        if any(map(self.has_comma, places := range(len(self.titles)))):
            self.choose_mark([place for place in places if not self.is_text(place)])

    def place(self, title: str, setting: str) -> int:
        if len(places := self._places(title)) > 1:
            raise self.file.error(f"{setting} is {title!r}, and {len(places)} columns have that title. Rename one.")
        if not places and not self.has_titles:
            raise self.file.error(
                f"{setting} is {title!r}, but the table has no header. Put a line of titles above it, or name its "
                f'columns from "column 1" to "column {len(self.titles)}".'
            )
        if not places:
            hint = f" Did you mean {guess!r}?" if (guess := nearest(title, self.titles)) else ""
            hint = """ Write several as a list in quotes: '["a", "b"]'.""" if "," in title else hint
            raise self.file.error(f"{setting} is {title!r}, but the columns are {listed(self.titles)}.{hint}")
        return places[0]

    def error(self, place: int, row: int, cause: str) -> InputError:
        return self.file.error(f"the column {self.titles[place]!r} {cause}", self.lines[row])

    def is_text(self, place: int) -> bool:
        """Whether `data.text` says so, or most of its values are not meant as numbers."""
        cells = [cell for _, cell in itertools.islice(self.cells(place, self._missing), 1000)]
        others = [cell for cell in cells if not _is_number(cell)]
        if len(set(others)) > min(FEW, len(others) / 2):
            others = [cell for cell in others if not QUANTITY.fullmatch(cell)]
        return place in self.text or 2 * len(others) > len(cells)

    def quantities(self, place: int) -> Floats:
        """With NaN where a value is missing."""
        values = self._numbers(place, TRUTHS)
        if len(rows := np.flatnonzero(np.abs(values) > LARGEST)):
            raise self.error(place, rows[0], f"holds {values[rows[0]]:g}, which is too large for a model.")
        for code in likely_codes(values):
            rows = np.flatnonzero(values == code)
            self.file.tell(
                f"the column {self.titles[place]!r} holds {code:.10g} in {len(rows):,} of its rows, far from its other "
                f"values. If that means a missing value, set data.missing_values = [{code:.10g}].",
                self.lines[rows[0]],
            )
        return values

    def names(self, place: int, known: dict[str, str], markers_are_names: bool) -> NDArray[Any]:
        """With "" where one is missing. Names that differ only in letter case are one, as `known` first spelled it."""
        coded, title = self.columns[place].dictionary_encode(), self.titles[place]
        spellings = [unicodedata.normalize("NFC", name) for name in coded.dictionary.to_pylist()]
        self.met |= self._declared.keys() & set(map(str.lower, spellings))
        markers = set() if markers_are_names or place in self.text else NO_NAME
        spellings = ["" if name in markers or name.lower() in self._declared else name for name in spellings]
        names = [known.setdefault(name.casefold(), name) for name in spellings]
        for name, spelling in [pair for pair in zip(names, spellings, strict=True) if pair[0] != pair[1]][:1]:
            self.file.tell(f"in the column {title!r}, {quoted(spelling)} is taken for {quoted(name)}.")
        for name, other in itertools.islice(look_alikes(known.values()), 1):
            self.file.tell(f"in the column {title!r}, {quoted(name)} and {quoted(other)} are different names.")
        for name in [name for name in names if name and name.lower() in MISSING][:1]:
            self.file.tell(
                f"in the column {title!r}, {name!r} is a name. If it means none, add it to data.missing_values."
            )
        return np.asarray(np.array(names)[coded.indices.to_numpy()])

    def seconds(self, place: int, start: float | str | None, unit: float | None) -> Floats:
        """Times from `start` on, which is by default the earliest. `unit` is that of plain numbers."""
        clock = self.time_reader(place, start is None, self._missing)
        self._meet(place)
        values = self.values(place, clock, self._missing) if clock else self._numbers(place, {})
        try:
            if isinstance(start, str):
                start = (clock or self.number_reader(place))(start)
            elif start is not None and isinstance(clock, times.Dates):
                raise ValueError
        except ValueError:
            _, first = next(self.cells(place, self._missing), (0, ""))
            raise self.file.error(f"data.start is {start!r}, but the times are like {quoted(first)}.") from None
        origin = np.fmin.reduce(values) if start is None else start
        return np.asarray(values - origin) * (1.0 if clock else unit or self._unit(place, values))

    def _places(self, title: str) -> list[int]:
        return places_of(f"column {title}" if title.isdecimal() and not self.has_titles else title, self.titles)

    def _meet(self, place: int) -> None:
        if self._declared:
            self.met |= self._declared.keys() & set(pc.utf8_lower(self.columns[place].unique()).to_pylist())

    def _numbers(self, place: int, words: Words) -> Floats:
        """A code such as -999 is also missing where it is written -999.0."""
        self._meet(place)
        values = self.numbers(place, {**words, **self._missing})
        for code in filter(NUMBER.fullmatch, self._declared):
            if (rows := values == number(code, "data.missing_values")).any():
                values = np.where(rows, math.nan, values)
                self.met.add(code)
        return values

    def _unit(self, place: int, values: Floats) -> float:
        words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", self.titles[place].replace("\u00b5", "u"))
        if words and words[-1].lower() in times.DURATIONS:
            return times.DURATIONS[words[-1].lower()]
        known = values[~np.isnan(values)]
        # A spreadsheet counts days from 1900, with the time of day as an endless fraction.
        days = ((known > 30_000) & (known < 60_000)).all() and (known.round(6) != known).any()
        if days or (known > times.MAX_SECONDS).any():
            raise self.error(
                place,
                0,
                "may not count seconds. Set data.time_unit: 1 for seconds, 0.001 for milliseconds, or 86400 for a "
                "spreadsheet's days.",
            )
        return 1.0

    def _skip_units(self) -> None:
        first, second = self.row(0), self.row(1)
        if any(map(_meant_as_number, first)) or not any(map(_meant_as_number, second)):
            return
        # A row whose numbers are all missing has names that other rows have too.
        if all(cell.lower() in self._missing or self.count(place, cell) == 1 for place, cell in enumerate(first)):
            self.file.tell("this row holds no number, so it is taken for the columns' units.", self.lines[0])
            self.keep(self.lines > self.lines[0])


def _header(file: InputFile, named: Sequence[str]) -> Header:
    """The line that has most of the `named` titles. A title that is a number could be a cell of any row."""
    numbers = set(filter(is_number, named))
    wanted = {plain(title) for title in named if title not in numbers}
    if not (header := find_header(file, lambda titles: len(wanted.intersection(map(plain, titles))))):
        raise file.error("no line has two cells. Separate the columns by commas, semicolons, tabs or spaces.")
    # Numbers that are titles, such as years, wavelengths or those of pandas, count upwards.
    counted = [float(cell) for cell in header.cells if re.fullmatch(r"\d+(\.\d+)?", cell)]
    are_titles = numbers and numbers <= set(header.cells) and counted == sorted(set(counted))
    if header.has_titles or not are_titles or is_like_rows(file, header):
        return header
    file.tell(f'this line is taken for the header. If it is a row, write "column {min(numbers)}".', header.line)
    return replace(header, has_titles=True)


def _is_number(cell: str) -> bool:
    return is_number(cell) or cell.lower() in TRUTHS


def _meant_as_number(cell: str) -> bool:
    return _is_number(cell) or bool(QUANTITY.fullmatch(cell))
