"""The settings that 802.11 and the sidelink share: the standard, the channel and the power."""

from typing import Annotated

from pydantic import Field, field_validator

from bridge.contract.plan import Power
from bridge.support.settings import Table, one_of, setting
from ns3_scenarios.radio.standards import NAMES, SIDELINK_BAND, SIDELINK_WIDTH, SIDELINKS, STANDARDS

# ns-3 ignores weaker signals altogether, and senses stronger ones by their energy in any case.
Threshold = Annotated[float, Field(ge=-101, le=-62)]


class Transceiver(Table):
    standard: str = setting("a", label="radio standard")
    """The 802.11 standard "a", "g", "n", "p", "ac" or "ax", or the cellular sidelink "lte-v2x" or "nr-v2x"."""
    band: float | None = setting(None, "GHz")
    """The frequency band in GHz: 2.4, 5 or 5.9. The default follows from the standard."""
    width: int | None = setting(None, "MHz", label="channel width")
    """The channel width in MHz. The default is 20, and 10 for 802.11p and the sidelink."""
    tx_power: Power = setting(16.02, "dBm", label="transmit power")
    """The transmit power in dBm."""
    sensitivity: Threshold | None = setting(None, "dBm")
    """The weakest signal, in dBm, whose preamble is detected and that makes the channel busy. The default is -82, and
    -92 for 802.11p. On the sidelink it is the weakest that is decoded, and by default only the noise sets that limit.
    """
    noise_figure: float = setting(7.0, "dB", ge=0, le=40)
    """The dB that the receiver adds to the thermal noise."""

    @field_validator("standard")
    @classmethod
    def _known_standard(cls, standard: str) -> str:
        return one_of(standard.lower().removeprefix("802.11"), NAMES)

    @property
    def is_sidelink(self) -> bool:
        return self.standard in SIDELINKS

    @property
    def gigahertz(self) -> float:
        if self.band is not None:
            return self.band
        return SIDELINK_BAND if self.is_sidelink else STANDARDS[self.standard].bands[0]

    @property
    def megahertz(self) -> int:
        if self.width is not None:
            return self.width
        return SIDELINK_WIDTH if self.is_sidelink else next(iter(STANDARDS[self.standard].subcarriers))


def check_offered(setting: str, value: float, choices: tuple[float, ...], owner: str, unit: str) -> None:
    if value not in choices:
        raise ValueError(lacking(f"radio.{setting}", value, choices, owner, unit))


def lacking(name: str, value: float, choices: tuple[float, ...], owner: str, unit: str) -> str:
    return f"{name} is {value:g}, but {owner} has only {', '.join(f'{c:g}' for c in choices)} {unit}."
