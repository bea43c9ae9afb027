"""A study's tables as people read them, and as CSV."""

import itertools
import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import pandas as pd
from tabulate import tabulate

from bridge.support.files import write_text
from hyperprism.analysis.estimates import MIN_SEEDS, Estimate
from hyperprism.analysis.labels import choice_label, setting_field, setting_label, value_label
from hyperprism.analysis.measures import ANY, TO_TARGET, Measure, of_score
from hyperprism.report.page import capitalised
from hyperprism.report.settings import meaning
from hyperprism.storage.folder import csv_text
from hyperprism.study.points import Point
from hyperprism.study.results import Study

NOT_REACHED, BASELINE = "not reached", "baseline"
CENSORED = "A run that missed the target counts with all that it spent, so such a mean is a lower bound."
EXCLUDES_ZERO = (
    "If not, these seeds do not show a difference. Where there is no true difference, about one interval in 20 still "
    "excludes 0 by chance."
)
SAME_HISTORY = "Whether both rows got exactly the same deliveries, so that only the learning differs."
YES = {True: "yes", False: "no"}
HEADING_LETTERS = 15
# The names of the columns that hold words, and not numbers.
WORDY = ("", "baseline")


@dataclass(frozen=True)
class Column:
    """A table is a list of these, whether it is printed, set in LaTeX or shown on the page."""

    name: str
    """It is empty for the leading columns, which name the rows."""
    heading: str
    cells: list[str]
    meaning: str = ""


def write(study: Study) -> None:
    runs, means = study.runs, study.summary
    tables = {"runs": runs, "summary": means, "differences": study.differences}
    tables |= {"tuned": study.tuned} if len(study.tuned) else {}
    if study._target:
        tables["runs"] = _marked(runs, (runs["status"] == "complete") & runs["reached"].eq(False))
        tables["summary"] = _marked(means, (means["complete"] > 0) & (means["reached"] == 0))
        tables["targets"] = study.targets
    for name, table in tables.items():
        write_text(study.folder / f"{name}.csv", table.map(csv_text).rename(columns=csv_text).to_csv(index=False))


def _marked(table: pd.DataFrame, missed: pd.Series) -> pd.DataFrame:
    return table.assign(**{name: table[name].astype(object).mask(missed, NOT_REACHED) for name in TO_TARGET})


def text(study: Study) -> list[str]:
    lines = []
    for columns in filter(None, (means := summary(study), targets(study))):
        rows = zip(*(column.cells for column in columns), strict=True)
        headings = [textwrap.fill(column.heading, HEADING_LETTERS, break_long_words=False) for column in columns]
        lines += [tabulate(rows, headings, disable_numparse=True), ""]
    return [*lines, *notes(study, means)]


def estimate_text(found: Estimate, measure: Measure, difference: bool = False) -> str:
    """The mean and its interval, which is cut off at what is possible. Two seeds are shown by their own values."""
    if math.isnan(found.mean):
        return ""

    def number(value: float) -> str:
        return f"{measure.scale * value:{'+' * difference}z.{measure.decimals}f}"

    if not found.has_interval:
        return number(found.mean) + f" ({', '.join(map(number, found.values))})" * (1 < len(found.values) < MIN_SEEDS)
    low, high = measure.limits
    if (ends := found.interval((low - high, high - low) if difference else measure.limits)) != found.interval(ANY):
        return f"{number(found.mean)} [{number(ends[0])}, {number(ends[1])}]"
    return f"{number(found.mean)} ± {measure.scale * found.half_width:.{measure.decimals}f}"


def measure(study: Study, name: str = "") -> Measure:
    """By default the study's own. It names the target, and has the decimals for three digits, or four for a score."""
    name = name or study.measure
    typical = pd.Series([study._estimate(point, name).mean for point in study._points]).abs().median()
    found = study._measures[name].resolving(typical, 3 + name.endswith(tuple(study._manifest.metrics)))
    if name not in TO_TARGET:
        return found
    decimals = found.decimals if found.unit == "MB" else min(found.decimals, 1)
    return replace(found, words=found.words.replace("target", target(study)), decimals=decimals)


def _names(study: Study, points: Sequence[Point]) -> list[Column]:
    return [
        Column("", setting_label(name), [value_label(name, point.values[name]) for point in points], meaning(name))
        for name in study.varied
    ] or [Column("", "scenario", [study.scenario] * len(points))]


def summary(study: Study) -> list[Column]:
    """The most important columns come first."""
    points, columns = study._points, _names(study, study._points)
    if any(len(point.complete) < len(point.runs) for point in points):
        columns += [Column("runs", "complete runs", [f"{len(each.complete)} of {len(each.runs)}" for each in points])]
    elif len({len(point.runs) for point in points}) > 1:
        columns += [Column("runs", "seeds", [str(len(point.runs)) for point in points])]
    for name in dict.fromkeys(study._manifest.table.columns or _usual_columns(study)):
        columns += _difference_columns(study) if name == "difference" else [_column(study, name)]
    return columns


def _usual_columns(study: Study) -> list[str]:
    main, *others = study._manifest.metrics
    scores = [f"final_{name}" for name in (main, *others) if name == f"local_{main}" or not name.startswith("local_")]
    # With a server, the bytes sent leave out every further hop and repair.
    served = study._has("updates_in_time") or study._has("bytes_wired")
    network = ["mean_link_density", "updates_in_time"] if served else ["mean_density"]
    spent = "bytes_on_air_to_target" if served and study._has("bytes_on_air") else "bytes_to_target"
    to_target = ["rounds_to_target", "seconds_to_target", spent] if study._target else []
    return [study.measure, "difference", *scores, *filter(study._has, network), *to_target]


def _column(study: Study, name: str) -> Column:
    shown = measure(study, name)
    cells = [
        _censored(estimate_text(study._estimate(point, name), shown), study._counted(point, name), len(point.complete))
        for point in study._points
    ]
    return Column(name, shown.label, cells, shown.meaning)


def _censored(cell: str, reached: int, complete: int) -> str:
    if reached == complete:
        return cell
    return cell and f"≥ {cell} ({reached}/{complete} did)" if reached else NOT_REACHED


def _difference_columns(study: Study) -> list[Column]:
    pairs = list(zip(study._points, study._baselines, strict=True))
    if all(point is base for point, base in pairs):
        return []
    column = _difference(measure(study), [study._difference(*pair) for pair in pairs])
    cells = [BASELINE if point is base else cell for (point, base), cell in zip(pairs, column.cells, strict=True)]
    return [replace(column, cells=cells)]


def _baseline(study: Study) -> str:
    """Its values, which are the same in all rows that are a baseline."""
    apart = {
        name: value
        for pair in zip(study._points, study._baselines, strict=True)
        for name, value in study._apart(*pair).items()
    }
    others = any(len(values) > 1 for name, values in study.varied.items() if name not in apart)
    return " with ".join(choice_label(*each) for each in apart.items()) + ", with all else equal" * others


def _difference(shown: Measure, found: list[Estimate]) -> Column:
    heading = Measure("difference", unit=shown.difference_unit).label
    return Column("difference", heading, [estimate_text(each, shown, difference=True) for each in found])


def differences(study: Study) -> list[Column]:
    pairs, shown, table = study._comparisons, measure(study), study.differences
    found = [study._difference(each.point, each.base) for each in pairs]
    against = [f"{setting_label(each.axis)}: {value_label(each.axis, each.base.values[each.axis])}" for each in pairs]
    verdicts = [YES[each.excludes_zero] if each.has_interval else "no interval" for each in found]
    return [
        *_names(study, [each.point for each in pairs]),
        Column("", "baseline", against),
        _difference(replace(shown, decimals=shown.decimals + 1), found),
        Column("excludes_zero", "interval excludes 0", verdicts, EXCLUDES_ZERO),
        Column("same_history", "same delivery trace", [YES[each] for each in table["same_history"]], SAME_HISTORY),
        Column("pairs", "paired seeds", list(map(str, table["pairs"]))),
    ]


def targets(study: Study) -> list[Column]:
    """It is empty if there is one target and no speed-up."""
    baseline, wanted, score = study._manifest.speed_up_over, study._manifest.targets, study._score
    if baseline is None and len(wanted) <= 1:
        return []
    pairs, rounds = list(itertools.product(study._points, wanted)), []
    for point, each in pairs:
        spent = estimate_text(point.spent("round", reaches := study._reaches(each)), TO_TARGET["rounds_to_target"])
        rounds.append(_censored(spent, point.reached(reaches), len(point.complete)))
    faster = ["" if math.isnan(each) else f"{each:.2f}" for each in study.targets["speed_up"]]
    return [
        *_names(study, [point for point, _ in pairs]),
        Column("", f"target {of_score(score).label}", [f"{score.scale * each:g}" for _, each in pairs]),
        Column("rounds", "rounds", rounds),
        *[Column("speed_up", f"speed-up over {baseline}", faster)] * bool(baseline),
    ]


def tuned(study: Study) -> list[Column]:
    """What `[tune]` chose for each row of the summary."""
    rows = study._manifest.tuned
    names = dict.fromkeys(name for row in rows for name in row if name not in study.varied and setting_field(name))
    chosen = [
        Column(
            name, setting_label(name), ["" if row.get(name) is None else value_label(name, row[name]) for row in rows]
        )
        for name in names
    ]
    edges = [Column("at_edge", "at the edge of its values", [str(row.get("at_edge") or "") for row in rows])]
    return chosen and [*_names(study, study._points), *chosen, *edges * any(edges[0].cells)]


def data(study: Study) -> str:
    """Words that name the data set, so that a fallback is never taken for the one asked for."""
    names = study.runs["dataset"].dropna().unique()
    return f" on {' and '.join(names)}" if len(names) else ""


def method(study: Study, spread: str = "each seed's own value in brackets") -> str:
    """The note on seeds and data."""
    fewest, most = (extreme(len(point.runs) for point in study._points) for extreme in (min, max))
    if most == 1:
        return f"One seed{data(study)}: no intervals."
    kind = "95% intervals" + " from Stein's two-stage procedure" * bool(study._manifest.precision)
    count = f"{fewest} to {most}" if fewest < most else most
    return f"Means over {count} seeds{data(study)}, with {spread if most < MIN_SEEDS else kind}."


def target(study: Study) -> str:
    return f"{100 * (study._target or 0):g}%" if study._score.percent else f"{study._score.label} {study._target:g}"


def measure_notes(study: Study, names: Iterable[str], points: Iterable[Point]) -> list[str]:
    """What a reader must know about these measures at these points."""
    names, points = list(names), list(points)
    late = (study._measures[name].words for name in names if name.startswith("late_"))
    lines = [f"{capitalised(words)} is the mean over the last fifth of the rounds." for words in late]
    if any(name in TO_TARGET for name in names):
        lines += [CENSORED] * any(0 < study._reached(point) < len(point.complete) for point in points)
        missed = [run["finished_rounds"] for point in points for run in point.complete if not run.get("reached")]
        if missed:
            span = f"{min(missed):,}" + f" to {max(missed):,}" * (min(missed) < max(missed))
            lines += [f"A run that missed the target had {span} rounds."]
        gaps = study.curves["round"] - study.curves.groupby("point")["round"].shift(fill_value=0)
        if any(map(study._reached, points)) and gaps.max() > 1:
            lines += [f"Scored rounds are up to {gaps.max()} apart, so the target may have been reached earlier."]
    if "bytes_to_target" in names:
        lines += ["Bytes sent are those of the messages, without headers, repeats and further hops."]
    runs = sum(len(point.runs) for point in points)
    if left_out := runs - sum(len(point.complete) for point in points):
        lines += [f"{left_out} of {runs} runs did not complete, and are left out."]
    return lines


def notes(study: Study, columns: list[Column]) -> list[str]:
    names, lines = [column.name for column in columns], [method(study)]
    if any("[" in cell for column in columns if column.name not in WORDY for cell in column.cells):
        lines += ["An interval in square brackets is cut off at what is possible."]
    if "difference" in names:
        words = measure(study).words
        lines += [f"Difference: {words} minus that of {_baseline(study)}, paired by seed."]
    return lines + measure_notes(study, names, study._points)
