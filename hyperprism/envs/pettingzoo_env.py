"""An agent for each device, as a parallel environment of PettingZoo."""

import copy
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space
from pettingzoo import ParallelEnv

from bridge.support.errors import InputError
from hyperprism.envs.episodes import Episodes, Outcome


class PettingZooEnv(ParallelEnv):  # type: ignore[misc]
    """All agents stay for the whole episode, and each one's info says by `is_present` whether its device is there."""

    metadata = {"name": "hyperprism", "render_modes": []}  # noqa: RUF012
    render_mode = None

    def __init__(
        self,
        scenario: str | os.PathLike[str],
        settings: Mapping[str, Any] | None = None,
        out: str | os.PathLike[str] | None = None,
        trust: bool = False,
    ) -> None:
        self._episodes = own = Episodes(os.fspath(scenario), settings or {}, None if out is None else Path(out), trust)
        self._numbers, self._rng = {f"device_{number}": number for number in range(own.agents)}, np.random.default_rng()
        self.possible_agents, self.agents = list(self._numbers), list[str]()
        # A space has a random generator of its own.
        self.observation_spaces = {agent: copy.deepcopy(own.spaces.observation) for agent in self._numbers}
        self.action_spaces = {agent: copy.deepcopy(own.spaces.action) for agent in self._numbers}

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[dict[str, Any], ...]:
        if (seed := self._episodes.chosen_seed(seed)) is not None:
            self._rng = np.random.default_rng(seed)
        outcome, self.agents = self._episodes.reset(seed, self._rng), list(self._numbers)
        return self._by_agent(outcome.observations), self._infos(outcome)

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        if unknown := [agent for agent in actions if agent not in self._numbers]:
            raise InputError(f"{unknown[0]!r} is no agent. They are device_0 to {self.possible_agents[-1]}.")
        outcome = self._episodes.step({self._numbers[agent]: action for agent, action in actions.items()})
        self.agents = [] if outcome.terminated or outcome.truncated else self.agents
        ends = (dict.fromkeys(self._numbers, ended) for ended in (outcome.terminated, outcome.truncated))
        return self._by_agent(outcome.observations), self._by_agent(outcome.rewards), *ends, self._infos(outcome)

    def close(self) -> None:
        self._episodes.close()

    def _by_agent(self, values: list[Any]) -> dict[str, Any]:
        return dict(zip(self._numbers, values, strict=True))

    def _infos(self, outcome: Outcome) -> dict[str, Any]:
        return self._by_agent([outcome.info | {"is_present": here} for here in outcome.present])
