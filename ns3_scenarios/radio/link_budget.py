"""How far a radio carries. The range is for advice, and the reach is where the engines stop following a signal."""

import math

from bridge.contract.transport import FRAME_HEADER_BYTES, Transport
from ns3_scenarios.radio import block_errors
from ns3_scenarios.radio.airtime import subcarrier_bits, symbol_bits, symbols
from ns3_scenarios.radio.loss_models import LossModel, is_random
from ns3_scenarios.radio.settings import Radio

# ns-3's constants in dBm, for 20 MHz, and the dB over the noise that it needs to detect a preamble.
IGNORED, THERMAL_NOISE, PREAMBLE_SNR = -101.0, -100.97, 4.0
# Metres between two looks at a link that more than distance decides.
ROUGH_STEP = 4.0
# Measured in ns-3: the dB of signal over noise at which half of all frames of 2,300 bytes are lost, by bits for each
# subcarrier, and what a frame needs more for being e times as long. Slower rates are always limited by the preamble.
SNR_NEEDED = {
    1: 3.6,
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
    """Metres at which half of all lone frames get through in the open, if the settings tell."""
    if not (model := _known_model(radio)) or model.has_nlos or radio.error_model != "table":
        return None
    if radio.is_sidelink:
        return model.distance(radio, tx_power - block_errors.threshold(radio, frame_bytes))
    # ns-3 counts the padding of the last symbol among the bits that can go wrong.
    padded = symbols(radio, frame_bytes + FRAME_HEADER_BYTES) * symbol_bits(radio) / 8
    needed = SNR_NEEDED.get(subcarrier_bits(radio), -math.inf) + SNR_BY_LENGTH * math.log(padded / 2300)
    noise = THERMAL_NOISE + radio.noise_figure + 10 * math.log10(radio.megahertz / 20)
    return model.distance(radio, tx_power - max(radio.weakest_preamble, noise + max(PREAMBLE_SNR, needed)))


def reach(radio: Radio, tx_power: float) -> float:
    """Metres beyond which ns-3 ignores a signal altogether, with a margin. Infinite where chance has a say."""
    ignored = (
        block_errors.weakest_signal(radio) if radio.is_sidelink else IGNORED + 10 * math.log10(radio.megahertz / 20)
    )
    return farthest(radio, tx_power - ignored) if radio.fading == "none" else math.inf


def farthest(radio: Radio, loss: float) -> float:
    """Metres beyond which the mean loss is more than this, with a margin. Infinite if the settings do not tell."""
    if not (model := _known_model(radio)) or radio.shadowing:
        return math.inf
    return 1.01 * (model.farthest or model.distance)(radio, loss) + 1


def link_step(radio: Radio, loss: float) -> float:
    """Metres that a pair may move between two looks at a link that can bear this loss. 0 if looks tell nothing."""
    if is_random(radio):
        return 0.0
    step = min(ROUGH_STEP, radio.shadowing_distance / 4) if radio.shadowing else ROUGH_STEP
    if not (model := _known_model(radio)):
        return step
    # A pass that is shorter than a tenth of the range is one in 800.
    tenth = max(model.distance(radio, loss) / 10, 0.01)
    return tenth if model.smooth and not radio.shadowing and radio.buildings == "none" else min(step, tenth)


def _known_model(radio: Radio) -> LossModel | None:
    return None if radio.attributes or radio.setup else radio.model
