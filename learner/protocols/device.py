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
from learner.messaging.aggregation import aggregate
from learner.models.gradient import Gradient
from learner.models.optimiser import Optimiser
from learner.protocols.message import BUFFERS, DEGREE, READ, Message, Payload, carries_model, copied, holds_values, size
from learner.settings import Learning

MAX_SENDS_IN_A_LIFETIME = 1000
Vector = tuple[float, float, float]


@dataclass
class DeviceState:
    """All of a device that changes. It is what a checkpoint holds."""

    weights: Tensor
    buffers: Tensor
    memory: dict[Any, Any] = field(default_factory=dict)
    scored: Tensor | None = None
    """The weights that the protocol has named to be scored, with the buffers of that moment."""
    merged: Tensor | None = None
    """The weights and buffers before the latest training, for as long as nothing else has changed the weights since."""
    degree: int = 0
    """How many messages its last merge had."""
    lost_ticks: int = 0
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
    merges: bool

    def samples(self, device: "Device") -> int: ...

    def gradient(self, device: "Device", seconds: float, factor: float) -> Gradient: ...

    def send(self, device: "Device", to: int | None, payload: Payload, total: int, relayed: bool) -> None: ...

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
    _read: list[Message] = field(default_factory=list)
    _weights: dict[Message, float] = field(default_factory=dict)
    """What the present handler has read, and the weights that it has given."""
    _settled: set[Message] = field(default_factory=set)
    """Those of its messages whose buffers have been merged or passed on."""
    _has_trained: bool = False
    settled_weights: tuple[Tensor, int] | None = None
    """The weights and their version as the handler began or as `train` left them. None while it takes its own steps."""

    @property
    def samples(self) -> int:
        return self.loop.samples(self)

    def handle(self, handler: Callable[..., None], *arguments: Any) -> None:
        state, self.settled_weights = self.state, (self.state.weights, self.state.weights._version)
        self._read, self._weights, self._settled, self._has_trained = [], {}, set(), False
        token = READ.set(self._read)
        try:
            handler(*arguments)
        finally:
            READ.reset(token)
        weights, version = self.settled_weights or (state.weights, state.weights._version)
        if (self._merge_buffers() and self._has_trained) or state.weights is not weights or weights._version != version:
            state.merged = None

    def model(self, weights: Tensor) -> Tensor:
        """A copy of the weights, followed by the buffers."""
        self._merge_buffers()
        return torch.cat([weights, self.state.buffers[0]])

    def results(self) -> tuple[Tensor, dict[str, float]]:
        """The model to score, which as under an algorithm is that after the latest merge, and the recorded values."""
        state = self.state
        held = state.merged if state.scored is None else state.scored
        return self.model(state.weights) if held is None else held, dict(state.recorded)

    def _merge_buffers(self) -> bool:
        """Buffers take the mean with those of the messages that were merged, or the median under a robust rule.

        These are the messages that the handler has used or, if it names none, read. The result is whether any is new.
        """
        new = [each for each in self._weights or dict.fromkeys(self._read) if each not in self._settled]
        self._settled.update(new)
        theirs: list[Any] = [each._payload[BUFFERS] for each in new if BUFFERS in each and self._weights.get(each, 1)]
        if theirs:
            # Weights that leave nothing to the device's own model are those of a download, or of a server's mean.
            own, keeps_own = self.state.buffers[0], sum(self._weights.values()) < 1 - 1e-6
            if self.loop.settings.learning.aggregation == "mean":
                own[:] = torch.stack(theirs + [own] * keeps_own).mean(0)
            else:
                rows, median = torch.stack(theirs), Learning(aggregation="median")
                own[:] = aggregate(median, own, rows, None, rows.new_ones(len(rows)), keeps_own)[0]
        return bool(new)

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
        if self._merge_buffers() or not self._has_trained:
            state.merged, self._has_trained = self.model(state.weights), True
        self.settled_weights = None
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
        source = next((each for each in self._read if _same_values(payload, each._payload)), None)
        if carries_model(payload, len(state.weights)) and state.buffers.numel():
            # A model that is passed on keeps its own buffers.
            self._settled.update([source] if source else [])
            payload[BUFFERS] = source._payload[BUFFERS] if source else self.model(state.weights[:0])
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
        self.loop.send(
            self, None if to is None else int(to), payload | {DEGREE: state.degree}, total, source is not None
        )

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
        self.loop.note_use(self, message, weight := _number(weight, "The weight"))
        self._weights[message] = self._weights.get(message, 0.0) + weight

    def record(self, name: object, value: Any) -> None:
        if not (isinstance(name, str) and name.isidentifier()):
            raise ValueError(f"{name!r:.60} cannot name a column of metrics.csv. Use letters, digits and underscores.")
        self.state.recorded[name] = _number(value, name)


def _same_values(payload: Payload, other: Payload) -> bool:
    own, theirs = (
        [part for name, part in each.items() if holds_values(part) and name != BUFFERS] for each in (payload, other)
    )
    return len(own) == len(theirs) > 0 and all(map(torch.equal, own, theirs))


def _number(value: Any, what: str) -> float:
    if not (isinstance(value, numbers.Real | np.bool_) or (isinstance(value, Tensor) and value.numel() == 1)):
        raise TypeError(f"{what} must be one number, not {value!r:.60}.")
    return float(value)
