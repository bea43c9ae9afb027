"""A data set in memory."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bridge.support import seeds
from bridge.support.errors import InputError


@dataclass(frozen=True)
class Dataset:
    name: str
    """The value of `data.dataset` that gives it."""
    train_images: NDArray[Any]
    """By (sample, channel, row, column), or in any shape of the user's. Bytes stand for 0 to 1, or else float32."""
    train_labels: NDArray[Any]
    test_images: NDArray[Any]
    test_labels: NDArray[Any]
    checksums: dict[str, str]
    classes: int = 10
    validating: bool = False
    notices: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        """What results call it."""
        return Path(self.name).name + " (validation)" * self.validating

    def fingerprinted(self) -> Self:
        """With a checksum of the values, for data that does not come from files of ours."""
        digest = hashlib.sha256()
        for values in (self.train_images, self.train_labels, self.test_images, self.test_labels):
            digest.update(np.ascontiguousarray(values).data)
        return replace(self, checksums={self.title: digest.hexdigest()})

    def normalised(self) -> Self:
        """By the mean and deviation of the training samples: of each channel for images, or else of each value."""
        train, test = (images.astype(np.float32) for images in (self.train_images, self.test_images))
        over = (0, 2, 3) if train.ndim == 4 else (0,)
        mean = train.mean(over, np.float64, keepdims=True).astype(np.float32)
        train -= mean
        deviation = np.sqrt(np.square(train).mean(over, np.float64, keepdims=True)).astype(np.float32)
        deviation[deviation == 0] = 1
        train /= deviation
        return replace(self, train_images=train, test_images=(test - mean) / deviation)

    def for_validation(self, share: float) -> Self:
        """This share of the training samples, the same whatever the seed, takes the place of the test set."""
        count = len(self.train_labels)
        if not 0 < round(share * count) < count:
            raise InputError(
                f"data.validation = {share:g} of {count} samples leaves none to score or none to train on."
            )
        held = seeds.stream(0, "validation").permutation(count) < round(share * count)
        images, labels = self.train_images, self.train_labels
        train = replace(self, train_images=images[~held], train_labels=labels[~held])
        return replace(train, test_images=images[held], test_labels=labels[held], validating=True)
