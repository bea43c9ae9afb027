"""Reading a study folder."""

from functools import cached_property
from pathlib import Path
from statistics import fmean

import pandas as pd

from bridge.support.errors import InputError
from hyperprism.analysis.results import Run
from hyperprism.study import statistics
from hyperprism.study.definition import CURVE_AXES, Cell
from hyperprism.study.folder import ListedRun, read_manifest
from hyperprism.study.statistics import TO_TARGET, Point, Row

# Of summary.json's single values, these are not results. `network` would say "replay" of every run over the radio.
NOT_FIGURES = ("format", "status", "error", "network", "commit", "platform", "processor")


class Study:
    """A study, finished or not. Its tables are worked out from its run folders when first used.

    `varied` has the values of each varied setting and the names in each set of variants, in the file's order.
    A column that ends in `_ci95` is half the width of a 95% interval over seeds.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._manifest = manifest = read_manifest(folder)
        self.name, self.scenario, self.seeds = manifest.name, manifest.scenario, manifest.seeds
        self.target_accuracy, self.measure = manifest.targets[0], manifest.measure
        self.varied: dict[str, list[Cell]] = manifest.varied

    def __repr__(self) -> str:
        return f"<Study {self.folder}: {len(self._manifest.runs)} runs>"

    def run(self, row: int) -> Run:
        """The run in this row of `runs`. One that never began has no folder, and raises InputError."""
        return Run(self.folder / self._manifest.runs[row].folder)

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each run: what varies, `seed`, `status`, its results, `history`, `folder`, `error` and `command`.

        `status` is a run's own, or `missing` if it has not begun. Runs with equal `history` got the same reports.
        """
        rows = [row for row, _ in self._read]
        last = [*TO_TARGET, "history", "folder", "error", "command"]
        first = dict.fromkeys(name for row in rows for name in row if name not in last)
        return pd.DataFrame(rows, columns=[*first, *last]).astype(dict.fromkeys(TO_TARGET, float))

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each combination of values, with means over its `complete` runs. `missing` names the others.

        The `_to_target` columns are NaN unless all complete runs `reached` the target. `difference` is the row's
        `measure` minus that of `baseline`, paired by seed. The baseline is the first row with the same radio histories.
        """
        rows = list(statistics.summarise(self._points, list(self.varied), self.target_accuracy, self.measure))
        return pd.DataFrame(rows, columns=list(rows[0]))

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Each row's `measure` minus that of a baseline, paired by seed.

        In the baseline, the setting `compared` has its first value (`baseline`), and all else is equal.
        """
        rows = list(statistics.compare(self._points, self.varied, self.measure))
        return pd.DataFrame(rows, columns=[*self.varied, *statistics.DIFFERENCES])

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Mean `accuracy` by `round`, `time` and `bytes_on_air` so far, for each row of `summary`, its `point`.

        A curve is over the complete runs, and ends with the shortest of them.
        """
        rows = [
            {"point": number, **point.values} | row
            for number, point in enumerate(self._points)
            for row in statistics.curve(point)
        ]
        return pd.DataFrame(rows, columns=["point", *self._points[0].values, *CURVE_AXES, "accuracy", "accuracy_ci95"])

    @cached_property
    def targets(self) -> pd.DataFrame:
        """For each row of `summary` and each `target_accuracy`: the mean `round`, `time` and `bytes_on_air` to reach
        it.

        They are NaN unless all complete runs `reached` it. `speed_up` is the mean rounds of the study's
        `speed_up_over`, with all else equal, divided by the row's own.
        """
        manifest = self._manifest
        return pd.DataFrame(
            statistics.costs_to_targets(self._points, self.varied, manifest.targets, manifest.speed_up_over)
        )

    @cached_property
    def _points(self) -> list[Point]:
        points: dict[int, Point] = {}
        for entry, (row, curve) in zip(self._manifest.runs, self._read, strict=True):
            point = points.setdefault(entry.point, Point(entry.values, [], []))
            point.runs.append(row)
            point.curves.extend([curve] if row["status"] == "complete" else [])
        return list(points.values())

    @cached_property
    def _read(self) -> list[tuple[Row, list[Row]]]:
        """Each run's row, and its scored rounds."""
        return [self._row(entry) for entry in self._manifest.runs]

    def _row(self, entry: ListedRun) -> tuple[Row, list[Row]]:
        row: Row = {**entry.values, "seed": entry.seed, "status": "missing", "dataset": None}
        row |= {"final_accuracy": None, "late_accuracy": None}
        row |= {"history": entry.history, "folder": entry.folder, "error": entry.error, "command": entry.command}
        row |= dict.fromkeys(TO_TARGET)
        curve: list[Row] = []
        try:
            if (self.folder / entry.folder / "summary.json").exists():
                run = Run(self.folder / entry.folder)
                figures, curve = _figures(run, self.target_accuracy)
                row |= {name: value for name, value in figures.items() if name not in entry.values}
                row |= {"status": run.summary["status"], "error": entry.error or run.summary.get("error")}
        except InputError as error:
            row |= {"status": "failed", "error": f"{error} Delete its folder to have it made again."}
        return row | ({"status": "failed"} if entry.error else {}), curve


def _figures(run: Run, target: float) -> tuple[Row, list[Row]]:
    summary = run.summary
    figures = {
        "finished_rounds" if name == "rounds" else name: value
        for name, value in summary.items()
        if name not in NOT_FIGURES and not isinstance(value, dict | list)
    }
    if summary["status"] != "complete":
        return figures, []
    metrics = run.metrics.set_index("round")
    # The last round is always scored, but stands in metrics.csv only if `evaluation.every` divides it.
    last = {} if summary["final_accuracy"] is None else {summary["rounds"]: summary["final_accuracy"]}
    curve = metrics["accuracy"].dropna().to_dict() | last
    late = [accuracy for number, accuracy in curve.items() if 5 * number > 4 * summary["rounds"]]
    figures["late_accuracy"] = fmean(late) if late else None
    if reached := next((number for number, accuracy in curve.items() if accuracy >= target), None):
        spent = reached, float(metrics["time"][reached]), int(metrics["bytes_sent"].loc[:reached].sum())
        figures |= dict(zip(TO_TARGET, spent, strict=True))
    # bytes_on_air is empty in a round in which nobody is present, and always on ideal links.
    on_air = metrics["bytes_on_air"].cumsum().ffill()
    return figures, [
        {
            "round": number,
            "time": float(metrics["time"][number]),
            "bytes_on_air": float(on_air[number]),
            "accuracy": accuracy,
        }
        for number, accuracy in curve.items()
    ]
