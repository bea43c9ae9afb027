"""Which owner of the data each device is."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection

from bridge.contract.report import Roster
from bridge.support.input_file import natural, quoted, some


def match(owners: Collection[str], roster: Roster, traced: bool) -> tuple[list[str | None], list[str]]:
    """Each device's owner, and notices. They pair by name if a trace has any of the names, and otherwise in order.

    Devices that no trace has named are just numbered, so their names count only if they cover all owners.
    """
    names, shares = (roster.devices[column].to_pylist() for column in ("name", "data_share"))
    devices = [device for device, share in enumerate(shares) if share > 0]
    paired: dict[int, str] = {}
    spellings: list[Callable[[str], str]] = [str, _loosely] if traced or set(owners) <= set(names) else []
    for spelling in spellings:
        taken = set(paired.values())
        counts = Counter(spelling(owner) for owner in owners if owner not in taken)
        free = {spelling(owner): owner for owner in owners if owner not in taken and counts[spelling(owner)] == 1}
        for device in devices:
            if device not in paired and spelling(names[device]) in free:
                paired[device] = free.pop(spelling(names[device]))
    notices, ordered = [], sorted(owners, key=lambda name: (natural(name.casefold())[0], name))
    if not paired:
        paired = dict(zip(devices, ordered, strict=False))
        if traced:
            pairs = some([f"{quoted(owner)} is {quoted(names[device])}" for device, owner in paired.items()], 3)
            notices.append(f"No owner has the name of a device in the trace, so they are paired in order: {pairs}.")
    taken = set(paired.values())
    if left := [quoted(owner) for owner in ordered if owner not in taken]:
        notices.append(f"These owners have no device, so only their test samples are used: {some(left)}.")
    if idle := [quoted(names[device]) for device in devices if device not in paired]:
        notices.append(f"These devices have no owner, so they hold no data and are not scored: {some(idle)}.")
    return [paired.get(device) for device in range(len(names))], notices


def _loosely(name: str) -> str:
    """A spreadsheet turns 007 into 7 or 7.0, and people change the letter case."""
    number = re.fullmatch(r"0*(\d+)([.,]0*)?", name.strip())
    return number[1] if number else unicodedata.normalize("NFC", name.strip()).casefold()
