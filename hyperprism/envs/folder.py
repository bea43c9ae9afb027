"""An episode as a run folder."""

import contextlib
import itertools
from pathlib import Path
from typing import Any

from bridge.contract.report import Report, Roster
from hyperprism.config.resolved import Scenario
from hyperprism.runs.conclusion import conclude
from hyperprism.runs.preparation import prepare
from hyperprism.runs.training import ScoredRound, Training
from hyperprism.storage import metrics
from hyperprism.storage.folder import BY_AGENT, claim
from hyperprism.storage.summary_file import SummaryFile
from ns3_scenarios.energy import EnergyMeter


class EpisodeFolder(contextlib.AbstractContextManager["EpisodeFolder"]):
    """The next free one of episode-1, episode-2 and so on, under `out`."""

    def __init__(self, out: Path, scenario: Scenario, roster: Roster, training: Training) -> None:
        self.status, self._training, self._stack = "interrupted", training, contextlib.ExitStack()
        self._last: Report | None = None
        path = self._stack.enter_context(claim(_reserved(out), "", False))
        self._summary = SummaryFile(path, Path(scenario.learning.algorithm).name)
        self._summary.content[BY_AGENT] = True
        self._scenario, self._writer = prepare(
            scenario, roster, training, None, self._summary, scenario.notices(), False
        )

    def add(self, report: Report, row: dict[str, Any], scored: ScoredRound, own: list[str], meter: EnergyMeter) -> None:
        of_devices = metrics.of_devices(report, self._scenario.devices or 0, meter, scored.of_devices)
        self._writer.add_round(report, {"merges": scored.merges, "device_metrics": of_devices}, row, own)
        self._summary.content["rounds"], self._last = report.round, report

    def __exit__(self, *_: object) -> None:
        summary, last = self._summary, dict[str, float]()
        with self._stack:
            self._writer.sync(done := summary.content["rounds"])
            summary.content |= self._training.facts()
            if self.status in ("interrupted", "failed"):
                summary.save(status=self.status)
                return
            if self.status == "diverged":
                summary.content["diverged_at"] = done + 1
            else:
                self._training.save_models(self._writer.path)
                if self._last and done % (self._scenario.evaluation.every or 1):
                    last = self._training.means(self._last)
            conclude(self._writer, self._scenario.plan(), summary, self.status, last, 0)


def _reserved(out: Path) -> Path:
    """Environments that run side by side may share `out`."""
    for number in itertools.count(1):
        with contextlib.suppress(FileExistsError):
            (folder := out / f"episode-{number}").mkdir(parents=True)
            break
    return folder
