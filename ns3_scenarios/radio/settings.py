"""The tables that describe the radio and what else is on its channel."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from bridge.contract.plan import MAX_DEVICES, MAX_ROUNDS
from bridge.support.settings import Table, one_of
from ns3_scenarios.mobility.settings import MAX_METRES, Attributes, Place
from ns3_scenarios.radio.attributes import check_attribute
from ns3_scenarios.radio.loss_models import LOSSES
from ns3_scenarios.radio.standards import BANDS, STANDARDS, Standard

Power = Annotated[float, Field(ge=-200, le=100)]


class Radio(Table):
    standard: str = "a"
    """The 802.11 standard: "a", "g", "n", "p", "ac" or "ax"."""
    band: float | None = None
    """The frequency band in GHz: 2.4, 5 or 5.9. The default follows from the standard."""
    width: int | None = None
    """The channel width in MHz. The default is 20, and 10 for 802.11p."""
    rate: float | None = None
    """The PHY data rate in Mb/s, which fixes the MCS. The default follows from the standard: 24 for 802.11a."""
    tx_power: Power = 16.02
    """The transmit power in dBm."""
    loss: str = "log-distance"
    """The path loss model: "log-distance", "friis", "two-ray", "range", or an ns-3 TypeId."""
    exponent: float = Field(3.0, ge=1, le=10)
    """log-distance: the path loss exponent."""
    reference_loss: float | None = Field(None, ge=0, le=200)
    """log-distance: the path loss at 1 m, in dB. The default is that of free space in the band."""
    antenna_height: float = Field(1.5, ge=0.01, le=1000)
    """For "two-ray" and loss models given by TypeId: the antenna's height above the device's position, in metres."""
    range: float = Field(50.0, gt=0, le=MAX_METRES)
    """range: the distance in metres up to which there is no path loss, and beyond which nothing is received."""
    loss_attributes: Attributes = Field({})
    """The attributes of a loss model given by its TypeId."""
    fading: Literal["none", "nakagami"] = "none"
    """The fast fading model. Its gain is drawn anew for each frame at each receiver."""
    nakagami_m: float = Field(3.0, ge=0.5, le=1000)
    """nakagami: the shape parameter m. A value of 1 is Rayleigh fading, and larger values are milder."""
    shadowing: float = Field(0.0, ge=0, le=40)
    """The standard deviation of log-normal shadowing, in dB."""
    shadowing_distance: float = Field(20.0, ge=0.01, le=MAX_METRES)
    """The decorrelation distance of shadowing: the metres that a link's two ends must move, added together, until it
    has mostly changed.
    """
    attributes: Attributes = Field({})
    """Default values for ns-3 attributes, such as "ns3::WifiPhy::RxNoiseFigure" = 5."""

    @field_validator("standard")
    @classmethod
    def _known_standard(cls, standard: str) -> str:
        return one_of(standard.lower().removeprefix("802.11"), STANDARDS)

    @field_validator("loss")
    @classmethod
    def _known_loss(cls, loss: str) -> str:
        return loss if loss.startswith("ns3::") else one_of(loss, LOSSES, ' or an ns-3 TypeId ("ns3::...")')

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        name = f"802.11{self.standard}"
        _offered("band", self.gigahertz, self.spec.bands, f"{name} has", "GHz")
        widths = tuple(width for width in self.spec.subcarriers if width <= 40 or self.gigahertz != 2.4)
        _offered("width", self.megahertz, widths, f"{name} at {self.gigahertz:g} GHz has", "MHz")
        _offered(
            "rate", self.mbps, tuple(self.spec.rates(self.megahertz)), f"{name} on {self.megahertz} MHz has", "Mb/s"
        )
        if self.loss_attributes and self.loss in LOSSES:
            raise ValueError(f"radio.loss_attributes needs an ns-3 TypeId in radio.loss, not {self.loss!r}.")
        for attribute in self.attributes:
            check_attribute(attribute, self.loss, self.spec.qos)
        return self

    @property
    def spec(self) -> Standard:
        return STANDARDS[self.standard]

    @property
    def gigahertz(self) -> float:
        return self.spec.bands[0] if self.band is None else self.band

    @property
    def megahertz(self) -> int:
        return next(iter(self.spec.subcarriers)) if self.width is None else self.width

    @property
    def mbps(self) -> float:
        return self.spec.rates(self.megahertz)[self.spec.default] if self.rate is None else self.rate

    @property
    def hertz(self) -> float:
        return BANDS[self.gigahertz].megahertz * 1e6

    @property
    def loss_at_one_metre(self) -> float:
        free_space = round(20 * math.log10(4 * math.pi * self.hertz / 3e8), 4)
        return free_space if self.reference_loss is None else self.reference_loss

    def explicit(self) -> Self:
        """The same radio with every default that follows from the standard written out."""
        values = {"band": self.gigahertz, "width": self.megahertz, "rate": self.mbps}
        return self.model_copy(update={**values, "reference_loss": self.loss_at_one_metre})


def _offered(setting: str, value: float, choices: tuple[float, ...], owner: str, unit: str) -> None:
    if value not in choices:
        raise ValueError(
            f"radio.{setting} is {value:g}, but {owner} only {', '.join(f'{c:g}' for c in choices)} {unit}."
        )


class Background(Table):
    """Fixed senders that share the channel and take no part in learning."""

    senders: int = Field(0, ge=0, le=200)
    """The number of stations that send background traffic. They are placed uniformly in the area."""
    positions: list[Place] = Field([], max_length=200)
    """Their positions in metres, in place of random ones. The list also decides how many there are."""
    load: float = Field(1.0, ge=0.001, le=1000)
    """The load that each station offers, in Mb/s, as frames at Poisson times."""
    frame_bytes: int = Field(1000, ge=16, le=2296)
    """The payload of each background frame, in bytes."""

    @property
    def count(self) -> int:
        return len(self.positions) or self.senders


class Energy(Table):
    """What a radio draws, in watts. The defaults are those of ns-3's WifiRadioEnergyModel at 3 V."""

    sending: float = Field(1.14, ge=0, le=1e6)
    """The power in watts that a radio draws while it transmits."""
    receiving: float = Field(0.939, ge=0, le=1e6)
    """The power in watts that it draws while it receives a frame."""
    idle: float = Field(0.819, ge=0, le=1e6)
    """The power in watts that it draws at all other times while the device is present."""


class Pcap(Table):
    devices: list[Annotated[int, Field(ge=0, lt=MAX_DEVICES)]] = Field([])
    """The devices whose sent and received frames are written to pcap files."""
    rounds: list[Annotated[int, Field(ge=1, le=MAX_ROUNDS)]] = Field([1], min_length=1)
    """The rounds to capture."""
