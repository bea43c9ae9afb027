"""The joules that devices use, from the times in a report's `radios`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from ns3_scenarios.settings import NetworkSettings
from ns3_scenarios.trajectory import Floats


@dataclass(frozen=True)
class EnergyMeter:
    """Watts. Those for sending and for training are by device."""

    sending: Floats
    training: Floats
    receiving: float
    idle: float

    @classmethod
    def of(cls, settings: NetworkSettings, devices: pa.Table, untrained: Sequence[int] = ()) -> Self:
        energy, groups = settings.energy, devices["group"].to_pylist()
        sending = [energy.sending_at(dbm) for dbm in devices["tx_power"].to_pylist()]
        training = [settings.of_group(name, "compute_power", settings.compute.power) for name in groups]
        training = [0.0 if device in untrained else watts for device, watts in enumerate(training)]
        return cls(np.array(sending), np.array(training), energy.receiving, energy.idle)

    def joules(self, radios: Any) -> Floats:
        device = radios["device"]
        busy = radios["tx_time"] * self.sending[device] + radios["rx_time"] * self.receiving
        training = np.nan_to_num(radios["train_time"]) * self.training[device]
        return np.asarray(
            busy + radios["idle_time"] * self.idle + training + radios["extra_tx_energy"] + radios["move_energy"]
        )
