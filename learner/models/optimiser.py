"""The local step: SGD, momentum or Adam as in `torch.optim`, with a row of state for each device."""

import math
import threading

import torch
from torch import Tensor

from learner.models.gradient import Gradient
from learner.settings import Learning

MOMENTS = {"sgd": (), "momentum": ("m",), "adam": ("m", "v")}


def step_size(learning: Learning, rounds: int) -> float:
    """After so many rounds.

    By its own cycles, a slow device would still take large steps when the others had stopped, and pull all towards its
    data.
    """
    if rounds < learning.warmup_cycles:
        return learning.learning_rate * (rounds + 1) / (learning.warmup_cycles + 1)
    progress, factor = (rounds - learning.warmup_cycles) / learning.decay_cycles, learning.decay_factor
    shares: dict[str, float] = {
        "constant": 1.0,
        "step": factor ** math.floor(progress),
        "exponential": factor**progress,
        "cosine": factor + (1 - factor) * (1 + math.cos(math.pi * min(progress, 1))) / 2,
    }
    return learning.learning_rate * shares[learning.schedule]


def clipped(gradients: Tensor, limit: float | None) -> Tensor:
    """Each row, in place. The small number is that of torch.nn.utils.clip_grad_norm_."""
    if limit:
        gradients *= (limit / (torch.linalg.vector_norm(gradients, dim=1, keepdim=True) + 1e-6)).clamp_(max=1)
    return gradients


def regularised(gradients: Tensor, weights: Tensor, learning: Learning) -> Tensor:
    """clip(g) + weight_decay w, in place."""
    gradients = clipped(gradients, learning.clip)
    return gradients.add_(weights.to(gradients), alpha=learning.weight_decay) if learning.weight_decay else gradients


class Optimiser:
    """With g <- clip(g) + weight_decay w, step t of a device is

    sgd:        x <- x - eta g
    momentum:   m <- b1 m + g,   x <- x - eta m
    adam:       m <- b1 m + (1 - b1) g,   v <- b2 v + (1 - b2) g^2,
                x <- x - eta (m / (1 - b1^t)) / (sqrt(v / (1 - b2^t)) + eps)

    The state is never sent or mixed. A device without data takes no step.
    """

    def __init__(self, learning: Learning, devices: int, weights: Tensor) -> None:
        self._learning = learning
        self.state = {name: weights.new_zeros(devices, len(weights)) for name in MOMENTS[learning.optimiser]}
        self.state["t"] = weights.new_zeros(devices, 1, dtype=torch.float64)
        self.stepped, self._in_hand = False, threading.local()

    def begin(self, grad: Gradient, shared: bool = False, afresh: bool = False, factor: float = 1.0) -> None:
        """This thread's next steps are those of the devices that `grad` has in hand. `shared` gives them one state."""
        rows = [row for row, own in enumerate(grad.held) if len(own)]
        devices = _index([0 if shared else grad.keys[row][0] for row in rows])
        rates = self.state["t"].new_tensor([factor * step_size(self._learning, grad.rounds[row][0]) for row in rows])
        self._in_hand.places = _index(rows), devices, rates[:, None]
        for values in self.state.values() if afresh else ():
            values[devices] = 0

    def step(self, x: Tensor, gradients: Tensor, weights: Tensor) -> None:
        """Move x in place. The gradients were taken at `weights`, which x stands for."""
        self.stepped = True
        learning, state, (rows, devices, rates) = self._learning, self.state, self._in_hand.places
        g = gradients.expand_as(x)[rows]
        if learning.clip or learning.weight_decay:
            g = regularised(g.clone(), weights[rows], learning)
        b1, b2 = learning.momentum, learning.beta2
        if learning.optimiser == "momentum":
            state["m"][devices] = g = state["m"][devices].mul_(b1).add_(g)
        elif learning.optimiser == "adam":
            state["t"][devices] = t = state["t"][devices] + 1
            state["m"][devices] = m = state["m"][devices].mul_(b1).add_(g, alpha=1 - b1)
            state["v"][devices] = v = state["v"][devices].mul_(b2).addcmul_(g, g, value=1 - b2)
            g = m.clone().div_(1 - b1**t).div_(v.clone().div_(1 - b2**t).sqrt_().add_(learning.eps))
        x[rows] -= g.to(x) * rates.to(x)


class PrivateOptimiser(Optimiser):
    """A method never sees the private parameters. They take a local step with each gradient that it asks for."""

    def step_rows(self, factor: float, grad: Gradient, rows: list[int], x: Tensor, gradients: Tensor) -> None:
        """`x` and `gradients` hold only these of the rows that `grad` has in hand."""
        for place, row in enumerate(rows):
            own = slice(place, place + 1)
            self.begin(grad.alone(row), factor=factor)
            self.step(x[own], gradients[own], x[own])


def _index(rows: list[int]) -> slice | list[int]:
    """One row is indexed by a slice, which copies nothing."""
    return slice(rows[0], rows[0] + 1) if len(rows) == 1 else rows
