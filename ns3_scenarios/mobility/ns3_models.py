"""Mobility models of ns-3, run without a radio and recorded as legs."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bridge.support.errors import InputError
from ns3_scenarios.bindings.loader import load, load_ours, restart
from ns3_scenarios.bindings.preflight import check_type, factory, in_child
from ns3_scenarios.bindings.records import from_cpp, to_cpp
from ns3_scenarios.mobility.request import MAX_LEGS, PathRequest
from ns3_scenarios.trajectory import Floats, Trajectory

STREAMS_PER_DEVICE = 64
SAMPLE_SECONDS = 0.25


def random_waypoint(request: PathRequest) -> list[Floats]:
    (low, high), (width, height), pause = request.mobility.speed, request.mobility.area, request.mobility.pause
    attributes = {"MinSpeed": low, "MaxSpeed": high, "MinPause": pause, "MaxPause": pause}
    area = {"MinX": 0, "MaxX": width, "MinY": 0, "MaxY": height}
    return _record(request, "ns3::SteadyStateRandomWaypointMobilityModel", attributes | area)


def random_walk(request: PathRequest) -> list[Floats]:
    attributes = {"Mode": "Distance", "Distance": request.mobility.leg_length}
    return _record(request, "ns3::RandomWalk2dMobilityModel", attributes | _bounded(request))


def random_direction(request: PathRequest) -> list[Floats]:
    attributes = {"Pause": _constant(request.mobility.pause)}
    return _record(request, "ns3::RandomDirection2dMobilityModel", attributes | _bounded(request))


def gauss_markov(request: PathRequest) -> list[Floats]:
    mobility = request.mobility
    (low, high), (width, height), mean = mobility.speed, mobility.area, mobility.mean_speed
    # ns-3 turns at a wall once a step, so a step must be short against the area.
    step = min(1.0, min(width, height) / (4 * high))
    spread = min(mean - low, high - mean) / 4
    attributes = {
        "Bounds": f"0|{width}|0|{height}|-1|1",
        "TimeStep": f"{step:.9f}s",
        "Alpha": mobility.memory**step,
        "MeanVelocity": _constant(mean),
        "MeanDirection": f"ns3::UniformRandomVariable[Min=0|Max={2 * math.pi}]",
        "MeanPitch": _constant(0),
        "NormalVelocity": f"ns3::NormalRandomVariable[Mean=0|Variance={spread**2}]",
        "NormalDirection": "ns3::NormalRandomVariable[Mean=0|Variance=0.5]",
        "NormalPitch": "ns3::NormalRandomVariable[Mean=0|Variance=0]",
    }
    return _record(request, "ns3::GaussMarkovMobilityModel", attributes)


def group(request: PathRequest) -> list[Floats]:
    """Reference-point group mobility: a random walk around a centre that follows random waypoints.

    ns-3's HierarchicalMobilityModel is this same sum. The centres keep off the walls, so nobody leaves the area.
    """
    mobility = request.mobility
    radius = min(mobility.cluster_radius, min(mobility.area) / 4)
    inner = mobility.model_copy(update={"area": [side - 2 * radius for side in mobility.area]})
    clusters = min(mobility.clusters, request.count)
    centres = random_waypoint(replace(request, mobility=inner, count=clusters))
    # A tenth of the lowest speed adds a quarter of a percent to the mean.
    box = {"area": [2 * radius] * 2, "speed": [mobility.speed[0] / 10] * 2, "leg_length": radius}
    offsets = random_walk(replace(request, mobility=mobility.model_copy(update=box)))
    return [_sum(centres[device % clusters], offset) for device, offset in enumerate(offsets)]


def by_type_id(request: PathRequest) -> list[Floats]:
    """Any model of ns-3. It is sampled as well as recorded, since it need not move in straight lines."""
    kind, attributes = request.mobility.model, request.mobility.attributes
    _bindings()
    check_type(kind, "ns3::MobilityModel", attributes, request.setting("model"))
    later = replace(request, horizon=request.horizon + 2 * SAMPLE_SECONDS)
    what = f"{kind} with {request.setting('attributes')} = {attributes} and starts in {request.setting('area')}"
    paths = in_child(lambda: _record(later, kind, attributes, SAMPLE_SECONDS), what)
    if not all(np.isfinite(legs).all() for legs in paths):
        raise InputError(f"{what} gives positions that are not finite.")
    return [Trajectory.through("", legs[:, 0], legs[:, 1:4]).legs for legs in paths]


def _bindings() -> tuple[Any, Any]:
    return load("mobility"), load_ours("mobility", headers=["mobility/course-recorder.h"])


def _record(request: PathRequest, kind: str, attributes: Mapping[str, object], sample: float = 0.0) -> list[Floats]:
    ns3, cpp = _bindings()
    restart(ns3, request.seed, f"mobility {request.group} {kind}", 1)
    x, y = request.uniform_places().T
    starts = to_cpp(cpp.StartPosition, x=x, y=y, stream=np.arange(request.count) * STREAMS_PER_DEVICE)
    recorder = cpp.CourseRecorder(sample, MAX_LEGS)
    if not recorder.Run(factory(kind, attributes), starts, request.count, request.horizon):
        raise request.too_many_legs()
    rows = np.column_stack(list(from_cpp(recorder.changes).values()))
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    # Of several changes at one instant, the last holds.
    rows = rows[np.append((np.diff(rows[:, :2], axis=0) != 0).any(axis=1), True)]
    return np.split(rows[:, 1:], np.flatnonzero(np.diff(rows[:, 0])) + 1)


def _bounded(request: PathRequest) -> dict[str, str]:
    (low, high), (width, height) = request.mobility.speed, request.mobility.area
    return {"Bounds": f"0|{width}|0|{height}", "Speed": f"ns3::UniformRandomVariable[Min={low}|Max={high}]"}


def _constant(value: float) -> str:
    return f"ns3::ConstantRandomVariable[Constant={value}]"


def _sum(first: Floats, second: Floats) -> Floats:
    times = np.union1d(first[:, 0], second[:, 0])
    parts = [Trajectory("", legs) for legs in (first, second)]
    motion = sum(np.column_stack([part.position(times), part.legs[part.leg_at(times), 4:]]) for part in parts)
    return np.column_stack([times, motion])
