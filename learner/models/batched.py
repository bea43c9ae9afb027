"""Many devices in one pass by `torch.func`, for a GPU, where a small model's time goes into launching kernels."""

import torch
from torch import Tensor
from torch.func import functional_call, grad, vmap

from learner.models.model import Batches, Model

# This limits the memory for activations: the samples of one pass, times the square root of the parameters.
PASS_SIZE = 4_000_000


class Batched(Model):
    """A module that `vmap` cannot take, such as one that draws random numbers, goes device by device."""

    batchable = True

    def gradients(self, weights: Tensor, buffers: Tensor, batches: Batches) -> Tensor:
        if self.batchable and len(weights) > 1 and batches.losses is None:
            self._pulse()
            inputs = torch.stack([self.training_inputs(batches, index) for index in range(len(weights))])
            try:
                return self._at_once(weights, buffers, inputs, batches.labels[batches.samples])
            except RuntimeError:
                self.batchable = False
        return super().gradients(weights, buffers, batches)

    def _at_once(self, weights: Tensor, buffers: Tensor, inputs: Tensor, labels: Tensor) -> Tensor:
        module, _ = self._copy(training=True)

        def loss(trained: dict[str, Tensor], own: dict[str, Tensor], inputs: Tensor, labels: Tensor) -> Tensor:
            with self._precision():
                outputs = functional_call(module, (trained, own), (inputs,))
            return self._mean_loss(outputs, labels)

        # The module updates these copies of the buffers in place, so a failure leaves the devices' own as they were.
        named = self.named(torch.cat([weights, buffers], dim=1))
        trained, own = ({name: named[name].clone() for name in names} for names in (self._parameters, self._buffers))
        at_once = max(1, int(PASS_SIZE / (labels.shape[1] * weights.shape[1] ** 0.5)))
        found = vmap(grad(loss), chunk_size=at_once)(trained, own, inputs, labels)
        if own:
            buffers.copy_(torch.cat([each.reshape(len(weights), -1).to(buffers) for each in own.values()], dim=1))
        self.gradients_taken += len(weights)
        return torch.cat([each.reshape(len(weights), -1) for each in found.values()], dim=1)
