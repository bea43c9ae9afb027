"""The contents of messages that somebody may still merge."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

Key = tuple[int, int, int]
"""Sender, cycle and exchange."""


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
