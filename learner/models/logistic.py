"""Logistic regression without autograd, for many devices at once."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from learner.models.model import Batches, Model, unit


class Logistic(Model):
    # So many samples, as floats, stay in the processor's cache. Another number would change the results' last bits.
    SAMPLES_AT_ONCE = 256

    def gradients(self, weights: Tensor, buffers: Tensor, batches: Batches) -> Tensor:
        self._pulse()
        self.gradients_taken += len(weights)
        if len(weights) == 1:
            return self._of_one(weights, batches)
        (count, size), pixels, scale = batches.samples.shape, batches.images.flatten(1), unit(batches.images)
        matrices, biases = self.named(weights).values()
        step = count if weights.is_cuda else min(count, max(1, self.SAMPLES_AT_ONCE // size))
        chosen = pixels.new_empty(step * size, pixels.shape[1])
        inputs = weights.new_empty(step, size, pixels.shape[1])
        flat, transposed = inputs.flatten(0, 1), inputs.mT
        # The loop turns minus the one-hot labels into the errors.
        errors = weights.new_zeros(*biases.shape, size).scatter_(1, batches.labels[batches.samples][:, None], -1)
        products = weights.new_empty(matrices.shape)
        parts = (each.split(step) for each in (matrices, biases[:, :, None], errors, products))
        for samples, matrix, bias, error, product in zip(
            batches.samples.flatten().split(step * size), *parts, strict=True
        ):
            if (left := len(samples)) < step * size:
                chosen, flat = chosen[:left], flat[:left]
                inputs, transposed = inputs[: left // size], transposed[: left // size]
            flat.copy_(torch.index_select(pixels, 0, samples, out=chosen))
            logits = torch.baddbmm(bias, matrix, transposed, alpha=1 / scale)
            if batches.losses is not None:
                batches.losses.append(functional.cross_entropy(logits, batches.labels[samples].view(-1, size)))
            error.add_(logits.softmax(1))
            torch.bmm(error, inputs, out=product)
        return torch.cat([products.div_(scale).flatten(1), errors.sum(2)], dim=1).div_(size)

    def _of_one(self, weights: Tensor, batches: Batches) -> Tensor:
        """The same bits in half the time, as a protocol trains one device at a time and the loop's set-up is slow."""
        samples, scale = batches.samples, unit(batches.images)
        inputs = batches.images.flatten(1).index_select(0, samples[0]).to(weights.dtype)[None]
        classes, labels = weights.shape[1] // (inputs.shape[2] + 1), batches.labels.take(samples)
        matrix, bias = weights[:, :-classes].view(1, classes, -1), weights[:, -classes:, None]
        logits = torch.baddbmm(bias, matrix, inputs.mT, alpha=1 / scale)
        if batches.losses is not None:
            batches.losses.append(functional.cross_entropy(logits, labels))
        errors = logits.softmax(1).scatter_add_(1, labels[:, None], weights.new_full((1, *labels.shape), -1))
        products = torch.bmm(errors, inputs).div_(scale).flatten(1)
        return torch.cat([products, errors.sum(2)], dim=1).div_(samples.shape[1])

    def outputs(self, models: Tensor, images: Tensor, samples: Tensor) -> Tensor:
        (matrices, biases), pixels, logits = self.named(models).values(), images.flatten(1), []
        # Scoring runs beside training, and each operation hands Python's lock to and fro. So there are few.
        step = max(1, 8 * self.SAMPLES_AT_ONCE // samples.shape[1])
        for matrix, bias, own in zip(matrices.split(step), biases.split(step), samples.split(step), strict=True):
            inputs = pixels.index_select(0, own.flatten()).to(models.dtype).unflatten(0, own.shape)
            logits.append(torch.baddbmm(bias[:, :, None], matrix, inputs.mT, alpha=1 / unit(images)))
        return torch.cat(logits).mT

    def scorer(self, images: Tensor, labels: Tensor) -> Callable[[Tensor], tuple[Tensor, Tensor]]:
        # Samples of one label share their blank pixels, which need no product, and their row of the logits.
        batches = []
        for label in labels.unique().tolist():
            for pixels in images[labels == label].flatten(1).split(self.SAMPLES_AT_ONCE):
                inked = pixels.any(0).nonzero().flatten()
                batches.append((label, inked, pixels[:, inked].to(self.initial.dtype) / unit(images)))

        def score(weights: Tensor) -> tuple[Tensor, Tensor]:
            matrices, biases = self.named(weights).values()
            by_pixel, offsets = matrices.permute(2, 1, 0).flatten(1).contiguous(), biases.T.flatten()
            right, loss = weights.new_zeros(2, len(weights), dtype=torch.float64)
            # With many devices these are so large that the system would map and clear them anew for each batch.
            factors, products = torch.empty_like(by_pixel), by_pixel.new_empty(self.SAMPLES_AT_ONCE, len(offsets))
            for label, inked, inputs in batches:
                self._pulse()
                self.samples_scored += len(inputs) * len(weights)
                factor = torch.index_select(by_pixel, 0, inked, out=factors[: len(inked)])
                logits = torch.addmm(offsets, inputs, factor, out=products[: len(inputs)]).unflatten(1, biases.T.shape)
                own = logits[:, label].clone()
                logits[:, label] = -math.inf
                rival = logits.amax(1)
                right += (own > rival).sum(0)
                # The clamp keeps exp off its slow path for tiny results, and changes no float32 or float64 sum.
                others = logits.sub_(rival[:, None]).clamp_(min=-60).exp_().sum(1).log_().add_(rival)
                loss += functional.softplus(others - own, threshold=40).sum(0)
            return right, loss

        return score
