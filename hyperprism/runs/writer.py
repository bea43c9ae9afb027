"""Writing a run's tables. A round counts as finished once its row is in `metrics`, which is written last.

A resumed run keeps the rounds that it does again, and replaces them only from the first one that comes out differently.
"""

import csv
import shutil
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pyarrow as pa

from bridge.contract.plan import Plan
from bridge.contract.recording import Recording
from bridge.contract.report import Report, Roster
from bridge.contract.stored_table import write_table
from bridge.support.files import members, replacing, sync
from hyperprism.storage import migration
from hyperprism.storage.columns import metrics_layout
from hyperprism.storage.folder import csv_text
from hyperprism.storage.reader import tables_in


class FolderWriter:
    def __init__(self, path: Path, learn: bool, replayed: str | None) -> None:
        """`replayed` is the run folder whose recording is replayed, which may be this one."""
        self.path, self._replayed, self._csv = path, replayed, path / "metrics.csv"
        self.recording = Recording(path / "network")
        tables = tables_in(path, self.recording, learn)
        for table in tables.values():
            table.tidy()
        self._all, self._metrics = list(tables.values()), tables["metrics"]
        self._tables = {name: table for name, table in tables.items() if not (replayed and name.startswith("network/"))}
        """Those that are written round by round."""

    def value_after(self, rounds: int, column: str) -> float | None:
        """A metric of a round that was finished before this run resumed."""
        value: float | None = self._metrics.round(rounds).to_pylist()[0].get(column) if rounds else None
        return value

    def store_inputs(self, names: Mapping[Path, str], plan: Plan, roster: Roster) -> None:
        """A replay takes its whole recording at once, so that the folder can be resumed and repeated on its own."""
        for source, name in names.items():
            for file in members(source):
                if not (copy := self.path / name / file.relative_to(source)).exists():
                    with replacing(copy, durable=source.is_file()) as draft:
                        shutil.copyfile(file, draft)
        self.recording.begin(plan.exchanges, roster)
        if self._replayed and not self.path.samefile(self._replayed):
            for name, table in migration.open_recording(Path(self._replayed)).tables.items():
                self.recording.tables[name].copy(table, range(1, plan.rounds + 1))

    def write_devices(self, devices: pa.Table) -> None:
        """In the roster, `data_share` is the share that was asked for. Here it becomes the share that a device got."""
        if "samples" in devices.column_names:
            samples, place = devices["samples"].to_numpy(), devices.column_names.index("data_share")
            devices = devices.set_column(place, "data_share", pa.array(samples / samples.sum()))
        self._devices = devices
        write_table(self.path / "devices.parquet", devices)
        _export(self.path / "devices.csv", devices.column_names, [devices], line_end="\r\n")

    def note_exits(self, times: Mapping[int, float]) -> None:
        """The roster cannot know when a battery will be spent."""
        if times:
            exits = [times.get(device, time) for device, time in enumerate(self._devices["exit"].to_pylist())]
            place = self._devices.column_names.index("exit")
            self.write_devices(self._devices.set_column(place, "exit", pa.array(exits, pa.float64())))

    def continue_after(self, rounds: int, columns: Sequence[str]) -> None:
        """Start metrics.csv again after this many rounds, and remove temporary files that a kill left behind."""
        self._export_metrics(columns, rounds)
        for draft in self.path.rglob(".[0-9]*.*"):
            draft.unlink()

    def add_round(
        self, report: Report, learned: Mapping[str, pa.Table], metrics: Mapping[str, Any], own_columns: Sequence[str]
    ) -> None:
        """A protocol may first record a column of its own in any round. The rounds before it then get empty cells."""
        number = report.round
        if new := [name for name in own_columns if name not in self._layout.names]:
            self._export_metrics([*self._layout.names, *new], number - 1)
        row = pa.Table.from_pylist([metrics], self._layout)
        tables = {f"network/{name}": rows for name, rows in report.tables.items()} | {**learned, "metrics": row}
        self.recording.add_captures(report)
        for name, table in self._tables.items():
            if not table.holds(number, tables[name]):
                self._metrics.end_after(number - 1)
                table.add(number, tables[name])
        with self._csv.open("a", encoding="utf-8", newline="") as text:
            csv.writer(text, lineterminator="\n").writerow(row.to_pylist()[0].values())

    def replace_scores(self, number: int, scores: Mapping[str, float], device_metrics: pa.Table) -> None:
        """Of the last finished round. `metrics` has it throughout, so a kill only makes the next run do this again."""
        row = self._metrics.round(number).to_pylist()[0] | dict(scores)
        self._metrics.end_after(number)
        self._tables["device_metrics"].replace_last(number, device_metrics)
        self._metrics.replace_last(number, pa.Table.from_pylist([row], self._metrics.round(number).schema))
        self._export_metrics(self._layout.names, number)

    def sync(self, rounds: int) -> None:
        """Get the first `rounds` rounds onto the disk, so that a checkpoint never outlives them in a power cut."""
        # Concurrent fsync calls share a commit of the file system, which is faster than one commit for each.
        with ThreadPoolExecutor(16) as threads:
            list(threads.map(sync, [path for table in self._all for path in table.unsynced(rounds)]))

    def end_after(self, rounds: int, diverged: bool) -> None:
        """Remove what an earlier attempt left and this one has not replaced, and make one file of each table."""
        for table in reversed(self._tables.values()):
            table.end_after(rounds)
        if diverged:
            (self.path / "models.pt").unlink(missing_ok=True)
        for table in self._all:
            table.join()

    def _export_metrics(self, columns: Sequence[str], rounds: int) -> None:
        self._layout = metrics_layout(columns)
        _export(self._csv, columns, map(self._metrics.round, range(1, rounds + 1)))


def _export(file: Path, columns: Sequence[str], tables: Iterable[pa.Table], line_end: str = "\n") -> None:
    with replacing(file) as draft, draft.open("w", encoding="utf-8", newline="") as text:
        writer = csv.writer(text, lineterminator=line_end)
        writer.writerow(columns)
        for rows in tables:
            writer.writerows([csv_text(row.get(name)) for name in columns] for row in rows.to_pylist())
