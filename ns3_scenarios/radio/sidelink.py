"""The settings of the cellular sidelink: its resource pool, and how devices select from it."""

import itertools
import math
from typing import Any, Literal, Self

from pydantic import field_validator, model_validator

from bridge.support.settings import setting
from ns3_scenarios.radio.standards import SIDELINK_BAND, SIDELINKS, SidelinkStandard
from ns3_scenarios.radio.transceiver import Transceiver, check_offered
from ns3_scenarios.radio.transport_blocks import TransportBlock, lte_block, nr_block


class Sidelink(Transceiver):
    mcs: int = setting(7, label="MCS", ge=0, le=28)
    """The modulation and coding scheme: up to 17 for LTE-V2X, and up to 28 for NR-V2X. At 7, 10 MHz carry 6 Mb/s."""
    subcarrier_spacing: int = setting(15, "kHz")
    """The numerology: 15, 30 or 60 kHz, which give slots of 1, 0.5 or 0.25 ms."""
    subchannel_size: int = setting(10, "resource blocks")
    """The resource blocks of a subchannel."""
    subchannels: int | None = setting(None, label="number of subchannels", ge=1, le=27)
    """The subchannels of the resource pool. The default is as many as fit in the channel."""
    reservation_period: float = setting(0.02, "s", ge=0.001, le=1)
    """The seconds from one of a device's transport blocks to the next: 0.02, 0.05 or a multiple of 0.1. NR-V2X also has
    every whole number of milliseconds under 100.
    """
    keep_probability: float = setting(0.0, ge=0, le=0.8)
    """The probability that a device keeps its resource when its reselection counter has run out."""
    resource_selection: Literal["sensing", "random"] = "sensing"
    """Whether a device avoids the resources that it has sensed to be taken, or picks any."""
    rsrp_threshold: float = setting(-110.0, "dBm", label="RSRP threshold", ge=-128, le=0)
    """The dBm on a subcarrier above which another device's reservation is avoided. It rises in steps of 3 dB until a
    fifth of the resources remain.
    """
    retransmissions: int = setting(0, label="blind retransmissions", ge=0, le=2)
    """How many times each transport block is sent again without feedback. LTE-V2X allows 1."""
    congestion_control: bool = False
    """Whether a device limits its channel occupancy ratio once its channel busy ratio is above 0.3."""
    in_band_emission: bool = setting(True, label="in-band emission")
    """Whether a transmission leaks into the other subchannels of its slot."""
    bler: Literal["awgn"] | list[list[float]] = setting("awgn", label="block error rate")
    """The block error rate by SINR: "awgn" for that of each MCS without fading, or rows of [dB, rate] for any MCS."""

    @field_validator("bler", mode="plain")
    @classmethod
    def _falling(cls, bler: Any) -> Any:
        if str(bler).lower() == "awgn":
            return "awgn"
        rows = bler if isinstance(bler, list) else []
        if len(rows) < 2 or not all(map(_is_point, rows)):
            raise ValueError('must be "awgn", or at least two rows of [dB, rate], as in [[0, 1], [8, 0.1], [20, 0]].')
        if any(one[0] >= other[0] or one[1] < other[1] for one, other in itertools.pairwise(rows)) or rows[-1][1] > 0.5:
            raise ValueError("must have rising dB, and rates that never rise and end at 0.5 or less.")
        return [[float(value) for value in row] for row in rows]

    @model_validator(mode="after")
    def _in_the_sidelink(self) -> Self:
        if not self.is_sidelink:
            return self
        spec, name = self.sidelink, self.sidelink.label
        check_offered("band", self.gigahertz, (SIDELINK_BAND,), name, "GHz")
        check_offered("width", self.megahertz, tuple(spec.resource_blocks), name, "MHz")
        check_offered("subcarrier_spacing", self.kilohertz, tuple(spec.resource_blocks[self.megahertz]), name, "kHz")
        sizes = tuple(size for size in spec.subchannel_sizes if size <= self.resource_blocks)
        channel = f"{name} on {self.megahertz} MHz"
        check_offered("subchannel_size", self.subchannel_size, sizes, channel, "resource blocks")
        fitting = self.resource_blocks // self.subchannel_size
        slots = round(self.reservation_period / self.slot_seconds)
        for key, value, most, owner in (
            ("subchannels", self.subchannel_count, fitting, f"{channel} with a size of {self.subchannel_size}"),
            ("mcs", self.mcs, spec.highest_mcs, name),
            ("retransmissions", self.retransmissions, spec.retransmissions, name),
        ):
            if value > most:
                raise ValueError(f"radio.{key} is {value}, but {owner} allows at most {most}.")
        if not any(math.isclose(1000 * self.reservation_period, period) for period in spec.periods):
            short = "0.001 to 0.099 in steps of 0.001" if self.is_nr else "0.02, 0.05"
            raise ValueError(
                f"radio.reservation_period is {self.reservation_period:g}, but {name} has only {short}, and 0.1 to 1 "
                "in steps of 0.1 s."
            )
        if self.retransmissions >= slots:
            raise ValueError("radio.reservation_period must have a slot for a block and each of its retransmissions.")
        return self

    @property
    def sidelink(self) -> SidelinkStandard:
        return SIDELINKS[self.standard]

    @property
    def is_nr(self) -> bool:
        return self.standard == "nr-v2x"

    @property
    def kilohertz(self) -> int:
        return self.subcarrier_spacing if self.is_nr else 15

    @property
    def slot_seconds(self) -> float:
        return 0.015 / self.kilohertz

    @property
    def resource_blocks(self) -> int:
        return self.sidelink.resource_blocks[self.megahertz][self.kilohertz]

    @property
    def subchannel_count(self) -> int:
        return self.subchannels or self.resource_blocks // self.subchannel_size

    def longest_period(self, seconds: float) -> float:
        """Of the reservations that come at least so often, or 0 if none does."""
        return max((period / 1000 for period in self.sidelink.periods if period <= 1000.001 * seconds), default=0.0)

    def block(self, subchannels: int, mcs: int | None = None) -> TransportBlock:
        return (nr_block if self.is_nr else lte_block)(
            self.mcs if mcs is None else mcs, subchannels * self.subchannel_size
        )

    def subchannels_for(self, size: int) -> int:
        """The fewest whose block holds so many bytes, or else all."""
        return next((n for n in range(1, self.subchannel_count) if self.block(n).bytes >= size), self.subchannel_count)

    def sidelink_rate(self, mcs: int) -> float:
        """The Mb/s of the whole pool."""
        return round(8e-6 * self.block(self.subchannel_count, mcs).bytes / self.slot_seconds, 3)

    @property
    def mcs_by_rate(self) -> dict[float, int]:
        """Of two schemes with one rate it has the scenario's, or else the one with the stronger code."""
        return {self.sidelink_rate(mcs): mcs for mcs in (*range(self.sidelink.highest_mcs + 1), self.mcs)}


def _is_point(row: Any) -> bool:
    numbers = isinstance(row, list) and len(row) == 2 and all(type(value) in (int, float) for value in row)
    return numbers and abs(row[0]) <= 100 and 0 <= row[1] <= 1
