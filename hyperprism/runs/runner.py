"""One run, from checked settings to a finished folder."""

import contextlib
import importlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bridge.support.errors import InputError
from bridge.support.startup import importing
from hyperprism.config.resolved import Scenario
from hyperprism.runs import resources
from hyperprism.runs.network_process import network_process
from hyperprism.scenario import locate
from hyperprism.storage.folder import claim
from hyperprism.storage.summary_file import SummaryFile
from ns3_scenarios.bindings import compiler
from ns3_scenarios.runtime.job import NetworkJob

if TYPE_CHECKING:
    from bridge.zeromq.client import Link


@dataclass(frozen=True)
class RunOptions:
    """Options that say how a run is carried out, and do not change the values in its tables."""

    out: Path | None = None
    learn: bool = True
    resume: bool = False
    workers: int | None = None
    cache: bool = True
    pictures: bool = True
    """Whether to draw the figures and the report. A study skips them for its runs."""
    remote: "Link | None" = None
    """A network on another host, in place of a process of our own."""
    callback: Callable[[dict[str, Any]], object] | None = None
    """It gets each round's metrics once they are written."""


def execute(scenario: Scenario, name: str, options: RunOptions) -> Path:
    """`name` is the built-in name or the path that the scenario came from. The result is the run folder."""
    source = locate(name, Path.cwd())
    in_run_folder = source.name == "scenario.toml" and (source.parent / "summary.json").exists()
    out = options.out or (source.parent if options.resume and in_run_folder else None)
    if options.resume and out is None:
        raise InputError("--resume needs the run folder: give it as --out, or in place of the scenario.")
    if scenario.plan().closed_loop and not options.learn:
        raise InputError(
            f"{Path(scenario.learning.algorithm).name} is a protocol: what it sends depends on what it learns, so its "
            "radio cannot run alone. Use `hyperprism run`."
        )
    workers = resources.workers(options.workers)
    if scenario.needs_ns3 and not options.remote:
        compiler.prepare()
    if options.learn:
        resources.check_memory(scenario, threads=workers)
    with claim(out, "repeat" if in_run_folder else source.stem, options.resume) as path:
        summary = SummaryFile(path, Path(scenario.learning.algorithm).name if options.learn else None)
        try:
            with summary.noting_failure():
                _run(scenario, path, options, workers, summary)
        except Exception:
            if options.pictures and summary.writable:
                from hyperprism.report import page

                with contextlib.suppress(OSError):
                    page.write_failure(path / page.NAME, path, summary.content)
            raise
    return path


def _run(scenario: Scenario, path: Path, options: RunOptions, workers: int, summary: SummaryFile) -> None:
    earlier, notices = None, scenario.notices()
    if summary.begun:
        # These load Arrow, for which a new run need not wait before its network starts.
        from hyperprism.runs.resuming import continued
        from hyperprism.storage.migration import open_run

        scenario = continued(earlier := open_run(path), scenario)
    with contextlib.ExitStack() as stack:
        # Entered first so that they are closed last: a long scoring stops only when the network process has ended.
        computing = stack.enter_context(contextlib.ExitStack())
        recorder = stack.enter_context(ThreadPoolExecutor(1))
        job = NetworkJob(settings=scenario.network_side(), workers=workers, cache=options.cache)
        network = stack.enter_context(contextlib.ExitStack())
        link = options.remote or network.enter_context(network_process(job))
        with importing():
            # The network takes longest to start, so all that can wait is imported while it does.
            from bridge.zeromq.client import Client
            from hyperprism.runs import resuming
            from hyperprism.runs.preparation import prepare
            from hyperprism.runs.progress import Display
            from hyperprism.runs.rounds import RoundLoop

            display = stack.enter_context(Display())
            done = resuming.last_round(earlier, scenario, options.learn) if earlier else 0
            summary.save(rounds=done)
            display.stage("Starting the radio and the learner" if options.learn else "Starting the radio")
            client = network.enter_context(contextlib.closing(Client(link, scenario.plan(done + 1), display.say)))
            training = None
            if options.learn:
                from hyperprism.runs.training import Training, repeatable_torch
                from learner.threads import Threads

                stack.enter_context(repeatable_torch())
                training = Training(scenario, computing.enter_context(Threads(workers)))
                stack.callback(lambda: summary.seconds.update(training.seconds))
            from hyperprism.runs.conclusion import conclude

            if options.pictures:
                importlib.import_module("hyperprism.report.rendering")
        roster = client.roster()
        if scenario.plan().served:
            scenario.server.check(roster.devices.num_rows)
        if training:
            resources.check_memory(scenario, roster.devices.num_rows, workers)
            training.set_up(roster, lambda: link.pulse(), display.within_round)
            if training.untrained and scenario.learner_decides_radio and not scenario.plan().closed_loop:
                # Who trains follows from the roster, and the network has begun with the batteries of all being charged.
                network.close()
                link = options.remote or network.enter_context(network_process(job))
                plan = scenario.plan(done + 1).model_copy(update={"untrained": training.untrained})
                client = network.enter_context(contextlib.closing(Client(link, plan, display.say)))
                client.roster()
        scenario, folder = prepare(scenario, roster, training, earlier, summary, notices, options.remote is not None)
        display.warn(summary.content["notices"])
        display.stage(f"Resuming after round {done}" if done else "Waiting for round 1", done, scenario.rounds)
        loop = RoundLoop(scenario, training, folder, summary, display, roster)
        status = loop.follow(client, recorder, options.callback)
        summary.content |= training.facts() if training else {}
        summary.content["notices"] += (found := training.last_notices() if training else [])
        display.warn(found)
    display.warn(
        conclude(folder, scenario.plan(), summary, status, loop.last_scores, workers if options.pictures else 0)
    )
