"""The sample of a run's rounds that a report reads, which keeps the report small however long the run is."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bridge.contract.report import BROADCAST
from hyperprism.analysis.metrics import LOSSES
from hyperprism.analysis.results import Run
from ns3_scenarios.trajectory import Trajectory

# These limits apply to a whole report, and are divided among its runs.
MAX_FRAMES, MAX_DOTS, MAX_ROWS = 100, 50_000, 2_000_000
RADIO_ROUNDS, MAX_PAIRS = 25, 1_000_000
LEG = ["time", "x", "y", "z", "vx", "vy", "vz"]


class SampledRun:
    def __init__(self, run: Run, name: str, among: int) -> None:
        """`among` is the number of runs in the report."""
        self.run, self.name, self.among = run, name, among
        self.metrics = metrics = run.metrics
        self.has_radio = bool(metrics["bytes_on_air"].notna().any())
        rows = max(1, int(metrics[["delivered", *LOSSES.values()]].sum(axis=1).max()))
        count = min(MAX_FRAMES, MAX_DOTS // len(run.devices) // among, MAX_ROWS // rows // among)
        self.rounds = evenly_spaced(metrics["round"].to_numpy(), max(2, count))
        self.radio_rounds = evenly_spaced(self.rounds, max(1, min(RADIO_ROUNDS, MAX_PAIRS // len(run.devices) ** 2)))

    @cached_property
    def arrivals(self) -> pd.DataFrame:
        return self.run._read("network/deliveries", self.rounds).dropna(subset="arrived_at")

    def receptions(self) -> pd.DataFrame:
        """A row for each broadcast and each other device: their `distance`, and whether it `arrived`.

        `deliveries` leaves out the devices that were out of range and heard nothing, so its shares would be too high.
        """
        run, count = self.run, len(self.run.devices)
        messages = run._read("network/messages", self.radio_rounds)
        messages = messages[messages["destination"] == BROADCAST]
        radios = run._read("network/radios", self.radio_rounds)
        radios["on"] = radios[["tx_time", "rx_time", "idle_time"]].sum(axis=1)
        on = radios.pivot(index="round", columns="device", values="on").reindex(messages["round"], columns=range(count))
        # Only for a device that was present throughout the round do the tables tell that it could have received.
        listening = on.to_numpy() >= run.settings["schedule"]["period"] * (1 - 1e-6)
        own = np.arange(len(messages)), messages["sender"].to_numpy()
        listening[own] = False
        places = self._places(messages["sent_at"].to_numpy())
        distance = np.linalg.norm(places - places[own][:, None], axis=-1)
        arrived = np.zeros_like(listening)
        row = pd.Index(messages["message"]).get_indexer(self.arrivals["message"])
        arrived[row[row >= 0], self.arrivals["receiver"].to_numpy()[row >= 0]] = True
        return pd.DataFrame({"distance": distance[listening], "arrived": arrived[listening]})

    def _places(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        """Every device's position at these times, with the shape (times, devices, 3)."""
        places = np.tile(self.run.devices[["x", "y", "z"]].to_numpy(float), (len(times), 1, 1))
        legs = self.run._read("network/legs", range(1, self.radio_rounds[-1] + 1))
        values = legs[LEG].to_numpy()
        for device, rows in legs.groupby("device").indices.items():
            places[:, device] = Trajectory("", values[rows]).position(times)
        return places


def evenly_spaced(values: NDArray[Any], count: int) -> NDArray[Any]:
    """At most `count` of the values, evenly spaced from the first to the last."""
    return values if len(values) <= count else values[np.linspace(0, len(values) - 1, count).round().astype(int)]


def numbers(values: Any) -> list[Any]:
    """Values for JSON, rounded to seven digits, with null where nothing was measured."""
    return [float(f"{value:.7g}") if np.isfinite(value) else None for value in np.asarray(values, float).tolist()]
