"""A page's charts of the models and their data."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from hyperprism.analysis.scores import Score, scores_of
from hyperprism.report import terms
from hyperprism.report.charts import ROUND, Axis, Chart, Trace, colour, columns, line, lines
from hyperprism.report.sample import SampledRun
from hyperprism.storage.columns import COLUMNS, WITH_BACKHAUL, WITH_SERVER

MAX_OWN_COLUMNS = 8


def of_models(samples: Sequence[SampledRun]) -> list[Chart]:
    return [*_scores(samples), *_spreads(samples), _loss(samples), _powers(samples), *_own_columns(samples)]


def of_data(samples: Sequence[SampledRun]) -> list[Chart]:
    held = lines(samples, columns({"samples_held": "mean over devices"}))
    note = "How many training samples a device has collected, on average."
    return [*_splits(samples), Chart("Samples held", ROUND, Axis("samples"), held, note)]


def _scores(samples: Sequence[SampledRun]) -> Iterator[Chart]:
    """A main score is drawn against rounds, time and bytes, and any other against rounds."""
    sent = "bytes_on_air" if all(sample.has_radio for sample in samples) else "bytes_sent"
    traffic, meaning = terms.OF_RUNS[sent]
    axes = {
        "rounds": (ROUND, ""),
        "time": (Axis("simulated time", "s"), "Time is that of the simulation, not of the computer."),
        "bytes": (Axis(traffic, "MB"), f"{meaning} It is added up from the start."),
    }
    scores = [scores_of(sample.run.summary) for sample in samples]
    shown = dict.fromkeys(
        (score, x) for own in scores for score in own for x in axes if score == own[0] or x == "rounds"
    )
    served = sum(sample.served for sample in samples)
    whose = "the server's model" if served == len(samples) else "the mean over devices"
    whose += ", or the server's model" * (0 < served < len(samples))
    for score, against in shown:
        traces, banded = [], len(samples) == 1 and score == scores[0][0] and not served
        for place, sample in ((place, sample) for place, sample in enumerate(samples) if score in scores[place]):
            table = sample.metrics
            x = {"rounds": table["round"], "time": table["time"], "bytes": table[sent].fillna(0).cumsum() / 1e6}
            y = score.scale * table[score.name]
            if (final := sample.run.summary.get(f"final_{score.name}")) is not None:
                # The last round is always scored, but stands in metrics.csv only if `evaluation.every` divides it.
                y.iloc[-1] = score.scale * final
            if banded:
                traces += _band(x[against], y, score.scale * table[f"{score.name}_std"])
            traces += line(x[against], y, sample.name if len(samples) > 1 else whose.removeprefix("the "), place)
        axis, note = axes[against]
        note = (note or terms.of_score(score)) + f" A line is {whose}"
        note += ", and the band is one standard deviation between them." if banded else "."
        yield Chart(f"{score.heading} against {against}", axis, Axis.of_score(score, traces), traces, note)


def _band(x: pd.Series, middle: pd.Series, half: pd.Series) -> list[Trace]:
    look = {"fillcolor": f"{colour(0)}33", "line": {"width": 0}, "mode": "lines", "hoverinfo": "skip"}
    return [
        edge | look | {"fill": fill, "showlegend": False}
        for sign, fill in ((-1, "none"), (1, "tonexty"))
        for edge in line(x, middle + sign * half, "", 0)
    ]


def _spreads(samples: Sequence[SampledRun]) -> Iterator[Chart]:
    def curves(score: Score, sample: SampledRun) -> dict[str, pd.Series]:
        if sample.served or sample.score != score:
            return {}
        best = "highest" if score.percent else "lowest"
        names = {"worst_tenth": "mean of the worst tenth", "median": "median", best: "best device"}
        return {name: score.scale * sample.spread.set_index("round")[column] for column, name in names.items()}

    note = "The worst tenth is the tenth of the devices that scored worst in that round."
    note += " A line is their mean." * (len(samples) > 1)
    for score in dict.fromkeys(sample.score for sample in samples):
        traces = lines(samples, partial(curves, score))
        yield Chart(f"Spread of {score.label} between devices", ROUND, Axis.of_score(score, traces), traces, note)


def _loss(samples: Sequence[SampledRun]) -> Chart:
    """Losses of different kinds do not share an axis."""
    kinds = {Path(each.run.settings["learning"]["loss"]).name for each in samples}
    traces = lines(samples, columns({"loss": "loss"})) if len(kinds) == 1 else []
    note = "The function that training minimises, measured on the test data. Lower is better."
    return Chart("Loss", ROUND, Axis.of_error(kinds.pop(), traces), traces, note)


def _powers(samples: Sequence[SampledRun]) -> Chart:
    parts = {"power_decision": "dense layers", "power_representation": "other layers"}
    note = "The power of the mirror map by which models are merged, as a mean over devices. At 1 the merge is a plain "
    note += "average, and HyperPrism is D-PSGD." + " A line is that of the dense layers." * (len(samples) > 1)
    return Chart("HyperPrism's powers", ROUND, Axis("power"), lines(samples, columns(parts)), note)


def _own_columns(samples: Sequence[SampledRun]) -> Iterator[Chart]:
    """What an algorithm or a protocol has recorded."""
    usual = {*COLUMNS, *WITH_SERVER, *WITH_BACKHAUL}
    usual |= {"samples_held", "power_decision", "power_representation"}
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
