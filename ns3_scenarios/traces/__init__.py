"""Mobility traces: ns-2, BonnMotion, SUMO FCD and CSV files become trajectories."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bridge.support.errors import InputError
from ns3_scenarios.traces import bonnmotion, fcd, leftovers, ns2, presence, table
from ns3_scenarios.traces.activity import apply_activity
from ns3_scenarios.traces.coordinates import COORDINATES, decide, project
from ns3_scenarios.traces.detect import FORMATS, detect
from ns3_scenarios.traces.samples import Samples
from ns3_scenarios.traces.selection import select
from ns3_scenarios.traces.source import Source
from ns3_scenarios.trajectory import Trajectory

__all__ = ["COORDINATES", "FORMATS", "Trace", "read_trace"]


@dataclass(frozen=True)
class Trace:
    # Named by their ids, in natural order. Time 0 is the start of the window.
    trajectories: list[Trajectory]
    # Seconds until the trace or the window ends. Infinite for a trace that only places devices.
    duration: float
    format: str
    coordinates: str
    notices: list[str]


def read_trace(
    file: Path,
    *,
    format: str = "auto",
    coordinates: str = "auto",
    activity: Path | None = None,
    ids: Sequence[str] = (),
    max_devices: int | None = None,
    start: float = 0.0,
    end: float | None = None,
    max_gap: float | None = None,
) -> Trace:
    """Read a trace, or raise InputError. The arguments are the `mobility` settings described in docs/traces.md."""
    for setting, value, valid, wanted in (
        ("format", format, format in ("auto", *FORMATS), f"auto, {', '.join(FORMATS)}"),
        ("coordinates", coordinates, coordinates in ("auto", *COORDINATES), f"auto, {', '.join(COORDINATES)}"),
        ("max_devices", max_devices, max_devices is None or max_devices >= 1, "1 or more"),
        ("start", start, 0 <= start < math.inf, "0 or more seconds"),
        ("end", end, end is None or end > start, f"a time after mobility.start ({start:g})"),
        ("max_gap", max_gap, max_gap is None or max_gap > 0, "more than 0 seconds"),
    ):
        if not valid:
            raise InputError(f"mobility.{setting} is {value!r}. It takes {wanted}.")

    source = Source(file)
    if format == "auto":
        format = detect(source)
    sampled = format in ("fcd", "csv")
    if activity and sampled:
        raise source.error(f"mobility.activity goes with an ns-2 export, but this is {format}. Remove the setting.")
    if max_gap is not None and not sampled:
        source.tell(f"mobility.max_gap has no effect, since {format} lists journeys and not samples.")

    samples = _read(source, format, coordinates)
    if not samples.rows:
        raise source.error(f"the file is empty: read as {format}, it has no device.", 1)
    coordinates = decide(source, samples, coordinates, metres_by_custom=not sampled)
    if coordinates == "degrees":
        project(source, samples)
    if format == "csv":
        leftovers.check(source, samples)
    if sampled:
        presence.mark(source, samples, max_gap)
    elif activity:
        apply_activity(Source(activity, source.notices), samples)
    elif samples.lacks_departures:
        source.tell("this looks like SUMO's export. Without mobility.activity, every vehicle is present throughout.")
    trajectories, duration = select(source, samples, ids, max_devices, start, end)
    return Trace(trajectories, duration, format, coordinates, source.notices)


def _read(source: Source, format: str, coordinates: str) -> Samples:
    match format:
        case "ns2":
            return ns2.read(source, coordinates)
        case "fcd":
            return fcd.read(source)
        case "csv":
            return table.read(source, coordinates)
        case _:
            return bonnmotion.read(source, 4 if format == "bonnmotion-3d" else 3)
