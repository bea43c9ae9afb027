"""Users' own code, named as "file.py:name"."""

import functools
import hashlib
import re
import sys
import traceback
import types
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bridge.support.errors import InputError, RunError

REFERENCE = re.compile(r"(?P<file>.+\.py):(?P<name>\w+)")
_STAND_INS: list[Mapping[str, object]] = []


@contextmanager
def blaming(*names: str) -> Iterator[None]:
    """Turn an error in a plug-in into a message with the user's own part of the traceback.

    Names of built-in things are passed over.
    """
    files = {name: match["file"] for name in names if (match := REFERENCE.fullmatch(name))}
    try:
        yield
    except (InputError, RunError):
        raise
    except (Exception, SystemExit) as error:
        if not files:
            raise
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if frame.filename in files.values()]
        blamed = [name for name, file in files.items() if not own or file == own[-1].filename]
        lines = traceback.format_list(own) + traceback.format_exception_only(error)
        raise InputError(f"{' or '.join(blamed)} failed:\n{''.join(lines).rstrip()}") from error


@functools.lru_cache(16)
def _executed(file: str, content: bytes) -> dict[str, Any]:
    # Dataclasses look their module up by its name.
    module = sys.modules[f"<{file}>"] = types.ModuleType(f"<{file}>")
    origin = beside(file, "origin")
    module.__file__ = str(origin.readlink()) if origin.is_symlink() else file
    exec(compile(content, file, "exec"), vars(module))
    del sys.modules[module.__name__]
    return vars(module)


forget = _executed.cache_clear
"""Have every file executed again, since what it reads may have changed."""


def beside(file: str | Path, what: str) -> Path:
    """What a study keeps beside its copy of a plug-in: a link to the "origin", or what a data function returned."""
    return Path(file).with_name(f".{Path(file).name}.{what}")


@contextmanager
def standing_in(objects: Mapping[str, object]) -> Iterator[None]:
    """Within it, a file whose SHA-256 is among the keys is not executed, and that object is what it defines."""
    _STAND_INS.append(objects)
    try:
        yield
    finally:
        _STAND_INS[:] = [each for each in _STAND_INS if each is not objects]


def source(reference: str) -> str:
    """The text of a plug-in's file, or nothing if there is none. Which settings act on it follows from that."""
    file = Path(reference.rpartition(":")[0])
    return file.read_text(encoding="utf-8", errors="replace") if file.is_file() else ""


def load(reference: str) -> Any:
    """The object that "file.py:name" refers to. The file is executed again only if its content has changed."""
    file, _, name = reference.rpartition(":")
    with blaming(reference):
        content = Path(file).read_bytes()
        for objects in filter(None, _STAND_INS):
            if (digest := hashlib.sha256(content).hexdigest()) in objects:
                return objects[digest]
        defined = _executed(file, content)
    if name not in defined:
        raise InputError(f"{file} defines no {name}.")
    return defined[name]
