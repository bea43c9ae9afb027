"""Protocols that change their power, rate and course, for the tests."""

import numpy as np
import torch

import hyperprism


class Erratic(hyperprism.Protocol):
    """All but device 0 retune and turn at random, also while their messages are on the air."""

    def act(self, chance):
        self.weights[0] = self.weights[0] / 2 + self.channel_busy + self.tx_power + sum(self.position + self.velocity)
        if self.device and self.rng.random() < chance:
            self.tx_power = self.rng.uniform(-10, min(12 + 10 * self.time, 33))
        if self.device and self.rng.random() < chance:
            self.rate = self.rng.choice(self.settings.radio.rates[::3])
        if self.rng.random() < chance:
            others = [each for each in range(self.settings.devices) if each != self.device]
            to = self.rng.choice(others) if self.rng.random() < 0.4 else None
            self.send(to, padding=torch.zeros(self.rng.choice([0, 100, 3000])))
        if self.device and self.rng.random() < chance / 2:
            self.velocity = self.rng.normal(0, [400, 400, 30])
        elif self.device and self.rng.random() < chance / 2:
            self.move_to(*self.rng.uniform(0, [150, 150, 20]), speed=self.rng.uniform(100, 1000))

    def on_tick(self):
        self.train(self.rng.integers(2))
        self.act(0.9)
        self.set_timer(self.rng.uniform(0, 0.1), "again")

    def on_receive(self, message):
        self.used(message, weight=message.rx_power)
        self.act(0.2)

    def on_timer(self, name):
        self.act(0.7)


class Following(hyperprism.Protocol):
    """Device 0 is steered through waypoints (time, x, y, z), if there are any. All devices send ten times a round."""

    class Settings(hyperprism.Settings):
        waypoints: list[list[float]] = []  # noqa: RUF012

    def on_start(self):
        self.set_timer(self.rng.uniform(0, 0.1), "send")
        for index, (time, *_) in enumerate(self.options.waypoints[:-1] if self.device == 0 else []):
            self.set_timer(time - self.settings.schedule.reaction, str(index))

    def on_timer(self, name):
        if name == "send":
            self.send(None if self.rng.random() < 0.7 else int(self.device == 0), padding=torch.zeros(2000))
            self.set_timer(self.settings.schedule.period / 10, "send")
            return
        start, end = np.array(self.options.waypoints[int(name) :][:2])
        self.move_to(*end[1:], speed=np.linalg.norm(end[1:] - start[1:]) / (end[0] - start[0]))
