"""Reports on disk: the `network` folder of a run."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa

from bridge.contract.plan import Exchange
from bridge.contract.report import BUILDINGS, DEVICES, SCHEMAS, Facts, Report, Roster, empty
from bridge.contract.stored_table import StoredTable, read_table, write_table
from bridge.support.errors import InputError
from bridge.support.files import replacing, write_text

FORMAT = 2
TABLES = [name for name in SCHEMAS if name != "captures"]


class Recording:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tables = {name: StoredTable(folder / name, SCHEMAS[name]) for name in TABLES}
        self._manifest = folder / "recording.json"

    def begin(self, exchanges: list[Exchange], roster: Roster) -> None:
        write_table(self.folder / "devices.parquet", roster.devices)
        if roster.buildings:
            write_table(self.folder / "buildings.parquet", roster.buildings)
        manifest = {"format": FORMAT, "period": roster.facts.period, "exchanges": [e.model_dump() for e in exchanges]}
        write_text(self._manifest, json.dumps(manifest, indent=2) + "\n", durable=True)

    def add_captures(self, report: Report) -> None:
        for capture in report.tables["captures"].to_pylist():
            with replacing(self.folder / "pcap" / f"device-{capture['device']}-round-{report.round}.pcap") as draft:
                draft.write_bytes(capture["pcap"])

    def manifest(self) -> Any:
        return json.loads(self._manifest.read_bytes())

    def open(self) -> tuple[list[Exchange], Roster]:
        """The exchanges that were recorded, and a roster whose `rounds` is the number of complete rounds on disk."""
        try:
            manifest = self.manifest()
            if manifest["format"] != FORMAT:
                raise InputError(f"{self._manifest} has format {manifest['format']}; this version reads {FORMAT}.")
            exchanges = [Exchange.model_validate(exchange) for exchange in manifest["exchanges"]]
            facts = Facts(rounds=min(table.rounds for table in self.tables.values()), period=manifest["period"])
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(f"{self.folder.parent} holds no readable recording ({error}).") from error
        return exchanges, Roster(facts, read_table(self.folder / "devices.parquet", DEVICES), self.buildings())

    def buildings(self) -> pa.Table | None:
        return read_table(file, BUILDINGS) if (file := self.folder / "buildings.parquet").exists() else None

    def report(self, number: int) -> Report:
        tables = {name: table.round(number) for name, table in self.tables.items()}
        return Report(number, tables | {"captures": empty("captures")})
