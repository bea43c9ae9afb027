"""Writing a run folder. A round counts as finished once its row is in metrics.csv, which is written last."""

import contextlib
import csv
import fcntl
import itertools
import json
import os
import shlex
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from bridge import recording
from bridge.errors import InputError
from bridge.files import members, replacing, write_text
from bridge.recording import read_table, round_file, round_files, write_table
from bridge.report import SCHEMAS, Report
from hyperprism import scenario
from hyperprism.metrics import DEVICE_METRICS, MERGES
from hyperprism.seals import MetricsSeal, of_settings

FORMAT = 1
EXTERNAL = "external"
"""The summary's `network`, if somebody else's simulator made the reports."""
NETWORK_TABLES = {f"network/{name}": SCHEMAS[name] for name in recording.TABLES}
# A spreadsheet would run a cell that starts with one of these.
FORMULA = ("=", "+", "-", "@", "\t", "\r", "'")


class RunFolder:
    def __init__(self, path: Path, learn: bool) -> None:
        self.path = path
        self.recording = recording.Recording(path / "network")
        self._tables = NETWORK_TABLES | {"device_metrics": DEVICE_METRICS} | ({"merges": MERGES} if learn else {})
        self._columns: Sequence[str] = ()
        self._synced, self._seal = 0, MetricsSeal()

    def write_summary(self, summary: Mapping[str, Any]) -> None:
        write_text(self.path / "summary.json", json.dumps({"format": FORMAT, **summary}, indent=2) + "\n", durable=True)

    def store_inputs(self, names: Mapping[Path, str]) -> None:
        for source, name in names.items():
            for file in members(source):
                if not (copy := self.path / name / file.relative_to(source)).exists():
                    with replacing(copy, durable=file == source) as draft:
                        shutil.copyfile(file, draft)

    def write_devices(self, devices: pa.Table) -> None:
        with replacing(self.path / "devices.csv") as draft, draft.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(devices.column_names)
            for row in devices.to_pylist():
                writer.writerow(f"'{v}" if isinstance(v, str) and v.startswith(FORMULA) else v for v in row.values())

    def keep(self, rounds: int, columns: Sequence[str]) -> None:
        """Cut every table back to its first `rounds` rounds, and drop what only a finished run has."""
        self._columns, self._synced = columns, rounds
        lines = [",".join(columns), *metric_lines(self.path)[1 : 1 + rounds]]
        self._seal = MetricsSeal(*lines)
        write_text(self.path / "metrics.csv", "".join(f"{line}\n" for line in lines), durable=True)
        files = (round_files(self.path / name) for name in self._tables)
        stale = [file for each in files for number, file in each.items() if number > rounds]
        stale += [self.path / "models.pt", self.path / "report.html"]
        for file in [*stale, *self.path.rglob(".[0-9]*.*"), *self.path.glob("figures/*.png")]:
            file.unlink(missing_ok=True)

    def add_round(self, report: Report, tables: Mapping[str, pa.Table], metrics: Mapping[str, Any]) -> None:
        self.recording.add(report)
        line = ",".join("" if metrics.get(name) is None else repr(metrics[name]) for name in self._columns)
        self._seal.add(line)
        for name, rows in tables.items():
            sealed = self._seal.put_on(rows) if name == "device_metrics" else rows
            write_table(round_file(self.path / name, report.round), sealed)
        with (self.path / "metrics.csv").open("a", encoding="utf-8") as file:
            file.write(f"{line}\n")

    def sync(self, rounds: int) -> None:
        """Get the first `rounds` rounds onto the disk, so that a checkpoint never outlives them in a power cut."""
        folders = [self.path / name for name in self._tables]
        files = [round_file(folder, number) for folder in folders for number in range(self._synced + 1, rounds + 1)]
        for path in [*files, *folders, self.path / "metrics.csv"]:
            with _opened(path) as descriptor:
                os.fsync(descriptor)
        self._synced = rounds

    def intact_rounds(self) -> int:
        """How many rounds from the first can be read in full."""
        header, *lines = metric_lines(self.path) or [""]
        seal = MetricsSeal(header)
        for number, line in enumerate(lines, 1):
            seal.add(line)
            try:
                files = ((round_file(self.path / name, number), layout) for name, layout in self._tables.items())
                if not (line.startswith(f"{number},") and all(seal.fits(read_table(*each)) for each in files)):
                    return number - 1
            except InputError:
                return number - 1
        return len(lines)

    def has_reached(self, accuracy: float) -> bool:
        """Whether the last finished round has this accuracy."""
        lines = metric_lines(self.path)[1:]
        return bool(lines) and float(lines[-1].split(",")[self._columns.index("accuracy")] or 0) >= accuracy


def metric_lines(path: Path) -> list[str]:
    """With the header. A last line without its end was cut off in the writing."""
    file = path / "metrics.csv"
    return file.read_text(encoding="utf-8-sig", errors="replace").split("\n")[:-1] if file.exists() else []


@contextlib.contextmanager
def claim(out: Path | None, name: str, resume: bool) -> Iterator[Path]:
    """The run folder, locked against other runs. Bad input leaves no trace of a folder that was new or empty."""
    try:
        path, created = (_new_folder(name), True) if out is None else (out.absolute(), not out.exists())
        path.mkdir(parents=True, exist_ok=True)
        if not os.access(path, os.W_OK):
            raise PermissionError(0, "Permission denied")
    except OSError as error:
        raise InputError(f"The run folder {out or 'under results'} cannot be made: {error.strerror}.") from error
    with _opened(path) as descriptor:
        if not _lock(descriptor, fcntl.LOCK_EX):
            raise InputError(f"Another run is writing to {path}.")
        empty = not [file for file in path.iterdir() if not file.match(".[0-9]*.summary.json")]
        if not empty and not (resume and (path / "summary.json").is_file()):
            advice = " or --resume its run" if (path / "summary.json").is_file() else ""
            raise InputError(f"{path} is not empty, and results are never overwritten. Choose another --out{advice}.")
        try:
            yield path
        except InputError:
            if empty and not (path / "metrics.csv").exists():
                for file in path.iterdir():
                    shutil.rmtree(file) if file.is_dir() else file.unlink()
                if created:
                    path.rmdir()
            raise


def is_claimed(path: Path) -> bool:
    with _opened(path) as descriptor:
        return not _lock(descriptor, fcntl.LOCK_SH)


def read_summary(path: Path) -> dict[str, Any]:
    file = path / "summary.json"
    try:
        summary = dict(json.loads(file.read_bytes()))
    except OSError as error:
        raise InputError(f"{path} is not a run folder: it has no readable summary.json.") from error
    except (ValueError, TypeError) as error:
        advice = f"To repeat the run: hyperprism run {shlex.quote(str(path / 'scenario.toml'))}"
        raise InputError(f"{file} is damaged: {error}. {advice}") from error
    if summary.get("format") != FORMAT:
        raise InputError(f"{file} has format {summary.get('format')!r}, and this version reads format {FORMAT}.")
    return summary


def read_settings(path: Path, summary: Mapping[str, Any]) -> dict[str, Any]:
    tree = scenario.read(file := path / "scenario.toml")
    if summary.get("settings_sha256") not in (None, of_settings(tree)):
        raise InputError(
            f"{file} has been edited or damaged, and no longer tells what ran. The run's own command with "
            f"--out {shlex.quote(str(path))} --resume writes it again."
        )
    return tree


def _new_folder(name: str) -> Path:
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    Path("results").mkdir(exist_ok=True)
    for attempt in itertools.count(1):
        path = Path("results", stem if attempt == 1 else f"{stem}-{attempt}").absolute()
        with contextlib.suppress(FileExistsError):
            path.mkdir()
            break
    return path


def _lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
