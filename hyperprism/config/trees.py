"""Settings as nested dicts, the way that TOML gives them."""

import functools
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

Tree = dict[str, Any]
Key = tuple[str, ...]
"""The parts of a setting's name. A group's name may itself hold dots."""


def leaves(tree: Tree, prefix: Key = ()) -> dict[Key, Any]:
    found: dict[Key, Any] = {}
    for name, value in tree.items():
        found |= leaves(value, (*prefix, name)) if isinstance(value, dict) else {(*prefix, name): value}
    return found


def flatten(tree: Tree) -> dict[str, Any]:
    """The settings as one flat dict, by dotted name."""
    return {".".join(map(str, key)): value for key, value in leaves(tree).items()}


@functools.lru_cache(1000)
def split(name: str) -> Key:
    return tuple(quoted or bare for quoted, bare in re.findall(r'"(.*?)"(?=\.|$)|([^.]+)', name)) or (name,)


def nested(key: Key, value: Any) -> Tree:
    return {key[0]: nested(key[1:], value) if key[1:] else value}


def merged(base: Tree, layer: Tree, *, keep_none: bool = False) -> Tree:
    """Tables are joined, other values are replaced, and None takes a setting back to its default."""
    tree = dict(base)
    for name, value in layer.items():
        earlier = tree[name] if isinstance(tree.get(name), dict) else {}
        tree[name] = merged(earlier, value, keep_none=keep_none) if isinstance(value, dict) else value
    return {name: value for name, value in tree.items() if keep_none or value is not None}


def from_changes(changes: Iterable[tuple[str, Any]]) -> Tree:
    """From dotted names and their values, of which the last one counts."""
    tree: Tree = {}
    for name, value in changes:
        tree = merged(tree, nested(split(name), plain(value)), keep_none=True)
    return tree


def without(tree: Tree, key: Key) -> Tree:
    """A table that loses its last setting goes too."""
    if not (key[1:] and isinstance(table := tree.get(key[0]), dict)):
        return {name: value for name, value in tree.items() if (name,) != key}
    rest = without(table, key[1:])
    return tree | {key[0]: rest} if rest or not table else without(tree, key[:1])


def plain(value: Any) -> Any:
    """A value from Python as TOML would give it: no tuples, paths or numpy types."""
    if isinstance(value, Mapping):
        return {name: plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(each) for each in value]
    return str(value) if isinstance(value, Path) else value.tolist() if hasattr(value, "tolist") else value
