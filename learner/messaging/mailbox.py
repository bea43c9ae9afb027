"""Which messages each merge uses. This follows from the reports alone, before any tensor is touched."""

import numpy as np

from bridge.report import Report
from bridge.rows import Rows, join, select

COLUMNS = {
    "message": np.int64, "sender": np.int32, "receiver": np.int32, "cycle": np.int32, "exchange": np.int32,
    "created_at": np.float64, "usable_at": np.float64, "rx_power": np.float64, "lost_frames": np.object_,
}  # fmt: skip


class Mailbox:
    def __init__(self, max_age: float, partial: bool, served: bool = False) -> None:
        self.max_age = max_age
        self._partial, self._served = partial, served
        self.waiting: Rows = {name: np.empty(0, kind) for name, kind in COLUMNS.items()}
        """Deliveries that no merge has seen. `lost_frames` is the fates of a message that is not whole, or ""."""

    def sort(self, report: Report, end: float) -> Rows:
        """The deliveries that this round's merges use, by `event` (its row in the report's events), then by sender.

        A merge takes the newest message of each sender that arrived since the device's last merge and not after this
        one, unless it is too old or belongs to another exchange. With a server, only its own round counts.
        """
        fresh = self._fresh(report)
        mail = join([self.waiting, fresh])
        mail = select(mail, np.lexsort([mail["created_at"], mail["sender"], mail["receiver"]]))
        events = report["events"]
        mail["event"] = np.full(len(mail["message"]), -1)
        for event in np.flatnonzero(events["kind"] == "merge"):
            device = events["device"][event]
            own = slice(*np.searchsorted(mail["receiver"], [device, device + 1]))
            due = (mail["event"][own] < 0) & (mail["usable_at"][own] <= events["time"][event])
            for name in ("cycle", "exchange") if self._served else ():
                due &= mail[name][own] == events[name][event]
            mail["event"][own][due] = event
        self.waiting = select(mail, (mail["event"] < 0) & (end - mail["created_at"] <= self.max_age))
        del self.waiting["event"]

        used = select(mail, mail["event"] >= 0)
        used["time"] = events["time"][used["event"]]
        in_turn = used["exchange"] == events["exchange"][used["event"]]
        used = select(used, in_turn & (used["time"] - used["created_at"] <= self.max_age))
        used = select(used, np.lexsort([used["created_at"], used["sender"], used["event"]]))
        newest = np.ones(len(used["event"]), bool)
        newest[:-1] = (np.diff(used["event"]) != 0) | (np.diff(used["sender"]) != 0)
        return select(used, newest)

    def _fresh(self, report: Report) -> Rows:
        messages, heard = report["messages"], report["deliveries"]
        whole = ~np.isnan(heard["arrived_at"])
        # The rest of a message that is not whole may still come, so its part counts from its last frame.
        heard["usable_at"] = np.where(whole, heard["arrived_at"], heard["heard_at"] if self._partial else np.nan)
        heard["lost_frames"] = np.where(whole, "", heard["frames"])
        row = np.searchsorted(messages["message"], heard["message"])
        heard |= {name: messages[name][row] for name in ("cycle", "exchange", "created_at")}
        return select(heard, ~np.isnan(heard["usable_at"]))
