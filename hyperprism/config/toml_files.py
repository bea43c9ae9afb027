"""Scenario files and study files."""

import tomllib
from pathlib import Path

import tomli_w

from bridge.support.errors import InputError
from hyperprism.config.trees import Tree, flatten

FORMAT = 2
MAX_FILE_BYTES = 1_000_000
DERIVED_NOTE = "# These values followed from other settings, and follow them again if --set or extends changes those.\n"


def read(file: Path) -> Tree:
    """A file that a person wrote has no `format`."""
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{file.name} is larger than {MAX_FILE_BYTES:,} bytes, the limit for a scenario file.")
        tree = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{file.name} is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file.name} is not valid TOML: {error}.") from error
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from error
    if not tree:
        raise InputError(f"{file.name} is empty: it has no settings.")
    if (version := tree.get("format", FORMAT)) not in range(1, FORMAT + 1):
        raise InputError(f"{file.name} has format {version!r}, and this version reads formats up to {FORMAT}.")
    return tree


def to_toml(tree: Tree) -> str:
    return tomli_w.dumps({"format": FORMAT, **tree}).replace("\n[derived]\n", f"\n{DERIVED_NOTE}[derived]\n")


def check_storable(tree: Tree) -> None:
    for key, value in flatten(tree).items():
        try:
            tomli_w.dumps({key: value}).encode()
        except (UnicodeEncodeError, TypeError) as error:
            raise InputError(f"{key!a:.80} cannot be stored in a UTF-8 TOML file as {value!a:.80}.") from error
