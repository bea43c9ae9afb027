"""The charts of the models and their data."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from hyperprism.analysis import measures, sampling
from hyperprism.analysis.sampling import errors
from hyperprism.analysis.scores import Score, scores_of
from hyperprism.report.charts import ROUND, Axis, Chart, Trace, colour, columns, line, lines
from hyperprism.report.page import capitalised
from hyperprism.report.sample import SampledRun
from hyperprism.storage.columns import COLUMNS

MAX_OWN_COLUMNS = 8
SLICED = " Before the last round, it is estimated from a slice of the test data for each model."


def of_models(samples: Sequence[SampledRun]) -> list[Chart]:
    return [*_scores(samples), *spreads(samples), loss(samples), _powers(samples), *_own_columns(samples)]


def of_data(samples: Sequence[SampledRun]) -> list[Chart]:
    held = lines(samples, columns({"samples_held": "mean over devices"}))
    note = "How many training samples a device has collected, on average."
    return [*_splits(samples), Chart("Samples held", ROUND, Axis("samples"), held, note)]


def _scores(samples: Sequence[SampledRun]) -> list[Chart]:
    """A main score is drawn against rounds, time, bytes and energy, and any other against rounds."""
    axes = ["rounds", "time", "bytes", *["energy"] * all(sample.has_radio for sample in samples)]
    scores = [scores_of(sample.run.summary) for sample in samples]
    shown = ((score, x) for own in scores for score in own for x in axes if score == own[0] or x == "rounds")
    return [of_score(samples, score, against) for score, against in dict.fromkeys(shown)]


def of_score(samples: Sequence[SampledRun], score: Score, against: str) -> Chart:
    sent = "bytes_on_air" if all(sample.has_radio for sample in samples) else "bytes_sent"
    traffic, added = measures.IN_SUMMARY[sent], " It is added up from the start."
    axis, note = {
        "rounds": (ROUND, measures.of_score(score).meaning),
        "time": (Axis("simulated time", "s"), "Time is that of the simulation, not of the computer."),
        "bytes": (Axis(traffic.words, "MB"), traffic.meaning + added),
        "energy": (Axis("energy of all devices", "J"), measures.IN_SUMMARY["energy"].meaning + added),
    }[against]
    served = sum(sample.served for sample in samples)
    whose = "the server's model" if served == len(samples) else "the mean over devices"
    whose += ", or the server's model" * (0 < served < len(samples))
    traces, banded = [], len(samples) == 1 and score == samples[0].score and not served
    for place, sample in ((place, each) for place, each in enumerate(samples) if score in scores_of(each.run.summary)):
        table, spent = sample.metrics, sample.metrics[[sent, "energy"]].fillna(0).cumsum()
        x = {"rounds": table["round"], "time": table["time"], "bytes": spent[sent] / 1e6, "energy": spent["energy"]}
        y = score.scale * table["round"].map(measures.curve(sample.run, score.name))
        if banded:
            half = score.scale * table[f"{score.name}_std"]
            smooth = half.rolling(sampling.POOLED_ROUNDS, center=True, min_periods=1).mean()
            half = half.where(sampling.errors(table) == 0, smooth)
            traces += _band(x[against], y - half, y + half, "one standard deviation")
        traces += line(x[against], y, sample.name if len(samples) > 1 else whose.removeprefix("the "), place)
        if len(samples) == 1 and score == sample.score and (local := f"local_{score.name}") in table:
            traces += line(x[against], score.scale * table[local], "on each device's own test data", 1)
    note += f" A line is {whose}" + (", and the band is one standard deviation between them." if banded else ".")
    note += SLICED * any("accuracy_se" in sample.metrics for sample in samples)
    return Chart(capitalised(f"{score.label} against {against}"), axis, _axis(samples, score, traces), traces, note)


def _axis(samples: Sequence[SampledRun], score: Score, traces: list[Trace]) -> Axis:
    if score.percent:
        return Axis(score.label, "%", ".1f", {})
    targets = ", ".join(samples[0].run.summary.get("columns", {}).get("outputs", [])) if len(samples) == 1 else ""
    return Axis.of_error(score.label + f" of {targets:.30}" * bool(targets), traces)


def _band(x: pd.Series, low: pd.Series, high: pd.Series, name: str, opacity: str = "33") -> list[Trace]:
    look = {"fillcolor": colour(0) + opacity, "line": {"width": 0}, "mode": "lines", "hoverinfo": "skip"}
    return [
        edge | look | {"fill": fill, "showlegend": False}
        for y, fill in ((low, "none"), (high, "tonexty"))
        for edge in line(x, y, name, 0)
    ]


def spreads(samples: Sequence[SampledRun]) -> list[Chart]:
    def curves(score: Score, sample: SampledRun) -> dict[str, pd.Series]:
        if sample.served or sample.score != score:
            return {}
        best = "highest" if score.percent else "lowest"
        names = {"worst_tenth": "mean of the worst tenth", "median": "median"}
        names |= {best: "best device"} if sample.spread[best].notna().all() else {}
        return {name: score.scale * sample.spread.set_index("round")[column] for column, name in names.items()}

    note, charts = "The worst tenth is the tenth of the devices that scored worst in that round.", []
    sliced = any(errors(sample.metrics).any() for sample in samples)
    bands = " The band holds the middle half." if sliced else " The bands hold all devices, and their middle half."
    note += " A line is their mean." if len(samples) > 1 else bands
    if sliced:
        note += " Before the last round these are estimates from slices, less the spread that slices add."
    for score in dict.fromkeys(sample.score for sample in samples):
        if (traces := lines(samples, partial(curves, score))) and len(samples) == 1:
            rounds, spread = samples[0].spread["round"], score.scale * samples[0].spread
            middle = _band(rounds, spread["lower_quartile"], spread["upper_quartile"], "middle half", "44")
            whole = [] if sliced else _band(rounds, spread["lowest"], spread["highest"], "all devices", "22")
            traces = whole + middle + traces
        y = _axis(samples, score, traces)
        charts.append(Chart(f"Spread of {score.label} between devices", ROUND, y, traces, note))
    return charts


def loss(samples: Sequence[SampledRun]) -> Chart:
    """Losses of different kinds do not share an axis."""
    kinds = {Path(each.run.settings["learning"]["loss"]).name for each in samples}
    traces = lines(samples, columns({"loss": "loss"})) if len(kinds) == 1 else []
    scaled = all("output_means" in each.run.summary.get("columns", ()) for each in samples)
    note = "The function that training minimises, measured on the test data. Lower is better."
    name = kinds.pop() + " of the standardised target" * scaled
    return Chart("Loss", ROUND, Axis.of_error(name, traces), traces, note)


def _powers(samples: Sequence[SampledRun]) -> Chart:
    parts = {"power_decision": "dense layers", "power_representation": "other layers"}
    note = "The power of the mirror map by which models are merged, as a mean over devices. At 1 the merge is a plain "
    note += "average, and HyperPrism is D-PSGD." + " A line is that of the dense layers." * (len(samples) > 1)
    return Chart("HyperPrism's powers", ROUND, Axis("power"), lines(samples, columns(parts)), note)


def _own_columns(samples: Sequence[SampledRun]) -> Iterator[Chart]:
    """What an algorithm or a protocol has recorded."""
    usual = {*COLUMNS, *measures.OPTIONAL_COLUMNS}
    usual |= {score.name + end for each in samples for score in scores_of(each.run.summary) for end in ("", "_std")}
    own = dict.fromkeys(name for each in samples for name in each.metrics.select_dtypes("number") if name not in usual)
    for name in list(own)[:MAX_OWN_COLUMNS]:
        words = name.replace("_", " ")
        note = f"The method records this itself, as the column {name} of metrics.csv."
        yield Chart(f"Recorded: {words}", ROUND, Axis(words, "", ".4~g"), lines(samples, columns({name: words})), note)


def _splits(samples: Sequence[SampledRun]) -> Iterator[Chart]:
    """Runs with the same split share a chart."""
    owners: dict[tuple[tuple[int, ...], ...], list[str]] = {}
    for sample in samples:
        if len(counts := sample.run.devices.filter(regex=r"^label_\d+$").to_numpy().T):
            owners.setdefault(tuple(map(tuple, counts.tolist())), []).append(sample.name)
    for split, names in owners.items():
        shades = [[0, "rgba(31,131,196,0.03)"], [0.2, "rgba(31,131,196,0.45)"], [1, colour(0)]]
        cells = {"type": "heatmap", "name": "samples", "z": split, "zmin": 0, "colorscale": shades, "showlegend": False}
        note = "Training samples of each label on each device" + f", in {', '.join(names)}" * (len(samples) > 1)
        note += ". The fewer labels a device has, the more it must learn from others."
        yield Chart("Data split", Axis("device", "", ",d", {}), Axis("label", "", ",d", {}), [cells], note)
