"""A run's rounds: each report is trained on, scored and written."""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from bridge.contract.report import Report, Roster
from bridge.zeromq.client import Client
from hyperprism.analysis.scores import scores_of
from hyperprism.config.resolved import Scenario
from hyperprism.runs.preparation import metric_columns
from hyperprism.runs.progress import Display
from hyperprism.runs.writer import FolderWriter
from hyperprism.storage import metrics
from hyperprism.storage.columns import STANDARD_ERRORS
from hyperprism.storage.summary_file import SummaryFile
from ns3_scenarios.energy import EnergyMeter

if TYPE_CHECKING:
    from hyperprism.runs.training import TrainedRound, Training

CHECKPOINT_SECONDS, MAX_CHECKPOINT_SECONDS = 5.0, 300.0
# Large checkpoints come less often, so that they take about this share of the time.
CHECKPOINT_SHARE = 0.03
SAMPLED = ("accuracy", "accuracy_std", "loss", *STANDARD_ERRORS)


def network_row(scenario: Scenario, report: Report, meter: EnergyMeter) -> dict[str, Any]:
    """The network's part of a round's metrics."""
    row = metrics.of_network(report, scenario.schedule.period, meter)
    row |= metrics.of_backhaul(report) if scenario.is_wired else {}
    row |= metrics.of_control(report) if scenario.outline and scenario.outline.closed_loop else {}
    return row | (metrics.of_parts(report, scenario.transport) if scenario.learning.partial_merge else {})


def filled(row: Mapping[str, Any], columns: Iterable[str]) -> dict[str, Any]:
    """The cells of a row of metrics.csv that are not empty."""
    return {name: row[name] for name in columns if row.get(name) is not None and not math.isnan(row[name])}


class RoundLoop:
    def __init__(
        self,
        scenario: Scenario,
        training: "Training | None",
        folder: FolderWriter,
        summary: SummaryFile,
        display: Display,
        roster: Roster,
    ) -> None:
        self._meter = EnergyMeter.of(scenario, roster.devices, training.untrained if training else [])
        self._columns = metric_columns(scenario, training)
        self._scenario, self._training, self._folder = scenario, training, folder
        self._summary, self._display = summary, display
        self._score, self._served = scores_of(summary.content)[0], scenario.plan().served
        self._latest = folder.value_after(self._done, self._score.name)
        self._told, self._row = self._done, dict[str, Any]()
        self.last_scores: dict[str, float] = {}
        """Those after the last round, if `evaluation.every` has left them out of metrics.csv."""

    @property
    def _done(self) -> int:
        return int(self._summary.content["rounds"])

    def follow(
        self, client: Client, recorder: ThreadPoolExecutor, callback: Callable[[dict[str, Any]], object] | None
    ) -> str:
        """Take the reports as they come, and return the run's status.

        While a round is trained, `recorder` scores and writes the one before it. `callback` runs on this thread.
        """
        scenario, training, summary = self._scenario, self._training, self._summary
        next_checkpoint = time.perf_counter() + CHECKPOINT_SECONDS
        recorded = recorder.submit(lambda: True)
        target = scenario.evaluation.stop_at if training else None
        last = self._done if target and self._reached(target) else scenario.rounds
        if training and training.sliced and self._done:
            self._rescore(training, self._done == last)
        reports = (
            training.reports(client, self._folder.recording, self._done, last) if training else client.reports(last)
        )
        for report in reports:
            summary.seconds["start_up"] = summary.seconds["start_up"] or summary.elapsed()
            summary.seconds["radio"] += report.seconds
            trained = training.advance(report) if training else None
            if not recorded.result():
                break
            self._tell(callback, report.round - 1)
            recorded = recorder.submit(self._record, report, trained)
            # Its copy of the models is freed as soon as it is scored.
            del trained
            # The next round must not be trained if this one is the last.
            stop = bool(target and recorded.result() and self._reached(target))
            due = stop or report.round == last or time.perf_counter() >= next_checkpoint
            if training and due:
                next_checkpoint = self._checkpoint(training, report.round, recorded)
            if stop:
                break
        if not recorded.result():
            summary.content["diverged_at"] = self._done + 1
            return "diverged"
        self._tell(callback, self._done)
        if training:
            training.save_models(self._folder.path)
            if self._done % (scenario.evaluation.every or 1):
                # Not in metrics.csv, where it would make this run differ from the start of a longer one.
                self.last_scores = training.means(self._folder.recording.report(self._done))
        return "complete"

    def _tell(self, callback: Callable[[dict[str, Any]], object] | None, number: int) -> None:
        if callback and number > self._told:
            self._told = number
            callback(self._row)

    def _rescore(self, training: "Training", last: bool) -> None:
        """Only a run's last round is scored in full, and resuming may have changed which round that is."""
        if (self._folder.value_after(self._done, "accuracy_se") == 0) != last:
            report = self._folder.recording.report(self._done)
            scores = training.rescore(report, last)
            changed = {name: scores.means[name] for name in SAMPLED if name in scores.means}
            of_devices = metrics.of_devices(report, self._scenario.devices or 0, self._meter, scores.of_devices)
            self._folder.replace_scores(self._done, changed, of_devices)

    def _reached(self, target: float) -> bool:
        return self._latest is not None and self._score.reaches(self._latest, target)

    def _checkpoint(self, training: "Training", number: int, recorded: Future[bool]) -> float:
        """Wait until the round is on the disk, save a checkpoint, and return the time when the next is due."""
        started = time.perf_counter()
        if recorded.result():
            self._folder.sync(number)
            training.save_checkpoint(self._folder.path, number)
        now = time.perf_counter()
        return now + min(max(CHECKPOINT_SECONDS, (now - started) / CHECKPOINT_SHARE), MAX_CHECKPOINT_SECONDS)

    def _record(self, report: Report, trained: "TrainedRound | None") -> bool:
        """Score and write one round. Return False, without writing it, if the models have diverged."""
        scenario = self._scenario
        row, tables, scores = network_row(scenario, report, self._meter), {}, None
        if self._training and trained:
            if (learned := self._training.score(trained, report.round, report.round == scenario.rounds)) is None:
                return False
            row, scores, tables["merges"] = row | learned.metrics, learned.of_devices, learned.merges
        tables["device_metrics"] = metrics.of_devices(report, scenario.devices or 0, self._meter, scores)
        self._folder.add_round(report, tables, row, trained.columns if trained else [])
        self._row = filled(row, [*self._columns, *(trained.columns if trained else [])])
        self._summary.content["rounds"], self._latest = report.round, row.get(self._score.name)
        self._display.round(row, scenario.rounds, self._served, self._score)
        return True
