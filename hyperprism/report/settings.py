"""A page's tables of settings: those that were changed, those that differ between runs, and all that were used."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from hyperprism import scenario
from hyperprism.analysis.labels import setting_field, setting_label, value_label
from hyperprism.analysis.results import Run
from hyperprism.config.derived import DERIVED
from hyperprism.config.trees import flatten
from hyperprism.report.page import TextTable
from ns3_scenarios.settings import NetworkSettings

MAX_VALUE = 200
# A run writes down what these came to, which is no change by its user.
SETTLED = ("data.fallback", "network.recording", "network.recorded")


class RunSettings:
    def __init__(self, run: Run) -> None:
        tables = run.settings if run.summary["algorithm"] else NetworkSettings.model_fields
        stored = {name: values for name, values in run.settings.items() if name in tables}
        self.consequences = {*SETTLED, *run.reader.stored["derived"]}
        """The settings that only follow from others."""
        self.used = {name: value for name, value in flatten(stored).items() if value != []}

    def __getitem__(self, name: str) -> Any:
        return self.used.get(name)

    @functools.cached_property
    def changes(self) -> tuple[str, dict[str, Any]]:
        """The built-in scenario that is most like the run, and its values for the settings that the run changed."""
        found = {name: self._differing(theirs) for name, theirs in _builtins().items()}
        nearest = min(found, key=lambda name: len(found[name]) + len(_groups(_builtins()[name]) - _groups(self.used)))
        return nearest, found[nearest]

    def _differing(self, theirs: Mapping[str, Any]) -> dict[str, Any]:
        """A setting that does not apply there would have its default."""
        usual = {name: theirs.get(name, getattr(setting_field(name), "default", None)) for name in self.used}
        return {name: value for name, value in usual.items() if self[name] != value and name not in self.consequences}


def _groups(settings: Iterable[str]) -> set[str]:
    return {name for name in settings if name.startswith("groups.")}


def changed_table(settings: RunSettings) -> TextTable:
    base, defaults = settings.changes
    rows = [[_named(name), shown(name, settings[name]), shown(name, value)] for name, value in defaults.items()]
    return TextTable(["setting", "this run", f"in {base}"], rows, numbers=False, notes=list(map(meaning, defaults)))


def given_table(values: Mapping[str, Any]) -> TextTable:
    rows = [[_named(name), shown(name, value)] for name, value in values.items()]
    return TextTable(["setting", "value"], rows, numbers=False)


def used_table(settings: RunSettings) -> TextTable:
    marks = {row: "changed" for row, name in enumerate(settings.used) if name in settings.changes[1]}
    return replace(given_table(settings.used), notes=list(map(meaning, settings.used)), marks=marks)


def varied(runs: Sequence[RunSettings]) -> list[str]:
    """The settings to which the runs that use them gave different values."""

    def differs(name: str) -> bool:
        # A setting without a default is absent from the runs that leave it unset.
        optional = getattr(setting_field(name), "default", None) in (None, [])
        users = [run for run in runs if name in run.used or (optional and name not in DERIVED)]
        return any(run[name] != users[0][name] for run in users) and any(name not in run.consequences for run in users)

    return list(filter(differs, dict.fromkeys(name for run in runs for name in run.used)))


def varied_table(runs: Sequence[RunSettings], names: Iterable[str]) -> TextTable:
    settings = varied(runs)
    rows = [
        [_named(name), *(shown(name, run[name]) if name in run.used else "not used" for run in runs)]
        for name in settings
    ]
    return TextTable(["setting", *names], rows, numbers=False, notes=list(map(meaning, settings)))


def shown(name: str, value: Any) -> str:
    if value in (None, []):
        return "not set"
    text = (
        f"[{', '.join(shown(name, each) for each in value)}]" if isinstance(value, list) else value_label(name, value)
    )
    return text if len(text) <= MAX_VALUE else f"{text[:MAX_VALUE]}…"


def _named(name: str) -> str:
    return name if (words := setting_label(name)) == name else f"{words}\n{name}"


def meaning(name: str) -> str:
    return " ".join((getattr(setting_field(name), "description", None) or "").split()).replace("`", "")


@functools.cache
def _builtins() -> dict[str, dict[str, Any]]:
    return {name: flatten(scenario.resolve(name).tree()) for name in scenario.builtins()}
