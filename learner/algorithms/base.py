"""What an algorithm is given, and what it must do. It knows nothing of sockets, files or ns-3."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from bridge.settings import Table
from learner.gradient import Gradient as Gradient
from learner.settings import LearnerSettings
from learner.traffic import Traffic

State = dict[str, Tensor]
"""Named tensors, with a row for each device."""
Lossy = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Inbox:
    """The messages of several devices' merges. Tensors have an entry for each message, grouped by receiver."""

    counts: Tensor
    """For each device in hand, how many messages it has."""
    acknowledged: Tensor
    """For each device in hand, how many of its own unicasts of this round and exchange were acknowledged in time.
    In a download from a server it is 1 if the server has merged the device's last upload."""
    receivers: Tensor
    """Places among the devices in hand."""
    senders: Tensor
    ages: Tensor
    degrees: Tensor
    """How many messages the sender had in its last merge, or its true degree under oracle mixing."""
    rx_power: Tensor
    store: Tensor
    slots: Tensor
    """The rows of `store` that hold the payloads."""
    incomplete: Tensor
    """The messages of which only some coordinates are here, and for each of these a row of `masks`."""
    masks: Tensor

    @property
    def values(self) -> Tensor:
        """A copy of each message, with NaN where a coordinate did not arrive."""
        values = self.store[self.slots]
        if len(self.incomplete):
            values[self.incomplete] = values[self.incomplete].where(self.masks, torch.nan)
        return values

    def total(self, like: Tensor, weights: Tensor) -> Tensor:
        """The weighted sum of each device's messages, in which whatever is missing counts as 0."""
        return self.mix(torch.zeros_like(like), weights)

    def mix(self, own: Tensor, weights: Tensor) -> Tensor:
        """The weighted mean with the messages. The weight of whatever is missing stays with the receiver."""
        weights = weights.to(own.dtype)
        whole = weights.index_fill(0, self.incomplete, 0)
        if not len(whole):
            return own
        starts = self.counts.cumsum(0) - self.counts
        mixed = functional.embedding_bag(self.slots, self.store, starts, mode="sum", per_sample_weights=whole)
        mixed.addcmul_(own, 1 - torch.segment_reduce(whole, "sum", lengths=self.counts)[:, None])
        for message, mask in zip(self.incomplete.tolist(), self.masks, strict=True):
            receiver = self.receivers[message]
            mixed[receiver] += (self.store[self.slots[message]] - own[receiver]).mul_(mask).mul_(weights[message])
        return mixed


class Algorithm(ABC):
    """`devices` holds the rows in hand, each at most once. Methods change `state` in place."""

    class Settings(Table):
        """A plug-in's own settings. They are given under [plugin], and stand in `options`."""

    pooled = False
    """Whether batches are drawn from all devices' data, which only a bound may do."""
    population: int
    samples: int
    """With a server: how many devices have data, and how many samples they have together."""

    def __init__(self, settings: LearnerSettings, parts: list[tuple[int, slice]]) -> None:
        self.settings = settings
        self.parts = parts
        self.options: Any = self.Settings(**settings.plugin) if self.Settings.model_fields else None

    @staticmethod
    def traffic(options: Any) -> Traffic:
        """What a plug-in sends. Built-in algorithms say it in `learner.traffic`, which needs no torch."""
        return Traffic()

    def init(self, weights: Tensor) -> State:
        """From every device's first model."""
        return {"x": weights.clone()}

    @abstractmethod
    def prepare(self, state: State, devices: Tensor, exchange: int, grad: Gradient) -> Tensor:
        """Train, and return each device's message."""

    @abstractmethod
    def merge(self, state: State, devices: Tensor, exchange: int, inbox: Inbox) -> Tensor:
        """Take in the messages, and return the weight that each was given."""

    def model(self, state: State, devices: Tensor) -> Tensor:
        """The weights to score and to save."""
        return state["x"][devices]

    def compress(self, state: State, devices: Tensor, messages: Tensor, lossy: Lossy) -> Tensor:
        """The messages as their receivers decode them."""
        return lossy(messages)

    def sent(self, state: State, devices: Tensor, exchange: int, messages: Tensor) -> None:  # noqa: B027
        """Told what went out after compression, with 0 for a coordinate that was left out."""

    def metrics(self, state: State) -> dict[str, Tensor]:
        """Columns of its own for `metrics.csv`, with a value for each device."""
        return {}

    def train(self, x: Tensor, grad: Callable[[Tensor], Tensor]) -> Tensor:
        """`local_steps` steps of SGD, in place."""
        for _ in range(self.settings.learning.local_steps):
            x.sub_(grad(x), alpha=self.settings.learning.learning_rate)
        return x

    def mean_gradient(self, x: Tensor, grad: Gradient) -> Tensor:
        """Over `local_steps` batches, so that a method with one step a cycle sees as many samples as the others."""
        steps = self.settings.learning.local_steps
        return sum((grad(x) for _ in range(steps - 1)), grad(x)) / steps

    def mixing_weights(self, inbox: Inbox) -> Tensor:
        """a_ij = 1 / (1 + max(n_i, N_j)), or 1 / (1 + n_i) under uniform mixing, halved with each half-life of age."""
        learning, arrived = self.settings.learning, inbox.counts[inbox.receivers]
        degrees = arrived if learning.mixing == "uniform" else torch.maximum(arrived, inbox.degrees)
        weights = 1 / (1 + degrees.double())
        return weights * 0.5 ** (inbox.ages / learning.half_life) if learning.half_life else weights
