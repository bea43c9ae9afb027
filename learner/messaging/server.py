"""What the learner's loop adds when all messages come from a server or go to it."""

import numpy as np
from numpy.typing import NDArray

from bridge.plan import DOWN, UP
from bridge.rows import Rows, select

OWN = -1
"""In place of a message's number, for what the server hands to itself."""


def with_own(used: Rows, events: Rows, server: int) -> Rows:
    """The server trains like any device, but its download and its update need no radio."""
    own = events["device"] == server
    made = select(events, own & (events["kind"] == "prepare"))
    merges = np.flatnonzero(own & (events["kind"] == "merge") & np.isin(events["exchange"], made["exchange"]))
    due = select(events, merges)
    created = made["time"][np.searchsorted(made["exchange"], due["exchange"])]
    rows = due | {"event": merges, "message": OWN, "sender": server, "receiver": server, "lost_frames": ""}
    rows |= {"created_at": created, "usable_at": created, "rx_power": np.nan}
    both = {name: np.append(values, np.full(len(merges), rows[name], values.dtype)) for name, values in used.items()}
    return select(both, np.lexsort([both["sender"], both["event"]]))


def receipts(events: Rows, used: Rows, owed: NDArray[np.bool_]) -> NDArray[np.int64]:
    """For each download, 1 if it tells its device that the server merged its last update. `owed` is updated.

    On the air this is a bit for each device, which the server flips whenever it merges one of that device's updates.
    """
    downloads = select(used, used["exchange"] == DOWN)
    told = np.zeros(len(events["kind"]), np.int64)
    told[downloads["event"]] = owed[downloads["receiver"]]
    owed[downloads["receiver"]] = False
    owed[used["sender"][used["exchange"] == UP]] = True
    return told
