"""FedDyn (Acar et al. 2021), and FedDC (Gao et al. 2022), which adds SCAFFOLD's control variates to it."""

import torch
from torch import Tensor

from learner.algorithms.base import Gradient, State
from learner.algorithms.fedavg import FedAvg, Updates
from learner.algorithms.optimisers import Objective
from learner.algorithms.scaffold import Scaffold


class FedDyn(FedAvg):
    """
    device:   add (alpha / 2) |x + h_i - w|^2 to the loss;   h_i <- h_i + d_i
    server:   h <- h + sum p_i d_i,   w <- w + mean d_i + h
    """

    @property
    def alpha(self) -> float:
        return self.settings.feddyn.alpha

    def init(self, weights: Tensor) -> State:
        return super().init(weights) | {"h": torch.zeros_like(weights[0]), "h_i": torch.zeros_like(weights)}

    def objective(self, state: State, device: int, loss: Gradient, steps: int) -> Objective:
        return Objective(loss, self.alpha, self.alpha * (state["h_i"][device] - state["heard"][device, 0]))

    def absorb(self, state: State, updates: Updates) -> None:
        state["h"] += self.over_all(updates.d, updates)
        state["w"] += state["h"]

    def commit(self, state: State, updates: Updates) -> None:
        state["h_i"][updates.devices] += updates.d


class FedDC(Scaffold, FedDyn):
    """Both rules at once, on the same d_i."""

    @property
    def alpha(self) -> float:
        return self.settings.feddc.alpha
