"""What a round's report says about the network, for the whole of it and for each device."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from bridge.contract import recording
from bridge.contract.plan import DOWN, UP
from bridge.contract.report import FATES, SCHEMAS, Report, completed, schema, table
from bridge.contract.rows import Rows
from bridge.support.errors import InputError
from ns3_scenarios.energy import EnergyMeter

LOSSES = {
    cause: f"lost_{cause.replace('-', '_')}" for cause in FATES.values() if cause not in ("delivered", "overflow")
}
COLUMNS = [
    "round", "time", "present", "accuracy", "accuracy_std", "loss", "consensus_distance", "density", "link_density",
    "mean_degree", "largest_component", "delivery_ratio", "bytes_sent", "bytes_on_air", "energy", "latency_mean",
    "staleness_mean", "delivered", *LOSSES.values(),
]  # fmt: skip
WITH_SERVER = ["selected", "updates", "routing_bytes"]
WITH_BACKHAUL = ["bytes_wired", "wired_latency_mean", "wired_delivered", "wired_lost_overflow", "wired_lost_off"]
DEVICE_METRICS = schema(
    round="i4", device="i4", accuracy="f8", bytes_sent="i8", bytes_received="i8", bytes_on_air="i8", energy="f8"
)
MERGES = schema(round="i4", time="f8", device="i4", message="i8", sender="i4", weight="f8", share="f8")
TABLES = {f"network/{name}": SCHEMAS[name] for name in recording.TABLES}
TABLES |= {"device_metrics": DEVICE_METRICS, "merges": MERGES}
"""The schemas of the tables that have a file for each round, by their path in the run folder."""


def columns(scores: Sequence[str], served: bool, wired: bool = False) -> list[str]:
    """Those of metrics.csv. The first of the models' `scores` takes the place of accuracy, and the others follow it."""
    place = COLUMNS.index("accuracy")
    main = [scores[0], f"{scores[0]}_std", *scores[1:]] if scores else COLUMNS[place : place + 2]
    return [*COLUMNS[:place], *main, *COLUMNS[place + 2 :], *WITH_SERVER * served, *WITH_BACKHAUL * wired]


def read_rows(folder: Path, path: str, number: int) -> pa.Table:
    """One round of one of TABLES. The scores in `device_metrics` differ from run to run."""
    if path != "device_metrics":
        return recording.read_round(folder / path, number, TABLES[path])
    rows = completed(recording.read_table(file := recording.round_file(folder / path, number), None), DEVICE_METRICS)
    if missing := [field.name for field in DEVICE_METRICS if field.name != "accuracy" and field not in rows.schema]:
        raise InputError(f"{file} does not have the columns {', '.join(missing)}.")
    return rows


def of_network(report: Report, period: float, energy: EnergyMeter) -> dict[str, Any]:
    """The network's columns of metrics.csv for one round. A value is None if there was nothing to measure."""
    report = report.over(wire=False)
    present, links = report["presence"]["device"], report["links"]
    messages, deliveries = report["messages"], report["deliveries"]
    arrived, outcomes = np.isfinite(deliveries["arrived_at"]), Counter(deliveries["outcome"].tolist())
    count, simulated = len(present), report.tables["radios"].num_rows > 0
    exchange = messages["exchange"][np.searchsorted(messages["message"], deliveries["message"])]
    events = report["events"]
    # A server that is absent at the deadline merges nothing, whatever has reached it.
    merged = ((events["kind"] == "merge") & (events["exchange"] == UP)).any()
    routing = int(np.nansum(report["radios"]["routing_bytes"]))
    return {
        "round": report.round,
        "time": report.round * period,
        "present": count,
        "density": _ratio(arrived.sum(), messages["others"].sum()),
        "link_density": _ratio(len(links["sender"]), count * (count - 1)),
        "mean_degree": _ratio(len(links["sender"]), count),
        "largest_component": _ratio(_largest_component(present, links), count),
        "delivery_ratio": _ratio((arrived & deliveries["addressed"]).sum(), deliveries["addressed"].sum()),
        "bytes_sent": int(messages["bytes"].sum()),
        "bytes_on_air": int(messages["bytes_on_air"].sum()) + routing if simulated else None,
        "energy": float(energy.joules(report["radios"]).sum()) if simulated else None,
        "latency_mean": _ratio((deliveries["arrived_at"] - deliveries["sent_at"])[arrived].sum(), arrived.sum()),
        "delivered": int(arrived.sum()),
        **{column: outcomes[cause] for cause, column in LOSSES.items()},
        "selected": int((exchange == DOWN).sum()),
        "updates": int((merged & arrived & (exchange == UP)).sum()),
        "routing_bytes": routing if simulated else None,
    }


def of_backhaul(report: Report) -> dict[str, Any]:
    messages, deliveries = (wire := report.over(wire=True))["messages"], wire["deliveries"]
    outcomes = Counter(deliveries["outcome"].tolist())
    seconds = np.nansum(deliveries["arrived_at"] - deliveries["sent_at"])
    values = int(messages["bytes"].sum()), _ratio(seconds, outcomes["delivered"]), outcomes["delivered"]
    return dict(zip(WITH_BACKHAUL, (*values, outcomes["overflow"], outcomes["off"]), strict=True))


def of_devices(
    report: Report, devices: int, energy: EnergyMeter, scores: Mapping[str, NDArray[np.float64]] | None
) -> pa.Table:
    """A row for each device that was present at some time in the round. Its bytes are those of the radio."""
    report = report.over(wire=False)
    messages, deliveries, radios = report["messages"], report["deliveries"], report["radios"]
    arrived = np.isfinite(deliveries["arrived_at"])
    sizes = messages["bytes"][np.searchsorted(messages["message"], deliveries["message"][arrived])]
    scores = scores or {"accuracy": np.full(devices, np.nan)}
    fields, place = list(DEVICE_METRICS), DEVICE_METRICS.names.index("accuracy")
    fields[place : place + 1] = schema(**dict.fromkeys(scores, "f8"))
    columns = {
        "device": np.arange(devices),
        **scores,
        "bytes_sent": np.bincount(messages["sender"], messages["bytes"], devices),
        "bytes_received": np.bincount(deliveries["receiver"][arrived], sizes, devices),
    }
    if len(radios["device"]):
        routing = np.bincount(radios["device"], np.nan_to_num(radios["routing_bytes"]), devices)
        columns["bytes_on_air"] = np.bincount(messages["sender"], messages["bytes_on_air"], devices) + routing
        columns["energy"] = np.bincount(radios["device"], energy.joules(report["radios"]), devices)
    seen = [report["presence"]["device"], radios["device"], messages["sender"], deliveries["receiver"][arrived]]
    rows = np.flatnonzero(np.bincount(np.concatenate(seen)))
    return table(pa.schema(fields), {"round": report.round} | {name: values[rows] for name, values in columns.items()})


def _largest_component(present: NDArray[np.int32], links: Rows) -> int:
    """The most devices that can all reach each other, over any number of hops."""
    if not len(present):
        return 0
    ends = np.searchsorted(present, links["sender"]), np.searchsorted(present, links["receiver"])
    graph = coo_array((np.ones(len(ends[0])), ends), shape=(len(present),) * 2)
    return int(np.bincount(connected_components(graph, connection="strong")[1]).max())


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
