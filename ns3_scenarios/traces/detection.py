"""Tells a trace's format from its first lines, or says why it cannot."""

from dataclasses import replace

from bridge.support.errors import InputError
from bridge.support.headers import find_header, listed
from bridge.support.input_file import InputFile, quoted
from bridge.support.numbers import NUMBER
from ns3_scenarios.traces.contacts.recognition import HoldsContacts, holds_contacts
from ns3_scenarios.traces.options import ReadOptions
from ns3_scenarios.traces.registry import FORMATS
from ns3_scenarios.traces.tables.columns import EXAMPLE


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
    if not options.names_columns and holds_contacts(file):
        return HoldsContacts.of(file, line)
    if options.names_columns:
        return file.error(f"mobility.columns finds no position in the columns {listed(cells)}.", line)
    waypoints = (
        ' If each line holds the waypoints of one device, set mobility.format = "bonnmotion" or "bonnmotion-3d".'
    )
    fits = separator in " \t" and all(map(NUMBER.fullmatch, cells)) and 0 in (len(cells) % 3, len(cells) % 4)
    return file.error(
        f"no header names the columns. They are {listed(cells)}. Name them, {EXAMPLE}.{waypoints * fits} A file of "
        "contacts is network.contacts, and `hyperprism trace` reads it as one with --set network.format=auto.",
        line,
    )
