"""The tables that describe the radio and what else is on its channel."""

from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from bridge.contract.plan import MAX_DEVICES, MAX_ROUNDS
from bridge.support.plugins import REFERENCE
from bridge.support.settings import Table
from ns3_scenarios.mobility.settings import Attributes, Place
from ns3_scenarios.radio.attributes import ALSO_SET_BY, check_attribute
from ns3_scenarios.radio.propagation import Propagation
from ns3_scenarios.radio.standards import BANDS, MTU
from ns3_scenarios.radio.wifi import Wifi

Watts = Annotated[float, Field(ge=0, le=1e6)]
Joules = Annotated[float, Field(gt=0, le=1e15)]
SENDING_WATTS, IDLE_WATTS = 1.14, 0.819


class Radio(Propagation, Wifi):
    attributes: Attributes = Field({})
    """Default values for ns-3 attributes, such as "ns3::Txop::MinCws" = 31."""
    setup: str | None = None
    """A function, as "file.py:name", that is given the ns-3 objects of each block before it runs."""
    setup_library: str | None = None
    """A C++ source file or a shared library (.so) that is loaded before `setup` is called."""

    @field_validator("setup")
    @classmethod
    def _named(cls, setup: str | None) -> str | None:
        if setup is not None and not REFERENCE.fullmatch(setup):
            raise ValueError(f'must name a function, as in "setup.py:attach", not {setup!r}.')
        return setup

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.setup_library and not self.setup:
            raise ValueError("radio.setup_library is loaded for radio.setup, which is not set.")
        for attribute in self.attributes:
            check_attribute(attribute, str(self.loss), self.spec.qos)
            # A run's scenario.toml spells out the defaults, so only another value can be the user's own.
            name, usual = ALSO_SET_BY.get(attribute, ("", ()))
            if name and getattr(self, name) not in (None, *usual):
                raise ValueError(f"radio.{name} and {attribute} in radio.attributes set the same. Remove one of them.")
        return self

    @property
    def hertz(self) -> float:
        return BANDS[self.gigahertz].megahertz * 1e6

    def explicit(self) -> Self:
        """The same radio with every default that follows from other settings written out."""
        values: dict[str, Any] = {"band": self.gigahertz, "width": self.megahertz, "rate": self.mbps}
        values |= {"sensitivity": self.weakest_preamble, "aifsn": self.aifsn or self.spec.aifsn}
        values |= zip(("wall_loss", "indoor_loss"), self.building_losses, strict=True)
        return self.model_copy(update={**values, "reference_loss": self.loss_at_one_metre})


class Background(Table):
    """Fixed senders that share the channel and take no part in learning."""

    senders: int = Field(0, ge=0, le=200)
    """The number of stations that send background traffic. They are placed uniformly in the area."""
    positions: list[Place] = Field([], max_length=200)
    """Their positions in metres, in place of random ones. The list also decides how many there are."""
    load: float = Field(1.0, ge=0.001, le=1000)
    """The load that each station offers, in Mb/s, as frames at Poisson times."""
    frame_bytes: int = Field(1000, ge=16, le=MTU)
    """The payload of each background frame, in bytes."""

    @property
    def count(self) -> int:
        return len(self.positions) or self.senders


class Energy(Table):
    """What a radio draws, in watts. The defaults are those of ns-3's WifiRadioEnergyModel at 3 V."""

    sending: float = Field(SENDING_WATTS, ge=0, le=1e6)
    """The power in watts that a radio draws while it transmits. If you set it, it holds at any `tx_power`."""
    follow_tx_power: bool | None = None
    """Whether a radio draws more than `sending` where its amplifier needs more for its `tx_power`. By default it does
    unless `sending` is set.
    """
    receiving: float = Field(0.939, ge=0, le=1e6)
    """The power in watts that it draws while it receives a frame."""
    idle: float = Field(IDLE_WATTS, ge=0, le=1e6)
    """The power in watts that it draws at all other times while the device is present."""
    battery: Joules | None = None
    """The joules that each device has. A device that has spent them goes off for good."""

    @model_validator(mode="before")
    @classmethod
    def _follows(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("sending", SENDING_WATTS) != SENDING_WATTS:
            return {name: value for name, value in given.items() if name != "follow_tx_power"}
        return {"follow_tx_power": True} | given if isinstance(given, dict) and "sending" not in given else given

    def sending_at(self, dbm: float) -> float:
        """By ns-3's LinearWifiTxCurrentModel: the idle power, and an amplifier with an efficiency of 10%."""
        amplified = IDLE_WATTS + 10 ** (dbm / 10 - 3) / 0.1
        return max(self.sending, amplified) if self.follow_tx_power else self.sending


class Pcap(Table):
    devices: list[Annotated[int, Field(ge=0, lt=MAX_DEVICES)]] = Field([])
    """The devices whose sent and received frames are written to pcap files."""
    rounds: list[Annotated[int, Field(ge=1, le=MAX_ROUNDS)]] = Field([1], min_length=1)
    """The rounds to capture."""
