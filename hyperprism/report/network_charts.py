"""The charts of the deliveries, the channel and the contacts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hyperprism.analysis.measures import IN_METRICS, LATENCY
from hyperprism.report import terms
from hyperprism.report.charts import COLOURS, ROUND, Axis, Chart, Curves, colour, columns, lines
from hyperprism.report.part_charts import of_parts
from hyperprism.report.sample import SampledRun, numbers


def of_network(samples: Sequence[SampledRun]) -> list[Chart]:
    charts = updates, losses, density, _present, _traffic, delivery_times, delivery_by_distance, busy_ratio
    return [chart(samples) for chart in (*charts, age_of_information)] + of_parts(samples)


def of_contacts(samples: Sequence[SampledRun]) -> list[Chart]:
    meanings = {
        "contact time": "A contact lasts while two devices are in range of each other.",
        "time between contacts": "How long two devices that have been in range take to meet again.",
    }
    return [_contacts(samples, name, meaning) for name, meaning in meanings.items()]


def updates(samples: Sequence[SampledRun]) -> Chart:
    def curves(sample: SampledRun) -> dict[str, pd.Series]:
        table = sample.metrics.set_index("round")
        return {"updates in time": 100 * table["updates"] / table["selected"]} if sample.served else {}

    note = IN_METRICS["updates_in_time"].meaning
    return Chart("Updates in time", ROUND, Axis.percent("updates in time"), lines(samples, curves), note)


def losses(samples: Sequence[SampledRun]) -> Chart:
    causes = [cause for cause in terms.CAUSES if any(sample.losses[cause] for sample in samples)]
    traces = []
    for place, sample in enumerate(samples):
        if causes and sample.receptions:
            lost, pattern = sample.losses[causes], {"shape": ["", "/", "."][place // len(COLOURS)]}
            bars = {"type": "bar", "x": numbers(100 * lost / sample.receptions), "y": causes, "name": sample.name}
            traces.append(bars | {"customdata": lost.tolist(), "marker": {"color": colour(place), "pattern": pattern}})
    note = "A message counts once for each device that it was meant for. "
    note += "A broadcast is meant for all other devices that are present." * any(not each.served for each in samples)
    note += " A server's model is meant for the devices that it selected." * any(each.served for each in samples)
    meanings = {cause: terms.CAUSES[cause] for cause in causes}
    if len(samples) == 1:
        (sample,) = samples
        note = f"{sample.losses.sum():,} of {sample.receptions:,} possible receptions were missed. {note}"
        meanings = {cause: f"{sample.losses[cause]:,} missed. {meaning}" for cause, meaning in meanings.items()}
    x, y = Axis.percent("share of possible receptions", whole=False), Axis("", layout={"autorange": "reversed"})
    return Chart("Losses by cause", x, y, traces, note, meanings, _coverage(samples, "loss_rounds"))


def density(samples: Sequence[SampledRun]) -> Chart:
    def curves(sample: SampledRun) -> dict[str, pd.Series]:
        """An upload has one receiver, so the density says nothing about a run with a server."""
        names = [] if sample.served and several else ["density", "link_density", "delivery_ratio"][sample.served :]
        shown = names if sample.has_frames else names[:1]
        return {IN_METRICS[name].words: sample.metrics.set_index("round")[name] for name in shown}

    several = len(samples) > 1
    explained = [label for sample in samples for label in list(curves(sample))[: 1 if several else None]]
    meanings = {each.words: each.meaning for each in IN_METRICS.values() if each.words in explained}
    axis = Axis(next(iter(meanings)) if len(meanings) == 1 else "share", "", ".3f", {"range": [-0.02, 1.03]})
    return Chart("Density", ROUND, axis, lines(samples, curves), "A share goes from 0 to 1.", meanings)


def _present(samples: Sequence[SampledRun]) -> Chart:
    traces = lines(samples, columns({"present": "present"})) if any(each.has_churn for each in samples) else []
    note = "Devices come and go. One that is absent at the end of a round is not scored, and not on the map."
    return Chart("Devices present", ROUND, Axis("devices", digits=",d"), traces, note)


def _traffic(samples: Sequence[SampledRun]) -> Chart:
    names = {name: IN_METRICS[name].words for name in ("bytes_sent", "bytes_on_air", "bytes_wired")}
    note = "The total size of the messages that all devices sent in a round."
    note += " On the air they also have headers, retries and further hops." * (
        len(samples) == 1 and samples[0].has_radio
    )
    return Chart("Traffic", ROUND, Axis("traffic in a round", "MB"), lines(samples, columns(names, 1e-6)), note)


def delivery_times(samples: Sequence[SampledRun]) -> Chart:
    def curves(sample: SampledRun) -> dict[str, pd.Series]:
        times = 1000 * (sample.arrivals["arrived_at"] - sample.arrivals["sent_at"])
        return {"deliveries": pd.Series(100 * shares, np.quantile(times, shares))} if len(times) else {}

    shares = np.union1d(np.linspace(0, 1, 201), 1 - np.geomspace(1e-4, 1e-2, 20))
    x, y, note = Axis("latency", "ms"), Axis.percent("deliveries by then"), LATENCY.meaning
    return Chart(
        "Delivery times", x, y, lines(samples, _with_frames(curves)), note, covers=_coverage(samples, "rounds")
    )


def delivery_by_distance(samples: Sequence[SampledRun]) -> Chart:
    names = {"message_ratio": "whole messages", "frame_ratio": "single frames"}
    traces = lines(samples, _on_radio(lambda each: _percent(each.delivery_by_distance.set_index("distance"), names)))
    note = "The share of the messages that arrived whole, over all devices at that distance from the sender, in range "
    note += "or not."
    x, y = Axis("distance", "m", ",.3~r"), Axis.percent("share received")
    return Chart("Delivery against distance", x, y, traces, note, covers=_coverage(samples, "radio_rounds"))


def busy_ratio(samples: Sequence[SampledRun]) -> Chart:
    names = {"mean": "mean over devices", "max": "the device with the busiest channel"}
    traces = lines(samples, _on_radio(lambda sample: _percent(sample.busy_ratio, names)))
    y, note = Axis.percent("share of the time", whole=False), IN_METRICS["busy_ratio"].meaning
    return Chart("Channel busy ratio", ROUND, y, traces, note, covers=_coverage(samples, "rounds"))


def age_of_information(samples: Sequence[SampledRun]) -> Chart:
    names = {"mean": "mean over devices", "90%": "90th percentile of devices", "50%": "median device"}
    curves = _with_frames(lambda each: {} if each.served else {name: each.ages[key] for key, name in names.items()})
    y, note = Axis("age", "s", ",.3~r"), "How old a device's newest message from a neighbour is, on average."
    return Chart("Age of information", ROUND, y, lines(samples, curves), note, covers=_first_rounds(samples))


def _contacts(samples: Sequence[SampledRun], name: str, meaning: str) -> Chart:
    def curves(sample: SampledRun) -> dict[str, pd.Series]:
        shares = sample.contact_distributions[name]
        return {name: 100 * pd.concat([pd.Series({0.0: 1.0}), shares])} if len(shares) else {}

    traces = lines(samples, _with_frames(curves))
    steps = [trace | {"line": trace["line"] | {"shape": "hv"}} for trace in traces]
    note = f"{meaning} Times that the run cuts off count for as long as they are known to last (Kaplan-Meier)."
    x, y = Axis(name, "s", ",.3~r"), Axis.percent("share that lasts longer")
    return Chart(name.capitalize(), x, y, steps, note, covers=_first_rounds(samples))


def _on_radio(curves: Curves) -> Curves:
    return lambda sample: curves(sample) if sample.has_radio else {}


def _with_frames(curves: Curves) -> Curves:
    return lambda sample: curves(sample) if sample.has_frames else {}


def _percent(table: pd.DataFrame, names: dict[str, str]) -> dict[str, pd.Series]:
    return {name: 100 * table[column] for column, name in names.items()}


def _coverage(samples: Sequence[SampledRun], rounds: str) -> str:
    counts = {(len(getattr(sample, rounds)), len(sample.metrics)) for sample in samples}
    if all(some == every for some, every in counts):
        return ""
    if len(counts) > 1:
        return " It covers evenly spaced rounds, not all."
    return " It covers {:,} of {:,} rounds, evenly spaced.".format(*counts.pop())


def _first_rounds(samples: Sequence[SampledRun]) -> str:
    cut = [sample.first_rounds for sample in samples if sample.first_rounds < len(sample.metrics)]
    return f" It covers only the first {min(cut):,} rounds{' or more' * (len(samples) > 1)}." if cut else ""
