"""metrics.csv, protected against being edited or saved again by a spreadsheet.

The metadata of each round's `device_metrics` file holds that round's row, and a digest of the CSV text up to it. So an
edit is detected, and changes no result. Older folders have only the digest.
"""

import contextlib
import hashlib
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from bridge.contract.recording import read_table, round_file, write_table
from bridge.support.errors import InputError
from bridge.support.files import write_text

DIGEST, COPY = b"metrics_sha256", b"metrics_csv"


class MetricsFile:
    def __init__(self, folder: Path, columns: Sequence[str], rows: Sequence[str]) -> None:
        """Write it anew, with these rows."""
        self._folder, self._rows = folder, list(rows)
        self._write(columns)

    def add_columns(self, names: Sequence[str]) -> None:
        """A protocol may first record a value in any round. The rounds before it then get empty cells."""
        if new := [name for name in names if name not in self._columns]:
            self._write([*self._columns, *new])

    def _write(self, columns: Sequence[str]) -> None:
        self._columns, self._header = list(columns), ",".join(columns)
        write_text(self._folder / "metrics.csv", text := _text(_under(self._header, self._rows)), durable=True)
        self._digest = hashlib.sha256(text.encode())

    def add(self, row: Mapping[str, Any], device_metrics: pa.Table) -> None:
        line = ",".join("" if row.get(name) is None else repr(row[name]) for name in self._columns) + "\n"
        self._rows.append(line[:-1])
        self._digest.update(line.encode())
        notes = {DIGEST: self._digest.hexdigest(), COPY: f"{self._header}\n{line}"}
        file = round_file(self._folder / "device_metrics", row["round"])
        write_table(file, device_metrics.replace_schema_metadata(notes))
        with (self._folder / "metrics.csv").open("a", encoding="utf-8") as text:
            text.write(line)


def lines_in(folder: Path) -> list[str]:
    """The lines of metrics.csv, header included. A last line without a newline was cut off, and is dropped."""
    file = folder / "metrics.csv"
    return file.read_text(encoding="utf-8-sig", errors="replace").split("\n")[:-1] if file.exists() else []


def unedited(folder: Path, lines: Sequence[str]) -> bool:
    digest = hashlib.sha256(_text(lines).encode()).hexdigest().encode()
    # A folder may have been published without its Parquet files.
    with contextlib.suppress(InputError):
        if _notes(folder, len(lines) - 1).get(DIGEST, digest) != digest:
            return False
    numbered = all(line.startswith(f"{number},") for number, line in enumerate(lines[1:], 1))
    return numbered and lines[0].startswith("round,")


def original_lines(folder: Path) -> list[str]:
    """The lines as the run wrote them, for as many rounds as `device_metrics` has a copy or a matching digest."""
    saved, digest = lines_in(folder), hashlib.sha256()
    lines: list[str] = []
    with contextlib.suppress(InputError, IndexError):
        for number in itertools.count(1):
            notes = _notes(folder, number)
            header, row = notes[COPY].decode().splitlines() if COPY in notes else (saved[0], saved[number])
            widened = _under(header, lines[1:]) if lines[:1] != [header] else None
            digest = hashlib.sha256(_text(widened).encode()) if widened else digest
            digest.update(_text([row]).encode())
            if notes.get(DIGEST) not in (None, digest.hexdigest().encode()) or not row.startswith(f"{number},"):
                break
            lines = widened or lines
            lines.append(row)
    return lines


def _under(header: str, rows: Sequence[str]) -> list[str]:
    """The header, and the rows with as many cells as it has."""
    width = header.count(",") + 1
    return [header, *(",".join((row + "," * width).split(",")[:width]) for row in rows)]


def _notes(folder: Path, number: int) -> dict[bytes, bytes]:
    return read_table(round_file(folder / "device_metrics", number), None).schema.metadata or {}


def _text(lines: Sequence[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
