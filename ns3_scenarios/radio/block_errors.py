"""What a sidelink receiver needs to decode a transport block: its noise, and its block error rate by SINR."""

import functools
import math
from statistics import NormalDist

import numpy as np

from bridge.contract.transport import FRAME_HEADER_BYTES
from ns3_scenarios.radio.sidelink import Sidelink
from ns3_scenarios.radio.transport_blocks import SUBCARRIERS, TransportBlock
from ns3_scenarios.trajectory import Floats

THERMAL_NOISE = -174.0
# These three are read from NIST's link-level curves of the LTE sidelink without fading. Half of all blocks are lost at
# so many dB above the capacity of their modulation, by its bits, and the rate falls like a normal distribution's tail.
# NIST has no 64-QAM, which is given the gap of 16-QAM.
GAPS, DEVIATION, CONTROL_SINR = {2: 1.1, 4: 2.0, 6: 2.0}, 0.4, -3.2
# A signal that is so many dB under the noise of one subchannel is not followed.
NEGLIGIBLE = 10.0


def noise(radio: Sidelink, resource_blocks: float) -> float:
    """In dBm."""
    return THERMAL_NOISE + radio.noise_figure + 10 * math.log10(resource_blocks * SUBCARRIERS * radio.kilohertz * 1e3)


def weakest_signal(radio: Sidelink) -> float:
    return noise(radio, radio.subchannel_size) - NEGLIGIBLE


def curve(radio: Sidelink) -> Floats:
    """Rows of the SINR in dB over a block's `offset`, and the block error rate."""
    if radio.bler != "awgn":
        return np.array(radio.bler)
    deviations = np.linspace(-4.5, 4.5, 19)
    return np.column_stack([DEVIATION * deviations, [round(NormalDist().cdf(-each), 5) for each in deviations]])


def offset(radio: Sidelink, block: TransportBlock) -> float:
    if radio.bler != "awgn":
        return 0.0
    return round(float(np.interp(block.efficiency, *_capacity(block.modulation))) + GAPS[block.modulation], 3)


def threshold(radio: Sidelink, frame_bytes: int) -> float:
    """The dBm at which half of all full frames get through on a quiet channel."""
    block, (sinr, bler) = radio.block(radio.subchannels_for(frame_bytes + FRAME_HEADER_BYTES)), curve(radio).T
    needed = offset(radio, block) + float(np.interp(-0.5, -bler, sinr)) - 10 * math.log10(1 + radio.retransmissions)
    limits = noise(radio, block.data_spread) + needed, noise(radio, block.control_spread) + CONTROL_SINR
    return round(max(*limits, radio.sensitivity or -math.inf, weakest_signal(radio)), 3)


@functools.cache
def _capacity(modulation: int) -> tuple[Floats, Floats]:
    """The bits that a symbol of square QAM can carry, and the dB of SNR at which it does."""
    side, decibels = 2 ** (modulation // 2), np.arange(-20, 3 * modulation + 6, 0.25)
    levels = np.arange(1.0 - side, side, 2)
    apart = np.multiply.outer(10 ** (decibels / 20), (levels[:, None] - levels) / np.sqrt(np.mean(levels**2)))
    draws, weights = np.polynomial.hermite_e.hermegauss(32)
    likelihoods = np.exp(-apart[..., None] * (apart[..., None] / 2 + draws)).sum(axis=2)
    return modulation - 2 * (np.log2(likelihoods) @ weights).mean(axis=1) / weights.sum(), decibels
