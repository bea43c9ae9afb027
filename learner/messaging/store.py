"""Messages on their way: what each holds, and how much of it a delivery brings."""

import dataclasses
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bridge.contract.fates import arrived_frames
from bridge.contract.plan import HEADER_BYTES
from bridge.contract.rows import Rows
from bridge.contract.transport import Transport
from learner.messaging.compression import Codec
from learner.messaging.coverage import Coverage
from learner.messaging.payloads import Key, Payloads, distinct_keys
from learner.settings import Learning
from learner.traffic import Traffic


@dataclasses.dataclass(frozen=True)
class MessageFormat:
    """Messages of one shape: a segment of the vectors' values, and then a segment of the buffers.

    The scalars are in the header, and are stored after the vectors.
    """

    scalars: int
    codec: Codec
    buffers: Codec
    payloads: Payloads

    @classmethod
    def of(
        cls, learning: Learning, transport: Transport, width: int, scalars: int, buffers: int, start: int = HEADER_BYTES
    ) -> "MessageFormat":
        codec = Codec(learning, width, transport, start)
        return cls(scalars, codec, Codec(Learning(), buffers, transport, codec.end), Payloads())

    @property
    def width(self) -> int:
        return self.codec.width

    def round_trip(self, segments: list[int], messages: Tensor) -> Tensor:
        """Whole messages, in each of which the segment that is sent is as a receiver decodes it."""
        vectors, scalars = messages.tensor_split([self.width], dim=1)
        decoded = self.codec.placed(self.codec.round_trip(self.codec.cut(vectors, segments)), segments, vectors)
        return torch.cat([decoded, scalars], dim=1)


class MessageStore:
    def __init__(
        self, traffic: Traffic, learning: Learning, transport: Transport, weights: int, buffers: int, devices: int
    ) -> None:
        self._transport, self._devices = transport, devices
        self._formats = [
            MessageFormat.of(learning, transport, vectors * weights, scalars, buffers)
            for vectors, scalars in traffic.shapes()
        ]
        self.chosen, self.buffers = Payloads(), Payloads()
        """Beside each payload: the coordinates that top-k has chosen, and the model's buffers."""
        uploads = self._formats[1].payloads if traffic.served else Payloads()
        self._parts = {"payloads": self._formats[0].payloads, "uploads": uploads}
        self._parts |= {"chosen": self.chosen, "buffers": self.buffers}

    def format(self, exchange: int) -> MessageFormat:
        return self._formats[exchange % len(self._formats)]

    def segments(self, rows: Rows, device: str = "sender") -> NDArray[np.int64]:
        return self._transport.segment_of(rows[device].astype(np.int64), rows["cycle"], self._devices)

    def coverage(self, mail: Rows, form: MessageFormat, of_buffers: bool = False) -> Coverage | None:
        """Which coordinates each delivery has, or None if each has all."""
        broken, codec = mail["lost_frames"] != "", form.buffers if of_buffers else form.codec
        if not len(broken) or not (broken.any() or codec.segments > 1 or codec.kind == "top-k"):
            return None
        frames = np.ones((len(broken), self._transport.needed(form.buffers.end)), bool)
        frames[broken] = arrived_frames(mail["lost_frames"][broken], self._transport, form.buffers.end)
        chosen = self.chosen.values[self.chosen.find(mail)[0]] if codec.kind == "top-k" else None
        return codec.coverage(self.segments(mail), frames, chosen, form.payloads.values.device)

    def tidy(self, sent: list[Key], waiting: Rows, now: float, max_age: float) -> None:
        wanted = set(distinct_keys(waiting)[0])
        for part in self._parts.values():
            part.tidy(sent, wanted, now, max_age)

    def save(self) -> dict[str, Any]:
        return {name: part.save() for name, part in self._parts.items()}

    def restore(self, saved: dict[str, Any]) -> None:
        for name, part in self._parts.items():
            part.restore(saved[name])
