"""One run, from checked settings to a finished folder."""

import contextlib
import importlib
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bridge.client import Client, Link
from bridge.errors import InputError, RunError
from bridge.files import checksum, write_text
from bridge.report import Report, Roster
from hyperprism import checkpoints, inputs, metrics, provenance, resources, seals
from hyperprism.folder import EXTERNAL, RunFolder, claim, read_summary
from hyperprism.network_process import network_process
from hyperprism.progress import Display
from hyperprism.scenario import Scenario, locate, to_toml
from ns3_scenarios import bindings
from ns3_scenarios.job import Job

if TYPE_CHECKING:
    from hyperprism.training import Trained, Training

CHECKPOINT_SECONDS = 5.0


@dataclass(frozen=True)
class Options:
    """How to run. None of it changes a table."""

    out: Path | None = None
    learn: bool = True
    resume: bool = False
    workers: int | None = None
    cache: bool = True
    pictures: bool = True
    """Whether to draw the figures and the report, which nobody looks at for each of a study's runs."""
    remote: Link | None = None
    """A network on another host, in place of a process of our own."""


def execute(scenario: Scenario, name: str, options: Options) -> Path:
    """`name` is the built-in name or the path that the scenario came from. The result is the run folder."""
    source = locate(name, Path.cwd())
    in_run_folder = source.name == "scenario.toml" and (source.parent / "summary.json").exists()
    out = options.out or (source.parent if options.resume and in_run_folder else None)
    if options.resume and out is None:
        raise InputError("--resume needs the run folder: give it as --out, or in place of the scenario.")
    workers = resources.workers(options.workers)
    if scenario.network.kind == "ns3" and not options.remote:
        bindings.installation()
    if options.learn:
        resources.check_memory(scenario)
    with claim(out, "repeat" if in_run_folder else source.stem, options.resume) as path, Display() as display:
        runner = Runner(scenario, RunFolder(path, options.learn), options, display)
        try:
            runner.run(workers)
        except OSError as error:
            runner.give_up("failed", str(error))
            raise RunError(f"{error}. Finished rounds are in {path}, and --resume goes on from them.") from error
        except BaseException as error:
            runner.give_up("failed" if isinstance(error, Exception) else "interrupted", str(error))
            raise
    return path


class Runner:
    def __init__(self, scenario: Scenario, folder: RunFolder, options: Options, display: Display) -> None:
        self._scenario, self._notices = scenario.as_timed()
        self._folder, self._options, self._display = folder, options, display
        self._started = time.perf_counter()
        self._seconds = {"start_up": 0.0, "radio": 0.0}
        self._training: Training | None = None
        self._accuracy, self._served = 0.0, scenario.plan().served
        begun = any((folder.path / name).exists() for name in ("scenario.toml", "metrics.csv"))
        self._earlier = read_summary(folder.path) if begun else None
        self._summary: dict[str, Any] = {"algorithm": Path(scenario.learning.algorithm).name if options.learn else None}
        self._done = self._resumable() if self._earlier else 0
        # A folder that is being resumed stays as it is until the settings have proved to be the same.
        self._writing = self._earlier is None

    def run(self, workers: int) -> None:
        scenario, options = self._scenario, self._options
        self._save_summary("running")
        self._display.stage("Starting the radio and the learner" if options.learn else "Starting the radio")
        with contextlib.ExitStack() as stack:
            # It is left last: the end of the network process is what stops a long scoring.
            recorder = stack.enter_context(ThreadPoolExecutor(1))
            job = Job(settings=scenario.network_side(), workers=workers, cache=options.cache)
            network = options.remote or stack.enter_context(network_process(job))
            client = Client(network, scenario.plan(self._done + 1), self._display.say)
            stack.callback(client.close)
            if options.learn:
                from hyperprism.training import Training, repeatable_torch

                stack.enter_context(repeatable_torch())
                self._training = Training(scenario)
            roster = client.roster()
            if self._served:
                scenario.server.check(roster.devices.num_rows)
            if self._training:
                resources.check_memory(scenario, roster.devices.num_rows)
                self._training.meet(roster, network.pulse)
            self._begin(roster)
            if options.pictures:
                # The first block takes longer than this import, which would otherwise hold up the end.
                importlib.import_module("hyperprism.figures")
            status = self._follow(client, roster, recorder)
        self._finish(status)

    def give_up(self, status: str, reason: str) -> None:
        with contextlib.suppress(OSError):
            self._summary |= {"error": reason} if reason else {}
            self._save_summary(status)

    def _resumable(self) -> int:
        assert self._earlier
        if (self._earlier.get("algorithm") is not None) != self._options.learn:
            command = "network" if self._options.learn else "run"
            raise InputError(f"{self._folder.path} was made by `hyperprism {command}`. Resume it with that command.")
        intact = self._folder.intact_rounds()
        if self._scenario.rounds < intact:
            raise InputError(f"rounds is {self._scenario.rounds}, but {self._folder.path} already has {intact}.")
        return checkpoints.last_checkpoint(self._folder.path, intact) if self._options.learn else intact

    def _begin(self, roster: Roster) -> None:
        """Write down what the run really is, now that both sides have settled their settings."""
        folder, training = self._folder, self._training
        settled = roster.facts.settled | {"rounds": roster.facts.rounds} | (training.settled if training else {})
        used = self._settled(settled, roster)
        stored = inputs.stored_names(used.tree())
        tree = inputs.map_files(used.tree(), lambda _, file: stored[Path(file)])
        if used.network.kind == "replay":
            # The folder gets its own copy of the recording, so it can be repeated once the original has gone.
            tree["network"]["recording"] = "."
        checksums = {name: checksum(file) for file, name in stored.items()}
        checksums |= training.dataset.checksums if training else {}
        notices = self._notices + roster.facts.notices + (training.notices if training else [])
        source: str = used.network.kind
        if self._options.remote and "versions.hyperprism" not in roster.facts.made_by:
            source = EXTERNAL
            notices.append("The reports come from another simulator, which the network settings may not describe.")
        if self._earlier:
            checkpoints.refuse_changes(folder.path, tree, checksums, self._earlier)
            if (self._earlier.get("network") == EXTERNAL) != (source == EXTERNAL):
                raise InputError(f"{folder.path} was begun with another simulator. Resume it with that one.")
            if training and self._done:
                training.restore(folder.path, self._done)
        self._writing = True
        self._summary |= {"dataset": training.dataset.title if training else None, "network": source}
        self._summary |= {"settings_sha256": seals.of_settings(tree), "checksums": checksums, "notices": notices}
        self._summary |= {"network_host": roster.facts.made_by} if self._options.remote else {}
        self._save_summary("running")
        for notice in notices:
            self._display.say(f"Warning: {notice}")

        folder.store_inputs(stored)
        write_text(folder.path / "scenario.toml", to_toml(tree), durable=True)
        folder.recording.begin(used.plan(), roster)
        folder.write_devices(training.describe(roster.devices) if training else roster.devices)
        columns = metrics.COLUMNS + (metrics.WITH_SERVER if self._served else [])
        folder.keep(self._done, columns + (training.columns() if training else []))
        self._scenario = used
        self._display.stage(f"Resuming after round {self._done}" if self._done else "Waiting for round 1", self._done)

    def _settled(self, changes: dict[str, Any], roster: Roster) -> Scenario:
        if (period := self._scenario.schedule.period) != roster.facts.period:
            raise InputError(f"schedule.period is {period:g} s, but the network's is {roster.facts.period:g} s.")
        try:
            return self._scenario.changed((changes | {"devices": roster.devices.num_rows}).items())
        except ValueError as error:
            raise RunError(f"The roster settles settings that are not valid: {roster.facts.settled!a:.300}.") from error

    def _follow(self, client: Client, roster: Roster, recorder: ThreadPoolExecutor) -> str:
        """Take the reports as they come, and return the run's status.

        While a round is trained, `recorder` scores and writes the one before it.
        """
        scenario, training = self._scenario, self._training
        saved = time.perf_counter()
        recorded = recorder.submit(lambda: True)
        target = scenario.evaluation.stop_at if training else None
        last = self._done if target and self._folder.has_reached(target) else scenario.rounds
        for report in client.reports(last):
            self._seconds["start_up"] = self._seconds["start_up"] or time.perf_counter() - self._started
            self._seconds["radio"] += report.seconds
            trained = training.advance(report) if training else None
            if not recorded.result():
                break
            recorded = recorder.submit(self._record, report, roster, trained)
            # The next round must not be trained if this one is the last.
            stop = bool(target and recorded.result() and self._accuracy >= target)
            due = stop or report.round == last or time.perf_counter() - saved >= CHECKPOINT_SECONDS
            if training and due and recorded.result():
                self._folder.sync(report.round)
                training.save_checkpoint(self._folder.path, report.round)
                saved = time.perf_counter()
            if stop:
                break
        if not recorded.result():
            self._summary["diverged_at"] = self._done + 1
            return "diverged"
        if training:
            training.save_models(self._folder.path)
            if self._done % scenario.evaluation.every:
                # Not in metrics.csv, where it would make this run differ from the start of a longer one.
                self._summary["final_accuracy"] = training.accuracy(self._folder.recording.report(self._done))
        return "complete"

    def _record(self, report: Report, roster: Roster, trained: "Trained | None") -> bool:
        """False if the models have diverged."""
        scenario = self._scenario
        row = metrics.of_network(report, roster.facts.period, scenario.energy)
        tables, accuracy = {}, None
        if self._training and trained:
            if (learned := self._training.assess(trained, report.round)) is None:
                return False
            row, accuracy, tables["merges"] = row | learned.metrics, learned.accuracy, learned.merges
        tables["device_metrics"] = metrics.of_devices(report, scenario.devices, scenario.energy, accuracy)
        self._folder.add_round(report, tables, row)
        self._done, self._accuracy = report.round, row.get("accuracy", 0.0)
        self._display.round(row, scenario.rounds, self._served)
        return True

    def _finish(self, status: str) -> None:
        from hyperprism import figures, summary
        from hyperprism.report import page, runs
        from hyperprism.results import Run

        started = time.perf_counter()
        run = Run(self._folder.path)
        self._summary |= summary.headline(run, status, self._summary.get("final_accuracy"))
        for notice in summary.warnings(run, self._scenario.plan()):
            self._summary["notices"].append(notice)
            self._display.say(f"Warning: {notice}")
        if self._options.pictures:
            figures.draw(run)
            run.summary |= self._summary | {"status": status}
            runs.write([run], run.folder / page.NAME)
        self._seconds["figures"] = time.perf_counter() - started
        self._save_summary(status)

    def _save_summary(self, status: str) -> None:
        if not self._writing:
            return
        seconds = self._seconds | (self._training.seconds if self._training else {})
        seconds["total"] = time.perf_counter() - self._started
        unknown = dict.fromkeys(("algorithm", "dataset", "final_accuracy", "max_accuracy", "mean_density"))
        self._folder.write_summary(
            {"status": status, "rounds": self._done, **unknown, **self._summary, **provenance.environment()}
            | {"wall_seconds": {name: round(value, 3) for name, value in seconds.items()}}
        )
