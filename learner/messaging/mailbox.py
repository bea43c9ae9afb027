"""Which messages each merge uses. This follows from the reports alone, before any tensor is touched."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bridge.contract.plan import MAX_DEVICES, UP
from bridge.contract.report import Report, arrays
from bridge.contract.rows import Rows, join, select

COLUMNS = {
    "message": np.int64, "sender": np.int32, "receiver": np.int32, "cycle": np.int32, "exchange": np.int32,
    "created_at": np.float64, "usable_at": np.float64, "rx_power": np.float64, "distance": np.float64,
    "lost_frames": np.object_,
}  # fmt: skip


class Mailbox:
    def __init__(self, max_age: float, partial: bool, served: bool = False, segments: int = 1) -> None:
        self.max_age, self._segments = max_age, segments
        self._partial, self._served = partial, served
        self.waiting: Rows = {name: np.empty(0, kind) for name, kind in COLUMNS.items()}
        """Deliveries that no merge has seen. `lost_frames` is the fates of a message that is not whole, or ""."""

    def sort(self, report: Report, events: Rows, messages: Rows, end: float) -> Rows:
        """The deliveries that this round's merges use, by `event` (its row in `events`), then by sender.

        A merge takes the newest message of each sender and segment that arrived since the device's last merge and not
        after this one, unless it is too old or belongs to another exchange. With a server, only its own round counts.
        """
        mail = join([self.waiting, self._usable(report.tables["deliveries"], messages)])
        alike = {name: mail[name] for name in ("cycle", "exchange") if self._served}
        event = next_merge(events, mail["receiver"], mail["usable_at"], alike)
        self.waiting = select(mail, np.flatnonzero((event < 0) & (end - mail["created_at"] <= self.max_age)))

        rows = np.flatnonzero(event >= 0)
        in_turn = mail["exchange"][rows] == events["exchange"][event[rows]]
        rows = rows[in_turn & (events["time"][event[rows]] - mail["created_at"][rows] <= self.max_age)]
        pairs = (event[rows] * MAX_DEVICES + mail["sender"][rows]) * self._segments + mail["cycle"][
            rows
        ] % self._segments
        order = np.lexsort([mail["created_at"][rows], pairs])
        rows = rows[order][np.diff(pairs[order], append=-1) != 0]
        return select(mail, rows) | {"event": event[rows], "time": events["time"][event[rows]]}

    def save(self) -> dict[str, list[object]]:
        return {name: values.tolist() for name, values in self.waiting.items()}

    def restore(self, saved: dict[str, list[object]]) -> None:
        self.waiting = {name: np.array(saved[name], kind) for name, kind in COLUMNS.items()}

    def _usable(self, deliveries: pa.Table, messages: Rows) -> Rows:
        heard = arrays(deliveries.select(["message", "sender", "receiver", "rx_power", "distance", "arrived_at"]))
        heard["usable_at"] = heard.pop("arrived_at")
        heard["lost_frames"] = np.full(deliveries.num_rows, "", object)
        if self._partial:
            # Another simulator may give no fates. Nothing is then known to have arrived.
            partly = np.isnan(heard["usable_at"]) & pc.match_substring(deliveries["frames"], "+").to_numpy()
            if self._served:
                # A device can train only from a whole download.
                partly &= messages["exchange"][np.searchsorted(messages["message"], heard["message"])] == UP
            # The rest of a message that is not whole may still come, so its part counts from its last frame.
            heard["usable_at"] = np.where(partly, deliveries["heard_at"].to_numpy(), heard["usable_at"])
            heard["lost_frames"][partly] = deliveries["frames"].filter(partly).to_numpy()
        heard = select(heard, np.flatnonzero(~np.isnan(heard["usable_at"])))
        row = np.searchsorted(messages["message"], heard["message"])
        return heard | {name: messages[name][row] for name in ("cycle", "exchange", "created_at")}


def next_merge(events: Rows, devices: NDArray[np.int32], times: NDArray[np.float64], alike: Rows) -> NDArray[np.intp]:
    """For each device and time, its first merge from then on that has the values of `alike`, or -1 for none."""
    merges = np.flatnonzero(events["kind"] == "merge")
    merges = merges[np.argsort(events["device"][merges], kind="stable")]
    starts = np.searchsorted(events["device"][merges], np.arange(devices.max(initial=0) + 2))
    place, stop = starts[devices], starts[devices + 1]
    found, rows = np.full(len(devices), -1), np.flatnonzero(place < stop)
    while len(rows):
        event = merges[place[rows]]
        due = times[rows] <= events["time"][event]
        for name, values in alike.items():
            due &= values[rows] == events[name][event]
        found[rows[due]] = event[due]
        place += 1
        rows = rows[~due & (place[rows] < stop[rows])]
    return found
