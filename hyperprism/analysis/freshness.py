"""How fresh each part of a device's model is: the age of the newest values from others that it has merged there."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bridge.contract.fates import arrived_frames
from hyperprism.storage.reader import RunReader

MAX_PARTS = 200


def has_parts(run: RunReader) -> bool:
    """Under top-k a frame has no fixed place in the model, and a server's transfers are not gossip."""
    scenario = run.scenario
    in_parts = scenario.segments > 1 or scenario.learning.partial_merge
    gossip = run.summary.get("algorithm") and "updates" not in run.metrics.column_names
    return bool(in_parts and gossip and scenario.learning.compression != "top-k")


def freshness(run: RunReader, device: int, rounds: int) -> pd.DataFrame:
    """Seconds as each of the first so many rounds ends, or NaN before any merge there.

    The columns are evenly spaced places in the model, as shares from 0 to 1.
    """
    segments, period = run.scenario.segments, run.scenario.schedule.period
    places = (np.arange(MAX_PARTS) + 0.5) / MAX_PARTS
    segment_at, within = np.divmod(places * segments, 1)
    newest, rows = np.full(MAX_PARTS, np.nan), []
    received: dict[int, tuple[float, NDArray[np.bool_] | bool]] = {}
    for number in range(1, rounds + 1):
        received |= _received(run, device, number, within)
        merges = run.rows("merges", number)
        for row in np.flatnonzero((merges["device"] == device) & (merges["weight"] > 0)):
            created_at, arrived = received.get(merges["message"][row], (np.nan, False))
            here = arrived & (segment_at == (merges["segment"][row] if segments > 1 else 0))
            newest[here] = np.fmax(newest[here], created_at)
        rows.append(number * period - newest)
    return pd.DataFrame(rows, range(1, rounds + 1), places)


def _received(
    run: RunReader, device: int, number: int, within: NDArray[np.float64]
) -> Iterator[tuple[int, tuple[float, NDArray[np.bool_] | bool]]]:
    """Each message of a round that reached the device, with its time and which of these places in it arrived."""
    messages, deliveries = run.rows("network/messages", number), run.table("network/deliveries", number)
    transport = run.scenario.transport
    for row in deliveries.filter(deliveries["receiver"].to_numpy() == device).to_pylist():
        place = np.searchsorted(messages["message"], row["message"])
        created_at, size = messages["created_at"][place], int(messages["bytes"][place])
        if row["arrived_at"] is not None:
            yield row["message"], (created_at, True)
        elif "+" in row["frames"]:
            frames = arrived_frames([row["frames"]], transport, size)[0]
            yield row["message"], (created_at, frames[(within * size).astype(int) // transport.frame_bytes])
