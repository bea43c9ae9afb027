"""`hyperprism trace`: what was understood of a trace, in words and as a picture."""

import contextlib
import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.contract.plan import MAX_DEVICES
from bridge.support.errors import InputError, RunError
from bridge.support.input_file import some
from hyperprism.cli import contact_trace
from hyperprism.scenario import resolve
from ns3_scenarios.mobility.settings import Mobility
from ns3_scenarios.traces.contacts.recognition import HoldsContacts
from ns3_scenarios.traces.reading import Trace, read_trace
from ns3_scenarios.traces.registry import FORMATS
from ns3_scenarios.trajectory import Floats, Trajectory

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NAMED_IN_LEGEND = 10


def show(file: Path, changes: list[tuple[str, Any]], picture: Path | None) -> list[str]:
    """A file is read as contacts if it is seen to hold them, or if a setting of `[network]` is given."""
    if picture and picture.suffix not in (".png", ".pdf"):
        raise InputError(f"--plot takes a file that ends in .png or .pdf, not {picture.name}.")
    if not any(name.partition(".")[0] == "network" for name, _ in changes):
        own = [("mobility.model", "trace"), ("mobility.file", file), *changes]
        with contextlib.suppress(HoldsContacts):
            return _of_positions(resolve("adhoc50", own, network_only=True).mobility, picture)
    network = resolve("adhoc50", [("network.contacts", file), *changes], network_only=True).network
    trace = network.trace(device_limit=math.inf)
    notices = _too_many(len(trace.names), "network") + trace.notices
    if picture:
        notices += _save(functools.partial(contact_trace.picture, trace, file.name), picture)
    return _lines(contact_trace.facts(trace), picture, notices)


def _of_positions(mobility: Mobility, picture: Path | None) -> list[str]:
    file = Path(mobility.file or "")
    trace = read_trace(file, **mobility.trace_arguments(), device_limit=math.inf)
    moves = [_moves(path, trace.duration) for path in trace.trajectories]
    notices = [notice.removeprefix(str(file)).lstrip(",: ") for notice in trace.notices]
    notices += _too_many(len(moves), "mobility")
    if picture:
        notices += _draw(trace, moves, file.name, picture)
    return _lines(_facts(trace, moves), picture, notices)


def _too_many(devices: int, table: str) -> list[str]:
    notice = f"a run takes at most {MAX_DEVICES:,} devices. Choose some with {table}.max_devices."
    return [notice] * (devices > MAX_DEVICES)


def _lines(facts: dict[str, str], picture: Path | None, notices: list[str]) -> list[str]:
    lines = [f"{label:12}{text}" for label, text in (facts | {"Picture": str(picture or "")}).items() if text]
    return lines + [f"Notice: {notice}" for notice in notices]


def _moves(path: Trajectory, duration: float) -> Floats:
    """A row (seconds, x, y, z, x, y, z) for each leg during which the device is present, with its two ends."""
    end = min(duration, path.spans[-1, 1]) if duration < math.inf else 0.0
    starts = np.maximum(path.legs[:, 0], path.spans[0, 0])
    stops = np.maximum(np.minimum(np.append(path.legs[1:, 0], end), end), starts)
    seconds = np.where(path.present(starts, stops), stops - starts, 0.0)
    places = path.position(starts)
    return np.column_stack([seconds, places, places + path.legs[:, 4:] * seconds[:, None]])


def _facts(trace: Trace, moves: list[Floats]) -> dict[str, str]:
    legs = np.concatenate(moves)
    points = legs[:, 1:].reshape(-1, 3)
    low, high = points.min(0), points.max(0)
    spans = np.concatenate([path.spans for path in trace.trajectories])
    present = np.searchsorted(np.sort(spans[:, 0]), spans[:, 0], side="right")
    present -= np.searchsorted(np.sort(spans[:, 1]), spans[:, 0])
    names = [path.name for path in trace.trajectories]
    first = f"; the first appears after {_number(spans[:, 0].min())} s" * bool(spans[:, 0].min())
    ranges = [f"{axis} from {_number(a)} to {_number(b)}" for axis, a, b in zip("xyz", low, high, strict=True)]
    bounds = ", ".join(ranges if high[2] or low[2] else ranges[:2])
    return {
        "Format": f"{trace.format} ({FORMATS[trace.format].title})",
        "Columns": ", ".join(f"{role} = {title!r}" for role, title in trace.source.columns.items()),
        "Ignored": some([repr(title) for title in trace.source.ignored], 20),
        "Times": trace.source.clock,
        "Positions": (trace.coordinates == "metres" and trace.source.length_unit) or trace.coordinates,
        "Devices": f"{len(names):,} ({some(names)}), at most {present.max():,} present at once",
        "Duration": f"{_number(trace.duration)} s{first}" if trace.duration < math.inf else "no end",
        "Area": f"{_number(high[0] - low[0])} m by {_number(high[1] - low[1])} m ({bounds})",
        "Speeds": _speeds(legs),
    }


def _speeds(legs: Floats) -> str:
    seconds, metres = legs[:, 0], np.linalg.norm(legs[:, 4:] - legs[:, 1:4], axis=1)
    if not (moving := metres > 0).any():
        return "no device moves"
    speeds = metres[moving] / seconds[moving]
    median = np.quantile(speeds, 0.5, weights=seconds[moving], method="inverted_cdf")
    share = seconds[moving].sum() / seconds.sum()
    usual, top = _number(float(median)), _number(speeds.max())
    return f"median {usual} m/s and at most {top} m/s; devices move {share:.0%} of the time"


def _number(value: float) -> str:
    return f"{value:.2g}" if 0.001 <= abs(value) < 1 else f"{round(value, 1) + 0.0:,.1f}".removesuffix(".0")


def _draw(trace: Trace, moves: list[Floats], title: str, picture: Path) -> list[str]:
    from matplotlib.figure import Figure

    def make() -> Figure:
        figure = Figure(figsize=(7.5, 6), layout="constrained")
        axes = figure.subplots()
        east, north = ("east", "north") if trace.centre else ("x", "y")
        axes.set(title=f"{title}: paths from the dots", xlabel=f"{east} (m)", ylabel=f"{north} (m)")
        axes.set_aspect("equal", adjustable="datalim")
        axes.ticklabel_format(useOffset=False, style="plain")
        few, lines = len(moves) <= NAMED_IN_LEGEND, []
        # One line with gaps for each colour is drawn far sooner than one for each device.
        for colour in range(min(len(moves), NAMED_IN_LEGEND)):
            own = moves[colour::NAMED_IN_LEGEND]
            ends = np.pad(np.concatenate(own)[:, 1:], [(0, 0), (0, 3)], constant_values=np.nan).reshape(-1, 3)
            lines += axes.plot(ends[:, 0], ends[:, 1], color=f"C{colour}", linewidth=1.4 if few else 0.6)
            axes.plot(
                *np.array([legs[0, 1:3] for legs in own]).T,
                "o",
                color=f"C{colour}",
                markersize=5 if few else 3,
                zorder=3,
            )
        if few:
            figure.legend(lines, [path.name[:30] for path in trace.trajectories], loc="outside right upper")
        return figure

    return _save(make, picture)


def _save(make: Callable[[], "Figure"], picture: Path) -> list[str]:
    from hyperprism.report import drawing

    notices = drawing.save(make, [picture], 120, {"agg.path.chunksize": 2000})
    if not picture.is_file():
        raise RunError("\n".join(notices))
    return notices
