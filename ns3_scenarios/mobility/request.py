"""What a mobility model is asked for."""

from dataclasses import dataclass

import numpy as np

from bridge.support import seeds
from bridge.support.errors import InputError
from ns3_scenarios.mobility.settings import Mobility, prefix
from ns3_scenarios.trajectory import Floats

MAX_LEGS = 10_000_000


@dataclass(frozen=True)
class PathRequest:
    """Legs for `count` devices until `horizon` seconds. A later horizon must only add legs."""

    mobility: Mobility
    count: int
    horizon: float
    seed: int
    group: str = ""

    def stream(self, purpose: str, device: int) -> np.random.Generator:
        return seeds.stream(self.seed, purpose, self.group, device)

    def uniform_places(self) -> Floats:
        return np.array([self.stream("place", device).random(2) for device in range(self.count)]) * self.mobility.area

    def setting(self, name: str) -> str:
        return f"{prefix(self.group)}mobility.{name}"

    def too_many_legs(self) -> InputError:
        return InputError(
            f"{self.setting('model')} = {self.mobility.model!r} makes more than {MAX_LEGS:,} legs in "
            f"{self.horizon:g} s, which is the limit. Use fewer rounds or devices, a lower speed or a larger area."
        )
