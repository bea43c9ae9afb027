"""Reads GPX 1.0 and 1.1. Each track is a device, which is absent between the track's segments."""

import math
import re
from collections import defaultdict
from xml.parsers import expat

from bridge.support import times
from bridge.support.input_file import InputFile, some
from bridge.support.numbers import number
from ns3_scenarios.traces.options import ReadOptions
from ns3_scenarios.traces.samples import TIME, Collector, Samples
from ns3_scenarios.traces.xml_stream import parse

TRACK = ["gpx", "trk"]
SEGMENT = [*TRACK, "trkseg"]
POINT = [*SEGMENT, "trkpt"]


class _GpxHandler:
    def __init__(self) -> None:
        self.collector = Collector()
        # For each track, its name and the times of each of its segments.
        self.names: list[str] = []
        self.segments: list[list[tuple[float, float]]] = []
        # For each track with points that have no time, their lines.
        self.untimed: dict[int, list[int]] = defaultdict(list)
        self.open: list[str] = []
        self.text: list[str] = []
        self.point: dict[str, str] = {}
        self.date = times.Dates()
        self.parser = expat.ParserCreate()
        self.parser.StartElementHandler = self.start
        self.parser.EndElementHandler = self.end
        self.parser.CharacterDataHandler = self.text.append

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.open.append(name := tag.rpartition(":")[2])
        self.text.clear()
        if self.open == TRACK:
            self.names.append("")
            self.segments.append([])
        elif self.open == SEGMENT:
            self.segments[-1].append((math.inf, -math.inf))
        elif self.open == POINT:
            self.point = attributes
        elif name == "trkpt":
            raise ValueError("<trkpt> does not stand in <gpx>, <trk> and <trkseg>.")
        elif self.open[:-1] == SEGMENT and name != "extensions":
            raise ValueError(f"<{tag}> is not a <trkpt>.")

    def end(self, _: str) -> None:
        name = self.open.pop()
        if self.open == POINT:
            self.point[name] = "".join(self.text).strip()
        elif self.open == TRACK and name == "name":
            self.names[-1] = " ".join("".join(self.text).split())
        elif name == "trkpt":
            self.add(self.point)

    def add(self, point: dict[str, str]) -> None:
        if not (stamp := point.get("time")):
            self.untimed[len(self.names) - 1].append(self.parser.CurrentLineNumber)
            return
        # SUMO's traceExporter writes seconds in place of dates.
        time = self.date(stamp) if times.DATE.search(stamp) else times.seconds(stamp)
        east, north = (number(point.get(name, ""), name) for name in ("lon", "lat"))
        altitude = number(point["ele"], "ele") if point.get("ele") else math.nan
        self.collector.add(str(len(self.names) - 1), time, east, north, altitude, self.parser.CurrentLineNumber)
        first, last = self.segments[-1][-1]
        self.segments[-1][-1] = min(first, time), max(last, time)


def recognises(file: InputFile, options: ReadOptions) -> bool:
    return file.first_bytes.startswith(b"<") and bool(re.search(rb"<(\w+:)?gpx[\s>]", file.first_bytes))


def read(file: InputFile, options: ReadOptions) -> Samples:
    reader = _GpxHandler()
    parse(file, reader.parser, "the file ends before </gpx>. It is cut short.")
    tracks, untimed = reader.collector.tables(), reader.untimed
    if not tracks and untimed:
        line = min(untimed.values())[0]
        raise file.error("<trkpt> has no <time>. A planned route does not say when a device is where.", line)
    if not tracks:
        raise file.error("the file has no track points. Routes and waypoints do not say how a device moved.")
    rows, recordings = {}, {}
    for key, table in tracks.items():
        name = reader.names[int(key)] or (file.stem if len(tracks) == 1 else f"track{int(key) + 1}")
        while name in rows:
            name += f" ({int(key) + 1})"
        rows[name] = table
        recordings[name] = [(first, last) for first, last in reader.segments[int(key)] if first <= last]
    samples = Samples(rows, "degrees", recordings=recordings, altitudes=True, clock="dates")
    if routes := [reader.names[key] or f"track{key + 1}" for key in untimed if str(key) not in tracks]:
        samples.left_out = {name: "its points have no <time>" for name in routes if name not in rows}
        file.tell(f"tracks without times are left out: {some(list(map(repr, routes)))}.")
    if lines := [line for key in untimed if str(key) in tracks for line in untimed[key]]:
        file.tell(f"points without a <time> are left out, which is {len(lines):,} in all.", lines[0])
    # Tracks that follow one another may well be the outings of one device.
    ends = [time for pair in sorted((table[0, TIME], table[-1, TIME]) for table in rows.values()) for time in pair]
    samples.has_ids = ends != sorted(ends)
    if len(rows) > 1 and not samples.has_ids and not options.in_folder:
        file.tell("each track is a device, though no two overlap in time. In a folder, such a file is one device.")
    return samples
