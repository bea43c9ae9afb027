"""The standards: the bands, widths and rates of 802.11 with ns-3's names for them, and the grids of the sidelink."""

from dataclasses import dataclass

# Bits for each subcarrier and symbol: modulation times code rate.
LEGACY = (0.5, 0.75, 1, 1.5, 2, 3, 4, 4.5)
MCS = (0.5, 1, 1.5, 2, 3, 4, 4.5, 5, 6, 20 / 3, 7.5, 25 / 3)
NS3_SENSITIVITY = -82.0
MTU, UDP_IP_BYTES = 2296, 28


@dataclass(frozen=True)
class Band:
    megahertz: float
    """Where loss is worked out. 5150 is the frequency behind ns-3's own defaults."""
    slot: float
    """Microseconds, as are the next two."""
    sifs: float
    extension: float
    """The silence that ends every OFDM frame."""


BANDS = {2.4: Band(2412, 20, 10, 6), 5.0: Band(5150, 9, 16, 0), 5.9: Band(5860, 13, 32, 0)}


@dataclass(frozen=True)
class Standard:
    mode: str
    """ns-3's name of a mode, from the `rate` or its `index`."""
    bands: tuple[float, ...]
    subcarriers: dict[int, int]
    """Data subcarriers by width in megahertz. The first width is the default, as the first band is."""
    bits: tuple[float, ...]
    default: int
    """The index of the default rate."""
    symbol: float
    """Microseconds, as is the preamble. ns-3 broadcasts with a guard interval of 0.8 on 20 MHz and more."""
    preamble: float
    qos: bool = False
    delimiter: int = 0
    """Bytes before a frame, where even a single one is sent as an aggregate."""
    sensitivity: float = NS3_SENSITIVITY
    aifsn: int | None = None
    """If it is not that of ns-3's ad-hoc MAC."""

    def rates(self, width: int) -> list[float]:
        # 802.11ac has no MCS 9 on 20 MHz, where a symbol would not hold a whole number of bits.
        bits = self.bits[:-1] if self.mode.startswith("Vht") and width == 20 else self.bits
        return [int(10 * self.subcarriers[width] * each / self.symbol + 0.5001) / 10 for each in bits]

    def mode_name(self, width: int, rate: float) -> str:
        return self.mode.format(rate=f"{rate:g}".replace(".", "_"), index=self.rates(width).index(rate))


STANDARDS = {
    "a": Standard("OfdmRate{rate}Mbps", (5.0,), {20: 48}, LEGACY, 4, 4, 20),
    "g": Standard("ErpOfdmRate{rate}Mbps", (2.4,), {20: 48}, LEGACY, 4, 4, 20),
    "n": Standard("HtMcs{index}", (2.4, 5.0), {20: 52, 40: 108}, MCS[:8], 3, 4, 36, qos=True),
    "p": Standard("OfdmRate{rate}MbpsBW10MHz", (5.9,), {10: 48}, LEGACY, 2, 8, 40, sensitivity=-92.0, aifsn=6),
    "ac": Standard("VhtMcs{index}", (5.0,), {20: 52, 40: 108, 80: 234}, MCS[:10], 3, 4, 36, qos=True, delimiter=4),
    "ax": Standard("HeMcs{index}", (5.0, 2.4), {20: 234, 40: 468, 80: 980}, MCS, 3, 13.6, 44, qos=True, delimiter=4),
}


@dataclass(frozen=True)
class SidelinkStandard:
    label: str
    resource_blocks: dict[int, dict[int, int]]
    """By width in megahertz, and then by subcarrier spacing in kilohertz."""
    subchannel_sizes: tuple[int, ...]
    periods: tuple[int, ...]
    """Of reservations, in milliseconds."""
    highest_mcs: int
    retransmissions: int
    """As many as one control message can announce."""


SIDELINK_BAND, SIDELINK_WIDTH = 5.9, 10
# By default a message may wait for one in so many parts of a round, since it has one frame in each reservation period.
SIDELINK_LIFETIMES = 2
LONG_PERIODS = range(100, 1001, 100)
SIDELINKS = {
    # Its MCS goes up to 20, but from 18 on a block has about as many bits as its symbols hold, or more. A subchannel of
    # 12 belongs to pools that keep their control messages apart, and is here because published studies use it.
    "lte-v2x": SidelinkStandard(
        "LTE-V2X",
        {10: {15: 50}, 20: {15: 100}},
        (5, 6, 10, 12, 15, 20, 25, 50, 75, 100),
        (20, 50, *LONG_PERIODS),
        17,
        1,
    ),
    "nr-v2x": SidelinkStandard(
        "NR-V2X",
        {10: {15: 52, 30: 24, 60: 11}, 20: {15: 106, 30: 51, 60: 24}, 40: {15: 216, 30: 106, 60: 51}},
        (10, 12, 15, 20, 25, 50, 75, 100),
        (*range(1, 100), *LONG_PERIODS),
        28,
        2,
    ),
}
NAMES = (*STANDARDS, *SIDELINKS)


def label(standard: str) -> str:
    return SIDELINKS[standard].label if standard in SIDELINKS else f"802.11{standard}"
