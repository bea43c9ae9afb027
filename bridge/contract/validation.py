"""Checks that a roster and its reports obey the protocol, since they may come from somebody else's simulator."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from bridge.contract.plan import MAX_DEVICES, Plan
from bridge.contract.report import BROADCAST, FATES, Report, Roster, arrays
from bridge.contract.rows import Rows
from bridge.support.errors import RunError

Rules = Iterator[tuple[np.typing.ArrayLike, str]]
"""For each rule: whether it holds (for all rows, or row by row), and its wording for the error message."""
# All other columns must have a finite value in each row.
OPTIONAL = {
    "devices": {"entry", "exit", "x", "y", "z"},
    "radios": {"busy_time", "train_time", "battery", "spent_at"},
    "links": {"rx_power"},
    "messages": {"acked_at", "bytes_on_air", "tx_power", "rate"},
    "deliveries": {"arrived_at", "heard_at", "distance", "rx_power", "hops"},
}


def checked_roster(roster: Roster, plan: Plan) -> Roster:
    _enforce("The roster", _of_roster(roster, plan))
    return roster


def checked_report(report: Report, roster: Roster, plan: Plan) -> Report:
    _enforce(f"The report of round {report.round}", _of_report(report, roster, plan))
    return report


def _enforce(what: str, rules: Rules) -> None:
    """Raise at the first broken rule. Rules are evaluated lazily, so each may assume that the earlier ones hold."""
    for holds, rule in rules:
        if not (holds is True or np.asarray(holds).all()):
            raise RunError(f"{what} breaks the protocol: {rule}.")


def _filled(name: str, rows: pa.Table, numbers: Rows) -> Rules:
    for column, values in zip(rows.column_names, rows.columns, strict=True):
        if column not in OPTIONAL.get(name, ()):
            finite = not pa.types.is_floating(values.type) or np.isfinite(numbers[column])
            yield not values.null_count and finite, f"{name}.{column} must have a finite value in each row"


def _of_roster(roster: Roster, plan: Plan) -> Rules:
    devices, count = arrays(roster.devices), roster.devices.num_rows
    yield from _filled("devices", roster.devices, devices)
    if roster.buildings:
        yield from _filled("buildings", roster.buildings, arrays(roster.buildings))
    yield 1 <= count <= MAX_DEVICES, f"there must be 1 to {MAX_DEVICES} devices"
    yield devices["device"] == np.arange(count), "devices must be numbered from 0, in order"
    places = np.array([devices[axis] for axis in "xyz"])
    placed = np.isfinite(places).all() or np.isnan(places).all()
    yield placed, "devices.x, y and z must have a finite value in each row, or be empty in all"
    yield ~(devices["tx_power"] > 100), "devices.tx_power must be at most 100 dBm"
    shares = devices["data_share"]
    yield (shares >= 0) & (shares <= 1) & shares.any(), "devices.data_share must be from 0 to 1, and not all 0"
    yield roster.facts.rounds <= plan.rounds, "there must be no more rounds than the plan asks for"


def _of_report(report: Report, roster: Roster, plan: Plan) -> Rules:
    count, tables = roster.devices.num_rows, {name: report[name] for name in report.tables}
    for name, rows in tables.items():
        yield from _filled(name, report.tables[name], rows)
        yield rows["round"] == report.round, f"{name}.round must be the report's round"
        for column in sorted(rows.keys() & {"device", "sender", "receiver", "destination", "other"}):
            lowest = BROADCAST if column == "destination" else 0
            yield (rows[column] >= lowest) & (rows[column] < count), f"{name}.{column} must be a device of the roster"
        for column in sorted(rows.keys() & {"exchange"}):
            yield (
                (rows[column] >= 0) & (rows[column] < len(plan.exchanges)),
                f"{name}.{column} must be one of the plan's",
            )

    placed, present = tables["positions"]["device"], tables["presence"]["device"]
    yield np.diff(placed) > 0, "positions must be in the order of the devices, each once"
    yield np.diff(present) > 0, "presence must be in the order of the devices, each once"
    yield not len(placed) or np.array_equal(placed, present), "positions must have all present devices, or none"
    links, events = tables["links"], tables["events"]
    yield np.isin([links["sender"], links["receiver"]], present), "links must join devices that are present"
    changes = tables["link_changes"]
    yield changes["device"] < changes["other"], "link_changes.device must be the lower number of its pair"
    yield np.diff(changes["time"]) >= 0, "link_changes must be in the order of their times"
    yield np.isin(events["kind"], ["prepare", "merge"]), 'events.kind must be "prepare" or "merge"'
    yield events["cycle"] >= 0, "events.cycle must count from 0"
    yield np.diff(events["time"]) >= 0, "events must be in the order of their times"
    steps = list(zip(*(events[name].tolist() for name in ("device", "cycle", "exchange", "kind")), strict=True))
    yield len(set(steps)) == len(steps), "an event must not come twice"

    messages, deliveries = tables["messages"], tables["deliveries"]
    yield (
        messages["message"][1:] > messages["message"][:-1],
        "messages must be in the order of their numbers, each once",
    )
    sizes = np.array([exchange.bytes for exchange in plan.exchanges])
    yield plan.closed_loop or messages["bytes"] == sizes[messages["exchange"]], "messages.bytes must be the plan's"
    measured = not len(tables["radios"]["device"]) or messages["bytes_on_air"] >= 0
    yield measured, "messages.bytes_on_air must be given where there are radios"
    row = np.searchsorted(messages["message"], deliveries["message"])
    known = (row < len(messages["message"])).all() and messages["message"][row] == deliveries["message"]
    yield known, "a delivery must be of one of the report's messages"
    yield deliveries["sender"] == messages["sender"][row], "a delivery must have its message's sender"
    yield deliveries["sender"] != deliveries["receiver"], "a delivery must be to another device"
    yield np.diff(np.sort(row * count + deliveries["receiver"])) > 0, "a delivery must not come twice"
    yield set(deliveries["outcome"]) <= set(FATES.values()), f"deliveries.outcome must be one of {list(FATES.values())}"
    arrived = deliveries["arrived_at"]
    yield np.isfinite(arrived) == (deliveries["outcome"] == "delivered"), "just the delivered must have an arrived_at"
    yield ~(arrived < messages["created_at"][row]), "a message must not arrive before it is created"
