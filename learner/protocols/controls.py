"""What protocols do to their devices' radios and paths. The network carries it out one reaction time later."""

import bisect
import math
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from bridge.contract.plan import HIGHEST_POWER, LOWEST_POWER
from bridge.contract.report import Roster
from bridge.contract.steps import Course, Retuning, Turn
from bridge.support.errors import RunError
from learner.protocols.device import Device, number_of

Command = Retuning | Course
UNITS = {"tx_power": "dBm", "rate": "Mb/s"}
LIMITED = {
    "speed": "was steered faster than its top speed, and went at that. Lower its speed, or raise steering.top_speed or "
    "its group's top_speed.",
    "area": "was steered out of mobility.area or into the ground, and stopped at the edge.",
}
FLAT_BUILDINGS = (
    "Buildings have no height, so they weaken the signals of a device that climbs as they do on the ground."
)
MAX_COORDINATE = 1e12


@dataclass
class ControlState:
    """It is what a checkpoint holds."""

    commands: list[Command] = field(default_factory=list)
    """All of the run so far, since a resumed run must give them to a fresh network."""
    told: int = 0
    """How many of them the network has."""
    tunings: dict[int, tuple[float | None, float | None]] = field(default_factory=dict)
    """The power and the rate of the devices that have set one. None is the scenario's."""
    notices: dict[str, str] = field(default_factory=dict)
    """The first of each kind."""


class Controls:
    """It raises Python's own errors, as a `Device` does. `on_course` is given the time at which each one begins."""

    def __init__(self, settings: Any, roster: Roster, on_course: Callable[[float], None]) -> None:
        self.state, self._settings, self._on_course = ControlState(), settings, on_course
        self._powers: list[float] = roster.devices["tx_power"].to_pylist()
        self.has_radio: bool = settings.network.source.simulated
        self._has_buildings = self.has_radio and settings.radio.buildings != "none"

    def tuning(self, device: Device) -> tuple[float | None, float | None]:
        """The power and the rate of a `Send`."""
        return self.state.tunings.get(device.number, (None, None))

    def tx_power(self, device: Device) -> float:
        power = self.tuning(device)[0]
        return self._powers[device.number] if power is None else power

    def rate(self, device: Device) -> float:
        return float(self.tuning(device)[1] or self._settings.radio.mbps)

    def set_tx_power(self, device: Device, value: object) -> None:
        power = self._for_radio(device, "tx_power", value)
        if not LOWEST_POWER <= power <= HIGHEST_POWER:
            raise ValueError(f"self.tx_power is {power:g}, but must be from {LOWEST_POWER} to {HIGHEST_POWER} dBm.")
        self._retune(device, None if power == self._powers[device.number] else power, self.tuning(device)[1])

    def set_rate(self, device: Device, value: object) -> None:
        radio = self._settings.radio
        rate = radio.offered_rate(self._for_radio(device, "rate", value), "self.rate")
        self._retune(device, self.tuning(device)[0], None if rate == radio.mbps else rate)

    def check_payload(self, device: Device, payload: Mapping[str, object]) -> None:
        """A protocol may well tell its receivers its power, so only another value than the device's is suspect."""
        for name in UNITS.keys() & payload.keys():
            value, own = payload[name], self.tx_power(device) if name == "tx_power" else self.rate(device)
            if isinstance(value, Tensor) and value.numel() == 1:
                value = value.item()
            if isinstance(value, numbers.Real) and not math.isclose(value, own, rel_tol=1e-6):
                self.state.notices.setdefault(
                    name,
                    f"A message has {name}={value:g} in its payload, which does not change how it is sent. To send at "
                    f"{value:g} {UNITS[name]}, set self.{name} first. If it means something else, rename it.",
                )

    def move_to(self, device: Device, x: object, y: object, z: object, speed: object) -> None:
        target = _finite(x, "x"), _finite(y, "y"), None if z is None else _finite(z, "z")
        pace = None if speed is None else _finite(speed, "speed")
        if pace is not None and pace <= 0:
            raise ValueError(f"speed must be above 0, not {pace:g}. To stop, set self.velocity = (0, 0, 0).")
        self._steer(device, Course(self._due(device), device.number, None, target, pace))

    def set_velocity(self, device: Device, value: Any) -> None:
        parts = value.tolist() if hasattr(value, "tolist") else value
        if not (isinstance(parts, list | tuple) and len(parts) in (2, 3)):
            raise TypeError(f"self.velocity must be (vx, vy) or (vx, vy, vz) in m/s, not {value!r:.60}.")
        vx, vy, vz = (_finite(each, "Each part of self.velocity") for each in (*parts, 0)[:3])
        self._steer(device, Course(self._due(device), device.number, (vx, vy, vz)))

    def untold(self) -> list[Command]:
        """The commands since the last call."""
        first, self.state.told = self.state.told, len(self.state.commands)
        return self.state.commands[first:]

    def follow(self, turns: list[Turn], commands: list[Command], devices: list[Device]) -> None:
        """Let the devices know the paths that the network has made of the courses among these commands."""
        if [turn.device for turn in turns] != [each.device for each in commands if isinstance(each, Course)]:
            raise RunError("The network does not answer each course with a turn, so it cannot steer devices.")
        for number, legs, limits in turns:
            own = devices[number].state.legs
            own[bisect.bisect_left(own, legs[0][0], key=lambda leg: leg[0]) :] = legs
            for limit in limits:
                self.state.notices.setdefault(limit, f"At {legs[0][0]:g} s, device {number} {LIMITED[limit]}")
            if self._has_buildings and any(leg[6] > 0 for leg in legs):
                self.state.notices.setdefault("buildings", FLAT_BUILDINGS)

    def _for_radio(self, device: Device, name: str, value: object) -> float:
        if not self.has_radio:
            raise ValueError(
                f'self.{name} has no effect with network.kind = "{self._settings.network.kind}". It needs "ns3".'
            )
        if device.role == "cloud":
            raise ValueError(f"The cloud has no radio, so it cannot set self.{name}.")
        return number_of(value, f"self.{name}")

    def _retune(self, device: Device, power: float | None, rate: float | None) -> None:
        if (power, rate) != self.tuning(device):
            self.state.tunings[device.number] = power, rate
            self.state.commands.append(Retuning(self._due(device), device.number, power, rate))

    def _steer(self, device: Device, course: Course) -> None:
        if device.role == "cloud":
            raise ValueError("The cloud has no position, so it cannot be steered.")
        self.state.commands.append(course)
        self._on_course(course.time)

    def _due(self, device: Device) -> float:
        return float(device.state.time + self._settings.schedule.reaction)


def _finite(value: object, what: str) -> float:
    if not abs(number := number_of(value, what)) <= MAX_COORDINATE:
        raise ValueError(f"{what} must be finite and at most {MAX_COORDINATE:g}, not {number:g}.")
    return number
