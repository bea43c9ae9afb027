"""A `torch.utils.data.Dataset`, whose samples are read when they are needed."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.utils import data as torch_data

from bridge.support import plugins
from bridge.support.errors import InputError
from learner.data.samples import as_samples
from learner.generators import global_generators

PROBES = 32
READ_AT_ONCE = 250


@dataclass(frozen=True)
class LazySamples:
    """It stands in for an array of samples. Indexing selects some, and only `read` and `numpy` touch the data."""

    reference: str
    source: Any
    rows: NDArray[np.intp]
    images: bool
    sample_shape: tuple[int, ...] = ()
    dtype: np.dtype[Any] = np.dtype(np.float32)  # noqa: RUF009
    scaling: tuple[Any, Any] | None = None
    """The mean and the deviation by which they are normalised."""

    @classmethod
    def of(cls, reference: str, source: Any, images: bool) -> Self:
        unknown = cls(reference, source, np.arange(len(source)), images)
        first = unknown._values([0], 0)
        return replace(unknown, sample_shape=first.shape[1:], dtype=first.dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self.sample_shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        return int(np.prod(self.shape)) * self.dtype.itemsize

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Any) -> Self:
        return replace(self, rows=self.rows[chosen])

    def scaled(self, mean: Any, deviation: Any) -> Self:
        return replace(self, scaling=(mean, deviation), dtype=np.dtype(np.float32))

    def some(self, count: int) -> NDArray[Any]:
        """At most so many, evenly spread."""
        return self[_spread(len(self), count)].numpy()

    def numpy(self) -> NDArray[Any]:
        values = np.empty(self.shape, self.dtype)
        for start in range(0, len(self), READ_AT_ONCE):
            values[start : start + READ_AT_ONCE] = self._values(self.rows[start : start + READ_AT_ONCE], start)
        return values

    def read(self, samples: Tensor, seed: int) -> Tensor:
        """Random transforms draw from `seed`."""
        if not len(samples):
            return torch.from_numpy(np.empty((0, *self.sample_shape), self.dtype)).to(samples.device)
        return torch.from_numpy(self._values(self.rows[samples.cpu().numpy()], seed)).to(samples.device)

    def _values(self, rows: Iterable[Any], seed: int) -> NDArray[Any]:
        with _reading(self.reference, seed):
            inputs = [_array(_pair(self.reference, self.source, int(row))[0]) for row in rows]
        try:
            if len(shapes := {each.shape for each in inputs}) > 1:
                raise ValueError(f"its samples have several shapes, {' and '.join(map(str, sorted(shapes)[:2]))}.")
            values = as_samples("a batch", np.stack(inputs), self.images)
            if self.sample_shape not in ((), values.shape[1:]):
                raise ValueError(f"its samples have several shapes, {self.sample_shape} and {values.shape[1:]}.")
        except ValueError as error:
            advice = " Resize or pad them in its transform." * ("several shapes" in str(error))
            raise InputError(f"data.dataset: {self.reference}: {error}{advice}") from None
        return values if self.scaling is None else (values.astype(np.float32) - self.scaling[0]) / self.scaling[1]


def parts_of(reference: str, given: object) -> dict[str, Any] | None:
    """What a data function gave, as a Dataset or a list of them for "train" and perhaps "test". None for arrays."""
    if isinstance(given, Mapping):
        parts = {str(name).lower(): each for name, each in given.items()}
        if not any(map(_is_data, parts.values())):
            return None
    elif isinstance(given, tuple) and len(given) == 2:
        parts = dict(zip(("train", "test"), given, strict=True))
    else:
        parts = {"train": given}
    if not (parts.keys() in ({"train"}, {"train", "test"}) and all(map(_is_data, parts.values()))):
        hint = " Give the DataLoader's .dataset." * (torch_data.DataLoader in map(type, parts.values()))
        raise InputError(
            f"{reference} must return a dict with the keys x_train, y_train, x_test, y_test, or else a torch Dataset, "
            f"a list with one for each device, or a tuple (train, test) of those.{hint}"
        )
    for part in parts.values():
        members = part if isinstance(part, list | tuple) else [part]
        if not all(isinstance(each, Sized) and not isinstance(each, torch_data.IterableDataset) for each in members):
            raise InputError(f"{reference} must have a length and be indexed by number, so that it can be divided.")
        if not sum(map(len, members)):
            raise InputError(f"{reference} holds no samples.")
    if len({len(part) for part in parts.values() if isinstance(part, list | tuple)}) > 1:
        raise InputError(f"{reference} gives lists of training sets and of test sets that differ in length.")
    return parts


def arrays_of(reference: str, parts: dict[str, Any], images: bool) -> dict[str, Any]:
    """Under the names that an .npz file has. The place of a Dataset in its list is its owner."""
    arrays: dict[str, Any] = {}
    for name, part in parts.items():
        if isinstance(part, list | tuple):
            arrays[f"owner_{name}"] = np.repeat(np.arange(len(part)), [len(each) for each in part])
            part = torch_data.ConcatDataset(part)
        arrays[f"x_{name}"], arrays[f"y_{name}"] = LazySamples.of(reference, part, images), _targets(reference, part)
    return arrays


def _is_data(value: object) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(isinstance(each, torch_data.Dataset) for each in value)
    return isinstance(value, torch_data.Dataset)


def _targets(reference: str, source: Any) -> NDArray[Any]:
    """Those that the data set lists, if some of its samples bear them out. Otherwise every sample is read."""

    def read(rows: Iterable[Any]) -> NDArray[Any]:
        with _reading(reference, 0):
            found = [_array(_pair(reference, source, int(row))[1]) for row in rows]
        if len({each.shape for each in found}) > 1 or found[0].dtype == object:
            raise InputError(f"{reference}: each target must be a label, a number, or a row of as many numbers.")
        return np.stack(found)

    listed, probes = _listed(source), _spread(len(source), PROBES)
    if listed is not None and len(listed) == len(source) and np.array_equal(listed[probes], read(probes)):
        return listed
    return read(range(len(source)))


def _listed(source: Any) -> NDArray[Any] | None:
    """A subclass of torch's containers may change its targets, so only the containers themselves are looked into."""
    if type(source) is torch_data.Subset:
        return None if (whole := _listed(source.dataset)) is None else whole[np.asarray(source.indices, np.intp)]
    if type(source) is torch_data.ConcatDataset:
        parts = [part for each in source.datasets if (part := _listed(each)) is not None]
        return np.concatenate(parts) if len(parts) == len(source.datasets) else None
    if type(source) is torch_data.TensorDataset:
        return _array(source.tensors[-1])
    # Any other class may change a few targets as it reads them, as label noise does, and no probe would find those.
    if type(source).__module__.startswith("torchvision.") and not getattr(source, "target_transform", None):
        return _array(source.targets) if hasattr(source, "targets") else None
    return None


@contextlib.contextmanager
def _reading(reference: str, seed: int) -> Iterator[None]:
    with global_generators(seed), plugins.blaming(reference):
        yield


def _pair(reference: str, source: Any, row: int) -> tuple[Any, Any]:
    if not (isinstance(sample := source[row], tuple | list) and len(sample) == 2):
        given = f"{len(sample)} values" if isinstance(sample, tuple | list) else f"a {type(sample).__name__}"
        raise InputError(f"{reference}: each sample must be a pair (input, target), and sample {row} is {given}.")
    return sample[0], sample[1]


def _array(value: Any) -> NDArray[Any]:
    if isinstance(value, Image.Image):
        return np.atleast_3d(np.asarray(value.convert("RGB") if value.mode == "P" else value)).transpose(2, 0, 1)
    if isinstance(value, Tensor):
        return (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)
    return np.asarray(value)


def _spread(length: int, count: int) -> NDArray[np.intp]:
    return np.linspace(0, length - 1, min(count, length)).astype(np.intp)
