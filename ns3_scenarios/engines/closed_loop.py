"""One ns-3 simulation for a whole run, which is given its messages as it goes."""

from pathlib import Path

import numpy as np

from bridge.contract.rows import Rows
from bridge.contract.steps import Notification
from ns3_scenarios.bindings.records import from_cpp
from ns3_scenarios.engines import medium, simulation, wifi
from ns3_scenarios.engines.gossip import Gossip
from ns3_scenarios.engines.scene import Scene
from ns3_scenarios.engines.setup import check_clock
from ns3_scenarios.engines.simulation import Tables
from ns3_scenarios.trajectory import Floats


class RadioChannel:
    def __init__(self, scene: Scene, threshold: float, reaction: float) -> None:
        self._network, _ = wifi.build(scene, threshold, simulation.reach_of(scene), Path(), {})
        self._simulation = medium.bindings().ClosedLoopSimulation(self._network, reaction)
        self._gossip, self._scene = Gossip(self._simulation, scene), scene

    def add(self, messages: Rows) -> None:
        self._simulation.Add(self._gossip.to_cpp(messages, messages["bytes"], True), len(messages["bytes"]))

    def run_until(self, time: float, deliveries: bool, departures: bool) -> tuple[float, list[Notification]]:
        now = self._simulation.RunUntil(time, deliveries, departures)
        check_clock(self._scene, now)
        if not self._simulation.notifications.count:
            return now, []
        rows = zip(*(values.tolist() for values in from_cpp(self._simulation.notifications).values()), strict=True)
        return now, [
            Notification(at, message, receiver, power, False)
            if receiver >= 0
            else Notification(at, message, None, None, bool(acknowledged))
            for at, message, receiver, power, acknowledged in rows
        ]

    def quiet_until(self) -> float:
        return float(self._simulation.quietUntil)

    def busy_times(self) -> Floats:
        self._simulation.MeasureBusyTimes()
        return np.asarray(from_cpp(self._simulation.busyTimes)["busy_time"])

    def switch_off(self, device: int, time: float) -> None:
        self._network.SwitchOff(device, time)

    def tables(self, number: int, messages: Rows) -> Tables:
        return self._gossip.tables(messages, messages["bytes"]) | simulation.network_tables(self._network, number)
