"""A scenario's layers, from the file that is extended to `--set`, and which of them gave each value."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from hyperprism.config.derived import DERIVED
from hyperprism.config.trees import Key, Tree, leaves, merged, nested, split, without

# A setting that can mean only one thing, and the choice in its table that it switches on.
SWITCHES: dict[Key, tuple[str, str]] = {
    ("mobility", "file"): ("model", "trace"),
    ("mobility", "positions"): ("model", "static"),
    ("network", "recording"): ("kind", "replay"),
    ("network", "contacts"): ("kind", "contacts"),
}
OFF: tuple[object, ...] = (0, "none", "mean", "sgd", "constant", "equal", "start", "auto", [], [0, 0])
"""Values that ask for nothing."""


@dataclass(frozen=True)
class Layer:
    source: str
    """What messages call it."""
    tree: Tree
    strict: bool = True
    """Whether a setting of its own that cannot act is an error. A built-in scenario's is not."""
    derived: dict[str, Any] | None = None
    """If the layer is a resolved scenario that was written out: the values in it that followed from others."""
    varied: frozenset[str] = field(default_factory=frozenset)
    """The settings that a study varies. They count as set by this layer, even where it leaves them as they are."""
    stored: bool = False
    """Whether it comes from a run's or a study's folder, which may be somebody else's."""


class Stack:
    """The layers merged into one tree."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self.tree: Tree = {}
        self.layers: list[Layer] = []
        self.places: dict[Key, int] = {}
        """For each value, the number of the layer that gave it."""
        self.derived: set[str] = set()
        """The values that followed from others in a stored scenario, and still do."""
        for layer in layers:
            self._add(self._switched_on(layer, {name for each in layers for name in each.varied}))

    def drop(self, key: Key) -> None:
        self.tree = without(self.tree, key)
        self.places = {own: place for own, place in self.places.items() if own[: len(key)] != key}
        self.derived = {name for name in self.derived if split(name) in self.places}

    def giver(self, key: Key) -> Layer:
        return self.layers[self.places[key]]

    def is_superseded(self, key: Key, needs: str) -> bool:
        """Whether one of the settings that `needs` names was set after this one, or was switched off beside it."""
        deciders = re.findall(r"[a-z_]+\.[a-z_]+|groups", needs)
        own, *later = self.layers[self.places[key] :]
        beside = leaves(own.tree).items() if own.derived is None else ()
        off = [each for each, value in beside if value in (0, "none") and each != key and each[0] != "groups"]
        names = (each for layer in later for each in (*leaves(layer.tree), *map(split, layer.varied)))
        return _mention([*names, *off], deciders)

    def _add(self, layer: Layer) -> None:
        values, before = leaves(layer.tree), leaves(self.tree)
        changed = [key for key, value in values.items() if before.get(key) != value]
        self.derived -= {".".join(key) for key in values}
        for name in list(self.derived):
            if _mention(changed, DERIVED[name].follows.split()):
                self.drop(split(name))
        self.tree = merged(self.tree, layer.tree)
        places = self.places | dict.fromkeys(values, len(self.layers))
        self.places = {key: places[key] for key in leaves(self.tree)}
        self.derived = {name for name in self.derived if split(name) in self.places}
        # A value that was edited after it was written is the user's own.
        written = (layer.derived or {}).items()
        self.derived |= {name for name, value in written if name in DERIVED and values.get(split(name), ()) == value}
        self.layers.append(layer)

    def _switched_on(self, layer: Layer, varied: set[str]) -> Layer:
        values, so_far = leaves(layer.tree), leaves(merged(self.tree, layer.tree))
        for key in (key for key, value in values.items() if value and key[-2:] in SWITCHES):
            name, choice = SWITCHES[key[-2:]]
            own = (*key[:-1], name)
            # A group may take the choice from the scenario and the file from its own table, or the other way round.
            related = [each for each in so_far if each == own or (each[-2:] == own[-2:] and len(each) != len(own))]
            if not (
                own in values or ".".join(own) in varied or choice in (str(so_far[each]).lower() for each in related)
            ):
                layer = replace(layer, tree=merged(layer.tree, nested(own, choice), keep_none=True))
        return layer


def _mention(keys: Iterable[Key], names: Iterable[str]) -> bool:
    """Whether one of the keys is a setting with one of these names, a group's own such setting, or in such a table."""
    wanted = list(map(split, names))
    return any(key[: len(name)] == name[: len(key)] or key[2:] == name for key in keys for name in wanted)
