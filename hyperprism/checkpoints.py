"""Where a resumed run goes on from, and whether it is still the same run."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bridge.errors import InputError
from hyperprism import scenario
from hyperprism.folder import read_settings
from hyperprism.inputs import Tree
from hyperprism.seals import of_settings

FORMAT = 1


def checkpoint_file(folder: Path, number: int) -> Path:
    return folder / f"checkpoint-{number:06d}.pt"


def checkpoints(folder: Path) -> dict[int, Path]:
    """By round, the earliest first."""
    files = sorted(folder.glob(f"checkpoint-{'[0-9]' * 6}.pt"))
    return {int(file.stem.removeprefix("checkpoint-")): file for file in files}


def last_checkpoint(folder: Path, intact_rounds: int) -> int:
    """The latest round whose checkpoint is sound and whose tables are all there, or 0."""
    usable = [number for number, file in checkpoints(folder).items() if number <= intact_rounds and _sound(file)]
    return max(usable, default=0)


def refuse_changes(folder: Path, tree: Tree, checksums: Mapping[str, str], summary: Mapping[str, Any]) -> None:
    """`tree` is the scenario.toml that this run would write, and `summary` is the folder's."""
    earlier, earlier_checksums = tree, summary.get("checksums", {})
    if summary.get("settings_sha256") != of_settings(tree):
        # A setting that the folder's version did not have yet had its default.
        earlier = scenario.validated([("scenario.toml", read_settings(folder, summary))]).tree()
    before, now = (scenario.flatten(each) | {"groups": list(each["groups"])} for each in (earlier, tree))
    changes = [
        f"{key} was {before.get(key)!r} and is now {now.get(key)!r}"
        for key in before | now
        if key != "rounds" and before.get(key) != now.get(key)
    ]
    changes += [
        f"{name} has changed" for name, value in checksums.items() if earlier_checksums.get(name, value) != value
    ]
    if changes:
        raise InputError(f"--resume may change only rounds, but {'; '.join(changes)}.")


def _sound(file: Path) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return archive.testzip() is None
    except Exception:  # zipfile has many ways to say that a file is damaged
        return False
