"""An algorithm's only way to the data: derivatives of the loss on fresh batches."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from learner.data.partition import Indices
from learner.models.model import Batches, Model, Samples


@dataclass(frozen=True)
class Gradient:
    """From a row of weights for each device in hand to their gradients on a fresh batch. Zero without data."""

    model: Model
    images: Samples
    labels: Tensor
    buffers: Tensor
    """Of the devices in hand. They are updated."""
    held: list[Indices]
    """Each device's samples."""
    keys: list[tuple[int, int, int]]
    """Each device's number, cycle and exchange."""
    batches: Sequence[Iterator[tuple[int, Indices]]]
    """Each device's batches, numbered from 0."""
    rounds: list[tuple[int, int]]
    """For each device, how many rounds had passed as this training began, and as its cycle before did."""
    scales: Tensor | None = None
    """A column with the factor of each device's gradient."""
    step_private: Callable[["Gradient", list[int], Tensor, Tensor], None] | None = None
    """It moves the private parameters of these rows, in place, by their gradients."""
    losses: list[Tensor] | None = None
    """If it is given, the mean loss of each batch is added to it."""
    drawn: set[int] = dataclasses.field(default_factory=set)
    """The devices that have drawn a batch."""

    @property
    def cycles(self) -> list[int]:
        return [key[1] for key in self.keys]

    def __call__(self, weights: Tensor) -> Tensor:
        gradients = self._derivatives(weights, None)[0]
        return gradients if self.scales is None else gradients.mul_(self.scales)

    def curvature(self, weights: Tensor, directions: Tensor) -> tuple[Tensor, Tensor]:
        """The gradients, and each Hessian times its row of `directions`, on the same batch."""
        gradients, products = self._derivatives(weights, directions)
        return gradients, products

    def batch(self, samples: Indices, step: int) -> tuple[Tensor, Tensor]:
        """The inputs and targets of these samples, as the lone device in hand trains on them in this step."""
        chosen = torch.as_tensor(samples, device=self.labels.device)
        batches = Batches(self.images, self.labels, chosen[None], [(*self.keys[0], step)])
        return self.model.training_inputs(batches, 0), self.labels[chosen]

    def alone(self, row: int) -> Self:
        own = slice(row, row + 1)
        lists = {name: getattr(self, name)[own] for name in ("buffers", "held", "keys", "batches", "rounds")}
        return dataclasses.replace(self, **lists, scales=None if self.scales is None else self.scales[own])

    def _derivatives(self, weights: Tensor, directions: Tensor | None) -> list[Tensor]:
        if weights.shape != (len(self.held), len(self.model.initial)):
            raise ValueError(f"grad takes a row of weights for each device in hand, not {tuple(weights.shape)}.")
        rows = [row for row, own in enumerate(self.held) if len(own)]
        if len(rows) == len(weights):
            return self._of(rows, weights, self.buffers, directions)
        results = [torch.zeros_like(weights) for _ in range(1 if directions is None else 2)]
        if rows:
            buffers = self.buffers[rows]
            found = self._of(rows, weights[rows], buffers, None if directions is None else directions[rows])
            for result, values in zip(results, found, strict=True):
                result[rows] = values
            self.buffers[rows] = buffers
        return results

    def _of(self, rows: list[int], weights: Tensor, buffers: Tensor, directions: Tensor | None) -> list[Tensor]:
        drawn = [next(self.batches[row]) for row in rows]
        self.drawn.update(self.keys[row][0] for row in rows)
        samples = torch.as_tensor(np.array([batch for _, batch in drawn]), device=weights.device)
        steps = [(*self.keys[row], step) for row, (step, _) in zip(rows, drawn, strict=True)]
        problem = weights, buffers, Batches(self.images, self.labels, samples, steps, self.losses)
        found = [self.model.gradients(*problem)] if directions is None else self.model.derivatives(*problem, directions)
        if self.step_private:
            found[0], private = found[0].tensor_split([weights.shape[1]], dim=1)
            self.step_private(self, rows, buffers[:, -private.shape[1] :], private)
        return found


def with_replacement(held: Indices, size: int, rng: np.random.Generator) -> Iterator[Indices]:
    while True:
        yield held[rng.integers(len(held), size=size)]


def by_epoch(held: Indices, size: int, rng: np.random.Generator) -> Iterator[Indices]:
    """Each epoch has every sample once, so its last batch may be smaller."""
    while True:
        yield from np.split(rng.permutation(held), range(size, len(held), size))
