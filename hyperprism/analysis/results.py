"""Reading a run folder."""

import csv
import io
import warnings
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bridge.contract.recording import Recording, read_table, round_files
from bridge.contract.report import BUILDINGS, DEVICES, arrays
from bridge.contract.rows import Rows
from bridge.support.errors import InputError
from hyperprism.analysis import age, contacts, delivery, spread
from hyperprism.analysis.metrics import TABLES as TABLES
from hyperprism.analysis.metrics import columns, of_network, read_rows
from hyperprism.analysis.scores import scores_of
from hyperprism.storage import metrics_file
from hyperprism.storage.folder import FINAL, is_claimed, read_settings, read_summary
from ns3_scenarios.energy import EnergyMeter
from ns3_scenarios.settings import NetworkSettings


def _rounds_of(path: str) -> "cached_property[pd.DataFrame]":
    return cached_property(lambda run: run._read(path, run.metrics["round"]))


class Run:
    """A run's summary, settings and tables. Tables are read when first used, and hold the finished rounds."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.summary = read_summary(folder)
        self._in_memory: dict[tuple[str, int], pa.Table] = {}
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
        header = ",".join(columns([score.name for score in scores_of(self.summary)], False))
        lines = metrics_file.lines_in(self.folder) or [header]
        rounds, final = self.summary.get("rounds", 0), self.summary.get("status") in FINAL
        if (final and len(lines) != 1 + rounds) or not metrics_file.unedited(self.folder, lines):
            rounds = rounds if final else max(rounds, len(round_files(self.folder / "device_metrics")))
            lines = metrics_file.original_lines(self.folder)[: 1 + rounds] or [header]
            if len(lines) <= rounds:
                return self._metrics_from_tables(rounds)
        return self._csv(io.StringIO("\n".join(lines)), "metrics.csv")

    @cached_property
    def devices(self) -> pd.DataFrame:
        if (file := self.folder / "devices.parquet").exists():
            return read_table(file, None).to_pandas().astype({"device": int})
        # An older folder has the numbers of samples in devices.csv alone, and a published one may have nothing else.
        text = {"dtype": {"name": str, "group": str}, "keep_default_na": False, "na_values": {"entry": "", "exit": ""}}
        devices = self._csv(self.folder / "devices.csv", "devices.csv", sep=None, engine="python", **text)
        if list(devices.get("device", [])) != list(range(count := self.settings["devices"])):
            raise InputError(
                f"{self.folder / 'devices.csv'} does not list {count} devices in order. --resume mends it."
            )
        if (file := self.folder / "network" / "devices.parquet").exists():
            samples = devices.rename(columns=str.strip).filter(regex=r"^(samples|label_\d+)$")
            return read_table(file, DEVICES).to_pandas().astype({"device": int}).join(samples)
        return devices.assign(**{column: devices[column].str.removeprefix("'") for column in ("name", "group")})

    device_metrics = _rounds_of("device_metrics")
    merges = _rounds_of("merges")
    positions = _rounds_of("network/positions")
    presence = _rounds_of("network/presence")
    legs = _rounds_of("network/legs")
    links = _rounds_of("network/links")
    events = _rounds_of("network/events")
    messages = _rounds_of("network/messages")
    deliveries = _rounds_of("network/deliveries")
    radios = _rounds_of("network/radios")

    @cached_property
    def buildings(self) -> pd.DataFrame:
        return (Recording(self.folder / "network").buildings() or BUILDINGS.empty_table()).to_pandas()

    @cached_property
    def delivery_by_distance(self) -> pd.DataFrame:
        return delivery.delivery_by_distance(self, self.metrics["round"].tolist())

    @cached_property
    def contacts(self) -> pd.DataFrame:
        return contacts.contacts(self, len(self.metrics))

    @cached_property
    def age_of_information(self) -> pd.DataFrame:
        return age.age_of_information(self, len(self.metrics))

    @cached_property
    def accuracy_spread(self) -> pd.DataFrame:
        return spread.spread(self.device_metrics, scores_of(self.summary)[0])

    def _metrics_from_tables(self, rounds: int) -> pd.DataFrame:
        """Rebuild the metrics of an older folder, which has no copy of metrics.csv. Unknown columns stay empty."""
        fault = f"{self.folder / 'metrics.csv'} is damaged, or was edited or saved by a spreadsheet"
        recording, rows, main = Recording(self.folder / "network"), [], scores_of(self.summary)[0].name
        try:
            exchanges, roster = recording.open()
            period, served = self.settings["schedule"]["period"], exchanges[0].pattern == "down"
            energy = EnergyMeter.of(NetworkSettings(energy=self.settings["energy"]), roster.devices)
            for number in range(1, rounds + 1):
                rows.append(of_network(recording.report(number), period, energy))
                if len(scores := self._table("device_metrics", number)[main].drop_null().to_numpy()):
                    rows[-1] |= {main: scores.mean(), f"{main}_std": None if served else scores.std()}
        except InputError as error:
            raise InputError(f"{fault}, and the other tables cannot replace it. --resume makes it again.") from error
        if self.summary.get("algorithm"):
            lost = "loss, consensus_distance, staleness_mean and the algorithm's own columns"
            warnings.warn(f"{fault}, so {lost} are unknown. --resume makes it again.", stacklevel=4)
        text = pd.DataFrame(rows, columns=columns([main], served)).to_csv(index=False)
        return self._csv(io.StringIO(text), "metrics.csv")

    def _table(self, path: str, number: int) -> pa.Table:
        held = self._in_memory.get((path, number))
        return read_rows(self.folder, path, number) if held is None else held

    def _on_air(self, path: str, number: int) -> pa.Table:
        """A round's messages or deliveries, without those of the wire."""
        rows = self._table(path, number)
        return rows.filter(pc.invert(rows["wired"])) if "bytes_wired" in self.metrics else rows

    def _rows(self, path: str, number: int) -> Rows:
        return arrays(self._table(path, number))

    def _read(self, path: str, rounds: Any) -> pd.DataFrame:
        wanted = [] if path == "merges" and self.summary.get("algorithm") is None else rounds
        if tables := [self._table(path, number) for number in wanted]:
            return pa.concat_tables(tables).to_pandas()
        return TABLES[path].empty_table().to_pandas().rename(columns={"accuracy": scores_of(self.summary)[0].name})

    def _csv(self, source: Path | io.StringIO, name: str, **options: Any) -> pd.DataFrame:
        try:
            return pd.read_csv(source, **options)
        except (OSError, ValueError, AssertionError, csv.Error) as error:
            raise InputError(f"{self.folder / name} is missing or damaged ({error}).") from error
