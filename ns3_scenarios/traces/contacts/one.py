"""The ONE simulator's connection events, `time CONN host host up` or `down`: reading them, and writing them."""

import re
from array import array
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bridge.contract.plan import MAX_DEVICES
from bridge.contract.rows import Rows
from bridge.support.input_file import InputFile, quoted
from bridge.support.numbers import number
from bridge.support.times import MAX_SECONDS
from ns3_scenarios.traces.contacts.records import Records
from ns3_scenarios.traces.words import word_rows

# The events of messages, which may stand in the same file.
OTHER_EVENTS = {"C", "S", "DE", "A", "DR", "R"}
# The ONE takes these from its settings. As comments they keep the hosts that meet nobody, and the time after the last
# contact.
HOSTS, END_TIME = "Group.nrofHosts", "Scenario.endTime"
POSIX = 1e8


def recognises(file: InputFile) -> bool:
    return any(re.match(r"\s*\S+\s+CONN\s", text, re.IGNORECASE) for _, text in file.head) or bool(_stated(file, HOSTS))


def read(file: InputFile, time_unit: float) -> Records:
    hosts: dict[str, int] = {}
    events = array("d")
    with file.blaming_lines():
        for line, words in word_rows(file):
            if len(words) > 1 and words[1] in OTHER_EVENTS:
                file.tell("the events of messages are left out.", line)
                continue
            if len(words) not in (5, 6) or words[1].upper() != "CONN" or words[4].lower() not in ("up", "down"):
                raise ValueError(f"{quoted(' '.join(words))} is not like '12.5 CONN 3 7 up' or '20 CONN 3 7 down'.")
            one, other = hosts.setdefault(words[2], len(hosts)), hosts.setdefault(words[3], len(hosts))
            if abs(at := number(words[0], "time") * time_unit) > MAX_SECONDS:
                raise ValueError("the time is too large for seconds. Its unit is set by network.time_unit.")
            events.extend((at, one, other, words[4].lower() == "up", line))
    time, one, other, up, lines = np.reshape(events, (-1, 5)).T
    length = _stated(file, END_TIME) * time_unit
    origin = first if (first := float(time.min(initial=np.inf))) < 0 or POSIX < first < np.inf else 0.0
    rows = {"time": time, "pair": (np.minimum(one, other) * len(hosts) + np.maximum(one, other)).astype(int)}
    rows = _connections(file, rows | {"up": up > 0, "line": lines.astype(int)}, time.max(initial=origin + length))
    rows["sender"], rows["receiver"] = np.divmod(rows.pop("pair"), max(1, len(hosts)))
    declared = list(map(str, range(min(int(_stated(file, HOSTS)), MAX_DEVICES + 1))))
    clock = "seconds" if time_unit == 1 else f"units of {time_unit:g} s"
    return Records(list(hosts), rows, clock, origin=origin, length=length, declared=declared)


def lines_of(contacts: Rows, hosts: int, seconds: float) -> Iterator[str]:
    """A file's lines, from the `device`, `other`, `start` and `end` of contacts in the order of their starts."""
    yield f"# {HOSTS} = {hosts}\n# {END_TIME} = {_decimal(seconds)}\n"
    # A pair's events stay in their order where they have the same time.
    times = np.column_stack([contacts["start"], contacts["end"]]).ravel()
    devices, others = contacts["device"].tolist(), contacts["other"].tolist()
    for event in np.argsort(times, kind="stable").tolist():
        row, is_end = divmod(event, 2)
        yield f"{_decimal(times[event])} CONN {devices[row]} {others[row]} {'down' if is_end else 'up'}\n"


def is_export(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(100).startswith(f"# {HOSTS} = ".encode())


def _decimal(seconds: float) -> str:
    return f"{seconds:.6f}".rstrip("0").removesuffix(".")


def _stated(file: InputFile, setting: str) -> float:
    found = (re.fullmatch(rf"# *{setting} *= *(\d{{1,12}}(?:\.\d*)?)", text.strip()) for _, text in file.head)
    return next((float(each[1]) for each in found if each), 0.0)


def _connections(file: InputFile, events: Rows, last_time: float) -> Rows:
    """As in the ONE, an event that finds its pair in that state already changes nothing."""
    order = np.lexsort([events["time"], events["pair"]])
    time, pair, up, line = (events[name][order] for name in ("time", "pair", "up", "line"))
    changes = up != (np.roll(up, 1) & (np.diff(pair, prepend=-1) == 0))
    if idle := int((~changes).sum()):
        file.tell(
            f"a pair goes up while it is up, or down while it is down, in {idle:,} lines. As in the ONE, those change "
            "nothing.",
            line[~changes].min(),
        )
    time, pair, up, line = time[changes], pair[changes], up[changes], line[changes]
    end = np.where(np.diff(pair, append=-1) == 0, np.roll(time, -1), last_time)
    return {"pair": pair[up], "start": time[up], "end": end[up], "line": line[up]}
