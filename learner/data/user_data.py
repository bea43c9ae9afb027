"""Users' own data: a table, an .npz file, a folder of images, or what a function gives."""

import functools
import pickle
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from bridge.support import plugins
from bridge.support.errors import InputError
from bridge.support.files import checksum, members
from learner.data.dataset import Dataset, held_out
from learner.data.samples import as_samples
from learner.data.targets import with_targets
from learner.registry import MODELS
from learner.settings import Data, Learning, is_table

MAX_BYTES = 4_000_000_000
# Keras's names, and MedMNIST's.
NAMES = {
    "x_train": "train_images", "y_train": "train_labels", "x_test": "test_images", "y_test": "test_labels",
}  # fmt: skip
OWNERS = {"owner_train": "train_owners", "owner_test": "test_owners"}
TORCH = ("torch",)
SPLIT_NAMES = {"train", "training", "test", "testing", "val", "valid", "validation"}
UNSCALED = (
    "its bytes are not shaped as images, so the model gets them as they are, from 0 to 255. If they are pixels, give "
    "each sample its rows and columns."
)
# These settings do not change what is read.
AFTER_READING = {"validation", "normalise", "augment", "alpha", "shards", "regions", "arrival", "rate"}


def load(data: Data, learning: Learning) -> Dataset:
    """Read once for as long as its files stay as they are, since the size of a message depends on it too."""
    reference = plugins.REFERENCE.fullmatch(data.dataset)
    files = members(Path(reference["file"] if reference else data.dataset)) + ([Path(data.test)] if data.test else [])
    state = tuple((file, file.stat().st_mtime_ns, file.stat().st_size) for file in files)
    function = reference and _Same(plugins.load(data.dataset))
    images = data.augment or (learning.model in MODELS and MODELS[learning.model].convolutions)
    return _load(data.model_dump_json(exclude=AFTER_READING), learning.known_task, images, (state, function))


def is_per_device(reference: str) -> bool:
    """Whether a data function gives a list with a Dataset for each device."""
    return isinstance(_returned(reference, _Same(plugins.load(reference))).get(TORCH, {}).get("train"), list | tuple)


def keep_returned(data: Data, learning: Learning, copy: Path) -> str:
    """Store the arrays of a data function beside the copy of its file, where they take the function's place.

    The result is their digest. A Dataset may not fit in memory, so each run makes it anew.
    """
    if TORCH in (given := _returned(data.dataset, _Same(plugins.load(data.dataset)))):
        return "".join(load(data, learning).checksums.values())
    file = plugins.beside(copy, data.dataset.rpartition(":")[2])
    file.write_bytes(pickle.dumps(given))
    return checksum(file)


@dataclass(frozen=True, eq=False)
class _Same:
    """The key of a cache for an object that may be a list, or may compare in a way of its own."""

    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


@functools.lru_cache(1)
def _returned(reference: str, named: _Same) -> dict[Any, Any]:
    """The arrays by their names, or the torch Datasets under the key TORCH."""
    if (kept := plugins.beside(*reference.rsplit(":", 1))).exists():
        return dict(pickle.loads(kept.read_bytes()))
    from learner.data.torch_data import parts_of
    from learner.generators import global_generators

    # Whatever the run's seed, a random split must give the same test set.
    with plugins.blaming(reference), global_generators(0):
        given = named.value() if callable(named.value) else named.value
        if parts := parts_of(reference, given):
            return {TORCH: parts}
        usable = {*NAMES, *NAMES.values(), *OWNERS, *OWNERS.values()}
        return {name: np.asarray(given[name]) if str(name).lower() in usable else None for name in given}


@functools.lru_cache(1)
def _torch_arrays(reference: str, named: _Same, images: bool) -> dict[str, Any]:
    from learner.data.torch_data import arrays_of

    return arrays_of(reference, _returned(reference, named)[TORCH], images)


@functools.lru_cache(1)
def _load(settings: str, task: str | None, images: bool, _state: object) -> Dataset:
    data = Data.model_validate_json(settings)
    if is_table(name := data.dataset):
        from learner.data import table

        return table.load(data, task)
    if plugins.REFERENCE.fullmatch(name):
        lazy = TORCH in (given := _returned(name, named := _Same(plugins.load(name))))
        given = _torch_arrays(name, named, images) if lazy else given
        arrays = {key: given[own] for key, own in _known(given, data).items()}
        names = list(arrays if lazy else given)
    else:
        arrays, names = _folder(Path(name)) if Path(name).is_dir() else _npz(data)
    try:
        dataset = _checked(data, task, images, arrays, names)
    except ValueError as error:
        raise InputError(f"data.dataset: {Path(name).name}: {error}") from None
    used = list(_known(names, data).values())
    if unused := ", ".join(repr(each) for each in names if each not in used):
        notice = (
            f"data.dataset: {Path(name).name} also holds {unused}, which the run ignores. It uses {', '.join(used)}."
        )
        dataset = replace(dataset, notices=(*dataset.notices, notice))
    return dataset.fingerprinted()


def _known(names: Iterable[Any], data: Data) -> dict[str, Any]:
    """The user's name for each array among `names` that the run uses."""
    spelled = {str(name).lower(): name for name in names}
    known = {key: spelled[each] for key, other in (NAMES | OWNERS).items() for each in (other, key) if each in spelled}
    by_owner = data.partition == "owner" or "x_test" not in known
    return {key: own for key, own in known.items() if by_owner or key not in OWNERS}


def _npz(data: Data) -> tuple[dict[str, NDArray[Any]], list[str]]:
    """The arrays that are used, and the names of all."""
    file = Path(data.dataset)
    try:
        with zipfile.ZipFile(file) as archive:
            _check_size(file, sum(member.file_size for member in archive.infolist()))
        with np.load(file) as arrays:
            return {key: arrays[own] for key, own in _known(arrays, data).items()}, list(arrays)
    except InputError:
        raise
    except Exception as error:  # numpy, zipfile and zlib have many ways to say that a file is damaged
        raise InputError(
            f"data.dataset: {file.name} is not an .npz file of plain arrays ({error}). Write it with numpy.savez, or "
            "save a table as .csv or .parquet."
        ) from error


def _folder(root: Path) -> tuple[dict[str, NDArray[Any]], list[str]]:
    endings = Image.registered_extensions()
    found = [file for file in members(root) if file.suffix.lower() in endings]
    parts = [file.relative_to(root).parts for file in found]
    # Deeper folders could be splits under other names, so only LABEL/IMAGE is read without train and test.
    unsplit = bool(parts) and all(len(each) == 2 and each[0].lower() not in SPLIT_NAMES for each in parts)
    if unsplit:
        parts = [("train", *each) for each in parts]
    if stray := next((each for each in parts if len(each) < 3), None):
        raise InputError(
            f"data.dataset: {root.name}/{'/'.join(stray)} is not under train/LABEL or test/LABEL. Without those two, "
            "every image must be directly in the folder of its label."
        )
    arrays, splits = {}, ["train"] if unsplit else ["train", "test"]
    for split in splits:
        own = [(file, each[1]) for file, each in zip(found, parts, strict=True) if each[0].lower() == split]
        if not own:
            raise InputError(f"data.dataset: {root.name} has no images under {split}/LABEL.")
        arrays[f"x_{split}"], arrays[f"y_{split}"] = map(np.array, zip(*own, strict=True))
    first = _image(arrays["x_train"][0])
    _check_size(root, len(found) * first.size)
    for split in (keys := [f"x_{split}" for split in splits]):
        images = np.empty((len(arrays[split]), *first.shape), np.uint8)
        for image, file in zip(images, arrays[split], strict=True):
            if (pixels := _image(file)).shape != first.shape:
                sizes = [f"{each.shape[2]} by {each.shape[1]}" for each in (pixels, first)]
                raise InputError(f"data.dataset: {file} is {sizes[0]}, and the first image {sizes[1]}. Resize them.")
            image[:] = pixels
        arrays[split] = images
    if all((arrays[split] == arrays[split][:, :1]).all() for split in keys):
        arrays |= {split: arrays[split][:, :1] for split in keys}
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


def _checked(data: Data, task: str | None, images: bool, arrays: dict[str, Any], names: list[Any]) -> Dataset:
    """`names` holds those of all arrays that the user has."""
    parts = ["train", "test"] if arrays.keys() & {"x_test", "y_test"} else ["train"]
    if len(parts) > 1 and data.test_share != Data().test_share:
        raise ValueError("it has a test set of its own, so data.test_share has no effect. Remove that setting.")
    wanted = [f"{kind}_{part}" for part in parts for kind in "xy"] + ["owner_train"] * (data.partition == "owner")
    if missing := [key for key in wanted if key not in arrays]:
        raise ValueError(f"it has no {' and no '.join(missing)}. It has {', '.join(map(str, names)) or 'nothing'}.")
    inputs = {part: arrays[f"x_{part}"] for part in parts}
    if in_memory := isinstance(inputs["train"], np.ndarray):
        inputs = {part: as_samples(f"x_{part}", x, images) for part, x in inputs.items()}
    labels = {part: _labels(f"y_{part}", arrays[f"y_{part}"], len(inputs[part]), task) for part in parts}
    owners = {part: _owners(f"owner_{part}", arrays.get(f"owner_{part}"), len(inputs[part])) for part in parts}
    if len({(x.shape[1:], x.dtype == np.uint8 if in_memory else x.dtype) for x in inputs.values()}) > 1:
        kinds = [f"{arrays[key].dtype} of shape {arrays[key].shape[1:]}" for key in ("x_train", "x_test")]
        raise ValueError(f"the samples of x_train are {kinds[0]}, and those of x_test {kinds[1]}.")
    if len({x.dtype for x in inputs.values()}) > 1:
        inputs = {part: x.astype(np.float32) for part, x in inputs.items()}
    last = parts[-1]
    dataset = Dataset(data.dataset, inputs["train"], labels["train"], inputs[last], labels[last], {})
    dataset = replace(dataset, train_owners=owners["train"], test_owners=owners[last])
    if in_memory and inputs["train"].dtype == np.int16 and inputs["train"].max() == 255:
        dataset = replace(dataset, notices=(f"data.dataset: {Path(data.dataset).name}: {UNSCALED}",))
    if last == "train":
        dataset = dataset.split(held_out(len(inputs[last]), owners[last], data.test_share, "test_share"))
    return with_targets(dataset, task, drawn=last == "train")


def _labels(key: str, values: NDArray[Any], count: int, task: str | None) -> NDArray[Any]:
    """A row for each sample."""
    one_hot = values.ndim == 2 and values.shape[1] > 1 and np.isin(values, (0, 1)).all() and (values.sum(1) == 1).all()
    if one_hot and task != "regression":
        values = values.argmax(1)
    if values.ndim not in (1, 2) or len(values) != count or not values.size:
        raise ValueError(f"{key} must hold one label for each of {count:,} samples, but has shape {values.shape}.")
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise ValueError(f"{key} holds NaN or infinity, in sample {np.argwhere(~np.isfinite(values))[0, 0]}.")
    return values.reshape(count, -1)


def _owners(key: str, values: NDArray[Any] | None, count: int) -> NDArray[Any] | None:
    if values is not None and values.shape not in ((count,), (count, 1)):
        raise ValueError(f"{key} must hold one owner for each of {count:,} samples, but has shape {values.shape}.")
    return None if values is None else values.ravel().astype(str)
