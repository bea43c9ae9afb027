"""How far a radio carries. The range is for advice, and the reach is where the engines stop following a signal."""

import math

from bridge.contract.transport import FRAME_HEADER_BYTES, Transport
from ns3_scenarios.radio.airtime import subcarrier_bits, symbol_bits, symbols
from ns3_scenarios.radio.loss_models import LOSSES
from ns3_scenarios.radio.settings import Radio

# ns-3's defaults in dBm. The floor is the same on any width, and the other two are for 20 MHz.
PREAMBLE_FLOOR, SENSITIVITY, NOISE = -82.0, -101.0, -93.97
# Measured in ns-3: the dB of signal over noise at which half of all frames of 2,300 bytes are lost, by bits for each
# subcarrier, and what a frame needs more for being e times as long. Slower rates are always limited by the floor.
SNR_NEEDED = {
    1.5: 6.1,
    2: 9.2,
    3: 12.3,
    4: 16.47,
    4.5: 17.83,
    5: 19.08,
    6: 23.11,
    20 / 3: 24.55,
    7.5: 31.9,
    25 / 3: 33.9,
}
SNR_BY_LENGTH = 0.48


def expected_range(radio: Radio, tx_power: float, frame_bytes: int = Transport().frame_bytes) -> float | None:
    """Metres at which half of all lone frames get through, if the settings tell."""
    # ns-3 counts the padding of the last symbol among the bits that can go wrong.
    padded = symbols(radio, frame_bytes + FRAME_HEADER_BYTES) * symbol_bits(radio) / 8
    needed = SNR_NEEDED.get(subcarrier_bits(radio), 0) + SNR_BY_LENGTH * math.log(padded / 2300)
    loss = tx_power - max(PREAMBLE_FLOOR, NOISE + 10 * math.log10(radio.megahertz / 20) + needed)
    return LOSSES[radio.loss].distance(radio, loss) if _is_known(radio) else None


def reach(radio: Radio, tx_power: float) -> float:
    """Metres beyond which ns-3 ignores a signal altogether, with a margin. Infinite where chance has a say."""
    if not _is_known(radio) or radio.fading != "none" or radio.shadowing:
        return math.inf
    model, loss = LOSSES[radio.loss], tx_power - SENSITIVITY - 10 * math.log10(radio.megahertz / 20)
    return 1.01 * (model.farthest or model.distance)(radio, loss) + 1


def _is_known(radio: Radio) -> bool:
    return radio.loss in LOSSES and not radio.attributes
