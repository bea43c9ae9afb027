"""Users' own data: an .npz file, a folder of images, or a function."""

import functools
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from bridge.support import plugins
from bridge.support.errors import InputError
from bridge.support.files import members
from learner.data.dataset import Dataset

MAX_BYTES = 4_000_000_000
MAX_CLASSES = 1_000
# Keras's names, and MedMNIST's.
NAMES = {
    "x_train": "train_images", "y_train": "train_labels", "x_test": "test_images", "y_test": "test_labels",
}  # fmt: skip


def load(name: str) -> Dataset:
    """Read once for as long as its files stay as they are, since the size of a message depends on it too."""
    reference = plugins.REFERENCE.fullmatch(name)
    files = members(Path(reference["file"] if reference else name))
    return _load(name, tuple((file, file.stat().st_mtime_ns, file.stat().st_size) for file in files))


@functools.lru_cache(1)
def _load(name: str, _state: object) -> Dataset:
    if plugins.REFERENCE.fullmatch(name):
        function = plugins.load(name)
        with plugins.blaming(name):
            given = function()
            if not isinstance(given, Mapping):
                raise InputError(f"{name} must return a dict with the keys {', '.join(NAMES)}.")
            return _checked(name, {key: np.asarray(given[key]) for key in _known(given).values()}, list(given))
    return _checked(name, *_folder(Path(name)) if Path(name).is_dir() else _npz(Path(name)))


def _known(names: Iterable[Any]) -> dict[str, Any]:
    """The user's name for each of the four arrays that is among `names`."""
    spelled = {str(name).lower(): name for name in names}
    return {key: spelled[each] for key, other in NAMES.items() for each in (other, key) if each in spelled}


def _npz(file: Path) -> tuple[dict[str, NDArray[Any]], list[str]]:
    """The arrays that are used, and the names of all."""
    try:
        with zipfile.ZipFile(file) as archive:
            _check_size(file, sum(member.file_size for member in archive.infolist()))
        with np.load(file) as arrays:
            return {name: arrays[name] for name in _known(arrays).values()}, list(arrays)
    except InputError:
        raise
    except Exception as error:  # numpy, zipfile and zlib have many ways to say that a file is damaged
        raise InputError(
            f"data.dataset: {file.name} is not an .npz file of plain arrays ({error}). Write it with numpy.savez."
        ) from error


def _folder(root: Path) -> tuple[dict[str, NDArray[Any]], list[str]]:
    endings = Image.registered_extensions()
    found = [file for file in members(root) if file.suffix.lower() in endings]
    parts = [file.relative_to(root).parts for file in found]
    if stray := next((each for each in parts if len(each) < 3), None):
        raise InputError(f"data.dataset: {root.name}/{'/'.join(stray)} is not under train/LABEL or test/LABEL.")
    arrays = {}
    for split in ("train", "test"):
        own = [(file, each[1]) for file, each in zip(found, parts, strict=True) if each[0].lower() == split]
        if not own:
            raise InputError(f"data.dataset: {root.name} has no images under {split}/LABEL.")
        arrays[f"x_{split}"], arrays[f"y_{split}"] = map(np.array, zip(*own, strict=True))
    first = _image(arrays["x_train"][0])
    _check_size(root, len(found) * first.size)
    for split in ("x_train", "x_test"):
        images = np.empty((len(arrays[split]), *first.shape), np.uint8)
        for image, file in zip(images, arrays[split], strict=True):
            if (pixels := _image(file)).shape != first.shape:
                sizes = [f"{each.shape[2]} by {each.shape[1]}" for each in (pixels, first)]
                raise InputError(f"data.dataset: {file} is {sizes[0]}, and the first image {sizes[1]}. Resize them.")
            image[:] = pixels
        arrays[split] = images
    if all((arrays[split] == arrays[split][:, :1]).all() for split in ("x_train", "x_test")):
        arrays |= {split: arrays[split][:, :1] for split in ("x_train", "x_test")}
    return arrays, list(arrays)


def _image(file: Path) -> NDArray[np.uint8]:
    try:
        with Image.open(file) as image:
            if image.mode.startswith(("I", "F")):
                raise ValueError("it has more than 8 bits for a pixel, which an .npz file can hold")
            return np.asarray(ImageOps.exif_transpose(image).convert("RGB")).transpose(2, 0, 1)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"data.dataset: {file} cannot be read as an image ({error}).") from error


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"data.dataset: {path.name} holds {size / 1e9:.1f} GB, and the limit is {MAX_BYTES / 1e9:g}.")


def _checked(name: str, given: dict[str, NDArray[Any]], names: list[Any]) -> Dataset:
    """`names` holds those of the arrays that are `given`, and of all others that the user has."""
    where, arrays = f"data.dataset: {Path(name).name}", {key: given[own] for key, own in _known(given).items()}
    if missing := [key for key in NAMES if key not in arrays]:
        raise InputError(
            f"{where} has no {' and no '.join(missing)}. It has {', '.join(map(str, names)) or 'nothing'}."
        )
    try:
        inputs = [_samples(key, arrays[key]) for key in ("x_train", "x_test")]
        labels = [_labels(key, arrays[key], len(x)) for key, x in zip(("y_train", "y_test"), inputs, strict=True)]
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None
    if (inputs[0].shape[1:], inputs[0].dtype) != (inputs[1].shape[1:], inputs[1].dtype):
        kinds = [f"{arrays[key].dtype} of shape {arrays[key].shape[1:]}" for key in ("x_train", "x_test")]
        raise InputError(f"{where}: the samples of x_train are {kinds[0]}, and those of x_test {kinds[1]}.")
    classes, numbers = np.unique(np.concatenate(labels), return_inverse=True)
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(f"{where} has {len(classes):,} different labels, and must have 2 to {MAX_CLASSES:,}.")
    train, test = np.split(numbers, [len(labels[0])])
    if len(unseen := np.setdiff1d(test, train)):
        raise InputError(f"{where}: the label {classes[unseen[0]].item()!r} is in the test set only.")
    unused = ", ".join(repr(each) for each in names if each not in given)
    notices = (f"{where} also holds {unused}, which the run ignores. It uses {', '.join(given)}.",) if unused else ()
    return Dataset(name, inputs[0], train, inputs[1], test, {}, len(classes), notices=notices).fingerprinted()


def _samples(key: str, values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.kind not in "biuf" or values.ndim < 2 or not values.size:
        raise ValueError(f"{key} must be numbers with a row for each sample, not {values.dtype} {values.shape}.")
    if values.dtype != np.uint8:
        with np.errstate(over="ignore"):
            values = values.astype(np.float32)
        if not np.isfinite(values).all():
            raise ValueError(f"{key} holds NaN or infinity, in sample {np.argwhere(~np.isfinite(values))[0, 0]}.")
    if values.ndim == 3:
        values = values[:, None]
    elif values.ndim == 4 and values.shape[3] <= 4 < values.shape[1]:
        values = values.transpose(0, 3, 1, 2)
    return np.array(values, order="C")


def _labels(key: str, values: NDArray[Any], count: int) -> NDArray[Any]:
    if values.ndim == 2 and values.shape[1] > 1 and np.isin(values, (0, 1)).all() and (values.sum(1) == 1).all():
        values = values.argmax(1)
    if values.shape not in ((count,), (count, 1)):
        raise ValueError(f"{key} must hold one label for each of {count:,} samples, but has shape {values.shape}.")
    if values.dtype.kind == "f" and not (np.isfinite(values) & (values == values.round())).all():
        raise ValueError(f"{key} holds numbers that are not whole. Labels name classes.")
    return values.ravel().astype(np.int64 if values.dtype.kind in "biuf" else str)
