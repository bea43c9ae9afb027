"""ns-3 answers bad input by aborting the process, so users' TypeIds and attributes are tried in a child."""

import functools
import os
import re
import tempfile
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from bridge.support.errors import InputError
from bridge.support.processes import describe_exit, start_child
from bridge.support.settings import builtin_hint
from ns3_scenarios.bindings.loader import load

Result = TypeVar("Result")


def in_child(work: Callable[[], Result], what: str) -> Result:
    """The result of `work`, or an InputError that blames `what` and quotes ns-3."""
    with tempfile.TemporaryFile() as output:
        child, pipe = start_child("fork", functools.partial(_attempt, work, output.fileno()))
        try:
            with pipe:
                result: Result | InputError = pipe.recv()
        except (EOFError, OSError):
            child.join()
            output.seek(0)
            reason = abort_reason(output.read().decode(errors="replace")) or f"it {describe_exit(child.exitcode or 0)}"
            raise InputError(f"ns-3 does not accept {what}: {reason}") from None
        child.join()
    if isinstance(result, InputError):
        raise result
    return result


def _attempt(work: Callable[[], object], output: int, results: Connection) -> None:
    os.dup2(output, 2)
    try:
        results.send(work())
    except InputError as error:
        results.send(error)


def abort_reason(output: str) -> str:
    """The reason in what ns-3 printed as it aborted."""
    found = re.search(r'msg="(.*)", .*file=', output, re.DOTALL) or re.search(r'(cond=".*"), .*file=', output)
    return found[1] if found else output.strip()[-500:]


def as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def factory(kind: str, attributes: Mapping[str, object]) -> Any:
    ns3 = load(headers=["object-factory.h"])
    made = ns3.ObjectFactory()
    made.SetTypeId(kind)
    for name, value in attributes.items():
        made.Set(name, ns3.StringValue(as_text(value)))
    return made


def check_type(kind: str, parent: str, attributes: Mapping[str, object], setting: str) -> list[str]:
    """The names of its attributes. A TypeId or attribute that ns-3 lacks is refused. Only a trial can check values."""
    ns3 = load()
    types = [ns3.TypeId.GetRegistered(index) for index in range(ns3.TypeId.GetRegisteredN())]
    base = ns3.TypeId.LookupByName(parent)
    usable = {str(each.GetName()): each for each in types if each.IsChildOf(base) and each.HasConstructor()}
    if kind not in usable:
        raise InputError(f"{setting}: ns-3 cannot make a {parent} called {kind}. {builtin_hint(kind, usable)}")
    names: list[str] = []
    owner = usable[kind]
    while owner.HasParent():
        names += [str(owner.GetAttribute(index).name) for index in range(owner.GetAttributeN())]
        owner = owner.GetParent()
    for name in attributes:
        if name not in names:
            raise InputError(f"{setting}: {kind} has no attribute {name}. {builtin_hint(name, names)}")
    return names
