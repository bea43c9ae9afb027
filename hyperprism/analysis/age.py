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
    arrivals = pd.DataFrame(arrived).sort_values("arrived_at", kind="stable")
    arrivals["newest"] = np.fmax(arrivals.groupby("pair")["created_at"].cummax(), newest[arrivals["pair"]])
    before = np.fmax(arrivals.groupby("pair")["newest"].shift(), newest[arrivals["pair"]])
    # Each arrival takes what it gains off the age, for the rest of the time.
    arrivals["saved"] = (arrivals["newest"] - before) * (end - arrivals["arrived_at"])
    by_pair = arrivals.groupby("pair")
    first, saved = by_pair[["arrived_at", "newest"]].first().reindex(pairs), by_pair["saved"].sum().reindex(pairs)
    new = np.isnan(newest[pairs])
    since, created = np.where(new, first["arrived_at"], start), np.where(new, first["newest"], newest[pairs])
    area = (end - since) * ((since + end) / 2 - created) - saved.fillna(0).to_numpy()
    np.fmax.at(newest, arrived["pair"], arrived["created_at"])
    return np.nan_to_num(area), np.nan_to_num(end - since)
