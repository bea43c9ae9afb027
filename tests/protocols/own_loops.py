"""Protocols that train in loops of their own, and small models for them."""

import torch
from torch import nn
from torch.nn import functional

import hyperprism


def normed(shape, classes):
    layers = nn.Flatten(), nn.Linear(784, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Dropout(0.3), nn.Linear(8, classes)
    return nn.Sequential(*layers)


def on_frozen(shape, classes):
    body = nn.Sequential(nn.Flatten(), nn.Linear(784, 8), nn.BatchNorm1d(8)).requires_grad_(False).eval()
    return nn.Sequential(body, nn.Linear(8, classes))


class Ours(hyperprism.Protocol):
    def on_start(self):
        self.memory["inbox"] = []

    def on_receive(self, message):
        self.memory["inbox"].append(message)

    def on_tick(self):
        self.merge(self.memory["inbox"])
        self.memory["inbox"] = []
        self.learn()
        self.send(model=self.weights)

    def learn(self):
        self.train()
        self.record("last_loss", self.loss)


class Theirs(Ours):
    class Settings(hyperprism.Settings):
        kind: str = "SGD"
        noise: float = 0.0

    def on_start(self):
        super().on_start()
        kind = getattr(torch.optim, self.options.kind)
        self.memory["optimiser"] = kind(self.model.parameters(), lr=self.settings.learning.learning_rate)
        if self.options.noise:
            self.memory["schedule"] = torch.optim.lr_scheduler.MultiStepLR(self.memory["optimiser"], [3], 0.5)
            self.model[1].weight.register_hook(lambda grad: grad + self.options.noise * torch.randn_like(grad))

    def learn(self):
        losses = []
        for inputs, targets in self.batches():
            self.memory["optimiser"].zero_grad()
            (loss := functional.cross_entropy(self.model(inputs), targets)).backward()
            self.memory["optimiser"].step()
            losses.append(loss.item())
        if losses:
            self.record("last_loss", sum(losses) / len(losses))
        if losses and self.options.noise:
            self.memory["schedule"].step()
            self.model[4].train(self.time < 2)


class Empty(Ours):
    """A test gives it its handlers."""
