"""CHOCO-SGD (Koloskova, Stich and Jaggi 2019), in the form that keeps no copy for each neighbour."""

import torch
from torch import Tensor

from learner.algorithms.base import Algorithm, Gradient, Inbox, State


class ChocoSGD(Algorithm):
    """c_i is what device i has made public of its way from the common start, and s_i stands for sum_j a_ij (c_j - c_i).
    Q is `learning.compression`, and k = 1 - forgetting.

    prepare:   train x_i,   send q_i = Q(x_i - start - k c_i),   c_i <- k c_i + q_i
    merge:     s_i <- k s_i + sum_j a_ij (q_j - q_i),   x_i <- x_i + gamma s_i
    """

    def init(self, weights: Tensor) -> State:
        self._start = weights[0].clone()
        return {"x": weights.clone()} | {name: torch.zeros_like(weights) for name in "csq"}

    def prepare(self, state: State, devices: Tensor, exchange: int, grad: Gradient) -> Tensor:
        state["x"][devices] = x = self.train(state["x"][devices], grad)
        state["c"][devices] *= 1 - self.settings.choco_sgd.forgetting
        return x - self._start - state["c"][devices]

    def sent(self, state: State, devices: Tensor, exchange: int, messages: Tensor) -> None:
        state["q"][devices] = messages
        state["c"][devices] += messages

    def merge(self, state: State, devices: Tensor, exchange: int, inbox: Inbox) -> Tensor:
        own, weights, q = self.settings.choco_sgd, self.mixing_weights(inbox), state["q"][devices]
        given = q.new_zeros(len(q)).index_add_(0, inbox.receivers, weights.to(q.dtype))
        s = (1 - own.forgetting) * state["s"][devices] + inbox.total(q, weights) - given[:, None] * q
        state["s"][devices], state["q"][devices] = s, 0
        state["x"][devices] += own.consensus_step * s
        return weights
