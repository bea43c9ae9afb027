"""Drones carry models between clusters of devices that cannot hear each other."""

import math

import torch

import hyperprism


class Ferry(hyperprism.Protocol):
    """A drone hovers over each stop in turn. It picks up a model there, and sends the mean of the other stops' models.

    On the ground this is D-PSGD, except that each merge also takes in the model that a drone brought last.
    """

    class Settings(hyperprism.Settings):
        stops: list[list[float]]
        height: float = 20.0
        speed: float = 18.0
        stay: float = 10.0
        weight: float = 0.2

    def on_start(self) -> None:
        self.memory.update(inbox=[], brought=None, carried={}, hovering=False)
        if self.group == "drones":
            distances = [math.dist(stop, self.position[:2]) for stop in self.options.stops]
            self.fly_to(distances.index(min(distances)))

    def on_receive(self, message) -> None:
        if "model" not in message:
            self.memory["brought"] = message
        elif self.group != "drones":
            self.memory["inbox"].append(message)
        elif self.memory["hovering"]:
            self.memory["carried"][self.memory["stop"]] = message["model"]

    def on_tick(self) -> None:
        if self.group == "drones":
            others = [model for stop, model in self.memory["carried"].items() if stop != self.memory["stop"]]
            if others and self.memory["hovering"]:
                self.send(others=torch.stack(others).mean(0))
            return
        self.merge(self.memory["inbox"])
        self.memory["inbox"] = []
        if brought := self.memory["brought"]:
            self.weights = self.weights.lerp(brought["others"], self.options.weight)
            self.used(brought, self.options.weight)
        self.train()
        self.send(model=self.weights)

    def on_timer(self, name: str) -> None:
        self.memory["hovering"] = name == "arrive"
        if name == "arrive":
            self.set_timer(self.options.stay, "leave")
        else:
            self.fly_to((self.memory["stop"] + 1) % len(self.options.stops))

    def fly_to(self, stop: int) -> None:
        self.memory["stop"] = stop
        target = [*self.options.stops[stop], self.options.height]
        self.move_to(*target, speed=self.options.speed)
        self.set_timer(math.dist(self.position, target) / self.options.speed, "arrive")
