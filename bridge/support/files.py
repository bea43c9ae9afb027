"""Atomic writes, so that a killed process never leaves half a file, and checksums."""

import ctypes
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

AT_FDCWD, RENAME_EXCHANGE = -100, 2


@contextmanager
def replacing(target: Path, *, durable: bool = False) -> Iterator[Path]:
    """Yield a path to write to, then rename it to `target`. Its leading dot hides it from Parquet readers.

    A durable file is whole after a power cut too.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{os.getpid()}.{target.name}")
    try:
        yield draft
        if durable:
            sync(draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_text(target: Path, text: str, *, durable: bool = False) -> None:
    with replacing(target, durable=durable) as draft:
        draft.write_text(text, encoding="utf-8")


def sync(path: Path) -> None:
    with opened(path) as descriptor:
        os.fsync(descriptor)


def exchange(new: Path, old: Path) -> None:
    """Swap two folders in one step. Where the file system cannot, as on NFS, `old` is absent for a moment."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    if not rename or rename(AT_FDCWD, os.fsencode(new), AT_FDCWD, os.fsencode(old), RENAME_EXCHANGE):
        aside = old.rename(new.with_name(f"{new.name}.old"))
        new.rename(old)
        aside.rename(new)


def link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)
        sync(Path(target))


def members(path: Path) -> list[Path]:
    """The file itself or, for a folder, all files below it in a fixed order, except hidden ones."""
    if not path.is_dir():
        return [path]
    found = (Path(folder, name) for folder, _, names in os.walk(path, followlinks=True) for name in names)
    return sorted(file for file in found if not any(part.startswith(".") for part in file.relative_to(path).parts))


def checksum(file: Path) -> str:
    """The SHA-256 of a file. For a folder it covers the names and the contents of its files."""
    if file.is_dir():
        listing = (f"{each.relative_to(file)}\0{checksum(each)}\0" for each in members(file))
        return hashlib.sha256(os.fsencode("".join(listing))).hexdigest()
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


@contextmanager
def opened(path: Path) -> Iterator[int]:
    """The descriptor of a file or of a folder, to lock or to sync it."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
