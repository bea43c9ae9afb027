"""What a chart is made of, on a page and in print. A run has the same colour and dash in all of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from hyperprism.report.sample import MAX_POINTS, SampledRun, evenly_spaced, numbers

# Okabe and Ito's, with grey for black, so that each shows on a dark page too.
COLOURS = ["#1f83c4", "#d55e00", "#009e73", "#cc79a7", "#808080", "#e69f00", "#56b4e9"]
DASHES = ["solid", "dash", "dot"]
MAX_RUNS = 20
Trace = dict[str, Any]
"""As Plotly's JSON."""
Curves = Callable[[SampledRun], Mapping[str, pd.Series]]


@dataclass(frozen=True)
class Axis:
    name: str
    unit: str = ""
    digits: str = ",.4~r"
    """How a value is written under the pointer, as a format of d3. With ",d" the ticks are whole numbers."""
    layout: dict[str, Any] = field(default_factory=lambda: {"rangemode": "tozero"})

    @classmethod
    def percent(cls, name: str, whole: bool = True) -> "Axis":
        return cls(name, "%", ".1f", {"range": [-2, 103]}) if whole else cls(name, "%", ".1f")

    @classmethod
    def of_error(cls, name: str, traces: list[Trace]) -> "Axis":
        """It is logarithmic where the values explode."""
        values = [value for trace in traces if "fill" not in trace for value in trace["y"]]
        if values and 0 < 1000 * min(values) < max(values):
            return cls(f"{name}, logarithmic", "", ".4~g", {"type": "log"})
        return cls(name, "", ".4~g")


ROUND = Axis("round", digits=",d")


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    traces: list[Trace]
    note: str
    meanings: dict[str, str] = field(default_factory=dict)
    """Of the names on an axis."""
    covers: str = ""
    """A sentence on the rounds that it is made from, if those are not all."""


def colour(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def line(x: Any, y: Any, name: str, place: int) -> list[Trace]:
    """A list with one line trace, or an empty list if nothing was measured."""
    points = np.column_stack([np.asarray(x, float), np.asarray(y, float)])
    points = evenly_spaced(points[np.isfinite(points).all(axis=1)], MAX_POINTS)
    look = {"color": colour(place), "dash": DASHES[place % len(DASHES)], "width": 2}
    trace = {"x": numbers(points[:, 0]), "y": numbers(points[:, 1]), "name": name, "line": look}
    return [trace | {"mode": "lines" if len(points) > 10 else "lines+markers"}] if len(points) else []


def lines(samples: Sequence[SampledRun], of: Curves) -> list[Trace]:
    """All of a single run's curves under their own names, or the first curve of each of several runs."""
    several, traces = len(samples) > 1, []
    for place, sample in enumerate(samples):
        for part, (name, curve) in enumerate(list(of(sample).items())[: 1 if several else None]):
            traces += line(curve.index, curve, sample.name if several else name, place + part)
    return traces


def columns(names: Mapping[str, str], scale: float = 1) -> Curves:
    """The curves of these columns of metrics.csv, where a run has them."""
    return lambda sample: {
        name: scale * sample.metrics.set_index("round")[column]
        for column, name in names.items()
        if column in sample.metrics
    }
