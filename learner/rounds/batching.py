"""Which of a round's events can be handled together."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from bridge.contract.rows import Rows
from learner.messaging.payloads import distinct_keys, keys_of


def batches(events: Rows, used: Rows) -> list[NDArray[np.intp]]:
    """Events that can be handled together, in an order that gives the result of handling them one at a time.

    A batch has the events of one level and one exchange.
    """
    found = defaultdict(list)
    for event, key in enumerate(zip(_levels(events, used), events["exchange"].tolist(), strict=True)):
        found[key].append(event)
    return [np.array(found[key]) for key in sorted(found)]


def one_by_one(events: Rows, used: Rows) -> list[NDArray[np.intp]]:
    """Single events, in an order that begins each training as early as can be: right after its device's merge."""
    first: dict[tuple[int, int], int] = {}
    pairs = zip(_levels(events, used), events["device"].tolist(), strict=True)
    keys = [
        (level // 2, first.setdefault((level // 2, device), event), event)
        for event, (level, device) in enumerate(pairs)
    ]
    return [np.array([event]) for *_, event in sorted(keys)]


def _levels(events: Rows, used: Rows) -> list[int]:
    """An event waits only for its device's previous event and, if it is a merge, for the training behind its messages.

    Merges take even levels, and training odd ones.
    """
    starts = np.searchsorted(used["event"], np.arange(len(events["kind"]) + 1)).tolist()
    keys, places = distinct_keys(used)
    place_of, needs = {key: place for place, key in enumerate(keys)}, places.tolist()
    prepared = [-1] * len(keys)
    latest: dict[int, int] = {}
    levels = []
    for event, (kind, own) in enumerate(zip(events["kind"], keys_of(events, "device"), strict=True)):
        device = own[0]
        level = 1 + max([latest.get(device, -1), *map(prepared.__getitem__, needs[starts[event] : starts[event + 1]])])
        level += level % 2 != (kind == "prepare")
        latest[device] = level
        if kind == "prepare" and own in place_of:
            prepared[place_of[own]] = level
        levels.append(level)
    return levels


def in_order(events: Rows) -> list[NDArray[np.intp]]:
    """Slower batches, in the order of time: each holds events of one moment, kind and exchange."""
    columns = [events[name] for name in ("time", "kind", "exchange")]
    changes = np.any([values[1:] != values[:-1] for values in columns], axis=0)
    return [batch for batch in np.split(np.arange(len(columns[0])), np.flatnonzero(changes) + 1) if len(batch)]
