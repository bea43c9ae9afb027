"""The powers and rates that a closed loop's devices choose, each with the range and the watts that follow from it."""

import functools
import math
from typing import Any

from bridge.support.errors import InputError, RunError
from ns3_scenarios.bindings.records import to_cpp
from ns3_scenarios.engines import medium
from ns3_scenarios.engines.calibration import threshold
from ns3_scenarios.engines.gossip import AS_SET_UP
from ns3_scenarios.engines.scene import Scene
from ns3_scenarios.radio import link_budget
from ns3_scenarios.radio.settings import Energy

REMEMBERED = 4096


class Tunings:
    """Adds each to a C++ `GossipSimulation` as it is first asked for."""

    def __init__(self, simulation: Any, scene: Scene, energy: Energy) -> None:
        self._simulation, self._scene, self._energy = simulation, scene, energy
        self._added = functools.lru_cache(REMEMBERED)(self._add)

    def number(self, device: int, power: float | None, rate: float | None) -> int:
        """The simulation's number for it. A value of None or NaN is the scenario's."""
        usual = self._scene.devices[device].tx_power, self._scene.radio.mbps
        power = usual[0] if power is None or math.isnan(power) else power
        rate = usual[1] if rate is None or math.isnan(rate) else rate
        return AS_SET_UP if (power, rate) == usual else self._added(device, power, rate)

    def _add(self, device: int, power: float, rate: float) -> int:
        scene, usual = self._scene, self._scene.devices[device].tx_power
        if rate not in scene.radio.rates:
            raise RunError(f"Device {device} is to send at {rate:g} Mb/s, which its radio does not have.")
        radio = scene.radio.at_rate(rate)
        if lack := radio.lack_of_room(scene.transport.frame_bytes):
            raise InputError(f"Device {device} has set self.rate = {rate:g}. {lack} Lower it, or keep a higher rate.")
        weakest = threshold(radio, scene.transport.frame_bytes, scene.engine, aside=True)
        tuning = to_cpp(
            medium.bindings().Tuning,
            tx_power=math.nan if power == usual else power,
            rate=rate,
            threshold=weakest,
            reach=link_budget.reach(radio, power),
            extra_watts=self._energy.sending_at(power) - self._energy.sending_at(usual),
            **medium.link_bounds(radio, [power], weakest),
        )
        return int(self._simulation.AddTuning(device, tuning))
