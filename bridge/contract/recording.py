"""Reports on disk: a folder for each table, with a Parquet file for each round."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from bridge.contract.plan import Exchange, Plan
from bridge.contract.report import (
    BUILDINGS,
    DEVICES,
    OPTIONAL_TABLES,
    SCHEMAS,
    Facts,
    Report,
    Roster,
    completed,
    empty,
    presence_from,
)
from bridge.support.errors import InputError
from bridge.support.files import replacing, write_text

FORMAT = 1
TABLES = [name for name in SCHEMAS if name != "captures"]
ROUND_FILES = f"{'[0-9]' * 6}.parquet"


def round_file(folder: Path, number: int) -> Path:
    return folder / f"{number:06d}.parquet"


def round_files(folder: Path) -> dict[int, Path]:
    return {int(file.stem): file for file in folder.glob(ROUND_FILES)}


def write_table(file: Path, rows: pa.Table) -> None:
    # Dictionaries and statistics would make a round's file larger, and take most of the time.
    content, plain = pa.BufferOutputStream(), {"use_dictionary": False, "write_statistics": ["round"]}
    pq.write_table(rows, content, compression="zstd", write_page_checksum=True, **plain)
    with replacing(file) as draft:
        draft.write_bytes(content.getvalue())


def read_table(file: Path, layout: pa.Schema | None) -> pa.Table:
    try:
        rows = pq.ParquetFile(file, page_checksum_verification=True).read(use_threads=False)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{file} is missing or damaged ({error}).") from error
    if layout and not (rows := completed(rows, layout)).schema.equals(layout):
        raise InputError(f"{file} does not have the columns {', '.join(layout.names)}.")
    return rows


def read_round(folder: Path, number: int, layout: pa.Schema) -> pa.Table:
    file = round_file(folder, number)
    if folder.name == "presence" and is_left_out(file):
        return presence_from(read_round(folder.with_name("positions"), number, SCHEMAS["positions"]))
    return layout.empty_table() if is_left_out(file) else read_table(file, layout)


def is_left_out(file: Path) -> bool:
    """Whether a round has no file because an older version made it. A gap after the first round is damage."""
    return file.parent.name in OPTIONAL_TABLES and not (file.exists() or round_file(file.parent, 1).exists())


class Recording:
    """The `network` folder of a run."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._manifest = folder / "recording.json"

    def begin(self, plan: Plan, roster: Roster) -> None:
        write_table(self.folder / "devices.parquet", roster.devices)
        if roster.buildings:
            write_table(self.folder / "buildings.parquet", roster.buildings)
        exchanges = [exchange.model_dump() for exchange in plan.exchanges]
        manifest = {"format": FORMAT, "period": roster.facts.period, "exchanges": exchanges}
        write_text(self._manifest, json.dumps(manifest, indent=2) + "\n")

    def add(self, report: Report) -> None:
        for name in TABLES:
            write_table(round_file(self.folder / name, report.round), report.tables[name])
        for capture in report.tables["captures"].to_pylist():
            with replacing(self.folder / "pcap" / f"device-{capture['device']}-round-{report.round}.pcap") as draft:
                draft.write_bytes(capture["pcap"])

    def open(self) -> tuple[list[Exchange], Roster]:
        """The exchanges that were recorded, and a roster whose `rounds` is the number of complete rounds on disk."""
        try:
            manifest = json.loads(self._manifest.read_bytes())
            if manifest["format"] != FORMAT:
                raise InputError(f"{self._manifest} has format {manifest['format']}; this version reads {FORMAT}.")
            exchanges = [Exchange.model_validate(exchange) for exchange in manifest["exchanges"]]
            rounds = min(len(round_files(self.folder / name)) for name in set(TABLES) - OPTIONAL_TABLES)
            facts = Facts(rounds=rounds, period=manifest["period"])
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(f"{self.folder.parent} holds no readable recording ({error}).") from error
        return exchanges, Roster(facts, read_table(self.folder / "devices.parquet", DEVICES), self.buildings())

    def buildings(self) -> pa.Table | None:
        return read_table(file, BUILDINGS) if (file := self.folder / "buildings.parquet").exists() else None

    def report(self, number: int) -> Report:
        tables = {name: read_round(self.folder / name, number, SCHEMAS[name]) for name in TABLES}
        return Report(number, tables | {"captures": empty("captures")})
