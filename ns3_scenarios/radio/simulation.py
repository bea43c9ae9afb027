"""Play one scene in ns-3, and turn what the per-frame path noted into tables."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bridge.report import SCHEMAS, outcome_of, table
from bridge.rows import Rows, select
from ns3_scenarios.bindings import doubles, interpreter
from ns3_scenarios.radio import budget, routed, stack
from ns3_scenarios.radio.pcap import cut
from ns3_scenarios.radio.scene import Scene
from ns3_scenarios.trajectory import Floats

Tables = dict[str, pa.Table]


def simulate(scene: Scene, threshold: float, *, skip_far: bool = True) -> Tables:
    """`threshold` is the mean power, in dBm, from which a pair counts as in range."""
    with tempfile.TemporaryDirectory() as folder:
        tables = _play(scene, threshold, skip_far, Path(folder) if scene.captures else None)
        # ns-3 closes its pcap files as the radios are destroyed.
        stack.bindings().Simulator.Destroy()
        captures = [
            {"round": number, "device": device, "pcap": cut(Path(folder, str(device)), scene, number, device)}
            for number, device in scene.captures
        ]
    return tables | {"captures": pa.Table.from_pylist(captures, SCHEMAS["captures"])}


def _play(scene: Scene, threshold: float, skip_far: bool, captures: Path | None) -> Tables:
    if scene.calls:
        medium, tables = routed.play(scene, scene.calls, threshold, captures)
    else:
        medium, tables = _gossip(scene, threshold, skip_far, captures)
    links = dict(zip(SCHEMAS["links"].names, doubles(medium.links, 4).T, strict=True))
    sending, receiving, present = doubles(medium.radios, 3).T
    row, device = np.divmod(np.arange(len(present)), len(scene.devices))
    radios = {"round": row + scene.rounds.start, "device": device, "tx_time": sending, "rx_time": receiving}
    radios["idle_time"] = np.maximum(present - sending - receiving, 0.0)
    radios["routing_bytes"] = doubles(medium.routingBytes, 1)[:, 0] if scene.calls else np.zeros(len(present))
    radios = select(radios, present > 0)
    return tables | {"links": table(SCHEMAS["links"], links), "radios": table(SCHEMAS["radios"], radios)}


def _gossip(scene: Scene, threshold: float, skip_far: bool, captures: Path | None) -> tuple[Any, Tables]:
    stack.bindings()
    sizes = np.array(scene.transport.frames(scene.message_bytes), dtype=np.float64)
    block = scene.start, scene.period, scene.rounds.start, len(scene.rounds)
    air = interpreter().gbl.hyperprism.Air(*block, sizes, len(sizes))
    air.reach = budget.reach(scene.radio, max(station.tx_power for station in scene.devices)) if skip_far else np.inf
    air.needed = scene.transport.needed(scene.message_bytes)
    air.distinct = air.needed + scene.transport.parity_frames
    stack.build(air, scene, threshold, captures, {})
    messages = scene.messages
    reported = (messages["round"] >= scene.rounds.start) & (messages["round"] < scene.rounds.stop)
    times = messages["sent_at"], messages["sent_at"] + scene.lifetime
    rows = np.column_stack([messages["message"], messages["sender"], *times, reported, messages["destination"]])
    air.Run(np.append(rows, 0.0), len(rows), budget.longest_frame(scene.radio, int(sizes.max())), scene.end)

    noted = {"bytes_on_air": doubles(air.bytesOnAir, 1)[:, 0], "acked_at": doubles(air.ackedAt, 1)[:, 0]}
    return air, {
        "messages": table(SCHEMAS["messages"], select(messages | noted, reported)),
        "deliveries": table(SCHEMAS["deliveries"], _deliveries(scene, doubles(air.hearings, 7), str(air.fates))),
    }


def _deliveries(scene: Scene, hearings: Floats, letters: str) -> Rows:
    index, receiver, addressed, distance, power, arrived, heard = hearings.T
    copies = 1 + scene.transport.repeats
    distinct = scene.transport.needed(scene.message_bytes) + scene.transport.parity_frames
    fates = np.frombuffer(letters.encode(), "S1").reshape(len(index), copies, distinct)
    return select(scene.messages, index.astype(int)) | {
        "receiver": receiver,
        "addressed": addressed > 0,
        "distance": distance,
        "rx_power": power,
        "arrived_at": arrived,
        "heard_at": heard,
        "hops": np.where(np.isnan(arrived), np.nan, 1),
        "frames": np.frombuffer(letters.encode(), f"S{copies * distinct}"),
        "outcome": outcomes(fates, scene.transport.parity_frames),
    }


def outcomes(fates: NDArray[np.bytes_], spare: int) -> NDArray[np.str_]:
    """From letters by (delivery, copy, frame): "delivered", or why the frame that was one too many was lost.

    A frame is lost for good with its last copy, and a message can do without `spare` frames.
    """
    too_many = (fates != b"+").all(axis=1).cumsum(axis=1) > spare
    fatal = fates[np.arange(len(fates)), -1, too_many.argmax(axis=1)]
    letters = np.where(too_many[:, -1], fatal, b"+")
    return outcome_of(letters.astype(str))
