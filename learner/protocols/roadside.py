"""What federated learning over roadside units has in common: finding a unit, and getting models to and from it."""

from collections.abc import Iterable
from typing import Any

from torch import Tensor

from bridge.contract.plan import UP
from learner.protocols.base import Message, Protocol

# A unit counts as near for so many of its beacons after the last one that was heard.
NEAR_FOR = 2.0


class RoadsideLearning(Protocol):
    """A vehicle trains once for each tick, and only with a unit at hand:

    after a tick, on a unit's beacon:   ask for the unit's model, unless it has that one already
    with that model:                    train, wait at random, and send the update to the strongest unit that is near
    until a unit has acknowledged it:   send it again after each beacon, to whichever unit is near by then

    A unit answers all who have asked with one broadcast. A model is known by its `origin`, the server that made it, and
    its `version` there. Subclasses say what a vehicle uploads, and what the units and the cloud do with it.
    """

    # So a vehicle draws the batches that it would draw under fedavg.
    _exchange = UP

    def upload(self, downloaded: Tensor) -> Tensor:
        """What a vehicle sends, once it has trained from this model."""
        return self.weights

    def take_update(self, message: Message) -> None:
        """At a unit, for each update from a vehicle. It has `update`, `samples`, `version`, `vehicle` and `serial`."""
        raise NotImplementedError

    def take_wired(self, message: Message) -> None:
        raise NotImplementedError

    def on_start(self) -> None:
        # All begin with the same model.
        self.memory.update(origin=-1, version=0, planned={})
        if self.role == "device":
            self.memory.update(model=self.weights.clone(), heard={}, due=None, pending=None, serial=0, sending=False)
            self.score(self.weights)
        else:
            self.memory["serials"] = {}
        if self.role == "unit":
            self.plan("beacon", self.settings.roadside.beacon * self.rng.random())

    def on_tick(self) -> None:
        if self.role == "device" and self.samples:
            self.memory["due"] = self.time

    def on_receive(self, message: Message) -> None:
        if message.wired:
            self.take_wired(message)
        elif self.role == "device":
            self._hear_unit(message)
        elif "update" in message:
            self.take_update(message)
        elif message.to is not None:
            self.plan("model", self.settings.roadside.beacon / 10)

    def on_timer(self, name: str) -> None:
        memory = self.memory
        del memory["planned"][name]
        if name == "beacon":
            self.send(origin=memory["origin"], version=memory["version"])
            # Units that cannot hear each other would otherwise collide again and again.
            self.plan("beacon", self.settings.roadside.beacon * self.rng.uniform(0.9, 1.1))
        elif name == "model":
            self.send(model=self.weights, origin=memory["origin"], version=memory["version"])
        elif name == "ask" and memory["due"] is not None and (unit := self._nearest_unit()) is not None:
            self.send(unit)
        elif name == "upload" and (unit := self._nearest_unit()) is not None:
            memory["sending"] = True
            self.send(unit, **memory["pending"])

    def on_sent(self, message: Message, acknowledged: bool) -> None:
        if self.role == "device" and "update" in message:
            self.memory.update(sending=False, pending=None if acknowledged else self.memory["pending"])

    def plan(self, name: str, seconds: float) -> None:
        """Set a timer, unless one of this name is running."""
        if name not in self.memory["planned"]:
            self.memory["planned"][name] = True
            self.set_timer(seconds, name)

    def is_new(self, message: Message) -> bool:
        """Whether an update comes for the first time. A vehicle repeats it if the acknowledgement was lost."""
        serials = self.memory["serials"]
        new = message["serial"] > serials.get(message["vehicle"], 0)
        serials[message["vehicle"]] = max(message["serial"], serials.get(message["vehicle"], 0))
        return bool(new)

    def size(self, message: Message) -> float:
        return float(message["samples"]) if self.settings.federated.weighting == "samples" else 1.0

    def publish(self, weights: Tensor) -> None:
        """Make these weights this server's next version."""
        self.weights = weights
        self.memory.update(origin=self.device, version=self.memory["version"] + 1)

    def adopt(self, message: Message) -> None:
        self.weights = message["model"]
        self.memory.update(origin=message["origin"], version=message["version"])
        self.used(message, 1.0)

    def others(self) -> Iterable[int]:
        return (unit for unit in self.units if unit != self.device)

    def _hear_unit(self, message: Message) -> None:
        memory = self.memory
        memory["heard"][message.sender] = self.time, message.rx_power
        # A unit may lag behind the one that the vehicle has just left.
        same_origin = message["origin"] in (memory["origin"], -1)
        newer = message["version"] > memory["version"] if same_origin else True
        if newer and "model" in message:
            self.adopt(message)
            self.score(self.weights)
            memory["model"], newer = self.weights, False
        if memory["pending"]:
            self._plan_upload(self.settings.roadside.beacon)
        elif memory["due"] is None or message.created_at < memory["due"]:
            return
        elif newer:
            self.plan("ask", self.settings.roadside.beacon / 10 * self.rng.random())
        else:
            self._make_update()

    def _make_update(self) -> None:
        memory, settings = self.memory, self.settings
        self.weights, factor = memory["model"], settings.federated.step_decay ** (self.time // settings.schedule.period)
        self._train(settings.steps_for(self.samples), 1.0, factor)
        memory.update(due=None, serial=memory["serial"] + 1)
        header: dict[str, Any] = {"samples": self.samples, "vehicle": self.device, "serial": memory["serial"]}
        memory["pending"] = {"update": self.upload(memory["model"]), "version": memory["version"], **header}
        self._plan_upload(self.settings.roadside.upload_spread * self.settings.schedule.period)

    def _plan_upload(self, within: float) -> None:
        if not self.memory["sending"]:
            self.plan("upload", within * self.rng.random())

    def _nearest_unit(self) -> int | None:
        since = self.time - NEAR_FOR * self.settings.roadside.beacon
        near = {unit: power for unit, (time, power) in self.memory["heard"].items() if time >= since}
        return max(near, key=near.__getitem__, default=None)
