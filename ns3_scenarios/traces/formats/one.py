"""Reads the ONE simulator's ExternalMovement: a line of bounds, then a line "time id x y" for each position."""

from bridge.support.input_file import InputFile
from bridge.support.numbers import number
from bridge.support.times import bounded
from ns3_scenarios.traces.options import ReadOptions
from ns3_scenarios.traces.samples import Collector, Samples
from ns3_scenarios.traces.words import are_numbers, first_word_rows, word_rows

BOUNDS = "minTime maxTime minX maxX minY maxY"


def bounds(words: list[str]) -> list[float] | None:
    """The first six of the line's numbers, if they are pairs of a least and a greatest value. The ONE ignores z."""
    if len(words) not in (6, 8) or not are_numbers(words):
        return None
    values = [float(word.replace(",", ".")) for word in words[:6]]
    return values if all(low <= high for low, high in zip(values[::2], values[1::2], strict=True)) else None


def recognises(file: InputFile, options: ReadOptions) -> bool:
    rows = first_word_rows(file)
    return len(rows) > 1 and not options.names_columns and bool(bounds(rows[0])) and len(rows[1]) == 4


def read(file: InputFile, options: ReadOptions) -> Samples:
    rows, collector, unit = word_rows(file), Collector(), options.time_unit or 1.0
    line, words = next(rows, (1, [""]))
    if not (limits := bounds(words)):
        raise file.error(f"the first line is not {BOUNDS}.", line)
    earliest, latest, left, _, bottom, _ = limits
    last = earliest
    for line, words in rows:
        if len(words) != 4:
            raise ValueError(f'the line has {len(words)} values, and not the 4 of "time id x y".')
        if not earliest - 1 <= (time := number(words[0], "time")) <= latest + 1:
            file.tell(f"the time is outside the first line's {earliest:g} to {latest:g}.", line)
        # The ONE moves the corner of the bounds to (0, 0).
        x, y = number(words[2], "x") - left, number(words[3], "y") - bottom
        collector.add(words[1], bounded(time * unit), x, y, 0.0, line)
        last = max(last, time)
    if last < latest - 1:
        file.tell(f"the positions end at time {last:g}, though the first line says {latest:g}. Is the file cut short?")
    return Samples(collector.tables())
