"""Reading a run folder."""

import contextlib
import io
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from bridge.errors import InputError
from bridge.recording import read_table, round_file
from hyperprism.folder import NETWORK_TABLES, is_claimed, metric_lines, read_settings, read_summary
from hyperprism.metrics import COLUMNS, DEVICE_METRICS, MERGES
from hyperprism.seals import MetricsSeal

TABLES = NETWORK_TABLES | {"device_metrics": DEVICE_METRICS, "merges": MERGES}


def _rounds_of(path: str) -> "cached_property[pd.DataFrame]":
    return cached_property(lambda run: run._read(path, run.metrics["round"]))


class Run:
    """A run's summary, settings and tables. Tables are read when first used, and hold the finished rounds."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.summary = read_summary(folder)
        if self.summary.get("status") == "running" and not is_claimed(folder):
            # A run that is killed outright cannot say so itself.
            self.summary["status"] = "interrupted"

    def __repr__(self) -> str:
        return f"<Run {self.folder}: {self.summary.get('status')}>"

    @cached_property
    def settings(self) -> dict[str, Any]:
        return read_settings(self.folder, self.summary)

    @cached_property
    def metrics(self) -> pd.DataFrame:
        lines = metric_lines(self.folder) or [",".join(COLUMNS)]
        if fault := self._fault(lines):
            raise InputError(
                f"{self.folder / 'metrics.csv'} {fault}. It is damaged, or was edited or saved by a spreadsheet. "
                "--resume makes it again."
            )
        return self._csv(io.StringIO("\n".join(lines)), "metrics.csv")

    @cached_property
    def devices(self) -> pd.DataFrame:
        text = {"dtype": {"name": str, "group": str}, "keep_default_na": False, "na_values": {"entry": "", "exit": ""}}
        devices = self._csv(self.folder / "devices.csv", "devices.csv", **text)
        if len(devices) != (count := self.settings["devices"]):
            raise InputError(f"{self.folder / 'devices.csv'} has {len(devices)} of {count} devices. --resume mends it.")
        return devices.assign(**{column: devices[column].str.removeprefix("'") for column in ("name", "group")})

    device_metrics = _rounds_of("device_metrics")
    merges = _rounds_of("merges")
    positions = _rounds_of("network/positions")
    legs = _rounds_of("network/legs")
    links = _rounds_of("network/links")
    events = _rounds_of("network/events")
    messages = _rounds_of("network/messages")
    deliveries = _rounds_of("network/deliveries")
    radios = _rounds_of("network/radios")

    def _fault(self, lines: list[str]) -> str | None:
        rounds = len(lines) - 1
        if self.summary.get("status") in ("complete", "diverged") and rounds != self.summary["rounds"]:
            return f"has {rounds} of {self.summary['rounds']} rounds"
        whole = all(line.startswith(f"{number},") for number, line in enumerate(lines[1:], 1))
        # A folder may have been published without its Parquet files.
        with contextlib.suppress(InputError):
            last = read_table(round_file(self.folder / "device_metrics", rounds), DEVICE_METRICS)
            whole &= MetricsSeal(*lines).fits(last)
        return None if whole else "is not as the run wrote it"

    def _read(self, path: str, rounds: Any) -> pd.DataFrame:
        layout, folder = TABLES[path], self.folder / path
        wanted = [] if path == "merges" and self.summary.get("algorithm") is None else rounds
        parts = [read_table(round_file(folder, number), layout) for number in wanted]
        return pa.concat_tables([layout.empty_table(), *parts]).to_pandas()

    def _csv(self, source: Path | io.StringIO, name: str, **options: Any) -> pd.DataFrame:
        try:
            return pd.read_csv(source, **options)
        except (OSError, ValueError) as error:
            raise InputError(f"{self.folder / name} is missing or damaged ({error}).") from error
