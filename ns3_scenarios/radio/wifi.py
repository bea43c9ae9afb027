"""The settings of 802.11: who may send, and what a receiver decodes."""

from typing import Literal, Self

from pydantic import model_validator

from bridge.support.settings import setting
from ns3_scenarios.radio.standards import STANDARDS, Standard
from ns3_scenarios.radio.transceiver import Threshold, Transceiver, check_offered


class Wifi(Transceiver):
    rate: float | None = setting(None, "Mb/s", label="data rate")
    """The PHY data rate in Mb/s, which fixes the MCS. The default follows from the standard: 24 for 802.11a."""
    carrier_sense: Threshold | None = setting(None, "dBm")
    """The weakest signal that makes the channel busy, in dBm, if that is not `sensitivity`."""
    error_model: Literal["table", "nist", "yans"] = "table"
    """Which of ns-3's error-rate models decides from the SINR whether a frame is received."""
    aifsn: int | None = setting(None, label="AIFSN", ge=1, le=15)
    """The slots that a sender waits after the SIFS, before its backoff. The default is 2 for 802.11a and g, 3 for n, ac
    and ax, and 6 for 802.11p.
    """

    @model_validator(mode="after")
    def _in_the_standard(self) -> Self:
        if self.is_sidelink:
            return self
        name = f"802.11{self.standard}"
        check_offered("band", self.gigahertz, self.spec.bands, name, "GHz")
        widths = tuple(width for width in self.spec.subcarriers if width <= 40 or self.gigahertz != 2.4)
        check_offered("width", self.megahertz, widths, f"{name} at {self.gigahertz:g} GHz", "MHz")
        check_offered("rate", self.wifi_rate, self.wifi_rates, f"{name} on {self.megahertz} MHz", "Mb/s")
        return self

    @property
    def spec(self) -> Standard:
        return STANDARDS[self.standard]

    @property
    def wifi_rates(self) -> tuple[float, ...]:
        return tuple(self.spec.rates(self.megahertz))

    @property
    def wifi_rate(self) -> float:
        return self.wifi_rates[self.spec.default] if self.rate is None else self.rate

    @property
    def weakest_preamble(self) -> float:
        return self.spec.sensitivity if self.sensitivity is None else self.sensitivity

    @property
    def slots_before_backoff(self) -> int:
        return self.aifsn or self.spec.aifsn or (3 if self.spec.qos else 2)
