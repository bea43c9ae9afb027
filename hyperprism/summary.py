"""A finished run in a few figures and a few lines."""

import math
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

from bridge.plan import Plan
from bridge.recording import round_file
from bridge.report import arrays
from hyperprism.contacts import contact_statistics
from hyperprism.folder import EXTERNAL
from hyperprism.metrics import LOSSES
from hyperprism.results import Run

FEW_UPDATES = 0.8
# As a multiple of the loss of blind guessing.
EXPLODED = 10
MAX_DELIVERIES = 1_000_000
TOTALS = ("bytes_sent", "bytes_on_air", "energy")
MEANS = ("density", "link_density", "delivery_ratio", "largest_component")


def title(algorithm: str | None) -> str | None:
    """FedHC's main paper is not available, and every result says so."""
    return "FedHC (reconstructed)" if algorithm == "fedhc" else algorithm


def links(run: Run) -> str:
    if run.summary.get("network") == EXTERNAL:
        return "another simulator's links"
    radio = run.metrics["bytes_on_air"].notna().any() or run.settings["network"]["kind"] == "ns3"
    return f"802.11{run.settings['radio']['standard']}" if radio else "ideal links"


def headline(run: Run, status: str, scored_apart: float | None) -> dict[str, Any]:
    """`scored_apart` is the last round's accuracy where metrics.csv does not have it."""
    metrics, settings = run.metrics, run.settings
    scores = [*metrics["accuracy"].dropna(), *([] if scored_apart is None else [scored_apart])]
    ends = (
        (arrays(run._table("network/positions", n)), arrays(run._table("network/links", n))) for n in metrics["round"]
    )
    return {
        "final_accuracy": scores[-1] if scores and status == "complete" else None,
        "max_accuracy": max(scores, default=None),
        **{f"mean_{name}": _number(metrics[name].mean()) for name in MEANS},
        **{name: _number(metrics[name].sum(min_count=1)) for name in TOTALS},
        **({"updates_in_time": _in_time(metrics)} if "updates" in metrics else {}),
        **contact_statistics(ends, settings["devices"], settings["schedule"]["period"]),
    }


def warnings(run: Run, plan: Plan) -> list[str]:
    if run.summary["algorithm"] is None:
        return _of_network(run, plan)
    return _of_network(run, plan) + ([] if plan.served else _unmerged(run)) + _exploded(run)


def _exploded(run: Run) -> list[str]:
    losses, guessing = run.metrics["loss"].dropna(), math.log(max(2, run.devices.filter(regex="^label_").shape[1]))
    if losses.empty or losses.iloc[-1] <= EXPLODED * guessing:
        return []
    return [
        f"The loss has exploded: it ends at {losses.iloc[-1]:.3g}, and blind guessing would give {guessing:.2g}. "
        "Try a smaller learning.learning_rate."
    ]


def _unmerged(run: Run) -> list[str]:
    """The last rounds tell why. A delivery whose merge would have come after the run's end does not count."""
    metrics, schedule = run.metrics, run.settings["schedule"]
    merged = sum(pq.read_metadata(round_file(run.folder / "merges", number)).num_rows for number in metrics["round"])
    if 2 * merged >= metrics["delivered"].sum():
        return []
    rounds = metrics["round"].iloc[-max(2, min(10, MAX_DELIVERIES // metrics["delivered"].max())) :]
    mail = run._read("network/deliveries", rounds).dropna(subset="arrived_at").sort_values("arrived_at")
    mail = mail.merge(run._read("network/messages", rounds)[["message", "created_at"]])
    events = run._read("network/events", rounds).query("kind == 'merge'")[["time", "device"]]
    mail = pd.merge_asof(mail, events, left_on="arrived_at", right_on="time", left_by="receiver", right_by="device",
                         direction="forward")  # fmt: skip
    old = mail["time"].fillna(metrics["time"].iloc[-1]) - mail["created_at"] > schedule["max_age"]
    judged, used = int((old | mail["time"].notna()).sum()), run._read("merges", rounds)
    used = len(mail.merge(used, left_on=["message", "receiver"], right_on=["message", "device"]))
    if 2 * used >= judged:
        return []
    why = "were replaced by a newer message before their slow receiver merged, or came too late for their exchange"
    if 2 * old.sum() >= judged - used:
        why = (
            f"were older than schedule.max_age ({schedule['max_age']:g} s) by their receiver's next merge, "
            f"with schedule.period = {schedule['period']:g} s. Try a larger schedule.max_age"
        )
    return [f"Only {merged:,} of {metrics['delivered'].sum():,} deliveries were merged. Most of the others {why}."]


def _of_network(run: Run, plan: Plan) -> list[str]:
    metrics = run.metrics
    if len(metrics) and not metrics["present"].any():
        return ["No device was present at the end of any round."]
    if plan.served:
        return _late_updates(run)
    meant_to_arrive = run.settings["devices"] > 1 and plan.exchanges[0].copies > 0
    if metrics.empty or metrics["delivered"].any() or not meant_to_arrive:
        return []
    if not metrics["bytes_sent"].any():
        return ["No message was sent. Devices were absent, or too slow for schedule.period."]
    if not (metrics["mean_degree"] > 0).any():
        return ["Nobody was ever in range of anybody. Check the area or the trace's units, and radio.tx_power."]
    return ["Devices were in range, but no message arrived whole. The lost_ columns of metrics.csv say why."]


def _in_time(metrics: pd.DataFrame) -> float | None:
    """Of the devices that the server selected, other than itself."""
    return float(metrics["updates"].sum() / metrics["selected"].sum()) if metrics["selected"].any() else None


def _late_updates(run: Run) -> list[str]:
    metrics, settings = run.metrics, run.settings
    if (share := _in_time(metrics)) is None or share >= FEW_UPDATES:
        return []
    there = run.positions.query(f"device == {settings['server']['device']}")["round"]
    with_server = metrics["round"].isin(there)
    lost = {cause: metrics[column][with_server].sum() for cause, column in LOSSES.items()}
    lost["off"] += metrics["selected"][~with_server].sum()
    # A device that has the model and never uploads ran out of time, or left.
    lost["expired"] += metrics["selected"].sum() - metrics["updates"].sum() - sum(lost.values())
    period, routing = settings["schedule"]["period"], settings["server"]["routing"]
    ideal = metrics["bytes_on_air"].isna().all()
    closer = "a higher network.density" if ideal else "a smaller area, more devices or a higher radio.tx_power"
    advice = {
        "expired": f"ran out of time. Try schedule.period = {2 * period:g} and server.upload_delay = {1.5 * period:g}, "
        "or a smaller server.participation",
        "no-route": f"had no route to the server. Try {closer}"
        + ', or server.routing = "computed"' * (routing == "none" if ideal else routing != "computed"),
        "weak": 'were out of the server\'s range. Try server.routing = "computed"',
        "off": "had left, or the server had. Try a shorter schedule.period, or a server that stays",
    }[max(lost, key=lost.__getitem__)]
    return [f"Only {share:.0%} of the selected devices' updates arrived in time. Most of the others {advice}."]


def closing_lines(run: Run) -> list[str]:
    summary = run.summary

    def shown(name: str, form: str) -> str:
        return "not measured" if summary[name] is None else form.format(summary[name])

    density = f"density {shown('mean_density', '{:.3f}')} over {summary['rounds']} rounds"
    if "updates_in_time" in summary:
        density = f"updates in time {shown('updates_in_time', '{:.1%}')} over {summary['rounds']} rounds"
        routes = "computed routes (idealised)" if run.settings["server"]["routing"] == "computed" else ""
        density += f" on {routes}" if routes and summary["bytes_on_air"] is not None else ""
    name = title(summary["algorithm"])
    lines = [f"{name} on {summary['dataset']}: accuracy {shown('final_accuracy', '{:.2%}')}, {density}"]
    if summary["status"] == "diverged":
        lines = [f"The models diverged in round {summary['diverged_at']}. Try a smaller learning.learning_rate."]
    elif summary["algorithm"] is None:
        lines = [
            f"mean speed: {shown('mean_speed', '{:.2f} m/s')}",
            f"link duration: {shown('link_duration', '{:.1f} s')}",
            f"time between contacts: {shown('time_between_contacts', '{:.1f} s')}",
            f"devices in the largest component: {shown('mean_largest_component', '{:.1%}')}",
            f"{density}, link density {shown('mean_link_density', '{:.3f}')}, "
            f"delivery ratio {shown('mean_delivery_ratio', '{:.3f}')}",
        ]
    return [*lines, f"Results: {run.folder}"]


def _number(value: Any) -> float | None:
    return None if pd.isna(value) else value.item() if hasattr(value, "item") else value
