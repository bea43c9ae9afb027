"""Python objects among the settings. Each is pickled into a file, and is then a plug-in like any other."""

import base64
import contextlib
import dis
import functools
import hashlib
import inspect
import io
import os
import re
import sys
import tempfile
import types
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import pydantic

from bridge.support import plugins
from bridge.support.errors import InputError
from bridge.support.files import write_text
from bridge.support.settings import Table

MAX_STORED_BYTES = 64_000_000
FOLDER = "objects"
"""In a study's folder."""
LARGE = "HYPERPRISM_LARGE_OBJECTS"
"""The variable that tells a study's workers where the pickles are that no folder keeps."""
REFERENCE = re.compile(rf".*/{FOLDER}/[0-9a-f]{{12}}/(\w+)\.py:\1")
HEADER = (
    "# This file was written from a Python object. Its pickle can run any code, and cannot be checked by reading.\n"
)
STORED = "import base64\nimport pickle\n\n{name} = pickle.loads(base64.b64decode({content!r}))\n"
ELSEWHERE = """import os
import pickle

if not os.path.isfile(file := os.path.join(os.environ.get("{variable}", "/"), "{digest}")):
    raise LookupError("{name} was {why}, so it was not stored. Give the object to hyperprism again, from Python.")
with open(file, "rb") as stream:
    {name} = pickle.load(stream)
"""


class Objects(contextlib.AbstractContextManager["Objects"]):
    """While it is open, this process uses the objects themselves. Other processes use their pickles."""

    def __init__(self, study: Path | None = None) -> None:
        self._study, self._stack = study, contextlib.ExitStack()
        self._scratch: Path | None = None
        self._references: dict[int, str] = {}
        self._given: dict[str, object] = {}
        self.models: dict[str, object] = {}
        """The objects of `learning.model`, as `plugins.standing_in` takes them."""
        self._stack.enter_context(plugins.standing_in(self._given))

    def replaced(self, given: Any, key: str = "") -> Any:
        """Settings, or a study's keys, with a reference in the place of each object."""
        is_data = key.endswith("data.dataset") and not isinstance(given, str | os.PathLike | None)
        if is_data and not (key.startswith(("vary.", "tune.")) and isinstance(given, list)):
            return self._reference(given, key)
        if isinstance(given, Mapping):
            return {name: self.replaced(each, f"{key}.{name}".lstrip(".")) for name, each in given.items()}
        if isinstance(given, list | tuple):
            return [self.replaced(each, key.removeprefix("vary.").removeprefix("tune.")) for each in given]
        return self._reference(given, key) if callable(given) else given

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _reference(self, given: Any, key: str) -> str:
        if id(given) not in self._references:
            self._references[id(given)] = self._write(given, key)
        return self._references[id(given)]

    def _write(self, given: Any, key: str) -> str:
        self._scratch = self._scratch or Path(self._stack.enter_context(tempfile.TemporaryDirectory("", "hyperprism-")))
        name, pickled = self._name(given), self._scratch / "pickle"
        try:
            with pickled.open("wb") as stream:
                (pickler := _Pickler(stream)).dump(given)
        except Exception as error:  # An object's own code takes part in pickling it.
            if self._study or not key.startswith(("data.", "learning.", "evaluation.", "attack.")):
                raise InputError(
                    f"{key}: {name} must go to another process, but cannot be pickled ({error}). Give a function that "
                    "makes it."
                ) from error
            code = ELSEWHERE.format(variable=LARGE, digest=uuid.uuid4().hex, name=name, why="impossible to pickle")
        else:
            code = self._code(name, pickled)
        # Which settings act on a plug-in follows from the attributes that its file mentions.
        words = " ".join(
            sorted(
                f"({word})"
                for word in {word for code in (*pickler.codes, *_methods(given)) for word in _mentioned(code)}
            )
        )
        content = f"{HEADER}{code}# Its code mentions {words or 'no attribute'}\n"
        digest = hashlib.sha256(content.encode()).hexdigest()
        file = ((self._study or self._scratch) / FOLDER / digest[:12] / f"{name}.py").resolve()
        try:
            write_text(file, content)
        except OSError as error:
            raise InputError(f"{key}: {name} cannot be written to {file.parent}: {error.strerror}.") from error
        self._given[digest] = given
        self.models |= {digest: given} if key.endswith("learning.model") else {}
        return f"{file}:{name}"

    def _code(self, name: str, pickled: Path) -> str:
        if pickled.stat().st_size <= MAX_STORED_BYTES:
            return STORED.format(name=name, content=base64.b64encode(pickled.read_bytes()))
        with pickled.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
        pickled.rename(pickled.with_name(digest))
        if os.environ.get(LARGE) != str(pickled.parent):
            os.environ[LARGE] = str(pickled.parent)
            self._stack.callback(os.environ.pop, LARGE, None)
        return ELSEWHERE.format(variable=LARGE, digest=digest, name=name, why=f"over {MAX_STORED_BYTES / 1e6:g} MB")

    def _name(self, given: Any) -> str:
        """The object's own, or its class's, with a number if another has it."""
        own = given[0] if isinstance(given, list | tuple) and given else given
        name = getattr(own, "__name__", "data" if isinstance(own, Mapping) else type(own).__name__)
        name = name if name.isidentifier() and name.isascii() else "function"
        taken = {reference.rpartition(":")[2] for reference in self._references.values()}
        return next(each for each in (name, *(f"{name}_{n}" for n in range(2, len(taken) + 3))) if each not in taken)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """An object gives the same bytes in every process, so that a study knows its runs again and a run can resume."""

    def __init__(self, stream: io.BufferedWriter) -> None:
        super().__init__(stream, protocol=4)
        self.codes: list[types.CodeType] = []

    def reducer_override(self, obj: Any) -> Any:
        torch = sys.modules.get("torch")
        if (
            torch
            and type(obj) is torch.Tensor
            and not (obj.requires_grad or obj.is_sparse or obj.dtype == torch.bfloat16)
        ):
            # torch's own pickles hold the address of the tensor's memory.
            return torch.from_numpy, (obj.numpy(force=True),)
        if isinstance(obj, np.memmap) and obj.filename and not isinstance(obj.base, np.ndarray):
            order = "F" if np.isfortran(obj) else "C"
            return np.memmap, (os.fspath(obj.filename), obj.dtype, "c", obj.offset, obj.shape, order)
        if isinstance(obj, types.CodeType):
            # A notebook gives each cell another file name in each of its processes.
            self.codes.append(obj)
            return self.dispatch_table[types.CodeType](obj.replace(co_filename="<object>"))
        if _is_plain_table(obj):
            # The schema that pydantic has made of it holds addresses too.
            fields = {name: (each.annotation, each) for name, each in obj.model_fields.items()}
            return functools.partial(pydantic.create_model, obj.__name__, __base__=Table, **fields), ()
        reduced = super().reducer_override(obj)
        if isinstance(obj, type) and isinstance(reduced, tuple) and len(reduced) > 2:
            # Its last but one argument is a random name for the class, by which a process would know it again.
            return reduced[0], (*reduced[1][:-2], None, reduced[1][-1]), *reduced[2:]
        return reduced


def _is_plain_table(kind: Any) -> bool:
    """Whether it is a plug-in's `Settings`, with fields alone."""
    if not (isinstance(kind, type) and kind.__bases__ == (Table,)):
        return False
    members = (each for name, each in vars(kind).items() if not name.startswith("__"))
    return not any(inspect.isroutine(each) or isinstance(each, property) for each in members)


def _mentioned(code: types.CodeType) -> set[str]:
    forms = {"LOAD_ATTR": ".{}", "LOAD_METHOD": ".{}", "LOAD_SUPER_ATTR": ".{}", "STORE_ATTR": ".{} ="}
    return {forms[each.opname].format(each.argval) for each in dis.get_instructions(code) if each.opname in forms}


def _methods(given: Any) -> list[types.CodeType]:
    """The code of a class's own methods, which a pickle lacks if the class can be imported."""
    own = [kind for kind in getattr(given, "__mro__", ()) if not kind.__module__.endswith(".base")]
    codes = [each.__code__ for kind in own for each in vars(kind).values() if inspect.isfunction(each)]
    for code in codes:
        codes += [each for each in code.co_consts if isinstance(each, types.CodeType)]
    return codes
