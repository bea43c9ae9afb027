"""Tells a trace's format from its first lines, or says why it cannot."""

import re
from dataclasses import replace

from bridge.support.errors import InputError
from bridge.support.headers import find_header, listed, plain, split
from bridge.support.input_file import InputFile, quoted
from bridge.support.numbers import NUMBER
from ns3_scenarios.traces.options import ReadOptions
from ns3_scenarios.traces.registry import FORMATS
from ns3_scenarios.traces.tables.columns import EXAMPLE, THING

# The two ends of a contact, as headers name them.
FIRST_END = re.compile(f"(?:{THING}|id|{THING}id)(?:1|a|i)|i|source|src|from|sender")
SECOND_END = re.compile(f"(?:{THING}|id|{THING}id)(?:2|b|j)|j|target|dst|to|receiver|peer(?:id)?")


def detect(file: InputFile, options: ReadOptions) -> str:
    for name, spec in FORMATS.items():
        if spec.load().recognises(file, replace(options, format=name)):
            return name
    raise unknown_columns(file, options)


def unknown_columns(file: InputFile, options: ReadOptions) -> InputError:
    """The error for lines of text in which no positions were found."""
    if not (header := find_header(file)):
        line, text = next((each for each in file.head if not each[1].startswith(("#", "%"))), file.head[0])
        return file.error(f"{quoted(text)} does not begin a trace in any of the formats {', '.join(FORMATS)}.", line)
    line, separator, cells = header.line, header.separator, header.cells
    rows = [row for _, text in file.head if not text.startswith(("#", "%")) and len(row := split(text, separator)) > 1]
    if not options.names_columns and _are_contacts(rows):
        return file.error(
            "this holds contacts (which two devices met, and when), not positions. The radio needs to know where "
            "devices are. If these are positions after all, name their columns with mobility.columns.",
            line,
        )
    if options.names_columns:
        return file.error(f"mobility.columns finds no position in the columns {listed(cells)}.", line)
    waypoints = (
        ' If each line holds the waypoints of one device, set mobility.format = "bonnmotion" or "bonnmotion-3d".'
    )
    fits = separator in " \t" and all(map(NUMBER.fullmatch, cells)) and 0 in (len(cells) % 3, len(cells) % 4)
    return file.error(
        f"no header names the columns. They are {listed(cells)}. Name them, {EXAMPLE}.{waypoints * fits}",
        line,
    )


def _are_contacts(rows: list[list[str]]) -> bool:
    for cells in rows[:10]:
        titles = [plain(cell) for cell in cells]
        # The second is how the ONE simulator lists connections.
        if (any(map(FIRST_END.fullmatch, titles)) and any(map(SECOND_END.fullmatch, titles))) or titles[1] == "conn":
            return True
    starts = [cells[:4] for cells in rows if len(cells) > 2]
    whole = [list(map(int, cells)) for cells in starts if all(re.fullmatch(r"\d{1,18}", cell) for cell in cells)]
    if len(whole) < max(2, len(rows) - 1):
        return False

    def meet(one: int, other: int) -> bool:
        """Two columns that draw on one set of ids, and never hold the same."""
        pairs = [(row[one], row[other]) for row in whole]
        return all(a != b for a, b in pairs) and bool({a for a, _ in pairs} & {b for _, b in pairs})

    # Haggle's "id id start end ...", and SocioPatterns' "time id id".
    if all(len(row) == 4 for row in whole):
        return meet(0, 1) and all(row[2] <= row[3] for row in whole)
    return meet(1, 2)
