"""A closed loop's state as bytes for a checkpoint. Opening them runs no code, so only known types can be stored."""

import io
from collections import Counter, OrderedDict
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bridge.contract.steps import Course, Retuning, Send
from bridge.support.errors import InputError
from learner.protocols.device import has_state_dict
from learner.protocols.message import Message

_DTYPES = {type(np.dtype(code)) for code in "?U" + np.typecodes["AllInteger"] + np.typecodes["Float"]}
# These names are part of the checkpoint's format.
_LOADABLE: list[Any] = [
    (Message, "learner.protocols.message.Message"), (Send, "bridge.contract.steps.Send"),
    (Course, "bridge.contract.steps.Course"), (Retuning, "bridge.contract.steps.Retuning"),
    bytes, np.ndarray, np.dtype, *_DTYPES, np.empty(0).__reduce__()[0], np.int64().__reduce__()[0],
]  # fmt: skip
_PLAIN = {type(None), bool, int, float, str, Tensor, torch.nn.Parameter, Message}
_DICTS = dict, OrderedDict, Counter


def check_memory(memory: dict[Any, Any], objects: dict[Any, Any], protocol: str) -> None:
    """Refuse what a checkpoint cannot hold. A set is among that, because it would come back in another order.

    `objects` are those with a state_dict that `on_start` has made.
    """
    memory = memory | {name: objects[name].state_dict() for name in objects if memory.get(name) is objects[name]}
    seen, unchecked = set(), [(name, value) for name in memory for value in (name, memory[name])]
    while unchecked:
        name, value = unchecked.pop()
        if type(value) in (*_DICTS, list, tuple):
            if id(value) not in seen:
                seen.add(id(value))
                unchecked += [(name, each) for each in ([*value, *value.values()] if type(value) in _DICTS else value)]
        elif has_state_dict(value):
            raise InputError(
                f"{protocol}: memory[{name!r:.40}] holds a {type(value).__name__}. So that a run can be resumed, make "
                "it in on_start and give it a key of its own in memory, or else keep it in a local variable."
            )
        elif not (type(value) in _PLAIN or _is_plain_numpy(value)):
            raise InputError(
                f"{protocol}: memory[{name!r:.40}] holds a {type(value).__name__}. So that a run can be resumed, "
                "memory may hold only tensors, numpy arrays of numbers or text, numbers, strings and messages, in "
                "plain dicts, lists and tuples, and objects with a state_dict."
            )


def _is_plain_numpy(value: Any) -> bool:
    return (type(value) is np.ndarray or isinstance(value, np.generic)) and type(value.dtype) in _DTYPES


def pack(state: object) -> Tensor:
    torch.save(state, stream := io.BytesIO())
    return torch.frombuffer(bytearray(stream.getvalue()), dtype=torch.uint8)


def unpack(packed: Tensor, backend: str) -> Any:
    with torch.serialization.safe_globals(_LOADABLE):
        return torch.load(io.BytesIO(packed.cpu().numpy().tobytes()), map_location=backend, weights_only=True)
