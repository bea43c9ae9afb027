"""Range, airtime and load worked out on paper, for advice before the wait. No result table comes from here."""

import math
from dataclasses import dataclass

import numpy as np

from bridge import seeds
from bridge.plan import Exchange
from bridge.transport import FRAME_HEADER_BYTES, Transport
from ns3_scenarios.mobility.settings import Mobility
from ns3_scenarios.radio.settings import Radio
from ns3_scenarios.radio.standards import BANDS
from ns3_scenarios.settings import NetworkSettings, Schedule
from ns3_scenarios.trajectory import Floats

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
# Shares of the time: from the first there is a warning, and its advice aims for the second. Hidden senders lose many
# messages long before the channel is full. docs/validation.md has the delivery ratios at each.
BUSY, EASY = 0.25, 0.1
# To and from a server, a sender leaves so many frame times for each hop, so that a frame has arrived before the next.
PACE = 1.2


def mac_bytes(radio: Radio, payload: int) -> int:
    """A frame with its LLC header, MAC header and checksum."""
    return radio.spec.delimiter + payload + 8 + (26 if radio.spec.qos else 24) + 4


def airtime(radio: Radio, payload: int) -> float:
    """Seconds that one frame is on the air."""
    spec = radio.spec
    return (spec.preamble + _symbols(radio, payload) * spec.symbol + BANDS[radio.gigahertz].extension) / 1e6


def expected_range(radio: Radio, tx_power: float, frame_bytes: int = Transport().frame_bytes) -> float | None:
    """Metres at which half of all lone frames get through, if the settings tell."""
    # ns-3 counts the padding of the last symbol among the bits that can go wrong.
    padded = _symbols(radio, frame_bytes + FRAME_HEADER_BYTES) * _symbol_bits(radio) / 8
    needed = SNR_NEEDED.get(_bits(radio), 0) + SNR_BY_LENGTH * math.log(padded / 2300)
    return _distance(radio, tx_power - max(PREAMBLE_FLOOR, NOISE + 10 * math.log10(radio.megahertz / 20) + needed))


def reach(radio: Radio, tx_power: float) -> float:
    """Metres beyond which ns-3 ignores a signal altogether, with a margin. Infinite where chance has a say."""
    # Two-ray ground reaches farther for a device above the ground, but never farther than free space.
    bound = radio.model_copy(update={"loss": "friis"}) if radio.loss == "two-ray" else radio
    metres = _distance(bound, tx_power - SENSITIVITY - 10 * math.log10(radio.megahertz / 20))
    return math.inf if metres is None or radio.fading != "none" or radio.shadowing else 1.01 * metres + 1


def describe_range(metres: float | None) -> str:
    return "range: " + ("known once ns-3 runs" if metres is None else f"{metres:.1f} m")


@dataclass(frozen=True)
class Budget:
    range: float | None
    frames: int
    message_seconds: float
    """How long a message takes on a quiet channel."""
    copies: int
    """How many a device sends in a cycle. They share one lifetime."""
    load: float
    """The share of the time that learning keeps the channel busy around an average device."""
    background_load: float
    interruptions: float
    """How many background frames are offered around a device while one message is sent."""

    def describe(self) -> list[str]:
        return [
            describe_range(self.range),
            f"frames per message: {self.frames} ({1000 * self.message_seconds:.1f} ms on a quiet channel)",
            f"load: about {self.load + self.background_load:.0%} of the channel around a device",
        ]

    def period(self, schedule: Schedule) -> int:
        """Seconds in which the load is easy, and a message fits twice in the default lifetime."""
        window = (
            self.load
            * _window(schedule, self.copies * self.message_seconds)
            / (EASY * (1 - self.background_load / BUSY))
        )
        for_load = (window + schedule.train_time) / 0.9 if schedule.mode == "rounds" else window
        return math.ceil(
            max(for_load, 20 * self.copies * self.message_seconds, schedule.train_time / 0.9, schedule.period)
        )

    def warnings(self, settings: NetworkSettings) -> list[str]:
        schedule, transport = settings.schedule, settings.transport
        if self.background_load >= BUSY - EASY:
            return [f"Background senders fill about {self.background_load:.0%} of the channel. Lower background.load."]
        period = self.period(schedule)
        advice = f"Try schedule.period = {period}"
        if schedule.lifetime is not None:
            advice += f" and schedule.lifetime = {period / 10:g}"
        if (needed := self.copies * self.message_seconds) > schedule.expiry:
            what = "A message needs" if self.copies == 1 else f"A cycle's {self.copies} messages need"
            return [
                f"{what} {needed:.3g} s even on a quiet channel, but frames expire after "
                f"{schedule.expiry:g} s. {advice}."
            ]
        if (load := self.load + self.background_load) > BUSY:
            return [f"The offered load is about {load:.0%} of the channel, so many messages will be lost. {advice}."]
        if self.interruptions > 1 and not (transport.parity_frames or transport.repeats):
            return [
                f"About {self.interruptions:.1f} background frames fall within each message, and one collision loses "
                f"it whatever the period. Try transport.parity_frames = {math.ceil(self.frames / 2)}."
            ]
        return []


def budget(settings: NetworkSettings, exchanges: list[Exchange], places: Floats | None = None) -> Budget:
    radio, background = settings.radio, settings.background
    metres = expected_range(radio, radio.tx_power, settings.transport.frame_bytes)
    count, distances = spread(settings, places)
    nearby = settings.mobility.target_density or float((distances <= (math.inf if metres is None else metres)).mean())
    sizes = settings.transport.frames(exchanges[0].bytes)
    acknowledgement = BANDS[radio.gigahertz].sifs / 1e6 + airtime(radio, 0) if exchanges[0].unicast else 0.0
    seconds = sum((slot(radio, size) + acknowledgement) * sizes.count(size) for size in set(sizes))
    copies = len(exchanges) * exchanges[0].copies
    chatter = nearby * background.count * background.load * 1e6 / (8 * background.frame_bytes)
    load = nearby * count * copies * seconds / _window(settings.schedule, copies * seconds)
    return Budget(
        metres,
        len(sizes),
        seconds,
        copies,
        load,
        chatter * slot(radio, background.frame_bytes),
        0.0 if exchanges[0].unicast or not copies else chatter * seconds,
    )


def spread(settings: NetworkSettings, places: Floats | None) -> tuple[int, Floats]:
    """How many devices there are, and a sample of their distances: at `places`, or as the mobility spreads them."""
    counts = (group.count or len(mobility.positions) or settings.devices for _, group, mobility in settings.members())
    count, places = (sum(counts), _typical_places(settings.mobility)) if places is None else (len(places), places)
    return count, np.linalg.norm(places[:200, None] - places, axis=-1)


def _typical_places(mobility: Mobility) -> Floats:
    if not mobility.fills_area and mobility.positions:
        return np.array([place[:2] for place in mobility.positions])
    draw = seeds.stream(0, "budget")
    starts, ends = draw.random((2, 1000, 2)) * mobility.area
    if mobility.model != "random-waypoint":
        return np.asarray(starts)
    # Walkers are found on long legs more often than on short ones, which crowds the middle.
    lengths = np.linalg.norm(ends - starts, axis=1)
    places = starts + draw.random((1000, 1)) * (ends - starts)
    return np.asarray(draw.choice(places, 1000, p=lengths / lengths.sum()))


def _window(schedule: Schedule, message_seconds: float) -> float:
    """Seconds over which a round's messages are spread. In lock step nobody sends while all are training."""
    if schedule.mode == "async":
        return schedule.period
    return max(schedule.period - schedule.train_time - schedule.expiry, message_seconds)


def longest_frame(radio: Radio, payload: int) -> float:
    """Seconds by which a frame has surely ended and reached its receivers."""
    return airtime(radio, payload) + 5e-5


def slot(radio: Radio, payload: int) -> float:
    """A frame with its mean wait on an idle channel: the interframe space and half the contention window of 15."""
    band = BANDS[radio.gigahertz]
    return airtime(radio, payload) + (band.sifs + ((3 if radio.spec.qos else 2) + 7.5) * band.slot) / 1e6


def _symbols(radio: Radio, payload: int) -> int:
    return math.ceil((22 + 8 * mac_bytes(radio, payload)) / _symbol_bits(radio))


def _symbol_bits(radio: Radio) -> int:
    return int(radio.spec.subcarriers[radio.megahertz] * _bits(radio) + 1e-9)


def _bits(radio: Radio) -> float:
    return radio.spec.bits[radio.spec.rates(radio.megahertz).index(radio.mbps)]


def _distance(radio: Radio, loss: float) -> float | None:
    """Where the mean loss comes to this many dB."""
    if radio.attributes or radio.loss.startswith("ns3::"):
        return None
    free_space = 299_792_458 / radio.hertz / (4 * math.pi) * 10 ** (loss / 20)
    return {
        "log-distance": 10 ** ((loss - radio.loss_at_one_metre) / (10 * radio.exponent)),
        "friis": free_space,
        "two-ray": min(free_space, radio.antenna_height * 10 ** (loss / 40)),
        "range": radio.range if loss >= 0 else 0.0,
    }[radio.loss]
