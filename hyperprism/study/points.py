"""A study's runs, grouped by their combination of values and paired by seed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hyperprism.analysis.estimates import Estimate, estimate

Row = dict[str, Any]
Reaches = Callable[[list[Row]], Row | None]
"""From a curve to the row in which it first reaches a target."""


@dataclass(frozen=True)
class Point:
    """The runs that differ only in their seeds."""

    values: Row
    runs: list[Row]
    curves: dict[int, list[Row]]
    """For the seed of each complete run, a row for each scored round: its main score, and what it had spent."""
    first_stage: Sequence[int] | None = None
    """The seeds that every point has, if their variance decides on further ones."""

    @property
    def complete(self) -> list[Row]:
        return [run for run in self.runs if run["status"] == "complete"]

    @property
    def histories(self) -> tuple[str, ...]:
        return tuple(run["history"] for run in self.runs[: len(self.first_stage or self.runs)])

    def estimate(self, name: str) -> Estimate:
        return estimate({run["seed"]: run.get(name) for run in self.complete}, self.first_stage)

    def minus(self, base: "Point", name: str) -> Estimate:
        """Paired by seed."""
        theirs = {run["seed"]: run.get(name) for run in base.complete}
        pairs = {run["seed"]: (run.get(name), theirs[run["seed"]]) for run in self.complete if run["seed"] in theirs}
        gaps = {seed: None if own is None or other is None else own - other for seed, (own, other) in pairs.items()}
        return estimate(gaps, self.first_stage)

    def along_curve(self, name: str) -> dict[int, Estimate]:
        """For each round that all complete runs have scored."""
        by_round = {seed: {row["round"]: row[name] for row in rows} for seed, rows in self.curves.items()}
        shared = sorted(set.intersection(*map(set, by_round.values()))) if by_round else []
        return {n: estimate({seed: each[n] for seed, each in by_round.items()}, self.first_stage) for n in shared}

    def spent(self, name: str, reaches: Reaches) -> Estimate:
        """The restricted mean of what the runs spent until they reached a target. One that never did is censored."""
        ends = {seed: reaches(rows) or rows[-1] for seed, rows in self.curves.items() if rows}
        return estimate({seed: row[name] for seed, row in ends.items()}, self.first_stage)

    def reached(self, reaches: Reaches) -> int:
        return sum(reaches(rows) is not None for rows in self.curves.values())


@dataclass(frozen=True)
class Comparison:
    """Two points that differ only in `axis`, in which `base` has the first value."""

    axis: str
    point: Point
    base: Point


def comparisons(points: Sequence[Point], axes: Mapping[str, Sequence[object]]) -> Iterator[Comparison]:
    by_values = {tuple(str(point.values[name]) for name in axes): point for point in points}
    for axis, (first, *_) in axes.items():
        for point in points:
            base = by_values[tuple(str(first if name == axis else point.values[name]) for name in axes)]
            if base is not point:
                yield Comparison(axis, point, base)
