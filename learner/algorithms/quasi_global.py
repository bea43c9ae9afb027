"""Quasi-global momentum (Lin, Karimireddy, Stich and Jaggi 2021)."""

import torch
from torch import Tensor

from learner.algorithms.base import Algorithm, Gradient, Inbox, State
from learner.models.optimiser import regularised


class QuasiGlobal(Algorithm):
    """
    prepare, from h_i = x_i, `local_steps` times:   h_i <- h_i - eta (g_i(h_i) + beta m_i),   then send h_i
    merge:   x_i' = a_ii h_i + sum_j a_ij h_j,   m_i <- rho m_i + (1 - rho) (x_i - x_i') / (eta local_steps)

    The state "m" is eta m_i, so that a learning rate of 0 divides nothing.
    """

    def init(self, weights: Tensor) -> State:
        return {"x": weights.clone(), "h": weights.clone(), "m": torch.zeros_like(weights)}

    def prepare(self, state: State, devices: Tensor, exchange: int, grad: Gradient) -> Tensor:
        h, push = state["x"][devices], self.settings.quasi_global.momentum * state["m"][devices]
        for _ in range(self.settings.learning.local_steps):
            h.sub_(regularised(grad(h), h, self.settings.learning), alpha=self.settings.learning.learning_rate).sub_(
                push
            )
        state["h"][devices] = h
        return h

    def merge(self, state: State, devices: Tensor, exchange: int, inbox: Inbox) -> Tensor:
        weights = self.mixing_weights(inbox)
        x = inbox.mix(state["h"][devices], weights)
        moved = (state["x"][devices] - x) / self.settings.learning.local_steps
        state["m"][devices] = moved.lerp_(state["m"][devices], self.settings.quasi_global.memory)
        state["x"][devices] = state["h"][devices] = x
        return weights
