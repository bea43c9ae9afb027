"""The packet delivery ratio by distance, over all pairs: `deliveries` has no row for a pair that heard nothing."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bridge.contract.report import BROADCAST, arrays
from bridge.contract.rows import Rows, select
from hyperprism.analysis.contacts import present_time
from hyperprism.storage.reader import RunReader
from ns3_scenarios.trajectory import Floats, Trajectory

MAX_BINS, PAIRS_AT_ONCE = 40, 1_000_000
LEG = ["time", "x", "y", "z", "vx", "vy", "vz"]
COUNTS = ["distance", "pairs", "messages_received", "frames", "frames_received"]


def delivery_by_distance(run: RunReader, rounds: Sequence[int], edges: Floats | None = None) -> pd.DataFrame:
    """A row for each band of distances that has a pair. The last band has no end."""
    # A server's transfers take several hops and retries, so their distance says nothing about the radio.
    rounds = [] if "updates" in run.metrics.column_names else rounds
    edges = np.append(_edges(run, rounds) if edges is None else edges, np.inf)
    totals = np.zeros((len(edges) - 1, len(COUNTS)))
    for pairs in _pairs(run, rounds):
        band = np.searchsorted(edges, pairs["distance"], side="right") - 1
        totals += np.column_stack([np.bincount(band, pairs[name], len(totals)) for name in COUNTS])
    table = pd.DataFrame(totals, columns=COUNTS).astype(dict.fromkeys(COUNTS[1:], int))
    table.insert(0, "distance_from", edges[:-1])
    table.insert(1, "distance_to", edges[1:])
    table["distance"] /= table["pairs"]
    table["message_ratio"] = table["messages_received"] / table["pairs"]
    table["frame_ratio"] = table["frames_received"] / table["frames"]
    return table[table["pairs"] > 0].reset_index(drop=True)


def _edges(run: RunReader, rounds: Sequence[int]) -> Floats:
    """Round numbers of metres, to a little beyond the farthest reception."""
    farthest = [pc.max(run.table("network/deliveries", number)["distance"]).as_py() or 0 for number in rounds]
    reach = 1.25 * max([*farthest, 1.0])
    widths = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(reach / MAX_BINS))
    width = widths[widths * MAX_BINS >= reach][0]
    return np.asarray(np.arange(np.ceil(reach / width) + 1) * width)


def _pairs(run: RunReader, rounds: Sequence[int]) -> Iterator[Rows]:
    """A row for each broadcast and each other device, and for each unicast and its destination."""
    settings, transport = run.settings, run.scenario.transport
    paths = _paths(run, max(rounds, default=0))
    for number in rounds:
        radios, sent = run.rows("network/radios", number), arrays(run.on_air("network/messages", number))
        # Only for a device that was present throughout the round do the tables tell that it could have received.
        listeners = radios["device"][present_time(radios) >= settings["schedule"]["period"] * (1 - 1e-6)]
        heard = _heard(run.on_air("network/deliveries", number), sent)
        at_once = max(1, PAIRS_AT_ONCE // len(paths))
        for first in range(0, len(sent["message"]) * bool(len(listeners)), at_once):
            messages = select(sent, np.arange(first, min(first + at_once, len(sent["message"]))))
            own = select(heard, (heard["row"] >= first) & (heard["row"] < first + at_once))
            places = np.stack([path.position(messages["sent_at"]) for path in paths], axis=1)
            to, others = messages["destination"][:, None], messages["sender"][:, None] != listeners
            row, column = np.nonzero(np.where(to == BROADCAST, others, to == listeners))
            got = np.zeros((2, *places.shape[:2]), int)
            got[:, own["row"] - first, own["receiver"]] = own["whole"], own["frames"]
            yield {
                "distance": np.linalg.norm(
                    places[row, listeners[column]] - places[row, messages["sender"][row]], axis=1
                ),
                "pairs": np.ones(len(row)),
                "frames": np.array([transport.count(size) for size in messages["bytes"].tolist()])[row],
                **dict(zip(("messages_received", "frames_received"), got[:, row, listeners[column]], strict=True)),
            }


def _heard(deliveries: pa.Table, sent: Rows) -> Rows:
    return {
        "row": np.searchsorted(sent["message"], deliveries["message"].to_numpy()),
        "receiver": deliveries["receiver"].to_numpy(),
        "whole": deliveries["arrived_at"].is_valid().to_numpy(),
        "frames": pc.count_substring(deliveries["frames"], "+").to_numpy(),
    }


def _paths(run: RunReader, rounds: int) -> list[Trajectory]:
    """A device that has no leg yet waits where it will appear."""
    legs = run.read("network/legs", range(1, rounds + 1))
    values, rows = legs[LEG].to_numpy(), legs.groupby("device").indices
    return [
        Trajectory("", values[rows[device]]) if device in rows else Trajectory.through("", [0.0], [start])
        for device, start in enumerate(run.devices[["x", "y", "z"]].to_numpy(float))
    ]
