"""Protocols for the tests."""

import numpy as np
import torch

import hyperprism


class Restless(hyperprism.Protocol):
    """It does everything at random, and its weights depend on all that it sees and when."""

    def on_start(self):
        self.memory.update(
            seen=[],
            ids={},
            array=np.zeros(2, np.float32),
            empty=np.array([]),
            word=self.rng.choice(["a", "b"]),
            number=self.rng.integers(9),
        )
        self.act(1.0)

    def act(self, chance):
        self.weights[0] = self.weights[0] / 2 + self.time + self.channel_busy + sum(self.position + self.velocity)
        if self.rng.random() < 0.1:
            self.train(self.rng.integers(3))
        if self.rng.random() < chance:
            others = [each for each in range(self.settings.devices) if each != self.device]
            to = self.rng.choice(others) if self.rng.random() < 0.5 else None
            self.send(to, clock=self.time, padding=torch.zeros(self.rng.choice([0, 100, 3000])))
        if self.rng.random() < chance:
            self.set_timer(self.rng.choice([0.0, 0.003, 0.4]), "again")

    def on_tick(self):
        self.record("ticked_at", self.time)
        if self.time > 2.5 * self.settings.schedule.period:
            self.record("late", 1)
        self.act(0.9)

    def on_receive(self, message):
        self.memory["seen"] = [*self.memory["seen"][-2:], message]
        self.memory["ids"][message.sender] = None
        self.weights[1] += self.memory["seen"][0]["clock"]
        self.used(message, weight=message.arrived_at)
        self.act(0.15)

    def on_timer(self, name):
        self.act(0.4)

    def on_sent(self, message, acknowledged):
        self.weights[2] += self.time * (1 + acknowledged)


class Scripted(hyperprism.Protocol):
    """Each handler is a line of Python in the settings, such as "self.move_to(1, 2)"."""

    class Settings(hyperprism.Settings):
        start: str = ""
        tick: str = ""
        receive: str = ""
        timer: str = ""
        sent: str = ""

    def on_start(self):
        exec(self.options.start, globals(), locals())

    def on_tick(self):
        exec(self.options.tick, globals(), locals())

    def on_receive(self, message):
        exec(self.options.receive, globals(), locals())

    def on_timer(self, name):
        exec(self.options.timer, globals(), locals())

    def on_sent(self, message, acknowledged):
        exec(self.options.sent, globals(), locals())


class Shared(hyperprism.Protocol):
    heard = {}  # noqa: RUF012

    def on_tick(self):
        self.heard[self.device] = self.time


class Unseeded(hyperprism.Protocol):
    def on_tick(self):
        self.weights += torch.rand(())


class Dividing(hyperprism.Protocol):
    def on_tick(self):
        self.send()
        self.weights *= torch.tensor(1.0) + 0 / torch.tensor(float(self.memory.get("heard", self.time < 15)))

    def on_receive(self, message):
        self.memory["heard"] = 1


class Constructed(hyperprism.Protocol):
    def __init__(self):
        pass


class Misspelt(hyperprism.Protocol):
    def on_recieve(self, message):
        pass


class PlainSettings(hyperprism.Protocol):
    class Settings:
        threshold = 1
