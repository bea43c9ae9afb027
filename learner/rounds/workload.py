"""The learning problem: the model, each device's samples, and the test set."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from bridge.contract.report import Roster, arrays
from bridge.support import seeds
from bridge.support.errors import InputError
from learner.data.dataset import Dataset
from learner.data.partition import partition
from learner.messaging.payloads import Key
from learner.models.building import build
from learner.models.gradient import Gradient, by_epoch, with_replacement
from learner.models.model import Pulse
from learner.planning import declared
from learner.settings import LearnerSettings


def choose_backend(wanted: str) -> str:
    available = wanted != "cpu" and torch.cuda.is_available()
    if wanted == "cuda" and not available:
        raise InputError(
            f'learning.backend is "cuda", but torch {torch.__version__} finds no GPU. Check the driver and that this '
            'is a CUDA build of torch, or use "cpu" or "auto".'
        )
    return "cuda" if available else "cpu"


class Workload:
    def __init__(
        self,
        settings: LearnerSettings,
        dataset: Dataset,
        roster: Roster,
        pulse: Pulse = lambda: None,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        self._settings = settings
        self.backend = choose_backend(settings.learning.backend)
        self.model = build(
            settings.learning.model,
            dataset.train_images.shape[1:],
            dataset.classes,
            settings.seed,
            self.backend,
            dtype,
            pulse,
            settings.data.augment,
        )
        in_epochs = settings.federated.local_epochs and declared(settings).served
        self._draw = by_epoch if in_epochs else with_replacement
        self.samples = partition(dataset.train_labels, arrays(roster.devices), settings.data, settings.seed)
        self.label_counts = np.array(
            [np.bincount(dataset.train_labels[own], minlength=dataset.classes) for own in self.samples]
        )
        self.has_data = np.array([len(own) > 0 for own in self.samples])
        self._images, self._labels = self.tensor(dataset.train_images), self.tensor(dataset.train_labels).long()
        tested = np.sort(seeds.stream(0, "test").permutation(len(dataset.test_labels))[: settings.evaluation.samples])
        self._tested = len(tested)
        self._score = self.model.scorer(
            self.tensor(dataset.test_images[tested]), self.tensor(dataset.test_labels[tested]).long()
        )

    def tensor(self, values: np.typing.ArrayLike) -> Tensor:
        return torch.as_tensor(values, device=self.backend)

    def gradient(self, keys: Sequence[Key], buffers: Tensor, pooled: bool = False) -> Gradient:
        """Batches follow from a row's key, so they do not depend on who else is in hand. `buffers` is updated."""
        seed, size = self._settings.seed, self._settings.learning.batch_size
        held = [np.arange(len(self._labels))] * len(keys) if pooled else [self.samples[key[0]] for key in keys]
        batches = [
            self._draw(own, size, seeds.stream(seed, f"batch {exchange}" if exchange else "batch", device, cycle))
            for own, (device, cycle, exchange) in zip(held, keys, strict=True)
        ]
        return Gradient(
            self.model, self._images, self._labels, buffers, held, list(keys), list(map(enumerate, batches))
        )

    def score(self, weights: Tensor) -> tuple[np.typing.NDArray[np.float64], np.typing.NDArray[np.float64]]:
        """Each whole model's accuracy and mean loss on the test set."""
        right, loss = self._score(weights)
        return right.cpu().numpy() / self._tested, loss.cpu().numpy() / self._tested
