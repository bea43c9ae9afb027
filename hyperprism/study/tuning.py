"""`[tune]`: a study of its own on validation data, from which each combination takes its best settings."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from bridge.support.errors import InputError, RunError
from hyperprism.analysis import measures
from hyperprism.config.trees import Tree
from hyperprism.study.definition import Cell, Definition, TableSpec
from hyperprism.study.design import Design, design

VALIDATION = 0.1


def trials(planned: Design, dry_run: bool) -> Design:
    """Every combination with every choice of the tuned settings, so that all have the same budget."""
    whole = planned.definition
    if not measures.describe(planned.measure, planned.metrics).better:
        raise InputError(
            f"{whole.file.name}: [tune] needs a measure of which more or less is better, not {planned.measure}."
        )
    held_back = min(run.scenario.data.validation for run in planned.runs)
    if not held_back and any("data.validation" in each for values in whole.axes.values() for _, each in values):
        raise InputError(f"{whole.file.name}: [tune] needs validation data, so data.validation cannot be varied to 0.")
    if "data.validation" in whole.tune:
        raise InputError(f"{whole.file.name}: data.validation decides what is scored, so it cannot be tuned.")
    definition = replace(
        whole,
        axes=whole.axes | whole.tune,
        fixed=whole.fixed | ({} if held_back else {"data.validation": VALIDATION}),
        seeds=whole.tuning_seeds,
        further_seeds=[],
        precision=None,
        speed_up_over=None,
        figures={},
        table=TableSpec(),
        tune={},
    )
    return design(definition, planned.snapshot, dry_run)


def tuned(planned: Design, tried: Design, means: list[dict[str, Any]]) -> Design:
    """The study with each combination's best settings. `means` has a row of `Study.summary` for each trial."""
    whole, measure = planned.definition, planned.measure
    sign = measures.describe(measure, planned.metrics).better
    choices = [dict(zip(whole.tune, each, strict=True)) for each in itertools.product(*whole.tune.values())]
    scenarios = {run.point: run.scenario for run in tried.runs}

    def merit(point: int) -> float:
        """A choice under which any seed diverged or failed is out."""
        value = means[point].get(measure)
        usable = means[point]["complete"] == means[point]["runs"] and value is not None and not math.isnan(value)
        return float(sign * means[point][measure]) if usable else -math.inf

    chosen: list[Tree] = []
    rows: list[dict[str, Cell | None]] = []
    notices: list[str] = []
    for first in range(0, len(means), len(choices)):
        values = {name: means[first][name] for name in whole.axes}
        name = ", ".join(map(str, values.values())) or "the study"
        if merit(best := max(range(first, first + len(choices)), key=merit)) == -math.inf:
            raise RunError(f"No choice under [tune] gave {name} a {measure} for all seeds. tuning/runs.csv says why.")
        acting = {key: each for key, each in choices[best - first].items() if scenarios[best].applies(key)}
        edges = list(_at_an_edge(whole, {key: shown for key, (shown, _) in acting.items()}))
        chosen.append({key: changes[key] for key, (_, changes) in acting.items()})
        picked = {key: acting[key][0] if key in acting else None for key in whole.tune}
        rows.append(values | picked | {f"validation_{measure}": means[best][measure], "at_edge": " ".join(edges)})
        notices += [
            f"For {name}, the best {key} is {picked[key]}, at the edge of its list. A better one may lie beyond it."
            for key in edges
        ]
    final = design(replace(whole, chosen=chosen), planned.snapshot)
    return replace(final, notices=final.notices + notices, tuned=rows)


def _at_an_edge(definition: Definition, picked: dict[str, Cell]) -> Iterator[str]:
    for key, value in picked.items():
        numbers = [each for each, _ in definition.tune[key] if isinstance(each, int | float) and type(each) is not bool]
        if len(numbers) > 1 and value in (min(numbers), max(numbers)):
            yield key
