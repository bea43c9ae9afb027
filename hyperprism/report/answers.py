"""The words with which the page of one run, or of several, opens."""

from collections.abc import Sequence
from dataclasses import replace

from hyperprism.analysis import measures
from hyperprism.analysis.labels import algorithm_label, choice_label, setting_words
from hyperprism.analysis.notices import remedy
from hyperprism.analysis.results import Run
from hyperprism.analysis.scores import scores_of
from hyperprism.analysis.summary import attackers, has_server, headcount, links
from hyperprism.report.page import counted, listed
from hyperprism.report.settings import RunSettings, shown, varied
from hyperprism.report.verdict import Side, Verdict, judge

MAX_NAME = 60


def sentence(run: Run) -> str:
    summary, settings, done = run.summary, run.settings, len(run.metrics)
    link, score = links(run), scores_of(summary)[0]
    where = f"{headcount(settings)}{attackers(run)}{',' * bool(attackers(run))} over {link}"
    if (in_time := summary.get("updates_in_time")) is not None:
        where += f", and {in_time:.0%} of the updates in time"
        computed = link.startswith(("802.11", "a contact")) and settings["server"]["routing"] == "computed"
        where += " on computed routes (idealised)" * computed
    elif not has_server(run) and not (density := run.metrics["density"].dropna()).empty:
        where += f", at a measured density of {density.mean():.{2 + (density.mean() < 0.1)}f}"
    who = (
        f"{algorithm_label(summary['algorithm'])} on {summary['dataset']}"
        if summary["algorithm"]
        else "The network alone"
    )
    so_far = f"{done:,} of {counted(settings['rounds'], 'round')}"
    if summary["status"] == "diverged":
        outcome = f"diverged in round {summary['diverged_at']:,}"
    elif summary["status"] != "complete":
        outcome = {"failed": "failed after", "running": "has so far done"}.get(
            summary["status"], "was interrupted after"
        )
        outcome += f" {so_far}"
    elif (final := summary[f"final_{score.name}"]) is None:
        outcome = f"ran for {counted(done, 'round')}"
    else:
        outcome = f"{score.text(final)} {score.label}"
        if not score.percent:
            outcome = f"{'an' if score.plain == score.name else 'a'} {score.label} of {score.text(final)}"
        outcome = f"reached {outcome} after {counted(done, 'round')}"
    return f"{who} {outcome}, with {where}."


def trouble(run: Run) -> list[str]:
    """Why the run has no result, if it has none, and its own warnings."""
    summary, found = run.summary, []
    if summary["status"] == "diverged":
        found = [f"The models' numbers grew without bound, so the run has no final result. {remedy(run)}"]
    elif summary["status"] != "complete":
        found = ["The run did not finish, so it has no final result. The page shows the rounds that it completed."]
        found += [f"The error was: {summary['error']}"] if summary.get("error") else []
    return [*found, *summary.get("notices", [])]


def of_run(run: Run, settings: RunSettings) -> Verdict:
    base, changed = settings.changes
    words = (
        f"It differs from the built-in scenario {base} in {_in_words(list(changed))}."
        if changed
        else f"It is the built-in scenario {base}."
    )
    words += " This is one seed, and another would give different numbers." * (run.summary["status"] == "complete")
    return Verdict(f"{sentence(run)} {words}")


def of_comparison(
    runs: Sequence[Run], settings: Sequence[RunSettings], names: Sequence[str]
) -> tuple[Verdict, list[int]]:
    """The verdict, and the places of the runs on its best side."""
    differing = varied(settings)
    opening = f"These {len(runs)} runs " + (
        f"differ in {_in_words(differing)}." if differing else "have the same settings."
    )
    complete = [place for place, run in enumerate(runs) if run.summary["status"] == "complete"]
    if unfinished := [names[place] for place in range(len(runs)) if place not in complete]:
        opening += f" Runs that did not complete are not ranked: {listed(unfinished, most=4)}."
    if not complete:
        return Verdict(opening), []
    if not (measured := _common_measure([runs[place] for place in complete])):
        return Verdict(f"{opening} The results are of different data or of different kinds, so none is ranked."), []
    result, measure = measured
    causes = [name for name in differing if name != "seed"]
    groups: dict[str, list[int]] = {}
    for place in complete:
        key = repr([settings[place].used.get(name) for name in causes])
        # A seed that is there twice is no further evidence, so such a run stands alone.
        repeated = any(settings[other]["seed"] == settings[place]["seed"] for other in groups.get(key, []))
        groups.setdefault(str(place) if repeated else key, []).append(place)
    sides = [
        Side(
            _side_name(settings[places[0]], causes) or listed([names[place] for place in places], most=2),
            {settings[place]["seed"]: runs[place].summary[result] for place in places},
        )
        for places in groups.values()
    ]
    verdict = judge(sides, measure)
    best = [
        place for side, places in zip(sides, groups.values(), strict=True) for place in places if side in verdict.best
    ]
    return replace(verdict, text=f"{opening} {verdict.text}"), best


def _common_measure(runs: Sequence[Run]) -> tuple[str, measures.Measure] | None:
    """The key in summary.json by which the runs can be ranked."""
    tasks = {
        (run.summary["dataset"], scores_of(run.summary)[0], repr(run.settings["data"].get("target") or []))
        for run in runs
    }
    if len(tasks) > 1:
        return None
    ((dataset, score, _),) = tasks
    served = all("updates" in run.metrics for run in runs)
    key = f"final_{score.name}" if dataset else "updates_in_time" if served else "mean_density"
    if any(run.summary.get(key) is None for run in runs):
        return None
    return key, measures.describe(key, [score.name]).resolving(min(run.summary[key] for run in runs), 4)


def names_by_difference(settings: Sequence[RunSettings]) -> list[str] | None:
    """A name for each run from the settings that differ, unless those are too many or do not tell the runs apart."""
    causes = [name for name in varied(settings) if name != "seed"]
    if not all(names := [_side_name(own, causes) for own in settings]) and causes:
        return None
    if len({own["seed"] for own in settings}) > 1:
        names = [f"{name}, " * bool(name) + f"seed {own['seed']}" for name, own in zip(names, settings, strict=True)]
    return names if len(set(names)) == len(names) else None


def _side_name(settings: RunSettings, causes: Sequence[str]) -> str:
    """Its values of the varied settings, or nothing if those would be too long for a name."""
    values = {name: settings.used.get(name) for name in causes}
    words = [
        " ".join([setting_words(name)[0], shown(name, value), setting_words(name)[1]]).strip()
        if value is None or isinstance(value, list)
        else choice_label(name, value)
        for name, value in values.items()
    ]
    return name if len(name := " with ".join(words)) <= MAX_NAME and len(words) <= 2 else ""


def _in_words(settings: Sequence[str]) -> str:
    return listed([setting_words(name)[0] for name in settings], most=4) + " settings" * (len(settings) > 4)
