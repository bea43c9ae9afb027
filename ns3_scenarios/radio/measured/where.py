"""The comparisons by which `--where` chooses rows."""

import operator
import re
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bridge.support.errors import InputError
from bridge.support.numbers import NUMBER

COMPARISONS = {"<=": operator.le, ">=": operator.ge, "!=": operator.ne}
COMPARISONS |= {"==": operator.eq, "=": operator.eq, "<": operator.lt, ">": operator.gt}


class Condition(NamedTuple):
    title: str
    sign: str
    value: str

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = re.fullmatch(rf"(.+?)\s*({'|'.join(COMPARISONS)})\s*(.*)", text.strip())
        if not parts or ((parts[1].lower() == "distance" or parts[2][0] in "<>") and not NUMBER.fullmatch(parts[3])):
            raise InputError(f'--where takes a comparison such as "ap=north" or "distance>=10", not {text!r}.')
        return cls(*parts.groups())

    @property
    def is_on_distance(self) -> bool:
        """The distance in metres need not be a column."""
        return self.title.lower() == "distance"

    def holds(self, cells: NDArray[Any]) -> NDArray[np.bool_]:
        """For numbers, or for text in lower case."""
        wanted = self.value.lower() if cells.dtype.kind == "U" else float(self.value.replace(",", "."))
        return np.asarray(COMPARISONS[self.sign](cells, wanted))
