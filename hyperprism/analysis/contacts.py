"""How the devices moved and met, over a whole run."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bridge.contract.rows import Rows, join, select
from hyperprism.storage.reader import RunReader

NO_CHANGES = {"time": np.empty(0), "pair": np.empty(0, int), "linked": np.empty(0, bool), "moved": np.empty(0, bool)}


def contact_statistics(run: RunReader) -> dict[str, float | None]:
    """Mean speed, link duration and inter-contact time, how often devices meet, and how many ever do.

    A duration is the total time spent in a state, divided by how often movement ended that state. The mean of the
    finished contacts alone would be too short, because the end of the run cuts off mostly the long ones.
    """
    period, rounds = run.settings["schedule"]["period"], len(run.metrics)
    metres = steps = together = linked = breaks = meetings = present = 0.0
    met: set[int] = set()
    for number, (changes, stayed) in enumerate(_link_changes(run, rounds), 1):
        positions, radios = run.rows("network/positions", number), run.rows("network/radios", number)
        metres += positions["distance_moved"][stayed[positions["device"]]].sum()
        steps += stayed[positions["device"]].sum()
        there = run.rows("network/presence", number)["device"]
        shares = present_time(radios) / period if len(radios["device"]) else np.ones(len(there))
        together += period * (shares.sum() ** 2 - (shares**2).sum()) / 2
        present += period * shares.sum()
        met.update(changes["pair"].tolist())
        linked += (np.where(changes["linked"], 1, -1) * (rounds * period - changes["time"])).sum()
        breaks += (changes["moved"] & ~changes["linked"]).sum()
        meetings += (changes["moved"] & changes["linked"]).sum()
    return {
        "mean_speed": float(metres / steps / period) if steps else None,
        "link_duration": float(linked / breaks) if breaks else None,
        "time_between_contacts": float(max(0.0, together - linked) / meetings) if meetings else None,
        "new_neighbour_rate": float(2 * meetings / present) if present else None,
        "pairs_met": len(met) / pairs if (pairs := math.comb(run.settings["devices"], 2)) else None,
    }


def present_time(radios: Any) -> Any:
    return radios["tx_time"] + radios["rx_time"] + radios["idle_time"]


def contacts(run: RunReader, rounds: int) -> pd.DataFrame:
    """A row for each time that two devices were in range of each other, in the first so many rounds."""
    changes = pd.DataFrame(join([NO_CHANGES, *(changes for changes, _ in _link_changes(run, rounds))]))
    times, moved = (changes.groupby("pair")[name] for name in ("time", "moved"))
    device, other = np.divmod(changes["pair"], run.settings["devices"])
    start, end = changes["time"], times.shift(-1).fillna(rounds * run.settings["schedule"]["period"])
    table = {"device": device, "other": other, "start": start, "end": end, "duration": end - start}
    table |= {"start_seen": changes["moved"], "end_seen": moved.shift(-1, fill_value=False)}
    table |= {"time_to_next": times.shift(-2) - end}
    return pd.DataFrame(table)[changes["linked"]].sort_values(["start", "device", "other"], ignore_index=True)


def distributions(run: RunReader, rounds: int) -> dict[str, pd.Series]:
    """The share of the contacts, and of the times between them, that last longer than so many seconds."""
    found = contacts(run, rounds)
    begun, ended = found[found["start_seen"]], found[found["end_seen"]]
    leaves = run.devices["exit"].fillna(np.inf).clip(upper=rounds * run.settings["schedule"]["period"]).to_numpy()
    waited = np.minimum(leaves[ended["device"]], leaves[ended["other"]]) - ended["end"]
    return {
        "contact time": survival(begun["duration"], begun["end_seen"]),
        "time between contacts": survival(ended["time_to_next"].fillna(waited), ended["time_to_next"].notna()),
    }


def survival(seconds: pd.Series, ended: pd.Series) -> pd.Series:
    """The Kaplan-Meier estimate, in which a time whose end was not seen counts for as long as it is known to last."""
    # scipy.stats has this too, but loading it would take a run longer than drawing three figures.
    ends, counts = np.unique(seconds[ended], return_counts=True)
    at_risk = len(seconds) - np.searchsorted(np.sort(seconds), ends)
    return pd.Series(np.cumprod(1 - counts / at_risk), ends, float)


def _link_changes(run: RunReader, rounds: int) -> Iterator[tuple[Rows, NDArray[np.bool_]]]:
    """For each round from the first: its changes in the order of time, and who was present at both of its ends.

    Where the network did not trace the links, they are taken to change as the round ends.
    """
    count, period = run.settings["devices"], run.settings["schedule"]["period"]
    linked, was_present = np.zeros(count * count, bool), np.zeros(count, bool)
    for number in range(1, rounds + 1):
        present = np.zeros(count, bool)
        present[run.rows("network/presence", number)["device"]] = True
        changes, stayed = run.rows("network/link_changes", number), present & was_present
        changes["pair"] = changes["device"] * count + changes["other"]
        if not len(changes["pair"]):
            links, now = run.rows("network/links", number), np.zeros((count, count), bool)
            now[links["sender"], links["receiver"]] = True
            pairs = np.flatnonzero((both_ways := np.triu(now & now.T, 1).ravel()) != linked)
            changes = {"time": np.full(len(pairs), number * period * (number > 1)), "pair": pairs}
            changes |= {"linked": both_ways[pairs], "moved": stayed[pairs // count] & stayed[pairs % count]}
        # A change just at a round's end may show both in its links and in the next round's changes.
        pairs, first, which = np.unique(changes["pair"], return_index=True, return_inverse=True)
        new = np.ones(len(which), bool)
        new[first] = changes["linked"][first] != linked[pairs]
        linked[pairs] ^= np.bincount(which, new, len(pairs)) % 2 == 1
        yield select({name: changes[name] for name in NO_CHANGES}, new), stayed
        was_present = present
