"""The settings of 802.11: who may send, and what a receiver decodes."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from bridge.contract.steps import Power
from bridge.support.settings import Table, one_of, setting
from ns3_scenarios.radio.standards import MTU, STANDARDS, Standard

# ns-3 ignores weaker signals altogether, and senses stronger ones by their energy in any case.
Threshold = Annotated[float, Field(ge=-101, le=-62)]


class Wifi(Table):
    standard: str = setting("a", label="802.11 standard")
    """The 802.11 standard: "a", "g", "n", "p", "ac" or "ax"."""
    band: float | None = setting(None, "GHz")
    """The frequency band in GHz: 2.4, 5 or 5.9. The default follows from the standard."""
    width: int | None = setting(None, "MHz", label="channel width")
    """The channel width in MHz. The default is 20, and 10 for 802.11p."""
    rate: float | None = setting(None, "Mb/s", label="data rate")
    """The PHY data rate in Mb/s, which fixes the MCS. The default follows from the standard: 24 for 802.11a."""
    tx_power: Power = setting(16.02, "dBm", label="transmit power")
    """The transmit power in dBm."""
    sensitivity: Threshold | None = setting(None, "dBm")
    """The weakest signal, in dBm, whose preamble is detected and that makes the channel busy. The default is -82, and
    -92 for 802.11p.
    """
    carrier_sense: Threshold | None = setting(None, "dBm")
    """The weakest signal that makes the channel busy, in dBm, if that is not `sensitivity`."""
    noise_figure: float = setting(7.0, "dB", ge=0, le=40)
    """The dB that the receiver adds to the thermal noise."""
    error_model: Literal["table", "nist", "yans"] = "table"
    """Which of ns-3's error-rate models decides from the SINR whether a frame is received."""
    aifsn: int | None = setting(None, label="AIFSN", ge=1, le=15)
    """The slots that a sender waits after the SIFS, before its backoff. The default is 2 for 802.11a and g, 3 for n, ac
    and ax, and 6 for 802.11p.
    """

    @field_validator("standard")
    @classmethod
    def _known_standard(cls, standard: str) -> str:
        return one_of(standard.lower().removeprefix("802.11"), STANDARDS)

    @model_validator(mode="after")
    def _in_the_standard(self) -> Self:
        name = f"802.11{self.standard}"
        _offered("band", self.gigahertz, self.spec.bands, f"{name} has", "GHz")
        widths = tuple(width for width in self.spec.subcarriers if width <= 40 or self.gigahertz != 2.4)
        _offered("width", self.megahertz, widths, f"{name} at {self.gigahertz:g} GHz has", "MHz")
        _offered("rate", self.mbps, self.rates, self._rates_owner, "Mb/s")
        return self

    def offered_rate(self, rate: float, name: str) -> float:
        """The standard's own value of a rate that `name` is set to, which may have been rounded to 32 bits."""
        for offered in self.rates:
            if math.isclose(rate, offered, rel_tol=1e-6):
                return offered
        raise ValueError(_lacking(name, rate, self.rates, self._rates_owner, "Mb/s"))

    @property
    def rates(self) -> tuple[float, ...]:
        return tuple(self.spec.rates(self.megahertz))

    @property
    def _rates_owner(self) -> str:
        return f"802.11{self.standard} on {self.megahertz} MHz has"

    @property
    def spec(self) -> Standard:
        return STANDARDS[self.standard]

    @property
    def mtu(self) -> int:
        return MTU

    @property
    def weakest_preamble(self) -> float:
        return self.spec.sensitivity if self.sensitivity is None else self.sensitivity

    @property
    def slots_before_backoff(self) -> int:
        return self.aifsn or self.spec.aifsn or (3 if self.spec.qos else 2)

    @property
    def gigahertz(self) -> float:
        return self.spec.bands[0] if self.band is None else self.band

    @property
    def megahertz(self) -> int:
        return next(iter(self.spec.subcarriers)) if self.width is None else self.width

    @property
    def mbps(self) -> float:
        return self.spec.rates(self.megahertz)[self.spec.default] if self.rate is None else self.rate


def _offered(setting: str, value: float, choices: tuple[float, ...], owner: str, unit: str) -> None:
    if value not in choices:
        raise ValueError(_lacking(f"radio.{setting}", value, choices, owner, unit))


def _lacking(name: str, value: float, choices: tuple[float, ...], owner: str, unit: str) -> str:
    return f"{name} is {value:g}, but {owner} only {', '.join(f'{c:g}' for c in choices)} {unit}."
