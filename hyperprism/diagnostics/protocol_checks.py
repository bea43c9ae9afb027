"""What every protocol must pass, ours and users' alike. The checks are short runs, by default on ideal links."""

import contextlib
import inspect
import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bridge.contract.report import Report, Roster
from bridge.contract.steps import Answer, Step
from bridge.zeromq.client import Client
from hyperprism.config.resolved import Scenario
from hyperprism.runs.network_process import network_process
from hyperprism.runs.training import own_columns
from hyperprism.storage.columns import COLUMNS, WITH_SERVER
from learner import protocols
from learner.data import loading
from learner.protocols.base import Protocol
from learner.rounds.closed_loop import Ask, ProtocolLearner
from learner.rounds.workload import Workload
from ns3_scenarios.runtime.job import NetworkJob
from ns3_scenarios.settings import Network
from ns3_scenarios.sources.closed_loop import ClosedLoop
from ns3_scenarios.sources.ideal import IdealSource


class ShortLoop:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario, (self._dataset, _) = scenario, loading.load(scenario.data, scenario.learning)

    def play(self, stop_after: int = 0, silent: bool = False) -> Tensor:
        """The models at the end. The run may be resumed from a checkpoint on the way, or deliver nothing."""
        reports: list[Report] = []
        saved = io.BytesIO()
        for last in filter(None, (stop_after, self._scenario.rounds)):
            with self._network(len(reports) + 1, silent) as (roster, ask):
                learner = ProtocolLearner(self._scenario, Workload(self._scenario, self._dataset, roster), roster)
                # A power or a rate changes nothing on ideal links, but the rest of the protocol can still be checked.
                learner.controls.has_radio = True
                if reports:
                    learner.restore(torch.load(io.BytesIO(saved.getvalue()), weights_only=True))
                last = min(last, roster.facts.rounds)
                for report in learner.reports(ask, len(reports), last, lambda n: reports[n - 1]):
                    reports.append(report)
                    learner.advance(report)
                own_columns(list(learner.metrics()), COLUMNS + WITH_SERVER, self._scenario.learning.algorithm)
                torch.save(learner.save(), saved := io.BytesIO())
        return learner.models

    @contextlib.contextmanager
    def _network(self, first_round: int, silent: bool) -> Iterator[tuple[Roster, Ask]]:
        settings, plan = self._scenario.network_side(), self._scenario.plan(first_round)
        if settings.network.source.has_frames and not silent:
            job = NetworkJob(settings=settings, workers=1, cache=True)
            with network_process(job) as link, contextlib.closing(Client(link, plan)) as client:
                yield client.roster(), client.step
            return
        if silent:
            ideal = Network(kind="ideal", graph="random", density=0.0)
            settings = settings.model_copy(update={"network": ideal})
        source = IdealSource(settings, plan)
        loop = ClosedLoop(source)
        yield source.roster, lambda step: _with_power(loop.step(step), step)


def same(one: Tensor, other: Tensor) -> bool:
    return torch.allclose(one, other, rtol=0, atol=0, equal_nan=True)


def _with_power(answer: Answer, step: Step) -> Answer:
    """Ideal links have no power, so deliveries get one that the default radio could give."""
    heard = [each._replace(rx_power=-50.0 - step.number % 30) for each in answer.progress.notifications]
    return Answer(answer.progress.model_copy(update={"notifications": heard}), answer.report)


def _shared_state(kind: Any) -> dict[str, str]:
    """What the protocol's classes and their files hold outside any device."""
    owners = [each for each in kind.__mro__ if each not in Protocol.__mro__]
    spaces = [vars(each) for each in owners]
    spaces += [each.__globals__ for space in spaces[:] for each in space.values() if inspect.isfunction(each)]
    found = {}
    for name, value in (pair for space in spaces for pair in space.items()):
        if not name.startswith("__") and isinstance(value, dict | list | set | int | float | Tensor | np.ndarray):
            found[name] = repr(value.tolist() if isinstance(value, Tensor | np.ndarray) else value)
    return found


def examine(scenario: Scenario) -> dict[str, str | None]:
    kind, run = protocols.find(scenario.learning.algorithm), ShortLoop(scenario)
    before, models = _shared_state(kind), run.play()
    changed = [name for name, value in _shared_state(kind).items() if before.get(name) != value]
    faults = {
        "finite": not models.isfinite().all() and "the models are not finite after a few rounds.",
        "state in memory": bool(changed)
        and f"{', '.join(changed)} changed outside self.memory. All devices share that, and a resumed run loses it.",
        "same seed": not same(models, run.play()) and "two runs differ. Draw random numbers from self.rng.",
        "resume": not same(models, run.play(stop_after=(scenario.rounds + 1) // 2))
        and "a resumed run differs. Keep all that changes in self.memory.",
        "no messages": not run.play(silent=True).isfinite().all()
        and "without messages the models are not finite. Is a count of 0 divided by?",
    }
    return {name: fault or None for name, fault in faults.items()}
