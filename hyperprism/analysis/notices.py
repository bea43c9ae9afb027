"""What a finished run warns of: results that would mislead, each with its cause."""

import math

import pandas as pd

from bridge.contract.plan import Plan
from hyperprism.analysis.results import Run
from hyperprism.analysis.scores import scores_of
from hyperprism.analysis.summary import updates_in_time
from hyperprism.storage.columns import LOSSES
from learner.settings import is_builtin
from ns3_scenarios.schedule.offered_load import BUSY

FEW_UPDATES = 0.8
# The loss counts as exploded above this multiple of the loss of random guessing.
EXPLODED = 10
MAX_DELIVERIES = 1_000_000
# Of the way from guessing to being always right.
NEAR_CHANCE = 0.02
MORE_CONTACTS = "a network.start at which more devices meet"


def warnings(run: Run, plan: Plan) -> list[str]:
    if run.summary["algorithm"] is None:
        return _of_network(run, plan)
    return (
        _of_network(run, plan)
        + ([] if plan.served or plan.closed_loop else _unmerged(run))
        + (_exploded(run) or _unlearned(run))
    )


def at_chance(run: Run) -> bool:
    """Whether the models end hardly better than always naming the most frequent class."""
    counts, accuracy = run.devices.filter(regex="^label_").sum(), run.summary.get("final_accuracy")
    if accuracy is None or len(counts) < 2:
        return False
    chance = counts.max() / counts.sum()
    return bool(accuracy <= chance + NEAR_CHANCE * (1 - chance))


def nothing_arrived(run: Run) -> bool:
    """Whether models were sent by radio and none was delivered."""
    return bool(run.metrics["bytes_sent"].any() and not any_arrived(run))


def any_arrived(run: Run) -> bool:
    """Whole or, under partial merge, in part."""
    return bool(run.metrics.filter(["delivered", "coordinate_delivery_ratio"]).any(axis=None))


def _unlearned(run: Run) -> list[str]:
    summary = run.summary
    if summary["status"] == "complete" and summary[f"final_{scores_of(summary)[0].name}"] is None:
        return ["No device with data was present at the end of the last round, so there is no final score."]
    advice = "Try more rounds, another learning.learning_rate, or data.normalise = true."
    return [f"The models are no better than guessing the most frequent class. {advice}"] * at_chance(run)


def _exploded(run: Run) -> list[str]:
    if not scores_of(run.summary)[0].percent:
        if (r2 := run.summary.get("final_r2")) is None or 1 - r2 <= EXPLODED**2:
            return []
        times = (1 - r2) ** 0.5
        return [f"The error has exploded: it ends at {times:.3g} times that of predicting the mean. {remedy(run)}"]
    if run.settings["learning"]["loss"] != "cross-entropy":
        return []
    losses, guessing = run.metrics["loss"].dropna(), math.log(max(2, run.devices.filter(regex="^label_").shape[1]))
    if losses.empty or losses.iloc[-1] <= EXPLODED * guessing:
        return []
    return [
        f"The loss has exploded: it ends at {losses.iloc[-1]:.3g}, and blind guessing would give {guessing:.2g}. "
        + remedy(run)
    ]


def remedy(run: Run) -> str:
    """What to try if the models have diverged."""
    if run.summary.get("attackers") and run.settings["learning"].get("aggregation") == "mean":
        return "The mean does not withstand attackers: try another learning.aggregation."
    unscaled = not (is_builtin(run.settings["data"]["dataset"]) or run.settings["data"]["normalise"])
    return f"Try a smaller learning.learning_rate{', or data.normalise = true' * unscaled}."


def _unmerged(run: Run) -> list[str]:
    """Warn if most deliveries were never merged, and find the cause from the last few rounds.

    A delivery whose merge would have come after the end of the run does not count.
    """
    metrics, schedule = run.metrics, run.settings["schedule"]
    merged = sum(len(run.reader.table("merges", number)) for number in metrics["round"])
    if 2 * merged >= metrics["delivered"].sum():
        return []
    rounds = metrics["round"].iloc[-max(2, min(10, MAX_DELIVERIES // metrics["delivered"].max())) :]
    arrivals = run.reader.read("network/deliveries", rounds).dropna(subset="arrived_at").sort_values("arrived_at")
    arrivals = arrivals.merge(run.reader.read("network/messages", rounds)[["message", "created_at"]])
    events = run.reader.read("network/events", rounds).query("kind == 'merge'")[["time", "device"]]
    arrivals = pd.merge_asof(
        arrivals,
        events,
        left_on="arrived_at",
        right_on="time",
        left_by="receiver",
        right_by="device",
        direction="forward",
    )
    old = arrivals["time"].fillna(metrics["time"].iloc[-1]) - arrivals["created_at"] > schedule["max_age"]
    judged, used = int((old | arrivals["time"].notna()).sum()), run.reader.read("merges", rounds)
    used = len(arrivals.merge(used, left_on=["message", "receiver"], right_on=["message", "device"]))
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
    # The estimate of the load cannot know what a protocol will send.
    if plan.closed_loop and (busy := run.summary.get("mean_busy_ratio") or 0) > BUSY:
        return [f"The channel was busy for {busy:.0%} of the time, which loses messages. Try a longer schedule.period."]
    meant_to_arrive = run.settings["devices"] > 1 and plan.exchanges[0].copies > 0
    if metrics.empty or any_arrived(run) or not meant_to_arrive:
        return []
    if not metrics["bytes_sent"].any():
        why = (
            "The protocol called no send of a model that was due within the run."
            if plan.closed_loop
            else "Devices were absent, or too slow for schedule.period."
        )
        only_control = "control_bytes_sent" in metrics and metrics["control_bytes_sent"].any()
        return [f"{'Only control traffic' if only_control else 'No message'} was sent. {why}"]
    if not run.reader.scenario.has_positions and not metrics[list(LOSSES.values())].any(axis=None):
        return [f"No message was sent during a contact. Try {MORE_CONTACTS}, or a shorter schedule.period."]
    if not (metrics["mean_degree"] > 0).any() and run.reader.scenario.has_positions:
        return ["Nobody was ever in range of anybody. Check the area or the trace's units, and radio.tx_power."]
    return ["Devices were in range, but no message arrived whole. The lost_ columns of metrics.csv say why."]


def _late_updates(run: Run) -> list[str]:
    metrics, settings = run.metrics, run.settings
    if (share := updates_in_time(metrics)) is None or share >= FEW_UPDATES:
        return []
    there = run.presence.query(f"device == {settings['server']['device']}")["round"]
    with_server = metrics["round"].isin(there)
    lost = {cause: metrics[column][with_server].sum() for cause, column in LOSSES.items()}
    lost["off"] += metrics["selected"][~with_server].sum()
    # A device that has the model and never uploads ran out of time, or left.
    lost["expired"] += metrics["selected"].sum() - metrics["updates"].sum() - sum(lost.values())
    period, routing = settings["schedule"]["period"], settings["server"]["routing"]
    ideal = metrics["bytes_on_air"].isna().all()
    closer = "a higher network.density" if ideal else "a smaller area, more devices or a higher radio.tx_power"
    closer = closer if run.reader.scenario.has_positions else MORE_CONTACTS
    advice = {
        "expired": f"ran out of time. Try schedule.period = {2 * period:g} and server.upload_delay = {1.5 * period:g}, "
        "or a smaller server.participation",
        "no-route": f"had no route to the server. Try {closer}"
        + ', or server.routing = "computed"' * (routing == "none" if ideal else routing != "computed"),
        "weak": 'were out of the server\'s range. Try server.routing = "computed"'
        if run.reader.scenario.has_positions
        else "lost frames, or their contact ended. Try a smaller learning.model",
        "off": "had left, or the server had. Try a shorter schedule.period, or a server that stays",
    }[max(lost, key=lost.__getitem__)]
    return [f"Only {share:.0%} of the selected devices' updates arrived in time. Most of the others {advice}."]
