"""Which coordinates of a model each of some messages has."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


def span_of(segment: int, segments: int, width: int) -> slice:
    return slice(segment * width // segments, (segment + 1) * width // segments)


@dataclass(frozen=True)
class Coverage:
    """Coordinates arrive in blocks, so weights are worked out for a few blocks and not for many coordinates."""

    width: int
    segment_count: int
    segments: NDArray[np.int64]
    """Each message's."""
    arrived: Tensor
    """By (message, block)."""
    blocks: Tensor
    """The block of each coordinate of a segment."""

    def only(self, which: NDArray[np.bool_]) -> "Coverage":
        return replace(self, segments=self.segments[which], arrived=self.arrived[torch.from_numpy(which)])

    def span(self, message: int) -> slice:
        return span_of(int(self.segments[message]), self.segment_count, self.width)

    def spread(self, by_block: Tensor, span: slice) -> Tensor:
        """From a value for each block to one for each coordinate of this segment."""
        return by_block.index_select(-1, self.blocks[: span.stop - span.start])

    def mean(self, by_block: Tensor) -> Tensor:
        """For each message, the mean over its coordinates that arrived."""
        return (by_block * self._sizes).sum(1) / self._sizes.sum(1).clamp_(min=1)

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        """Of all the model's coordinates, for each message."""
        return np.asarray(self._sizes.sum(1).cpu().numpy() / self.width)

    def groups(self, receivers: Tensor) -> Iterator[tuple[int, list[int]]]:
        """Each receiver with the messages that it has of one segment."""
        found: dict[tuple[int, int], list[int]] = {}
        for message, key in enumerate(zip(receivers.tolist(), self.segments.tolist(), strict=True)):
            found.setdefault(key, []).append(message)
        return ((receiver, messages) for (receiver, _), messages in found.items())

    def totals(self, receivers: Tensor, by_block: Tensor) -> Tensor:
        """For each message and block, the sum over its receiver's messages that have that block."""
        keys = receivers * self.segment_count + torch.from_numpy(self.segments).to(receivers)
        keys, places = keys.unique(return_inverse=True)
        values = by_block * self.arrived
        return values.new_zeros(len(keys), values.shape[1]).index_add_(0, places, values)[places]

    @cached_property
    def _sizes(self) -> Tensor:
        """By (message, block), how many coordinates arrived."""
        sizes = torch.bincount(self.blocks, minlength=self.arrived.shape[1]).double().repeat(len(self.segments), 1)
        starts, stops = ((self.segments + ahead) * self.width // self.segment_count for ahead in (0, 1))
        sizes[:, -1] -= torch.from_numpy(len(self.blocks) - (stops - starts)).to(sizes)
        return sizes * self.arrived
