"""What a sweep prints: the preview of --dry-run, and the results and warnings at its end."""

import contextlib
import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import timedelta

from bridge.support.errors import InputError
from hyperprism.report.page import counted
from hyperprism.storage.folder import read_summary
from hyperprism.study import precision, tables
from hyperprism.study.design import Design
from hyperprism.study.folder import RunFolders
from hyperprism.study.pending import PendingWork, Task
from hyperprism.study.results import Study

MAX_ROWS, MAX_NOTICES = 60, 5


def preview(work: PendingWork, workers: int, planned: Design) -> Iterator[str]:
    manifest, missing = work.manifest, {task.folder.name for task in work.missing}
    yield "Runs:"
    for entry in manifest.runs:
        state = "to do" if entry.folder.removeprefix("runs/") in missing else "done "
        yield f"  {state}  trace {entry.history}  {_described(entry.values, list(manifest.varied), entry.seed)}"
    yield "Delivery traces:" if work.histories else "No run shares a delivery trace."
    for folder, runs in work.histories.items():
        common = [name for name in manifest.varied if len({run.values[name] for run in runs}) == 1]
        described = _described(runs[0].values, common, runs[0].scenario.seed)
        yield f"  {'to do' if folder.name in missing else 'done '}  trace {runs[0].history}  {described}"
    learned = sum(task.learn for task in work.missing)
    yield (
        f"{counted(len(manifest.runs), 'run')} and "
        f"{counted(len(work.histories), 'delivery trace')}; "
        f"{learned} and {len(work.missing) - learned} to do."
    )
    if seconds := [task.seconds for task in work.missing]:
        whole, shared = (
            timedelta(seconds=round(work.pace * sum(seconds) / n)) for n in (1, min(workers, len(seconds)))
        )
        yield f"Roughly {whole} of one core, or {shared} with {counted(workers, 'worker')}."
        if any(task.learn and task.scenario.evaluation.stop_at for task in work.missing):
            yield "That is the time for all rounds. A run that reaches evaluation.stop_at ends sooner."
        yield f"A worker needs up to {max(task.memory for task in work.missing) / 1e9:.1f} GB of memory."
    if further := sum(map(len, planned.further)):
        yield f"The precision may need up to {counted(further, 'further run')}."


def results(study: Study, done: list[Task]) -> Iterator[str]:
    if len(study.summary) <= MAX_ROWS:
        yield from tables.text(study)
    yield from (f"Warning: {notice}" for notice in notices(study))
    yield from unfinished(study)
    counts = ", ".join(f"{count} {status}" for status, count in Counter(study.runs["status"]).items())
    learned = sum(task.learn for task in done)
    simulated = counted(len(done) - learned, "delivery trace")
    yield f"Runs: {counts}. This call took on {counted(learned, 'run')} and {simulated}."
    yield f"Results: {study.folder}"


def unfinished(study: Study) -> Iterator[str]:
    """Each run that did not complete, with the reason and the command that repeats it."""
    for entry, row in zip(study._manifest.runs, study.runs.to_dict("records"), strict=True):
        if row["status"] != "complete":
            yield f"{row['status'].capitalize()}: {_described(entry.values, list(study.varied), entry.seed)}"
            if row["status"] == "diverged":
                yield f"  in round {row['diverged_at']:g}"
            elif isinstance(row["error"], str):
                yield from (f"  {line}" for line in row["error"].splitlines())
            yield f"  {entry.command}"


def notices(study: Study) -> Iterator[str]:
    """The warnings about the results, and the runs' own, which are not printed while a sweep is under way."""
    yield from precision.notices(study)
    if (study.runs["status"] == "complete").any() and not study._has(study.measure):
        yield f"No run has a value for {study.measure}."
    # Notices that differ only in their numbers are one, with a text for each run that has it.
    given: defaultdict[str, dict[int, str]] = defaultdict(dict)
    makers, summary_of = set(), functools.cache(read_summary)
    entries, folders = study._manifest.runs, RunFolders(study.folder / "histories")
    for place, entry in enumerate(entries):
        for folder in (folders.place(entry.history, "", entry.seed), study.folder / entry.folder):
            with contextlib.suppress(InputError):
                summary = summary_of(folder)
                makers.add(str((summary.get("commit"), summary.get("versions"))))
                # The area found for a target density is no warning, and each scenario.toml has it.
                for notice in (each for each in summary.get("notices", []) if not each.startswith("An area of")):
                    given[re.sub(r"\d[\d.,]*", "", notice)][place] = notice
    for _, texts in sorted(given.items(), key=lambda each: (-len(each[1]), each[0]))[:MAX_NOTICES]:
        values = [entries[place].values for place in texts]
        shared = [f"{name} = {value}" for name, value in values[0].items() if all(own[name] == value for own in values)]
        which = counted(len(texts), "run") + f" with {', '.join(shared)}" * bool(shared)
        yield f"{texts[min(texts)]} ({which}{', whose numbers differ' * (len(set(texts.values())) > 1)})"
    if len(given) > MAX_NOTICES:
        yield f"{len(given) - MAX_NOTICES} more notices are in the summary.json files."
    if len(makers) > 1:
        yield f"The runs were made by {len(makers)} different versions of the code. Each summary.json says by which."


def _described(values: Mapping[str, object], names: list[str], seed: int) -> str:
    return ", ".join([*(f"{name} = {values[name]}" for name in names), f"seed {seed}"])
