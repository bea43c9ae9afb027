"""The trace formats, by the names that `mobility.format` gives them, in the order in which they are tried on a file.

Each line names a module of `formats`, which is imported only when a trace is read. The module has two functions:
`recognises(file, options)` says whether a file has `options.format`, and `read(file, options)` returns `Samples`.
A ValueError that `read` raises while it goes through `file.lines()` reaches the user with that line.
"""

import importlib
from dataclasses import dataclass
from typing import Any

# What `mobility.columns` can name.
COLUMN_ROLES = ("id", "time", "date", "x", "y", "z", "lat", "lon", "alt")
# What `network.columns` can name.
CONTACT_ROLES = ("device", "other", "start", "end", "duration", "time", "date", "rate", "delivery_ratio")
# The metres in each unit that `mobility.coordinates` can name beside metres and degrees.
OTHER_LENGTHS = {"millimetres": 1e-3, "centimetres": 1e-2, "feet": 0.3048, "kilometres": 1e3}


@dataclass(frozen=True)
class FormatSpec:
    module: str
    title: str
    settings: tuple[str, ...]
    """Which of `activity`, `columns`, `max_gap` and `time_unit` apply to it."""
    in_folder: bool = False
    """Whether a folder of such files makes one trace."""

    @property
    def sampled(self) -> bool:
        """Whether it lists positions that were sampled while a device was present, and not whole journeys."""
        return "max_gap" in self.settings

    def load(self) -> Any:
        return importlib.import_module(f"ns3_scenarios.traces.formats.{self.module}")


_TABLE = ("columns", "max_gap", "time_unit")
FORMATS = {
    "parquet": FormatSpec("table", "Parquet table", _TABLE, in_folder=True),
    "gpx": FormatSpec("gpx", "GPX tracks", ("max_gap",), in_folder=True),
    "fcd": FormatSpec("fcd", "SUMO floating car data", ("max_gap",)),
    "ns2": FormatSpec("ns2", "ns-2 movement commands", ("activity",)),
    "plt": FormatSpec("plt", "GeoLife or OziExplorer track", ("max_gap",), in_folder=True),
    "one": FormatSpec("one", "the ONE simulator's ExternalMovement", ("max_gap", "time_unit")),
    "one-paths": FormatSpec("one_paths", "the ONE simulator's ExternalPathMovement", ("activity",)),
    "bonnmotion-3d": FormatSpec("bonnmotion", "BonnMotion waypoints with heights", ("time_unit",)),
    "bonnmotion": FormatSpec("bonnmotion", "BonnMotion waypoints", ("time_unit",)),
    "csv": FormatSpec("table", "table of text", _TABLE, in_folder=True),
}
