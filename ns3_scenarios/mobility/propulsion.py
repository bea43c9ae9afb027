"""The power that a device draws for moving."""

import itertools
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator

from ns3_scenarios.trajectory import Floats, Trajectory

# The rotary wing of Zeng, Xu and Zhang (2019): in watts, the blade profile power and the induced power in hover.
PROFILE_POWER, INDUCED_POWER = 79.86, 88.63
# In m/s, the speed of a blade's tip and the mean velocity that the rotor induces in hover.
TIP_SPEED, INDUCED_VELOCITY = 120.0, 4.03
# Half the product of the fuselage drag ratio, the air's density, the rotor's solidity and its disc's area.
DRAG = 0.5 * 0.6 * 1.225 * 0.05 * 0.503
NEWTONS = 20.0


def _checked(value: object) -> object:
    def is_amount(each: object) -> bool:
        return type(each) in (int, float) and 0 <= each <= 1e9  # type: ignore[operator]

    if value == "rotary-wing" or is_amount(value):
        return value
    points = value if isinstance(value, list) else []
    if not (points and all(isinstance(each, list) and len(each) == 2 and all(map(is_amount, each)) for each in points)):
        raise ValueError(
            'must be "rotary-wing", the watts while moving, or points [speed, watts] such as [[0, 5], [2, 40]], '
            f"not {value!r:.60}."
        )
    if any(one[0] >= other[0] for one, other in itertools.pairwise(points)):
        raise ValueError("must have its points in the order of rising speeds.")
    return value


Propulsion = Annotated[Literal["rotary-wing"] | float | list[list[float]], BeforeValidator(_checked)]


def watts(propulsion: Propulsion, velocities: Floats) -> Floats:
    """For each row of (vx, vy, vz)."""
    if isinstance(propulsion, str):
        return _rotary_wing(np.hypot(velocities[:, 0], velocities[:, 1]), velocities[:, 2].clip(0))
    speeds = np.linalg.norm(velocities, axis=1)
    if isinstance(propulsion, list):
        return np.asarray(np.interp(speeds, *np.transpose(propulsion)))
    return np.where(speeds > 0, propulsion, 0.0)


def joules(propulsion: Propulsion, path: Trajectory, start: float, end: float) -> float:
    """Between these times, for as long as the device is present."""
    first, last = path.leg_at([start, end])
    legs = path.legs[first : last + 1]
    edges = np.array([start, *legs[1:, 0], end])
    spans = path.spans[(path.spans[:, 1] > start) & (path.spans[:, 0] < end)]
    present = np.diff(edges[:, None].clip(spans[:, 0], spans[:, 1]), axis=0).sum(axis=1)
    return float(present @ watts(propulsion, legs[:, 4:]))


def _rotary_wing(speed: Floats, climb: Floats) -> Floats:
    """The paper's power in level flight, and that of lifting the weight."""
    ratio = speed**2 / (2 * INDUCED_VELOCITY**2)
    induced = INDUCED_POWER / np.sqrt(np.hypot(1, ratio) + ratio)
    return np.asarray(PROFILE_POWER * (1 + 3 * (speed / TIP_SPEED) ** 2) + induced + DRAG * speed**3 + NEWTONS * climb)
