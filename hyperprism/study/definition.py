"""The study file."""

import itertools
import json
import math
import re
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import tomli_w
from pydantic import Field, ValidationError, field_validator

from bridge.support.errors import InputError
from bridge.support.settings import Table, builtin_hint, nearest
from hyperprism import scenario
from hyperprism.analysis import measures
from hyperprism.analysis.measures import TO_TARGET
from hyperprism.analysis.scores import Score
from hyperprism.config import objects, toml_files, trust
from hyperprism.config.resolved import Scenario
from hyperprism.config.setting_errors import explain
from hyperprism.config.trees import Tree, flatten, merged, plain

BUILTIN = Path(__file__).with_name("builtin")
MAX_RUNS = 10_000
MAX_NAME = 80
# The name of the set that is formed by variants written directly under [variants].
DEFAULT_SET = "variant"
# The possible x axes of a learning curve, with their labels.
CURVE_AXES = {"round": "round", "time": "simulated time (s)", "bytes_on_air": "frames on the air (MB)"}
# The tables' own columns, which a set of variants cannot be named after.
RESERVED = {
    "seed", "point", "status", "history", "folder", "error", "command", "round", "accuracy", "runs", "complete",
    "missing", "reached", "baseline", "difference", "pairs", "compared", "same_history", "target_accuracy", "dataset",
    "diverged_at", "speed_up", "final_accuracy", "late_accuracy", "max_accuracy", "mean_density", *TO_TARGET,
    *CURVE_AXES,
}  # fmt: skip

FIRST_STAGE, MAX_SEEDS = 10, 30
FIRST_TUNING_SEED, TUNING_SEEDS = 1000, 2

Cell = bool | int | float | str
Inches = Annotated[float, Field(ge=2, le=20)]


class FigureSpec(Table):
    x: str
    """A varied setting, a set of variants, or one of CURVE_AXES for learning curves."""
    y: str = ""
    """Any measure. The default is the study's own."""
    lines: str | None = None
    """The setting or set of variants that gets a line for each value. Whatever else varies gets separate panels."""
    only: dict[str, Any] = Field({})
    """Show only the runs with these values. A list allows several."""
    label: str | None = None
    """The label of the x axis."""
    width: Inches | None = None
    columns: int | None = Field(None, ge=1, le=12)
    """The panels in a row."""

    def shows(self, values: Mapping[str, Any]) -> bool:
        wanted = flatten(self.only).items()
        return all(values[key] in map(cell, each if isinstance(each, list) else [each]) for key, each in wanted)


class TableSpec(Table):
    columns: list[str] | None = Field(None, min_length=1)
    """The measures that summary.tex shows, and "difference" for the paired difference."""
    width: Inches = 7.1


class File(Table):
    extends: str | None = None
    scenario: str
    seeds: list[Annotated[int, Field(ge=0, lt=2**63)]] = Field([0])
    precision: float | None = Field(None, gt=0)
    max_seeds: int = Field(MAX_SEEDS, ge=3, le=MAX_RUNS)
    target_accuracy: list[Annotated[float, Field(gt=0, le=1)]] = Field([0.8])
    target_rmse: list[Annotated[float, Field(gt=0)]] = Field([])
    speed_up_over: str | None = None
    measure: str | None = None
    set: dict[str, Any] = Field({})
    vary: dict[str, Any] = Field({})
    variants: dict[str, Any] = Field({})
    tune: dict[str, Any] = Field({})
    figures: dict[str, FigureSpec] = Field({})
    table: TableSpec = TableSpec()

    @field_validator("target_accuracy", "target_rmse", mode="before")
    @classmethod
    def _listed(cls, targets: object) -> object:
        return targets if isinstance(targets, list) else [targets]


@dataclass(frozen=True)
class Definition:
    file: Path
    text: str
    scenario: str
    seeds: list[int]
    targets: dict[str, list[float]]
    """Those that the file gives, by the name of their score."""
    speed_up_over: str | None
    measure: str | None
    fixed: Tree
    axes: dict[str, list[tuple[Cell, Tree]]]
    """For each varied setting and set of variants: its values as tables show them, each with what it changes."""
    figures: dict[str, FigureSpec]
    table: TableSpec
    precision: float | None
    further_seeds: list[int]
    """Those that follow `seeds` where the precision needs them."""
    own: set[str]
    """The settings that the file gives itself, and not through the study that it extends."""
    tune: dict[str, list[tuple[Cell, Tree]]]
    """Like `axes`, for the settings of which each combination takes its best."""
    tuning_seeds: list[int]
    chosen: Sequence[Tree] = ()
    """Once they are tuned, those settings for each combination."""

    @property
    def stored(self) -> bool:
        return trust.is_stored(self.file.parent)

    def scoring(self, metrics: list[str], own_columns: bool = False) -> tuple[str, list[float]]:
        """The measure and the targets, checked against what the runs are scored by.

        With `own_columns`, an algorithm of the user's may add columns to metrics.csv that are not known beforehand.
        """
        main = metrics[0]
        measure = self.measure or f"final_{main}"
        measure = measure.lower() if measure.lower().endswith(f"_{main}") else measure
        kind = Score(main).plain
        targets = self.targets.get(kind, File.model_fields[f"target_{kind}"].default)
        wanted = [("measure", measure), *((f"figures.{name}.y", spec.y) for name, spec in self.figures.items())]
        wanted += [("table.columns", name) for name in self.table.columns or () if name != "difference"]
        named, of_columns = measures.named(metrics), measures.of_columns(metrics)
        for key, word in wanted:
            if word in self.axes:
                raise InputError(f"{self.file.name}: {key} is {word}, like a set of variants. Rename the set.")
            if word and word not in named + of_columns and not (own_columns and word.startswith(measures.PREFIXES)):
                hint = f" Did you mean {guess}?" if (guess := nearest(word, named + of_columns)) else ""
                raise InputError(
                    f"{self.file.name}: {key} is {word!r}, which is not a measure.{hint} The measures are "
                    f"{', '.join(named)}, and any column of metrics.csv after {', '.join(measures.PREFIXES)}."
                )
        needs_target = self.speed_up_over or any(word in TO_TARGET for _, word in wanted)
        if (self.targets and kind not in self.targets) or (needs_target and not targets):
            raise InputError(f"{self.file.name}: the runs are scored by {Score(main).label}, so set target_{kind}.")
        if (self.precision or 0) >= 0.5 and measures.describe(measure, metrics).limits == (0, 1):
            raise InputError(f"{self.file.name}: {measure} goes from 0 to 1, so one point is precision = 0.01.")
        return measure, targets

    def settings_in_variants(self) -> list[str]:
        keys = (key for values in self.axes.values() for _, changes in values for key in changes)
        return [key for key in dict.fromkeys([*keys, *self.tune]) if key not in self.axes]


def builtins() -> dict[str, str]:
    """Each built-in study's name, and the first line of its file."""
    return scenario.builtins(BUILTIN)


def read(name: str) -> Definition:
    """`name` is a built-in name or a path."""
    file = BUILTIN / f"{name}.toml" if name in builtins() else Path(name).expanduser().absolute()
    if not file.is_file():
        hint = builtin_hint(name, builtins(), (each.name for each in Path.cwd().glob("*.toml")))
        raise InputError(f"{name} is neither a built-in study nor a study file. {hint}")
    return _parsed(file, toml_files.read(file), file.read_text(encoding="utf-8-sig"))


def from_keys(keys: Mapping[str, Any]) -> Definition:
    """As if they stood in a file study.toml in the current folder."""
    try:
        text = tomli_w.dumps(plain(keys))
    except (TypeError, ValueError) as error:
        raise InputError(f"The study cannot be stored as TOML: {error}.") from error
    return _parsed(Path("study.toml").absolute(), tomllib.loads(text), text)


def _parsed(file: Path, own: Tree, text: str) -> Definition:
    own.pop("format", None)
    tree = _extended(file, own)
    try:
        return _checked(file, tree, own, text)
    except ValidationError as error:
        raise InputError(explain(error, File, [(file.name, tree)])) from None
    except ValueError as error:
        raise InputError(f"{file.name}: {error}") from None


def _extended(file: Path, tree: Tree) -> Tree:
    """Only a built-in study can be extended, so that the copy of a study file in its folder stands alone."""
    if (base := tree.get("extends")) is None:
        return tree
    if str(base) not in builtins():
        hint = builtin_hint(str(base), builtins())
        raise InputError(f"{file.name}: extends must name a built-in study, not {base!r}. {hint}")
    parent = BUILTIN / f"{base}.toml"
    return merged(_extended(parent, toml_files.read(parent)), tree)


def inline(value: Any) -> str:
    """As TOML, on one line."""
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{inline(key)} = {inline(each)}" for key, each in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, bool | str) else str(value)


def cell(value: Any) -> Cell:
    if isinstance(value, str) and (given := objects.REFERENCE.fullmatch(value)):
        return given[1]
    return value if isinstance(value, Cell) else inline(value)


def _checked(file: Path, tree: Tree, own: Tree, text: str) -> Definition:
    _check_keys(tree, File, "a study", " Settings go under [set] or [vary].")
    if "scenario" not in tree:
        raise ValueError('scenario is missing. A study starts with a line such as scenario = "adhoc50".')
    for name, spec in tree["figures"].items() if isinstance(tree.get("figures"), dict) else ():
        if not (isinstance(spec, dict) and "x" in spec):
            raise ValueError(f'figures.{name} needs an x, as in [figures.speed] and then x = "mobility.speed".')
        _check_keys(spec, FigureSpec, f"figures.{name}")
    if isinstance(tree.get("table"), dict):
        _check_keys(tree["table"], TableSpec, "table")
    given = File.model_validate(tree)
    _check_list("seeds", given.seeds)
    seeds, further = _stages(given)
    targets = {name: getattr(given, f"target_{name}") for name in ("accuracy", "rmse") if f"target_{name}" in tree}
    for name, values in targets.items():
        _check_list(f"target_{name}", values)
    parts = {"vary": _varied(given.vary), "variants": _variants(given.variants)}
    axes = {name: values for part in tree if part in parts for name, values in parts[part].items()}
    if both := parts["vary"].keys() & parts["variants"].keys():
        raise ValueError(f"{min(both)} is both under [vary] and the name of a set of variants. Rename the set.")
    tune, tuning_seeds = _tuning(given.tune, seeds + further)
    if both := axes.keys() & tune.keys():
        raise ValueError(f"{min(both)} is both varied and tuned. Put it in one place.")
    trials = len(tuning_seeds) * math.prod(map(len, tune.values()))
    if (count := (len(seeds + further) + trials) * math.prod(map(len, axes.values()))) > MAX_RUNS:
        shown = f"{count:,}" if count < 10**12 else "over a trillion"
        raise ValueError(f"the study has {shown} runs, and the limit is {MAX_RUNS:,}. Vary less, or split it.")
    owners = [name for name, values in axes.items() if given.speed_up_over in [value for value, _ in values]]
    if given.speed_up_over is not None and len(owners) != 1:
        raise ValueError(f"speed_up_over must name exactly one variant or varied value, not {given.speed_up_over!r}.")
    fixed = flatten(given.set)
    _check_overlap(axes | tune, fixed)
    if both := tune.keys() & flatten(own.get("set", {})).keys() & flatten(own.get("tune", {})).keys():
        raise ValueError(f"{min(both)} is both under [set] and under [tune]. Put it in one place.")
    in_variants = (key for values in _variants(own.get("variants", {})).values() for _, each in values for key in each)
    keys = {*flatten(own.get("set", {})), *flatten(own.get("vary", {})), *flatten(own.get("tune", {})), *in_variants}
    definition = Definition(
        file, text, given.scenario, seeds, targets, given.speed_up_over, given.measure, fixed, axes, given.figures,
        given.table, given.precision, further, keys, tune, tuning_seeds,
    )  # fmt: skip
    for name, spec in given.figures.items():
        _check_figure(name, spec, [*axes, *definition.settings_in_variants()])
    return definition


def _stages(given: File) -> tuple[list[int], list[int]]:
    """The seeds that every combination gets, and those that it may get on top."""
    if given.precision is None:
        if "max_seeds" in given.model_fields_set:
            raise ValueError("max_seeds is the cap for a precision, but precision is not set.")
        return given.seeds, []
    first = given.seeds if "seeds" in given.model_fields_set else list(range(min(FIRST_STAGE, given.max_seeds)))
    if not 3 <= len(first) <= given.max_seeds:
        raise ValueError(f"with a precision, seeds must list from 3 to {given.max_seeds} (max_seeds) seeds.")
    unused = (seed for seed in itertools.count(min(first)) if seed not in first)
    return first, list(itertools.islice(unused, given.max_seeds - len(first)))


def _tuning(table: Tree, used: list[int]) -> tuple[dict[str, list[tuple[Cell, Tree]]], list[int]]:
    """The tuned settings with their values, and seeds that the study's own runs do not have."""
    tune = _varied({key: values for key, values in table.items() if key != "seeds"}, "tune")
    unused = (seed for seed in itertools.count(FIRST_TUNING_SEED) if seed not in used)
    seeds = table.get("seeds", list(itertools.islice(unused, TUNING_SEEDS)))
    _check_list("tune.seeds", seeds)
    if wrong := [seed for seed in seeds if type(seed) is not int or not 0 <= seed < 2**63 or seed in used]:
        raise ValueError(
            f"tune.seeds must be whole numbers from 0 up that are not the study's seeds, not {wrong[0]!r}."
        )
    if table and not tune:
        raise ValueError('[tune] names no setting. Give it one, as in "learning.learning_rate" = [0.01, 0.1, 1].')
    return tune, seeds if tune else []


def _check_keys(tree: Tree, table: type[Table], owner: str, advice: str = "") -> None:
    for key in tree:
        if key not in table.model_fields:
            guess = nearest(key, table.model_fields)
            hint = f"Did you mean {guess}?" if guess else f"It has {', '.join(table.model_fields)}.{advice}"
            raise ValueError(f"{key} is not a key of {owner}. {hint}")


def _check_list(name: str, values: Any) -> None:
    if not isinstance(values, list):
        raise ValueError(f"{name} must be a list of values, as in [{inline(values)}]. One value goes under [set].")
    if not values:
        raise ValueError(f"{name} is an empty list, which leaves no run. Give it a value.")
    value, times = Counter(map(cell, values)).most_common(1)[0]
    if times > 1:
        raise ValueError(f"{name} has {value} more than once.")


def _check_name(where: str, name: str) -> None:
    if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME):
        raise ValueError(f"{where}: a name is one line of 1 to {MAX_NAME} printable characters, not {name[:90]!r}.")


def _varied(vary: Tree, table: str = "vary") -> dict[str, list[tuple[Cell, Tree]]]:
    flat = flatten(vary)
    for key, values in flat.items():
        _check_list(f"{table}.{key}", values)
    return {key: [(cell(value), {key: value}) for value in values] for key, values in flat.items()}


def _variants(variants: Tree) -> dict[str, list[tuple[Cell, Tree]]]:
    sets: dict[str, Tree] = {}
    for name, table in variants.items():
        _check_name("variants", name)
        if not isinstance(table, dict):
            raise ValueError(
                f'variants.{name} must be a table of settings, such as {{ learning.algorithm = "dpsgd" }}.'
            )
        if _is_one_variant(table):
            sets.setdefault(DEFAULT_SET, {})[name] = table
        elif name in RESERVED:
            raise ValueError(f"variants.{name}: the tables have a column {name} of their own. Choose another name.")
        else:
            for member in table:
                _check_name(f"variants.{name}", member)
            sets.setdefault(name, {}).update(table)
    return {name: [(member, flatten(changes)) for member, changes in members.items()] for name, members in sets.items()}


def _is_one_variant(table: Tree) -> bool:
    """Tell a variant, which holds settings, from a set of variants, whose members may be named like settings."""

    def are_settings(keys: Tree) -> bool:
        return all(key.partition(".")[0] in Scenario.model_fields for key in keys)

    if not (table and all(isinstance(each, dict) for each in table.values())):
        return True
    return are_settings(table) and not all(map(are_settings, table.values()))


def _check_overlap(axes: dict[str, list[tuple[Cell, Tree]]], fixed: Tree) -> None:
    owners: dict[str, str] = {}
    for name, values in axes.items():
        for key in (key for _, changes in values for key in changes):
            if owners.setdefault(key, name) != name or (key in axes and key != name):
                raise ValueError(f"{key} is varied twice, so one value would hide the other. Vary it in one place.")
    if {"seed", "seeds"} & {*owners, *fixed}:
        raise ValueError("seed cannot be set or varied. List the seeds at the top, as in seeds = [0, 1, 2].")


def _check_figure(name: str, spec: FigureSpec, varied: list[str]) -> None:
    if not re.fullmatch(r"[A-Za-z0-9-]{1,60}", name):
        raise ValueError(f"figures: {name[:90]!r} names a file, so it must be 1 to 60 letters, digits and hyphens.")
    wanted = [
        ("x", spec.x, [*varied, *CURVE_AXES]),
        ("lines", spec.lines, varied),
    ]
    for key, word, choices in [*wanted, *(("only", key, varied) for key in flatten(spec.only))]:
        if word not in choices and (word or key == "x"):
            raise ValueError(f"figures.{name}.{key} must be one of {', '.join(choices) or 'nothing'}, not {word!r}.")
    if spec.x in CURVE_AXES and spec.y:
        raise ValueError(f'figures.{name}: x = "{spec.x}" shows the learning curve, and takes no y.')
    if spec.x == spec.lines:
        raise ValueError(f"figures.{name} has {spec.x} as both x and lines.")
