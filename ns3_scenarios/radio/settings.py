"""The tables that describe the radio and what else is on its channel."""

import math
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from bridge.contract.plan import MAX_DEVICES, MAX_ROUNDS
from bridge.contract.transport import FRAME_HEADER_BYTES, SMALLEST_FRAME, Transport
from bridge.support.plugins import REFERENCE
from bridge.support.settings import Table, setting
from ns3_scenarios.mobility.settings import Attributes, Place
from ns3_scenarios.radio.attributes import check_attribute
from ns3_scenarios.radio.propagation import Propagation
from ns3_scenarios.radio.sidelink import Sidelink
from ns3_scenarios.radio.standards import BANDS, MTU, label
from ns3_scenarios.radio.transceiver import lacking
from ns3_scenarios.radio.wifi import Wifi

Watts = Annotated[float, Field(ge=0, le=1e6)]
Joules = Annotated[float, Field(gt=0, le=1e15)]
SENDING_WATTS, IDLE_WATTS = 1.14, 0.819


class Radio(Propagation, Sidelink, Wifi):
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
        for attribute in () if self.is_sidelink else self.attributes:
            check_attribute(attribute, str(self.loss), self.spec.qos)
        if self.mtu < FRAME_HEADER_BYTES + SMALLEST_FRAME:
            raise ValueError(
                f"radio.mcs is {self.mcs}, at which a transport block of this pool has only {self.mtu} bytes, and the "
                f"smallest frame needs {FRAME_HEADER_BYTES + SMALLEST_FRAME}. Raise it, or take more subchannels."
            )
        return self

    @property
    def hertz(self) -> float:
        return BANDS[self.gigahertz].megahertz * 1e6

    @property
    def mbps(self) -> float:
        return self.sidelink_rate(self.mcs) if self.is_sidelink else self.wifi_rate

    @property
    def rates(self) -> tuple[float, ...]:
        return tuple(self.mcs_by_rate) if self.is_sidelink else self.wifi_rates

    @property
    def mtu(self) -> int:
        return self.block(self.subchannel_count).bytes if self.is_sidelink else MTU

    def at_rate(self, rate: float) -> Self:
        if rate == self.mbps:
            return self
        return self.model_copy(update={"mcs": self.mcs_by_rate[rate]} if self.is_sidelink else {"rate": rate})

    def offered_rate(self, rate: float, name: str) -> float:
        """The standard's own value of a rate that `name` is set to, which may have been rounded to 32 bits."""
        for offered in self.rates:
            if math.isclose(rate, offered, rel_tol=1e-6):
                return offered
        raise ValueError(lacking(name, rate, self.rates, f"{label(self.standard)} on {self.megahertz} MHz", "Mb/s"))

    def lack_of_room(self, frame_bytes: int) -> str | None:
        """What is wrong if this is `transport.frame_bytes`."""
        if frame_bytes <= (most := self.mtu - FRAME_HEADER_BYTES):
            return None
        return f"transport.frame_bytes is {frame_bytes}, but a frame of this radio holds at most {most}."

    def check_frames(self, transport: Transport, background: "Background") -> None:
        """A size that is not given yet will follow from the radio."""
        if "frame_bytes" in transport.model_fields_set and (lack := self.lack_of_room(transport.frame_bytes)):
            raise ValueError(lack)
        if not (self.is_sidelink and background.count and "frame_bytes" in background.model_fields_set):
            return
        if (size := background.frame_bytes) > self.mtu:
            raise ValueError(f"background.frame_bytes is {size}, but a transport block holds at most {self.mtu}.")
        if "load" in background.model_fields_set and not self.longest_period(background.interval):
            most = 8e-3 * size / self.sidelink.periods[0]
            raise ValueError(
                f"background.load is {background.load:g}, but a reservation of {self.sidelink.label} carries at most "
                f"{most:g} Mb/s in frames of {size} bytes. Lower it, or add background.senders."
            )


class Background(Table):
    """Fixed senders that share the channel and take no part in learning."""

    senders: int = Field(0, ge=0, le=200)
    """The number of stations that send background traffic. They are placed uniformly in the area."""
    positions: list[Place] = Field([], max_length=200)
    """Their positions in metres, in place of random ones. The list also decides how many there are."""
    load: float = setting(1.0, "Mb/s", ge=0.001, le=1000)
    """The load that each station offers, in Mb/s, as frames at Poisson times. On the sidelink they are evenly spaced
    beacons, and by default there are ten a second.
    """
    frame_bytes: int = setting(1000, "bytes", label="background frame size", ge=16, le=MTU)
    """The payload of each background frame, in bytes. On the sidelink the default is 190."""

    @property
    def count(self) -> int:
        return len(self.positions) or self.senders

    @property
    def interval(self) -> float:
        """The mean seconds between a station's frames."""
        return 8e-6 * self.frame_bytes / self.load


class Energy(Table):
    """What a radio draws, in watts. The defaults are those of ns-3's WifiRadioEnergyModel at 3 V."""

    sending: float = setting(SENDING_WATTS, "W", label="power for sending", ge=0, le=1e6)
    """The power in watts that a radio draws while it transmits, or the least such power with `follow_tx_power`."""
    follow_tx_power: bool | None = None
    """Whether a radio draws more than `sending` where its amplifier needs more for its `tx_power`. By default it does
    unless `sending` is set.
    """
    receiving: float = setting(0.939, "W", label="power for receiving", ge=0, le=1e6)
    """The power in watts that it draws while it receives a frame."""
    idle: float = setting(IDLE_WATTS, "W", label="idle power", ge=0, le=1e6)
    """The power in watts that it draws at all other times while the device is present."""
    battery: Joules | None = setting(None, "J")
    """The joules that each device has. A device that has spent them goes off for good."""

    @property
    def follows(self) -> bool:
        return "sending" not in self.model_fields_set if self.follow_tx_power is None else self.follow_tx_power

    def sending_at(self, dbm: float) -> float:
        """By ns-3's LinearWifiTxCurrentModel: the idle power, and an amplifier with an efficiency of 10%."""
        amplified = IDLE_WATTS + 10 ** (dbm / 10 - 3) / 0.1
        return max(self.sending, amplified) if self.follows else self.sending


class Pcap(Table):
    devices: list[Annotated[int, Field(ge=0, lt=MAX_DEVICES)]] = Field([])
    """The devices whose sent and received frames are written to pcap files."""
    rounds: list[Annotated[int, Field(ge=1, le=MAX_ROUNDS)]] = Field([1], min_length=1)
    """The rounds to capture."""
