"""Reads OziExplorer's track files, which GeoLife uses: six lines of header, then "lat,lon,break,feet,days,..."."""

import re
from contextlib import suppress
from itertools import dropwhile, islice

from bridge.support.input_file import InputFile, quoted
from bridge.support.numbers import number
from bridge.support.times import Dates, bounded
from ns3_scenarios.traces.options import ReadOptions
from ns3_scenarios.traces.samples import Collector, Samples

FIRST_LINE = re.compile(r"\W*(Geolife trajectory|OziExplorer Track Point File)", re.IGNORECASE)
HEADER_LINES = 6
# The days count from 30 December 1899.
DAYS_BEFORE_POSIX = 25_569


def recognises(file: InputFile, options: ReadOptions) -> bool:
    return any(FIRST_LINE.match(text) for _, text in file.head[:10])


def read(file: InputFile, options: ReadOptions) -> Samples:
    lines = dropwhile(lambda line: not FIRST_LINE.match(line[1]), file.lines())
    header = list(islice(lines, HEADER_LINES))
    if len(header) < HEADER_LINES or re.search(r"\d\.\d", header[-1][1]):
        raise file.error('the header is not six lines that begin with "Geolife trajectory" or "OziExplorer".', 1)
    collector, date = Collector(), Dates()
    recordings: list[tuple[float, float]] = []
    for line, text in lines:
        cells = [cell.strip() for cell in text.split(",")]
        if not any(cells):
            continue
        if len(cells) < 5:
            raise ValueError(f"{quoted(text)} is not LATITUDE,LONGITUDE,BREAK,FEET,DAYS.")
        if not (days := number(cells[4], "the day number")):
            raise ValueError("the point has no time. A planned route does not say when a device is where.")
        time = bounded(round((days - DAYS_BEFORE_POSIX) * 86_400, 3))
        # The day number is rounded. GeoLife repeats it as a date and a time of day, which are exact.
        with suppress(ValueError):
            exact = date(" ".join(cells[5:7]))
            time = exact if abs(exact - time) < 1 else time
        collector.add(file.stem, time, number(cells[1], "longitude"), number(cells[0], "latitude"), 0.0, line)
        first, last = recordings.pop() if recordings and cells[2] in ("0", "") else (time, time)
        recordings.append((min(first, time), max(last, time)))
        if not text.endswith("\n") and len(cells) == 5:
            file.doubt_ending(line)
    return Samples(
        collector.tables(),
        "degrees",
        recordings={file.stem: recordings},
        has_ids=False,
        clock="dates",
        ignored=["altitude"],
    )
