"""What each merge is told of the fate of its device's own messages."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bridge.contract.plan import DOWN, UP
from bridge.contract.rows import Rows, join, select
from learner.messaging.mailbox import next_merge

COLUMNS = {"sender": np.int32, "exchange": np.int32, "acked_at": np.float64}


class Acknowledgements:
    def __init__(self, devices: int, in_step: bool) -> None:
        self._in_step = in_step
        self._waiting: Rows = {name: np.empty(0, kind) for name, kind in COLUMNS.items()}
        self.owed = np.zeros(devices, bool)
        """Whose last upload a server has merged without having told it yet."""

    def of_unicasts(self, events: Rows, messages: Rows) -> NDArray[np.int64]:
        """For each merge, its device's unicasts that were acknowledged since its last merge of that exchange.

        A synchronous cycle ends with its round, and an acknowledgement that comes after it is too late.
        """
        acked = join([self._waiting, messages])
        acked = select(acked, ~np.isnan(acked["acked_at"]))
        event = next_merge(events, acked["sender"], acked["acked_at"], {"exchange": acked["exchange"]})
        if not self._in_step:
            self._waiting = select(acked, event < 0)
        return np.bincount(event[event >= 0], minlength=len(events["kind"]))

    def of_uploads(self, events: Rows, used: Rows) -> NDArray[np.int64]:
        """For each download, 1 if it tells its device that the server merged its last update.

        On the air this is a bit for each device, which the server flips whenever it merges one of its updates.
        """
        downloads = select(used, used["exchange"] == DOWN)
        told = np.zeros(len(events["kind"]), np.int64)
        told[downloads["event"]] = self.owed[downloads["receiver"]]
        self.owed[downloads["receiver"]] = False
        self.owed[used["sender"][used["exchange"] == UP]] = True
        return told

    def save(self) -> dict[str, Any]:
        return {"owed": self.owed.tolist(), "acked": {name: values.tolist() for name, values in self._waiting.items()}}

    def restore(self, saved: dict[str, Any]) -> None:
        self.owed = np.array(saved["owed"])
        self._waiting = {name: np.array(saved["acked"][name], kind) for name, kind in COLUMNS.items()}
