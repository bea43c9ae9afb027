"""One device of a closed loop: its clock, its model, and what its handlers ask for."""

import bisect
import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from bridge.contract.plan import HEADER_BYTES, MAX_MESSAGE_BYTES
from learner.models.gradient import Gradient
from learner.models.optimiser import Optimiser
from learner.protocols.message import Message, Payload, copied, size

MAX_SENDS_IN_A_LIFETIME = 1000
Vector = tuple[float, float, float]


@dataclass
class DeviceState:
    """All of a device that changes. It is what a checkpoint holds."""

    weights: Tensor
    buffers: Tensor
    memory: dict[Any, Any] = field(default_factory=dict)
    scored: Tensor | None = None
    time: float = 0.0
    """When its last handler ended, or how far the present one has got."""
    present_until: float = -math.inf
    waiting: list[tuple[str, tuple[Any, ...], int]] = field(default_factory=list)
    """Handlers that could not start yet, with their arguments and their place in a chain of answers."""
    off_at: float = math.inf
    """When its battery is spent, once that is known."""
    trainings: int = 0
    channel_busy: float = 0.0
    legs: list[tuple[float, ...]] = field(default_factory=list)
    recent_sends: list[float] = field(default_factory=list)
    recorded: dict[str, float] = field(default_factory=dict)
    at_round_ends: dict[int, tuple[Tensor, dict[str, float]]] = field(default_factory=dict)
    """Its results at the ends of rounds that a training has run past."""


class Loop(Protocol):
    """What a device needs of the event loop."""

    settings: Any
    devices: list["Device"]
    optimiser: Optimiser | None
    units: tuple[int, ...]
    cloud: int | None

    def samples(self, device: "Device") -> int: ...

    def gradient(self, device: "Device", seconds: float, factor: float) -> Gradient: ...

    def send(self, device: "Device", to: int | None, payload: Payload, total: int) -> None: ...

    def set_timer(self, device: "Device", seconds: float, name: str) -> None: ...

    def note_use(self, device: "Device", message: Message, weight: float) -> None: ...


@dataclass
class Device:
    """It checks what a handler gives it, and raises Python's own errors, whose traceback shows the user's line."""

    loop: Loop
    number: int
    group: str
    role: str
    train_time: float
    """The seconds of `learning.local_steps` steps."""
    parts: list[tuple[int, slice]]
    rng: np.random.Generator
    state: DeviceState
    started_at: float = 0.0
    """When the present handler began."""

    @property
    def samples(self) -> int:
        return self.loop.samples(self)

    def results(self) -> tuple[Tensor, dict[str, float]]:
        """A copy of the weights to score, with the buffers, and of the recorded values."""
        state = self.state
        return torch.cat([state.weights if state.scored is None else state.scored, state.buffers[0]]), dict(
            state.recorded
        )

    def results_after(self, number: int) -> tuple[Tensor, dict[str, float]]:
        """Those at the end of this round, which has just ended."""
        held = self.state.at_round_ends
        return held.pop(number) if number in held else self.results()

    def motion(self, time: float | None = None) -> tuple[Vector, Vector]:
        """The position and the velocity, by default as the present handler began."""
        legs, time = self.state.legs, self.started_at if time is None else time
        start, x, y, z, vx, vy, vz = legs[max(0, bisect.bisect_right(legs, time, key=lambda leg: leg[0]) - 1)]
        elapsed = max(0.0, time - start)
        return (x + vx * elapsed, y + vy * elapsed, z + vz * elapsed), (vx, vy, vz)

    def like_weights(self, value: object, what: str) -> Tensor:
        like = self.state.weights
        if not isinstance(value, Tensor) or value.shape != like.shape:
            got = f"one of shape {tuple(value.shape)}" if isinstance(value, Tensor) else f"a {type(value).__name__}"
            raise TypeError(f"{what} must be a flat tensor of {len(like)} values, not {got}.")
        return value.detach().to(like)

    def gradients(self, steps: int, cycles: float | None = None, factor: float = 1.0) -> Callable[[Tensor], Tensor]:
        """A function that gives the gradient on a fresh batch.

        The clock moves on by so many steps, or by so many `cycles`' training. `factor` scales the learning rate.
        """
        state, settings = self.state, self.loop.settings
        if not isinstance(steps, numbers.Integral) or steps < 0:
            raise ValueError(f"steps must be a whole number from 0 up, not {steps!r}.")
        period, cycles = settings.schedule.period, cycles or steps / settings.learning.local_steps
        end = state.time + (seconds := self.train_time * cycles)
        for number in range(int(state.time // period) + 1, math.ceil(end / period)):
            state.at_round_ends.setdefault(number, self.results())
        gradient = self.loop.gradient(self, seconds, factor)
        state.time, state.trainings = end, state.trainings + 1
        return lambda weights: gradient(weights[None])[0]

    def send(self, to: object, given: dict[str, object]) -> None:
        state, count = self.state, len(self.loop.devices)
        if to is not None and not (isinstance(to, numbers.Integral) and 0 <= int(to) < count and to != self.number):
            raise ValueError(
                f"to must be None or another device, from 0 to {count - 1}. Device {self.number} gave {to!r:.60}."
            )
        if self.loop.cloud in (self.number, -1 if to is None else to) and not self.is_wired_to(to):
            raise ValueError("The cloud has no radio, so only units can send to it, and it can send only to a unit.")
        payload = {name: copied(name, value) for name, value in given.items()}
        if (total := HEADER_BYTES + size(payload)) > MAX_MESSAGE_BYTES:
            raise ValueError(f"The message has {total:,} bytes, and the limit is {MAX_MESSAGE_BYTES:,}.")
        lifetime = self.loop.settings.schedule.expiry
        del state.recent_sends[: bisect.bisect_left(state.recent_sends, state.time - lifetime)]
        state.recent_sends.append(state.time)
        if len(state.recent_sends) > MAX_SENDS_IN_A_LIFETIME:
            raise ValueError(
                f"Device {self.number} has sent over {MAX_SENDS_IN_A_LIFETIME:,} messages within one schedule.lifetime "
                f"({lifetime:g} s), which is the limit. Do the handlers answer each other without end?"
            )
        self.loop.send(self, None if to is None else int(to), payload, total)

    def is_wired_to(self, other: Any) -> bool:
        return other is not None and "device" not in (self.role, self.loop.devices[other].role)

    def set_timer(self, seconds: Any, name: object) -> None:
        if not 0 <= (delay := _number(seconds, "A timer's seconds")) < math.inf:
            raise ValueError(f"A timer's seconds count from now, so they must be 0 or more and finite, not {delay:g}.")
        if not isinstance(name, str):
            raise TypeError(f"A timer's name must be a string, not {name!r:.60}.")
        self.loop.set_timer(self, delay, name)

    def used(self, message: object, weight: Any) -> None:
        if not isinstance(message, Message) or message._receiver != self.number:
            raise TypeError("used takes a message that this device has received.")
        self.loop.note_use(self, message, _number(weight, "The weight"))

    def record(self, name: object, value: Any) -> None:
        if not (isinstance(name, str) and name.isidentifier()):
            raise ValueError(f"{name!r:.60} cannot name a column of metrics.csv. Use letters, digits and underscores.")
        self.state.recorded[name] = _number(value, name)


def _number(value: Any, what: str) -> float:
    if not (isinstance(value, numbers.Real | np.bool_) or (isinstance(value, Tensor) and value.numel() == 1)):
        raise TypeError(f"{what} must be one number, not {value!r:.60}.")
    return float(value)
