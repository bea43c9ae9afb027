"""Reads SUMO's floating car data (FCD): XML that lists every vehicle, person and container at each timestep."""

import re
from xml.parsers import expat

import numpy as np

from ns3_scenarios.traces.numbers import number
from ns3_scenarios.traces.samples import Collector, Samples
from ns3_scenarios.traces.source import MAX_LINE, Source
from ns3_scenarios.traces.times import seconds

KINDS = ("vehicle", "person", "container")
TRUE = ("true", "1", "yes", "on", "x", "t")


class _Reader:
    def __init__(self) -> None:
        self.collector = Collector()
        self.timesteps: list[float] = []
        self.coordinates: str | None = None
        self.skips_empty = False
        self.parser = expat.ParserCreate()
        self.parser.StartElementHandler = self.root
        self.parser.CommentHandler = self.comment
        self.parser.StartDoctypeDeclHandler = self.doctype

    def doctype(self, *_: object) -> None:
        raise ValueError("the file has a DOCTYPE, and XML entities are not expanded. Remove it: SUMO writes none.")

    def comment(self, text: str) -> None:
        """SUMO lists the options that it was given in a comment at the top."""
        if "<fcd-output " in text:
            self.coordinates = "metres"
            for name, value in re.findall(r"""<(fcd-output\.[\w-]+)\s+value=["'](\w+)""", text):
                self.option(name, value)

    def option(self, name: str, value: str) -> None:
        if value.lower() in TRUE:
            self.coordinates = "degrees" if name == "fcd-output.geo" else self.coordinates
            self.skips_empty |= name == "fcd-output.skip-empty"

    def root(self, tag: str, _: dict[str, str]) -> None:
        if tag != "fcd-export":
            raise ValueError(f"the root element is <{tag}>, not <fcd-export>. Run SUMO with --fcd-output.")
        self.parser.StartElementHandler = self.element

    def element(self, tag: str, attributes: dict[str, str]) -> None:
        get = attributes.get
        if tag in KINDS:
            if not self.timesteps:
                raise ValueError(f"<{tag}> stands before any <timestep>.")
            if not (name := get("id")):
                raise ValueError(f"<{tag}> has no id.")
            x, y = number(get("x", ""), "x"), number(get("y", ""), "y")
            z = number(attributes["z"], "z") if "z" in attributes else 0.0
            self.collector.add(f"{tag}:{name}", self.timesteps[-1], x, y, z, self.parser.CurrentLineNumber)
        elif tag == "timestep":
            self.timesteps.append(seconds(get("time", "").strip()))
        elif tag.startswith("fcd-output."):
            self.option(tag, get("value", ""))
        elif attributes.keys() & {"x", "y", "time"}:
            raise ValueError(f"<{tag}> is not a timestep, vehicle, person or container.")


def read(source: Source) -> Samples:
    reader = _Reader()
    parser, fed = reader.parser, 0
    try:
        for chunk in source.chunks():
            parser.Parse(chunk, False)
            fed += len(chunk)
            if fed - parser.CurrentByteIndex > MAX_LINE:
                raise ValueError(f"a tag or comment is longer than {MAX_LINE:,} characters.")
        try:
            parser.Parse(b"", True)
        except expat.ExpatError:
            raise ValueError("the file ends before </fcd-export>. It is cut short, or SUMO is still running.") from None
    except expat.ExpatError as error:
        raise source.error(f"the XML is malformed: {expat.ErrorString(error.code)}.", error.lineno) from None
    except (ValueError, LookupError) as error:
        raise source.error(str(error), parser.CurrentLineNumber) from None
    finally:
        # The handlers tie the parser and the reader into a cycle, which would keep every row alive.
        del reader.parser

    # SUMO numbers vehicles and persons separately, so an id that is taken keeps its kind in front.
    tables, rows = reader.collector.tables(), {}
    for key in sorted(tables, key=lambda key: KINDS.index(key.partition(":")[0])):
        name = key.partition(":")[2]
        rows[key if name in rows else name] = tables[key]
    times = np.unique(reader.timesteps)
    if reader.skips_empty and len(steps := np.diff(times)):
        # One of the timesteps that SUMO left out is enough to end every device's presence.
        times = np.union1d(times, (times[:-1] + steps / 2)[steps > 1.5 * steps.min()])
    return Samples(rows, reader.coordinates, times)
