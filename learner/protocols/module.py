"""A device's own `torch.nn.Module`, for protocols that train in a loop of their own."""

from typing import Any

import torch
from torch import Tensor

from learner.models.model import Model


class DeviceModule:
    """The module and the device's flat tensors are two copies of one model, and `sync` carries changes between them.

    Views would be cheaper, but an optimiser would then also change every tensor that was ever read from `weights`.
    """

    _flat: Tensor
    _own: Tensor
    """The whole model in each copy, as the last `sync` left them."""

    def __init__(self, model: Model, weights: Tensor, buffers: Tensor) -> None:
        self._model, self.module = model, model.separate_module()
        self._load(torch.cat([weights, buffers[0]]))

    def sync(self, weights: Tensor, buffers: Tensor) -> Tensor:
        """The weights with the module's changes, or `weights` themselves if it has none. `buffers` is updated."""
        flat, own = torch.cat([weights, buffers[0]]), self._model.row_of(self.module)
        trained, merged = not torch.equal(own, self._own), not torch.equal(flat, self._flat)
        if not trained:
            if merged:
                self._load(flat)
            return weights
        if merged:
            both = own.where(flat == self._flat, flat + (own - self._own))
            self._load(flat.where(own == self._own, both))
        else:
            self._flat = self._own = own
        buffers[0] = self._flat[len(weights) :]
        return weights if torch.equal(weights, self._flat[: len(weights)]) else self._flat[: len(weights)].clone()

    def end_handler(self) -> None:
        self.module.zero_grad()
        self._model.check_frozen()

    def save(self) -> list[list[bool]]:
        """What a loop may have switched: each layer's mode, and which parameters take gradients."""
        module = self.module
        return [[each.training for each in module.modules()], [each.requires_grad for each in module.parameters()]]

    def restore(self, saved: Any, weights: Tensor, buffers: Tensor) -> None:
        modes, gradients = saved
        for layer, training in zip(self.module.modules(), modes, strict=False):
            layer.training = training
        for parameter, wanted in zip(self.module.parameters(), gradients, strict=False):
            parameter.requires_grad_(wanted)
        self._load(torch.cat([weights, buffers[0]]))

    def _load(self, flat: Tensor) -> None:
        self._model.load(self.module, flat)
        # They differ where the module rounds, as in a count of batches.
        self._flat, self._own = flat, self._model.row_of(self.module)
