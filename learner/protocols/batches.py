"""A device's own data, for a training loop of the user's."""

import itertools
import math
import numbers
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from torch import Tensor

from learner.data.partition import Indices
from learner.models.gradient import Gradient

if TYPE_CHECKING:
    from learner.protocols.device import Device


@dataclass(frozen=True)
class DeviceBatches:
    """Like a `DataLoader`: each pass over it is a training, with fresh batches of (inputs, targets)."""

    device: "Device"
    steps: int | None
    epochs: int | None
    sampler: Iterable[Sequence[int]] | None

    def __post_init__(self) -> None:
        if sum(each is not None for each in (self.steps, self.epochs, self.sampler)) > 1:
            raise TypeError("batches takes only one of steps, epochs and sampler.")
        for name, count in {"steps": self.steps, "epochs": self.epochs}.items():
            if not (count is None or (isinstance(count, numbers.Integral) and count >= 0)):
                raise ValueError(f"{name} must be a whole number from 0 up, not {count!r}.")

    @property
    def dataset(self) -> range:
        """Loops that were written for a `DataLoader` ask for its length."""
        return range(self.device.samples)

    def __len__(self) -> int:
        learning, samples = self.device.loop.settings.learning, self.device.samples
        if self.sampler is not None:
            return len(self.sampler)  # type: ignore[arg-type]
        if self.epochs is not None:
            return self.epochs * math.ceil(samples / int(learning.batch_size))
        return self._steps if samples else 0

    @property
    def _steps(self) -> int:
        return int(self.device.loop.settings.learning.local_steps if self.steps is None else self.steps)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        device = self.device
        learning, state = device.loop.settings.learning, device.state
        if learning.weighting == "samples":
            raise ValueError(
                'learning.weighting = "samples" scales our gradients, and cannot scale those of your loop.'
            )
        gradient = device.begin_own_training(by_epoch=self.epochs is not None)
        began, reached, drawn = state.time, state.time, 0
        if not len(gradient.held[0]) and self.epochs is None and self.sampler is None:
            # As under an algorithm, a device that has nothing to train on keeps the pace of the others.
            device.wait_until(began + device.train_time * (self._steps / learning.local_steps))
        for step, samples in enumerate(self._samples(gradient)):
            if state.time != reached:
                began, drawn = state.time, 0
            drawn += len(samples)
            # Times are counted from the first batch, so that they are to the last bit those of `train`.
            reached = began + device.train_time * (drawn / learning.batch_size / learning.local_steps)
            device.compute_until(reached, began)
            device.seed_generators("dropout", *gradient.keys[0], step)
            yield gradient.batch(samples, step)
        device.sync()

    def _samples(self, gradient: Gradient) -> Iterator[Indices]:
        if not len(held := gradient.held[0]):
            return iter(())
        if self.sampler is None:
            return (batch for _, batch in itertools.islice(gradient.batches[0], len(self)))
        return (held[_places(each, len(held))] for each in self.sampler)


def _places(given: Any, count: int) -> Indices:
    places = np.asarray(given)
    if places.ndim != 1 or (
        len(places) and not (places.dtype.kind in "iu" and 0 <= min(places) <= max(places) < count)
    ):
        raise ValueError(f"A sampler must give lists of sample numbers from 0 to {count - 1}, not {given!r:.60}.")
    return places.astype(np.intp)
