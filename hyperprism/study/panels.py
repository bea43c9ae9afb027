"""Which figures a study has, and which of its results go into which panel of which file."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from hyperprism.analysis.labels import choice_label, setting_label
from hyperprism.analysis.measures import Measure, of_score
from hyperprism.study import tables
from hyperprism.study.definition import CURVE_AXES, FigureSpec
from hyperprism.study.points import Point
from hyperprism.study.results import Study

# A figure with more panels, lines or names than this is continued in further files.
MAX_PANELS, MAX_LINES, MAX_NAMES = 12, 6, 16
T = TypeVar("T")


@dataclass(frozen=True)
class Page:
    spec: FigureSpec
    panels: dict[str, list[Point]]
    """By their titles."""
    lines: Sequence[Any]
    names: Sequence[Any] | None
    """The values along x, unless they are numbers."""
    measure: Measure

    @property
    def points(self) -> list[Point]:
        return [point for points in self.panels.values() for point in points]

    @property
    def varied(self) -> str:
        """The label of x."""
        return self.spec.label or CURVE_AXES.get(self.spec.x) or setting_label(self.spec.x)

    @property
    def is_curve(self) -> bool:
        return self.spec.x in CURVE_AXES


def specs(study: Study) -> dict[str, FigureSpec]:
    given = study._manifest.figures or _defaults(study)
    return {name: spec.model_copy(update={"y": spec.y or study.measure}) for name, spec in given.items()}


def _defaults(study: Study) -> dict[str, FigureSpec]:
    """The figures of a study that names none. Values that share a delivery trace become the lines, if any do."""
    axes = [name for name, values in study.varied.items() if len(values) > 1]
    paired = study.differences.groupby("compared")["same_history"].all()
    lines = next(iter([name for name in axes if paired[name]] or axes[::-1]), None)
    found = {"curves": FigureSpec(x="round", lines=lines)}
    if x := next((name for name in axes if name != lines), lines):
        main = study._score.name if study.measure.endswith(f"_{study._score.name}") else "measure"
        for name, y in [(main, study.measure), *[("target", "rounds_to_target")] * bool(study._target)]:
            found[name] = FigureSpec(x=x, y=y, lines=None if x == lines else lines)
    return found


def pages(study: Study, spec: FigureSpec) -> Iterator[Page]:
    points = [point for point in study._points if spec.shows(point.values)]
    told = [name for name in (spec.x, spec.lines) if name and name not in CURVE_AXES]
    titled = []
    for name, values in study.varied.items():
        adds = len(_distinct(points, *told, name)) > len(_distinct(points, *told))
        if adds or (name not in told and len(_distinct(points, name)) == 1 < len(values)):
            told.append(name)
            titled.append(name)
    lines = [value for (value,) in _distinct(points, spec.lines or "")]
    along = [value for (value,) in _distinct(points, spec.x)]
    numeric = spec.x in CURVE_AXES or all(type(value) in (int, float) for value in along)
    measure = of_score(study._score) if spec.x in CURVE_AXES else tables.measure(study, spec.y)
    for some_lines, names in itertools.product(_batches(lines, MAX_LINES), _batches(along, MAX_NAMES)):
        panels: dict[str, list[Point]] = {}
        for point in points:
            if point.values.get(spec.lines or "") in some_lines and (numeric or point.values[spec.x] in names):
                title = ", ".join(choice_label(name, point.values[name]) for name in titled)
                panels.setdefault(title, []).append(point)
        if not numeric or names[0] == along[0]:
            for some in _batches(list(panels.items()), MAX_PANELS):
                yield Page(spec, dict(some), some_lines, None if numeric else names, measure)


def _distinct(points: list[Point], *names: str) -> list[tuple[Any, ...]]:
    return list(dict.fromkeys(tuple(point.values.get(name) for name in names) for point in points))


def _batches(values: list[T], size: int) -> list[list[T]]:
    return [values[start : start + size] for start in range(0, len(values), size)]
