"""A study's figures, ready for a paper. Markers and dashes tell the lines apart without colour."""

import functools
import itertools
import math
import textwrap
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import offset_copy
from numpy.typing import NDArray

from bridge.support.files import write_text
from hyperprism.analysis.estimates import MIN_SEEDS
from hyperprism.analysis.labels import choice_label, value_label
from hyperprism.analysis.measures import TO_TARGET
from hyperprism.report import drawing
from hyperprism.report.page import capitalised
from hyperprism.study import panels, tables
from hyperprism.study.panels import Page
from hyperprism.study.points import Point
from hyperprism.study.results import Study

# In inches: a column and a page of a paper with two columns, and the narrowest panel that is made unasked.
COLUMN, PAGE, NARROWEST = 3.4, 7.0, 1.7
MAX_FILES, MAX_TICKS = 12, 7
# The points by which neighbouring lines are moved apart, so that their error bars do not hide each other.
DODGE = 3.5
STYLE: Any = {
    "font.size": 9, "axes.titlesize": 9, "legend.fontsize": 8.5, "xtick.labelsize": 8.5, "ytick.labelsize": 8.5,
    "axes.spines.top": False, "axes.spines.right": False, "axes.grid": True, "grid.color": "0.9",
    "lines.linewidth": 1.1, "lines.markersize": 4, "axes.axisbelow": True,
}  # fmt: skip
LOOKS: list[dict[str, Any]] = [
    {"color": "#000000", "marker": "o", "linestyle": "-"},
    {"color": "#d55e00", "marker": "s", "linestyle": "--", "markerfacecolor": "white"},
    {"color": "#0072b2", "marker": "^", "linestyle": ":"},
    {"color": "#009e73", "marker": "D", "linestyle": "-.", "markerfacecolor": "white"},
    {"color": "#cc79a7", "marker": "v", "linestyle": (0, (7, 2))},
    {"color": "#666666", "marker": "x", "linestyle": (0, (3, 1, 1, 1, 1, 1))},
]


def draw(study: Study) -> tuple[list[Path], list[str]]:
    """The PNG files, and a notice for each figure that failed, was cut short or has a letter that no font has.

    Beside each are its PDF, and its caption as a text file.
    """
    drawn: list[Path] = []
    notices: list[str] = []
    folder = study.folder / "figures"
    for name, spec in panels.specs(study).items():
        pages = list(itertools.islice(panels.pages(study, spec), MAX_FILES + 1))
        stale = {file for kind in ("png", "pdf", "txt") for file in folder.glob(f"{name}_[0-9]*.{kind}")}
        for number, page in enumerate(pages[:MAX_FILES], 1):
            stem = name if number == 1 else f"{name}_{number}"
            *files, caption = (folder / f"{stem}.{kind}" for kind in ("png", "pdf", "txt"))
            notices += drawing.save(functools.partial(_figure, study, page), files, 220, STYLE)
            write_text(caption, _caption(study, page) + "\n")
            drawn += filter(Path.exists, files[:1])
            stale -= {*files, caption}
        for file in stale:
            file.unlink()
        if len(pages) > MAX_FILES:
            notices.append(f"The figure {name} stops after {MAX_FILES} files. Choose its runs with `only`.")
    return drawn, notices


def _grid(page: Page) -> tuple[float, int]:
    """The figure's width, and its panels in a row. Up to three short panels fill a column, and more fill a page."""
    spec, count = page.spec, len(page.panels)
    stacked = count <= 3 and count * len(page.names or ()) <= 16
    width = spec.width or (COLUMN if spec.columns == 1 or count == 1 or (stacked and not spec.columns) else PAGE)
    most = max(1, int(width / NARROWEST) if width > COLUMN + 0.2 or count > 3 else 1)
    return width, min(count, spec.columns or math.ceil(count / math.ceil(count / most)))


def _figure(study: Study, page: Page) -> Figure:
    spec, (width, columns) = page.spec, _grid(page)
    rows, letters = math.ceil(len(page.panels) / columns), 14 * width
    labels = [_wrapped(choice_label(spec.lines, value), letters) for value in page.lines] if spec.lines else []
    in_a_row = max(1, min(len(labels), int(1.25 * letters / (9 + max(map(len, labels), default=0)))))
    of_a_name = max(0.11 + 0.045 * len(page.lines), 0.28 * any("\n" in name for name in _names(page)))
    height = 1.5 if page.names is None else 0.45 + len(page.names) * of_a_name
    margins = 0.4 + 0.17 * math.ceil(len(labels) / in_a_row)
    figure = Figure(figsize=(width, rows * height + margins), layout="constrained")
    grid = list(figure.subplots(rows, columns, squeeze=False, sharex=spec.x != "time", sharey=True).flat)
    for number, (axes, (title, points)) in enumerate(zip(grid, page.panels.items(), strict=False)):
        axes.set_title(_wrapped(title, (letters - (6 if page.names is None else 14)) / columns))
        for place, value in enumerate(page.lines):
            own = [point for point in points if point.values.get(spec.lines or "") == value]
            (_curves if page.is_curve else _means)(axes, study, page, own, place)
        if not any(np.isfinite(line.get_xydata()).all(axis=1).any() for line in axes.lines):
            for note in axes.texts:
                note.remove()
            axes.text(0.5, 0.5, _why_empty(page, points), transform=axes.transAxes, ha="center", va="center")
        if number + columns >= len(page.panels):
            axes.set_xlabel(_wrapped(page.varied if page.names is None else page.measure.label, letters / columns))
            axes.tick_params(labelbottom=True)
        if number % columns == 0:
            axes.set_ylabel(_wrapped(page.measure.label if page.names is None else spec.label or "", 24))
    _scale(grid[0], page)
    for unused in grid[len(page.panels) :]:
        unused.remove()
    if labels:
        unjoined: dict[str, Any] = {} if page.names is None else {"linestyle": ""}
        handles = [Line2D([], [], **look | unjoined) for look in LOOKS[: len(labels)]]
        figure.legend(handles, labels, loc="outside upper center", ncols=in_a_row, frameon=False, handlelength=3)
    return figure


def _names(page: Page) -> list[str]:
    return [_wrapped(value_label(page.spec.x, name), 24, 2) for name in page.names or ()]


def _curves(axes: Axes, study: Study, page: Page, points: list[Point], place: int) -> None:
    name, measure, colour = study._score.name, page.measure, LOOKS[place]["color"]
    for point in points:
        scores = list(point.along_curve(name).values())
        spent = [each.mean for each in point.along_curve(page.spec.x).values()]
        across, every = np.multiply(spent, 1e-6 if page.spec.x == "bytes_on_air" else 1), max(1, len(scores) // 5)
        means = measure.scale * np.array([each.mean for each in scores])
        axes.plot(across, means, markevery=(place % every, every), **LOOKS[place])
        if scores and all(each.has_interval for each in scores):
            band = measure.scale * np.array([each.interval(measure.limits) for each in scores])
            axes.fill_between(across, band[:, 0], band[:, 1], color=colour, alpha=0.13, linewidth=0)
        elif 1 < len(point.curves) < MIN_SEEDS:
            own = [each.values or [math.nan] * len(point.curves) for each in scores]
            axes.plot(across, measure.scale * np.array(own), color=colour, linewidth=0.4, alpha=0.6)


def _means(axes: Axes, study: Study, page: Page, points: list[Point], place: int) -> None:
    x, y, names, measure, look = page.spec.x, page.spec.y, page.names, page.measure, LOOKS[place]
    aside = place - (len(page.lines) - 1) / 2
    if names is None:
        points = sorted(points, key=lambda point: point.values[x])
        spots = [float(point.values[x]) for point in points]
        moved = offset_copy(axes.transData, axes.get_figure(root=True), DODGE * aside, 0, "points")
    else:
        spots = [names.index(point.values[x]) + aside * 0.7 / len(page.lines) for point in points]
        moved, look = axes.transData, look | {"linestyle": ""}

    def plot(along: Any, values: Any, **style: Any) -> Any:
        both = (along, measure.scale * np.array(values, float))[:: 1 if names is None else -1]
        (line,) = axes.plot(*both, **style)
        line.set_transform(moved)
        return line.get_xydata()

    thin = {"color": look["color"], "linewidth": 0.7, "markersize": 3, "markeredgewidth": 0.7}
    found = [study._estimate(point, y) for point in points]
    for spot, each in zip(spots, found, strict=True):
        if each.has_interval:
            plot([spot] * 2, each.interval(measure.limits), marker="_" if names is None else "|", **thin)
        elif len(each.values) > 1:
            plot([spot] * len(each.values), each.values, linestyle="", marker=".", zorder=3, **thin)
    for point, where in zip(points, plot(spots, [each.mean for each in found], **look), strict=True):
        counted = study._counted(point, y)
        if y in TO_TARGET and point.complete and not counted:
            _mark_missed(axes, where[0 if names is None else 1], names is None, DODGE * aside, look["color"])
        elif 0 < counted < len(point.runs):
            words = f"{counted}/{len(point.runs)}"
            axes.annotate(words, tuple(where), (3, 3), xycoords=moved, textcoords="offset points", fontsize=8)


def _mark_missed(axes: Axes, spot: float, upright: bool, aside: float, colour: str) -> None:
    """At the far end of the measure's axis, beyond all that did reach the target."""
    look: Any = {"color": colour, "fontsize": 7.5, "fontstyle": "italic", "textcoords": "offset points"}
    if upright:
        axes.update_datalim([(spot, 0)], updatey=False)
        place, look = (spot, 1.0), look | {"xycoords": ("data", "axes fraction"), "ha": "center", "va": "top"}
        axes.annotate(tables.NOT_REACHED, place, (2.4 * aside, 0), rotation=90, **look)
    else:
        look |= {"xycoords": ("axes fraction", "data"), "ha": "right", "va": "center"}
        axes.annotate(tables.NOT_REACHED, (1.0, spot), (0, 0), **look)


def _why_empty(page: Page, points: list[Point]) -> str:
    if not any(point.complete for point in points):
        return "no complete run"
    missed = page.spec.y in TO_TARGET and not any(run.get("reached") for point in points for run in point.complete)
    return tables.NOT_REACHED if missed and not page.is_curve else "not measured"


def _scale(axes: Axes, page: Page) -> None:
    """The panels share their axes, so this applies to all."""
    x, measure = page.spec.x, page.measure
    if page.names is not None:
        axes.set_yticks(range(len(page.names)), _names(page))
        axes.set_ylim(len(page.names) - 0.5, -0.5)
    elif x == "bytes_on_air":
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
    elif x == "round":
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5], integer=True))
    elif not page.is_curve:
        values = sorted({float(point.values[x]) for point in page.points})
        # The scale on which the two closest values are further apart.
        if len(values) > 2 and values[0] > 0 and _closest(np.log(values)) > 1.5 * _closest(np.array(values)):
            axes.set_xscale("log")
            axes.minorticks_off()
        ticks = values[:: math.ceil(len(values) / MAX_TICKS)]
        axes.set_xticks(ticks, [f"{value:g}" for value in ticks])
        axes.set_xmargin(0.05 + 0.012 * len(page.lines) * _grid(page)[1])
        axes.autoscale(axis="x")
    # The margin around the data stays small where it passes what is possible.
    low, high = axes.get_ylim() if page.names is None else axes.get_xlim()
    least, most = measure.scale * np.array(measure.limits) + 0.02 * (high - low) * np.array([-1, 1])
    (axes.set_ylim if page.names is None else axes.set_xlim)(max(low, least), min(high, most))


def _closest(values: NDArray[np.float64]) -> float:
    return float(np.diff(values).min() / np.ptp(values))


def _caption(study: Study, page: Page) -> str:
    spread = "each seed as a thin line" if page.is_curve else "each seed as a dot"
    lines = [capitalised(f"{page.measure.label} by {page.varied}."), tables.method(study, spread)]
    lines += tables.measure_notes(study, [] if page.is_curve else [page.spec.y], page.points)
    if not page.is_curve:
        if any(0 < study._counted(each, page.spec.y) < len(each.runs) for each in page.points):
            lines += [f"A fraction gives the runs that {'reached it' if page.spec.y in TO_TARGET else 'completed'}."]
        lines += ["Lines are moved slightly apart sideways."] * (page.names is None and len(page.lines) > 1)
    return " ".join(lines)


def _wrapped(text: str, letters: float, lines: int = 3) -> str:
    return textwrap.fill(text, max(10, int(letters)), max_lines=lines, placeholder="…")
