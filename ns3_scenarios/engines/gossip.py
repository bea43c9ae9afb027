"""The ns-3 scenario of gossip: broadcasts and unicasts straight on the MAC."""

import itertools
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from bridge.contract.report import SCHEMAS, Tables, outcome_of, table
from bridge.contract.rows import Rows, select
from bridge.contract.steps import Notification, Part
from ns3_scenarios.bindings.records import from_cpp, to_cpp
from ns3_scenarios.engines import medium
from ns3_scenarios.engines.scene import Scene
from ns3_scenarios.radio.airtime import longest_frame

AS_SET_UP = -1
"""In place of the number of a tuning."""


def play(network: Any, scene: Scene) -> Tables:
    """The block's messages and deliveries."""
    simulation, messages = medium.bindings().GossipSimulation(network), scene.messages
    gossip, sizes = Gossip(simulation, network, scene), np.full(len(messages["message"]), scene.message_bytes)
    reported = (messages["round"] >= scene.rounds.start) & (messages["round"] < scene.rounds.stop)
    simulation.Run(gossip.to_cpp(messages, sizes, reported), len(sizes))
    tables = gossip.tables(messages, sizes)
    return tables | {"messages": tables["messages"].filter(pa.array(reported))}


class Gossip:
    """Gives a C++ `GossipSimulation` its messages, and makes tables of their fates. `sizes` are their bytes."""

    def __init__(self, simulation: Any, network: Any, scene: Scene) -> None:
        self.simulation, self.network, self.scene, self._cpp = simulation, network, scene, medium.bindings()
        self._framings: dict[tuple[int, float], int] = {}

    def to_cpp(
        self, messages: Rows, sizes: NDArray[np.int64], reported: ArrayLike, tunings: ArrayLike = AS_SET_UP
    ) -> Any:
        """Messages that have `tunings` of their own, as `Tunings` numbers them, have a `rate` too."""
        usual = self.scene.radio.mbps
        rates = messages["rate"].tolist() if "rate" in messages else [usual] * len(sizes)
        kinds = [(size, rate if rate > 0 else usual) for size, rate in zip(sizes.tolist(), rates, strict=True)]
        for kind in set(kinds) - self._framings.keys():
            self._framings[kind] = self._add_framing(*kind)
        given = {name: messages[name] for name in ("message", "sender", "destination", "sent_at")}
        framings, expiry = [self._framings[kind] for kind in kinds], messages["sent_at"] + self.scene.lifetime
        return to_cpp(
            self._cpp.Message, **given, reported=reported, framing=framings, tuning=tunings, expires_at=expiry
        )

    def tables(self, messages: Rows, sizes: NDArray[np.int64]) -> Tables:
        """Of the next messages that were sent, which are given in the order of their numbers."""
        self.simulation.CollectMessages(len(sizes))
        results, measured = from_cpp(self.simulation.results), from_cpp(self.simulation.deliveries)
        rows = np.searchsorted(messages["message"], results["message"])
        measured |= self._fates(sizes[rows][measured["index"]])
        measured["addressed"] = measured["addressed"] > 0
        measured["hops"] = np.where(np.isnan(measured["arrived_at"]), np.nan, 1)
        return {
            "messages": table(SCHEMAS["messages"], messages | select(results, np.argsort(rows))),
            "deliveries": table(SCHEMAS["deliveries"], select(messages, rows[measured["index"]]) | measured),
        }

    def notifications(self) -> list[Notification]:
        """Of a closed loop, since its last pause."""
        if not self.simulation.notifications.count:
            return []
        rows = zip(*(values.tolist() for values in from_cpp(self.simulation.notifications).values()), strict=True)
        return [
            Notification(at, message, receiver, power, False)
            if receiver >= 0
            else Notification(at, message, None, None, bool(acknowledged))
            for at, message, receiver, power, acknowledged in rows
        ]

    def parts(self) -> list[Part]:
        """Of a closed loop, since its last pause."""
        if not self.simulation.parts.count:
            return []
        *columns, counts = from_cpp(self.simulation.parts).values()
        letters, stops = str(self.simulation.partFates), counts.cumsum().tolist()
        fates = (letters[start:stop] for start, stop in itertools.pairwise([0, *stops]))
        return [Part(*row) for row in zip(*(values.tolist() for values in columns), fates, strict=True)]

    def _add_framing(self, size: int, rate: float) -> int:
        scene, transport = self.scene, self.scene.transport
        frames, needed = np.array(transport.frames(size), dtype=np.int64), transport.needed(size)
        framing = to_cpp(
            self._cpp.Framing,
            needed=needed,
            distinct=needed + transport.parity_frames,
            longest_frame=longest_frame(scene.radio.at_rate(rate), int(frames.max())),
            captured=bool(scene.captures),
        )
        return int(self.simulation.AddFraming(framing, frames, len(frames)))

    def _fates(self, sizes: NDArray[np.int64]) -> Rows:
        """The `frames` and the `outcome` of each delivery, given the size of its message."""
        transport, letters = self.scene.transport, np.frombuffer(self.simulation.fates.encode(), "S1")
        distinct, which = np.unique(sizes, return_inverse=True)
        counts = np.array([transport.count(size) for size in distinct.tolist()], int)[which]
        starts = counts.cumsum() - counts
        frames, outcome = np.empty(len(sizes), f"S{counts.max(initial=1)}"), np.empty(len(sizes), "U16")
        for count in np.unique(counts).tolist():
            alike = counts == count
            fates = np.lib.stride_tricks.sliding_window_view(letters, count)[starts[alike]]
            frames[alike] = fates.view(f"S{count}")[:, 0]
            outcome[alike] = outcomes(fates.reshape(len(fates), 1 + transport.repeats, -1), transport.parity_frames)
        return {"frames": frames, "outcome": outcome}


def outcomes(fates: NDArray[np.bytes_], spare: int) -> NDArray[np.str_]:
    """From letters by (delivery, copy, frame): "delivered", or why the frame that was one too many was lost.

    A frame is lost for good with its last copy, and a message can do without `spare` frames.
    """
    lost = (fates.view(np.uint8) != ord("+")).all(axis=1)
    failed, letters = np.flatnonzero(lost.sum(axis=1) > spare), np.full(len(fates), b"+")
    fatal = (lost[failed].cumsum(axis=1, dtype=np.int32) > spare if spare else lost[failed]).argmax(axis=1)
    letters[failed] = fates[failed, -1, fatal]
    return outcome_of(letters.astype(str))
