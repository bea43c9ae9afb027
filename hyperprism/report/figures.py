"""The figures of one run, as PNG and PDF."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from numpy.typing import NDArray

from hyperprism.analysis.freshness import has_parts
from hyperprism.analysis.labels import algorithm_label
from hyperprism.analysis.results import Run
from hyperprism.analysis.scores import scores_of
from hyperprism.analysis.summary import attackers, headcount, links
from hyperprism.report import drawing, learning_charts, network_charts, part_charts, printed
from hyperprism.report.charts import Chart
from hyperprism.report.maps import circle, infrastructure, outlines, roles, time_together
from hyperprism.report.sample import SampledRun, evenly_spaced

PATH_ROUNDS, PATH_DEVICES = 40, 12
MAX_PAIRS, MAX_NAMES = 3000, 100
# The total length of the links that are drawn, in widths of the map. More would only fill it with grey.
MAX_LINK_LENGTH = 500
# With a fixed height for titles, matplotlib need not lay out the ticks a second time.
STYLE = {"agg.path.chunksize": 2000, "axes.titley": 1.0, "font.size": 11.5}
Places = NDArray[np.float64]
# The charts of each figure, side by side. The maps and the graph of contacts are drawn only for print.
CHARTS: dict[str, Callable[[Sequence[SampledRun]], list[Chart]]] = {
    "density": lambda run: [network_charts.density(run), *[network_charts.updates(run)] * run[0].served],
    "delivery_times": lambda run: [network_charts.delivery_times(run)],
    "losses": lambda run: [network_charts.losses(run)],
    "contacts": network_charts.of_contacts,
    "delivery_by_distance": lambda run: [network_charts.delivery_by_distance(run)],
    "age_of_information": lambda run: [network_charts.age_of_information(run)],
    "busy_ratio": lambda run: [network_charts.busy_ratio(run)],
    "accuracy": lambda run: [learning_charts.of_score(run, run[0].score, "rounds"), learning_charts.loss(run)],
    "cost": lambda run: [learning_charts.of_score(run, run[0].score, cost) for cost in ("energy", "bytes")],
    "parts": lambda run: [chart for chart in part_charts.of_parts(run) if chart.traces] or part_charts.of_parts(run),
    "accuracy_spread": learning_charts.spreads,
}


def draw(run: Run) -> list[str]:
    """Save every figure of the run, and return the notices about them."""
    return [notice for picture in pictures_of(run) for notice in save(run, picture)]


def pictures_of(run: Run) -> list[str]:
    if run.metrics.empty:
        return []
    pictures, gossip = ["density", "topology", "paths"], "updates" not in run.metrics
    if run.devices["x"].isna().all():
        pictures = [
            "density",
            "contact_graph",
            "delivery_times",
            "losses",
            "contacts",
            *["age_of_information"] * gossip,
        ]
    elif run.metrics["bytes_on_air"].notna().any():
        pictures += ["delivery_times", "losses", "contacts", *["delivery_by_distance", "age_of_information"] * gossip]
    if run.summary.get("mean_busy_ratio") is not None:
        pictures += ["busy_ratio"]
    if run.metrics[scores_of(run.summary)[0].name].notna().any():
        pictures += [
            "accuracy",
            *["cost"] * ("delivery_times" in pictures and "paths" in pictures),
            *["accuracy_spread"] * gossip,
        ]
    return pictures + ["parts"] * (has_parts(run.reader) or "coordinate_delivery_ratio" in run.metrics)


def save(run: Run, picture: str) -> list[str]:
    name = picture.replace("accuracy", scores_of(run.summary)[0].name)
    files = [run.folder / "figures" / f"{name}.{kind}" for kind in ("png", "pdf")]
    return drawing.save(functools.partial(_figure, run, picture), files, 120, STYLE)


def _figure(run: Run, picture: str) -> Figure:
    summary, settings = run.summary, run.settings
    task = f"{algorithm_label(summary['algorithm'])} on {summary['dataset']}, " if summary["algorithm"] else ""
    figure = Figure(figsize=(8, 3.8) if picture in CHARTS else (6.4, 5.6))
    figure.subplots_adjust(left=0.11, right=0.96, bottom=0.17, top=0.84, wspace=0.28)
    caption = f"{task}{headcount(settings)}{attackers(run)}, {links(run)}, seed {settings['seed']}"
    figure.suptitle(caption, fontsize=min(11.5, 18 * 8 * figure.get_figwidth() / len(caption)), color="0.3")
    if picture in CHARTS:
        charts = CHARTS[picture]([SampledRun(run)])
        for axes, chart in zip(figure.subplots(1, len(charts), squeeze=False)[0], charts, strict=True):
            printed.draw(axes, chart)
    else:
        {"topology": topology, "paths": paths, "contact_graph": contact_graph}[picture](figure, SampledRun(run))
    return figure


def topology(figure: Figure, sample: SampledRun) -> None:
    run = sample.run
    last = int(run.metrics["round"].iloc[-1])
    places = run.reader.read("network/positions", [last]).set_index("device")[["x", "y"]]
    pairs, count = run.reader.read("network/links", [last])[["sender", "receiver"]].to_numpy(), len(run.devices)
    linked = np.zeros((count, count), bool)
    linked[pairs.min(axis=1), pairs.max(axis=1)] = True
    ends = places.reindex(range(count)).to_numpy()[np.argwhere(linked)]
    length = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1).sum()
    room = MAX_LINK_LENGTH * (places.max() - places.min()).max()
    shown = evenly_spaced(ends, int(len(ends) * room / length)) if length > room else ends
    some = f": {len(shown):,} of {len(ends):,}" if len(shown) < len(ends) else ""
    axes = _map(figure, run, f"Links at the end of round {last}{some}")
    if built := infrastructure(sample):
        _draw_infrastructure(axes, **built)
    if places.empty:
        return printed.nothing(axes, "Nobody is present")
    _segments(axes, shown, color="0.6" if len(shown) < 200 else "0.75", linewidth=0.5, zorder=1)
    dot: dict[str, Any] = {"s": min(36, 8000 / len(places)), "edgecolors": "black", "linewidths": 0.6, "zorder": 2}
    scores = run.reader.read("device_metrics", [last]).set_index("device")[sample.score.name][places.index]
    scored = scores.notna()
    axes.scatter(*places[~scored].to_numpy().T, color="white", **dot)
    hostile, server = (places[places.index.isin(roles(sample)[role])] for role in ("attacker", "server"))
    if len(hostile):
        axes.scatter(hostile["x"], hostile["y"], s=2 * dot["s"], c="C3", marker="X", zorder=3)
        axes.set_title(f"{axes.get_title()} (a cross is an attacker)")
    if sample.served:
        axes.scatter(server["x"], server["y"], s=250, c="C3", marker="*", zorder=3, label="server")
        axes.legend(loc="upper right")
    elif scored.any():
        dots = axes.scatter(places["x"][scored], places["y"][scored], c=scores[scored], **dot)
        figure.colorbar(
            dots, label=sample.score.label + ("" if scored.sum() + len(hostile) == len(places) else " (white: no data)")
        )
    return None


def paths(figure: Figure, sample: SampledRun) -> None:
    run = sample.run
    rounds = min(PATH_ROUNDS, len(run.metrics))
    end = rounds * run.settings["schedule"]["period"]
    legs = run.reader.read("network/legs", range(1, rounds + 1))
    entered = run.devices[run.devices["entry"] < end]
    axes = _map(figure, run, f"Paths in the first {end:g} s (a dot marks the start)")
    legs = legs.merge(entered[["device", "entry", "exit"]])
    times, until = legs["time"].to_numpy(), legs.groupby("device")["time"].shift(-1).fillna(end).to_numpy()
    bounds = np.stack([times, until], axis=1).clip(legs[["entry"]].to_numpy(), np.fmin(legs[["exit"]].to_numpy(), end))
    points, velocity = (legs[names].to_numpy()[:, None] for names in (["x", "y"], ["vx", "vy"]))
    moving = bounds[:, 1] > bounds[:, 0]
    segments = (points + velocity * (bounds - times[:, None]).clip(0)[..., None])[moving]
    owners = legs["device"].to_numpy()[moving]
    _segments(axes, segments, color="0.82", linewidth=0.6, zorder=1)
    axes.plot(entered["x"], entered["y"], "o", color="0.55", markersize=4 if len(entered) < 300 else 2, zorder=2)
    movers = entered[entered["device"].isin(owners[(segments[:, 0] != segments[:, 1]).any(axis=1)])]
    coloured = movers if len(movers) else entered
    for place, device in enumerate(coloured[:: max(1, -(-len(coloured) // PATH_DEVICES))].itertuples()):
        _segments(axes, segments[owners == device.device], color=f"C{place}", linewidth=1.3, zorder=3)
        axes.plot(device.x, device.y, "o", color=f"C{place}", markersize=4, zorder=3)
    for number in roles(sample)["server"]:
        server = entered[entered["device"] == number]
        _segments(axes, segments[owners == number], color="black", linewidth=2.2, zorder=4)
        axes.plot(server["x"], server["y"], "*", color="black", markersize=14, zorder=4, label="server")
        axes.legend(loc="upper right")


def contact_graph(figure: Figure, sample: SampledRun) -> None:
    seconds, places = time_together(sample), circle(sample)
    pairs = np.argwhere(np.triu(seconds))
    shown = pairs[np.argsort(seconds[tuple(pairs.T)], kind="stable")][-MAX_PAIRS:]
    some = f": the top {len(shown):,} of {len(pairs):,}" if len(shown) < len(pairs) else ""
    figure.subplots_adjust(left=0.02, right=0.96, bottom=0.03, top=0.88)
    axes = figure.subplots()
    axes.set(title=f"Pairs that met in the run{some}", xlim=(-1.25, 1.25), ylim=(-1.25, 1.25), aspect="equal")
    axes.set_axis_off()
    if len(shown):
        times = seconds[tuple(shown.T)]
        scale = LogNorm(min(times.min() / 2, times.max() / 10), times.max())
        # Straight lines between near devices would hide along the circle, so they bend inwards.
        along = np.linspace(0, 1, 17)[:, None]
        arcs = ((1 - along) * places[shown[:, :1]] + along * places[shown[:, 1:]]) * (1 - along * (1 - along))
        lines = LineCollection(list(arcs), array=times, cmap="Blues", norm=scale, linewidths=1)
        bar = figure.colorbar(axes.add_collection(lines), label="time in contact (s)", shrink=0.8, format="{x:,g}")
        bar.ax.yaxis.set_minor_formatter("")
    axes.scatter(places[:, 0], places[:, 1], s=min(30, 2000 / len(places)), color="0.2", zorder=3)
    for name, (x, y) in zip(sample.run.devices["name"], places, strict=True) if len(places) <= MAX_NAMES else ():
        look: dict[str, Any] = {
            "rotation": np.degrees(np.arctan(y / x)) if x else 90,
            "ha": "right" if x < 0 else "left",
        }
        axes.text(1.05 * x, 1.05 * y, name[:10], va="center", rotation_mode="anchor", fontsize=7, **look)


def _draw_infrastructure(axes: Axes, units: Places, cloud: Places, wires: Places, cover: Places) -> None:
    if len(cover):
        axes.plot(*cover.T, "o", color="#f6c28b", markersize=5, zorder=0.5, label="in range of a unit")
    _segments(axes, wires, color="#b3400a", linewidth=1, linestyle="--", zorder=2.5, label="backhaul")
    for places, marker, label in ((units, "^", "unit"), (cloud, "s", "cloud")):
        if len(places):
            axes.plot(*places.T, marker, color="#b3400a", markeredgecolor="black", markersize=10, zorder=4, label=label)
    axes.figure.legend(loc="lower center", ncols=4, fontsize=8, frameon=False)
    axes.figure.subplots_adjust(bottom=0.15)


def _segments(axes: Axes, ends: Places, **style: Any) -> None:
    """`ends` has the shape (segments, 2, 2). One line with gaps is much faster to draw than a LineCollection."""
    axes.plot(*np.pad(ends, [(0, 0), (0, 1), (0, 0)], constant_values=np.nan).reshape(-1, 2).T, **style)


def _map(figure: Figure, run: Run, title: str) -> Axes:
    figure.subplots_adjust(left=0.13, bottom=0.1, top=0.88)
    axes = figure.subplots()
    axes.set(title=title, xlabel="x (m)", ylabel="y (m)")
    axes.set_aspect("equal", adjustable="datalim")
    axes.ticklabel_format(useOffset=False, style="plain")
    axes.locator_params(nbins=6)
    # Coordinates such as UTM's are too long to stand level.
    if run.devices["y"].abs().max() >= 10_000:
        axes.locator_params("y", nbins=4)
        for label in axes.get_yticklabels():
            label.set(rotation=90, verticalalignment="center")
    if rings := outlines(run):
        shape = Path.make_compound_path(*(Path(ring, closed=True) for ring in rings))
        # As an artist it leaves the limits to the devices.
        axes.add_artist(PathPatch(shape, facecolor="#e3d5c3", edgecolor="#a8957c", linewidth=0.4, zorder=0))
    return axes
