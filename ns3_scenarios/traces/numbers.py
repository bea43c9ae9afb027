"""Numbers as traces spell them: with a decimal point or comma, and in tables with grouped thousands."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import dropwhile

from ns3_scenarios.traces.file import TraceFile, quoted

NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{group}'\u2019\s]\d{{3}})+([{mark}]\d*)?") for mark, group in (".,", ",.")
}


def number(text: str, what: str) -> float:
    """A finite number whose decimal mark is a point or a comma."""
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{what} is not a number ({quoted(text)})." if text.strip() else f"{what} is missing.")
    return value


def are_numbers(words: Iterable[str]) -> bool:
    return all(NUMBER.fullmatch(word) for word in words)


def is_title(words: list[str]) -> bool:
    """Whether a line above lines of numbers is text, and not one of them with a slip in it."""
    return not NUMBER.fullmatch(words[0]) and 2 * sum(bool(NUMBER.fullmatch(word)) for word in words) <= len(words)


def word_rows(file: TraceFile) -> Iterator[tuple[int, list[str], bool]]:
    """The words of each line, without comments and titles, and whether the line is ended by a line break."""
    begun = False
    for line, text in file.lines():
        words = text.partition("#")[0].split()
        if words and not begun and is_title(words):
            file.skip_title(text, line)
        elif words:
            begun = True
            yield line, words, text.endswith("\n")


def first_word_rows(file: TraceFile) -> list[list[str]]:
    rows = [words for _, text in file.head if (words := text.partition("#")[0].split())]
    return list(dropwhile(is_title, rows))


def cell_number(text: str, what: str, mark: str) -> float:
    """A table's number, in which whatever is not the table's decimal mark can only group thousands."""
    if mark == ".":
        try:
            if math.isfinite(value := float(text)):
                return value
        except ValueError:
            pass
    text = text.replace("\u2212", "-")
    if GROUPED[mark].fullmatch(text):
        text = re.sub(rf"[^-\d{mark}]", "", text)
    elif ("," if mark == "." else ".") in text and NUMBER.fullmatch(text):
        raise ValueError(f"{what} is {quoted(text)}, but the file's decimal mark is {mark!r}. Use one mark throughout.")
    return number(text, what)


def decimal_mark(file: TraceFile, cells: Iterable[tuple[int, str]]) -> str:
    """The mark of the first cell that can be read in only one way."""
    doubt = None
    for line, cell in cells:
        if EITHER_MARK.fullmatch(cell):
            doubt = doubt or ((line, cell) if "," in cell else None)
            continue
        for mark in ".,":
            if mark in cell and (NUMBER.fullmatch(cell) or GROUPED[mark].fullmatch(cell)):
                return mark
    if doubt:
        line, cell = doubt
        raise file.error(
            f"{cell} could be {cell.replace(',', '.')} or {cell.replace(',', '')}, and no other number settles it. "
            "Write decimal points, and do not group thousands.",
            line,
        )
    return "."
