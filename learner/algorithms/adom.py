"""ADOM (Kovalev, Shulgin, Richtarik, Rogozin and Gasnikov 2021), with a few warm steps for the dual gradient."""

import math

import torch
from torch import Tensor

from learner.algorithms.base import Algorithm, Gradient, Inbox, State
from learner.models.optimiser import clipped


class ADOM(Algorithm):
    """With L = 1 / learning_rate, mu = L / condition_number, W = I - M, and zg = tau z + (1 - tau) zf:

    prepare, `inner_steps` times:   x <- x - (g(x) + weight_decay x - zg) / L,   then send u = e - eta x, and x
    merge:   D = sigma W u,   e <- u - D,   z <- z + eta alpha (zg - z) + D,   zf <- zg - theta W x
    """

    def init(self, weights: Tensor) -> State:
        own, smoothness = self.settings.adom, 1 / self.settings.learning.learning_rate
        gap, self._mu = own.smallest_eigenvalue / own.largest_eigenvalue, smoothness / own.condition_number
        self._alpha, self._eta = 1 / (2 * smoothness), 2 / 7 * gap * math.sqrt(self._mu * smoothness)
        self._sigma, self._theta = 1 / own.largest_eigenvalue, self._mu / own.largest_eigenvalue
        self._tau = gap / 7 / math.sqrt(own.condition_number)
        return {"x": weights.clone()} | {name: torch.zeros_like(weights) for name in ("z", "zf", "e")}

    def prepare(self, state: State, devices: Tensor, exchange: int, grad: Gradient) -> Tensor:
        x, zg, learning = state["x"][devices], self._zg(state, devices), self.settings.learning
        for _ in range(self.settings.steps):
            self._local_step(x, clipped(grad(x), learning.clip) + learning.weight_decay * x - zg, x)
        state["x"][devices] = x
        return self._message(state, devices)

    def merge(self, state: State, devices: Tensor, exchange: int, inbox: Inbox) -> Tensor:
        weights, message = self.mixing_weights(inbox), self._message(state, devices)
        z, zg = state["z"][devices], self._zg(state, devices)
        gossip_u, gossip_x = (message - inbox.mix(message, weights)).chunk(2, dim=1)
        state["e"][devices] = message.chunk(2, dim=1)[0] - self._sigma * gossip_u
        state["z"][devices] = z + self._eta * self._alpha * (zg - z) + self._sigma * gossip_u
        state["zf"][devices] = zg - self._theta * gossip_x
        return weights

    def _zg(self, state: State, devices: Tensor) -> Tensor:
        return state["zf"][devices].lerp_(state["z"][devices], self._tau)

    def _message(self, state: State, devices: Tensor) -> Tensor:
        x = state["x"][devices]
        return torch.cat([state["e"][devices] - self._eta * x, x], dim=1)
