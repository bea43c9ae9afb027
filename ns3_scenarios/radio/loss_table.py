"""The user's own path loss by distance: rows in the scenario, a CSV file, or a function that is sampled."""

import functools
import math
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bridge.support import plugins
from bridge.support.errors import InputError
from bridge.support.files import checksum
from bridge.support.headers import find_header, listed
from bridge.support.input_file import InputFile
from ns3_scenarios.trajectory import Floats

MAX_ROWS, MAX_LOSS = 100_000, 1000.0
# A function is sampled between these powers of ten, and more finely wherever a straight line is off by so many dB.
DECADES, SAMPLES, TOLERANCE = (0, 5), 500, 0.001
FREE_SPACE_SLOPE = 20
DISTANCE, LOSS = re.compile(r"dist|^(d|m|metres|meters)\b"), re.compile(r"loss|atten|^(pl|db)\b")
OTHER_UNIT = re.compile(r"\b(km|ft|feet|mi|miles|cm|dbm)\b")


def points(loss: str | list[list[float]]) -> Floats:
    """Rows of the distance's common logarithm and the loss in dB. The last one gives the slope beyond the others."""
    if isinstance(loss, list):
        return _checked(loss, lambda row: f"radio.loss, row {row + 1}")
    reference = plugins.REFERENCE.fullmatch(loss)
    try:
        return _from_file(loss, checksum(Path(reference["file"] if reference else loss)))
    except OSError as error:
        raise InputError(f"radio.loss: {error.filename} cannot be read: {error.strerror}.") from error


def distance_at(loss: str | list[list[float]], decibels: float) -> float:
    """The metres beyond which the loss is always more than this."""
    table = points(loss)
    if not len(within := np.flatnonzero(table[:, 1] <= decibels)):
        return 0.0
    (near, low), (far, high) = table[min(within[-1], len(table) - 2) :][:2]
    return float(10 ** (near + (far - near) * (decibels - low) / (high - low)))


@functools.lru_cache(4)
def _from_file(loss: str, _content: str) -> Floats:
    if plugins.REFERENCE.fullmatch(loss):
        return _checked(_sampled(loss), lambda _: loss)
    return _read(InputFile(Path(loss)))


def _checked(rows: list[list[float]], where: Callable[[int], str]) -> Floats:
    for row, (metres, decibels) in enumerate(rows):
        if metres <= 0:
            raise InputError(
                f"{where(row)}: the distance must be above 0 m. Nearer than the first row, its loss holds."
            )
        if not decibels >= 0:
            raise InputError(
                f"{where(row)}: the loss at {metres:g} m is {decibels:g}. Give a loss in dB, from 0 up, and not a "
                "gain or a received power."
            )
    order = np.argsort([metres for metres, _ in rows], kind="stable")
    table = np.array([[math.log10(rows[row][0]), min(rows[row][1], MAX_LOSS)] for row in order])
    if (steps := np.diff(table[:, 0])).min() <= 0:
        row = order[steps.argmin() + 1]
        raise InputError(f"{where(row)}: {rows[row][0]:g} m comes twice. Give one loss for each distance.")
    slope = max(FREE_SPACE_SLOPE, (table[-1, 1] - table[-2, 1]) / steps[-1])
    return np.vstack([table, table[-1] + [1, slope]])


def _sampled(reference: str) -> list[list[float]]:
    function = plugins.load(reference)

    def row(metres: float) -> list[float]:
        with plugins.blaming(reference):
            return [metres, min(float(function(metres)), MAX_LOSS)]

    done, ahead = [row(10.0 ** DECADES[0])], [row(each) for each in np.logspace(*DECADES, SAMPLES + 1).tolist()[:0:-1]]
    while ahead:
        (near, low), (far, high) = done[-1], ahead[-1]
        middle = row(math.sqrt(near * far))
        if abs(middle[1] - (low + high) / 2) > TOLERANCE and far - near > 1e-6 * near:
            ahead.append(middle)
        else:
            done.append(ahead.pop())
        if len(done) > MAX_ROWS:
            raise InputError(f"{reference} is random, or too jagged to sample. For a random loss, use radio.fading.")
    return done


def _read(file: InputFile) -> Floats:
    from bridge.support.tables import Table

    if not (header := find_header(file, _has_both)) or not _has_both(header.cells):
        raise file.error(
            "a table of path losses needs a header with the titles distance and loss, and rows of metres and dB."
        )
    places = [place for found in _places(header.cells) for place in found]
    if len(places) > 2 or any(OTHER_UNIT.search(_words(header.cells[place])) for place in places):
        raise file.error(f"give one distance in metres and one loss in dB, not {listed(header.cells)}.", header.line)
    table = Table(file, header)
    if not 2 <= len(table.lines) <= MAX_ROWS:
        raise file.error(f"a table of path losses needs at least two rows, and may have {MAX_ROWS:,}.")
    table.require(places)
    table.choose_mark(places)
    rows = np.column_stack([table.numbers(place) for place in places])
    return _checked(rows.tolist(), lambda row: f"{file.path}, line {table.lines[row]}")


def _has_both(titles: list[str]) -> bool:
    distances, losses = _places(titles)
    return bool(distances and losses) and distances != losses


def _places(titles: list[str]) -> list[list[int]]:
    return [[place for place, title in enumerate(titles) if kind.search(_words(title))] for kind in (DISTANCE, LOSS)]


def _words(title: str) -> str:
    return " ".join(re.findall(r"[a-z]+", title.lower()))
