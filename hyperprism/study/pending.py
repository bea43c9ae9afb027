"""Which of a study's runs and delivery traces its folder still lacks."""

import contextlib
import dataclasses
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from bridge.support.errors import InputError
from hyperprism.config.resolved import Scenario
from hyperprism.report.page import counted
from hyperprism.runs import estimate
from hyperprism.storage import migration
from hyperprism.storage.folder import FINAL, read_summary
from hyperprism.storage.migration import open_recording
from hyperprism.study.design import Design, PlannedRun
from hyperprism.study.folder import ListedRun, Manifest, RunFolders, read_manifest
from hyperprism.study.jobs import StudyJob
from learner.planning import memory_needed


@dataclass(frozen=True)
class Task:
    folder: Path
    scenario: Scenario
    devices: int
    learn: bool
    history: Path | None

    @cached_property
    def seconds(self) -> float:
        """An estimate of the time that it takes on one core."""
        return (estimate.of_run if self.learn else estimate.of_history)(self.scenario, self.devices)

    @property
    def memory(self) -> int:
        """An estimate of the memory that it needs, in bytes."""
        return memory_needed(self.scenario, self.devices) if self.learn else estimate.HISTORY_BYTES

    def job(self, design: Design, cores: int) -> StudyJob:
        settings = self.scenario.stored()
        return StudyJob(self.folder, settings, self.learn, self.memory, design.code, self.history, cores)


@dataclass(frozen=True)
class PendingWork:
    manifest: Manifest
    histories: dict[Path, list[PlannedRun]]
    """Every history that ns-3 makes, with the runs that share it."""
    missing: list[Task]
    """The tasks to do, seed by seed so that an interrupted study has whole seeds. A history precedes its runs."""
    finished: list[Task]
    notices: list[str]

    @property
    def pace(self) -> float:
        """The time that the finished tasks took, divided by their estimated time. It is 1 if none has finished."""
        took = sum(summary_of(task.folder)["wall_seconds"]["total"] for task in self.finished)
        return took / sum(task.seconds for task in self.finished) if self.finished else 1.0


def pending_work(design: Design, folder: Path) -> PendingWork:
    definition = design.definition
    runs, history_folders = RunFolders(folder / "runs"), RunFolders(folder / "histories")
    sharing: dict[str, list[PlannedRun]] = defaultdict(list)
    for run in design.runs:
        sharing[run.history].append(run)

    def words(members: list[PlannedRun]) -> str:
        common = (name for name in definition.axes if len({member.values[name] for member in members}) == 1)
        return " ".join(str(members[0].values[name]) for name in common)

    places = {run.key: runs.place(run.key, words([run]), run.scenario.seed) for run in design.runs}
    older = migration.study_runs(folder / "runs")
    kept = {run.key: older[run.migrated_key] for run in design.runs if run.migrated_key in older}
    kept = {key: found for key, found in kept.items() if not places[key].exists()}
    places |= kept
    histories: dict[Path, list[PlannedRun]] = {}
    missing: list[Task] = []
    finished: list[Task] = []
    used = {run.scenario.seed for run in design.runs}
    seeds = [seed for seed in definition.seeds + definition.further_seeds if seed in used]
    for key, members in sorted(sharing.items(), key=lambda each: seeds.index(each[1][0].scenario.seed)):
        longest = max((member.scenario for member in members), key=lambda scenario: scenario.rounds)
        recordable = longest.network.source.simulated and not longest.learner_decides_radio
        history = history_folders.place(key, words(members), longest.seed) if recordable else None
        distinct = {member.key: member.scenario for member in members}
        tasks = [Task(places[own], each, members[0].devices, True, history) for own, each in distinct.items()]
        wanted = [task for task in tasks if summary_of(task.folder).get("status") not in FINAL]
        finished += [task for task in tasks if task not in wanted]
        if history:
            histories[history] = members
            made = summary_of(history)
            task = Task(history, longest, members[0].devices, False, None)
            if made.get("status") == "complete" and made["rounds"] >= longest.rounds:
                finished.append(task)
            elif wanted:
                whole = longest.model_copy(update={"rounds": max(longest.rounds, _rounds_begun(history))})
                missing.append(dataclasses.replace(task, scenario=whole))
        missing += wanted

    entries = [
        ListedRun(
            point=run.point,
            values=run.values,
            seed=run.scenario.seed,
            history=run.history,
            folder=f"runs/{places[run.key].name}",
            command=run.command,
        )
        for run in design.runs
    ]
    manifest = Manifest(
        name=definition.file.stem,
        scenario=definition.scenario,
        seeds=seeds,
        precision=definition.precision,
        first_stage=definition.seeds if definition.precision else None,
        metrics=design.metrics,
        targets=design.targets,
        speed_up_over=definition.speed_up_over,
        measure=design.measure,
        varied={name: [value for value, _ in values] for name, values in definition.axes.items()},
        figures=definition.figures,
        table=definition.table,
        notices=design.notices,
        code=design.code,
        tuned=list(design.tuned),
        tuning_seeds=definition.tuning_seeds,
        runs=entries,
    )
    notices = [
        f"{counted(len(kept), 'run')} of an earlier release will be kept, as no correction concerns them."
    ] * bool(kept)
    return PendingWork(manifest, histories, missing, finished, notices + _redone(folder, manifest, missing))


def _corrections(folder: Path) -> list[str]:
    try:
        return migration.open_run(folder).corrections
    except InputError as error:
        return [str(error)]


def _redone(folder: Path, manifest: Manifest, missing: list[Task]) -> list[str]:
    """Why runs that the study already had are done again."""
    try:
        earlier = read_manifest(folder)
    except InputError:
        return []
    wanted = {task.folder for task in missing}
    again = [(each.values, each.seed) for each in manifest.runs if folder / each.folder in wanted]
    had = [folder / each.folder for each in earlier.runs if (each.values, each.seed) in again]
    if not (had := [each for each in had if summary_of(each).get("status") in FINAL]):
        return []
    reasons = {reason for each in had for reason in _corrections(each)} or {
        "Their settings, files or data have changed."
        if earlier.code == manifest.code
        else "The testbed's code has changed, and their settings, files or data may have."
    }
    return [
        f"{counted(len(had), 'finished run')} will be done again, and the old folders stay. {' '.join(sorted(reasons))}"
    ]


def summary_of(folder: Path) -> dict[str, Any]:
    """A run's summary.json, or an empty dict if the run has not begun."""
    with contextlib.suppress(InputError):
        return read_summary(folder)
    return {}


def _rounds_begun(folder: Path) -> int:
    """How many rounds a history already has. One that a longer study left unfinished is never shortened."""
    return open_recording(folder).tables["messages"].rounds
