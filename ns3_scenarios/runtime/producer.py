"""The process that makes one plan's reports, and forks the radio's workers."""

import functools
import os
import pkgutil
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Literal

from bridge.contract.plan import Plan
from bridge.contract.report import Report, Roster
from bridge.contract.steps import Answer
from bridge.contract.wire import Packet
from bridge.support.errors import InputError, RunError
from bridge.support.processes import start_child
from ns3_scenarios.engines.cache import Cache
from ns3_scenarios.runtime.job import NetworkJob
from ns3_scenarios.sources.channel import Channel
from ns3_scenarios.sources.closed_loop import ClosedLoop
from ns3_scenarios.sources.replay import ReplaySource


def start(job: NetworkJob, method: Literal["fork", "spawn"]) -> tuple[BaseProcess, Connection]:
    """A producer that waits for its plan, as `ReportQueue` describes. Fork only before any socket is open."""
    return start_child(method, functools.partial(_produce, job))


def open_source(job: NetworkJob, plan: Plan) -> Channel | ReplaySource:
    # A host that serves learns only from the plan whether the devices must be synchronous.
    schedule = job.settings.schedule.model_copy(update={"mode": "rounds"} if plan.in_step else {})
    settings = job.settings.model_copy(update={"schedule": schedule})
    settings.check_traffic(plan)
    kind = settings.network.source
    source: Callable[..., Channel | ReplaySource] = pkgutil.resolve_name(f"ns3_scenarios.sources.{kind.entry_point}")
    if not kind.simulated:
        return source(settings, plan)
    return source(settings, plan, job.workers, Cache.from_environment() if job.cache else None)


def _produce(job: NetworkJob, pipe: Connection) -> None:
    # Ctrl-C reaches every process of a terminal, and the parent alone answers it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def send(content: Roster | Report | Answer | InputError | RunError) -> None:
        pipe.send((isinstance(content, Exception), Packet.of(content).encode()))

    try:
        source = open_source(job, plan := Plan.model_validate(pipe.recv()))
        loop = ClosedLoop(source) if isinstance(source, Channel) and plan.closed_loop else None
        facts = source.roster.facts
        send(source.roster.with_facts(made_by=job.made_by | facts.made_by))
        while loop:
            send(loop.step(pipe.recv()))
        for report in source.reports():
            send(report)
        send(RunError(f"There is no report after round {facts.rounds}."))
    except (InputError, RunError) as error:
        send(error)
    except EOFError:
        pass
    except OSError as error:
        send(RunError(f"The radio cannot go on: {error}."))
    # Python's own exit would wait for the blocks that are under way. The workers die with this process.
    os._exit(0)
