"""What a protocol is given, and what it may do. It knows nothing of sockets, files or ns-3."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from torch import Tensor, nn

from bridge.contract.steps import Vector
from bridge.support.settings import Table
from learner.models.gradient import Gradient
from learner.protocols import mixing
from learner.protocols.batches import DeviceBatches
from learner.protocols.controls import Controls
from learner.protocols.device import Device
from learner.protocols.message import Message as Message


class Protocol:
    """What one device does. Override the handlers that you need, and keep all that changes in `memory`.

    A handler starts at its event's time, or when the device's last handler ended. Only work on data takes time.
    """

    class Settings(Table):
        """A plug-in's own settings. They are given under [plugin], and stand in `options`."""

    _device: Device
    options: Any
    """Its own settings."""
    _exchange = 0
    """With the device and its count of trainings, this names the stream of its batches."""

    def on_start(self) -> None:
        """When the device first appears."""

    def on_tick(self) -> None:
        """Once a period, at the device's own phase and slowdown."""

    def on_receive(self, message: Message) -> None:
        """For each message that has arrived whole and, with `learning.partial_merge`, each model that has in part."""

    def on_timer(self, name: str) -> None:
        """As asked by `set_timer`."""

    def on_sent(self, message: Message, acknowledged: bool) -> None:
        """When a message has left, or has expired. Only a unicast can be acknowledged."""

    def train(self, steps: int | None = None) -> None:
        """So many local steps on `weights`. The default is `learning.local_steps`, which takes one training time."""
        self._train(self.settings.learning.local_steps if steps is None else steps)

    def _train(self, steps: int, cycles: float | None = None, factor: float = 1.0) -> None:
        learning, state, optimiser = self.settings.learning, self._device.state, self._device.loop.optimiser

        def descend(gradient: Gradient) -> Tensor:
            x = state.weights[None].clone()
            for _ in range(steps):
                if optimiser:
                    optimiser.step(x, gradient(x), x)
                else:
                    x.sub_(gradient(x), alpha=learning.learning_rate * factor)
            return x[0]

        self._device.sync()
        state.weights = self._device.train(steps, descend, cycles, factor)
        self._device.sync()
        self._device.settled_weights = state.weights, state.weights._version

    def batches(
        self, steps: int | None = None, *, epochs: int | None = None, sampler: Iterable[Sequence[int]] | None = None
    ) -> DeviceBatches:
        """The device's own data as (inputs, targets), by default in `learning.local_steps` batches.

        Each takes the time of a step, in proportion to its size. A `sampler` gives lists of numbers below `samples`.
        """
        return DeviceBatches(self._device, steps, epochs, sampler)

    def evaluate(self, weights: Tensor | Message | None = None, samples: int | None = None) -> dict[str, float]:
        """The "loss" and the metrics of these weights, or of a message's model, on the device's training data.

        A sample takes a third of the time that it takes in training.
        """
        return self._device.evaluate(weights, samples)

    def gradient(self, weights: Tensor | None = None) -> Tensor:
        """The gradient on a fresh batch, by default at `weights`. It takes the time of one step."""
        at = self._device.like_weights(self.weights if weights is None else weights, "weights")
        self._device.sync()
        found = self._device.train(1, lambda gradient: gradient(at[None])[0])
        self._device.sync()
        return found

    def send(self, to: int | None = None, **payload: Any) -> None:
        """A broadcast, or a unicast to one device. Among units and cloud it is wired.

        It leaves `schedule.reaction` from now. A model that `on_tick` sends by radio waits as an algorithm's does.
        """
        self._device.sync()
        self._controls.check_payload(self._device, payload)
        self._device.send(to, payload)

    def move_to(self, x: float, y: float, z: float | None = None, speed: float | None = None) -> None:
        """From `schedule.reaction` on, go straight there and stop. By default at the same height, and at top speed."""
        self._controls.move_to(self._device, x, y, z, speed)

    def merge(self, messages: Iterable[Message]) -> None:
        """Mix the `model` of each message into `weights`, as D-PSGD does with the scenario's settings."""
        self._device.sync()
        mixing.merge_weights(self._device, list(messages))
        self._device.sync()

    def set_timer(self, seconds: float, name: str) -> None:
        """Have `on_timer(name)` called once, so many seconds from now."""
        self._device.set_timer(seconds, name)

    def used(self, message: Message, weight: float) -> None:
        """Add a row to the run's `merges`."""
        self._device.used(message, weight)

    def record(self, name: str, value: float) -> None:
        """Set this device's value of a column of `metrics.csv`, which has the mean over the devices."""
        self._device.record(name, value)

    def score(self, weights: Tensor | None) -> None:
        """From now on, score and save a copy of these weights, and not the latest merge's. None undoes that."""
        device = self._device
        device.sync()
        device.state.scored = None if weights is None else device.model(device.like_weights(weights, "weights"))

    @property
    def weights(self) -> Tensor:
        """The parameters that are trained and shared, as one flat tensor."""
        self._device.sync()
        return self._device.state.weights

    @weights.setter
    def weights(self, weights: Tensor) -> None:
        self._device.sync()
        self._device.state.weights = self._device.like_weights(weights, "self.weights")
        self._device.sync()

    @property
    def model(self) -> nn.Module:
        """The device's own module. It and `weights` are one model, and a change to either is a change to both."""
        return self._device.module

    @property
    def loss(self) -> float:
        """The mean over the batches of the last `train` or `gradient`. NaN before those, and after a loop of yours."""
        return self._device.state.loss

    @property
    def memory(self) -> dict[Any, Any]:
        return self._device.state.memory

    @property
    def rng(self) -> np.random.Generator:
        return self._device.rng

    @property
    def settings(self) -> Any:
        """The scenario's."""
        return self._device.loop.settings

    @property
    def device(self) -> int:
        return self._device.number

    @property
    def group(self) -> str:
        return self._device.group

    @property
    def role(self) -> str:
        """Whether it is a "device", a roadside "unit" or the "cloud"."""
        return self._device.role

    @property
    def units(self) -> tuple[int, ...]:
        """The numbers of all roadside units."""
        return self._device.loop.units

    @property
    def cloud(self) -> int | None:
        return self._device.loop.cloud

    @property
    def samples(self) -> int:
        """How many training samples the device holds."""
        return self._device.samples

    @property
    def time(self) -> float:
        """Seconds since the run began, on the device's clock."""
        return self._device.state.time

    @property
    def position(self) -> Vector:
        """As the handler started."""
        return self._device.motion()[0]

    @property
    def velocity(self) -> Vector:
        """As the handler started. Setting it steers the device from `schedule.reaction` on."""
        return self._device.motion()[1]

    @velocity.setter
    def velocity(self, velocity: Sequence[float]) -> None:
        self._controls.set_velocity(self._device, velocity)

    @property
    def tx_power(self) -> float:
        """In dBm. Setting it holds for the messages that are sent after that."""
        return self._controls.tx_power(self._device)

    @tx_power.setter
    def tx_power(self, power: float) -> None:
        self._controls.set_tx_power(self._device, power)

    @property
    def rate(self) -> float:
        """In Mb/s. Setting it holds for the messages that are sent after that."""
        return self._controls.rate(self._device)

    @rate.setter
    def rate(self, rate: float) -> None:
        self._controls.set_rate(self._device, rate)

    @property
    def _controls(self) -> Controls:
        controls: Controls = self._device.loop.controls
        return controls

    @property
    def channel_busy(self) -> float:
        """The share of the last whole round in which the device sent, or heard a signal from within range."""
        return self._device.state.channel_busy

    def __setattr__(self, name: str, value: Any) -> None:
        if not getattr(getattr(type(self), name, None), "fset", None):
            if name == "position":
                raise AttributeError("self.position cannot be set. Steer the device there with self.move_to.")
            raise AttributeError(
                f'self.{name} cannot be set. Keep all that changes in self.memory, as in self.memory["{name}"], '
                "so that a resumed run has it too."
            )
        super().__setattr__(name, value)
