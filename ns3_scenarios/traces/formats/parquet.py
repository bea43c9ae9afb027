"""Reads Parquet: a row for each device and time, with the same columns as a table of text."""

from bridge.support.input_file import InputFile
from bridge.support.tables import Table, is_parquet
from ns3_scenarios.traces.options import ReadOptions
from ns3_scenarios.traces.samples import Samples
from ns3_scenarios.traces.tables.positions import read_positions


def recognises(file: InputFile, options: ReadOptions) -> bool:
    return is_parquet(file)


def read(file: InputFile, options: ReadOptions) -> Samples:
    return read_positions(Table(file, None), options)
