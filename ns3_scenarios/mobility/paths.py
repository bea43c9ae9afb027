"""From a model's name to its legs, and random churn on top of any of them."""

import pkgutil
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ns3_scenarios.mobility.registry import MODELS, find
from ns3_scenarios.mobility.request import MAX_LEGS, PathRequest
from ns3_scenarios.trajectory import Floats, Trajectory


def paths(request: PathRequest) -> list[Floats]:
    mobility = request.mobility
    name = f"{__package__}.{find(mobility.model).entry_point}"
    model: Callable[[PathRequest], list[Floats]] = pkgutil.resolve_name(name)
    if mobility.speed[1] > 0 or mobility.model not in MODELS:
        return model(request)
    # At speed 0 devices stand where the model starts them, so that a sweep over speeds keeps the model's density.
    moving = replace(request, mobility=mobility.model_copy(update={"speed": [1.0, 1.0]}), horizon=1.0)
    return [Trajectory.through("", [0.0], legs[:1, 1:4]).legs for legs in model(moving)]


def with_churn(trajectory: Trajectory, request: PathRequest, device: int) -> Trajectory:
    """On and off for exponential times, starting in the steady state. The device keeps moving while it is off."""
    on, off = request.mobility.mean_on, request.mobility.mean_off
    if off == 0:
        return trajectory
    if request.count * request.horizon / (on + off) > MAX_LEGS:
        raise request.too_many_legs()
    rng = request.stream("churn", device)
    entry = 0.0 if rng.random() < on / (on + off) else rng.exponential(off)
    spans = []
    while entry <= request.horizon:
        leaves = entry + rng.exponential(on)
        overlaps = np.column_stack([trajectory.spans[:, 0].clip(min=entry), trajectory.spans[:, 1].clip(max=leaves)])
        spans += overlaps[overlaps[:, 0] <= overlaps[:, 1]].tolist()
        entry = leaves + rng.exponential(off)
    return replace(trajectory, spans=np.reshape(spans, (-1, 2)))
