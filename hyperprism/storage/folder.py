"""A run folder: claiming it, and reading its summary and its settings."""

import contextlib
import fcntl
import hashlib
import itertools
import json
import os
import shlex
import shutil
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from bridge.support.errors import InputError
from bridge.support.files import opened
from hyperprism.config import toml_files

FORMAT = 2
EXTERNAL = "external"
"""The summary's `network`, if somebody else's simulator made the reports."""
BY_AGENT = "by_agent"
"""The key that marks the summary of an episode, whose actions no folder holds."""
FINAL = ("complete", "diverged")
"""The statuses of a run that would end the same way again."""


def csv_text(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r", "'")) else value


@contextlib.contextmanager
def claim(out: Path | None, name: str, resume: bool) -> Iterator[Path]:
    """Make the run folder and lock it against other runs. After bad input, a new or empty folder is left as it was."""
    try:
        path, created = (_new_folder(name), True) if out is None else (out.absolute(), not out.exists())
        path.mkdir(parents=True, exist_ok=True)
        if not os.access(path, os.W_OK):
            raise PermissionError(0, "Permission denied")
    except OSError as error:
        raise InputError(f"The run folder {out or 'under results'} cannot be made: {error.strerror}.") from error
    with opened(path) as descriptor:
        if not _lock(descriptor, fcntl.LOCK_EX):
            raise InputError(f"Another run is writing to {path}.")
        empty = not [file for file in path.iterdir() if not file.match(".[0-9]*.summary.json")]
        if not empty and not (resume and (path / "summary.json").is_file()):
            advice = " or --resume its run" if (path / "summary.json").is_file() else ""
            raise InputError(f"{path} is not empty, and results are never overwritten. Choose another --out{advice}.")
        try:
            yield path
        except InputError:
            if empty and not (path / "metrics.csv").exists():
                for file in path.iterdir():
                    shutil.rmtree(file) if file.is_dir() else file.unlink()
                if created:
                    path.rmdir()
            raise


def is_claimed(path: Path) -> bool:
    with opened(path) as descriptor:
        return not _lock(descriptor, fcntl.LOCK_SH)


def read_summary(path: Path) -> dict[str, Any]:
    file = path / "summary.json"
    try:
        summary = dict(json.loads(file.read_bytes()))
    except OSError as error:
        raise InputError(f"{path} is not a run folder: it has no readable summary.json.") from error
    except (ValueError, TypeError) as error:
        advice = f"To repeat the run: hyperprism run {shlex.quote(str(path / 'scenario.toml'))}"
        raise InputError(f"{file} is damaged: {error}. {advice}") from error
    if summary.get("format") not in range(1, FORMAT + 1):
        raise InputError(f"{file} has format {summary.get('format')!r}, and this version reads format {FORMAT}.")
    return summary


def score_names(summary: Mapping[str, Any]) -> list[str]:
    """The first is the main one. A run that is scored by accuracy alone does not list its metrics."""
    return list(summary.get("metrics", ["accuracy"]))


def read_settings(path: Path, summary: Mapping[str, Any]) -> dict[str, Any]:
    tree = toml_files.read(file := path / "scenario.toml")
    tree.pop("format", None)
    if summary.get("settings_sha256") != settings_digest(tree):
        raise InputError(
            f"{file} has been edited or damaged, and no longer tells what ran. The run's own command with "
            f"--out {shlex.quote(str(path))} --resume writes it again."
        )
    return tree


def settings_digest(tree: Mapping[str, Any]) -> str:
    """A hash of all settings except `rounds`, which --resume may change.

    It includes the order of the groups, because that order numbers the devices.
    """
    facts = [{**tree, "rounds": None}, list(tree.get("groups") or ())]
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()


def _new_folder(name: str) -> Path:
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    Path("results").mkdir(exist_ok=True)
    for attempt in itertools.count(1):
        path = Path("results", stem if attempt == 1 else f"{stem}-{attempt}").absolute()
        with contextlib.suppress(FileExistsError):
            path.mkdir()
            break
    return path


def _lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
