"""From a built-in name or a file, and any changes, to a resolved scenario."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import ns3_scenarios
from bridge.support import plugins
from bridge.support.errors import InputError
from bridge.support.settings import builtin_hint
from hyperprism.config import trust
from hyperprism.config.inputs import code, map_files
from hyperprism.config.layers import Layer, Stack
from hyperprism.config.resolved import Scenario, validated
from hyperprism.config.toml_files import FORMAT, check_storable, read
from hyperprism.config.trees import Tree, flatten, from_changes, leaves, merged
from learner import planning
from learner.registry import METHODS
from ns3_scenarios.settings import NetworkSettings

BUILTIN = Path(ns3_scenarios.__file__).with_name("builtin")
POWERS = ("sending", "follow_tx_power", "receiving", "idle")
Changes = Iterable[tuple[str, Any]]


def builtins(folder: Path = BUILTIN) -> dict[str, str]:
    """The name of each built-in file, by default the scenarios, and the comment in its first line."""
    files = sorted(folder.glob("*.toml"))
    return {file.stem: file.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ") for file in files}


def parse_change(text: str) -> tuple[str, Any]:
    """KEY=VALUE, where the value is TOML or else a string."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals):
        raise InputError(f"--set {text}: write KEY=VALUE, as in --set rounds=20.")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except (ValueError, RecursionError):
        return key, value


def resolve(name: str, changes: Changes = (), base: Mapping[str, Any] = {}, *, network_only: bool = False) -> Scenario:
    """Read and check a scenario. The files that it names become absolute paths, and must exist.

    `base` holds changes of our own, which come before the user's. With `network_only`, the learner's files need not
    exist.
    """
    plugins.forget()
    ours, theirs = (absolute(from_changes(each), Path.cwd()) for each in (base.items(), changes))
    layers = [*layers_named(name, Path.cwd()), Layer("", ours, strict=False), Layer("--set", theirs)]
    return from_layers(layers, network_only=network_only)


def from_layers(layers: list[Layer], *, network_only: bool = False) -> Scenario:
    layers = admitted(layers)
    scenario = Scenario.from_layers(layers if network_only else _with_owners(layers), learner=not network_only)
    check_storable(scenario.tree())
    if network_only:
        return scenario
    if (name := scenario.learning.algorithm) in METHODS and METHODS[name].needs_units and not scenario.has_units:
        raise InputError(f"{name} needs a group with roadside = true, as the built-in scenario roadside has.")
    for name in ("partition", "arrival"):
        if getattr(scenario.data, name) == "place" and not scenario.has_positions:
            raise InputError(f'data.{name} = "place" needs positions, which a contact trace lacks. Choose another.')
    if scenario.network.source.recorded and scenario.has_speeds and not scenario.federated.local_epochs:
        _check_operations(scenario, layers)
    scenario.check_traffic(scenario.plan())
    return scenario


def admitted(layers: list[Layer]) -> list[Layer]:
    """With those of the run that they replay, once it is clear that all their code may run."""
    stack = Stack(layers)
    if "network.recording" in flatten(stack.tree) and validated(Scenario, stack.tree, stack).network.source.recorded:
        stack = Stack(layers := layers + _as_recorded(stack))
    trust.admit(stack)
    return layers


def _with_owners(layers: list[Layer]) -> list[Layer]:
    """A list of Datasets has one for each device, unless the user divides the data in another way."""
    dataset = str(flatten(Stack(layers).tree).get("data.dataset"))
    function = plugins.REFERENCE.fullmatch(dataset)
    if not (function and os.path.isfile(function["file"]) and planning.is_per_device(dataset)):
        return layers
    first = next((place for place, layer in enumerate(layers) if layer.strict), len(layers))
    return [*layers[:first], Layer("", {"data": {"partition": "owner"}}, strict=False), *layers[first:]]


def locate(name: str, folder: Path) -> Path:
    """The scenario file for a built-in name, a path or a run folder."""
    if name in builtins():
        return BUILTIN / f"{name}.toml"
    path = folder / Path(name).expanduser()
    path = path / "scenario.toml" if path.is_dir() else path
    if not path.is_file():
        hint = builtin_hint(name, builtins(), (file.name for file in folder.glob("*.toml")))
        raise InputError(f"{name} is neither a built-in scenario nor a scenario file. {hint}")
    return path.absolute()


def layers_named(name: str, folder: Path, stored: bool = False, children: tuple[Path, ...] = ()) -> list[Layer]:
    """A scenario that is named by its folder is taken for a stored run, whatever else that folder holds."""
    file = locate(name, folder)
    return layers_of(
        file, stored or (folder / Path(name).expanduser()).is_dir() or trust.is_stored(file.parent), children
    )


def layers_of(file: Path, stored: bool, children: tuple[Path, ...] = ()) -> list[Layer]:
    """The file's settings, after those of the files that it extends. `stored` holds for those too."""
    if file.resolve() in children:
        raise InputError(f"{file.name} extends itself.")
    tree = read(file)
    if tree.pop("format", FORMAT) != FORMAT:
        # It loads pyarrow, which a scenario of today's format does without.
        from hyperprism.storage import migration

        may_run = not (stored and trust.refused(code(absolute(tree, file.parent))))
        tree = migration.settings(tree, file.parent, may_run=may_run)
    base, derived = tree.pop("extends", None), tree.pop("derived", None)
    if not isinstance(base, str | None):
        raise InputError(f"{file.name}: extends must be one scenario's name or path, not {base!r}.")
    if not isinstance(derived, dict | None):
        raise InputError(f"{file.name}: derived must be the table that a run wrote, not {derived!r}.")
    earlier = [] if base is None else layers_named(base, file.parent, stored, (*children, file.resolve()))
    return [*earlier, Layer(file.name, absolute(tree, file.parent), file.parent != BUILTIN, derived, stored=stored)]


def absolute(tree: Tree, folder: Path) -> Tree:
    return map_files(tree, lambda _, file: str((folder / Path(file).expanduser()).resolve()), recordings=True)


def _as_recorded(stack: Stack) -> list[Layer]:
    """Layers that put the replayed run's network settings in place, so that they describe the replay's reports."""
    folder = stack.tree["network"]["recording"]
    if not (file := Path(folder, "scenario.toml")).is_file():
        raise InputError(f"network.recording: {folder} is not a run folder.")
    recorded = Stack(layers_of(file, stored=True))
    earlier: Scenario = validated(Scenario, recorded.tree, recorded)
    tables = [name for name in NetworkSettings.model_fields if name not in ("seed", "rounds")]
    # The reports do not depend on these, so a replay may have its own.
    free = ["schedule.max_age", *(f"energy.{name}" for name in POWERS if not earlier.has_batteries)]
    own = {name: value for name, value in flatten(stack.tree).items() if name in free and name not in stack.derived}
    own |= {"transport.segments": flatten(stack.tree).get("transport.segments", earlier.transport.segments)}
    own |= {"network.kind": "replay", "network.recording": folder, "pcap": None}
    own["network.recorded"] = earlier.network.recorded or earlier.network.kind
    tree = merged({name: recorded.tree.get(name) for name in tables}, from_changes(own.items()))

    asked, fixed = (leaves(validated(Scenario, each, stack).model_dump()) for each in (stack.tree, tree))
    for key, place in stack.places.items():
        layer, since = stack.layers[place], place >= stack.places["network", "recording"]
        if key[0] in tables and since and layer.derived is None and asked.get(key) != fixed.get(key):
            raise InputError(
                f"{layer.source}: {'.'.join(key)} cannot change in a replay. The recording has {fixed.get(key)!r}."
            )
    derived = {name: value for name, value in (recorded.layers[-1].derived or {}).items() if name not in own}
    # The recording may have been made for another method, whose settings are then dropped.
    method = Layer("", {}, strict=False, varied=frozenset({"learning.algorithm"}))
    return [Layer("", dict.fromkeys(tables)), Layer(file.name, tree, derived=derived, stored=True), method]


def _check_operations(replay: Scenario, layers: list[Layer]) -> None:
    given = "compute.operations" in flatten((stack := Stack(layers)).tree).keys() - stack.derived
    if not given and (operations := planning.operations(replay)) != replay.compute.operations:
        raise InputError(
            f"A training has {operations:g} operations, but {replay.network.recording} was not recorded with as many."
        )
