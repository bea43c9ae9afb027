"""What training, moving and batteries add to a round's `radios`, and when a device whose battery is spent goes off."""

import numpy as np
import pyarrow as pa

from bridge.contract.plan import Plan
from bridge.contract.report import SCHEMAS, Report, arrays, table
from ns3_scenarios.energy import EnergyMeter
from ns3_scenarios.fleet import Fleet
from ns3_scenarios.mobility import propulsion
from ns3_scenarios.settings import NetworkSettings
from ns3_scenarios.trajectory import Floats

Exit = tuple[int, float]


class Batteries:
    """A round's energy is known only once the round has been simulated. So a device's end is foreseen from the power
    that it drew in the last round, and is never sooner than a message's lifetime after that round.
    """

    def __init__(self, settings: NetworkSettings, fleet: Fleet, plan: Plan) -> None:
        # A block simulates a lifetime past its end. A closed loop is then already there, with messages on the air.
        notice = settings.schedule.expiry * (1 + plan.closed_loop)
        self._training = next(place for place, exchange in enumerate(plan.exchanges) if exchange.train)
        self._fleet, self._notice, self._period = fleet, notice, settings.schedule.period
        self._meter = EnergyMeter.of(settings, fleet.roster.devices, plan.untrained)
        groups = fleet.roster.devices["group"].to_pylist()
        self._left = np.array([settings.battery(name) for name in groups], float)
        self._computes = np.array([settings.gflops(name) is not None for name in groups])
        kinds = (settings.of_group(name, "propulsion", None) for name in groups)
        self._propelled = {device: kind for device, kind in enumerate(kinds) if kind is not None}
        self._off, self._spent_at = np.zeros(len(fleet), bool), np.full(len(fleet), np.nan)
        self.exits: list[Exit] = []
        """Those that have been decided. They are already in the fleet's paths."""
        self._foresee(0, np.arange(len(fleet)), self._meter.idle + self._moving(1) / self._period, 0.0)

    def account(self, report: Report, train_times: Floats | None = None) -> Report:
        """`train_times` are by device. Without them, each training counts in the round in which it ends."""
        if not (self._computes.any() or self._propelled) and np.isnan(self._left).all():
            return report
        radios = report["radios"]
        device, present = radios["device"], radios["tx_time"] + radios["rx_time"] + radios["idle_time"]
        train_times = self._from_events(report.tables["events"]) if train_times is None else train_times
        radios["train_time"] = np.where(self._computes, train_times * (self._fleet.column("data_share") > 0), np.nan)[
            device
        ]
        radios["move_energy"] = self._moving(report.round)[device]
        self._left[device] -= (joules := self._meter.joules(radios))
        radios["battery"] = self._left[device]
        self._foresee(report.round, device, joules / present, self._notice)
        radios["spent_at"] = self._spent_at[device]
        return Report(report.round, {**report.tables, "radios": table(SCHEMAS["radios"], radios)}, report.seconds)

    def _moving(self, number: int) -> Floats:
        """The joules that each device draws for moving in this round."""
        joules, times = np.zeros(len(self._fleet)), ((number - 1) * self._period, number * self._period)
        for device, kind in self._propelled.items():
            joules[device] = propulsion.joules(kind, self._fleet.trajectories[device], *times)
        return joules

    def _from_events(self, events: pa.Table) -> Floats:
        rows = arrays(events)
        trained = rows["device"][(rows["kind"] == "prepare") & (rows["exchange"] == self._training)]
        return np.asarray(np.bincount(trained, minlength=len(self._fleet)) * self._fleet.training_times)

    def _foresee(self, number: int, devices: np.typing.NDArray[np.intp], watts: Floats, notice: float) -> None:
        left = self._left[devices]
        due = (left <= watts * (self._period + self._notice)) & ~self._off[devices]
        lasts = np.divide(left[due], watts[due], out=np.zeros(due.sum()), where=watts[due] > 0).clip(notice)
        self._off[devices[due]] = True
        for device, seconds in zip(devices[due].tolist(), lasts.tolist(), strict=True):
            if (time := self._fleet.switch_off(device, number * self._period, seconds)) < np.inf:
                self.exits.append((device, time))
                self._spent_at[device] = time
