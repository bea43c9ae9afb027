"""The process that makes one plan's reports, and forks the radio's workers."""

import functools
import os
import signal
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Literal

from bridge.errors import InputError, RunError
from bridge.plan import Plan
from bridge.processes import start_child
from bridge.report import Report, Roster, Source
from bridge.wire import Packet
from ns3_scenarios.engines.cache import Cache
from ns3_scenarios.ideal import IdealSource
from ns3_scenarios.job import Job
from ns3_scenarios.replay import ReplaySource
from ns3_scenarios.simulated import SimulatedSource


def start(job: Job, method: Literal["fork", "spawn"]) -> tuple[BaseProcess, Connection]:
    """A producer that waits for its plan, as `bridge.feed.Feed` describes. Fork only before any socket is open."""
    return start_child(method, functools.partial(_produce, job))


def _open(job: Job, plan: Plan) -> Source:
    settings = job.settings.timed_for(plan)
    settings.check_traffic(plan)
    if settings.network.kind == "replay":
        return ReplaySource(Path(settings.network.recording or ""), plan)
    if settings.network.kind == "ideal":
        return IdealSource(settings, plan)
    return SimulatedSource(settings, plan, job.workers, Cache.from_environment() if job.cache else None)


def _produce(job: Job, pipe: Connection) -> None:
    # Ctrl-C reaches every process of a terminal, and the parent alone answers it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def send(content: Roster | Report | InputError | RunError) -> None:
        pipe.send((isinstance(content, Exception), Packet.of(content).encode()))

    try:
        source = _open(job, Plan.model_validate(pipe.recv()))
        facts = source.roster.facts
        send(Roster(facts.model_copy(update={"made_by": job.made_by | facts.made_by}), source.roster.devices))
        for report in source.reports():
            send(report)
        send(RunError(f"There is no report after round {facts.rounds}."))
    except (InputError, RunError) as error:
        send(error)
    except OSError as error:
        send(RunError(f"The radio cannot go on: {error}."))
    # Python's own exit would wait for the blocks that are under way. The workers die with this process.
    os._exit(0)
