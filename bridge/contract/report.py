"""What the network answers: one roster, then a report for each round."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from bridge.contract.rows import Rows
from bridge.support.settings import Table

Tables = dict[str, pa.Table]
Traffic = Literal["models", "control", "wired"]
"""The first two go by radio."""
BROADCAST = -1
# The settings that a roster may set. None of them names a file or code, because a roster can come from another host.
DECIDED = (
    r"^(devices|network\.(format|sighting)|mobility\.(area|target_density)|"
    r'(groups\.".*"\.)?mobility\.(format|coordinates))$'
)
# In `deliveries.frames` each frame on the air is one letter, which gives its fate at that receiver.
FATES = {
    "+": "delivered", "w": "weak", "c": "collision", "h": "half-duplex", "e": "expired", "o": "off", "n": "no-route",
    "q": "overflow",
}  # fmt: skip


def outcome_of(letters: np.typing.NDArray[np.str_]) -> np.typing.NDArray[np.str_]:
    return np.select([letters == letter for letter in FATES], list(FATES.values()), default="")


def schema(**types: str) -> pa.Schema:
    return pa.schema([(name, pa.type_for_alias(alias)) for name, alias in types.items()])


DEVICES = schema(
    device="i4", name="str", group="str", slowdown="f8", tx_power="f8", data_share="f8", entry="f8", exit="f8",
    x="f8", y="f8", z="f8",
)  # fmt: skip
BUILDINGS = schema(building="i4", ring="i4", x="f8", y="f8")
SCHEMAS = {
    "positions": schema(round="i4", time="f8", device="i4", x="f8", y="f8", z="f8", distance_moved="f8"),
    "presence": schema(round="i4", device="i4"),
    "legs": schema(round="i4", device="i4", time="f8", x="f8", y="f8", z="f8", vx="f8", vy="f8", vz="f8"),
    "links": schema(round="i4", sender="i4", receiver="i4", rx_power="f8"),
    "events": schema(round="i4", time="f8", device="i4", cycle="i4", exchange="i4", kind="str"),
    "messages": schema(
        message="i8", round="i4", sender="i4", destination="i4", cycle="i4", exchange="i4", bytes="i8",
        created_at="f8", sent_at="f8", acked_at="f8", others="i4", bytes_on_air="i8", wired="bool",
        control="bool", tx_power="f8", rate="f8",
    ),
    "deliveries": schema(
        message="i8", round="i4", sender="i4", receiver="i4", sent_at="f8", arrived_at="f8", frames="str",
        outcome="str", addressed="bool", heard_at="f8", distance="f8", rx_power="f8", hops="i4", wired="bool",
    ),
    "radios": schema(
        round="i4", device="i4", tx_time="f8", rx_time="f8", idle_time="f8", routing_bytes="i8", busy_time="f8",
        train_time="f8", battery="f8", spent_at="f8", extra_tx_energy="f8", move_energy="f8",
    ),
    "link_changes": schema(round="i4", time="f8", device="i4", other="i4", linked="bool", moved="bool"),
    "captures": schema(round="i4", device="i4", pcap="binary"),
}  # fmt: skip
# The columns that another simulator may leave out, and the values that they then have.
OPTIONAL_COLUMNS = {
    "busy_time": None,
    "train_time": None,
    "battery": None,
    "spent_at": None,
    "wired": False,
    "control": False,
    "tx_power": None,
    "rate": None,
    "extra_tx_energy": 0.0,
    "move_energy": 0.0,
}


def presence_from(positions: pa.Table) -> pa.Table:
    """For a report that leaves `presence` out: the devices that have a position are those that are present."""
    return positions.select(SCHEMAS["presence"].names)


def completed(rows: pa.Table, layout: pa.Schema) -> pa.Table:
    """The table with the optional columns that it lacks, which are the last of their layout."""
    for field in layout:
        if field.name in OPTIONAL_COLUMNS and field.name not in rows.column_names:
            rows = rows.append_column(
                field, pa.repeat(pa.scalar(OPTIONAL_COLUMNS[field.name], field.type), rows.num_rows)
            )
    return rows


def with_tunings(messages: pa.Table, devices: pa.Table, rate: float) -> pa.Table:
    """A radio's messages, in which those without a power or a rate have their sender's power and this rate."""
    for name, usual in (("tx_power", devices["tx_power"].take(messages["sender"])), ("rate", rate)):
        values = pc.if_else(messages["wired"], None, pc.coalesce(messages[name], usual))
        messages = messages.set_column(messages.column_names.index(name), name, values)
    return messages


def table(layout: pa.Schema, columns: Mapping[str, Any]) -> pa.Table:
    """Build a table from arrays. A scalar fills its column; a missing column, and NaN, are null."""
    rows = max((len(values) for values in columns.values() if np.ndim(values)), default=0)

    def column(field: pa.Field) -> pa.Array:
        values: Any = columns.get(field.name, OPTIONAL_COLUMNS.get(field.name))
        if np.ndim(values):
            return pa.array(values, from_pandas=True).cast(field.type)
        return pa.repeat(pa.scalar(values, field.type), rows)

    return pa.table([column(field) for field in layout], schema=layout)


@functools.cache
def empty(name: str) -> pa.Table:
    return SCHEMAS[name].empty_table()


def arrays(rows: pa.Table) -> Rows:
    """A table's columns for numpy, with NaN for null."""
    return {name: rows[name].to_numpy() for name in rows.column_names}


def of_traffic(rows: pa.Table, messages: pa.Table, traffic: Traffic) -> pa.Table:
    """The rows of a round's `messages` or `deliveries` that are of this kind."""
    wired, control = messages["wired"].to_numpy(), messages["control"].to_numpy()
    wanted = {"models": ~wired & ~control, "control": ~wired & control, "wired": wired}[traffic]
    return rows if wanted.all() else rows.filter(np.isin(rows["message"], messages["message"].to_numpy()[wanted]))


class Facts(Table):
    """What the network tells the learner about a run before its first round."""

    rounds: int = Field(ge=0)
    """The number of rounds, which is less than the plan asked for if a trace ends sooner."""
    period: float = Field(gt=0)
    settled: dict[Annotated[str, Field(pattern=DECIDED)], Any] = {}  # noqa: RUF012
    """Settings that the network decided, under their dotted names."""
    notices: list[str] = []  # noqa: RUF012
    made_by: dict[str, str] = {}  # noqa: RUF012
    """The versions and the platform of a network on another host."""


@dataclass(frozen=True)
class Roster:
    """The network's first answer: the facts of the run, and a table with a row for each device."""

    facts: Facts
    devices: pa.Table
    buildings: pa.Table | None = None

    def with_facts(self, **changes: Any) -> "Roster":
        return replace(self, facts=self.facts.model_copy(update=changes))


@dataclass(frozen=True)
class Report:
    round: int
    tables: Mapping[str, pa.Table]
    seconds: float = 0.0
    """Wall time that a worker spent on this round. It is not recorded with the tables."""

    def __getitem__(self, name: str) -> Rows:
        """A table as numpy columns. The caller may change the dict, but not the arrays, which are shared."""
        if name not in self._arrays:
            self._arrays[name] = arrays(self.tables[name])
        return dict(self._arrays[name])

    def only(self, traffic: Traffic) -> "Report":
        """With the messages and the deliveries of one kind of traffic."""
        messages = self.tables["messages"]
        parts = {name: of_traffic(self.tables[name], messages, traffic) for name in ("messages", "deliveries")}
        return self if parts["messages"] is messages else Report(self.round, {**self.tables, **parts}, self.seconds)

    @functools.cached_property
    def _arrays(self) -> dict[str, Rows]:
        return {}
