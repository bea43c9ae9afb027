"""Tells a file of contacts from one of positions that has no header."""

from typing import Self

from bridge.support.errors import InputError
from bridge.support.headers import find_header
from bridge.support.input_file import InputFile
from ns3_scenarios.traces.contacts import one
from ns3_scenarios.traces.contacts.columns import SHAPES, fit, shape_of
from ns3_scenarios.traces.contacts.table import first_rows


class HoldsContacts(InputError):
    """A file that was given as positions is a contact trace."""

    @classmethod
    def of(cls, file: InputFile, line: int | None = None) -> Self:
        cause = (
            "this holds contacts (which two devices met, and when), not positions. Give it as network.contacts, in "
            "place of mobility.file. If these are positions after all, name their columns with mobility.columns."
        )
        return cls(str(file.error(cause, line)))


def holds_contacts(file: InputFile) -> bool:
    if one.recognises(file):
        return True
    if not (header := find_header(file, lambda titles: fit(titles, {}))):
        return False
    if header.has_titles:
        return bool(fit(header.cells, {}))
    if not (format := shape_of(rows := first_rows(file, header))):
        return False
    first, second = (SHAPES[format][role] - 1 for role in ("device", "other"))
    pairs = [(row[first], row[second]) for row in rows if len(row) > max(first, second)]
    # An id beside a time, both of which count from 0, has the same value in many rows.
    different = [pair for pair in pairs if pair[0] != pair[1]]
    # The first rows of Haggle's files may all have one observer, who sees the same devices again and again.
    again = format == "haggle" and 2 * len(set(pairs)) <= len(pairs)
    return len(pairs) - len(different) <= 1 and (again or bool({a for a, _ in different} & {b for _, b in different}))
