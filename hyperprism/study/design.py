"""Expanding a study file into its runs. Each is checked, and gets a key from all that decides its result."""

import functools
import hashlib
import itertools
import json
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bridge.support import plugins
from bridge.support.errors import InputError
from hyperprism.config import inputs
from hyperprism.config.layers import Layer
from hyperprism.config.resolved import Scenario, no_effect
from hyperprism.config.trees import Tree, flatten, from_changes
from hyperprism.config.trust import Untrusted
from hyperprism.runs import resources
from hyperprism.scenario import absolute, builtins, from_layers, layers_named, locate, parse_change
from hyperprism.storage import migration, provenance
from hyperprism.study.definition import Cell, Definition, cell, inline
from hyperprism.study.snapshot import Snapshot
from learner import planning
from learner.data import downloads, loading
from learner.registry import DATASETS, METHODS
from learner.settings import Data
from ns3_scenarios.settings import NetworkSettings


@dataclass(frozen=True)
class PlannedRun:
    """One run of a study."""

    point: int
    """The number of its combination of values. The runs of a point differ only in their seeds."""
    values: dict[str, Cell | None]
    scenario: Scenario
    """Its files are the study's copies."""
    devices: int
    """The number of devices, including those of groups and traces."""
    key: str
    """A hash that is equal for runs that must give equal results."""
    history: str
    """A hash that is equal for runs that get the same reports, up to the end of the shorter run."""
    command: str
    migrated_key: str
    """Under which a study of an older format may hold it."""


@dataclass(frozen=True)
class Design:
    definition: Definition
    runs: list[PlannedRun]
    notices: list[str]
    metrics: list[str]
    """All that any run is scored by, beginning with the main one."""
    measure: str
    targets: list[float]
    further: list[list[PlannedRun]]
    """For each combination, the runs that a precision may add."""
    snapshot: Snapshot
    code: str
    """The digest of the product's own source."""
    tuned: Sequence[dict[str, Cell | None]] = ()
    """The rows of tuned.csv."""

    def extended(self, seeds: Sequence[int]) -> "Design":
        """With so many seeds for each combination, as far as the cap allows."""
        first = len(self.definition.seeds)
        added = (run for runs, count in zip(self.further, seeds, strict=True) for run in runs[: max(0, count - first)])
        return replace(self, runs=sorted([*self.runs, *added], key=lambda run: run.point))


def design(definition: Definition, snapshot: Snapshot, dry_run: bool = False) -> Design:
    plugins.forget()
    try:
        file, code = locate(definition.scenario, definition.file.parent), provenance.code_digest()
    except InputError as error:
        raise InputError(f"{definition.file.name}: {error}") from None
    source = definition.scenario if definition.scenario in builtins() else str(file)
    chosen = list(itertools.product(*definition.axes.values()))
    base = layers_named(definition.scenario, definition.file.parent, definition.stored)
    changes = [{key: value for _, each in values for key, value in each.items()} for values in chosen]
    changes = [each | tuned for each, tuned in zip(changes, definition.chosen or [{}] * len(changes), strict=True)]
    points = [_resolved(definition, base, each) for each in changes]
    _check_effects(definition, changes, points)
    scored_by = [planning.metrics(each) for each in points]
    if len({names[0].removeprefix("local_") for names in scored_by}) > 1:
        raise InputError(f"{definition.file.name} mixes classification and regression. Give each a study of its own.")
    if len({names[0] for names in scored_by}) > 1:
        raise InputError(
            f"{definition.file.name}: runs with learning.shared are scored on each device's own test data, and the "
            'others are not. Give the others learning.shared = "*", which shares all layers and scores them likewise.'
        )
    metrics = list(dict.fromkeys(itertools.chain(*scored_by)))
    measure, targets = definition.scoring(metrics, any(each.learning.algorithm not in METHODS for each in points))
    if len(definition.seeds) > 1 and (replays := [each for each in points if each.network.source.recorded]):
        notices = [f"All seeds replay {replays[0].network.recording}, so intervals omit the radio's variation."]
    else:
        notices = []
    notices += [notice for each in points for notice in each.notices()]
    available = functools.cache(functools.partial(_available, notices, dry_run))
    radio_code = provenance.code_digest(provenance.REPORTS)
    counted: dict[str, int] = {}
    runs: list[PlannedRun] = []
    further: list[list[PlannedRun]] = [[] for _ in points]
    for number, (values, changed, resolved) in enumerate(zip(chosen, changes, points, strict=True)):
        flat, changed = flatten(resolved.tree()), definition.fixed | changed
        shown: dict[str, Cell | None] = {name: value for name, (value, _) in zip(definition.axes, values, strict=True)}
        for key in definition.settings_in_variants():
            shown[key] = None if (value := changed.get(key, flat.get(key))) is None else cell(value)
        changed = {key: value for key, value in changed.items() if key not in resolved.dropped}
        # A string may be a path relative to the study file. Its resolved form makes the command work in any folder.
        paths = [key for key, value in changed.items() if isinstance(value, str) or key == "evaluation.metrics"]
        words = _options(changed | {key: flat[key] for key in paths if key in flat})
        command = shlex.join(["hyperprism", "run", source, *words])
        used, data = resolved, snapshot.returned(resolved.data, resolved.learning)
        if resolved.data.dataset in DATASETS:
            dataset, data = available(resolved.data.dataset, resolved.data.fallback)
            used = resolved.changed([("data.dataset", dataset), ("data.fallback", None)])
        # The order of the groups numbers the devices.
        facts = flatten(inputs.map_files(used.tree(), snapshot.digest, recordings=True)) | {"groups": list(used.groups)}
        del facts["seed"]
        whole = _hash(facts, data, code)
        radio = whole if used.learner_decides_radio else _hash(_of_the_radio(used, facts), radio_code)
        members = repr((used.members(), used.has_positions or used.network))
        devices = counted[members] = counted.get(members) or resources.count_devices(used, read_traces=True)
        copied = Scenario.from_layers([Layer("", snapshot.on_copies(used.tree()), derived=used.stored()["derived"])])
        for seed in definition.seeds + definition.further_seeds:
            seeded = copied.model_copy(update={"seed": seed})
            history = _hash(radio, None if used.network.source.recorded else seed)
            planned = PlannedRun(
                number, shown, seeded, devices, _hash(whole, seed), history, f"{command} --set seed={seed}",
                migration.study_key(facts, seed),
            )  # fmt: skip
            (runs if seed in definition.seeds else further[number]).append(planned)
    for name, spec in definition.figures.items():
        if not any(spec.shows(run.values) for run in runs):
            raise InputError(f"{definition.file.name}: no run has the values in figures.{name}.only.")
    return Design(definition, runs, list(dict.fromkeys(notices)), metrics, measure, targets, further, snapshot, code)


def _resolved(definition: Definition, base: list[Layer], changes: Tree) -> Scenario:
    name, folder = definition.file.name, definition.file.parent

    def tree(values: Tree, own: bool | None = None) -> Tree:
        wanted = ((key, value) for key, value in values.items() if own in (None, key in definition.own))
        return absolute(from_changes(wanted), folder)

    axes = definition.axes | definition.tune
    varied = frozenset(key for values in axes.values() for _, each in values for key in each)
    fixed = [Layer(name, tree(definition.fixed, own), strict=own, stored=definition.stored) for own in (False, True)]
    last = Layer(name, tree(changes), strict=False, varied=varied, stored=definition.stored)
    try:
        return from_layers([*base, *fixed, last])
    except Untrusted:
        raise
    except InputError as error:
        lines = [f"{name}: {line.removeprefix(f'{name}: ')}" for line in str(error).splitlines()]
        run = ", ".join(f"{key} = {inline(value)[:60]}" for key, value in changes.items())
        raise InputError("\n".join([*lines, *([f"This is the run with {run}."] if run else [])])) from None


def _check_effects(definition: Definition, changes: list[Tree], points: list[Scenario]) -> None:
    """A varied value may be idle in some runs, as an algorithm's own setting is beside others, but not in all."""
    for values in definition.axes.values():
        for _, given in values:
            having = [point for point, each in zip(points, changes, strict=True) if given.items() <= each.items()]
            for key in given.keys() & definition.own:
                if all(key in point.dropped for point in having):
                    raise InputError(f"{definition.file.name}: {no_effect(key, having[0].dropped[key])}")


def _available(notices: list[str], dry_run: bool, dataset: Any, fallback: Any) -> tuple[str, str | None]:
    """Choose between a data set and its fallback once for all runs, so that no mean mixes the two."""
    try:
        loaded, warnings = loading.load(Data(dataset=dataset, fallback=fallback))
    except downloads.Unavailable as error:
        if not dry_run:
            raise
        notices.append(f"{error} The study cannot run without it.")
        return str(dataset), None
    notices += [warning.replace("This run", "This study") for warning in warnings]
    return loaded.name, _hash(loaded.checksums)


def _of_the_radio(scenario: Scenario, facts: Tree) -> object:
    """What decides the reports."""
    own = [key for key in facts if key.partition(".")[0] in NetworkSettings.model_fields]
    traffic = [exchange.model_dump() for exchange in scenario.plan().exchanges]
    return {key: facts[key] for key in own if not key.startswith(scenario.after_the_radio)}, traffic


def _hash(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()[:12]


def _options(changes: Tree) -> Iterator[str]:
    for key, value in changes.items():
        bare = isinstance(value, str) and parse_change(f"{key}={value}")[1] == value
        yield from ("--set", f"{key}={value if bare else inline(value)}")
