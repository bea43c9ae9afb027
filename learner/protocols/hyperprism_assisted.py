"""HyperPrism among vehicles, with roadside units that carry what they hear to the other parts of the map."""

import torch

from learner.protocols.base import Message, Protocol
from learner.protocols.mixing import ROW, hyperprism_rule, merge, prepare, take_inbox


class HyperPrismAssisted(Protocol):
    """
    vehicle:   each tick, merge and train as HyperPrism does, and broadcast z
    unit:      each tick, send the other units by wire the mean of the z that it has overheard, and their number
               `broadcasts` times a period, broadcast the mean over all z behind the units' newest means

    A vehicle merges the newest message from any unit as if `weight` neighbours had sent it, or as many as it stands
    for if those are fewer. Vehicles send nothing for the units' sake, and a cloud is not used.
    """

    def on_start(self) -> None:
        self.memory.update(inbox={}, means={})
        if self.role == "device":
            self.memory["state"] = hyperprism_rule(self._device).init(self.weights[None])
        elif self.role == "unit":
            self.set_timer(self.rng.uniform(0, self.settings.schedule.period / 2), "broadcast")

    def on_receive(self, message: Message) -> None:
        if message.wired:
            self.memory["means"][message.sender] = message.created_at, message["count"], message["model"]
            self.used(message, 1.0)
        elif "count" not in message:
            self.memory["inbox"][message.sender] = message
        elif self.role == "device":
            self.memory["inbox"]["unit"] = message

    def on_tick(self) -> None:
        messages = take_inbox(self._device)
        if self.role == "device":
            self._learn(messages)
        elif messages:
            mean = torch.stack([each["model"] for each in messages]).mean(0)
            self.memory["means"][self.device] = self.time, len(messages), mean
            for message in messages:
                self.used(message, 1 / len(messages))
            for unit in self.units:
                if unit != self.device:
                    self.send(unit, model=mean, count=len(messages))

    def on_timer(self, name: str) -> None:
        self._broadcast()
        self.set_timer(self.settings.schedule.period / self.options.broadcasts * self.rng.uniform(0.9, 1.1), name)

    def _learn(self, messages: list[Message]) -> None:
        rule, state = hyperprism_rule(self._device), self.memory["state"]
        votes = [min(self.options.weight, each["count"]) if "count" in each else 1 for each in messages]
        merge(self._device, rule, state, messages, votes)
        self.weights = rule.model(state, ROW)[0]
        self.send(model=prepare(self._device, rule, state))

    def _broadcast(self) -> None:
        since = self.time - self.settings.schedule.oldest
        fresh = [(count, mean) for time, count, mean in self.memory["means"].values() if time >= since]
        if total := sum(count for count, _ in fresh):
            self.send(model=sum(count / total * mean for count, mean in fresh), count=total)
