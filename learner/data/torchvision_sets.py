"""The data sets that torchvision reads. It takes seconds to import, so only runs on these load this module."""

import contextlib
import functools
from pathlib import Path
from typing import Any

import numpy as np
from torchvision.datasets import CIFAR10, CIFAR100, EMNIST, FashionMNIST
from torchvision.datasets.utils import check_integrity

from learner.data.dataset import Dataset
from learner.data.downloads import DAMAGED, Unavailable, data_root, fetching, files, offline


def fashion_mnist() -> Dataset:
    """Xiao, Rasul and Vollgraf."""
    archives = {data_root() / "FashionMNIST" / "raw" / name: md5 for name, md5 in FashionMNIST.resources}
    train, test = _through_torchvision("fashion-mnist", FashionMNIST, archives)
    images, labels = ([getattr(part, name).numpy() for part in (train, test)] for name in ("data", "targets"))
    return Dataset("fashion-mnist", images[0][:, None], labels[0], images[1][:, None], labels[1], {}).fingerprinted()


def emnist_l() -> Dataset:
    """Cohen, Afshar, Tapson and van Schaik: of EMNIST Letters only A to J, as in FedDyn and FedDC."""
    archives = {data_root() / "EMNIST" / "raw" / EMNIST.url.rpartition("/")[2]: EMNIST.md5}
    parts = []
    for part in _through_torchvision("emnist-l", functools.partial(EMNIST, split="letters"), archives):
        # The files number the letters from 1, and hold each image with rows and columns swapped.
        labels, images = part.targets.numpy() - 1, part.data.numpy().transpose(0, 2, 1)
        parts += [np.ascontiguousarray(images[labels < 10, None]), labels[labels < 10]]
    return Dataset("emnist-l", parts[0], parts[1], parts[2], parts[3], {}).fingerprinted()


def cifar10() -> Dataset:
    return _cifar(10)


def cifar100() -> Dataset:
    return _cifar(100)


def _cifar(classes: int) -> Dataset:
    """Krizhevsky, Nair and Hinton. torchvision checks each file's checksum before it unpickles it."""
    name, kind = f"cifar{classes}", CIFAR10 if classes == 10 else CIFAR100
    train, test = _through_torchvision(name, kind, {data_root() / kind.filename: kind.tgz_md5})
    images = [np.ascontiguousarray(part.data.transpose(0, 3, 1, 2)) for part in (train, test)]
    labels = [np.array(part.targets) for part in (train, test)]
    return Dataset(name, images[0], labels[0], images[1], labels[1], {}, classes).fingerprinted()


def _through_torchvision(name: str, kind: Any, archives: dict[Path, str]) -> list[Any]:
    """The training set and the test set. Given sound archives, torchvision unpacks them and fetches nothing."""
    root = data_root()
    with contextlib.suppress(*DAMAGED):
        return [kind(root, train=train) for train in (True, False)]
    sound = all(check_integrity(archive, md5) for archive, md5 in archives.items())
    if offline() and not sound:
        raise Unavailable(f"{name} is not in {root}, or is damaged, and HYPERPRISM_OFFLINE forbids a download.")
    with fetching(name, root):
        # Another run may have finished the work while this one waited for the lock.
        with contextlib.suppress(*DAMAGED):
            return [kind(root, train=train) for train in (True, False)]
        # torchvision unpacks nothing while the files exist, however short they are.
        for file in files(name):
            if sound:
                file.unlink(missing_ok=True)
        return [kind(root, train=train, download=True) for train in (True, False)]
