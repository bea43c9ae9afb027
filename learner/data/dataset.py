"""A data set, with its labels in memory."""

import hashlib
import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bridge.support import seeds
from bridge.support.errors import InputError

# Of samples that are not in memory, so many stand for all in a checksum and in the statistics for normalising.
IN_A_CHECKSUM, IN_STATISTICS = 32, 2000
MAX_BYTES_READ_AHEAD = 200_000_000


@dataclass(frozen=True)
class Dataset:
    name: str
    """The value of `data.dataset` that gives it."""
    train_images: Any
    """An array or `LazySamples`, by (sample, channel, row, column) or in the user's shape. Bytes stand for 0 to 1."""
    train_labels: NDArray[Any]
    """The number of each sample's class or, in regression, a row of its targets."""
    test_images: Any
    test_labels: NDArray[Any]
    checksums: dict[str, str]
    classes: int = 10
    """How many outputs a model needs: one for each class, or for each target."""
    validating: bool = False
    notices: tuple[str, ...] = ()
    train_owners: NDArray[Any] | None = None
    test_owners: NDArray[Any] | None = None
    times: NDArray[np.float64] | None = None
    """When each training sample was recorded, in seconds of the run."""
    columns: dict[str, list[Any]] = field(default_factory=dict)
    """For a table, the names of the model's `inputs` and `outputs`, and how `normalised` has scaled each."""
    input_scaling: tuple[Any, Any] | None = None
    """The mean and deviation by which `normalised` has scaled the samples."""
    target_scaling: tuple[Any, Any] = (0.0, 1.0)
    """The mean and deviation that take the labels of a regression back to the targets' own units."""

    @property
    def regression(self) -> bool:
        return self.train_labels.ndim == 2

    @property
    def integers(self) -> bool:
        return self.train_images.dtype.kind in "iu"

    @property
    def lazy(self) -> bool:
        return not isinstance(self.train_images, np.ndarray)

    @property
    def title(self) -> str:
        """What results call it."""
        return Path(self.name).name + " (validation)" * self.validating

    def fingerprinted(self) -> Self:
        """With a checksum of the values, for data that does not come from files of ours."""
        digest = hashlib.sha256()
        # Stored checksums are those of whole numbers as float32.
        samples = (x.some(IN_A_CHECKSUM) if self.lazy else x for x in (self.train_images, self.test_images))
        train, test = (x.astype(np.float32) if x.dtype.kind == "i" else x for x in samples)
        for values in (train, self.train_labels, test, self.test_labels, self.train_owners, self.test_owners):
            digest.update(b"" if values is None else np.ascontiguousarray(values).data)
        return replace(self, checksums={self.title: digest.hexdigest()})

    def normalised(self, targets: bool = False) -> Self:
        """By the mean and deviation of the training samples: of each channel for images, or else of each column."""
        # A table may hold large numbers that differ little, such as timestamps.
        kind = np.float64 if self.columns else np.float32
        if self.lazy:
            count = min(IN_STATISTICS, max(2, MAX_BYTES_READ_AHEAD // (4 * math.prod(self.train_images.shape[1:]))))
            some = self.train_images.some(count)
            scaling = _standardised(some, some[:0], kind)[2]
            train, test = self.train_images.scaled(*scaling), self.test_images.scaled(*scaling)
        else:
            train, test, scaling = _standardised(self.train_images, self.test_images, kind)
        made, scalings = replace(self, train_images=train, test_images=test, input_scaling=scaling), {"input": scaling}
        if targets:
            train, test, scalings["output"] = _standardised(self.train_labels, self.test_labels, np.float64)
            made = replace(made, train_labels=train, test_labels=test, target_scaling=scalings["output"])
        described = {
            f"{side}_{name}": values.ravel().tolist()
            for side, both in scalings.items()
            for name, values in zip(("means", "deviations"), both, strict=True)
            if self.columns or side == "output"
        }
        return replace(made, columns=self.columns | described)

    def with_test_set_read(self) -> Self:
        """Every model is scored on it, so one that is small enough is read once."""
        small = self.lazy and self.test_images.nbytes <= MAX_BYTES_READ_AHEAD
        return replace(self, test_images=self.test_images.numpy()) if small else self

    def for_validation(self, share: float) -> Self:
        """This share of the training samples, the same whatever the seed, takes the place of the test set."""
        held = held_out(len(self.train_labels), self.train_owners, share, "validation", self.times)
        return replace(self.split(held), validating=True)

    def split(self, held: NDArray[np.bool_]) -> Self:
        """These training samples become the test set."""
        parts: dict[str, Any] = {"times": None if self.times is None else self.times[~held]}
        for name in ("images", "labels", "owners"):
            if (values := getattr(self, f"train_{name}")) is not None:
                parts |= {f"train_{name}": values[~held], f"test_{name}": values[held]}
        return replace(self, **parts)

    def strata(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """The training and test labels by which data is split. In regression they are the first target's deciles."""
        if not self.regression:
            return self.train_labels, self.test_labels
        edges = np.quantile(self.train_labels[:, 0], np.arange(1, 10) / 10)
        return edges.searchsorted(self.train_labels[:, 0]), edges.searchsorted(self.test_labels[:, 0])


def rows_of(owners: NDArray[Any]) -> dict[str, NDArray[np.intp]]:
    """Each owner's samples, in their order."""
    names, numbers, counts = np.unique(owners, return_inverse=True, return_counts=True)
    return dict(zip(names.tolist(), np.split(np.argsort(numbers, kind="stable"), counts.cumsum()[:-1]), strict=True))


def held_out(
    count: int, owners: NDArray[Any] | None, share: float, setting: str, times: NDArray[Any] | None = None
) -> NDArray[np.bool_]:
    """A share of the samples, or of each owner's: the latest, or else random ones that are the same for every seed."""
    held = np.zeros(count, bool)

    def hold(rows: NDArray[np.intp], how_many: int, rng: np.random.Generator) -> None:
        age = np.zeros(len(rows)) if times is None else -times[rows]
        held[rows[np.lexsort((rng.permutation(len(rows)), age))[:how_many]]] = True

    if owners is None:
        hold(np.arange(count), round(share * count), seeds.stream(0, setting))
    else:
        for rows in rows_of(owners).values():
            hold(rows, min(round(share * len(rows)), len(rows) - 1), seeds.stream(0, setting, int(rows[0])))
    if held.all() or not held.any():
        raise InputError(f"data.{setting} = {share:g} of {count} samples leaves none to score or none to train on.")
    return held


def _standardised(train: NDArray[Any], test: NDArray[Any], kind: Any) -> tuple[Any, Any, tuple[Any, Any]]:
    train, over = train.astype(kind), {4: (0, 2, 3), 3: (0, 1)}.get(train.ndim, (0,))
    mean = train.mean(over, np.float64, keepdims=True).astype(kind)
    train -= mean
    deviation = np.sqrt(np.square(train).mean(over, np.float64, keepdims=True)).astype(kind)
    deviation[deviation == 0] = 1
    train /= deviation
    return train, (test.astype(kind) - mean) / deviation, (mean, deviation)
