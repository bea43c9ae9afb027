"""Where data sets are kept, and when they may be fetched."""

import contextlib
import io
import os
import socket
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import platformdirs
from filelock import FileLock

from bridge.support.errors import InputError
from learner.registry import DATASETS

# How torchvision says that a file is missing, or is not of the size that its header gives.
DAMAGED = (RuntimeError, AssertionError, ValueError, TypeError, LookupError)


class Unavailable(InputError):
    """A data set cannot be had. Only this lets a run use its fallback."""


def data_root() -> Path:
    return Path(os.environ.get("HYPERPRISM_DATA") or platformdirs.user_cache_path("hyperprism") / "data").expanduser()


def files(name: str) -> list[Path]:
    """All that a data set's loader reads of the data root, once it has unpacked the data set."""
    return [data_root() / file for file in DATASETS[name].files]


def offline() -> bool:
    return os.environ.get("HYPERPRISM_OFFLINE", "") not in ("", "0")


@contextlib.contextmanager
def fetching(name: str, folder: Path) -> Iterator[None]:
    timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(20)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield
    except (OSError, *DAMAGED) as error:
        reason = " ".join(str(error).split())
        raise Unavailable(
            f"{name} could not be downloaded and unpacked in {folder} ({reason}). Delete any damaged copy there."
        ) from error
    finally:
        socket.setdefaulttimeout(timeout)
