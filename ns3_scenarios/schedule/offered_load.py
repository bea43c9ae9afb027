"""Whether the channel can carry gossip, worked out on paper as advice. No result table comes from here."""

import bisect
import math
from dataclasses import dataclass, replace

from bridge.contract.plan import HEADER_BYTES, Exchange
from bridge.contract.transport import MAX_SEGMENTS
from ns3_scenarios.fleet import Fleet
from ns3_scenarios.radio.airtime import airtime, slot
from ns3_scenarios.radio.standards import BANDS, SIDELINK_LIFETIMES
from ns3_scenarios.schedule.neighbourhood import Neighbourhood, neighbourhood
from ns3_scenarios.settings import NetworkSettings, Schedule

# Shares of the time: from the first there is a warning, and its advice aims for the second. Hidden senders lose many
# messages long before the channel is full. docs/validation.md has the delivery ratios at each.
BUSY, EASY = 0.25, 0.1
# The same for the share of a mean contact that a message lasts.
LONG, BRIEF = 0.25, 0.05


def describe_range(metres: float | None) -> str:
    return "range: " + ("known once ns-3 runs" if metres is None else f"{metres:.1f} m")


@dataclass(frozen=True)
class OfferedLoad:
    around: Neighbourhood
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
    lifetimes: int = 10
    """How many default lifetimes make a period."""
    segments: int | None = None
    """How many would let the models cross, if the method can send segments."""

    def is_easy(self, schedule: Schedule) -> bool:
        fits = 2 * self.copies * self.message_seconds <= schedule.expiry
        return fits and self.load <= EASY and self.message_seconds <= BRIEF * self.around.contact

    def describe(self) -> list[str]:
        return [
            describe_range(self.around.range),
            *[f"contact time: about {self.around.contact:.2g} s"] * (self.around.contact < 100),
            f"frames per message: {self.frames} ({1000 * self.message_seconds:.1f} ms on a quiet channel)",
            f"load: about {self.load + self.background_load:.0%} of the channel around a device",
        ]

    def period(self, schedule: Schedule) -> int:
        """Seconds in which the load is easy, and a message fits twice in the default lifetime."""
        sending = 1 - 1 / self.lifetimes
        window = (
            self.load
            * _window(schedule, self.copies * self.message_seconds)
            / (EASY * (1 - self.background_load / BUSY))
        )
        for_load = (window + schedule.train_time) / sending if schedule.mode == "rounds" else window
        for_message = 2 * self.lifetimes * self.copies * self.message_seconds
        return math.ceil(max(for_load, for_message, schedule.train_time / sending, schedule.period))

    def warnings(self, settings: NetworkSettings, decides: bool = False) -> list[str]:
        """A protocol `decides` how often it sends, so its load is not known."""
        schedule, transport = settings.schedule, settings.transport
        if self.background_load >= BUSY - EASY:
            return [f"Background senders fill about {self.background_load:.0%} of the channel. Lower background.load."]
        if (needed := self.copies * self.message_seconds) > schedule.expiry:
            what = "A message needs" if self.copies == 1 else f"A cycle's {self.copies} messages need"
            why = f"{what} {needed:.3g} s even on a quiet channel, but frames expire after {schedule.expiry:g} s."
            return [f"{why} {self._advice(settings)}"]
        if needed and self.message_seconds > LONG * self.around.contact:
            why = f"A message needs {self.message_seconds:.3g} s, and a contact lasts about {self.around.contact:.2g} s"
            return [f"{why}, so many messages will be cut off. {self._advice(settings)}"]
        if (load := self.load + self.background_load) > BUSY and not decides:
            why = f"The offered load is about {load:.0%} of the channel, so many messages will be lost."
            return [f"{why} {self._advice(settings)}"]
        if self.interruptions > 1 and not (transport.parity_frames or transport.repeats):
            return [
                f"About {self.interruptions:.1f} background frames fall within each message, and one collision loses "
                f"it whatever the period. Try transport.parity_frames = {math.ceil(self.frames / 2)}."
            ]
        return []

    def _advice(self, settings: NetworkSettings) -> str:
        """A longer period lowers the load, but it cannot make a contact last."""
        schedule, ways = settings.schedule, []
        if self.segments and self.segments > settings.transport.segment_count:
            ways.append(f"transport.segments = {self.segments}")
        if self.message_seconds <= LONG * self.around.contact:
            period = self.period(schedule)
            is_own = schedule.expiry != schedule.period / self.lifetimes
            lifetime = f" and schedule.lifetime = {period / self.lifetimes:g}" * is_own
            ways.append(f"schedule.period = {period}{lifetime}")
        rate = "radio.mcs" if settings.radio.is_sidelink else "radio.rate"
        others = f'learning.compression = "8-bit", a smaller learning.model or a higher {rate}'
        return f"Try {', or '.join(ways) or others}."


def offered_load(
    settings: NetworkSettings, exchanges: list[Exchange], fleet: Fleet | None = None, divisible: bool = False
) -> OfferedLoad:
    around, size = neighbourhood(settings, fleet), exchanges[0].bytes
    load = _offered(settings, exchanges, around, size)
    whole = HEADER_BYTES + (size - HEADER_BYTES) * settings.transport.segment_count
    return replace(load, segments=fewest_segments(settings, exchanges, whole, around)) if divisible else load


def fewest_segments(
    settings: NetworkSettings, exchanges: list[Exchange], whole: int, around: Neighbourhood | None = None
) -> int:
    """Those with which a model of so many bytes is an easy load. A segment is not made shorter than a frame."""
    # "auto" must give the same for every seed, and for a run of any length.
    around = around or neighbourhood(settings.model_copy(update={"seed": 0, "rounds": 100}))
    most = min(settings.transport.needed(whole), MAX_SEGMENTS)

    def is_easy(segments: int) -> bool:
        size = HEADER_BYTES + math.ceil((whole - HEADER_BYTES) / segments)
        return _offered(settings, exchanges, around, size).is_easy(settings.schedule)

    return 1 + bisect.bisect_left(range(1, most), True, key=is_easy)


def _offered(settings: NetworkSettings, exchanges: list[Exchange], around: Neighbourhood, size: int) -> OfferedLoad:
    if settings.radio.is_sidelink:
        return _on_sidelink(settings, exchanges, around, size)
    radio, background, sizes = settings.radio, settings.background, settings.transport.frames(size)
    acknowledgement = BANDS[radio.gigahertz].sifs / 1e6 + airtime(radio, 0) if exchanges[0].unicast else 0.0
    seconds = sum((slot(radio, size) + acknowledgement) * sizes.count(size) for size in set(sizes))
    copies = len(exchanges) * exchanges[0].copies
    background_frames = around.share * background.count * background.load * 1e6 / (8 * background.frame_bytes)
    return OfferedLoad(
        around,
        len(sizes),
        seconds,
        copies,
        around.share * around.devices * copies * seconds / _window(settings.schedule, copies * seconds),
        background_frames * slot(radio, background.frame_bytes),
        0.0 if exchanges[0].unicast or not copies else background_frames * seconds,
    )


def _on_sidelink(settings: NetworkSettings, exchanges: list[Exchange], around: Neighbourhood, size: int) -> OfferedLoad:
    """A message waits half a reservation period on average, and then has one frame in each."""
    radio, background, sizes = settings.radio, settings.background, settings.transport.frames(size)

    def pool_seconds(frame: int) -> float:
        return (1 + radio.retransmissions) * radio.slot_seconds * radio.subchannels_for(frame) / radio.subchannel_count

    seconds, copies = (len(sizes) - 0.5) * radio.reservation_period, len(exchanges) * exchanges[0].copies
    taken = around.share * around.devices * copies * len(sizes) * pool_seconds(sizes[0])
    beacons = around.share * background.count * pool_seconds(background.frame_bytes) / background.interval
    load = taken / _window(settings.schedule, copies * seconds)
    return OfferedLoad(around, len(sizes), seconds, copies, load, beacons, 0.0, SIDELINK_LIFETIMES)


def _window(schedule: Schedule, message_seconds: float) -> float:
    """Seconds over which a round's messages are spread. In "rounds" mode nobody sends while all are training."""
    if schedule.mode == "async":
        return schedule.period
    return max(schedule.period - schedule.train_time - schedule.expiry, message_seconds)
