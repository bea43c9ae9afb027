"""SCAFFOLD (Karimireddy et al. 2020), with its cheaper control variate and a server step of 1."""

import dataclasses

import torch
from torch import Tensor

from learner.algorithms.base import Gradient, State
from learner.algorithms.fedavg import FedAvg, Updates
from learner.algorithms.optimisers import Objective


class Scaffold(FedAvg):
    """
    device:   add c - c_i to each gradient;   c_i <- c_i + e_i,   where e_i = -c - d_i / (eta K)
    server:   w <- w + mean d_i,   c <- c + sum p_i e_i

    c goes down beside w. The server works out e_i itself, so one vector goes up. eta is the step before any decay.
    """

    beside = ("c",)

    def init(self, weights: Tensor) -> State:
        return super().init(weights) | {"c_i": torch.zeros_like(weights)}

    def objective(self, state: State, device: int, loss: Gradient, steps: int) -> Objective:
        plain, control = super().objective(state, device, loss, steps), state["heard"][device, 1] - state["c_i"][device]
        return dataclasses.replace(plain, offset=control if plain.offset is None else plain.offset + control)

    def absorb(self, state: State, updates: Updates) -> None:
        super().absorb(state, updates)
        state["c"] += self.over_all(self._change(state["told"][1], updates), updates)

    def commit(self, state: State, updates: Updates) -> None:
        super().commit(state, updates)
        state["c_i"][updates.devices] += self._change(state["heard"][updates.devices, 1], updates)

    def _change(self, c: Tensor, updates: Updates) -> Tensor:
        return -c - updates.d / (self.settings.learning.learning_rate * updates.steps)
