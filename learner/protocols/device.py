"""One device of a closed loop: its clock, its model, and what its handlers ask for."""

import bisect
import contextlib
import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from bridge.contract.steps import Vector
from bridge.support import seeds
from learner.generators import global_generators
from learner.messaging.buffers import merged_buffers
from learner.messaging.inbox import Inbox
from learner.models.gradient import Gradient
from learner.models.optimiser import Optimiser
from learner.protocols.coding import Coding
from learner.protocols.message import (
    BUFFERS,
    DEGREE,
    READ,
    SEGMENT,
    Message,
    Payload,
    carries_model,
    copied,
    holds_values,
)
from learner.protocols.module import DeviceModule

MAX_SENDS_IN_A_LIFETIME = 1000
# A backward pass counts as two forward passes.
PASSES_IN_A_STEP = 3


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
    models_sent: int = 0
    lost_ticks: int = 0
    time: float = 0.0
    """When its last handler ended, or how far the present one has got."""
    present_until: float = -math.inf
    waiting: list[tuple[str, tuple[Any, ...], int]] = field(default_factory=list)
    """Handlers that could not start yet, with their arguments and their place in a chain of answers."""
    off_at: float = math.inf
    """When its battery is spent, once that is known."""
    trainings: int = 0
    loss: float = math.nan
    """The mean over the batches of its last training."""
    seedings: int = 0
    """How often the global generators have been seeded for its handlers."""
    channel_busy: float = 0.0
    legs: list[tuple[float, ...]] = field(default_factory=list)
    recent_sends: list[float] = field(default_factory=list)
    recorded: dict[str, float] = field(default_factory=dict)
    at_round_ends: dict[int, tuple[Tensor, dict[str, float]]] = field(default_factory=dict)
    """Its results at the ends of rounds that a training has run past."""


class Loop(Protocol):
    """What a device needs of the event loop."""

    settings: Any
    workload: Any
    controls: Any
    coding: Coding
    devices: list["Device"]
    optimiser: Optimiser | None
    units: tuple[int, ...]
    cloud: int | None
    merges: bool

    def samples(self, device: "Device") -> int: ...

    def begin_training(self, device: "Device", **options: Any) -> Gradient: ...

    def charge(self, device: "Device", began: float, seconds: float) -> None: ...

    def train(self, device: "Device", seconds: float, factor: float, work: Callable[[Gradient], Tensor]) -> Tensor: ...

    def send(
        self, device: "Device", to: int | None, payload: Payload, segment: int, rounded: bool, relayed: bool
    ) -> None: ...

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
    window: tuple[float, ...] = ()
    """In `on_tick`: the latest time for the cycle's model to leave, and the share of the wait that it has drawn."""
    chain: int = 0
    """The present handler's place in a chain of answers."""
    _read: list[Message] = field(default_factory=list)
    _weights: dict[Message, float] = field(default_factory=dict)
    """What the present handler has read, and the weights that it has given."""
    _settled: set[Message] = field(default_factory=set)
    """Those of its messages whose buffers have been merged or passed on."""
    _has_trained: bool = False
    settled_weights: tuple[Tensor, int] | None = None
    """The weights and their version as the handler began or as `train` left them. None while it takes its own steps."""
    losses: list[Tensor] = field(default_factory=list)
    """Of the batches of the present training."""
    objects: dict[Any, Any] = field(default_factory=dict)
    """Those with a state_dict that `on_start` has put into its memory."""
    _module: DeviceModule | None = None
    _uses_module: bool = False
    """Whether the present handler has asked for it."""
    _seeded: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)

    @property
    def samples(self) -> int:
        return self.loop.samples(self)

    def handle(self, handler: Callable[..., Any], *arguments: Any) -> Any:
        state, self.settled_weights = self.state, (self.state.weights, self.state.weights._version)
        self._read, self._weights, self._settled, self._has_trained = [], {}, set(), False
        token = READ.set(self._read)
        try:
            result = handler(*arguments)
            if self._module and self._uses_module:
                self.sync()
                self._module.end_handler()
        finally:
            READ.reset(token)
            if self._uses_module:
                self._uses_module = False
                self._seeded.close()
        weights, version = self.settled_weights or (state.weights, state.weights._version)
        if (self._merge_buffers() and self._has_trained) or state.weights is not weights or weights._version != version:
            state.merged = None
        return result

    @property
    def module(self) -> torch.nn.Module:
        self._module = self._module or DeviceModule(self.loop.workload.model, self.state.weights, self.state.buffers)
        if not self._uses_module:
            self._uses_module = True
            self._seed_afresh()
        self.sync()
        return self._module.module

    def sync(self) -> None:
        """Carry changes between the flat tensors and the module, if the protocol has asked for one."""
        if self._module:
            self.state.weights = self._module.sync(self.state.weights, self.state.buffers)

    def seed_generators(self, purpose: str, *keys: int) -> None:
        """Code that uses the module may draw from the global generators, as dropout does."""
        self._seeded.close()
        seed = seeds.derive(self.loop.settings.seed, purpose, *keys)
        self._seeded.enter_context(global_generators(seed, self.state.weights.device))

    def _seed_afresh(self) -> None:
        self.state.seedings += 1
        self.seed_generators("handler", self.number, self.state.seedings)

    def save(self) -> dict[str, Any]:
        self.sync()
        memory = dict(self.state.memory)
        objects = [name for name, each in self.objects.items() if memory.get(name) is each]
        memory |= {name: memory[name].state_dict() for name in objects}
        return vars(self.state) | {"memory": memory, "objects": objects, "module": self._module and self._module.save()}

    def restore(self, saved: dict[str, Any]) -> None:
        """`objects` must have been made again."""
        objects, module = saved.pop("objects", []), saved.pop("module", None)
        self.state = state = DeviceState(**saved)
        for name in objects:
            self.objects[name].load_state_dict(state.memory[name])
            state.memory[name] = self.objects[name]
        if module:
            self._module = self._module or DeviceModule(self.loop.workload.model, state.weights, state.buffers)
            self._module.restore(module, state.weights, state.buffers)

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
        if not (self._weights or self._read):
            return False
        new = [each for each in self._weights or dict.fromkeys(self._read) if each not in self._settled]
        self._settled.update(new)
        if theirs := [each for each in new if BUFFERS in each._payload and self._weights.get(each, 1)]:
            # Weights that leave nothing to the device's own model are those of a download, or of a server's mean.
            keeps_own = sum(weight * each.share for each, weight in self._weights.items()) < 1 - 1e-6
            inbox = self.inbox(theirs, BUFFERS)
            cut = self.loop.coding.coverage(theirs, True) if all(SEGMENT in each for each in theirs) else None
            own = self.state.buffers[:, : self.loop.workload.model.shared_buffers]
            own[:] = merged_buffers(own, inbox, inbox.store, inbox.slots, cut, keeps_own)
        return bool(new)

    def inbox(self, messages: list[Message], name: str, degree: int = 0) -> Inbox:
        """This part of the messages, as an algorithm would get it. `degree` is the least that a sender counts with."""
        like, learning = self.state.weights, self.loop.settings.learning
        places = torch.arange(len(messages), device=like.device)
        # Stacking copies them, which reading them by name would do once more.
        parts: list[Any] = [each._payload[name] for each in messages]
        degrees: list[Any] = [each._payload[DEGREE] for each in messages]
        return Inbox(
            counts=places.new_tensor([len(messages)]),
            acknowledged=places.new_zeros(1),
            receivers=torch.zeros_like(places),
            senders=places.new_tensor([each.sender for each in messages]),
            ages=like.new_tensor([self.state.time - each.created_at for each in messages], dtype=torch.float64),
            degrees=places.new_tensor([max(degree, each) for each in degrees]),
            rx_power=like.new_tensor([each.rx_power for each in messages], dtype=torch.float64),
            store=torch.stack(parts) if parts else like.new_empty(0, len(like)),
            slots=places,
            _robust=None if learning.aggregation == "mean" else learning,
        )

    def results_after(self, number: int) -> tuple[Tensor, dict[str, float]]:
        """Those at the end of this round, which has just ended."""
        held = self.state.at_round_ends
        return held.pop(number) if number in held else self.results()

    def motion(self, time: float | None = None) -> tuple[Vector, Vector]:
        """The position and the velocity, by default as the present handler began."""
        legs, time = self.state.legs, self.started_at if time is None else time
        if not legs:
            raise ValueError('self.position and self.velocity are unknown: network.kind = "contacts" has no positions.')
        start, x, y, z, vx, vy, vz = legs[max(0, bisect.bisect_right(legs, time, key=lambda leg: leg[0]) - 1)]
        elapsed = max(0.0, time - start)
        return (x + vx * elapsed, y + vy * elapsed, z + vz * elapsed), (vx, vy, vz)

    def like_weights(self, value: object, what: str) -> Tensor:
        like = self.state.weights
        if not isinstance(value, Tensor) or value.shape != like.shape:
            got = f"one of shape {tuple(value.shape)}" if isinstance(value, Tensor) else f"a {type(value).__name__}"
            raise TypeError(f"{what} must be a flat tensor of {len(like)} values, not {got}.")
        return value.detach().to(like)

    def train(
        self, steps: int, work: Callable[[Gradient], Tensor], cycles: float | None = None, factor: float = 1.0
    ) -> Tensor:
        """The result of `work`, which takes gradients on fresh batches. It may touch only this device's state.

        The clock moves on by so many steps, or by so many `cycles`' training. `factor` scales the learning rate.
        """
        state, settings = self.state, self.loop.settings
        if not isinstance(steps, numbers.Integral) or steps < 0:
            raise ValueError(f"steps must be a whole number from 0 up, not {steps!r}.")
        seconds = self.train_time * (cycles or steps / settings.learning.local_steps)
        self._keep_merged()
        self._keep_results_until(state.time + seconds)
        # Other devices' handlers run while this one waits, and they need the generators.
        self._seeded.close()
        result = self.loop.train(self, seconds, factor, work)
        if self._uses_module:
            self._seed_afresh()
        if self.losses:
            state.loss, self.losses = float(sum(self.losses)) / len(self.losses), []
        return result

    def begin_own_training(self, by_epoch: bool) -> Gradient:
        """For the batches of a loop of the protocol's own, whose loss we cannot see."""
        _ = self.module
        self._keep_merged()
        self.sync()
        self.state.loss = math.nan
        return self.loop.begin_training(self, epochs=by_epoch)

    def compute_until(self, time: float, began: float) -> None:
        """Move the clock on, and charge the round in which the work `began` for it."""
        self.loop.charge(self, began, time - self.state.time)
        self.wait_until(time)

    def wait_until(self, time: float) -> None:
        self.sync()
        self._keep_results_until(time)
        self.state.time = time

    def evaluate(self, what: object, count: object) -> dict[str, float]:
        state, workload, learning = self.state, self.loop.workload, self.loop.settings.learning
        if not (count is None or (isinstance(count, numbers.Integral) and int(count) > 0)):
            raise ValueError(f"samples must be a whole number from 1 up, not {count!r}.")
        self.sync()
        if isinstance(what, Message):
            if what.share < 1 or "model" not in what:
                raise ValueError("evaluate needs a message with a whole model, as from self.send(model=self.weights).")
            theirs = what._payload.get(BUFFERS, state.weights[:0])
            weights = self.like_weights(what._payload["model"], "The message's model")
            row = torch.cat([weights, theirs, state.buffers[0, theirs.numel() :]])  # type: ignore[list-item, union-attr]
        else:
            row = torch.cat([state.weights if what is None else self.like_weights(what, "weights"), state.buffers[0]])
        if not len(held := workload.samples[self.number]):
            return dict.fromkeys(["loss", *workload.task.metrics], math.nan)
        # The same few samples for all models, so that they can be compared.
        held = held if count is None else seeds.stream(0, "evaluation", self.number).permutation(held)[:count]
        cycles = len(held) / learning.batch_size / learning.local_steps / PASSES_IN_A_STEP
        self.compute_until(state.time + self.train_time * cycles, state.time)
        return dict(workload.evaluate(row, held))

    def _keep_merged(self) -> None:
        """A training is about to change the model, and what is scored is the model before it."""
        if self._merge_buffers() or not self._has_trained:
            self.state.merged, self._has_trained = self.model(self.state.weights), True
        self.settled_weights = None

    def _keep_results_until(self, end: float) -> None:
        state, period = self.state, self.loop.settings.schedule.period
        for number in range(int(state.time // period) + 1, math.ceil(end / period)):
            state.at_round_ends.setdefault(number, self.results())

    def send(self, to: object, given: dict[str, object], rounded: bool = False) -> None:
        """`rounded` says that the model has been compressed already."""
        state, count = self.state, len(self.loop.devices)
        if to is not None and not (isinstance(to, numbers.Integral) and 0 <= int(to) < count and to != self.number):
            raise ValueError(
                f"to must be None or another device, from 0 to {count - 1}. Device {self.number} gave {to!r:.60}."
            )
        if self.loop.cloud in (self.number, -1 if to is None else to) and not self.is_wired_to(to):
            raise ValueError("The cloud has no radio, so only units can send to it, and it can send only to a unit.")
        payload = {name: copied(name, value) for name, value in given.items()}
        source = next((each for each in self._read if each.share == 1 and _same_values(payload, each._payload)), None)
        if carries_model(payload, len(state.weights)) and (shared := self.loop.workload.model.shared_buffers):
            # A model that is passed on keeps its own buffers.
            self._settled.update([source] if source else [])
            payload[BUFFERS] = source._payload[BUFFERS] if source else self.model(state.weights[:0])[:shared]
        segment = self.loop.coding.segment(self.number, state.models_sent)
        state.models_sent += "model" in payload
        lifetime = self.loop.settings.schedule.expiry
        del state.recent_sends[: bisect.bisect_left(state.recent_sends, state.time - lifetime)]
        state.recent_sends.append(state.time)
        if len(state.recent_sends) > MAX_SENDS_IN_A_LIFETIME:
            raise ValueError(
                f"Device {self.number} has sent over {MAX_SENDS_IN_A_LIFETIME:,} messages within one schedule.lifetime "
                f"({lifetime:g} s), which is the limit. Do the handlers answer each other without end?"
            )
        self.loop.send(self, None if to is None else int(to), payload, segment, rounded, source is not None)

    def is_wired_to(self, other: Any) -> bool:
        return other is not None and "device" not in (self.role, self.loop.devices[other].role)

    def set_timer(self, seconds: Any, name: object) -> None:
        if not 0 <= (delay := number_of(seconds, "A timer's seconds")) < math.inf:
            raise ValueError(f"A timer's seconds count from now, so they must be 0 or more and finite, not {delay:g}.")
        if not isinstance(name, str):
            raise TypeError(f"A timer's name must be a string, not {name!r:.60}.")
        self.loop.set_timer(self, delay, name)

    def used(self, message: object, weight: Any) -> None:
        if not isinstance(message, Message) or message._receiver != self.number:
            raise TypeError("used takes a message that this device has received.")
        self.loop.note_use(self, message, weight := number_of(weight, "The weight"))
        self._weights[message] = self._weights.get(message, 0.0) + weight

    def record(self, name: object, value: Any) -> None:
        if not (isinstance(name, str) and name.isidentifier()):
            raise ValueError(f"{name!r:.60} cannot name a column of metrics.csv. Use letters, digits and underscores.")
        self.state.recorded[name] = number_of(value, name)


def has_state_dict(value: object) -> bool:
    return hasattr(value, "state_dict") and hasattr(value, "load_state_dict")


def _same_values(payload: Payload, other: Payload) -> bool:
    own, theirs = (
        [part for name, part in each.items() if holds_values(part) and name != BUFFERS] for each in (payload, other)
    )
    return len(own) == len(theirs) > 0 and all(map(torch.equal, own, theirs))


def number_of(value: Any, what: str) -> float:
    if isinstance(value, (float, numbers.Real, np.bool_)):
        return float(value)
    if isinstance(value, Tensor | np.ndarray) and math.prod(value.shape) == 1:
        return float(value.item())
    raise TypeError(f"{what} must be one number, not {value!r:.60}.")
