"""How a device steps on its own objective between a download and an upload. Tensors have one row."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from learner.algorithm_settings import AdaHessianSettings
from learner.models.gradient import Gradient
from learner.settings import Learning


class Term(Protocol):
    def add(self, x: Tensor, gradient: Tensor, z: Tensor | None = None, product: Tensor | None = None) -> None:
        """Add its gradient at x to `gradient`, and its Hessian times z to `product`. All are vectors."""


@dataclass(frozen=True)
class Objective:
    """F(x) = loss(x) + (pull / 2) |x|^2 + <offset, x> + term(x)"""

    loss: Gradient
    pull: float = 0.0
    offset: Tensor | None = None
    term: Term | None = None

    def gradient(self, x: Tensor) -> Tensor:
        gradient = self._with_quadratic(self.loss(x), x)
        if self.term:
            self.term.add(x[0], gradient[0])
        return gradient

    def curvature(self, x: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
        """The gradient, and the Hessian times z."""
        gradient, product = self.loss.curvature(x, z)
        if self.term:
            self.term.add(x[0], gradient[0], z[0], product[0])
        return self._with_quadratic(gradient, x), product.add_(z, alpha=self.pull)

    def _with_quadratic(self, gradient: Tensor, x: Tensor) -> Tensor:
        if self.pull:
            gradient.add_(x, alpha=self.pull)
        return gradient if self.offset is None else gradient.add_(self.offset)


def sgd(x: Tensor, objective: Objective, steps: int, eta: float, learning: Learning) -> Tensor:
    """x <- x - eta (clip(grad F) + weight_decay x)"""
    for _ in range(steps):
        gradient = _clipped(objective.gradient(x), learning.clip)
        x.mul_(1 - eta * learning.weight_decay).sub_(gradient, alpha=eta)
    return x


def adahessian(
    x: Tensor,
    objective: Objective,
    steps: int,
    eta: float,
    learning: Learning,
    own: AdaHessianSettings,
    rng: np.random.Generator,
) -> Tensor:
    """Yao et al. 2021, from m = v = 0. With D the size of the Hessian's diagonal, step k is

    m <- b1 m + (1 - b1) clip(grad F),      v <- b2 v + (1 - b2) D^2
    x <- x - eta ( (m / (1 - b1^k)) / ((v / (1 - b2^k))^(power / 2) + eps) + weight_decay x )
    """
    m, v = torch.zeros_like(x), torch.zeros_like(x)
    for k in range(1, steps + 1):
        gradient, diagonal = hutchinson(objective, x, rng)
        size = averaged(diagonal.abs_(), objective.loss.model.kernels() if own.spatial_averaging else [])
        m.lerp_(_clipped(gradient, learning.clip), 1 - own.momentum)
        v.lerp_(size.square_(), 1 - own.memory)
        scale = (v / (1 - own.memory**k)).pow_(own.power / 2).add_(own.eps)
        x.mul_(1 - eta * learning.weight_decay).addcdiv_(m, scale, value=-eta / (1 - own.momentum**k))
    return x


def hutchinson(objective: Objective, x: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """The gradient, and z (H z) for random signs z, whose mean is the Hessian's diagonal."""
    bits = np.unpackbits(np.frombuffer(rng.bytes(-(-x.numel() // 8)), np.uint8), count=x.numel())
    z = torch.from_numpy(bits).to(x).mul_(2).sub_(1).view_as(x)
    gradient, product = objective.curvature(x, z)
    return gradient, product.mul_(z)


def averaged(values: Tensor, kernels: Iterable[tuple[slice, int]]) -> Tensor:
    """In place: each convolution kernel gets its mean over its height and width."""
    for place, area in kernels:
        blocks = values[0, place].view(-1, area)
        blocks[:] = blocks.mean(1, keepdim=True)
    return values


def _clipped(gradient: Tensor, limit: float | None) -> Tensor:
    return gradient if limit is None else gradient.mul_((limit / gradient.norm()).clamp_(max=1))
