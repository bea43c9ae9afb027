"""A contact file's rows, in the form that every format becomes."""

from dataclasses import dataclass, field

from bridge.contract.rows import Rows


@dataclass
class Records:
    names: list[str]
    rows: Rows
    """`line`, `sender` and `receiver` (places in `names`), `start` and `end` in seconds, and perhaps `rate` in Mb/s and
    `delivery_ratio`. A single sighting ends as it starts.
    """
    clock: str = "seconds"
    columns: dict[str, str] = field(default_factory=dict)
    """The title of the column that has each role."""
    ignored: list[str] = field(default_factory=list)
    ends_sightings: bool = False
    """Whether the time of a sighting is its end, and not its start."""
    origin: float | None = None
    """Time 0 on the file's clock, if that is not the start of the first contact."""
    length: float = 0.0
    """Seconds for which the file says that it lasts, even if its contacts end sooner."""
    declared: list[str] = field(default_factory=list)
    """The devices that the file says that it has, even if they meet nobody."""
