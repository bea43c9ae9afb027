"""The 802.11 standards: their bands, widths and rates, and ns-3's names for them."""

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
