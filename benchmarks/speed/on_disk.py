"""A run on a torch Dataset that is larger than the run."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

FILES, SHAPE, VARIABLE = 11_000, (3, 128, 128), "ON_DISK_FOLDER"


class OnDisk(torch.utils.data.Dataset[tuple[torch.Tensor, int]]):
    """A file for each sample, which is mirrored at random."""

    def __len__(self) -> int:
        return FILES

    def __getitem__(self, row: int) -> tuple[torch.Tensor, int]:
        image = torch.from_numpy(np.load(Path(os.environ[VARIABLE], f"{row}.npy")))
        return image.flip(2) if torch.rand(()) < 0.5 else image, row % 3


def on_disk(folder: Path) -> Iterator[tuple[str, str, str]]:
    # The run executes this file as a plug-in, and cannot import the benchmarks.
    from benchmarks.speed.commands import ours

    (samples := folder / "samples").mkdir()
    os.environ[VARIABLE], rng = str(samples), np.random.default_rng(0)
    for row in range(FILES):
        (image := rng.random(SHAPE, np.float32))[row % 3] += 0.1
        np.save(samples / f"{row}.npy", image)
    size = sum(file.stat().st_size for file in samples.iterdir()) / 1e6
    changes = f"data.dataset={__file__}:OnDisk", "learning.model=small-cnn", "learning.batch_size=16"
    timed = ours(folder, "run", *changes, "devices=10", "rounds=20", "data.alpha=1")
    figures = f"{timed.megabytes:.0f} MB for {size:.0f} MB; accuracy {timed.run.summary['final_accuracy']:.1%}"
    yield "memory of a run on a Dataset in files", figures, f"{timed.megabytes / size:.2f} of the data"
