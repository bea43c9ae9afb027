"""Messages on their way: what each holds, and how much of it a delivery brings."""

import dataclasses
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bridge.contract.rows import Rows
from bridge.contract.transport import Transport
from learner.messaging.compression import Codec
from learner.messaging.payloads import Key, Payloads, distinct_keys
from learner.settings import Learning
from learner.traffic import Traffic


@dataclasses.dataclass(frozen=True)
class MessageFormat:
    """Messages of one shape: `width` values of the vectors, then the scalars."""

    width: int
    scalars: int
    codec: Codec
    payloads: Payloads

    def round_trip(self, messages: Tensor) -> Tensor:
        return torch.cat([self.codec.round_trip(messages[:, : self.width]), messages[:, self.width :]], dim=1)


class MessageStore:
    def __init__(self, traffic: Traffic, learning: Learning, transport: Transport, weights: int, buffers: int) -> None:
        self._parts = {name: Payloads() for name in ("payloads", "uploads", "chosen", "buffers")}
        self.chosen, self.buffers = self._parts["chosen"], self._parts["buffers"]
        """Beside each payload: the coordinates that top-k has chosen, and the model's buffers."""
        self._formats = [
            MessageFormat(vectors * weights, scalars, Codec(learning, vectors * weights, transport, buffers), payloads)
            for (vectors, scalars), payloads in zip(traffic.shapes(), self._parts.values(), strict=False)
        ]

    def format(self, exchange: int) -> MessageFormat:
        return self._formats[exchange % len(self._formats)]

    def masks(self, mail: Rows, codec: Codec) -> tuple[NDArray[np.intp], Tensor]:
        """The deliveries that lack coordinates, and which coordinates each of them has."""
        broken = np.flatnonzero(mail["lost_frames"] != "")
        if codec.kind == "top-k" and len(mail["sender"]):
            masks = self.chosen.values[self.chosen.find(mail)[0]]
            if len(broken):
                masks[broken] = codec.usable(mail["lost_frames"][broken], masks[broken])
            return np.arange(len(masks)), masks
        return broken, codec.usable(mail["lost_frames"][broken], None) if len(broken) else torch.empty(0, 0).bool()

    def tidy(self, sent: list[Key], waiting: Rows, now: float, max_age: float) -> None:
        wanted = set(distinct_keys(waiting)[0])
        for part in self._parts.values():
            part.tidy(sent, wanted, now, max_age)

    def save(self) -> dict[str, Any]:
        return {name: part.save() for name, part in self._parts.items()}

    def restore(self, saved: dict[str, Any]) -> None:
        for name, part in self._parts.items():
            part.restore(saved[name])
