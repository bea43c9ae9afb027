"""Repeat a run from its folder, and find where the two differ."""

import csv
import io
import itertools
import math
import pickle
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bridge.contract.stored_table import read_table
from bridge.support.errors import InputError
from hyperprism.analysis.results import Run
from hyperprism.config.trees import flatten
from hyperprism.runs.runner import RunOptions, execute
from hyperprism.scenario import resolve
from hyperprism.storage import provenance
from hyperprism.storage.columns import ALL_COLUMNS, device_metrics_layout
from hyperprism.storage.folder import BY_AGENT, EXTERNAL
from hyperprism.storage.reader import RunReader

# What is compared before the tables of rounds, and after them. Causes come before their effects, so that the first
# difference is the one to look at.
BEFORE = ["network/recording.json", "network/*.parquet", "devices.parquet", "devices.csv"]
AFTER = ["network/pcap/*.pcap", "metrics.csv", "models.pt"]
LEARNED = {"accuracy", "accuracy_std", "loss", "consensus_distance", "weight", "max_accuracy", "min_rmse"}
LEARNED |= {"max_local_accuracy", "min_local_rmse"}
# The tables that also have the columns of a run's own scores, and the columns that every run has in them.
FIXED_COLUMNS = dict.fromkeys(("metrics", "metrics.csv"), ALL_COLUMNS)
FIXED_COLUMNS["device_metrics"] = device_metrics_layout([]).names
DAMAGE = InputError, OSError, ValueError, LookupError, TypeError, EOFError, RuntimeError, csv.Error, pickle.PickleError
REMARKS = {"format", "unmeasured", "wall_seconds", "notices", "error", "network_host", "settings_sha256", "engine"}
REMARKS |= {"inputs"}


@dataclass(frozen=True)
class Difference:
    table: str
    round: float
    """0 for what is there before round 1, and infinite for what comes after the last."""
    detail: str

    def __str__(self) -> str:
        return f"{self.table}{f', round {self.round}' if 0 < self.round < math.inf else ''}: {self.detail}"


@dataclass(frozen=True)
class Verdict:
    differences: list[Difference]
    """The first difference in each table, ordered by round."""
    lines: list[str]


def verify(
    folder: Path, tolerance: float = 0.0, partial: bool = False, workers: int | None = None, stock: bool = False
) -> Verdict:
    """With `partial`, files that the folder lacks are passed over. With `stock`, the radio is unmodified ns-3."""
    if not 0 <= tolerance < math.inf:
        raise InputError(f"--tolerance must be a number from 0 up, not {tolerance}.")
    run = Run(folder)
    status = run.summary.get("status")
    if status == "running":
        raise InputError(f"A run is still writing to {folder}. Verify it when it has ended.")
    if not (folder / "scenario.toml").is_file():
        raise InputError(f"{folder} has no scenario.toml, so its run cannot be repeated.")
    if run.summary.get("network") == EXTERNAL:
        raise InputError(f"Another simulator made the reports of {folder}, so only a replay of it can be verified.")
    if run.summary.get(BY_AGENT):
        raise InputError(f"{folder} is an episode, which only its agent can repeat.")
    name = str(run.folder / "scenario.toml")
    scenario = resolve(name)
    replay = scenario.network.source.recorded
    if stock:
        if not scenario.network.source.simulated:
            raise InputError(
                f'--stock repeats the ns-3 radio, but {folder} has network.kind = "{scenario.network.kind}".'
                + " Verify the run that made its recording." * replay
            )
        scenario = scenario.changed([("network.engine", "stock")])
    # A replay's copy of the recording stops short of the round in which it diverged.
    whole = status == "complete" or (status == "diverged" and not replay)
    if not whole:
        if run.metrics.empty:
            raise InputError(f"The run in {folder} finished no round, so there is nothing to verify.")
        scenario = scenario.changed([("rounds", len(run.metrics))])

    with tempfile.TemporaryDirectory(prefix="hyperprism-verify-") as scratch:
        options = RunOptions(Path(scratch), run.summary.get("algorithm") is not None, workers=workers, cache=False)
        repeat = Run(execute(scenario, name, options))
        differences = list(Comparison(run.reader, repeat.reader, tolerance, whole, partial).differences())
    circumstances, unmeasured = {"checksums", *provenance.environment()}, run.reader.unmeasured
    if whole:
        figures = (run.summary | repeat.summary).keys() - circumstances - REMARKS - {*unmeasured, *run.reader.outdated}
        changes = _changes(run.summary, repeat.summary, figures, tolerance, run.reader.rounding)
        differences += [Difference("summary.json", math.inf, change) for change in changes[:1]]
    differences.sort(key=lambda difference: difference.round)

    lines = [f"{'Also' if index else 'First difference'}: {each}" for index, each in enumerate(differences)]
    lines += [f"Changed: {change}" for change in _changes(run.summary, repeat.summary, circumstances)]
    lines += [f"Corrected since the run: {each}" for each in run.reader.corrections if differences]
    if not whole:
        lines.append(f"The run's status is {status}, so only its finished rounds were compared.")
    if unmeasured:
        lines.append(f"The run did not measure these, so they were not compared: {', '.join(unmeasured)}.")
    if replay:
        lines.append("A replay is repeated from its own network tables. To check those, verify the recorded run.")
    if stock:
        lines.append(f"The run's engine was {run.summary['engine']}, and the repeat's was stock ns-3.")
    within = f", the learner's numbers within {tolerance:g}" if tolerance else ""
    tables = "The tables that the folder has" if partial else "All tables"
    matching = f"Verified. {tables} match over {repeat.summary['rounds']} rounds{within}."
    return Verdict(differences, [*lines, "Not verified." if differences else matching])


@dataclass(frozen=True)
class Comparison:
    run: RunReader
    repeat: RunReader
    tolerance: float
    whole: bool
    """A run that was cut short has no models, and may have begun to write one more round."""
    partial: bool

    @property
    def _skipped(self) -> set[str]:
        return {*self.run.unmeasured, *self.run.outdated}

    def differences(self) -> Iterator[Difference]:
        """The first in each table, and in each kind of file."""
        for name in (*BEFORE, *self.repeat.tables, *AFTER):
            if name not in self._skipped and (self.whole or name != "models.pt"):
                found = self._in_table(name) if name in self.repeat.tables else self._in_files(name)
                yield from itertools.islice(filter(None, found), 1)

    def _in_table(self, name: str) -> Iterator[Difference | None]:
        own, again = self.run.tables[name], self.repeat.tables[name]
        if self.partial and not own.files:
            return
        for number in range(1, max(again.rounds, own.rounds * self.whole) + 1):
            if number > min(own.rounds, again.rounds):
                yield Difference(name, number, f"only the {'folder' if number > again.rounds else 'repeat'} has it")
                return
            try:
                rows, repeats = own.round(number), again.round(number)
            except InputError:
                yield Difference(name, number, "the file is damaged")
            else:
                if not rows.equals(repeats):
                    yield self._in_rows(name, number, rows.to_pylist(), repeats.to_pylist())

    def _in_files(self, pattern: str) -> Iterator[Difference | None]:
        roots = self.repeat.folder, self.run.folder
        for name in sorted({file.relative_to(root) for root in roots[: 1 + self.whole] for file in root.glob(pattern)}):
            (repeat, file), number = (root / name for root in roots), math.inf if name.suffix in (".pt", ".pcap") else 0
            if not (file.exists() and repeat.exists()):
                if file.exists() or not self.partial:
                    yield Difference(str(name), number, f"only the {'folder' if file.exists() else 'repeat'} has it")
                continue
            try:
                yield self._in_file(str(name), number, file, repeat)
            except DAMAGE:
                yield Difference(str(name), number, "the file is damaged")

    def _in_file(self, name: str, number: float, file: Path, repeat: Path) -> Difference | None:
        if file.read_bytes() == repeat.read_bytes():
            return None
        if file.suffix in (".csv", ".parquet"):
            rows, repeats = _rows(file), _rows(repeat)
            # A kill may have come before the last finished round was exported.
            cut_short = name == "metrics.csv" and not self.whole
            return self._in_rows(name, number, rows, repeats[: len(rows)] if cut_short else repeats)
        if file.suffix == ".json" and self.run.recording.manifest() == self.repeat.recording.manifest():
            return None
        if file.suffix != ".pt":
            return Difference(name, number, "the contents differ")
        detail = _in_models(file, repeat, self.tolerance, self.run.has_frozen_layers)
        return Difference(name, number, detail) if detail else None

    def _in_rows(
        self, table: str, number: float, rows: list[dict[str, Any]], repeats: list[dict[str, Any]]
    ) -> Difference | None:
        by_round = table == "metrics.csv"
        for index, (row, repeat) in enumerate(zip(rows, repeats, strict=False), 1):
            for column in repeat | row:
                learned = column in LEARNED or column not in FIXED_COLUMNS.get(table, [column])
                detail = _mismatch(column, row, repeat, self.tolerance if learned else 0.0)
                if detail and f"{table}.{column}" not in self._skipped:
                    where = "" if table in ("metrics", "metrics.csv") else f"row {index}, "
                    return Difference(table, index if by_round else number, f"{where}column {detail}")
        if len(rows) == len(repeats):
            return None
        number = min(len(rows), len(repeats)) + 1 if by_round else number
        return Difference(table, number, f"there are {len(rows)} rows in the folder and {len(repeats)} in the repeat")


def _rows(file: Path) -> list[dict[str, Any]]:
    if file.suffix == ".parquet":
        return list(read_table(file).to_pylist())
    # A last line without a newline was cut off while it was being written.
    text = file.read_text(encoding="utf-8").rpartition("\n")[0]
    return [{name: _cell(cell) for name, cell in row.items()} for row in csv.DictReader(io.StringIO(text))]


def _cell(text: Any) -> Any:
    try:
        return int(text) if str(text).isdecimal() else float(text)
    except (ValueError, TypeError):
        return text or None


def _in_models(file: Path, repeat: Path, tolerance: float, has_frozen_layers: bool) -> str | None:
    import torch

    models, repeats = (torch.load(each, weights_only=True) for each in (file, repeat))
    try:
        # A frozen tensor has a stride of 0.
        repeats = {name: each for name, each in repeats.items() if has_frozen_layers or each.stride(0)}
        torch.testing.assert_close(models, repeats, rtol=tolerance, atol=tolerance)
    except (AssertionError, TypeError) as error:
        return " ".join(str(error).split())
    return None


def _changes(
    summary: Mapping[str, Any], repeat: Mapping[str, Any], keys: set[str], tolerance: float = 0.0, rounding: float = 0.0
) -> list[str]:
    old, new = (flatten({key: each[key] for key in each if key in keys}) for each in (summary, repeat))
    found = (
        _mismatch(key, old, new, max(rounding, tolerance * (key in LEARNED or key.startswith("final_"))))
        for key in new | old
    )
    return list(filter(None, found))


def _mismatch(key: str, folder: Mapping[str, Any], repeat: Mapping[str, Any], tolerance: float) -> str | None:
    old, new = folder.get(key, "absent"), repeat.get(key, "absent")
    numbers = isinstance(old, int | float) and isinstance(new, int | float)
    close = tolerance and numbers and math.isclose(old, new, rel_tol=tolerance, abs_tol=tolerance)
    if close or old == new or repr(old) == repr(new):
        return None
    old, new = ("empty" if value is None else value for value in (old, new))
    return f"{key} is {old} in the folder and {new} in the repeat"
