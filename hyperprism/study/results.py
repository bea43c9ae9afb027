"""Reading a study folder."""

import itertools
import math
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from bridge.support.errors import InputError
from hyperprism.analysis import measures, sampling
from hyperprism.analysis.estimates import Estimate
from hyperprism.analysis.measures import IN_SUMMARY, TO_TARGET
from hyperprism.analysis.results import Run
from hyperprism.analysis.scores import Score
from hyperprism.study.definition import CURVE_AXES, Cell
from hyperprism.study.folder import ListedRun, read_manifest
from hyperprism.study.points import Comparison, Point, Reaches, Row, comparisons

# Of summary.json's single values, these are not results. `network` would say "replay" of every run over the radio.
NOT_FIGURES = ("format", "status", "error", "network", "platform", "processor")
# What a run has spent by a round, in the order of TO_TARGET.
SPENT = ("round", "time", "bytes_sent", "bytes_on_air")
DIFFERENCES = ["compared", "baseline", "same_history", "pairs", "difference", "difference_ci95"]


class Study:
    """A study, finished or not. Its tables are worked out from its run folders when first used.

    `varied` has the values of each varied setting and the names in each set of variants, in the file's order.
    A column that ends in `_ci95` is half the width of a 95% interval over seeds.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._manifest = manifest = read_manifest(folder)
        self.name, self.scenario, self.seeds = manifest.name, manifest.scenario, manifest.seeds
        self._score, self._target = Score(manifest.metrics[0]), next(iter(manifest.targets), None)
        self._to_target = list(TO_TARGET) if manifest.targets else []
        self.target_accuracy, self.measure = self._target if self._score.percent else None, manifest.measure
        self.varied: dict[str, list[Cell]] = manifest.varied
        asked = [self.measure, *(manifest.table.columns or ()), *(spec.y for spec in manifest.figures.values())]
        names = [*measures.standard(manifest.metrics), "mean_density", *self._to_target, *asked, *IN_SUMMARY]
        names = [name for name in names if name not in ("", "difference", *self.varied)]
        self._measures = {name: measures.describe(name, manifest.metrics) for name in names}

    def __repr__(self) -> str:
        return f"<Study {self.folder}: {len(self._manifest.runs)} runs>"

    def run(self, row: int) -> Run:
        """The run in this row of `runs`. One that never began has no folder, and raises InputError."""
        return Run(self.folder / self._manifest.runs[row].folder)

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each run: what varies, `seed`, `status`, its results, `history`, `folder`, `error` and `command`.

        `status` is a run's own, or `missing` if it has not begun. Runs with equal `history` got the same reports.
        `commit` is that of the testbed which made the run.
        The `_to_target` columns are NaN for a run that has not `reached` the target.
        """
        rows = [row if row.get("reached") else row | dict.fromkeys(self._to_target) for row, _ in self._read]
        last = [*["reached"] * bool(self._target), *self._to_target, "history", "folder", "error", "commit", "command"]
        first = dict.fromkeys(name for row in rows for name in row if name not in last)
        return pd.DataFrame(rows, columns=[*first, *last]).astype(dict.fromkeys(self._to_target, float))

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each combination of values, with means over its `complete` runs. `missing` names the others.

        In the `_to_target` columns, a run that missed the target counts with all that it spent, so they are lower
        bounds unless all complete runs `reached` it. They are NaN if none did. `difference` is the row's `measure`
        minus that of `baseline`, paired by seed. It is the first row that differs only in what leaves some runs the
        same deliveries, or the first of all if one thing varies.
        """
        rows = []
        for point, base in zip(self._points, self._baselines, strict=True):
            left_out = [f"seed {run['seed']} {run['status']}" for run in point.runs if run["status"] != "complete"]
            row = point.values | {"runs": len(point.runs), "complete": len(point.complete)}
            row["missing"] = ", ".join(left_out)
            for name in self._measures:
                if name == "rounds_to_target":
                    row |= {f"target_{self._score.name}": self._target, "reached": self._reached(point)}
                if self._has(name) or name not in IN_SUMMARY or name == "mean_density":
                    row |= self._estimate(point, name).columns(name)
            row["baseline"] = ", ".join(map(str, self._apart(point, base).values()))
            rows.append(row | self._paired(point, base))
        return pd.DataFrame(rows)

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Each row's `measure` minus that of a baseline, paired by seed.

        In the baseline, the setting `compared` has its first value (`baseline`), and all else is equal.
        """
        rows = [
            {name: each.point.values[name] for name in self.varied}
            | {"compared": each.axis, "baseline": each.base.values[each.axis]}
            | {"same_history": each.base.histories == each.point.histories}
            | self._paired(each.point, each.base)
            for each in self._comparisons
        ]
        return pd.DataFrame(rows, columns=[*self.varied, *DIFFERENCES])

    @cached_property
    def tuned(self) -> pd.DataFrame:
        """For each row of `summary`, what `[tune]` chose, its `measure` on validation data, and what is `at_edge`."""
        return pd.DataFrame(self._manifest.tuned)

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Mean `accuracy` or `rmse` by `round`, `time` and `bytes_on_air` so far, for each `point`, a row of `summary`.

        A curve is over the complete runs, and ends with the shortest of them.
        """
        name, rows = self._score.name, []
        for place, point in enumerate(self._points):
            time, on_air = point.along_curve("time"), point.along_curve("bytes_on_air")
            for number, score in point.along_curve(name).items():
                spent = {"round": number, "time": time[number].mean, "bytes_on_air": on_air[number].mean}
                rows.append({"point": place, **point.values} | spent | score.columns(name))
        return pd.DataFrame(rows, columns=["point", *self._points[0].values, *CURVE_AXES, name, f"{name}_ci95"])

    @cached_property
    def targets(self) -> pd.DataFrame:
        """For each row of `summary` and each target: the mean `round`, `time` and `bytes_on_air` to reach it.

        As in `summary`, they are lower bounds unless all complete runs `reached` it, and NaN if none did. `speed_up` is
        the mean rounds of the study's `speed_up_over`, with all else equal, divided by the row's own. It is NaN unless
        all runs of both reached the target.
        """
        rows: dict[tuple[Any, ...], Row] = {}
        for point, target in itertools.product(self._points, self._manifest.targets):
            row = {name: point.values[name] for name in self.varied} | {f"target_{self._score.name}": target}
            row |= {"complete": len(point.curves), "reached": point.reached(reaches := self._reaches(target))}
            for name in CURVE_AXES:
                row |= (point.spent(name, reaches) if row["reached"] else Estimate()).columns(name)
            rows[*(str(point.values[name]) for name in self.varied), target] = row
        baseline = self._manifest.speed_up_over
        for (*values, target), row in rows.items():
            axes = zip(self.varied.values(), values, strict=True)
            others = (baseline if baseline in choices else own for choices, own in axes)
            base = rows[*others, target]
            known = baseline is not None and all(each["reached"] == each["complete"] for each in (row, base))
            row["speed_up"] = base["round"] / row["round"] if known else math.nan
        return pd.DataFrame(rows.values())

    def _has(self, name: str) -> bool:
        return any(row.get(name) is not None for row, _ in self._read)

    def _reaches(self, target: float) -> Reaches:
        """A function that finds the row of a curve in which it first reaches the target."""

        def first(curve: list[Row]) -> Row | None:
            values, doubts = ([row[name] for row in curve] for name in (self._score.name, "standard_error"))
            if not any(doubts):
                return next((row for row in curve if self._score.reaches(row[self._score.name], target)), None)
            place = sampling.first_reaching(values, doubts, target)
            return None if place is None else curve[place]

        return first

    def _reached(self, point: Point) -> int:
        return sum(bool(run.get("reached")) for run in point.complete)

    def _counted(self, point: Point, name: str) -> int:
        """The runs whose value of the measure is known, and no lower bound."""
        return self._reached(point) if name in TO_TARGET else len(point.complete)

    def _apart(self, point: Point, base: Point) -> Row:
        """The baseline's values, where they are not the point's."""
        return {name: base.values[name] for name in self.varied if base.values[name] != point.values[name]}

    def _estimate(self, point: Point, name: str) -> Estimate:
        return point.estimate(name) if self._counted(point, name) else Estimate()

    def _difference(self, point: Point, base: Point) -> Estimate:
        unknown = self.measure in TO_TARGET and not (self._reached(point) or self._reached(base))
        return Estimate() if unknown or point is base else point.minus(base, self.measure)

    def _paired(self, point: Point, base: Point) -> Row:
        pairs = 0 if point is base else len(point.curves.keys() & base.curves.keys())
        return {"pairs": pairs} | self._difference(point, base).columns("difference")

    @cached_property
    def _baselines(self) -> list[Point]:
        """For each point, the one with the first value of whatever varies alone, or varies on the same deliveries."""
        axes = [name for name, values in self.varied.items() if len(values) > 1]
        shared = {each.axis for each in self._comparisons if each.point.histories == each.base.histories}
        kept = [name for name in axes if name not in shared and len(axes) > 1]
        first: dict[tuple[str, ...], Point] = {}
        return [first.setdefault(tuple(str(point.values[name]) for name in kept), point) for point in self._points]

    @cached_property
    def _comparisons(self) -> list[Comparison]:
        return list(comparisons(self._points, self.varied))

    @cached_property
    def _points(self) -> list[Point]:
        points: dict[int, Point] = {}
        for entry, (row, curve) in zip(self._manifest.runs, self._read, strict=True):
            point = points.setdefault(entry.point, Point(entry.values, [], {}, self._manifest.first_stage))
            point.runs.append(row)
            point.curves.update({entry.seed: curve} if row["status"] == "complete" else {})
        return list(points.values())

    @cached_property
    def _read(self) -> list[tuple[Row, list[Row]]]:
        """Each run's row, and its scored rounds."""
        return [self._row(entry) for entry in self._manifest.runs]

    def _row(self, entry: ListedRun) -> tuple[Row, list[Row]]:
        row: Row = {**entry.values, "seed": entry.seed, "status": "missing", "dataset": None}
        row |= {name: None for name in measures.standard(self._manifest.metrics) if name != self._score.best}
        row |= {"history": entry.history, "folder": entry.folder, "error": entry.error, "command": entry.command}
        curve: list[Row] = []
        try:
            if (self.folder / entry.folder / "summary.json").exists():
                run = Run(self.folder / entry.folder)
                figures, curve = self._figures(run)
                row |= {name: value for name, value in figures.items() if name not in entry.values}
                row |= {"status": run.summary["status"], "error": entry.error or run.summary.get("error")}
        except InputError as error:
            row |= {"status": "failed", "error": f"{error} Delete its folder to have it made again."}
        return row | ({"status": "failed"} if entry.error else {}), curve

    def _figures(self, run: Run) -> tuple[Row, list[Row]]:
        figures = {
            "finished_rounds" if name == "rounds" else name: value
            for name, value in run.summary.items()
            if name not in NOT_FIGURES and not isinstance(value, dict | list)
        }
        if run.summary["status"] != "complete":
            return figures, []
        for name in self._measures:
            if name not in TO_TARGET and (name in figures or name not in IN_SUMMARY):
                figures[name] = measures.read(run, name, self._score)
        curve = _scored_rounds(run, self._score.name)
        if self._target and curve:
            reached = self._reaches(self._target)(curve)
            spent = ((reached or curve[-1])[name] for name in SPENT)
            figures |= {"reached": bool(reached)} | dict(zip(TO_TARGET, spent, strict=True))
        return figures, curve


def _scored_rounds(run: Run, score: str) -> list[Row]:
    metrics = run.metrics.set_index("round")
    # bytes_on_air is empty in a round in which nobody is present, and always on ideal links.
    spent = metrics[["time"]].join(metrics[["bytes_sent", "bytes_on_air"]].cumsum().ffill())
    spent = spent.assign(standard_error=sampling.errors(metrics)).to_dict("index")
    return [{"round": number, **spent[number], score: value} for number, value in measures.curve(run, score).items()]
