"""The messages that a server hands to itself."""

import numpy as np

from bridge.contract.rows import Rows, select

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
    rows |= {"created_at": created, "usable_at": created, "rx_power": np.nan, "distance": 0.0}
    both = {name: np.append(values, np.full(len(merges), rows[name], values.dtype)) for name, values in used.items()}
    return select(both, np.lexsort([both["sender"], both["event"]]))
