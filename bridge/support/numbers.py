"""Numbers as files spell them: with a decimal point or comma, and in tables with grouped thousands."""

import math
import re
import unicodedata
from collections.abc import Iterable

from bridge.support.input_file import InputFile, quoted

NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{group}'\u2019\s]\d{{3}})+([{mark}]\d*)?") for mark, group in (".,", ",.")
}


def is_number(text: str) -> bool:
    text = text.replace("\u2212", "-")
    return any(pattern.fullmatch(text) for pattern in (NUMBER, *GROUPED.values()))


def number(text: str, what: str) -> float:
    """A finite number whose decimal mark is a point or a comma."""
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{what} is not a number ({quoted(text)})." if text.strip() else f"{what} is missing.")
    return value


def cell_number(text: str, what: str, mark: str) -> float:
    """A table's number, in which whatever is not the table's decimal mark can only group thousands."""
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    if GROUPED[mark].fullmatch(text):
        text = re.sub(rf"[^-\d{mark}]", "", text)
    elif ("," if mark == "." else ".") in text and NUMBER.fullmatch(text):
        raise ValueError(f"{what} is {quoted(text)}, but the file's decimal mark is {mark!r}. Use one mark throughout.")
    return number(text, what)


def decimal_mark(file: InputFile, cells: Iterable[tuple[int, str]]) -> str:
    """The mark of the first cell that can be read in only one way."""
    doubt = None
    for line, signed in cells:
        cell = signed.lstrip("\u2212")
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
