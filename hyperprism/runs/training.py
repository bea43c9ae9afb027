"""The learner's part of a run. Importing this module loads torch."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray

from bridge.contract.recording import Recording
from bridge.contract.report import Report, Roster, table
from bridge.contract.rows import Rows
from bridge.contract.steps import Course
from bridge.support import plugins
from bridge.support.errors import InputError
from bridge.support.files import replacing
from bridge.zeromq.client import Client
from hyperprism.analysis.sampling import DOUBT
from hyperprism.config.resolved import Scenario
from hyperprism.storage import checkpoints, migration
from hyperprism.storage.columns import ALL_COLUMNS, MERGES, SEGMENT, STANDARD_ERRORS, metric_names
from learner.data import loading
from learner.defaults import is_deep_builtin, normalised_when_trained
from learner.models.saved import to_save
from learner.planning import cycle_steps
from learner.rounds.agents import AgentLearner
from learner.rounds.closed_loop import ProtocolLearner
from learner.rounds.evaluation import Scores, Snapshot
from learner.rounds.learner import Learner
from learner.rounds.workload import Workload, choose_backend
from learner.threads import Threads

UNKNOWN_SCALING = (
    "learning.weights does not say how its inputs were scaled, so the images are not normalised. Set data.normalise to "
    "what it was trained with."
)
Show = Callable[[str, float], None]
"""It is told what the learner is doing, and the share of that which is done."""


@dataclass(frozen=True)
class TrainedRound:
    """One round, before it is scored."""

    used: Rows
    finite: bool
    snapshot: Snapshot
    columns: list[str]
    """Those that a protocol has recorded so far."""


@dataclass(frozen=True)
class ScoredRound:
    """One round's results."""

    metrics: dict[str, Any]
    of_devices: dict[str, NDArray[np.float64]]
    merges: pa.Table


@contextlib.contextmanager
def repeatable_torch() -> Iterator[None]:
    """Use one thread, because torch's sums depend on the number of threads. The caller's settings are restored."""
    threads, dtype = torch.get_num_threads(), torch.get_default_dtype()
    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float32)
    try:
        with torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)
        torch.set_default_dtype(dtype)


def make_learner(scenario: Scenario, workload: Workload, roster: Roster) -> Learner | ProtocolLearner:
    if scenario.plan().closed_loop:
        return ProtocolLearner(scenario, workload, roster)
    return Learner(scenario, workload, roster.facts.period, scenario.schedule.oldest, scenario.transport)


def own_columns(names: list[str], taken: list[str], source: str) -> list[str]:
    for name in names:
        if name in taken or not str(name).isidentifier():
            why = (
                f"It is one of ours. Choose another name, such as own_{name}."
                if name in taken
                else "Use letters, digits and underscores."
            )
            raise InputError(f"{source}: {name!r} cannot name a column of metrics.csv. {why}")
    return names


class Training:
    def __init__(self, scenario: Scenario, threads: Threads | None = None) -> None:
        """Load the data, which needs nothing from the network yet."""
        self._scenario, self._threads = scenario, threads or Threads()
        backend = choose_backend(scenario.learning.backend)
        self.dataset, self.notices = loading.load(scenario.data, scenario.learning)
        if (file := scenario.learning.weights) and is_deep_builtin(scenario) and not scenario.data.normalise:
            told = "data.normalise" not in scenario.stored()["derived"] or normalised_when_trained(Path(file)) is False
            self.notices += [UNKNOWN_SCALING] * (not told and self.dataset.train_images.ndim == 4)
        self._of_data = self.notices
        self.metrics = scenario.metrics(self.dataset.regression)
        own_columns(
            self.metrics[1:],
            [*ALL_COLUMNS, "device", "bytes_received", "samples_held", "rmse_std", *STANDARD_ERRORS],
            "evaluation.metrics",
        )
        self.settled = {"learning.backend": backend, "data.dataset": self.dataset.name, "data.fallback": None}
        self.seconds = {"training": 0.0, "scoring": 0.0}
        self._to_score = 0
        """While a round is scored in full, how many predictions that takes."""

    def set_up(
        self,
        roster: Roster,
        pulse: Callable[[], None],
        show: Show = lambda *_: None,
        make: Callable[[Scenario, Workload, Roster], Learner | ProtocolLearner] = make_learner,
    ) -> None:
        """Split the data and build the models, once the roster has said which devices there are."""
        scenario, self._show = self._scenario, show

        def working() -> None:
            self._threads.check()
            pulse()
            self._report_progress()

        with self._blaming():
            self._workload = workload = Workload(scenario, self.dataset, roster, working, threads=self._threads)
            self._learner = make(scenario, workload, roster)
        self.notices = self._of_data + workload.notices
        self.sliced = bool(workload.scorer.slice)
        self.scores = self.metrics + ["accuracy_se"] * self.sliced + ["samples_held"] * bool(workload.arrivals)
        """The learner's columns of `device_metrics`."""
        self._round_steps = cycle_steps(scenario, int(workload.has_data.sum()), int(workload.sizes.sum()))

    def begin_episode(self, scenario: Scenario, roster: Roster, pulse: Callable[[], None]) -> AgentLearner:
        """Start afresh on the same data. The scenario may have another seed."""
        self._scenario = scenario
        self.set_up(roster, pulse, make=AgentLearner)
        return cast(AgentLearner, self._learner)

    def first_score(self, present: list[int]) -> float:
        """The main one before any training, or NaN if nobody is there. If all start alike, one stands for all."""
        workload = self._workload
        alike = not (workload.first_models.stride(0) or self._scenario.learning.shared)
        devices = np.flatnonzero(workload.scored)[:1] if alike else np.array(present, int)
        return self._score(Snapshot(self._learner, devices.astype(np.int32)), True).means.get(self.metrics[0], math.nan)

    def _report_progress(self) -> None:
        model = self._workload.model
        if self._to_score:
            self._show("scoring", model.samples_scored / self._to_score)
        else:
            self._show("training", model.gradients_taken / max(1.0, self._round_steps))

    @property
    def untrained(self) -> list[int]:
        """The devices that never train: free riders, and those without samples."""
        workload = self._workload
        return list(np.flatnonzero(~workload.has_data | workload.attackers.free_riders).tolist())

    def last_notices(self) -> list[str]:
        return self._learner.notices() if isinstance(self._learner, ProtocolLearner) else []

    def facts(self) -> dict[str, Any]:
        """What summary.json says of the data, the attackers and the steered devices, if there is anything to say."""
        data = self.dataset
        form = {"shape": data.train_images.shape[1:], "outputs": data.classes, "whole": data.integers}
        if data.input_scaling and "input_means" not in data.columns:
            form["means"], form["deviations"] = (each.ravel().tolist() for each in data.input_scaling)
        facts = {"inputs": form, "columns": data.columns, "attackers": int(self._workload.attackers.mask.sum())}
        commands = self._learner.controls.state.commands if isinstance(self._learner, ProtocolLearner) else []
        facts["steered"] = sorted({each.device for each in commands if isinstance(each, Course)})
        return {name: value for name, value in facts.items() if value}

    def reports(self, client: Client, recording: Recording, done: int, last: int) -> Iterator[Report]:
        """Those after round `done`. A protocol's come only as its handlers run."""
        if not isinstance(self._learner, ProtocolLearner):
            yield from client.reports(last)
            return
        started, client.meanwhile = time.perf_counter(), self._learner.work_ahead
        with self._blaming():
            for report in self._learner.reports(client.step, done, last, recording.report):
                self.seconds["training"] += time.perf_counter() - started - report.seconds
                yield report
                started = time.perf_counter()

    def _blaming(self) -> contextlib.AbstractContextManager[None]:
        return plugins.blaming(*self._scenario.plugins())

    def columns(self) -> list[str]:
        with self._blaming():
            names = list(self._learner.metrics())
        return own_columns(names, metric_names(self.scores, True, True, True, True), self._scenario.learning.algorithm)

    def described(self, devices: pa.Table) -> pa.Table:
        """The table of devices, with columns added for each device's data, and for the attackers if there are any."""
        workload = self._workload
        added: dict[str, Any] = {"owner": [owner or "" for owner in workload.owners]} if workload.owners else {}
        added |= {"attacker": workload.attackers.mask} if self._scenario.attack.share else {}
        added |= {"samples": workload.sizes, **{f"label_{n}": c for n, c in enumerate(workload.label_counts.T)}}
        for name, values in added.items():
            devices = devices.append_column(name, pa.array(values))
        return devices

    def advance(self, report: Report) -> TrainedRound:
        started = time.perf_counter()
        with self._blaming():
            used = self._learner.advance(report)
            self._workload.note_batteries(report)
            models, attackers = self._learner.models, self._workload.attackers.mask
            finite = bool(torch.stack([models.amin(1), models.amax(1)])[:, ~attackers].isfinite().all())
            self._workload.model.gradients_taken = 0
            columns = self.columns() if isinstance(self._learner, ProtocolLearner) else []
            trained = TrainedRound(used, finite, Snapshot(self._learner, report["presence"]["device"]), columns)
        self.seconds["training"] += time.perf_counter() - started
        return trained

    def score(self, trained: TrainedRound, number: int, last: bool = False) -> ScoredRound | None:
        """Score a round, or return None if the models have diverged. It may run during the next `advance`."""
        # OpenMP and MKL keep a separate thread count for each calling thread, so it must be set here too.
        torch.set_num_threads(1)
        scores = self._of_round(trained.snapshot, number, last)
        if not (scores.finite and trained.finite):
            return None
        used = trained.used
        ages = used["time"] - used["created_at"]
        layout = MERGES.append(SEGMENT) if self._scenario.segments > 1 else MERGES
        merges = table(layout, used | {"round": number, "device": used["receiver"]})
        staleness = {"staleness_mean": float(ages.mean())} if len(ages) else {}
        return ScoredRound(scores.means | staleness, scores.of_devices, merges)

    def rescore(self, report: Report, last: bool) -> Scores:
        """The scores of the current models, over the devices that are present in this report."""
        return self._of_round(Snapshot(self._learner, report["presence"]["device"]), report.round, last)

    def means(self, report: Report) -> dict[str, float]:
        """Like `rescore`, but in full whatever the round."""
        return self._score(Snapshot(self._learner, report["presence"]["device"]), True).means

    def _of_round(self, snapshot: Snapshot, number: int, last: bool) -> Scores:
        evaluation = self._scenario.evaluation
        if self.sliced and not last:
            scores = self._score(snapshot, True, number)
            # A run must not stop, or go on, by the luck of its slices.
            hoped = scores.means.get("accuracy", 0) + DOUBT * scores.means.get("accuracy_se", 0)
            if not (evaluation.stop_at and hoped >= evaluation.stop_at):
                return scores
        return self._score(snapshot, number % (evaluation.every or 1) == 0)

    def _score(self, snapshot: Snapshot, on_test_set: bool, sliced_in: int | None = None) -> Scores:
        started = time.perf_counter()
        self._workload.model.samples_scored = 0
        self._to_score = snapshot.samples if on_test_set and sliced_in is None else 0
        with self._blaming():
            scores = snapshot.scores(on_test_set, sliced_in)
        self._to_score = 0
        self.seconds["scoring"] += time.perf_counter() - started
        return scores

    def save_checkpoint(self, folder: Path, number: int) -> None:
        earlier = checkpoints.checkpoints(folder)
        _save({"format": checkpoints.FORMAT, **self._learner.save()}, checkpoints.checkpoint_file(folder, number))
        for other in earlier.keys() - {number}:
            earlier[other].unlink()

    def restore(self, folder: Path, number: int) -> None:
        file = checkpoints.checkpoint_file(folder, number)
        saved = migration.checkpoint(torch.load(file, map_location=self._workload.backend, weights_only=True))
        if saved.get("format") != checkpoints.FORMAT:
            raise InputError(f"{file} has format {saved.get('format')}; this version reads {checkpoints.FORMAT}.")
        self._learner.restore(saved)

    def save_models(self, folder: Path) -> None:
        _save(to_save(self._workload.model, self._learner.models.cpu()), folder / "models.pt")


def _save(content: object, file: Path) -> None:
    # Given a path, torch would write the temporary file's name into the archive, and equal runs would differ.
    with replacing(file, durable=True) as draft, draft.open("wb") as stream:
        try:
            torch.save(content, stream)
        except RuntimeError as error:
            # After a failed write torch still tries to finish the archive, and that error hides the reason.
            raise (error.__context__ if isinstance(error.__context__, OSError) else error) from None
