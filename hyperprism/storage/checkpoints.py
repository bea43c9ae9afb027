"""The files in which the learner's state is saved."""

import zipfile
from pathlib import Path

FORMAT = 2


def checkpoint_file(folder: Path, number: int) -> Path:
    return folder / f"checkpoint-{number:06d}.pt"


def checkpoints(folder: Path) -> dict[int, Path]:
    """The folder's checkpoint files by their round, in ascending order."""
    files = sorted(folder.glob(f"checkpoint-{'[0-9]' * 6}.pt"))
    return {int(file.stem.removeprefix("checkpoint-")): file for file in files}


def last_checkpoint(folder: Path, intact_rounds: int) -> int:
    """The latest round whose checkpoint is sound and whose tables are all there, or 0."""
    usable = [number for number, file in checkpoints(folder).items() if number <= intact_rounds and _intact(file)]
    return max(usable, default=0)


def _intact(file: Path) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return archive.testzip() is None
    except Exception:  # zipfile has many ways to say that a file is damaged
        return False
