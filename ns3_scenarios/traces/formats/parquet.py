"""Reads Parquet: a row for each device and time, with the same columns as a table of text."""

from collections.abc import Iterator
from typing import Any

from ns3_scenarios.traces.file import GZIP_ERRORS, TraceFile
from ns3_scenarios.traces.options import ReadOptions
from ns3_scenarios.traces.samples import Samples
from ns3_scenarios.traces.tables.positions import read_table
from ns3_scenarios.traces.tables.table import Row, Table

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def recognises(file: TraceFile, options: ReadOptions) -> bool:
    return file.first_bytes.startswith(b"PAR1")


def read(file: TraceFile, options: ReadOptions) -> Samples:
    # Every trace is offered to this module, and few need Arrow's Parquet library.
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    def texts(column: Any) -> list[str]:
        kind = column.type
        if pa.types.is_nested(kind) or "binary" in str(kind) or isinstance(kind, pa.BaseExtensionType):
            return [""] * len(column)
        if pa.types.is_duration(kind):
            return [
                "" if count is None else repr(count / PER_SECOND[kind.unit])
                for count in column.cast(pa.int64()).to_pylist()
            ]
        return [(text or "").strip() for text in column.cast(pa.string()).to_pylist()]

    def rows(_: int) -> Iterator[Row]:
        batches = parquet.iter_batches(batch_size=8192)
        cells = (list(row) for batch in batches for row in zip(*map(texts, batch.columns), strict=True))
        return ((number, row) for number, row in enumerate(cells, 1) if any(row))

    file.counted = "row"
    with file.open() as stream:
        try:
            parquet = ParquetFile(stream)
            return read_table(file, Table(parquet.schema_arrow.names, 0, rows), options)
        except (pa.ArrowException, OSError, UnicodeDecodeError, *GZIP_ERRORS) as error:
            raise file.error(f"the Parquet file is cut short or damaged ({str(error).strip():.200}).") from None
