"""A table as numpy columns, by name."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = dict[str, NDArray[Any]]


def select(rows: Rows, which: NDArray[Any]) -> Rows:
    return {name: values[which] for name, values in rows.items()}


def join(parts: list[Rows]) -> Rows:
    """Concatenate tables, keeping the columns that the first one has."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
