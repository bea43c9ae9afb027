"""Reads the ONE simulator's ExternalPathMovement: a line of bounds, then a line "id time,x,y ..." for each path."""

from collections import defaultdict

import numpy as np

from bridge.support.input_file import InputFile, quoted
from bridge.support.numbers import number
from bridge.support.times import seconds
from ns3_scenarios.traces.formats.one import BOUNDS, bounds
from ns3_scenarios.traces.options import ReadOptions
from ns3_scenarios.traces.presence import joined
from ns3_scenarios.traces.samples import Collector, Samples
from ns3_scenarios.traces.words import first_word_rows, word_rows


def recognises(file: InputFile, options: ReadOptions) -> bool:
    rows = first_word_rows(file)
    return len(rows) > 1 and len(rows[0]) == 7 and bool(bounds(rows[0][1:])) and rows[1][-1].count(",") == 2


def read(file: InputFile, options: ReadOptions) -> Samples:
    rows = word_rows(file)
    line, words = next(rows, (1, [""]))
    if not (limits := bounds(words[1:])):
        raise file.error(f"the first line is not maxID {BOUNDS}.", line)
    collector = Collector()
    ends: dict[str, tuple[float, float, float]] = {}
    for line, (name, *words) in rows:
        for place, word in enumerate(words or [""]):
            if len(parts := word.split(",")) != 3:
                raise ValueError(f"{quoted(word)} is not a waypoint time,x,y.")
            time, x, y = seconds(parts[0]), number(parts[1], "x") - limits[2], number(parts[2], "y") - limits[4]
            if name in ends and time < ends[name][0]:
                raise ValueError(f"time runs backwards for device {name}, from {ends[name][0]:g} to {time:g}.")
            # A device waits at the end of one path until the next begins.
            if name in ends and place == 0:
                collector.add(name, time, *ends[name][1:], 0.0, line)
            collector.add(name, time, x, y, 0.0, line)
            ends[name] = time, x, y
    samples = Samples(collector.tables())
    if options.activity:
        with (activity := InputFile(options.activity, file.notices)).blaming_lines():
            _apply_activity(activity, samples)
    else:
        file.tell("without mobility.activity, the ONE's activeFile, every device is present throughout.")
    return samples


def _apply_activity(file: InputFile, samples: Samples) -> None:
    """As in the ONE, a device without a line "id start end" is never active."""
    periods = defaultdict(list)
    for _, words in word_rows(file):
        if len(words) != 3 or seconds(words[1]) > seconds(words[2]):
            raise ValueError(f"{quoted(' '.join(words))} is not ID START END.")
        if words[0] not in samples.rows:
            raise ValueError(f"device {words[0]} has no path in mobility.file. Do the two files belong together?")
        periods[words[0]].append((seconds(words[1]), seconds(words[2])))
    if not periods:
        raise file.error("the activity file is empty.", 1)
    samples.spans = {name: joined(periods[name]) if name in periods else np.empty((0, 2)) for name in samples.rows}
