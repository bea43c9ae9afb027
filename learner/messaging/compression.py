"""What is left of a vector once it has been written into a message, and once some of its frames are lost."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from bridge.contract.plan import HEADER_BYTES
from bridge.contract.transport import Transport
from bridge.support.errors import RunError
from learner.messaging.packing import RUN, Packing
from learner.settings import Learning


class Codec:
    def __init__(self, learning: Learning, parameters: int, transport: Transport, buffers: int = 0) -> None:
        """`buffers` follow the parameters in a message, as they are."""
        self.kind = learning.compression
        self._parameters = parameters
        self._packing = packing = Packing.of(learning, parameters)
        self._transport = transport
        size = HEADER_BYTES + packing.bytes + 4 * buffers
        self._data_frames, self._frames = transport.needed(size), transport.count(size)
        starts = np.arange(0, packing.bytes, packing.unit_bytes)
        ends = np.minimum(starts + packing.unit_bytes, packing.bytes)
        self._first_frame = (HEADER_BYTES + starts) // transport.frame_bytes
        self._last_frame = (HEADER_BYTES + ends - 1) // transport.frame_bytes

    def round_trip(self, rows: Tensor) -> Tensor:
        """The values that a receiver decodes. Top-k loses no digits, only coordinates: see `chosen`."""
        if self.kind == "float16":
            return rows.to(torch.float16).to(rows.dtype)
        if self.kind == "8-bit":
            runs = functional.pad(rows, (0, -self._parameters % RUN)).unflatten(1, (-1, RUN))
            step = (runs.abs().amax(2, keepdim=True) / 127).clamp_(min=torch.finfo(torch.float32).tiny)
            return torch.round(runs / step).mul_(step).flatten(1)[:, : self._parameters]
        return rows

    def chosen(self, rows: Tensor) -> Tensor | None:
        """Which coordinates are sent, or None for all."""
        if self.kind != "top-k":
            return None
        largest = rows.abs().topk(self._packing.values, sorted=False).indices
        return torch.zeros_like(rows, dtype=torch.bool).scatter_(1, largest, True)

    def usable(self, fates: NDArray[np.object_], chosen: Tensor | None) -> Tensor:
        """For each delivery that is not whole, the coordinates whose bytes all arrived."""
        if wrong := [each for each in fates if len(each) != self._frames]:
            raise RunError(
                f"learning.partial_merge needs a letter in deliveries.frames for each of a message's {self._frames} "
                f"frames, but a report has {wrong[0]!a:.60}. The simulator must cut messages as [transport] says."
            )
        arrived = np.frombuffer("".join(fates).encode("ascii", "replace"), "S1") == b"+"
        lost = ~arrived.reshape(len(fates), 1 + self._transport.repeats, -1)[:, :, : self._data_frames].any(axis=1)
        if not lost.any(axis=1).all():
            raise RunError(
                "A report says that a message was lost, but its deliveries.frames say that all of it arrived."
            )
        lost_before = np.pad(lost.cumsum(axis=1, dtype=np.int32), ((0, 0), (1, 0)))
        units = torch.from_numpy(lost_before[:, self._last_frame + 1] == lost_before[:, self._first_frame])
        if chosen is None:
            return units.repeat_interleave(self._packing.per_unit, dim=1)[:, : self._parameters]
        return chosen & units.to(chosen.device).gather(1, (chosen.cumsum(1) - 1).clamp_(min=0))
