"""The settings that a contact trace is read with. docs/radio.md describes them."""

from dataclasses import dataclass

FORMATS = {
    "haggle": "Haggle's observer, seen, first and last",
    "sociopatterns": "SocioPatterns' time and two ids",
    "one": "the ONE simulator's connection events",
    "table": "a table with named columns",
}


@dataclass(frozen=True)
class ContactOptions:
    format: str = "auto"
    columns: tuple[tuple[str, str | int], ...] = ()
    time_unit: float | None = None
    sighting: float | None = None
    one_way: bool = False
    ids: tuple[str, ...] = ()
    max_devices: int | None = None
    start: float = 0.0
    end: float | None = None
