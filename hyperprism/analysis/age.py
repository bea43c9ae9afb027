"""The age of information: how old the newest message is that a device has from each of its neighbours."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bridge.contract.rows import Rows, join, select
from hyperprism.storage.reader import RunReader

COLUMNS = {"round": int, "time": float, "device": int, "neighbours": int, "heard": int, "age": float}


def age_of_information(run: RunReader, rounds: int) -> pd.DataFrame:
    """A row for each of the first so many rounds, and each device that has a neighbour at its end."""
    count, period = run.settings["devices"], run.settings["schedule"]["period"]
    newest = np.full(count * count, np.nan)
    pending: Rows = {"pair": np.empty(0, int), "arrived_at": np.empty(0), "created_at": np.empty(0)}
    parts: list[Rows] = [{name: np.empty(0, kind) for name, kind in COLUMNS.items()}]
    for number in range(1, rounds + 1):
        start, end = (number - 1) * period, number * period
        pending = join([pending, _arrivals(run, number, count)])
        arrived, pending = (select(pending, (pending["arrived_at"] <= end) == due) for due in (True, False))
        links = run.rows("network/links", number)
        area, known = _integrate(newest, arrived, links["sender"] * count + links["receiver"], start, end)
        neighbours = np.bincount(links["receiver"], minlength=count)
        heard, areas, times = (np.bincount(links["receiver"], each, count) for each in (known > 0, area, known))
        age = np.divide(areas, times, out=np.full(count, np.nan), where=times > 0)
        rows = {"device": np.arange(count), "neighbours": neighbours, "heard": heard.astype(int), "age": age}
        parts.append(select(rows | {"round": np.full(count, number), "time": np.full(count, end)}, neighbours > 0))
    return pd.DataFrame(join(parts))


def _arrivals(run: RunReader, number: int, count: int) -> Rows:
    messages = run.rows("network/messages", number)
    deliveries = run.on_air("network/deliveries", number).select(["message", "sender", "receiver", "arrived_at"])
    message, sender, receiver, arrived_at = (column.to_numpy() for column in deliveries.drop_null())
    created_at = messages["created_at"][np.searchsorted(messages["message"], message)]
    return {"pair": sender * count + receiver, "arrived_at": arrived_at, "created_at": created_at}


def _integrate(
    newest: NDArray[np.float64], arrived: Rows, pairs: NDArray[np.int32], start: float, end: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For each pair, the area under its age in this time, and for how long it had an age. `newest` is updated."""
    since, created = np.where(np.isnan(newest), np.nan, start), newest.copy()
    saved, left = np.zeros(len(newest)), select(arrived, np.argsort(arrived["arrived_at"], kind="stable"))
    # Each pass takes every pair's next arrival. A pair seldom has more than one in a round.
    while len(left["pair"]):
        pair, rows = np.unique(left["pair"], return_index=True)
        time, made, new = left["arrived_at"][rows], left["created_at"][rows], np.isnan(newest[pair])
        since[pair[new]], created[pair[new]] = time[new], made[new]
        # An arrival takes what it gains off the age, for the rest of the time.
        saved[pair] += np.fmax(made - newest[pair], 0) * (end - time)
        newest[pair] = np.fmax(newest[pair], made)
        left = select(left, np.delete(np.arange(len(left["pair"])), rows))
    since, created = since[pairs], created[pairs]
    area = (end - since) * ((since + end) / 2 - created) - saved[pairs]
    return np.nan_to_num(area), np.nan_to_num(end - since)
