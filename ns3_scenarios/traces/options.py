"""The settings that a format's reader is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class ReadOptions:
    format: str = "auto"
    coordinates: str = "auto"
    activity: Path | None = None
    # For each role, a title or a number that counts from 1. An empty title says that there is no such column.
    columns: Mapping[str, str | int] = field(default_factory=dict)
    time_unit: float | None = None
    # The file is one of several, so it needs no id column, and its dates are compared with those of the others.
    in_folder: bool = False

    @property
    def names_columns(self) -> bool:
        return any(self.columns.values())

    @property
    def without_heights(self) -> bool:
        heights = [self.columns[role] for role in ("z", "alt") if role in self.columns]
        return bool(heights) and not any(heights)
