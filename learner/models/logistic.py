"""Logistic regression without autograd, for many devices at once."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from learner.models.model import Batches, Model, unit


class Logistic(Model):
    # So many samples, as floats, stay in the processor's cache between the forward and the backward product.
    SAMPLES_AT_ONCE = 256

    def gradients(self, weights: Tensor, buffers: Tensor, batches: Batches) -> Tensor:
        self._pulse()
        images, labels, batches = batches.images, batches.labels, batches.samples
        gradients = torch.empty_like(weights)
        matrices, biases = self.named(weights).values()
        matrix_gradients, bias_gradients = self.named(gradients).values()
        pixels, size = images.flatten(1), batches.shape[1]
        targets = functional.one_hot(labels[batches], biases.shape[1]).transpose(1, 2)
        step = len(weights) if weights.is_cuda else max(1, self.SAMPLES_AT_ONCE // size)
        buffer = weights.new_empty(step, size, pixels.shape[1])
        for start in range(0, len(weights), step):
            rows = slice(start, start + step)
            chosen = pixels.index_select(0, batches[rows].flatten()).unflatten(0, (-1, size))
            inputs = buffer[: len(chosen)].copy_(chosen)
            logits = torch.baddbmm(
                biases[rows, :, None], matrices[rows], inputs.transpose(1, 2), alpha=1 / unit(images)
            )
            errors = logits.softmax(1).sub_(targets[rows])
            matrix_gradients[rows] = errors @ inputs
            bias_gradients[rows] = errors.sum(2)
        matrix_gradients /= unit(images)
        return gradients.div_(size)

    def scorer(self, images: Tensor, labels: Tensor) -> Callable[[Tensor], tuple[Tensor, Tensor]]:
        # Samples of one label share their blank pixels, which need no product, and their row of the logits.
        batches = []
        for label in labels.unique().tolist():
            for pixels in images[labels == label].flatten(1).split(256):
                inked = pixels.any(0).nonzero().flatten()
                batches.append((label, inked, pixels[:, inked].to(self.initial.dtype) / unit(images)))

        def score(weights: Tensor) -> tuple[Tensor, Tensor]:
            matrices, biases = self.named(weights).values()
            by_pixel, offsets = matrices.permute(2, 1, 0).flatten(1).contiguous(), biases.T.flatten()
            right, loss = weights.new_zeros(2, len(weights), dtype=torch.float64)
            for label, inked, inputs in batches:
                self._pulse()
                logits = torch.addmm(offsets, inputs, by_pixel.index_select(0, inked)).unflatten(1, biases.T.shape)
                own = logits[:, label].clone()
                logits[:, label] = -math.inf
                rival = logits.amax(1)
                right += (own > rival).sum(0)
                # The clamp keeps exp off its slow path for tiny results, and changes no float32 or float64 sum.
                others = logits.sub_(rival[:, None]).clamp_(min=-60).exp_().sum(1).log_().add_(rival)
                loss += functional.softplus(others - own, threshold=40).sum(0)
            return right, loss

        return score
