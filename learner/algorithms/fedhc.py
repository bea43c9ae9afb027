"""FedHC (reconstructed) from the supplement of an anonymous ICLR 2024 submission, whose main text is not available."""

import dataclasses
import math

import torch
from torch import Tensor

from learner.algorithms.base import Gradient, State
from learner.algorithms.fedavg import Updates
from learner.algorithms.feddyn import FedDyn
from learner.algorithms.optimisers import Objective


class FedHC(FedDyn):
    """FedDyn by AdaHessian, with a correction added to each device's objective:

    device:   b = (u - u_i) / (eta K),   add (1 - cos(w, x))^2 sum_j b_j;   u_i <- d_i
    server:   u <- u + sum p_i (d_i - u_i)

    u goes down beside w. The server keeps its own copy of each u_i in "merged", so one vector goes up.
    """

    beside = ("u",)

    @property
    def alpha(self) -> float:
        return self.settings.fedhc.alpha if self.settings.fedhc.drift else 0.0

    def init(self, weights: Tensor) -> State:
        return super().init(weights) | {"u_i": torch.zeros_like(weights), "merged": torch.zeros_like(weights)}

    def objective(self, state: State, device: int, loss: Gradient, steps: int) -> Objective:
        plain, form = super().objective(state, device, loss, steps), self.settings.fedhc.correction
        if form == "off":
            return plain
        w, u = state["heard"][device]
        b = (u - state["u_i"][device]) / (self.settings.learning.learning_rate * steps)
        return dataclasses.replace(plain, term=Correction(w, b, form == "gated"))

    def absorb(self, state: State, updates: Updates) -> None:
        if self.settings.fedhc.drift:
            super().absorb(state, updates)
        state["u"] += self.over_all(updates.d - state["merged"][updates.devices], updates)
        state["merged"][updates.devices] = updates.d

    def commit(self, state: State, updates: Updates) -> None:
        super().commit(state, updates)
        state["u_i"][updates.devices] = updates.d


@dataclasses.dataclass(frozen=True)
class Correction:
    """(1 - cos(w, x))^2 L, where L is the sum of b's entries or, if `gated`, <x, -b>.

    Its derivatives are written out, as autograd would take a third of each step. The cosine with a zero vector is 1.
    """

    w: Tensor
    b: Tensor
    gated: bool

    def add(self, x: Tensor, gradient: Tensor, z: Tensor | None = None, product: Tensor | None = None) -> None:
        w, b, square = self.w, self.b, float(x @ x)
        norms = math.sqrt(float(w @ w) * square)
        if not 0 < norms < math.inf:
            return
        cos = float(w @ x) / norms
        gap, factor = 1 - cos, -float(x @ b) if self.gated else float(b.sum())
        slope = (w / norms).sub_(x, alpha=cos / square)
        gradient.sub_(slope, alpha=2 * gap * factor)
        if self.gated:
            gradient.sub_(b, alpha=gap**2)
        if z is None or product is None:
            return
        # The cosine's Hessian times z is -(slope <x, z> + x <slope, z> + cos z - cos x <x, z> / |x|^2) / |x|^2.
        along, outward, bend = float(slope @ z), float(x @ z), 2 * gap * factor / square
        product.add_(slope, alpha=2 * factor * along + bend * outward)
        product.add_(x, alpha=bend * (along - cos * outward / square)).add_(z, alpha=bend * cos)
        if self.gated:
            product.add_(slope, alpha=2 * gap * float(b @ z)).add_(b, alpha=2 * gap * along)
