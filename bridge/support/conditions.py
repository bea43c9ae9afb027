"""How the two sides say which settings can act in a scenario."""

import functools
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

MAX_LISTED = 9


class Condition(NamedTuple):
    settings: str
    """Names of settings or of whole tables, with spaces between them."""
    needs: str
    """What they need in order to act. The settings that it names are those that decide whether it holds."""
    holds: object
    group: str | None = None
    """The group whose own settings are meant."""
    notable: bool = False
    """Whether the user is told when a later layer makes one of them idle, since a comparison may then be unfair."""


def either(chooser: str, choices: Collection[str]) -> str:
    *others, last = (f'"{choice}"' for choice in choices)
    return f"{chooser} = {', '.join(others)}{' or ' * bool(others)}{last}"


def owned(
    chooser: str, owners: Mapping[str, Collection[str]], chosen: Collection[str], table: str = ""
) -> Iterator[Condition]:
    """A condition for each setting that only some choices have. `chosen` holds those of the present choice."""
    for name, needs in _needs(chooser, tuple((choice, tuple(names)) for choice, names in owners.items())):
        yield Condition(table + name, needs, name in chosen)


@functools.cache
def _needs(chooser: str, owners: tuple[tuple[str, tuple[str, ...]], ...]) -> list[tuple[str, str]]:
    found = []
    for name in sorted({name for _, names in owners for name in names}):
        having, lacking = ([choice for choice, names in owners if (name in names) == has] for has in (True, False))
        brief = len(having) > MAX_LISTED and 0 < len(lacking) < len(having)
        found.append((name, f"anything but {either(chooser, lacking)}" if brief else either(chooser, having)))
    return found
