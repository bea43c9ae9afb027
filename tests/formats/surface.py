"""Prints all that is public, a name on each line: python tests/formats/surface.py > tests/formats/public.txt"""

import dataclasses
import inspect
import re

from pydantic import BaseModel
from typer.main import get_command

import hyperprism
from hyperprism import cli, scenario
from hyperprism.analysis.results import Run
from hyperprism.config.resolved import Scenario
from hyperprism.config.setting_errors import setting_names
from hyperprism.study import definition
from hyperprism.study.results import Study
from learner import settings
from learner.algorithms.base import Inbox
from learner.protocols.message import Message
from ns3_scenarios.mobility.settings import NAMED
from ns3_scenarios.schedule.partners import View


def signature(function):
    shown = inspect.signature(function)
    parameters = [each.replace(annotation=each.empty) for each in shown.parameters.values()]
    return str(shown.replace(parameters=parameters, return_annotation=shown.empty))


def members(name, kind):
    if issubclass(kind, BaseModel):
        yield from (f"{name}.{key} = {field.default!r}" for key, field in kind.model_fields.items())
        return
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    # Attributes that the constructor sets.
    fields += (
        re.findall(r"self\.([a-z]\w*)\b(?=[^=\n]* = )", inspect.getsource(kind.__init__))
        if kind in (Run, Study, hyperprism.Algorithm)
        else []
    )
    for key in sorted({*vars(kind), *fields}):
        # A run's reader is for the package's own use.
        if not key.startswith("_") and key != "reader":
            yield f"{name}.{key}" + (signature(each) if inspect.isfunction(each := getattr(kind, key, None)) else "")


def surface():
    for name in hyperprism.__all__:
        thing = getattr(hyperprism, name)
        yield f"hyperprism.{name}" + (signature(thing) if inspect.isfunction(thing) else "")
        yield from members(f"hyperprism.{name}", thing) if inspect.isclass(thing) else ()
    for kind in (Run, Study, Inbox, View, Message):
        yield from members(kind.__name__, kind)
    for name, command in get_command(cli.app).commands.items():
        yield f"command {name}"
        for each in command.params:
            yield f"command {name} {each.opts[0] if each.opts[0].startswith('-') else 'ARGUMENT'} = {each.default!r}"

    yield from (f"setting {name}" for name in setting_names(Scenario))
    yield from (f"study key {name}" for name in setting_names(definition.File))
    named = {"scenario": scenario.builtins(), "study": definition.builtins(), "mobility": NAMED}
    named |= {"algorithm": settings.METHODS, "model": settings.MODELS, "dataset": settings.DATASETS}
    yield from (f"built-in {kind} {name}" for kind, names in named.items() for name in names)


if __name__ == "__main__":
    print("\n".join(surface()))
