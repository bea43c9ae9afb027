"""The study folder: study.json, which lists the runs, and a run folder for each run and each delivery trace."""

import contextlib
import fcntl
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from bridge.support.errors import InputError
from bridge.support.files import write_text
from hyperprism.config import objects
from hyperprism.storage import migration
from hyperprism.study.definition import Cell, FigureSpec, TableSpec

FORMAT = 2
MANIFEST = "study.json"
TUNING = "tuning"
"""The folder of the study that `[tune]` makes first."""


class ListedRun(BaseModel):
    point: int
    values: dict[str, Cell | None]
    seed: int
    history: str
    folder: Annotated[str, Field(pattern=r"^runs/[\w-][\w.-]*$")]
    command: str
    error: str | None = None
    """Why it failed in the latest call. A run that never started has no summary.json to say so."""


class Manifest(BaseModel):
    format: int = FORMAT
    name: str
    scenario: str
    seeds: list[int]
    precision: float | None = None
    first_stage: list[int] | None = None
    """With a precision, the seeds that every combination has."""
    metrics: list[str] = Field(min_length=1)
    targets: list[float]
    speed_up_over: str | None
    measure: str
    varied: dict[str, list[Cell]]
    figures: dict[str, FigureSpec]
    table: TableSpec
    notices: list[str]
    code: str | None
    """The digest of the source that made the runs."""
    tuned: list[dict[str, Cell | None]]
    tuning_seeds: list[int]
    runs: list[ListedRun] = Field(min_length=1)

    def write(self, folder: Path) -> None:
        write_text(folder / MANIFEST, self.model_dump_json(indent=1) + "\n", durable=True)


def is_study(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def read_manifest(folder: Path) -> Manifest:
    file = folder / MANIFEST
    try:
        content = migration.study_manifest(dict(json.loads(file.read_bytes())))
        if content.get("format") != FORMAT:
            raise InputError(
                f"{file} has format {content.get('format')!r}, and this version reads formats up to {FORMAT}."
            )
        return Manifest.model_validate(content)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{file} is damaged. `hyperprism sweep` writes it anew, and keeps the runs.") from error


def check(folder: Path) -> None:
    """A sweep may write to a folder that is new, empty or a study's."""
    if is_study(folder):
        # The sweep rewrites study.json, so damage does no harm. Only a newer format is a reason to refuse.
        with contextlib.suppress(ValueError, TypeError, KeyError):
            if json.loads((folder / MANIFEST).read_bytes())["format"] > FORMAT:
                read_manifest(folder)
    elif folder.exists() and not (folder.is_dir() and all(map(_is_a_beginning, folder.iterdir()))):
        raise InputError(f"{folder} is neither empty nor a study folder, and is left as it is. Choose another --out.")


def _is_a_beginning(path: Path) -> bool:
    """What a sweep that was killed may leave before it has a manifest."""
    if path.name == TUNING and path.is_dir():
        return is_study(path) or all(map(_is_a_beginning, path.iterdir()))
    if path.name == objects.FOLDER and path.is_dir():
        return all(re.fullmatch("[0-9a-f]{12}", each.name) for each in path.iterdir())
    return path.match(f".*.{MANIFEST}")


@contextlib.contextmanager
def claim(folder: Path) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another sweep is writing to {folder}.") from None
        except OSError as error:
            raise InputError(f"The study folder {folder} cannot be made: {error.strerror}.") from error
        yield


def slug(text: str, length: int = 60) -> str:
    """Safe as a file's name, in a shell and in LaTeX's \\includegraphics."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:length].strip("-")


class RunFolders:
    """Finds a run's folder by the key that ends its name, so that it is still found after a variant is renamed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._known = {path.name.rpartition("-")[2]: path for path in sorted(folder.glob("[!.]*")) if path.is_dir()}

    def place(self, key: str, words: str, seed: int) -> Path:
        return self._known.setdefault(key, self._folder / f"{slug(words)}-seed{seed}-{key}".lstrip("-"))
