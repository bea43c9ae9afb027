"""Which columns of a table of contacts hold what: by their titles, by `network.columns`, or by the table's shape."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from bridge.support.headers import listed, places_of, plain
from bridge.support.input_file import FileMessages
from bridge.support.numbers import NUMBER
from bridge.support.times import DURATIONS
from ns3_scenarios.traces.tables.columns import MAX_TITLES, THING

PARTY = f"(?:{THING}|participant|tag|badge|mac)?(?:id)?"
NO_UNIT = {"": 1.0}
# In Mb/s. Only the title's letter case tells bytes from bits.
RATES = NO_UNIT | {
    prefix + unit: size
    for prefix, size in (("", 1e-6), ("k", 1e-3), ("m", 1.0), ("g", 1e3))
    for unit in ("bps", "bs", "bits", "bitps", "bytess", "bytes")
}
BYTES = re.compile(r"(?<![A-Za-z])[kKMG]?B(?:/s|ps)|(?i:byte)")
# For each role: its titles in lower case without punctuation, and the units that may follow one.
ROLES: dict[str, tuple[str, Mapping[str, float]]] = {
    "device": (
        f"{PARTY}(?:1|a|i)(?:id)?|u|(?:source|src|from|sender|tx|seen|observed){PARTY}|first{THING}(?:id)?",
        NO_UNIT,
    ),
    "other": (
        f"{PARTY}(?:2|b|j)(?:id)?|v|(?:target|dst|dest|destination|to|receiver|rx|observer|peer|other){PARTY}|"
        f"second{THING}(?:id)?",
        NO_UNIT,
    ),
    "start": ("(?:contact|time|t)?(?:start|started|begin|onset|first|firstseen|up)(?:time|timestamp|at)?", DURATIONS),
    "end": (
        "(?:contact|time|t)?(?:end|ended|stop|finish|terminus|last|lastseen|down)(?:time|timestamp|at)?",
        DURATIONS,
    ),
    "duration": ("(?:contact)?(?:duration|dur|length)|contacttime", DURATIONS),
    "time": ("(?:unix|posix|epoch|utc|date)?time(?:stamp)?|t|ts", DURATIONS),
    "date": ("date", NO_UNIT),
    "rate": ("(?:data|bit|link|contact)?rate|bandwidth|throughput|capacity|(?=[kmg]bp?s)", RATES),
    "delivery_ratio": (
        "(?:packet|frame)?(?:delivery|reception)(?:ratio|rate|probability)?|pdr|prr",
        NO_UNIT | {"percent": 0.01, "pct": 0.01},
    ),
}
# Beside a title for the other end, such as "peer", this is the first end.
ONE_END = re.compile(f"{THING}(?:id)?|id")
# The observer hears the device that it sees, so that one is the sender.
SHAPES = {
    "haggle": {"other": 1, "device": 2, "start": 3, "end": 4},
    "sociopatterns": {"time": 1, "device": 2, "other": 3},
}
EXAMPLE = "as in network.columns = {device = 1, other = 2, start = 3, end = 4}"
# The share of a file's first rows that must have a format's shape. The others are refused later, with their lines.
MOST = 0.75


class Column(NamedTuple):
    place: int
    title: str
    unit: float | None
    """In seconds or Mb/s, if the title states one."""


def fitting(titles: list[str]) -> dict[str, list[int]]:
    """The places of the titles that fit each role."""
    names = [plain(title) for title in titles[:MAX_TITLES]]
    found = {role: [place for place, name in enumerate(names) if name and _match(role, name)] for role in ROLES}
    if not found["device"]:
        found["device"] = [place for place, name in enumerate(names) if found["other"] and ONE_END.fullmatch(name)]
    return {role: places for role, places in found.items() if places}


def fit(titles: list[str], named: Mapping[str, str | int]) -> int:
    """How many roles a line fills as a header. It is 0 unless it has both ends of a contact, or a named title."""
    given = {role for role, title in named.items() if title and isinstance(title, str) and places_of(title, titles)}
    if not given and sum(map(bool, map(NUMBER.fullmatch, titles))) > 0:
        return 0
    roles = given | fitting(titles).keys()
    return len(roles) if given or {"device", "other"} <= roles else 0


def shape_of(rows: list[list[str]]) -> str | None:
    """The format that rows without a header have, if they leave no doubt."""
    rows = [row for row in rows if len(row) > 2 and NUMBER.fullmatch(row[0] if len(row) == 3 else row[2])] or rows

    def most(fits: list[bool]) -> bool:
        return sum(fits) >= max(1, MOST * len(rows))

    def shared(one: int, other: int) -> float:
        """The two ends of contacts draw on one set of ids, and a row has two different ones."""
        pairs = [(row[one], row[other]) for row in rows if len(row) > other and row[one] != row[other]]
        first, second = ({pair[side] for pair in pairs} for side in (0, 1))
        return len(first & second) / len(first | second) if most([True] * len(pairs)) else -1

    values = [[float(cell.replace(",", ".")) if NUMBER.fullmatch(cell) else None for cell in row[:4]] for row in rows]
    padded = [[*row, None, None, None, None][:4] for row in values]
    if most([c is not None and d is not None and c <= d for _, _, c, d in padded]):
        times_first = all(a is not None and b is not None and a <= b for a, b, _, _ in padded)
        # Rows of "start end id id" have this shape too, but their first two columns have the more values.
        first, last = ({cell for row in rows for cell in row[place : place + 2]} for place in (0, 2))
        rivals = [shared(2, 3)] * (times_first and len(first) > len(last)) + [shared(1, 2)]
        return "haggle" if shared(0, 1) >= max(0, *rivals) else None
    if most([time is not None and fourth is None for time, _, _, fourth in padded]):
        return "sociopatterns" if shared(1, 2) >= max(0, shared(0, 1)) else None
    return None


def choose(file: FileMessages, titles: list[str], line: int, named: Mapping[str, str | int]) -> dict[str, Column]:
    """The columns that are named, and for the other roles those whose titles fit."""
    places: dict[str, int] = {}
    for role, wanted in ((role, wanted) for role, wanted in named.items() if wanted):
        found = places_of(wanted, titles) if isinstance(wanted, str) else [wanted - 1] * (wanted <= len(titles))
        if len(found) != 1:
            raise file.error(f"the {role} should be the column {wanted!r}, but the columns are {listed(titles)}.", line)
        if twice := [other for other in places if places[other] == found[0]]:
            raise file.error(f"network.columns gives {titles[found[0]]!r} as both {twice[0]} and {role}.", line)
        places[role] = found[0]
    free = ["" if place in places.values() else title for place, title in enumerate(titles)]
    for role, found in fitting(free).items():
        if role not in named and len(found) > 1:
            both = " or ".join(repr(titles[place]) for place in found[:2])
            raise file.error(f"the {role} could be {both}. Name one in network.columns.{role}.", line)
        places |= {} if role in named else {role: found[0]}
    for one, other in ("start", "time"), ("end", "duration"):
        if {one, other} <= places.keys():
            if named.get(one) and named.get(other):
                raise file.error(f"network.columns names both {one} and {other}. Name only one.")
            del places[one if named.get(other) else other]
    if not ({"device", "other"} <= places.keys() and {"start", "time"} & places.keys()):
        raise file.error(
            f"a contact needs two ids and a time, and the columns are {listed(titles)}. Name them, {EXAMPLE}.", line
        )
    return {role: Column(place, titles[place], _unit(role, titles[place])) for role, place in places.items()}


def _match(role: str, name: str) -> re.Match[str] | None:
    pattern, units = ROLES[role]
    return re.fullmatch(f"(?:{pattern})(?:in)?({'|'.join(units)})", name)


def _unit(role: str, title: str) -> float | None:
    match, suffix = _match(role, plain(title)), re.search(r"[_ (\[]+([\w/]+)[)\]]?$", title)
    unit = match[1] if match else plain(suffix[1]) if suffix else ""
    if role == "delivery_ratio" and "%" in title:
        return 0.01
    if not unit or unit not in ROLES[role][1]:
        return None
    return ROLES[role][1][unit] * (8 if role == "rate" and BYTES.search(title) else 1)
