"""Gradient tracking (Pu and Nedic 2021)."""

import torch
from torch import Tensor

from learner.algorithms.base import Algorithm, Gradient, Inbox, State


class GradientTracking(Algorithm):
    """y_i estimates the mean gradient, and g_i is the gradient that went into it last.

    prepare:   y_i <- (1 - forgetting) (y_i - g_i) + g_i(x_i),   x_i <- x_i - eta y_i,   then send x_i and y_i
    merge:     x_i <- (M x)_i,   y_i <- (M y)_i
    """

    def init(self, weights: Tensor) -> State:
        return {"x": weights.clone(), "y": torch.zeros_like(weights), "g": torch.zeros_like(weights)}

    def prepare(self, state: State, devices: Tensor, exchange: int, grad: Gradient) -> Tensor:
        x, kept = state["x"][devices], 1 - self.settings.gradient_tracking.forgetting
        g = self.mean_gradient(x, grad)
        y = kept * (state["y"][devices] - state["g"][devices]) + g
        x = x - self.settings.learning.learning_rate * y
        state["x"][devices], state["y"][devices], state["g"][devices] = x, y, g
        return torch.cat([x, y], dim=1)

    def merge(self, state: State, devices: Tensor, exchange: int, inbox: Inbox) -> Tensor:
        weights, own = self.mixing_weights(inbox), torch.cat([state["x"][devices], state["y"][devices]], dim=1)
        state["x"][devices], state["y"][devices] = inbox.mix(own, weights).chunk(2, dim=1)
        return weights
