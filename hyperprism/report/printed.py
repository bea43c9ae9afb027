"""A chart of the page, drawn with matplotlib for print."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hyperprism.report.charts import Chart, Trace

LINE_STYLES = {"solid": "-", "dash": "--", "dot": ":"}


def draw(axes: Axes, chart: Chart) -> None:
    axes.set_title(chart.title)
    axes.annotate(chart.covers.strip(), (1, -0.2), xycoords="axes fraction", ha="right", va="top", size=8, color="0.3")
    if not chart.traces:
        nothing(axes, "Nothing to show")
    elif chart.traces[0].get("type") == "bar":
        _bars(axes, *chart.traces)
    elif (cells := chart.traces[0]).get("type") == "heatmap":
        values = np.array(cells["z"], float)
        mesh = axes.pcolormesh(cells["x"], cells["y"], values, shading="nearest", vmin=0, rasterized=True)
        axes.figure.colorbar(mesh, label=cells["name"])
    else:
        _curves(axes, chart.traces)
    for axis, own in ((chart.x, axes.xaxis), (chart.y, axes.yaxis)):
        own.set_label_text(axis.name + f" ({axis.unit})" * bool(axis.unit))
        limits, (low, high) = axis.layout.get("range"), own.get_data_interval()
        if axis.layout.get("rangemode") == "tozero" and chart.traces and high > 0:
            limits = min(0, low), max(1.05 * high, own.get_view_interval()[1])
        axes.set(**{f"{own.axis_name}lim": limits} if limits else {})
        if axis.layout.get("type") == "log":
            axes.set_yscale("log")
        if axis.digits == ",d":
            own.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))


def nothing(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, text, transform=axes.transAxes, ha="center")


def _curves(axes: Axes, traces: list[Trace]) -> None:
    """A band is two traces, of which the second is filled down to the first."""
    for before, trace in zip([traces[0], *traces], traces, strict=False):
        x, y, look = trace["x"], trace["y"], trace["line"]
        if "fill" not in trace:
            style = "." * ("markers" in trace["mode"]) + LINE_STYLES[look["dash"]]
            steps = "steps-post" if "shape" in look else "default"
            axes.plot(x, y, style, color=look["color"], drawstyle=steps, label=trace["name"])
        elif trace["fill"] == "tonexty":
            axes.fill_between(x, before["y"], y, color=trace["fillcolor"], linewidth=0, label=trace["name"])
    axes.grid(alpha=0.3)
    if len(traces) > 1:
        axes.legend(loc="best", fontsize=9)


def _bars(axes: Axes, trace: Trace) -> None:
    labels = [f"{count:,} ({share:.1f}%)" for count, share in zip(trace["customdata"], trace["x"], strict=True)]
    axes.bar_label(axes.barh(trace["y"], trace["x"], color=trace["marker"]["color"]), labels, padding=3)
    axes.margins(x=0.35)
    axes.invert_yaxis()
    axes.figure.subplots_adjust(left=0.14)
