"""The path of a device that a protocol steers. It turns at once, and stays within its top speed and its area."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bridge.contract.steps import Course, Limit
from ns3_scenarios.mobility.settings import MAX_METRES
from ns3_scenarios.settings import NetworkSettings
from ns3_scenarios.trajectory import Floats, Trajectory

# A speed that was worked out to be the top speed is not counted as above it.
ROUNDING = 1e-6


@dataclass(frozen=True)
class Limits:
    top_speed: float
    low: Floats
    high: Floats
    """Two corners of the space in which the device stays."""

    @classmethod
    def of(cls, settings: NetworkSettings, group: str) -> Self:
        mobility = next(mobility for name, _, mobility in settings.members() if name == group)
        # A group's own antenna height is part of its z.
        ground = settings.of_group(group, "antenna_height", height := settings.radio.antenna_height) - height
        on_a_road = mobility.model == "static" and mobility.placement == "road" and mobility.road
        low, high = (
            ([0.0] * 2, mobility.area) if mobility.fills_area and not on_a_road else ([-math.inf] * 2, [math.inf] * 2)
        )
        speed = settings.of_group(group, "top_speed", settings.steering.top_speed)
        return cls(
            speed,
            np.array([*low, ground]).clip(-10 * MAX_METRES),
            np.array([*high, math.inf]).clip(max=10 * MAX_METRES),
        )


def turned(path: Trajectory, course: Course, limits: Limits) -> tuple[Trajectory, int, list[Limit]]:
    """The path with this course, how many of its last legs are new, and the limits that changed them."""
    start = path.position(course.time)
    # A mobility model may have taken the device a little outside.
    limits = replace(limits, low=np.minimum(limits.low, start), high=np.maximum(limits.high, start))
    legs, met = (_keeping if course.target is None else _towards)(course, start, limits)
    earlier = path.legs[: np.searchsorted(path.legs[:, 0], course.time)]
    return replace(path, legs=np.concatenate([earlier, legs])), len(legs), met


def _towards(course: Course, start: Floats, limits: Limits) -> tuple[Floats, list[Limit]]:
    """Straight to the place within the limits that is nearest to the target."""
    asked = np.array([own if given is None else given for given, own in zip(course.target or (), start, strict=True)])
    target, speed = asked.clip(limits.low, limits.high), course.speed or limits.top_speed
    met: list[Limit] = ["speed"] if speed > limits.top_speed * (1 + ROUNDING) else []
    met += ["area"] if np.abs(target - asked).max() > ROUNDING else []
    metres, speed = math.dist(start, target), min(speed, limits.top_speed)
    legs = [[course.time, *start, *((target - start) / metres * speed)]] if metres else []
    return _distinct([*legs, [course.time + metres / speed, *target, 0.0, 0.0, 0.0]]), met


def _keeping(course: Course, start: Floats, limits: Limits) -> tuple[Floats, list[Limit]]:
    """At an edge, the part of the velocity that points outwards ends."""
    velocity, met = np.array(course.velocity, float), list[Limit]()
    if (speed := math.hypot(*velocity)) > limits.top_speed:
        velocity *= limits.top_speed / speed
        met += ["speed"] if speed > limits.top_speed * (1 + ROUNDING) else []
    edge = np.where(velocity > 0, limits.high, limits.low)
    with np.errstate(over="ignore"):
        ends = np.divide(edge - start, velocity, out=np.full(3, np.inf), where=velocity != 0)
    met += ["area"] if (ends == 0).any() else []
    legs = [
        [course.time + at, *np.where(ends <= at, edge, start + velocity * at), *np.where(ends <= at, 0.0, velocity)]
        for at in sorted({0.0, *ends.tolist()} - {math.inf})
    ]
    return _distinct(legs), met


def _distinct(legs: list[list[float]]) -> Floats:
    """Without those that last no time, or never begin."""
    rows = np.array([leg for leg in legs if leg[0] < math.inf])
    return np.asarray(rows[np.append(np.diff(rows[:, 0]) > 0, True)])
