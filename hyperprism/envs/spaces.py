"""What one device observes and does, by its protocol's own spaces."""

from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from gymnasium import Space, spaces
from torch import Tensor

from bridge.support import plugins
from bridge.support.errors import InputError
from hyperprism.config.resolved import Scenario
from learner import protocols

NEEDED = ("observation_space", "action_space", "observe", "act")


@dataclass(frozen=True)
class Spaces:
    protocol: str
    observation: Space[Any]
    action: Space[Any]

    @classmethod
    def of(cls, scenario: Scenario) -> Self:
        """The spaces may be properties that read `options` and `settings`."""
        name, kind = Path(scenario.learning.algorithm).name, protocols.find(scenario.learning.algorithm)
        if lacking := [each for each in NEEDED if not hasattr(kind, each)]:
            raise InputError(
                f"An environment needs a protocol with {', '.join(NEEDED)}, and {name} lacks {', '.join(lacking)}. "
                'learning.algorithm = "power-control" is one.'
            )
        assert kind
        device = SimpleNamespace(loop=SimpleNamespace(settings=scenario))
        protocol = protocols.instance(kind, device, protocols.options_of(kind, scenario))
        with plugins.blaming(scenario.learning.algorithm):
            found = [getattr(protocol, each) for each in NEEDED[:2]]
        if not all(isinstance(each, Space) and each.is_np_flattenable for each in found):
            raise InputError(
                f"{name}: observation_space and action_space must be spaces of Gymnasium with a fixed size."
            )
        return cls(name, *found)

    def observed(self, given: Any) -> Any:
        if (value := _cast(self.observation, given)) is None:
            raise InputError(f"{self.protocol}: observe gave {given!r:.200}, which is not in {self.observation}.")
        return value

    def action_of(self, agent: int, given: Any) -> Any:
        if (value := _cast(self.action, given)) is None:
            raise InputError(f"The action {given!r:.200} of device {agent} is not in {self.action}.")
        return value

    def nothing(self) -> Any:
        """What stands for the observation of a device that is absent."""
        return _zeros(self.observation)


def _cast(space: Space[Any], given: Any) -> Any:
    """A copy in the space's own types, or None if the value is not in the space."""
    if isinstance(space, spaces.Dict):
        keyed = isinstance(given, dict) and given.keys() == space.keys()
        named = {name: _cast(each, given[name] if keyed else None) for name, each in space.items()}
        return None if any(each is None for each in named.values()) else named
    if isinstance(space, spaces.Tuple):
        listed = isinstance(given, tuple | list) and len(given) == len(space)
        parts = tuple(_cast(each, given[place] if listed else None) for place, each in enumerate(space))
        return None if any(each is None for each in parts) else parts
    try:
        numbers = np.array(given.tolist() if isinstance(given, Tensor) else given, float)
    except (TypeError, ValueError):
        return None
    if np.isnan(numbers).any() or not (np.issubdtype(space.dtype, np.floating) or (numbers % 1 == 0).all()):
        return None
    value = numbers.astype(space.dtype)
    value = value[()] if isinstance(space, spaces.Discrete) else value
    return value if space.contains(value) else None


def _zeros(space: Any) -> Any:
    if isinstance(space, spaces.Dict):
        return {name: _zeros(each) for name, each in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(map(_zeros, space))
    zeros = np.zeros(space.shape, space.dtype)
    return zeros.clip(space.low, space.high) if isinstance(space, spaces.Box) else zeros + getattr(space, "start", 0)
