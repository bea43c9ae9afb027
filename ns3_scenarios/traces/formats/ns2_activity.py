"""Reads SUMO's activity file, which says when each device of an ns-2 export enters and leaves."""

import math
import re
from collections import defaultdict

import numpy as np

from bridge.support.input_file import InputFile, quoted
from bridge.support.times import seconds
from ns3_scenarios.traces.samples import Samples
from ns3_scenarios.trajectory import Floats

EVENT = re.compile(r'\$ns_?\s+at\s+(\S+)\s+"\$g\(([^)\s]+)\)\s+(start|stop)"[\s;]*(?:#\s*SUMO-ID:\s*(\S+)|#.*)?')


def apply_activity(file: InputFile, samples: Samples) -> None:
    """Give the devices their spans, and the ids that they had in SUMO, so that they match its FCD output."""
    events = defaultdict(list)
    sumo_ids = {}
    for line, text in file.lines():
        if text.lstrip().startswith("#"):
            continue
        if not (event := EVENT.fullmatch(text.strip())):
            raise ValueError(f"""{quoted(text)} is not $ns_ at TIME "$g(ID) start" or "$g(ID) stop".""")
        time, name, action, sumo_id = event.groups()
        if name not in samples.rows:
            raise ValueError(f"device {name} is not in mobility.file. Are both files from one export?")
        events[name].append((seconds(time), action, line))
        # An id at the very end of the file may have been cut.
        if sumo_id and (text.endswith("\n") or name not in sumo_ids):
            sumo_ids[name] = sumo_id
    if not events:
        raise file.error("the activity file is empty.", 1)
    if unlisted := [name for name in samples.rows if name not in events]:
        file.tell(f"{len(unlisted)} devices, such as {unlisted[0]}, are not listed, so they are present throughout.")

    if len(set(sumo_ids.values())) < len(samples.rows):
        sumo_ids = {name: name for name in samples.rows}
    samples.rows = {sumo_ids[name]: rows for name, rows in samples.rows.items()}
    samples.spans = {sumo_ids[name]: _spans(file, name, listed) for name, listed in events.items()}


def _spans(file: InputFile, name: str, events: list[tuple[float, str, int]]) -> Floats:
    starts, stops = (sorted(event for event in events if event[1] == action) for action in ("start", "stop"))
    if len(stops) > len(starts):
        raise file.error(f"device {name} stops without having started.", stops[-1][2])
    stops += [(math.inf, "stop", 0)] * (len(starts) - len(stops))
    spans: list[list[float]] = []
    for (entry, _, start_line), (leave, _, stop_line) in zip(starts, stops, strict=True):
        if leave < entry:
            raise file.error(f"device {name} stops at {leave:g} s, before it starts at {entry:g} s.", stop_line)
        if spans and entry < spans[-1][1]:
            raise file.error(f"device {name} starts again without having stopped.", start_line)
        spans.append([spans.pop()[0] if spans and entry == spans[-1][1] else entry, leave])
    return np.array(spans)
