"""A protocol's message, and what it may carry."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeGuard

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Payload = dict[str, Tensor | bool | int | float]
# What a message carries without being asked to, under names that no keyword has. The degree is part of its header.
BUFFERS, DEGREE = "model's buffers", "sender's degree"
SEGMENT, CHOSEN, START = "model's segment", "model's chosen coordinates", "model's first byte"
# A message with fewer values than this, and than half of the model has, is control traffic.
FEWEST_VALUES = 64
READ: ContextVar[list["Message"]] = ContextVar("READ")
"""The messages whose tensors the present handler has read."""


@dataclass(slots=True, eq=False)
class Message:
    """`message["name"]` gives a copy of a part of the payload, and `"name" in message` says whether it is there."""

    sender: int
    to: int | None
    """The device that it is for, or None for a broadcast."""
    created_at: float
    arrived_at: float | None
    """None in `on_sent`."""
    rx_power: float
    """The mean RSSI in dBm. It is NaN on ideal links and in `on_sent`."""
    _number: int
    _receiver: int | None
    _payload: Payload
    wired: bool = False
    """Whether it went over the backhaul."""
    share: float = 1.0
    """Of the coordinates of its `model`, the share that is here. The others read as NaN."""
    _frames: NDArray[np.bool_] | None = None
    """Which data frames arrived, unless all did."""
    _part: tuple[int, int, int, Tensor, Tensor] | None = None
    """If `share` is below 1: the model's width, its segment's start and stop, and a `Coverage`'s row and blocks."""

    def __getitem__(self, name: str) -> Any:
        # All receivers share one payload.
        value = self._payload[name]
        if holds_values(value) and self._receiver is not None:
            READ.get([]).append(self)
        if name == "model" and self._part and isinstance(value, Tensor):
            width, start, stop, arrived, blocks = self._part
            model = value.new_full((width,), torch.nan)
            model[start:stop] = value.where(arrived[blocks], torch.nan)[: stop - start]
            return model
        return value.clone() if isinstance(value, Tensor) else value

    def __contains__(self, name: str) -> bool:
        return name in self._payload


def holds_values(part: object) -> TypeGuard[Tensor]:
    """Whether it can be a model or a part of one, quantised or not. Wide integers are indices or counts."""
    return isinstance(part, Tensor) and part.dtype not in (torch.int32, torch.int64)


def carries_model(payload: Payload, weights: int) -> bool:
    return SEGMENT in payload or sum(each.numel() for each in payload.values() if holds_values(each)) >= min(
        FEWEST_VALUES, weights / 2
    )


def copied(name: str, value: object) -> Tensor | bool | int | float:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return torch.from_numpy(value.copy())
    if isinstance(value, Tensor) and value.layout == torch.strided:
        return value.detach().clone(memory_format=torch.contiguous_format)
    if isinstance(value, bool | float) or (isinstance(value, int) and -(2**63) <= value < 2**63):
        return value
    raise TypeError(
        f"{name} is a {type(value).__name__}, but a payload holds only dense tensors, numpy arrays of numbers, and "
        "numbers of 64 bits. Stack a list into one tensor, and send a number in place of a word."
    )


def size(payload: Payload) -> int:
    """In bytes. The names are taken as agreed in advance, and cost nothing."""
    return sum(
        each.nbytes if isinstance(each, Tensor) else 1 if isinstance(each, bool) else 8 for each in payload.values()
    )
