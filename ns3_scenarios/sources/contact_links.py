"""What becomes of each frame that a device sends over the links of a contact trace."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bridge.contract.report import BROADCAST
from bridge.contract.rows import Rows, select
from bridge.contract.transport import Transport
from bridge.support import seeds
from ns3_scenarios.traces.contacts.intervals import IntervalIndex
from ns3_scenarios.traces.contacts.reading import ContactTrace
from ns3_scenarios.trajectory import Floats


class Reception(NamedTuple):
    receiver: int
    frames: str
    """A letter of `FATES` for each frame."""
    fate: str
    """+ if the message is whole, and otherwise the letter of the frame that was one too many to lose."""
    addressed: bool
    arrived_at: float
    heard_at: float


class Transmission(NamedTuple):
    start: float
    end: float
    rate: float
    bytes_on_air: int
    acked_at: float
    receptions: list[Reception]
    heard: list[tuple[int, float, float]]
    """Each device that was linked to the sender meanwhile, from when and until when."""


class ContactLinks:
    """A device sends one message at a time, so its messages must be given in the order in which it sends them."""

    def __init__(self, trace: ContactTrace, rate: float, transport: Transport, seed: int) -> None:
        self._rate, self.transport, self._seed = rate, transport, seed
        self._links, self._qualities, self._count = trace.links, trace.qualities, len(trace.names)
        self._all = IntervalIndex(trace.links["start"], trace.links["end"])
        self._links_of = _by_sender(trace.links, self._count)
        self._qualities_of = _by_sender(trace.qualities, self._count) if trace.qualities else []
        self._free_at = [0.0] * self._count
        self._bytes_before: dict[int, Floats] = {}

    def at(self, time: float, just_before: bool = False) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The senders and the receivers of the links at this time."""
        links = select(self._links, self._all.touching(time, time))
        holds = links["start"] < time if just_before else links["end"] > time
        return links["sender"][holds], links["receiver"][holds]

    def send(self, number: int, sender: int, destination: int, size: int, due: float, deadline: float) -> Transmission:
        """The message waits for the sender's earlier ones. A frame is sent only if it would end by the deadline."""
        start = max(due, self._free_at[sender])
        rate, totals = self._rate_for(sender, destination, start), self._totals(size)
        edges = start + totals * 8e-6 / rate
        sent = max(0, int(edges.searchsorted(deadline, "right")) - 1)
        self._free_at[sender] = end = float(edges[sent])
        rows = self._links_of[sender].touching(due, end)
        spans: dict[int, list[tuple[float, float]]] = {} if destination == BROADCAST else {destination: []}
        heard = []
        for row in rows.tolist():
            receiver, begins, ends = (self._links[name].item(row) for name in ("receiver", "start", "end"))
            heard.append((receiver, max(begins, start), min(ends, end)))
            if destination in (BROADCAST, receiver):
                spans.setdefault(receiver, []).append((begins, ends))

        receptions, acked_at = [], math.nan
        for receiver, own in sorted(spans.items()):
            got = np.zeros(len(edges) - 1, bool)
            for begins, ends in own:
                got[:sent] |= (edges[:sent] >= begins) & (edges[1 : sent + 1] <= ends)
            if self._qualities and got.any():
                got &= self._decoded(number, sender, receiver, edges, rate)
            addressed = receiver == destination or any(begins <= due < ends for begins, ends in own)
            if addressed or got.any():
                receptions.append(self._reception(receiver, got, edges, sent, addressed))
        if destination != BROADCAST and self._reaches(destination, sender, receptions[0].arrived_at):
            acked_at = receptions[0].arrived_at
        return Transmission(start, end, rate, int(totals[sent]), acked_at, receptions, heard)

    def _totals(self, size: int) -> Floats:
        """The bytes before each frame of a message, and after its last."""
        if size not in self._bytes_before:
            self._bytes_before[size] = np.cumsum([0.0, *self.transport.frames(size)])
        return self._bytes_before[size]

    def _reaches(self, sender: int, receiver: int, time: float) -> bool:
        return not math.isnan(time) and receiver in self._links["receiver"][self._links_of[sender].touching(time, time)]

    def _rate_for(self, sender: int, destination: int, time: float) -> float:
        """The lowest among the contacts that the message is meant for as it begins."""
        if not self._qualities or "rate" not in self._qualities:
            return self._rate
        rows = select(self._qualities, self._qualities_of[sender].touching(time, time))
        meant = (rows["end"] > time) & ((rows["receiver"] == destination) | (destination == BROADCAST))
        return float(np.nan_to_num(rows["rate"][meant], nan=self._rate).min()) if meant.any() else self._rate

    def _decoded(self, number: int, sender: int, receiver: int, edges: Floats, rate: float) -> NDArray[np.bool_]:
        """For each frame, whether the contact is fast enough for it, and its delivery ratio lets it through."""
        assert self._qualities
        rows = self._qualities_of[sender].touching(edges[0], edges[-1])
        own = select(self._qualities, rows[self._qualities["receiver"][rows] == receiver])
        chance = np.nan_to_num(own.get("delivery_ratio", np.ones(len(own["start"]))), nan=1.0)
        if "rate" in own:
            chance = chance * (np.nan_to_num(own["rate"], nan=self._rate) >= rate)
        during = (own["start"][:, None] < edges[1:]) & (own["end"][:, None] > edges[:-1])
        chances = np.where(during, chance[:, None], 1.0).min(axis=0)
        return np.asarray(seeds.stream(self._seed, "contact", number, sender, receiver).random(len(chances)) < chances)

    def _reception(self, receiver: int, got: NDArray[np.bool_], edges: Floats, sent: int, addressed: bool) -> Reception:
        spare, distinct = self.transport.parity_frames, len(got) // (1 + self.transport.repeats)
        if got.all():
            times = edges.item(distinct - spare), edges.item(distinct)
            return Reception(receiver, "+" * len(got), "+", addressed, *times)
        letters = np.where(got[:sent], b"+", b"w").tobytes().decode().ljust(len(got), "e")
        # When the first copy of each frame came.
        came = np.where(got, edges[1:], np.inf).reshape(-1, distinct).min(axis=0)
        times_in_order, lost = np.sort(came[came < np.inf]), np.flatnonzero(came == np.inf)
        heard_at = times_in_order.item(-1) if len(times_in_order) else math.nan
        if len(lost) > spare:
            return Reception(receiver, letters, letters[lost[spare] - distinct], addressed, math.nan, heard_at)
        return Reception(receiver, letters, "+", addressed, times_in_order.item(distinct - spare - 1), heard_at)


def _by_sender(rows: Rows, count: int) -> list[IntervalIndex]:
    order = np.argsort(rows["sender"], kind="stable")
    parts = np.split(order, np.searchsorted(rows["sender"][order], np.arange(1, count)))
    return [IntervalIndex(rows["start"], rows["end"], own) for own in parts]
