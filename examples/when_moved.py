"""A protocol: average with what has arrived, and send only when the model has moved."""

import torch

import hyperprism


class WhenMoved(hyperprism.Protocol):
    class Settings(hyperprism.Settings):
        threshold: float = 0.2

    def on_start(self):
        self.memory["inbox"] = {}
        self.memory["sent"] = self.weights.clone()

    def on_receive(self, message):
        self.memory["inbox"][message.sender] = message

    def on_tick(self):
        messages = list(self.memory["inbox"].values())
        self.memory["inbox"] = {}
        self.weights = torch.stack([self.weights, *(each["model"] for each in messages)]).mean(0)
        for each in messages:
            self.used(each, weight=1 / (1 + len(messages)))
        self.score(self.weights)

        self.train()
        moved = (self.weights - self.memory["sent"]).norm()
        self.record("moved", moved)
        if moved > self.options.threshold:
            self.memory["sent"] = self.weights.clone()
            self.send(model=self.weights)
