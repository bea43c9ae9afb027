"""Runs that an agent steps through, one after another on the same data and the same network process."""

import contextlib
import dataclasses
import math
import numbers
import sys
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bridge.contract.report import Roster
from bridge.support import plugins
from bridge.support.errors import InputError, RunError
from bridge.zeromq.client import Client, Link
from hyperprism import scenario as scenarios
from hyperprism.analysis.scores import Score
from hyperprism.config import trust
from hyperprism.config.objects import Objects
from hyperprism.config.trees import flatten, from_changes
from hyperprism.envs.folder import EpisodeFolder
from hyperprism.envs.spaces import Spaces
from hyperprism.runs import resources
from hyperprism.runs.network_process import network_process
from hyperprism.runs.preparation import metric_columns
from hyperprism.runs.rounds import filled, network_row
from hyperprism.runs.training import Training, repeatable_torch
from learner.protocols.device import number_of
from learner.rounds.agents import AgentLearner
from learner.threads import Threads
from ns3_scenarios.bindings import compiler
from ns3_scenarios.energy import EnergyMeter
from ns3_scenarios.runtime.job import NetworkJob

VALIDATION, MAX_WARNINGS = 0.1, 10
SERVICE = "ns3_scenarios.runtime.episodes"


@dataclass(frozen=True)
class Outcome:
    """What follows a reset or a step. The lists have an entry for each agent."""

    observations: list[Any]
    present: list[bool]
    info: dict[str, Any]
    rewards: list[float]
    terminated: bool = False
    truncated: bool = False


class Episodes:
    """The agents are the devices, roadside units among them. The network process starts with the first episode."""

    def __init__(self, name: str, settings: Mapping[str, Any], out: Path | None, trusted: bool) -> None:
        self._episode, self._network, self._whole = stacks = [contextlib.ExitStack() for _ in range(3)]
        self._finalizer, self._out = weakref.finalize(self, _close, *stacks), out
        changes = self._whole.enter_context(Objects()).replaced(settings).items()
        if (given := flatten(from_changes(changes))).get("data.validation") == 0:
            raise InputError("An agent is rewarded on validation data, so data.validation cannot be 0.")
        with trust.given(trusted):
            if not (scenario := scenarios.resolve(name, changes)).data.validation:
                scenario = scenarios.resolve(name, [*changes, ("data.validation", VALIDATION)])
        self.scenario, self.spaces = scenario, Spaces.of(scenario)
        self.agents = resources.count_devices(scenario, read_traces=True)
        self._first_seed = scenario.seed if scenario.seed or "seed" in given else None
        self._link: Link | None = None
        self._learner: AgentLearner | None = None
        self._folder: EpisodeFolder | None = None
        self._warned: set[str] = set()

    def chosen_seed(self, seed: int | None) -> int | None:
        """A seed among the settings is that of the first episode, unless `reset` gives one."""
        seed, self._first_seed = self._first_seed if seed is None else seed, None
        if not (seed is None or (isinstance(seed, numbers.Integral) and 0 <= seed < 2**63)):
            raise InputError(f"seed must be a whole number from 0 up, not {seed!r}.")
        return None if seed is None else int(seed)

    def reset(self, seed: int | None, rng: np.random.Generator) -> Outcome:
        seed = int(rng.integers(2**32)) if seed is None else seed
        with self._working():
            self._end()
            link = self._link = self._link or self._start()
            self._client = Client(dataclasses.replace(link, settings={"seed": seed}), self._plan)
            self._episode.callback(self._client.close)
            learner = self._begin(seed, self._client.roster())
            self._client.meanwhile = learner.work_ahead
            learner.start(self._client.step)
            self._score = self._training.first_score(
                [each.number for each in learner.devices if learner.is_present(each.number)]
            )
            return self._outcome(learner, {"round": 0, "seed": seed, self._main.name: self._score}, None)

    def step(self, actions: Mapping[int, Any]) -> Outcome:
        """An agent without an action goes on as before."""
        if not (learner := self._learner):
            raise RunError("No episode is under way. Call reset first.")
        checked = {self._devices[agent]: self.spaces.action_of(agent, action) for agent, action in actions.items()}
        with self._working():
            report, scenario, training = learner.play(self._client.step, checked), self._seeded, self._training
            trained, last = training.advance(report), report.round == scenario.rounds
            if not (scored := training.score(trained, report.round, last)):
                outcome = self._outcome(None, {"round": report.round, "diverged": True}, None)
                self._end("diverged")
                return dataclasses.replace(outcome, terminated=True)
            row = network_row(scenario, report, self._meter) | scored.metrics
            if self._folder:
                self._folder.add(report, row, scored, trained.columns, self._meter)
            info = filled(row, [*self._columns, *trained.columns])
            score, target = info.get(self._main.name, self._score), scenario.evaluation.stop_at
            gain, self._score = (score - self._score) * (1 if self._main.percent else -1), score
            reached = bool(target and self._main.reaches(score, target))
            outcome = self._outcome(learner, info, gain if math.isfinite(gain) else 0.0)
            if reached or last:
                self._warn(training.last_notices())
                self._end("complete")
            return dataclasses.replace(outcome, terminated=reached, truncated=last and not reached)

    def close(self) -> None:
        self._end()
        self._link = None
        self._finalizer()

    def _start(self) -> Link:
        scenario = self.scenario
        if not self._finalizer.alive:
            raise RunError("The environment is closed. Make a new one.")
        if scenario.needs_ns3:
            compiler.prepare()
        resources.check_memory(scenario, self.agents)
        job = NetworkJob(settings=scenario.network_side(), workers=0, cache=False)
        link = self._network.enter_context(network_process(job, SERVICE))
        self._plan, self._training = scenario.plan(), Training(scenario, self._network.enter_context(Threads()))
        self._main = Score(self._training.metrics[0])
        return link

    def _begin(self, seed: int, roster: Roster) -> AgentLearner:
        assert self._link
        found = {"seed": seed, "rounds": roster.facts.rounds, "devices": roster.devices.num_rows}
        self._seeded, training = self.scenario.model_copy(update=found), self._training
        learner = self._learner = training.begin_episode(self._seeded, roster, self._link.pulse)
        self._episode.callback(learner.close)
        self._devices = [device.number for device in learner.devices if device.role != "cloud"]
        if len(self._devices) != self.agents:
            raise RunError(f"The network has {len(self._devices)} devices, where {self.agents} were expected.")
        self._meter = EnergyMeter.of(self._seeded, roster.devices, training.untrained)
        self._columns = metric_columns(self._seeded, training)
        if self._out:
            seeded = self.scenario.model_copy(update={"seed": seed})
            self._folder = self._episode.enter_context(EpisodeFolder(self._out, seeded, roster, training))
        self._warn([*self.scenario.notices(), *roster.facts.notices, *training.notices])
        return learner

    def _outcome(self, learner: AgentLearner | None, info: dict[str, Any], gain: float | None) -> Outcome:
        present = [bool(learner and learner.is_present(device)) for device in self._devices]
        observations, rewards = [], []
        for device, here in zip(self._devices, present, strict=True):
            rewards.append(
                number_of(learner.reward(device, gain), "The reward") if learner and gain is not None else 0.0
            )
            asked = learner if here else None
            observations.append(self.spaces.observed(asked.observe(device)) if asked else self.spaces.nothing())
        return Outcome(observations, present, info, rewards)

    def _end(self, status: str = "interrupted") -> None:
        if self._folder:
            self._folder.status = status
        self._learner = self._folder = None
        self._episode.close()

    @contextlib.contextmanager
    def _working(self) -> Iterator[None]:
        """After an error the episode is over, and the next one starts a new network process."""
        try:
            with repeatable_torch(), plugins.blaming(*self.scenario.plugins()):
                yield
        except BaseException:
            self._link = None
            # It adds the process's own last words to the error.
            with self._network:
                self._end("failed")
                raise

    def _warn(self, notices: list[str]) -> None:
        for notice in notices:
            if notice not in self._warned and len(self._warned) < MAX_WARNINGS:
                self._warned.add(notice)
                print(f"Warning: {notice}", file=sys.stderr)


def _close(*stacks: contextlib.ExitStack) -> None:
    for stack in stacks:
        stack.close()
