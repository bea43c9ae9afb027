"""pydantic's findings as sentences that name the setting, where it was set, and what to do."""

import typing
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from bridge.support.settings import nearest

MAX_SHOWN = 5


def explain(error: ValidationError, model: type[BaseModel], layers: Sequence[tuple[str, dict[str, Any]]]) -> str:
    lines = [f"{_source(problem['loc'], layers)}{_sentence(problem, model)}" for problem in error.errors()]
    return "\n".join(list(dict.fromkeys(lines))[:MAX_SHOWN])


def setting_names(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    """The dotted names of all settings and tables. A name that the user chooses, such as a group's, is `*`."""
    for name, field in model.model_fields.items():
        yield prefix + name
        for infix, kind in (("", field.annotation), ("*.", (None, *typing.get_args(field.annotation))[-1])):
            if isinstance(kind, type) and not typing.get_args(kind) and issubclass(kind, BaseModel):
                yield from setting_names(kind, f"{prefix}{name}.{infix}")


def _sentence(problem: ErrorDetails, model: type[BaseModel]) -> str:
    path = [part for part in problem["loc"] if isinstance(part, str)]
    if len(path) > 3 and path[-1] in ("bool", "int", "float", "str"):
        path.pop()
    key, value, kind = ".".join(path), problem["input"], problem["type"]
    if kind == "extra_forbidden":
        while isinstance(value, dict) and value:
            name, value = next(iter(value.items()))
            key += f".{name}"
        return f"{key} is not a setting.{_suggestion(key, model)}"
    if kind == "value_error":
        text = str(problem["ctx"]["error"])
        return f"{key} {text}" if text.startswith("must ") else text
    if kind in ("model_type", "dict_type"):
        example = next((name for name in setting_names(model) if name.startswith(f"{key}.")), f"{key}.NAME")
        return f"{key} is a table, so it cannot be {_shown(value)}. Did you mean {example.replace('*', 'NAME')}?"
    if kind in ("too_short", "too_long"):
        bound = "at least {min_length}" if kind == "too_short" else "at most {max_length}"
        return f"{key} must have {bound.format(**problem['ctx'])} values, not {len(value)}."
    hint = ""
    if kind == "literal_error" and isinstance(value, str):
        guess = nearest(value, problem["ctx"]["expected"].split("'")[1::2])
        hint = f" Did you mean {guess}?" if guess else ""
    rule = problem["msg"].replace("Input should", "must").replace("a valid integer", "a whole number")
    return f"{key} {rule.replace('a valid ', 'a ')}, not {_shown(value)}.{hint}"


def _suggestion(key: str, model: type[BaseModel]) -> str:
    parts = key.split(".")
    group = parts[1] if parts[0] == "groups" and len(parts) > 2 else None
    names = [name.replace("*", group or "*") for name in setting_names(model) if group or "*" not in name]
    names += ["extends"]
    table = key.rpartition(".")[0]
    siblings = {name.rpartition(".")[2]: name for name in names if name.rpartition(".")[0] == table}
    elsewhere = [name for name in names if name.rpartition(".")[2] == parts[-1].lower() and name != key]
    guess = (
        (elsewhere[0] if len(elsewhere) == 1 else None)
        or siblings.get(nearest(parts[-1], siblings) or "")
        or nearest(key, [name for name in names if name != key])
    )
    return f" Did you mean {guess}?" if guess else " The manual's page Settings lists them all."


def _source(path: Sequence[int | str], layers: Sequence[tuple[str, dict[str, Any]]]) -> str:
    """The last file or option that set this."""
    for source, tree in reversed(layers):
        node: Any = tree
        for part in path:
            node = node.get(part) if isinstance(node, dict) else node
        if path and node is not None:
            return f"{source}: "
    return ""


def _shown(value: object) -> str:
    text = str(value).lower() if isinstance(value, bool) else repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
