"""The words with which a study's page opens."""

import math
from dataclasses import replace
from statistics import fmean

from hyperprism.analysis.labels import choice_label, setting_words
from hyperprism.analysis.measures import TO_TARGET
from hyperprism.report.page import counted, listed
from hyperprism.report.verdict import Side, Verdict, judge
from hyperprism.study import tables
from hyperprism.study.points import Point
from hyperprism.study.results import Study


def overall(study: Study) -> tuple[Verdict, list[int]]:
    """The verdict over all combinations, and the rows of the summary that it marks."""
    words, sides, measure = _design(study), _sides(study), tables.measure(study)
    if study.measure in TO_TARGET:
        missed = [_name(study, point) for point in study._points if point.complete and not study._reached(point)]
        words += f" The target of {tables.target(study)} was never reached by {listed(missed, most=3)}." * bool(missed)
    if not sides:
        return Verdict(f"{words} No run has a value for {measure.words}."), []
    verdict = judge(list(sides.values()), measure, study._manifest.first_stage)
    best = [row for row, side in sides.items() if side in verdict.best]
    return replace(verdict, text=f"{words} {verdict.text}"), best


def by_setting(study: Study) -> dict[str, str]:
    """Where several settings vary, the verdict on each, with every seed averaged over the others' values."""
    sides, axes = _sides(study), [name for name, values in study.varied.items() if len(values) > 1]
    if len(axes) < 2 or len(sides) < len(study._points) or any(side.doubt for side in sides.values()):
        return {}
    seeds = set.intersection(*(set(side.values) for side in sides.values()))

    def averaged(name: str, value: object) -> Side:
        own = [side for row, side in sides.items() if str(study._points[row].values[name]) == str(value)]
        return Side(choice_label(name, value), {seed: fmean(side.values[seed] for side in own) for seed in seeds})

    measure, first_stage = tables.measure(study), study._manifest.first_stage
    return {
        setting_words(name)[0]: judge([averaged(name, each) for each in study.varied[name]], measure, first_stage).text
        for name in axes
    }


def _design(study: Study) -> str:
    runs, varied = study.runs, [setting_words(name)[0] for name in study.varied]
    complete = runs[runs["status"] == "complete"]
    words = f"This study varies {listed(varied, most=4)} in" if varied else "This study repeats"
    done = "" if len(complete) == len(runs) else f", of which {len(complete):,} completed"
    return f"{words} {counted(len(runs), 'run')} of the scenario {study.scenario}{tables.data(study)}{done}."


def _sides(study: Study) -> dict[int, Side]:
    """By row of the summary, for the combinations that have a value."""
    return {
        row: Side(
            _name(study, point), {run["seed"]: run[study.measure] for run in point.complete}, _doubt(study, point)
        )
        for row, point in enumerate(study._points)
        if not math.isnan(study._estimate(point, study.measure).mean)
    }


def _doubt(study: Study, point: Point) -> str:
    if missed := len(point.complete) - study._counted(point, study.measure):
        count, fault = missed, "missed the target, so its mean is a lower bound"
    else:
        count, fault = len(point.runs) - len(point.complete), "did not complete, so its mean leaves out some seeds"
    return f"{counted(count, 'run')} of {_name(study, point)} {fault}, and may look better than it is." * (count > 0)


def _name(study: Study, point: Point) -> str:
    """In quotation marks where its own commas would blur the sentence."""
    name = ", ".join(choice_label(name, point.values[name]) for name in study.varied) or study.scenario
    return f"“{name}”" if "," in name else name
