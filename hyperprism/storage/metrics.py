"""What a round's report says about the network, for the whole of it and for each device."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from bridge.contract.fates import arrived_frames
from bridge.contract.plan import DOWN, UP
from bridge.contract.report import Report, arrays, of_traffic, table
from bridge.contract.rows import Rows
from bridge.contract.transport import Transport
from hyperprism.storage.columns import LOSSES, WITH_BACKHAUL, WITH_CONTROL, device_metrics_layout
from ns3_scenarios.energy import EnergyMeter


def of_network(report: Report, period: float, energy: EnergyMeter) -> dict[str, Any]:
    """The network's columns of metrics.csv for one round. A value is None if there was nothing to measure."""
    control, report = _control_messages(report), report.only("models")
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
        "bytes_on_air": int(messages["bytes_on_air"].sum() + control["bytes_on_air"].sum()) + routing
        if simulated
        else None,
        "energy": float(energy.joules(report["radios"]).sum()) if simulated else None,
        "latency_mean": _ratio((deliveries["arrived_at"] - deliveries["sent_at"])[arrived].sum(), arrived.sum()),
        "delivered": int(arrived.sum()),
        **{column: outcomes[cause] for cause, column in LOSSES.items()},
        "selected": int((exchange == DOWN).sum()),
        "updates": int((merged & arrived & (exchange == UP)).sum()),
        "routing_bytes": routing if simulated else None,
    }


def of_parts(report: Report, transport: Transport) -> dict[str, Any]:
    """The share of the models' bytes that reached the receivers that they addressed."""
    messages, deliveries = (models := report.only("models"))["messages"], models["deliveries"]
    sizes, addressed = (
        messages["bytes"][np.searchsorted(messages["message"], deliveries["message"])],
        deliveries["addressed"],
    )
    whole = addressed & np.isfinite(deliveries["arrived_at"])
    broken = addressed & ~whole & pc.match_substring(models.tables["deliveries"]["frames"], "+").to_numpy()
    arrived = sizes[whole].sum()
    for size in np.unique(sizes[broken]).tolist():
        frames = arrived_frames(deliveries["frames"][broken & (sizes == size)], transport, size)
        arrived += frames.sum(0) @ np.diff(np.minimum(np.arange(frames.shape[1] + 1) * transport.frame_bytes, size))
    return {"coordinate_delivery_ratio": _ratio(arrived, sizes[addressed].sum())}


def of_control(report: Report) -> dict[str, Any]:
    messages, deliveries = (control := report.only("control"))["messages"], control["deliveries"]
    arrived, addressed = np.isfinite(deliveries["arrived_at"]), deliveries["addressed"]
    values = (
        int(messages["bytes"].sum()),
        int(messages["bytes_on_air"].sum()) if report.tables["radios"].num_rows else None,
        int(arrived.sum()),
        _ratio((arrived & addressed).sum(), addressed.sum()),
        _ratio(np.nansum(deliveries["arrived_at"] - deliveries["sent_at"]), arrived.sum()),
    )
    return dict(zip(WITH_CONTROL, values, strict=True))


def of_backhaul(report: Report) -> dict[str, Any]:
    messages, deliveries = (wire := report.only("wired"))["messages"], wire["deliveries"]
    outcomes = Counter(deliveries["outcome"].tolist())
    seconds = np.nansum(deliveries["arrived_at"] - deliveries["sent_at"])
    values = int(messages["bytes"].sum()), _ratio(seconds, outcomes["delivered"]), outcomes["delivered"]
    return dict(zip(WITH_BACKHAUL, (*values, outcomes["overflow"], outcomes["off"]), strict=True))


def of_devices(
    report: Report, devices: int, energy: EnergyMeter, scores: Mapping[str, NDArray[np.float64]] | None
) -> pa.Table:
    """A row for each device that was present at some time in the round, or is scored. Wired bytes do not count."""
    control, report = _control_messages(report), report.only("models")
    messages, deliveries, radios = report["messages"], report["deliveries"], report["radios"]
    arrived = np.isfinite(deliveries["arrived_at"])
    sizes = messages["bytes"][np.searchsorted(messages["message"], deliveries["message"][arrived])]
    scores = scores or {"accuracy": np.full(devices, np.nan)}
    columns = {
        "device": np.arange(devices),
        **scores,
        "bytes_sent": np.bincount(messages["sender"], messages["bytes"], devices),
        "bytes_received": np.bincount(deliveries["receiver"][arrived], sizes, devices),
    }
    if len(radios["device"]):
        routing = np.bincount(radios["device"], np.nan_to_num(radios["routing_bytes"]), devices)
        sent = (np.bincount(each["sender"], each["bytes_on_air"], devices) for each in (messages, control))
        columns["bytes_on_air"] = sum(sent) + routing
        columns["energy"] = np.bincount(radios["device"], energy.joules(report["radios"]), devices)
    seen = [report["presence"]["device"], radios["device"], messages["sender"], deliveries["receiver"][arrived]]
    scored = np.flatnonzero(~np.isnan(next(iter(scores.values()))))
    rows = np.flatnonzero(np.bincount(np.concatenate([*seen, control["sender"], scored])))
    layout = device_metrics_layout(list(scores))
    return table(layout, {"round": report.round} | {name: values[rows] for name, values in columns.items()})


def _control_messages(report: Report) -> Rows:
    messages = report.tables["messages"]
    return arrays(of_traffic(messages, messages, "control"))


def _largest_component(present: NDArray[np.int32], links: Rows) -> int:
    """The most devices that can all reach each other, over any number of hops."""
    if not len(present):
        return 0
    ends = np.searchsorted(present, links["sender"]), np.searchsorted(present, links["receiver"])
    graph = coo_array((np.ones(len(ends[0])), ends), shape=(len(present),) * 2)
    return int(np.bincount(connected_components(graph, connection="strong")[1]).max())


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
