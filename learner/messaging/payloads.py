"""The contents of messages that somebody may still merge."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bridge.contract.plan import MAX_DEVICES, MAX_EXCHANGES
from bridge.contract.rows import Rows
from bridge.support.errors import RunError

Key = tuple[int, int, int]
"""Sender, cycle and exchange."""


def keys_of(rows: Rows, device: str = "sender") -> list[Key]:
    return list(zip(rows[device].tolist(), rows["cycle"].tolist(), rows["exchange"].tolist(), strict=True))


def distinct_keys(rows: Rows) -> tuple[list[Key], NDArray[np.intp]]:
    """Each key once, and each row's place among them. A broadcast has many deliveries, and is looked up once."""
    codes = (rows["cycle"].astype(np.int64) * MAX_EXCHANGES + rows["exchange"]) * MAX_DEVICES + rows["sender"]
    codes, places = np.unique(codes, return_inverse=True)
    cycle, exchange = np.divmod(codes // MAX_DEVICES, MAX_EXCHANGES)
    return keys_of({"sender": codes % MAX_DEVICES, "cycle": cycle, "exchange": exchange}), places


@dataclass
class PayloadRecord:
    slot: int
    created_at: float
    degree: int
    sent: bool = False


class Payloads:
    """Rows of one tensor, so that a merge reads them in place. Rows that nobody wants any more are used again."""

    def __init__(self) -> None:
        self.values = torch.empty(0)
        self.entries: dict[Key, PayloadRecord] = {}
        self._free: list[int] = []

    def add(self, keys: Sequence[Key], times: Iterable[float], degrees: Iterable[int], rows: Tensor) -> None:
        if (short := len(keys) - len(self._free)) > 0:
            size = len(self.values)
            self.values = torch.cat([self.values.to(rows), rows.new_zeros(short + size // 4, rows.shape[1])])
            self._free += range(size, len(self.values))
        slots = [self._free.pop() for _ in keys]
        self.values[slots] = rows
        self.entries |= zip(keys, map(PayloadRecord, slots, times, degrees), strict=True)

    def find(self, deliveries: Rows) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """For each delivery, its row of `values` and the degree that its sender gave."""
        keys, places = distinct_keys(deliveries)
        if unknown := [key for key in keys if key not in self.entries]:
            raise RunError(
                f"The reports deliver a message that no event prepared, or whose content an earlier report has sent: "
                f"(sender, cycle, exchange) {min(unknown)}."
            )
        records = [self.entries[key] for key in keys]
        slots, degrees = [record.slot for record in records], [record.degree for record in records]
        return np.array(slots, np.int64)[places], np.array(degrees, np.int64)[places]

    def tidy(self, sent: Iterable[Key], wanted: Collection[Key], now: float, max_age: float) -> None:
        """Drop what is too old, and what has been sent and is not `wanted` by a waiting delivery."""
        for key in self.entries.keys() & sent:
            self.entries[key].sent = True
        for key, entry in list(self.entries.items()):
            if now - entry.created_at > max_age or (entry.sent and key not in wanted):
                self._free.append(self.entries.pop(key).slot)

    def save(self) -> dict[str, Any]:
        facts = [(key, entry.created_at, entry.degree, entry.sent) for key, entry in self.entries.items()]
        return {"facts": facts, "values": self.values[[entry.slot for entry in self.entries.values()]]}

    def restore(self, saved: dict[str, Any]) -> None:
        self.values = saved["values"]
        self.entries = {key: PayloadRecord(slot, *facts) for slot, (key, *facts) in enumerate(saved["facts"])}
        self._free = []
