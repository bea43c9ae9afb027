"""The bytes of a sidelink transport block, by its MCS and its resource blocks."""

import math
from typing import NamedTuple

# By the resource blocks of the data and then by the TBS index, from TS 36.213, table 7.1.7.2.1-1, as in ns-3's LteAmc.
# LTE allows only those numbers of resource blocks that are products of 2, 3 and 5.
LTE_BYTES = {
    3: (7, 11, 18, 22, 26, 28, 32, 41, 49, 57, 63, 73, 85, 93, 105, 113, 121),
    4: (11, 18, 22, 26, 32, 41, 49, 59, 67, 77, 85, 97, 113, 125, 141, 153, 161),
    5: (15, 22, 26, 32, 41, 53, 63, 73, 85, 97, 109, 125, 141, 157, 177, 193, 201),
    6: (19, 26, 32, 41, 51, 63, 75, 89, 101, 117, 129, 149, 169, 193, 217, 225, 241),
    8: (26, 32, 41, 55, 69, 85, 101, 121, 137, 157, 173, 201, 225, 253, 285, 309, 325),
    9: (28, 41, 47, 63, 79, 97, 117, 137, 157, 177, 193, 225, 253, 285, 325, 341, 373),
    10: (32, 43, 53, 71, 87, 109, 129, 153, 173, 193, 217, 253, 285, 317, 357, 389, 405),
    12: (41, 53, 65, 85, 105, 129, 153, 185, 209, 233, 261, 301, 341, 389, 437, 453, 485),
    15: (49, 65, 81, 109, 133, 165, 193, 225, 261, 293, 333, 373, 421, 485, 533, 573, 621),
    16: (53, 71, 87, 113, 141, 173, 209, 241, 277, 317, 349, 405, 453, 517, 573, 621, 645),
    18: (61, 79, 97, 129, 161, 193, 233, 277, 317, 357, 389, 453, 517, 573, 645, 693, 749),
    20: (67, 89, 109, 145, 177, 217, 261, 309, 349, 389, 437, 501, 573, 645, 717, 775, 807),
    24: (81, 109, 133, 173, 217, 261, 309, 373, 421, 469, 533, 597, 693, 775, 871, 903, 967),
    25: (85, 113, 137, 177, 225, 277, 325, 389, 437, 501, 549, 621, 717, 807, 903, 967, 999),
    27: (93, 121, 149, 193, 241, 293, 349, 421, 469, 533, 597, 693, 775, 871, 967, 1031, 1095),
    30: (101, 133, 165, 217, 269, 333, 389, 453, 533, 597, 669, 749, 839, 967, 1063, 1143, 1239),
    32: (109, 145, 177, 233, 285, 349, 421, 485, 573, 645, 717, 807, 903, 1031, 1143, 1239, 1287),
    36: (125, 161, 201, 261, 325, 389, 469, 549, 621, 717, 775, 903, 1031, 1143, 1287, 1383, 1479),
    40: (137, 177, 225, 293, 357, 437, 517, 621, 693, 775, 871, 999, 1143, 1287, 1431, 1527, 1620),
    45: (157, 201, 253, 325, 405, 501, 597, 693, 775, 871, 999, 1143, 1287, 1431, 1620, 1692, 1836),
    48: (165, 217, 269, 349, 437, 533, 621, 749, 839, 935, 1063, 1191, 1383, 1527, 1692, 1836, 1980),
    50: (173, 225, 277, 357, 453, 549, 645, 775, 871, 999, 1095, 1239, 1431, 1620, 1764, 1908, 2052),
    54: (185, 249, 301, 389, 485, 597, 717, 839, 935, 1063, 1191, 1383, 1527, 1764, 1908, 2052, 2196),
    60: (209, 269, 333, 437, 533, 669, 775, 903, 1063, 1191, 1335, 1527, 1692, 1908, 2124, 2292, 2481),
    64: (225, 293, 357, 469, 573, 717, 839, 967, 1143, 1287, 1431, 1620, 1836, 2052, 2292, 2481, 2577),
    72: (249, 325, 405, 533, 645, 775, 935, 1095, 1239, 1431, 1572, 1836, 2052, 2292, 2577, 2769, 2961),
    75: (261, 341, 421, 549, 669, 839, 967, 1143, 1335, 1479, 1620, 1908, 2124, 2385, 2673, 2865, 3062),
    80: (277, 357, 453, 597, 717, 871, 1031, 1239, 1383, 1572, 1764, 2052, 2292, 2577, 2865, 3062, 3302),
    81: (285, 373, 453, 597, 717, 903, 1063, 1239, 1431, 1620, 1764, 2052, 2292, 2577, 2865, 3062, 3302),
    90: (317, 405, 501, 669, 807, 999, 1191, 1383, 1572, 1764, 1980, 2292, 2577, 2865, 3182, 3422, 3662),
    96: (333, 437, 533, 693, 871, 1063, 1239, 1479, 1692, 1908, 2124, 2385, 2769, 3062, 3422, 3662, 3963),
}
# TS 38.214, table 5.1.3.1-1: the bits of a symbol, and the code rates that go with them, times 1,024.
NR_RATES = {
    2: (120, 157, 193, 251, 308, 379, 449, 526, 602, 679),
    4: (340, 378, 434, 490, 553, 616, 658),
    6: (438, 466, 517, 567, 616, 666, 719, 772, 822, 873, 910, 948),
}
NR_MCS = [(bits, rate / 1024) for bits, rates in NR_RATES.items() for rate in rates]
# TS 38.214, table 5.1.3.2-1, in bytes.
NR_SMALL_BYTES = (
    *range(3, 25), *range(26, 49, 2), *range(51, 73, 3), 76, 80, 84, 88, 92, 96, 101, 106, 111, 116, 123, 129, 133,
    *range(141, 170, 4), *range(177, 242, 8), 253, 261, 269, 277, 285, *range(301, 358, 8), 372, 388, 405, 421, 437,
    453, 469, 478,
)  # fmt: skip
CHECKSUM_BITS, SUBCARRIERS = 24, 12
# Of LTE's 14 symbols, 4 hold reference signals, the first sets the receiver's gain, and the last is a guard.
LTE_SYMBOLS = 8
# LTE's control message takes 2 resource blocks, at twice the power density of the data.
LTE_CONTROL_BLOCKS, LTE_CONTROL_BOOST = 2, 10**0.3
# NR has 12 symbols, of which 18 elements in each resource block are reference signals. Its first control message takes
# 3 symbols of 10 resource blocks, and its second has 72 bits, which are spread by 1.125.
NR_ELEMENTS, NR_CONTROL_ELEMENTS, NR_SECOND_CONTROL_BITS = 12 * SUBCARRIERS - 18, 3 * 10 * SUBCARRIERS, 81


class TransportBlock(NamedTuple):
    bytes: int
    modulation: int
    """The bits of a symbol."""
    elements: int
    """The symbols that carry the block."""
    data_spread: float
    """The signal's power over that in one resource block of its data. The next is the same for its control message."""
    control_spread: float

    @property
    def efficiency(self) -> float:
        """Bits for each symbol."""
        return (8 * self.bytes + CHECKSUM_BITS) / self.elements


def lte_block(mcs: int, resource_blocks: int) -> TransportBlock:
    data = max(count for count in LTE_BYTES if count <= resource_blocks - LTE_CONTROL_BLOCKS)
    modulation, index = (2, mcs) if mcs <= 10 else (4, mcs - 1)
    spread, elements = data + LTE_CONTROL_BLOCKS * LTE_CONTROL_BOOST, data * SUBCARRIERS * LTE_SYMBOLS
    return TransportBlock(LTE_BYTES[data][index], modulation, elements, spread, spread / LTE_CONTROL_BOOST)


def nr_block(mcs: int, resource_blocks: int) -> TransportBlock:
    """TS 38.214, 8.1.3.2. The second control message is always QPSK."""
    modulation, rate = NR_MCS[mcs]
    elements = NR_ELEMENTS * resource_blocks - NR_CONTROL_ELEMENTS - math.ceil(NR_SECOND_CONTROL_BITS / (2 * rate))
    size = nr_quantised(elements * modulation * rate, rate)
    return TransportBlock(size, modulation, elements, resource_blocks, resource_blocks)


def nr_quantised(bits: float, rate: float) -> int:
    """The bytes of the block for so many bits of information, by TS 38.214, 5.1.3.2."""
    if bits <= 3824:
        step = 2 ** max(3, int(math.log2(bits)) - 6)
        return next(size for size in NR_SMALL_BYTES if 8 * size >= bits // step * step)
    step = 2 ** (int(math.log2(bits - CHECKSUM_BITS)) - 5)
    checked: int = max(3840, step * int((bits - CHECKSUM_BITS) / step + 0.5)) + CHECKSUM_BITS
    code_blocks = math.ceil(checked / 3816) if rate <= 0.25 else math.ceil(checked / 8424) if checked > 8448 else 1
    return code_blocks * math.ceil(checked / (8 * code_blocks)) - CHECKSUM_BITS // 8
