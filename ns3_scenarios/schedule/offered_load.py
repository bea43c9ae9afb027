"""Whether the channel can carry gossip, worked out on paper as advice. No result table comes from here."""

import math
from dataclasses import dataclass

import numpy as np

from bridge.contract.plan import Exchange
from bridge.support import seeds
from ns3_scenarios.mobility.settings import Mobility
from ns3_scenarios.radio.airtime import airtime, slot
from ns3_scenarios.radio.link_budget import expected_range
from ns3_scenarios.radio.standards import BANDS
from ns3_scenarios.settings import DEVICES, NetworkSettings, Schedule
from ns3_scenarios.trajectory import Floats

# Shares of the time: from the first there is a warning, and its advice aims for the second. Hidden senders lose many
# messages long before the channel is full. docs/validation.md has the delivery ratios at each.
BUSY, EASY = 0.25, 0.1


def describe_range(metres: float | None) -> str:
    return "range: " + ("known once ns-3 runs" if metres is None else f"{metres:.1f} m")


@dataclass(frozen=True)
class OfferedLoad:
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
        if schedule.expiry != schedule.period / 10:
            advice += f" and schedule.lifetime = {period / 10:g}"
        if (needed := self.copies * self.message_seconds) > schedule.expiry:
            what = "A message needs" if self.copies == 1 else f"A cycle's {self.copies} messages need"
            return [
                f"{what} {needed:.3g} s even on a quiet channel, but frames expire after "
                f"{schedule.expiry:g} s. {advice}."
            ]
        # The estimate knows nothing of walls, so among buildings only the measured busy ratio can tell.
        if (load := self.load + self.background_load) > BUSY and settings.radio.buildings == "none":
            return [f"The offered load is about {load:.0%} of the channel, so many messages will be lost. {advice}."]
        if self.interruptions > 1 and not (transport.parity_frames or transport.repeats):
            return [
                f"About {self.interruptions:.1f} background frames fall within each message, and one collision loses "
                f"it whatever the period. Try transport.parity_frames = {math.ceil(self.frames / 2)}."
            ]
        return []


def offered_load(settings: NetworkSettings, exchanges: list[Exchange], places: Floats | None = None) -> OfferedLoad:
    radio, background = settings.radio, settings.background
    metres = expected_range(radio, radio.tx_power, settings.transport.frame_bytes)
    count, distances = pair_distances(settings, places)
    nearby = settings.mobility.target_density or float((distances <= (math.inf if metres is None else metres)).mean())
    sizes = settings.transport.frames(exchanges[0].bytes)
    acknowledgement = BANDS[radio.gigahertz].sifs / 1e6 + airtime(radio, 0) if exchanges[0].unicast else 0.0
    seconds = sum((slot(radio, size) + acknowledgement) * sizes.count(size) for size in set(sizes))
    copies = len(exchanges) * exchanges[0].copies
    background_frames = nearby * background.count * background.load * 1e6 / (8 * background.frame_bytes)
    load = nearby * count * copies * seconds / _window(settings.schedule, copies * seconds)
    return OfferedLoad(
        metres,
        len(sizes),
        seconds,
        copies,
        load,
        background_frames * slot(radio, background.frame_bytes),
        0.0 if exchanges[0].unicast or not copies else background_frames * seconds,
    )


def pair_distances(settings: NetworkSettings, places: Floats | None) -> tuple[int, Floats]:
    """How many devices there are, and a sample of their distances: at `places`, or as the mobility spreads them."""
    counts = (
        group.count or len(mobility.positions) or settings.devices or DEVICES
        for _, group, mobility in settings.members()
    )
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
