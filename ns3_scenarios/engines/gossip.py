"""The ns-3 scenario of gossip: broadcasts and unicasts straight on the MAC."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bridge.contract.report import SCHEMAS, outcome_of, table
from bridge.contract.rows import Rows, select
from ns3_scenarios.bindings.records import from_cpp, to_cpp
from ns3_scenarios.engines import stack
from ns3_scenarios.engines.scene import Scene
from ns3_scenarios.radio.airtime import longest_frame


def play(network: Any, scene: Scene) -> dict[str, pa.Table]:
    """The block's messages and deliveries."""
    cpp, transport, messages = stack.bindings()[1], scene.transport, scene.messages
    sizes = np.array(transport.frames(scene.message_bytes), dtype=np.int64)
    needed = transport.needed(scene.message_bytes)
    framing = to_cpp(
        cpp.Framing,
        needed=needed,
        distinct=needed + transport.parity_frames,
        longest_frame=longest_frame(scene.radio, int(sizes.max())),
        captured=bool(scene.captures),
    )
    reported = (messages["round"] >= scene.rounds.start) & (messages["round"] < scene.rounds.stop)
    given = {name: messages[name] for name in ("message", "sender", "destination", "sent_at")}
    sends = to_cpp(cpp.Message, **given, reported=reported, expires_at=messages["sent_at"] + scene.lifetime)
    simulation = cpp.GossipSimulation(network, framing, sizes, len(sizes))
    simulation.Run(sends, len(reported))
    deliveries = _deliveries(scene, from_cpp(simulation.deliveries), simulation.fates.encode())
    return {
        "messages": table(SCHEMAS["messages"], select(messages | from_cpp(simulation.results), reported)),
        "deliveries": table(SCHEMAS["deliveries"], deliveries),
    }


def _deliveries(scene: Scene, measured: Rows, letters: bytes) -> Rows:
    copies = 1 + scene.transport.repeats
    distinct = scene.transport.needed(scene.message_bytes) + scene.transport.parity_frames
    fates = np.frombuffer(letters, "S1").reshape(len(measured["index"]), copies, distinct)
    derived = {
        "addressed": measured["addressed"] > 0,
        "hops": np.where(np.isnan(measured["arrived_at"]), np.nan, 1),
        "frames": np.frombuffer(letters, f"S{copies * distinct}"),
        "outcome": outcomes(fates, scene.transport.parity_frames),
    }
    return select(scene.messages, measured["index"]) | measured | derived


def outcomes(fates: NDArray[np.bytes_], spare: int) -> NDArray[np.str_]:
    """From letters by (delivery, copy, frame): "delivered", or why the frame that was one too many was lost.

    A frame is lost for good with its last copy, and a message can do without `spare` frames.
    """
    too_many = (fates != b"+").all(axis=1).cumsum(axis=1) > spare
    fatal = fates[np.arange(len(fates)), -1, too_many.argmax(axis=1)]
    letters = np.where(too_many[:, -1], fatal, b"+")
    return outcome_of(letters.astype(str))
