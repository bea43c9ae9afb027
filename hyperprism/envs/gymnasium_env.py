"""One agent that acts for all devices, as a Gymnasium environment."""

import os
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

import gymnasium
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from bridge.support.errors import InputError
from hyperprism.envs.episodes import Episodes, Outcome


class GymnasiumEnv(gymnasium.Env[Any, Any]):
    """Observations and actions have a row for each device, and the reward is the mean of theirs."""

    def __init__(
        self,
        scenario: str | os.PathLike[str],
        settings: Mapping[str, Any] | None = None,
        out: str | os.PathLike[str] | None = None,
        trust: bool = False,
    ) -> None:
        self._episodes = own = Episodes(os.fspath(scenario), settings or {}, None if out is None else Path(out), trust)
        self.observation_space = batch_space(own.spaces.observation, own.agents)
        self.action_space = batch_space(own.spaces.action, own.agents)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        seed = self._episodes.chosen_seed(seed)
        super().reset(seed=seed)
        outcome = self._episodes.reset(seed, self.np_random)
        return self._observation(outcome), outcome.info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        try:
            actions = dict(zip(range(self._episodes.agents), iterate(self.action_space, action), strict=True))
        except (TypeError, ValueError, LookupError):
            raise InputError(f"The action must have a row for each device, as in {self.action_space}.") from None
        outcome = self._episodes.step(actions)
        return self._observation(outcome), fmean(outcome.rewards), outcome.terminated, outcome.truncated, outcome.info

    def close(self) -> None:
        self._episodes.close()

    def _observation(self, outcome: Outcome) -> Any:
        space = self._episodes.spaces.observation
        rows: Any = create_empty_array(space, self._episodes.agents)
        return concatenate(space, outcome.observations, rows)
