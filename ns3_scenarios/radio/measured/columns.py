"""Finds the columns of a log of signal strength, and reads them in metres."""

import math
import re
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from bridge.support.errors import InputError
from bridge.support.headers import find_header, listed, places_of, plain
from bridge.support.input_file import InputFile, quoted
from bridge.support.numbers import NUMBER, is_number
from bridge.support.parquet import is_parquet
from bridge.support.tables import Floats, Table, Words
from ns3_scenarios.radio.measured.where import Condition
from ns3_scenarios.traces.tables import columns as of_traces
from ns3_scenarios.traces.tables.columns import ANGLES, LENGTHS

SENDER, RECEIVER = "(?:tx|sender|transmitter|src|source|ap)", "(?:rx|receiver|dst|client)"
MEAN, FRAMES = "(?:mean|avg|average)?", "(?:frames|packets|pkts|count|num|n)"
DECIBELS, NO_UNIT = dict.fromkeys(["", "dbm", "db"], 1.0), {"": 1.0}
AXES = {"x": "x", "y": "y", "z": "z", "lon": "(?:longitude|long|lon|lng)", "lat": "(?:latitude|lat)"}
# For each role: its titles in lower case without punctuation, and the units that may follow one.
ROLES: dict[str, tuple[str, Mapping[str, float]]] = {
    "distance": (f"(?:{RECEIVER}|link|txrx)?(?:distance|dist)|d|range", LENGTHS),
    "rssi": (f"{MEAN}(?:rssi|rss|signal(?:strength|level)?|(?:rx|received)power|prx){MEAN}", DECIBELS),
    "sent": (f"{FRAMES}?sent{FRAMES}?|tx{FRAMES}", NO_UNIT),
    "received": (f"{FRAMES}?(?:received|recv){FRAMES}?|rx{FRAMES}", NO_UNIT),
    "tx_power": ("(?:tx|transmit)power", DECIBELS),
    "time": ("(?:sys|date|gps|unix)?time(?:stamp)?|t", of_traces.ROLES["time"][1]),
    "sender": (f"{SENDER}(?:id|name)|sender|transmitter|src|source|ap|bssid|link(?:id)?", NO_UNIT),
    "receiver": (f"{RECEIVER}(?:id|name)|receiver|dst|client", NO_UNIT),
}
for _axis, _name in AXES.items():
    _units = ANGLES if _axis in of_traces.GLOBE else LENGTHS
    ROLES[_axis] = (f"(?:{RECEIVER}|gps|pos)?{_name}|{_name}(?:{RECEIVER}|2)", _units)
    ROLES[f"tx_{_axis}"] = (f"{SENDER}{_name}|{_name}(?:{SENDER}|1)", _units)


class Measurements(Table):
    places: dict[str, int]
    """The column of each role."""

    def __init__(self, path: Path, named: Mapping[str, str]) -> None:
        """`named` gives roles a title, a number that counts from 1, or "" for no column."""
        file, header = InputFile(path), None
        if unknown := [role for role in named if role not in ROLES]:
            raise InputError(f"--column takes the roles {', '.join(ROLES)}, and not {unknown[0]!r}.")
        titles = [title for title in named.values() if title and not title.isdecimal()]

        def fit(cells: list[str]) -> int:
            found = sum(bool(_fitting(role, cells)) for role in ("distance", "rssi", "x", "lat"))
            return found + sum(bool(places_of(title, cells)) for title in titles)

        if not is_parquet(file) and not (header := find_header(file, fit)):
            raise file.error("no line has two cells. Give a table with the columns distance and rssi.")
        super().__init__(file, header)
        self.add_points()
        self.places = self._roles(named)
        self._units = {role: self._unit_in_title(role) for role in self.places}
        self.require(self.places.values())
        self._take_units()
        if len(self.lines) > 1:
            self.skip_totals()
        if not len(self.lines):
            raise file.error("the table has no rows.")
        self.choose_mark([place for role, place in self.places.items() if role not in ("sender", "receiver")])

    def lacks(self, what: str, role: str) -> InputError:
        return self.file.error(
            f"no column is known to hold {what}. They are {listed(self.titles)}. Name it by its title or number, as in "
            f"--column {role}=2.",
            self.line,
        )

    def of(self, role: str, words: Words | None = None) -> Floats:
        return self.numbers(self.places[role], words or {}) * ROLES[role][1].get(self._units[role], 1.0)

    def refuse(self, role: str, rows: NDArray[np.bool_], why: str) -> None:
        """The first of these rows, if there is one."""
        for row in np.flatnonzero(rows)[:1]:
            place = self.places[role]
            raise self.file.error(f"{self.titles[place]!r} is {quoted(self.row(row)[place])}, {why}", self.lines[row])

    def meets(self, condition: Condition) -> NDArray[np.bool_]:
        place = self._place("--where", condition.title)
        if NUMBER.fullmatch(condition.value):
            return condition.holds(self.values(place, self._number_or_nan(place)))
        return condition.holds(np.array(pc.utf8_lower(self.columns[place]).to_pylist(), str))

    def _number_or_nan(self, place: int) -> Callable[[str], float]:
        read = self.number_reader(place)
        return lambda cell: read(cell) if is_number(cell) else math.nan

    def _place(self, option: str, title: str) -> int:
        places = places_of(title, self.titles)
        if not places and title.isdecimal() and 0 < int(title) <= len(self.titles):
            return int(title) - 1
        if len(places) != 1:
            raise self.file.error(f"{option} names {title!r}, but the columns are {listed(self.titles)}.", self.line)
        return places[0]

    def _roles(self, named: Mapping[str, str]) -> dict[str, int]:
        places = {role: self._place("--column", title) for role, title in named.items() if title}
        if len(set(places.values())) < len(places):
            raise InputError("--column gives one column two roles.")
        free = ["" if place in places.values() else title for place, title in enumerate(self.titles)]
        for role in [role for role in ROLES if role not in named]:
            if len(found := _fitting(role, free)) > 1:
                rivals = " or ".join(repr(self.titles[place]) for place in found)
                raise self.file.error(f"the {role} could be {rivals}. Choose with --column {role}=TITLE.", self.line)
            places |= {role: found[0]} if found else {}
        if "rssi" not in places:
            raise self.lacks("the signal strength", "rssi")
        return places

    def _unit_in_title(self, role: str) -> str:
        title, (pattern, units) = self.titles[self.places[role]], ROLES[role]
        if known := re.fullmatch(f"(?:{pattern})({'|'.join(units)})", plain(title)):
            return known[1]
        if bracketed := re.search(r"[(\[](.*)[)\]]$", title):
            return self._known_unit(role, bracketed[1], self.line)
        return unit if (unit := re.split(r"[_ /]", title.lower())[-1]) in units else ""

    def _known_unit(self, role: str, unit: str, line: int) -> str:
        units = ROLES[role][1]
        if role != "time" and units is not NO_UNIT and plain(unit) not in units:
            title, known = self.titles[self.places[role]], ", ".join(filter(None, units))
            raise self.file.error(f"{title!r} is in {quoted(unit)}, and the known units are {known}.", line)
        return plain(unit)

    def _take_units(self) -> None:
        """From a row of units under the header."""
        cells = {role: self.row(0)[place] for role, place in self.places.items() if len(self.lines)}
        if cells and not any(map(is_number, cells.values())):
            self.file.tell("this row holds no number, so it is taken for the columns' units.", self.lines[0])
            for role, cell in cells.items():
                self._units[role] = self._known_unit(role, cell, self.lines[0]) or self._units[role]
            self.keep(self.lines > self.lines[0])


def _fitting(role: str, titles: list[str]) -> list[int]:
    pattern = re.compile(f"(?:{ROLES[role][0]})(?:{'|'.join(ROLES[role][1])})")
    return [place for place, title in enumerate(titles) if pattern.fullmatch(plain(title))]
