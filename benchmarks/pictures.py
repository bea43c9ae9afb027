"""Figures that are drawn from the kept summaries, most of them beside published figures.

Run from the repository root: python -m benchmarks.pictures
"""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from benchmarks import paper
from benchmarks.paper import METHODS, PUBLISHED, PUBLISHED_CIFAR, REFERENCE, published_figure
from hyperprism.report import drawing
from hyperprism.study.figures import COLUMN, LOOKS, PAGE, STYLE

Dot = tuple[str, str, str, float, float]
"""The panel, the row, the marker's name, the value and the half-width of its interval."""
BEST = "best test accuracy (%)"
# The documentation of EPFL's decentralized learning simulator, for the methods of gn-lenet in their order.
EPFL = {"IID": (35.3, 44.1, 44.2), "alpha 0.1": (19.3, 20.9, 25.2)}


def draw(found: list[Dot], label: str, width: float) -> Figure:
    dots = pd.DataFrame(found, columns=["panel", "row", "marker", "value", "interval"])
    panels, rows, markers = (list(dots[name].unique()) for name in ("panel", "row", "marker"))
    columns = min(len(panels), 4 if width > COLUMN else 1)
    stacked, height = math.ceil(len(panels) / columns), 0.45 + len(rows) * (0.11 + 0.04 * len(markers))
    figure = Figure(figsize=(width, stacked * height + 0.6), layout="constrained")
    grid = list(figure.subplots(stacked, columns, squeeze=False, sharex=True, sharey=True).flat)
    handles = {}
    for axes, panel in zip(grid, panels, strict=False):
        for place, marker in enumerate(markers):
            own = dots[(dots["panel"] == panel) & (dots["marker"] == marker)]
            if own.empty:
                continue
            spots = own["row"].map(rows.index) + (place - (len(markers) - 1) / 2) * 0.7 / len(markers)
            look: dict[str, Any] = LOOKS[place] | {"linestyle": ""}
            handles[marker] = axes.errorbar(own["value"], spots, xerr=own["interval"], elinewidth=0.7, **look)[0]
        axes.set(title=panel, ylim=(len(rows) - 0.5, -0.5))
        axes.set_yticks(range(len(rows)), rows)
        axes.tick_params(labelbottom=True)
        axes.yaxis.grid(False)
        for stripe in range(0, len(rows), 2):
            axes.axhspan(stripe - 0.5, stripe + 0.5, color="0.95", linewidth=0, zorder=0)
    for unused in grid[len(panels) :]:
        unused.remove()
    figure.supxlabel(label, fontsize=9)
    if len(markers) > 1:
        figure.legend(handles.values(), handles, loc="outside upper center", ncols=len(markers), frameon=False)
    return figure


def summary(study: str) -> Iterator[dict[Any, Any]]:
    yield from pd.read_csv(REFERENCE / study / "summary.csv").to_dict("records")


def percent(row: dict[Any, Any], measure: str) -> tuple[float, float]:
    return 100 * row[measure], 100 * row[f"{measure}_ci95"]


def papers(figures: Mapping[str, Sequence[float]]) -> Iterator[Dot]:
    for condition, values in figures.items():
        yield from ((condition, name, "paper", value, 0) for name, value in zip(METHODS, values, strict=True))


def mnist(study: str, plain: str) -> Iterator[Dot]:
    """`plain` is the reading of a method whose name states none."""
    yield from papers(PUBLISHED)
    for row in summary(study):
        method, _, reading = row["method"].partition(", ")
        yield row["condition"], method, reading or plain, *percent(row, "max_accuracy")


def cifar() -> Iterator[Dot]:
    yield from papers(PUBLISHED_CIFAR)
    for study, reading in (("base", "one step"), ("radio", "radio"), ("epoch", "epoch")):
        for row in summary(f"paper-cifar-{study}"):
            method = row["method"].removesuffix(", tuned")
            if method in METHODS and row["complete"]:
                marker = reading + row["method"].removeprefix(method)
                yield row.get("condition", "base"), method, marker, *percent(row, "max_accuracy")


def gaps() -> Iterator[Dot]:
    for row in summary("paper-gaps"):
        yield "", row["reading"], "paper", published_figure(row["reading"]), 0
        yield "", row["reading"], "ours", *percent(row, "max_accuracy")


def fedhc() -> Iterator[Dot]:
    ours = paper.rounds_to_targets("fedhc-table7")["round"]
    for split, published in paper.FEDHC_TABLE_7.items():
        for method, rounds in zip(paper.FEDERATED, published[0.98], strict=True):
            yield split, method, "published", min(rounds, paper.LAST_ROUND), 0
            yield split, method, "ours", min(ours[split, method, 0.98], paper.LAST_ROUND), 0


def gn_lenet() -> Iterator[Dot]:
    for row, theirs in zip(summary("gn-lenet"), (value for split in EPFL.values() for value in split), strict=True):
        yield row["split"], row["method"], "EPFL", theirs, 0
        yield row["split"], row["method"], "ours", *percent(row, "final_accuracy")


def roadside() -> Iterator[Dot]:
    yield from (("", row["method"], "", *percent(row, "late_accuracy")) for row in summary("roadside"))


PICTURES = {
    "paper-ideal/methods": (mnist("paper-ideal", "raw"), BEST, PAGE),
    "paper-normalised/methods": (mnist("paper-normalised", "normalised"), BEST, PAGE),
    "paper-radio/methods": (mnist("paper-radio", "raw"), BEST, PAGE),
    "paper-gaps/readings": (gaps(), BEST, PAGE),
    "paper-cifar-base/methods": (cifar(), BEST, PAGE),
    "fedhc-table7/methods": (fedhc(), f"rounds to 98%, or {paper.LAST_ROUND} if it was not reached", PAGE),
    "gn-lenet/methods": (gn_lenet(), "final accuracy (%)", COLUMN),
    "roadside/methods": (roadside(), "late accuracy (%)", COLUMN),
}

if __name__ == "__main__":
    for name, (dots, label, width) in PICTURES.items():
        files = [REFERENCE / f"{name}.{kind}" for kind in ("png", "pdf")]
        for notice in drawing.save(functools.partial(draw, list(dots), label, width), files, 220, STYLE):
            print(notice)
