"""Finds the separator and the header of a table of text.

`csv.Sniffer` and the sniffers of data frames go by the shape of the lines alone, so a title above the header or a
decimal comma misleads them. Here the caller says which titles it is looking for.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile

from bridge.support.input_file import InputFile
from bridge.support.numbers import is_number
from bridge.support.times import CLOCK, DATE

# The later ones are the likelier to stand inside a cell.
SEPARATORS = ";\t|, "


@dataclass(frozen=True)
class Header:
    """A table's first line."""

    line: int
    separator: str
    cells: list[str]
    has_titles: bool
    """False if the table begins with its first row."""
    has_row_names: bool = False
    """Whether the rows begin with a cell that has no title, as from R's write.table. `cells` has an empty one."""


def find_header(
    file: InputFile,
    fit: Callable[[list[str]], int] = lambda _: 0,
    is_row: Callable[[list[str]], bool] = lambda cells: any(map(is_number, cells)),
) -> Header | None:
    """The line with the best `fit`, which counts the titles that are wanted. None if no line has two cells.

    A title may mention the columns too, so a tie goes to the line that has the most rows of its own width below it.
    """
    ranked = []
    for order, separator in enumerate(SEPARATORS):
        rows = Counter[int]()
        for line, text in reversed(file.head):
            cells, comment = split(text.lstrip("#% "), separator), text.startswith(("#", "%"))
            if len(cells) < 2 or (separator == " " and re.search(r"[,;|] ", text) and not comment):
                continue
            rows[len(cells)] += not comment and is_row(cells)
            has_titles = bool(wanted := fit(cells)) or not any(map(_is_value, cells))
            if has_titles or not comment:
                # A spreadsheet pads a title with empty cells.
                rank = wanted, rows[len(cells)], -order, 2 * sum(map(bool, cells)) > len(cells), -line
                ranked.append((rank, Header(line, separator, cells, has_titles)))
    if not ranked:
        return None
    _, header = max(ranked, key=lambda each: each[0])
    below = [text for line, text in file.head if line > header.line and not text.startswith(("#", "%"))]
    if header.has_titles and (fit(header.cells) or not is_like_rows(file, header)):
        named = _have_row_names(below, header)
        return replace(header, cells=[""] * named + header.cells, has_row_names=named)
    header = replace(header, has_titles=False)
    # A first row with a slip in it must be refused, and not passed over as a title.
    for line, text in takewhile(lambda each: each[0] < header.line, file.head):
        cells = split(text, header.separator)
        like_a_row = len(cells) == len(header.cells) or 2 * sum(map(_is_value, cells)) >= len(cells) > len(header.cells)
        if like_a_row and any(map(_is_value, cells)) and not text.startswith(("#", "%")):
            return replace(header, line=line)
    return header


def is_like_rows(file: InputFile, header: Header) -> bool:
    """Whether most cells of this line come again in their columns, which titles do not."""
    rows = [split(text, header.separator) for line, text in file.head if line > header.line]
    rows = [row for row in rows if len(row) == len(header.cells) and row != header.cells]
    again = [cell and any(row[place] == cell for row in rows) for place, cell in enumerate(header.cells)]
    return 2 * sum(map(bool, again)) > len(again)


def _have_row_names(lines: list[str], header: Header) -> bool:
    rows = [row for text in lines if any(row := split(text, header.separator))]
    longer = {len(row) for row in rows} == {len(header.cells) + 1} and any(row[-1] for row in rows)
    # A comma or a space in a cell of each row would make the rows longer too.
    safe = header.separator not in ", " or all(text.startswith('"') for text in lines)
    return longer and safe and len({row[0] for row in rows}) == len(rows)


def _is_value(cell: str) -> bool:
    return bool(is_number(cell) or DATE.search(cell) or CLOCK.search(cell))


def split(text: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        cells = next(csv.reader([spaced(text, separator)], delimiter=separator, skipinitialspace=True), [])
        return [cell.strip() for cell in cells]
    return []


def spaced(text: str, separator: str) -> str:
    """Columns that are lined up with spaces are apart by any number of them."""
    return " ".join(text.split()) if separator == " " else text


def plain(title: str) -> str:
    """In lower case and without punctuation."""
    return re.sub(r"[\W_]", "", re.sub("[\u00b5\u03bc]", "u", title.lower()).replace("\u00b0", "deg"))


def places_of(wanted: str, titles: list[str]) -> list[int]:
    """The columns with this title or, if there is none, with this title in another case or punctuation."""
    exact = [place for place, title in enumerate(titles) if title == wanted]
    return exact or [place for place, title in enumerate(titles) if plain(title) == plain(wanted)]


def listed(cells: list[str]) -> str:
    return ", ".join(f"{number} = {cell[:30]!r}" for number, cell in enumerate(cells[:30], 1))
