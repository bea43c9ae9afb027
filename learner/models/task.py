"""What a model is asked to do: its loss, and the metrics by which its outputs are scored."""

import math
import numbers
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from bridge.support import plugins
from bridge.support.errors import InputError
from learner.data.dataset import Dataset
from learner.settings import LearnerSettings

Loss = Callable[[Tensor, Tensor], Tensor]
LOSSES: dict[str, Loss] = {
    "cross-entropy": functional.cross_entropy, "mse": functional.mse_loss, "mae": functional.l1_loss,
}  # fmt: skip


class Task:
    def __init__(self, settings: LearnerSettings, dataset: Dataset) -> None:
        self._regression, self._scaling = dataset.regression, dataset.target_scaling
        self.loss = LOSSES.get(settings.learning.loss) or _own_loss(settings.learning.loss)
        self._own = {name: plugins.load(name) for name in settings.evaluation.metrics}
        self.metrics = settings.measures(self._regression)

    def measure(self, outputs: Tensor, labels: Tensor) -> dict[str, float]:
        """One model's loss and metrics on a test set. The metrics of a regression are in the targets' own units."""
        loss = float(self.loss(outputs, labels.to(outputs) if self._regression else labels))
        if self._regression:
            mean, deviation = map(labels.new_tensor, self._scaling)
            outputs, labels = outputs.double() * deviation + mean, labels * deviation + mean
            errors, variance = outputs - labels, labels.var(0, correction=0)
            squares = errors.square().mean(0)
            explained = (1 - squares / variance).where((labels != labels[0]).any(0), math.nan)
            values = [float(squares.mean().sqrt()), float(errors.abs().mean()), float(explained.nanmean())]
        else:
            values = [float((outputs.argmax(1) == labels).double().mean())]
        values += [_number(name, metric(outputs.clone(), labels.clone())) for name, metric in self._own.items()]
        return {"loss": loss} | dict(zip(self.metrics, values, strict=True))


def _own_loss(reference: str) -> Loss:
    function = plugins.load(reference)

    def loss(outputs: Tensor, labels: Tensor) -> Tensor:
        value = function(outputs, labels)
        if not (isinstance(value, Tensor) and value.numel() == 1 and value.requires_grad >= outputs.requires_grad):
            raise InputError(
                f"{reference} must return the batch's mean loss as a tensor of one number, worked out from the outputs "
                f"with torch. It gave {_described(value)}."
            )
        return value.sum()

    return loss


def _number(reference: str, value: Any) -> float:
    if not (isinstance(value, numbers.Real) or (isinstance(value, Tensor) and value.numel() == 1)):
        raise InputError(f"{reference} must return one number, not {_described(value)}.")
    return float(value)


def _described(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return f"a tensor of shape {tuple(value.shape)}" if value.numel() != 1 else "one without a gradient"
    return f"a {type(value).__name__}"
