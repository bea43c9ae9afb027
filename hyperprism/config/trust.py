"""The code that a run's or a study's folder brings runs only if this user asks for it, or has run it before."""

import contextlib
import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Literal

import platformdirs

from bridge.support import plugins
from bridge.support.errors import InputError
from bridge.support.files import checksum, members
from hyperprism.config import inputs
from hyperprism.config.layers import Stack
from hyperprism.config.trees import Tree, flatten

Level = Literal["none", "known", "all"]
"""Which of a folder's code may run."""
_level = ContextVar[Level]("trust", default="known")
# What a plug-in can import or include from beside it.
HELPERS = (".py", ".pyc", ".so", ".h", ".hh", ".hpp", ".c", ".cc", ".cpp")


class Untrusted(InputError):
    def __init__(self, files: Sequence[Path], settings: Tree) -> None:
        listed = "".join(f"  {file}\n" for file in files)
        super().__init__(
            f"This would execute code that came with a folder, and that you have not run before:\n{listed}"
            "It can do all that you can. Read it, and then add --trust, or trust=True in Python."
        )
        self.settings = settings


@contextlib.contextmanager
def allowing(level: Level) -> Iterator[None]:
    token = _level.set(level)
    try:
        yield
    finally:
        _level.reset(token)


def given(trust: bool) -> contextlib.AbstractContextManager[None]:
    return allowing("all" if trust else "known")


def is_stored(folder: Path) -> bool:
    """Whether a run or a study wrote this folder. A published one may have little more than its settings."""
    if (folder / "study.json").exists() and (folder / "study.toml").exists():
        return True
    with contextlib.suppress(OSError):
        text = (folder / "scenario.toml").read_bytes()
        return (folder / "summary.json").exists() or (text.startswith(b"format = ") and b'"inputs/' in text)
    return False


def refused(files: Iterable[Path]) -> list[Path]:
    """Those that may not run, among these files and all other code in the `inputs` that hold them."""
    found = dict.fromkeys(each for file in files for each in (file, *_neighbours(file)) if each.is_file())
    level = _level.get()
    return [file for file in found if level == "none" or (level == "known" and not _is_known(file))]


def admit(stack: Stack) -> None:
    """Refuse the code that the settings take from a folder, or else remember all of their code."""
    brought = {file for layer in stack.layers if layer.stored for file in inputs.code(layer.tree)}
    named = inputs.code(stack.tree)
    theirs = [file for file in named if file in brought or _inputs_holding(file)]
    if files := refused(theirs):
        derived = {name: value for name, value in flatten(stack.tree).items() if name in stack.derived}
        raise Untrusted(files, stack.tree | {"derived": derived})
    for file in (*named, *(each for own in theirs for each in _neighbours(own))):
        # Without a folder to write to, --trust is needed each time.
        with contextlib.suppress(OSError):
            if file.is_file():
                (mark := _mark(file)).parent.mkdir(parents=True, exist_ok=True)
                mark.touch()


def _inputs_holding(file: Path) -> Path | None:
    return next((folder for folder in file.parents if folder.name == "inputs" and is_stored(folder.parent)), None)


def _neighbours(file: Path) -> list[Path]:
    """A hidden file named after a plug-in is unpickled in place of what its data function returns."""
    folder = _inputs_holding(file)
    # A copy that a kill cut short keeps its hidden name.
    helpers = (each for each in members(folder) if each.suffix in HELPERS) if folder else ()
    return sorted([*helpers, *file.parent.glob(glob.escape(plugins.beside(file, "").name) + "*")])


def _mark(file: Path) -> Path:
    return platformdirs.user_state_path("hyperprism") / "trusted" / checksum(file)


def _is_known(file: Path) -> bool:
    """The image's volume may be shared by several users."""
    with contextlib.suppress(OSError):
        return _mark(file).stat().st_uid == os.getuid()
    return False
