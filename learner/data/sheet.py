"""One CSV or Parquet file as columns, each of which can be read as numbers, as names or as times."""

import itertools
import math
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from bridge.support import times
from bridge.support.errors import InputError
from bridge.support.headers import find_header, listed, places_of, plain
from bridge.support.input_file import InputFile, quoted
from bridge.support.settings import nearest
from bridge.support.tables import Floats, Table, is_parquet

MAX_BYTES, MAX_CELLS = 500_000_000, 100_000_000
LARGEST = float(np.finfo(np.float32).max)
MISSING = dict.fromkeys(["", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "--"], math.nan)
TRUTHS = {"true": 1.0, "false": 0.0}
# A cell that begins so was meant as a number, unless it is a date or a time of day.
NUMERIC = re.compile(r"[-+\u2212(]?[$€£]?[.,]?\d(?!\d*(:\d|[-/.]\d+[-/.]\d|[- ][A-Za-z]{3,9}[- ,]+\d))")
TOTAL = re.compile(r"(grand )?(totals?|sum|average|mean):?", re.IGNORECASE)


class Sheet(Table):
    def __init__(self, path: Path, named: Sequence[str]) -> None:
        """The header is the line that has most of the `named` titles."""
        file, wanted, header = InputFile(path, max_bytes=MAX_BYTES), set(map(plain, named)), None
        if not is_parquet(file):
            header = find_header(file, lambda titles: len(wanted.intersection(map(plain, titles))))
            if not header or not header.has_titles:
                raise file.error("the table has no header. Put a line above it with a title for each column.")
        super().__init__(file, header, MAX_CELLS)
        if not len(self.lines):
            raise file.error("the table has no rows.")
        self.require(place for title in named for place in places_of(title, self.titles))
        if header and len(self.lines) >= 3:
            self._skip_units_and_totals()
        if any(map(self.has_comma, places := range(len(self.titles)))):
            self.choose_mark([place for place in places if not self.is_text(place)])

    def place(self, title: str, setting: str) -> int:
        if len(places := places_of(title, self.titles)) > 1:
            raise self.file.error(f"{setting} is {title!r}, and {len(places)} columns have that title. Rename one.")
        if not places:
            hint = f" Did you mean {guess!r}?" if (guess := nearest(title, self.titles)) else ""
            hint = """ Write several as a list in quotes: '["a", "b"]'.""" if "," in title else hint
            raise self.file.error(f"{setting} is {title!r}, but the columns are {listed(self.titles)}.{hint}")
        return places[0]

    def error(self, place: int, row: int, cause: str) -> InputError:
        return self.file.error(f"the column {self.titles[place]!r} {cause}", self.lines[row])

    def is_text(self, place: int) -> bool:
        """Whether most of its values are not meant as numbers."""
        cells = [cell for _, cell in itertools.islice(self.cells(place, MISSING), 1000)]
        return 2 * sum(map(_meant_as_number, cells)) < len(cells)

    def quantities(self, place: int) -> Floats:
        """With NaN where a value is missing."""
        values = self.numbers(place, MISSING | TRUTHS)
        if len(rows := np.flatnonzero(np.abs(values) > LARGEST)):
            raise self.error(place, rows[0], f"holds {values[rows[0]]:g}, which is too large for a model.")
        return values

    def names(self, place: int, known: dict[str, str]) -> NDArray[Any]:
        """With "" where one is missing. Names that differ only in letter case are one, as `known` first spelled it."""
        coded = self.columns[place].dictionary_encode()
        spellings = [unicodedata.normalize("NFC", name) for name in coded.dictionary.to_pylist()]
        names = [known.setdefault(name.casefold(), name) for name in spellings]
        for name, spelling in [pair for pair in zip(names, spellings, strict=True) if pair[0] != pair[1]][:1]:
            self.file.tell(f"in the column {self.titles[place]!r}, {quoted(spelling)} is taken for {quoted(name)}.")
        for name in [name for name in names if name and name.lower() in MISSING][:1]:
            self.file.tell(f"in the column {self.titles[place]!r}, {name!r} is a name. A missing one is an empty cell.")
        return np.asarray(np.array(names)[coded.indices.to_numpy()])

    def seconds(self, place: int, start: float | str | None, unit: float | None) -> Floats:
        """Times from `start` on, which is by default the earliest. `unit` is that of plain numbers."""
        clock = self.time_reader(place, start is None, MISSING)
        values = self.values(place, clock, MISSING) if clock else self.numbers(place, MISSING)
        try:
            if isinstance(start, str):
                start = (clock or self.number_reader(place))(start)
            elif start is not None and isinstance(clock, times.Dates):
                raise ValueError
        except ValueError:
            _, first = next(self.cells(place, MISSING), (0, ""))
            raise self.file.error(f"data.start is {start!r}, but the times are like {quoted(first)}.") from None
        origin = np.fmin.reduce(values) if start is None else start
        return np.asarray(values - origin) * (1.0 if clock else unit or self._unit(place, values))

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

    def _skip_units_and_totals(self) -> None:
        first, second, last = map(self.row, (0, 1, -1))
        units = not any(map(_meant_as_number, first)) and any(map(_meant_as_number, second))
        totals = TOTAL.fullmatch(label := next(filter(None, last)))
        # An owner may be called Total too, and then has more rows than one.
        totals = totals if pc.sum(pc.equal(self.columns[last.index(label)], label)).as_py() == 1 else None
        if units:
            self.file.tell("this row holds no number, so it is taken for the columns' units.", self.lines[0])
        if totals:
            self.file.tell("this row is taken for a row of totals, and is left out.", self.lines[-1])
        self.keep(~np.isin(self.lines, self.lines[[0] * units + [-1] * bool(totals)]))


def _meant_as_number(cell: str) -> bool:
    return bool(NUMERIC.match(cell)) or cell.lower() in TRUTHS
