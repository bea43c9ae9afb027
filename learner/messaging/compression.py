"""What is left of a vector once a segment of it has been written into a message, and some of the frames are lost."""

from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from bridge.contract.plan import HEADER_BYTES
from bridge.contract.transport import Transport
from learner.messaging.coverage import Coverage, span_of
from learner.messaging.packing import RUN, Packing
from learner.settings import Learning


class Codec:
    """For `width` values, of which a message has one segment from its byte `start` on."""

    def __init__(self, learning: Learning, width: int, transport: Transport, start: int = HEADER_BYTES) -> None:
        self.kind, self.width, self.segments = learning.compression, width, transport.segment_count
        self.length = -(-width // self.segments)
        """The values of a segment. A shorter one is filled up with a zero."""
        self._packing = Packing.of(learning, self.length)
        self._start, self._frame_bytes = start, transport.frame_bytes
        self.bytes, self.end = self._packing.bytes, start + self._packing.bytes

    def cut(self, rows: Tensor, segments: list[int]) -> Tensor:
        """Of each row, its segment."""
        if self.segments == 1:
            return rows
        pieces = (row[span_of(each, self.segments, self.width)] for row, each in zip(rows, segments, strict=True))
        return torch.stack([functional.pad(piece, (0, self.length - len(piece))) for piece in pieces])

    def placed(self, pieces: Tensor, segments: list[int], rows: Tensor) -> Tensor:
        """A copy of `rows`, in each of which a segment is replaced."""
        if self.segments == 1:
            return pieces
        rows = rows.clone()
        for row, piece, segment in zip(rows, pieces, segments, strict=True):
            span = span_of(segment, self.segments, self.width)
            row[span] = piece[: span.stop - span.start]
        return rows

    def round_trip(self, pieces: Tensor) -> Tensor:
        """The values that a receiver decodes. Top-k loses no digits, only coordinates: see `chosen`."""
        if self.kind == "float16":
            return pieces.to(torch.float16).to(pieces.dtype)
        if self.kind == "8-bit":
            runs = functional.pad(pieces, (0, -self.length % RUN)).unflatten(1, (-1, RUN))
            step = (runs.abs().amax(2, keepdim=True) / 127).clamp_(min=torch.finfo(torch.float32).tiny)
            return torch.round(runs / step).mul_(step).flatten(1)[:, : self.length]
        return pieces

    def chosen(self, pieces: Tensor) -> Tensor | None:
        """Which coordinates are sent, or None for all."""
        if self.kind != "top-k":
            return None
        largest = pieces.abs().topk(self._packing.values, sorted=False).indices
        return torch.zeros_like(pieces, dtype=torch.bool).scatter_(1, largest, True)

    def coverage(
        self, segments: NDArray[np.int64], frames: NDArray[np.bool_], chosen: Tensor | None, device: torch.device
    ) -> Coverage:
        """`frames` says by (message, data frame) what arrived. A value counts if all of its bytes did."""
        first, last, blocks = self._blocks
        arrived, blocks = torch.from_numpy(frames[:, first] & frames[:, last]).to(device), blocks.to(device)
        # Only with tiny frames does a value lie in more than two.
        for ahead in range(1, int((last - first).max(initial=0))):
            arrived &= torch.from_numpy(frames[:, np.minimum(first + ahead, last)]).to(device)
        if chosen is not None:
            arrived = chosen & arrived.gather(1, blocks[(chosen.cumsum(1) - 1).clamp_(min=0)])
            blocks = torch.arange(self.length, device=device)
        return Coverage(self.width, self.segments, segments, arrived, blocks)

    @cached_property
    def _blocks(self) -> tuple[NDArray[np.int64], NDArray[np.int64], Tensor]:
        """A block is a run of values that lie in the same frames.

        These are each block's first frame and its last, and each value's block.
        """
        packing = self._packing
        starts = np.arange(self._start, self.end, packing.unit_bytes)
        first, last = (
            each // self._frame_bytes for each in (starts, (starts + packing.unit_bytes).clip(0, self.end) - 1)
        )
        new = np.diff(first + last, prepend=-1) > 0
        return first[new], last[new], torch.from_numpy((new.cumsum() - 1).repeat(packing.per_unit)[: packing.values])
