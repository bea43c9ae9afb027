"""A protocol's models on the air: compressed, cut into segments, and arriving in part, as an algorithm's are."""

import dataclasses
import functools
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bridge.contract.fates import arrived_frames
from bridge.contract.plan import HEADER_BYTES
from bridge.contract.transport import Transport
from learner.messaging.compression import Codec
from learner.messaging.coverage import Coverage
from learner.messaging.store import MessageFormat
from learner.protocols.message import BUFFERS, CHOSEN, SEGMENT, START, Message, Payload, size
from learner.settings import Learning


class Coding:
    """A message ends with its part called `model` and the buffers. All else comes before them."""

    def __init__(self, learning: Learning, transport: Transport, weights: int, buffers: int, devices: int) -> None:
        self._starting_at = functools.cache(
            functools.partial(MessageFormat.of, learning, transport, weights, 0, buffers)
        )
        self.format, self._transport, self._devices = self._starting_at(HEADER_BYTES), transport, devices
        rounding = Learning() if learning.compression == "top-k" else learning
        self._whole = Codec(rounding, weights, Transport())
        """For other tensors like the weights, which are rounded but never cut."""
        self.in_parts = learning.partial_merge or transport.segment_count > 1 or learning.compression == "top-k"
        self.was_used = not (self.in_parts or learning.compression != "none")
        """False for as long as the settings ask for something that no message has had."""

    def segment(self, sender: int, models_sent: int) -> int:
        return self._transport.segment_of(sender, models_sent, self._devices)

    def encode(self, payload: Payload, segment: int, rounded: bool) -> int:
        """Replace the payload's models by what a receiver gets of them. The result is its bytes."""
        codec, saved, cut = self.format.codec, 0, None
        total = size(payload)
        for name, part in list(payload.items()):
            if not (isinstance(part, Tensor) and part.shape == (codec.width,) and part.is_floating_point()):
                continue
            own = codec if name == "model" else self._whole
            if own.kind != "none" or (name == "model" and self.in_parts):
                piece = own.cut(part[None], [segment])
                payload[name] = (piece if rounded else own.round_trip(piece))[0]
                saved += part.nbytes - own.bytes
                self.was_used |= name == "model" or not self.in_parts
                cut = piece if name == "model" else cut
        if self.in_parts and cut is not None:
            payload[SEGMENT] = segment
            if (chosen := codec.chosen(cut)) is not None:
                payload[CHOSEN] = chosen[0]
            if isinstance(buffers := payload.get(BUFFERS), Tensor):
                payload[BUFFERS] = self.format.buffers.cut(buffers[None], [segment])[0]
                saved += buffers.nbytes - self.format.buffers.bytes
            payload[START] = HEADER_BYTES + total - saved - codec.bytes - self.format.buffers.bytes
        return total - saved

    def receive(self, message: Message, total: int, fates: str | None) -> bool:
        """Note what of the message is there, and return whether that is of any use.

        The numbers beside a model say what it is, so a part without them is not.
        """
        if SEGMENT not in message:
            return fates is None
        if fates is not None:
            message._frames = frames = arrived_frames([fates], self._transport, total)[0]
            if (start := message[START]) > HEADER_BYTES and not frames[: self._transport.needed(start)].all():
                return False
        if coverage := self.coverage([message]):
            span, message.share = coverage.span(0), float(coverage.shares[0])
            message._part = coverage.width, span.start, span.stop, coverage.arrived[0], coverage.blocks
        return message.share > 0

    def coverage(self, messages: list[Message], of_buffers: bool = False) -> Coverage | None:
        """Which coordinates each message has, or None if each has all."""
        codec = self.format.buffers if of_buffers else self.format.codec
        broken = any(each._frames is not None for each in messages)
        if not messages or not (broken or codec.segments > 1 or codec.kind == "top-k"):
            return None
        if len({each[START] for each in messages}) == 1:
            return self._coverage(messages, of_buffers)
        # Their frames end at different coordinates, so they have no blocks in common.
        found = [self._coverage([each], of_buffers) for each in messages]
        arrived = torch.cat([each.arrived[:, each.blocks] for each in found])
        segments, blocks = np.concatenate([each.segments for each in found]), torch.arange(codec.length)
        return dataclasses.replace(found[0], segments=segments, arrived=arrived, blocks=blocks.to(arrived.device))

    def _coverage(self, messages: list[Message], of_buffers: bool) -> Coverage:
        form, payloads = self._starting_at(messages[0][START]), list[Any](each._payload for each in messages)
        codec, whole = (
            form.buffers if of_buffers else form.codec,
            np.ones(self._transport.needed(form.buffers.end), bool),
        )
        frames = np.array([whole if each._frames is None else each._frames for each in messages])
        chosen = torch.stack([each[CHOSEN] for each in payloads]) if codec.kind == "top-k" else None
        return codec.coverage(
            np.array([each[SEGMENT] for each in payloads]), frames, chosen, payloads[0]["model"].device
        )
