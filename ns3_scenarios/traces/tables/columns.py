"""Finds a table's header, and the columns that hold the id, the time and the position."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from bridge.support.headers import listed, places_of, plain
from bridge.support.input_file import FileMessages
from bridge.support.times import DURATIONS
from ns3_scenarios.traces.options import ReadOptions

THING = "(?:device|node|agent|vehicle|veh|user|person|pedestrian|taxi|cab|car|bus|uav|drone|robot|host|object|track)"
LENGTHS = {"": 1.0, "m": 1.0, "metres": 1.0, "meters": 1.0, "km": 1e3, "cm": 1e-2, "mm": 1e-3, "ft": 0.3048}
ANGLES = dict.fromkeys(["", "deg", "degrees", "dd", "wgs84"], 1.0)
LENGTHS |= {"metre": 1.0, "meter": 1.0, "feet": 0.3048}
ANGLES |= dict.fromkeys(["degree", "degreesnorth", "degreeseast", "degn", "dege"], 1.0)
ANY_ID = "(?!.*(?:val|gr|spe|frame)id).+id"
ALTITUDE = "(?:gps)?(?:alt|altitude|ele|elevation)"
FRAME = "(?:frame|step|timestep|tick)s?(?:id|no|nr|number|index)?"


def _axis(letter: str) -> str:
    return f"(?:{THING}|pos|position|loc|location|coord)?{letter}(?:pos|position|coord|coordinate)?"


# For each role: its names in lower case without punctuation, best first, and the units that may follow a name.
ROLES: dict[str, tuple[list[str], dict[str, float]]] = {
    "id": ([f"{THING}(?:id|name|no|number)?", "id", "name|mmsi|uid", ANY_ID], {"": 1.0}),
    "time": (
        [
            "(?:sim|simulation|gps|unix|posix|epoch|utc|timestep|elapsed|date)?time(?:stamp)?",
            "t|ts|seconds|epoch",
            "(?:tracked|recorded)at",
        ],
        DURATIONS,
    ),
    "date": (["date"], {"": 1.0, "utc": 1.0}),
    "x": ([_axis("x"), "easting"], LENGTHS),
    "y": ([_axis("y"), "northing"], LENGTHS),
    "z": ([_axis("z"), ALTITUDE, "height"], LENGTHS),
    "lon": (["(?:gps|location|position)?(?:longitude|long|lon|lng)", "x(?=deg)"], ANGLES),
    "lat": (["(?:gps|location|position)?(?:latitude|lat)", "y(?=deg)"], ANGLES),
}

MAX_TITLES = 2000
PLANE, GLOBE = ("x", "y"), ("lon", "lat")
EXAMPLE = "as in mobility.columns = {id = 1, time = 2, x = 3, y = 4}, or with lat and lon for degrees"


class Column(NamedTuple):
    place: int
    title: str
    # As `plain` spells it, and empty if the file states none.
    unit: str = ""


def roles_in(titles: list[str], named: Mapping[str, str | int]) -> set[str]:
    """The roles that these titles fill, if a position is among them."""
    roles = {role for role, title in named.items() if title and isinstance(title, str) and places_of(title, titles)}
    # Most lines are rows, which this tells sooner.
    if roles or (len(titles) <= MAX_TITLES and re.search("x|lat|easting", "".join(titles).lower())):
        roles |= {role for role in ROLES if candidates(role, titles)}
    return roles if any(set(axes) <= roles | named.keys() for axes in (PLANE, GLOBE)) else set()


def candidates(role: str, titles: list[str]) -> list[Column]:
    """Every column whose title fits the role, best first."""
    patterns, units = ROLES[role]
    names = [plain(title) for title in titles]
    found = {
        place: Column(place, titles[place], match[1])
        for pattern in patterns
        for place, name in enumerate(names)
        if (match := re.fullmatch(f"(?:{pattern})({'|'.join(units)})", name))
    }
    return list(found.values())


def choose(file: FileMessages, titles: list[str], line: int, options: ReadOptions) -> dict[str, Column]:
    """The columns that mobility.columns names, and for the other roles those whose titles fit. Heights are "z"."""
    chosen: dict[str, Column] = {}
    for role, wanted in options.columns.items():
        if wanted:
            column = _named(file, titles, line, role, wanted)
            if twice := [other for other in chosen if chosen[other].place == column.place]:
                raise file.error(f"mobility.columns gives {column.title!r} as both {twice[0]} and {role}.", line)
            chosen[role] = column
    taken = {column.place for column in chosen.values()}
    # Beside a length and a width, a height is the size of a vehicle.
    if {"length", "width"} <= set(map(plain, titles)):
        taken.update(places_of("height", titles))
    free = ["" if place in taken else title for place, title in enumerate(titles)]
    settled = {"z" if role == "alt" else role for role in options.columns}
    fitting = {role: found for role in ROLES if role not in settled and (found := candidates(role, free))}
    known = chosen.keys() | fitting.keys()
    on_globe = set(GLOBE) <= known and not chosen.keys() & set(PLANE)
    if on_globe and options.coordinates == "metres" and (chosen.keys() & set(GLOBE) or not set(PLANE) <= known):
        raise file.error('the columns are latitude and longitude, but mobility.coordinates is "metres".', line)
    axes = GLOBE if chosen.keys() & set(GLOBE) or (on_globe and options.coordinates != "metres") else PLANE
    if not set(axes) <= known:
        raise file.error(
            f"no columns are known to be positions. They are {listed(titles)}. Name them, {EXAMPLE}.", line
        )
    for role in ("id", "date", "time", *axes, "z"):
        if role in fitting:
            chosen[role], *others = fitting[role]
            if others:
                rejected = " or ".join(repr(column.title) for column in others)
                file.tell(f"the {role} is taken from the column {chosen[role].title!r}, not from {rejected}.", line)
    return {"z" if role == "alt" else role: column for role, column in chosen.items()}


def _named(file: FileMessages, titles: list[str], line: int, role: str, wanted: str | int) -> Column:
    places = places_of(wanted, titles) if isinstance(wanted, str) else [wanted - 1] * (1 <= wanted <= len(titles))
    if len(places) != 1:
        raise file.error(f"mobility.columns.{role} is {wanted!r}, but the columns are {listed(titles)}.", line)
    title, role = titles[places[0]], "z" if role == "alt" else role
    suffix = re.search(r"[_ (\[]+(\w+)[)\]]?$", title)
    units = [column.unit for column in candidates(role, [title])] + [plain(suffix[1]) if suffix else ""]
    known = ROLES[role][1].keys() | (ANGLES.keys() if role in PLANE else set())
    return Column(places[0], title, units[0] if units[0] in known else "")
