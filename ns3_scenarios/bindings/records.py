"""Tables to and from arrays of the structs in `cpp/records.h`. A struct's fields are the table's columns."""

import ctypes
import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bridge.contract.rows import Rows
from ns3_scenarios.bindings.loader import interpreter


def to_cpp(struct: Any, **columns: ArrayLike) -> Any:
    """A pointer to an array of structs, or to a single one if all values are scalars. Every field needs a value."""
    layout = _layout(struct)
    if set(columns) != set(layout.names or ()):
        raise TypeError(f"{struct.__name__} has the fields {layout.names}, not {tuple(columns)}.")
    array = np.empty(np.broadcast_shapes(*map(np.shape, columns.values())), layout)
    for name, values in columns.items():
        array[name] = values
    pointer = interpreter().bind_object(array.ctypes.data, struct)
    pointer.keep_alive = array
    return pointer


def from_cpp(rows: Any) -> Rows:
    """A copy of a C++ `Rows`."""
    struct: Any = type(rows.first)
    layout = _layout(struct)
    memory = (ctypes.c_char * (rows.count * layout.itemsize)).from_address(interpreter().addressof(rows.first))
    array = np.frombuffer(memory, layout) if rows.count else np.empty(0, layout)
    return {name: array[name].copy() for name in layout.names or ()}


@functools.cache
def _layout(struct: Any) -> np.dtype[np.void]:
    zeros = np.zeros(len(vars(struct)))
    sample = interpreter().bind_object(zeros.ctypes.data, struct)
    fields = [name for name, member in vars(struct).items() if type(member).__name__ == "CPPDataMember"]
    return np.dtype([(name, type(getattr(sample, name))) for name in fields])
