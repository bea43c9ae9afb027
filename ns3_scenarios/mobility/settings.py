"""The `[mobility]` table. The registry says which of its settings each model has."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from bridge.contract.plan import MAX_DEVICES
from bridge.support.plugins import REFERENCE
from bridge.support.settings import Share, Table, one_of, setting
from ns3_scenarios.mobility.registry import MODELS
from ns3_scenarios.traces.registry import COLUMN_ROLES, FORMATS

NAMED = tuple(MODELS)
MIN_SIDE, MAX_METRES = 1.0, 1e7
MIN_SPEED = 0.01

Attributes = dict[str, bool | int | float | str]
Place = Annotated[list[Annotated[float, Field(ge=-MAX_METRES, le=MAX_METRES)]], Field(min_length=2, max_length=3)]


class Mobility(Table):
    model: str = setting("random-waypoint", label="mobility model")
    """A named model, "trace", an ns-3 TypeId such as "ns3::RandomWalk2dMobilityModel", or "file.py:function"."""
    area: list[Annotated[float, Field(ge=MIN_SIDE, le=MAX_METRES)]] = setting(
        [120.0, 120.0], "m", min_length=2, max_length=2
    )
    """The width and height of the area, in metres. A single number gives a square."""
    speed: list[Annotated[float, Field(ge=0, le=1000)]] = setting([1.0, 5.0], "m/s", min_length=2, max_length=2)
    """The lowest and highest speed of a leg, in metres per second. A single number gives a constant speed."""
    target_density: float | None = setting(None, label="density", gt=0, le=1)
    """If set, the area is scaled until a broadcast reaches this share of the other devices on average."""
    mean_on: float = setting(60.0, "s", label="mean time on", ge=0.1, le=1e9)
    """With churn, the mean number of seconds for which a device stays on."""
    mean_off: float = setting(0.0, "s", label="mean time off", ge=0, le=1e9)
    """The mean number of seconds for which a device stays off. A value above 0 switches churn on."""

    placement: Literal["uniform", "grid", "crossings", "road"] = "uniform"
    """Devices stand at random, on a grid, on the nearest crossings of manhattan's streets, or along `road`."""
    road: list[Place] = Field([], max_length=10_000)
    """The corners of a road along which devices stand evenly. The default is the area's middle line in x."""
    positions: list[Place] = Field([], max_length=MAX_DEVICES)
    """A place [x, y] or [x, y, z] for each device, in metres. They decide the number of devices."""
    pause: float = setting(0.0, "s", ge=0, le=1e6)
    """Seconds of rest after each leg."""
    leg_length: float = setting(50.0, "m", ge=1, le=MAX_METRES)
    """Metres after which a device draws a new speed, and a walker a new direction."""
    memory: Share = 0.85
    """The share of its speed and direction that a device keeps from one second to the next."""
    clusters: int = Field(5, ge=1, le=MAX_DEVICES)
    """How many clusters of devices travel together."""
    cluster_radius: float = setting(10.0, "m", ge=0.1, le=MAX_METRES)
    """Metres that a device strays from its cluster's centre along each axis; at most a quarter of the area."""
    block: float = setting(30.0, "m", label="side of a block", ge=1, le=MAX_METRES)
    """Metres between streets, rounded so that whole blocks fill the area."""
    turn_probability: Share = 0.5
    """The chance of turning at a crossing."""
    lanes: int = Field(2, ge=1, le=20)
    """Lanes in each direction."""
    lane_width: float = setting(4.0, "m", ge=0.1, le=1000)
    """Metres between lanes, narrowed if the area is too narrow."""
    attributes: Attributes = Field({})
    """The attributes of a mobility model that is given by its ns-3 TypeId."""
    arguments: dict[str, Any] = Field({})
    """Keyword arguments for a mobility function of your own."""

    file: str | None = setting(None, label="trace")
    """The file or the folder of files, relative to the scenario file."""
    format: str = "auto"
    """The file's format, which "auto" detects from its content. `hyperprism list` names the formats."""
    coordinates: Literal["auto", "metres", "degrees", "millimetres", "centimetres", "feet", "kilometres"] = "auto"
    """The unit of its positions, which "auto" takes from a header, or else detects as metres or degrees."""
    columns: dict[str, Any] = Field({})
    """Which columns of a table hold id, time, date, x, y, z, lat, lon and alt. Give each by its title or by its
    number from 1, or as "" if the table has no such column.
    """
    time_unit: float | None = Field(None, ge=1e-12, le=1e9)
    """The seconds in one unit of its time, such as 0.04 for frames or 1e-6 for microseconds."""
    activity: str | None = None
    """The activity file that goes with SUMO's ns-2 export, or with the ONE simulator's paths."""
    ids: list[str] = Field([], max_length=MAX_DEVICES)
    """Use only the devices with these ids."""
    max_devices: int | None = Field(None, ge=1, le=MAX_DEVICES)
    """Use only this many devices, in the order in which they first appear."""
    start: float = setting(0.0, "s", ge=0)
    """Seconds after its first timestamp at which the run starts."""
    end: float | None = setting(None, "s", gt=0)
    """Seconds after its first timestamp at which the run ends."""
    max_gap: float | None = setting(None, "s", gt=0)
    """A device counts as absent between two samples that are more than this many seconds apart."""

    @field_validator("model")
    @classmethod
    def _known(cls, model: str) -> str:
        if model.startswith("ns3::") or REFERENCE.fullmatch(model):
            return model
        return one_of(model, (*NAMED, "trace"), ', an ns-3 TypeId ("ns3::...") or "file.py:function"')

    @field_validator("format")
    @classmethod
    def _known_format(cls, format: str) -> str:
        return one_of(format, ("auto", *FORMATS))

    @field_validator("columns")
    @classmethod
    def _known_columns(cls, columns: dict[str, Any]) -> dict[str, Any]:
        named = {role for role, column in checked_columns(columns, COLUMN_ROLES).items() if column}
        if (named & {"x", "y"} and named & {"lat", "lon"}) or {"z", "alt"} <= named:
            raise ValueError("must name either x and y or lat and lon, and only one of z and alt.")
        return columns

    @field_validator("area", "speed", mode="before")
    @classmethod
    def _pair(cls, value: object) -> object:
        return [value, value] if isinstance(value, int | float) else value

    @field_validator("ids", mode="before")
    @classmethod
    def _text(cls, ids: object) -> object:
        return [str(name) if type(name) is int else name for name in ids] if isinstance(ids, list) else ids

    @field_validator("speed")
    @classmethod
    def _possible(cls, speed: list[float]) -> list[float]:
        if speed[0] > speed[1]:
            raise ValueError(f"must give the lowest speed first, not {speed}.")
        if speed[0] < MIN_SPEED and speed[1] > 0:
            raise ValueError(
                f"must start at {MIN_SPEED} or more, not {speed[0]:g}: slow legs last longest, so devices would end "
                "up standing. For devices that do not move, give the single number 0."
            )
        return speed

    def trace_arguments(self) -> dict[str, Any]:
        """For `read_trace`."""
        names = {"format", "coordinates", "columns", "time_unit", "ids", "max_devices", "start", "end", "max_gap"}
        return self.model_dump(include=names) | {"activity": Path(self.activity) if self.activity else None}

    @property
    def mean_speed(self) -> float:
        """The mean over time when each leg draws its speed uniformly, so that slow legs last longer."""
        low, high = self.speed
        return low if math.isclose(low, high) else (high - low) / math.log(high / low)

    @property
    def blocks(self) -> list[int]:
        """How many a manhattan grid has along each side."""
        return [max(1, round(side / self.block)) for side in self.area]

    @property
    def fills_area(self) -> bool:
        """Whether the area decides where devices are, and `devices` how many."""
        return self.model != "trace" and not (self.model == "static" and self.positions)


def checked_columns(columns: dict[str, Any], roles: tuple[str, ...]) -> dict[str, Any]:
    for role, column in columns.items():
        if role not in roles:
            raise ValueError(f"must name only {', '.join(roles)}, not {role!r}.")
        if not (isinstance(column, str) or (type(column) is int and 1 <= column <= 10_000)):
            raise ValueError(f"must give {role} as a title or as a number that counts from 1, not {column!r}.")
    return columns


def prefix(group: str) -> str:
    """What stands before the name of a group's setting."""
    return f"groups.{group}." if group else ""
