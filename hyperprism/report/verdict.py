"""Which of several sides is ahead, in words that claim no more than their seeds support."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from scipy.special import stdtrit

from hyperprism.analysis.estimates import MIN_SEEDS, Estimate, estimate
from hyperprism.analysis.measures import ANY, Measure


@dataclass(frozen=True, eq=False)
class Side:
    """Runs that differ only in their seeds."""

    name: str
    values: dict[int, float]
    """By seed."""
    doubt: str = ""
    """Why its mean may flatter it. Such a side is never called the best."""

    @property
    def mean(self) -> float:
        return fmean(self.values.values())


@dataclass(frozen=True)
class Verdict:
    text: str
    warning: str = ""
    best: tuple[Side, ...] = ()
    mark: str = ""
    """The word for the best sides in a table."""


def judge(sides: Sequence[Side], measure: Measure, first_stage: Sequence[int] | None = None) -> Verdict:
    """`first_stage` is that of a study that asked for a precision."""
    sign = measure.better or 1
    first, *others = ranked = sorted(sides, key=lambda side: -sign * side.mean)
    if not others:
        return _alone(first, measure, estimate(first.values, first_stage))
    best = tuple(side for side in ranked if side.mean == first.mean)
    if len(best) == len(ranked):
        return Verdict(f"All have the same {measure.words}, {measure.text(first.mean)}.", first.doubt)
    unsure = Verdict(
        _ranking(ranked, measure, estimate(first.values, first_stage)), "", best, "highest" if sign > 0 else "lowest"
    )
    shared = [first.values.keys() & other.values.keys() for other in others]
    leads = [
        estimate({seed: sign * (first.values[seed] - other.values[seed]) for seed in seeds}, first_stage)
        for other, seeds in zip(others, shared, strict=True)
    ]
    if first.doubt or not leads[0].has_interval:
        return replace(unsure, warning=first.doubt or _too_few(sides, len(shared[0])))
    low, high = leads[0].interval(ANY)
    gap = "the gap" + " between the first two" * (len(others) > 1)
    words = f"{unsure.text} Over {len(shared[0])} paired seeds, {gap} has a "
    words += f"95% interval of {measure.number(low)} to {measure.gap(high)}"
    if all(lead.has_interval and lead.mean > lead.half_width for lead in leads):
        return Verdict(f"{words}, so it is unlikely to be chance.", "", best, "best" if measure.better else unsure.mark)
    words += ", so the two are too close to tell apart." if low <= 0 else ", but not every other gap is as sure."
    counts = [len(seeds if first_stage is None else seeds & set(first_stage)) for seeds in shared]
    clear = sum(_is_clear(lead, count, len(sides)) for lead, count in zip(leads, counts, strict=True))
    more = f" The first is clearly {'above' if sign > 0 else 'below'} {clear:,} of the {len(others):,} others."
    return replace(unsure, text=words + more * (clear > 0))


def _ranking(ranked: Sequence[Side], measure: Measure, found: Estimate) -> str:
    first, second, last, text = ranked[0], ranked[1], ranked[-1], measure.text
    top, bottom, side = ("lowest", "highest", "below") if measure.better < 0 else ("highest", "lowest", "above")
    spread = f" ± {measure.gap(found.half_width)}" if found.has_interval else ""
    words = f"The {top} {_averaged(first, measure)} is {text(first.mean)}{spread}, for {first.name}"
    if first.mean == second.mean:
        words += f" and equally for {second.name}"
    else:
        words += f": {measure.gap(abs(first.mean - second.mean))} {side} {second.name} ({text(second.mean)})"
    return f"{words}." + f" The {bottom} is {text(last.mean)}, for {last.name}." * (last is not second)


def _averaged(side: Side, measure: Measure) -> str:
    return "mean " * (len(side.values) > 1 and not measure.words.startswith("mean ")) + measure.words


def _too_few(sides: Sequence[Side], shared: int) -> str:
    if all(len(side.values) == 1 for side in sides):
        why = "Each side is one seed"
    else:
        why = f"The two leading sides share {('no seed', 'only one seed', f'only {shared} seeds')[min(shared, 2)]}"
    return f"{why}, so the difference may be chance. It takes {MIN_SEEDS} shared seeds or more to tell."


def _is_clear(lead: Estimate, seeds: int, sides: int) -> bool:
    """The best and the worst of many sides differ by chance alone, so this allows for every pair (Bonferroni)."""
    wider = stdtrit(seeds - 1, 1 - 0.025 / math.comb(sides, 2)) / stdtrit(seeds - 1, 0.975)
    return lead.has_interval and bool(lead.mean > wider * lead.half_width)


def _alone(side: Side, measure: Measure, found: Estimate) -> Verdict:
    words, seeds = f"The {_averaged(side, measure)} is {measure.text(side.mean)} for {side.name}", len(side.values)
    if found.has_interval:
        words += f", give or take {measure.gap(found.half_width)} (the 95% interval of the mean over {seeds} seeds)."
        return Verdict(words, side.doubt)
    few = "one seed" if seeds == 1 else f"the mean of {seeds} seeds"
    words += f", from {' and '.join(map(measure.text, side.values.values()))}" * (seeds > 1)
    return Verdict(f"{words}.", side.doubt or f"This is {few}, which is too few to tell how sure it is.")
