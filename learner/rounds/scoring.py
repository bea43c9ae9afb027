"""Models on the global test set, and each on its device's own."""

import math
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from bridge.support import seeds
from learner.data.dataset import Dataset
from learner.data.partition import Indices
from learner.models.model import Model
from learner.models.task import Task
from learner.planning import slice_size
from learner.settings import LearnerSettings

Values = dict[str, NDArray[np.float64]]


class Scorer:
    def __init__(
        self,
        settings: LearnerSettings,
        dataset: Dataset,
        model: Model,
        task: Task,
        local: list[Indices] | None,
        devices: int,
    ) -> None:
        """`local` holds each device's own test samples, if it is scored on them."""
        self._task, self._local, self._model, self._seed = task, local, model, settings.seed
        counts = len(dataset.train_labels), len(dataset.test_labels)
        self.slice = slice_size(settings, max(1, devices), len(model.initial), *counts)
        """The samples on which a model is scored before the last round, unless it is scored on all."""
        self.names = settings.metrics(dataset.regression)
        wanted = 0 if settings.learning.shared else settings.evaluation.samples
        self._tested = np.sort(seeds.stream(0, "test").permutation(len(dataset.test_labels))[:wanted])
        self.tested_locally = sum(map(len, local or ()))
        images, labels = dataset.test_images, torch.as_tensor(dataset.test_labels, device=model.initial.device)
        self._images = torch.as_tensor(images, device=labels.device) if isinstance(images, np.ndarray) else images
        self._labels = labels if dataset.regression else labels.long()
        self._classify: Callable[[Tensor], tuple[Tensor, Tensor]] | None = None
        if self.tested and settings.learning.loss == "cross-entropy" and not settings.evaluation.metrics:
            self._classify = model.scorer(self._images[self._tested], self._labels[self._tested])

    @property
    def tested(self) -> int:
        """How many samples all models are scored on. There are none if each device has a model of its own."""
        return len(self._tested)

    def on_slices(self, models: Tensor, number: int) -> Values:
        """Each whole model's accuracy and mean loss on its slice in this round, with their standard errors.

        A slice starts at a random place of its own in the shuffled test set, so the models' errors are uncorrelated.
        """
        assert self.slice
        rng, size, total = seeds.stream(self._seed, "slices", number), self.slice, len(self._labels)
        places = (rng.integers(total, size=(len(models), 1)) + np.arange(size)) % total
        samples = torch.as_tensor(rng.permutation(total)[places], device=models.device)
        logits, labels = self._model.outputs(models, self._images, samples), self._labels[samples]
        losses = functional.cross_entropy(logits.mT, labels, reduction="none")
        values = {}
        for name, each in {"accuracy": logits.argmax(2) == labels, "loss": losses}.items():
            variances, means = torch.var_mean(each.double(), dim=1)
            values[name] = means.cpu().numpy()
            values[f"{name}_se"] = np.sqrt(variances.cpu().numpy() / size * (1 - size / total))
        return values

    def globally(self, models: Tensor) -> Values:
        """Each whole model's metrics, and its mean loss."""
        if self._classify:
            right, loss = (total.cpu().numpy() / len(self._tested) for total in self._classify(models))
            return {"accuracy": right, "loss": loss}
        return self._each(models, [self._tested] * len(models))

    def locally(self, models: Tensor, devices: NDArray[np.int32]) -> Values:
        """NaN for a device without test samples."""
        if self._local is None:
            return {}
        values = self._each(models, [self._local[device] for device in devices])
        return {f"local_{name}": values[name] for name in self._task.metrics} | {"loss": values["loss"]}

    def _each(self, models: Tensor, samples: list[Indices]) -> Values:
        @torch.no_grad()
        def measure(row: int) -> dict[str, float]:
            if not len(own := torch.as_tensor(samples[row], device=models.device)):
                return {}
            return self._task.measure(self._model.predict(models[row], self._images, own), self._labels[own])

        rows = self._model.each(measure, range(len(models)))
        return {name: np.array([row.get(name, math.nan) for row in rows]) for name in (*self._task.metrics, "loss")}
