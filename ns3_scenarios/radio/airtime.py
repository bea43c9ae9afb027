"""How long frames take. Gossip's deadline and the server's pacing come from here, so it decides results."""

import math

from ns3_scenarios.radio.settings import Radio
from ns3_scenarios.radio.standards import BANDS

# To and from a server, a sender leaves so many frame times for each hop, so that a frame has arrived before the next.
PACE = 1.2


def mac_bytes(radio: Radio, payload: int) -> int:
    """A frame with its LLC header, MAC header and checksum."""
    return radio.spec.delimiter + payload + 8 + (26 if radio.spec.qos else 24) + 4


def airtime(radio: Radio, payload: int) -> float:
    """Seconds that one frame is on the air."""
    spec = radio.spec
    return (spec.preamble + symbols(radio, payload) * spec.symbol + BANDS[radio.gigahertz].extension) / 1e6


def longest_frame(radio: Radio, payload: int) -> float:
    """Seconds by which a frame has surely ended and reached its receivers."""
    return radio.slot_seconds if radio.is_sidelink else airtime(radio, payload) + 5e-5


def slot(radio: Radio, payload: int) -> float:
    """A frame with its mean wait on an idle channel: the interframe space and half the contention window of 15."""
    band = BANDS[radio.gigahertz]
    return airtime(radio, payload) + (band.sifs + (radio.slots_before_backoff + 7.5) * band.slot) / 1e6


def symbols(radio: Radio, payload: int) -> int:
    return math.ceil((22 + 8 * mac_bytes(radio, payload)) / symbol_bits(radio))


def symbol_bits(radio: Radio) -> int:
    return int(radio.spec.subcarriers[radio.megahertz] * subcarrier_bits(radio) + 1e-9)


def subcarrier_bits(radio: Radio) -> float:
    return radio.spec.bits[radio.spec.rates(radio.megahertz).index(radio.mbps)]
