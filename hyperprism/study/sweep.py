"""A study, from its file to its tables."""

import contextlib
import importlib.util
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bridge.support.errors import InputError
from bridge.support.files import write_text
from hyperprism.config.objects import Objects
from hyperprism.config.trust import Untrusted
from hyperprism.runs import resources
from hyperprism.scenario import admitted, layers_of
from hyperprism.study import definition as definitions
from hyperprism.study import folder as folders
from hyperprism.study import tuning
from hyperprism.study.definition import Definition, from_keys, read
from hyperprism.study.design import Design, design
from hyperprism.study.jobs import Executor
from hyperprism.study.local import LocalExecutor
from hyperprism.study.pending import PendingWork, Task, pending_work
from hyperprism.study.progress import StudyDisplay
from hyperprism.study.snapshot import Snapshot
from learner.planning import memory_needed
from ns3_scenarios.bindings.installation import installation

if TYPE_CHECKING:
    from hyperprism.study.results import Study


def sweep(name: str, out: Path | None, workers: int | None, ray: str | None, dry_run: bool) -> bool:
    """`hyperprism sweep`: print the results or only the preview, and return whether all runs completed."""
    from hyperprism.study import console

    with _prepared(definitions.read(name), out, workers, ray, dry_run) as (planned, trials, folder, size):
        if dry_run:
            first, place = (trials, folder / folders.TUNING) if trials else (planned, folder)
            print("\n".join(console.preview(pending_work(first, place), size, first)))
            if trials:
                print(f"These runs tune on validation data. The study's own {len(planned.runs):,} follow.")
            return True
        study, done = _carry_out(planned, trials, folder, size, workers, ray)
    print("\n".join(console.results(study, done)))
    return bool((study.runs["status"] == "complete").all())


def complete(
    given: str | os.PathLike[str] | Mapping[str, Any], out: Path | None, workers: int | None, ray: str | None
) -> "Study":
    """`hyperprism.sweep`: print only the progress and the warnings."""
    from hyperprism.study import console

    with contextlib.ExitStack() as stack:
        if isinstance(given, Mapping):
            folders.check(out := _folder(out, "study"))
            definition = from_keys(stack.enter_context(Objects(out)).replaced(given))
        else:
            definition = read(os.fspath(given))
        study, _ = _carry_out(*stack.enter_context(_prepared(definition, out, workers, ray, False)), workers, ray)
    for line in [*(f"Warning: {notice}" for notice in console.notices(study)), *console.unfinished(study)]:
        print(line, file=sys.stderr)
    return study


@contextlib.contextmanager
def _prepared(
    definition: Definition, out: Path | None, workers: int | None, ray: str | None, dry_run: bool
) -> Iterator[tuple[Design, Design | None, Path, int]]:
    """Check all that can be checked beforehand. Gives the runs, the tuning's, the folder and the local workers."""
    folders.check(folder := _folder(out, definition.file.stem))
    with tempfile.TemporaryDirectory(prefix="hyperprism-inputs-") as copies:
        planned = design(definition, Snapshot(Path(copies).resolve()), dry_run)
        trials = tuning.trials(planned, dry_run) if definition.tune else None
        size = _local_workers(trials or planned, workers)
        work = pending_work(trials, folder / folders.TUNING) if trials else pending_work(planned, folder)
        for notice in planned.notices + work.notices + _load_warnings(work):
            print(f"Warning: {notice}", file=sys.stderr)
        for task in work.missing if ray is None else ():
            resources.check_memory(task.scenario, task.devices) if task.learn else installation()
        yield planned, trials, folder, size


def _folder(out: Path | None, name: str) -> Path:
    return (out or Path("results", folders.slug(name) or "study")).absolute()


def _load_warnings(work: PendingWork) -> list[str]:
    """Of the runs to do whose models cannot cross. A run would say so only at the end of the sweep."""
    from ns3_scenarios.sources.simulated import estimate

    to_do = {f"runs/{task.folder.name}": task.scenario for task in work.missing if task.learn}
    points = {entry.point: entry for entry in work.manifest.runs if entry.folder in to_do}
    found: dict[str, str] = {}
    for entry in {entry.history: entry for entry in points.values()}.values():
        if (scenario := to_do[entry.folder]).network.source.simulated:
            where = ", ".join(f"{name} = {entry.values[name]}" for name in work.manifest.varied)
            for warning in estimate(scenario, plan := scenario.plan()).warnings(scenario, plan.closed_loop):
                found.setdefault(warning, f"With {where}: {warning}" if where else warning)
    return list(found.values())


def _carry_out(
    planned: Design, trials: Design | None, folder: Path, size: int, workers: int | None, ray: str | None
) -> tuple["Study", list[Task]]:
    """Run what the study's folder lacks, and write its tables and figures. Gives the tasks that were taken on too."""
    from hyperprism.report import page
    from hyperprism.study import tables
    from hyperprism.study.precision import wanted_seeds
    from hyperprism.study.report import publish
    from hyperprism.study.results import Study

    remote = ray is not None and (trials or planned.definition.precision or pending_work(planned, folder).missing)
    executor = _ray_executor(ray, workers) if ray is not None and remote else LocalExecutor(size)

    def stage(runs: Design, folder: Path) -> list[Task]:
        # Look at the folder again, now that it is locked and no other sweep can change it.
        work = pending_work(runs, folder)
        _admit_histories(work)
        work.manifest.write(folder)
        write_text(folder / "study.toml", runs.definition.text)
        _work(runs, work, folder, executor, None if ray else resources.workers(workers))
        return work.missing

    with contextlib.closing(executor), folders.claim(folder):
        done = []
        if trials:
            (place := folder / folders.TUNING).mkdir(exist_ok=True)
            done += stage(trials, place)
            tables.write(tried := Study(place))
            known, planned = planned.notices, tuning.tuned(planned, trials, tried.summary.to_dict("records"))
            for notice in planned.notices + pending_work(planned, folder).notices:
                if notice not in known:
                    print(f"Warning: {notice}", file=sys.stderr)
        done += stage(planned, folder)
        if planned.definition.precision:
            done += stage(planned.extended(wanted_seeds(Study(folder))), folder)
        publish(study := Study(folder), folder / page.NAME)
    return study, done


def _admit_histories(work: PendingWork) -> None:
    """A history is resumed and replayed with the code that it holds. Other faults fail only the runs that need it."""
    for history in {task.history if task.learn else task.folder for task in work.missing}:
        try:
            admitted(layers_of(history / "scenario.toml", stored=True) if history else [])
        except Untrusted:
            raise
        except InputError:
            continue


def _local_workers(planned: Design, wanted: int | None) -> int:
    """By default one for each core, or fewer if the largest run would not fit in memory that many times."""
    if wanted is not None:
        return resources.workers(wanted)
    needed = max(memory_needed(run.scenario, run.devices) for run in planned.runs)
    return max(1, min(resources.workers(None), resources.memory() // needed))


def _ray_executor(address: str, limit: int | None) -> Executor:
    if importlib.util.find_spec("ray") is None:
        raise InputError('--ray needs Ray. In the repository, run: pip install -c requirements.lock -e ".[cluster]"')
    from hyperprism.study.cluster import RayExecutor

    return RayExecutor(address, limit)


def shared_cores(tasks: list[Task], cores: int, at_once: int) -> dict[Path, int]:
    """The cores of each task. Tasks start in waves, and a last wave that is not full still uses all cores."""
    shares: dict[Path, int] = {}
    for learn in (False, True):
        alike = [task.folder for task in tasks if task.learn == learn]
        for start in range(0, len(alike), at_once):
            wave = alike[start : start + at_once]
            shares |= dict.fromkeys(wave, max(1, cores // len(wave)))
    return shares


def _work(planned: Design, work: PendingWork, folder: Path, executor: Executor, cores: int | None) -> None:
    waiting = {task.folder: task for task in work.missing}
    running: dict[Path, Task] = {}
    shares = shared_cores(work.missing, cores or 1, executor.room() if cores else 1)

    def end(task: Task, error: str | None) -> None:
        display.ended(task, error is not None)
        if error and task.learn:
            for entry in work.manifest.runs:
                entry.error = error if folder / entry.folder == task.folder else entry.error
        for other in [other for other in waiting.values() if error and other.history == task.folder]:
            end(waiting.pop(other.folder), f"Its delivery trace failed: {error}")

    with StudyDisplay(work.missing) as display:
        while waiting or running:
            ready = [task for task in waiting.values() if task.history not in waiting and task.history not in running]
            for task in ready[: max(0, executor.room() - len(running))]:
                running[task.folder] = waiting.pop(task.folder)
                executor.start(task.job(planned, shares[task.folder]))
            display.show(len(running))
            for place, error in executor.collect(1.0):
                end(running.pop(place), error := error and planned.snapshot.with_originals(error))
                if error:
                    display.say(f"Failed: {place.relative_to(folder)}: {error}")
                    work.manifest.write(folder)
