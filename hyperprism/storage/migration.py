"""Runs, scenarios and studies of earlier formats, converted to the present one. No other module knows of those.

Reading converts each round as it is asked for, and leaves the folder as it is. Only --resume upgrades the files.

Format 1 has a file for each round, and no tables `metrics` and `network/presence`. It comes in two kinds. The later
one keeps each row of metrics.csv in the metadata of that round's `device_metrics`. The earlier one has at most a digest
of metrics.csv there, and lacks devices.parquet, `network/link_changes` and some columns.

The first folders of format 2 lack the `ADDED_COLUMNS`.
"""

import contextlib
import csv
import hashlib
import json
import math
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from bridge.contract import recording
from bridge.contract.plan import HEADER_BYTES, Exchange, Plan
from bridge.contract.recording import Recording
from bridge.contract.report import DEVICES, SCHEMAS, arrays, completed, empty, presence_from, with_tunings
from bridge.contract.stored_table import StoredTable, read_table
from bridge.support.errors import InputError
from hyperprism.config import toml_files
from hyperprism.config.derived import DERIVED
from hyperprism.config.inputs import map_files
from hyperprism.config.layers import Layer, Stack
from hyperprism.config.resolved import Scenario, validated
from hyperprism.config.trees import Tree, flatten, from_changes, merged, split, without
from hyperprism.storage import checkpoints
from hyperprism.storage.columns import COUNTS, metric_names, metrics_layout
from hyperprism.storage.folder import EXTERNAL, FINAL, read_settings, read_summary, score_names
from hyperprism.storage.metrics import of_network
from hyperprism.storage.reader import RunReader
from learner import planning
from learner.registry import METHODS, PROTOCOLS
from ns3_scenarios.energy import EnergyMeter
from ns3_scenarios.radio.propagation import names_a_file
from ns3_scenarios.settings import NetworkSettings

# What the earlier kind did not measure, or sampled as the rounds ended.
UNMEASURED = [
    "network/link_changes", "network/radios.busy_time", "network/radios.train_time", "link_duration",
    "time_between_contacts", "new_neighbour_rate", "pairs_met", "mean_busy_ratio",
]  # fmt: skip
ADDED_COLUMNS = {"messages": ("tx_power", "rate"), "radios": ("extra_tx_energy", "move_energy")}
DIGEST, COPY = b"metrics_sha256", b"metrics_csv"
# A scenario that has all of these was written out, by a run or by `hyperprism show`, and not by a person.
WRITTEN_OUT = {"schedule.max_age", "server.upload_delay", "radio.band", "radio.width", "radio.reference_loss"}
# What acted where a stored scenario does not have the setting.
UNSTATED = {"energy.follow_tx_power": False, "radio.coherence_time": 0.0, "radio.clutter_height": 0.5}
# The earlier kind's 802.11p had ns-3's thresholds, and the channel access of 802.11a.
EARLIER_P = {"radio.sensitivity": -82.0, "radio.carrier_sense": -85.0103, "radio.aifsn": 2}
# Each tells from a run's settings, as they were written, whether today's code gives other results for it.
Corrections = dict[str, Callable[[Scenario, Tree], object]]
OF_THE_LEARNER: Corrections = {
    "Under a server, learning.clip and learning.weight_decay are now rounded as those of [federated] were.": (
        lambda now, then: (
            now.federated.optimiser == "sgd"
            and not now.needs_optimiser
            and (then.get("learning.clip") or then.get("learning.weight_decay"))
        )
    ),
    "With data.time, the latest rows are now the test set and the validation data.": (
        lambda now, _: now.data.time and (now.data.validation or not now.data.test)
    ),
    'Under "place", the strips now divide mobility.area, and a device gets only the labels of its own.': (
        lambda now, _: now.data.partition == "place" or (now.data.arrival == "place" and now.mobility.fills_area)
    ),
    "Protocols now send, merge buffers and are scored as algorithms are, and their control traffic is counted apart.": (
        lambda now, then: then.get("learning.algorithm") in PROTOCOLS or then["closed loop"]
    ),
    "gradient-tracking now has Pu and Nedic's rule.": lambda now, _: now.learning.algorithm == "gradient-tracking",
    "A slow device's learning rate now follows the rounds, as the others' does.": lambda now, then: (
        (now.learning.schedule != "constant" or now.learning.warmup_cycles)
        and now.schedule.mode == "async"
        and (now.schedule.stragglers or now.has_speeds or any(each.slowdown != 1 for each in now.groups.values()))
    ),
    "Under partial merge and top-k, each coordinate is now mixed over the messages that have it.": lambda now, then: (
        then.get("learning.partial_merge")
        or (now.learning.compression == "top-k" and now.learning.algorithm != "choco-sgd")
    ),
    "lenet5 now starts from He's initialisation.": (
        lambda now, _: now.learning.model == "lenet5" and not now.learning.weights
    ),
    "Devices that do not train are no longer charged for it.": lambda now, then: now.has_speeds and then["untrained"],
}
OF_THE_NETWORK: Corrections = {
    "A wall that two buildings share now counts twice, and roofs and cellars in GeoJSON block nothing.": (
        lambda now, _: now.network.origin.simulated and names_a_file(now.radio.buildings)
    ),
    "The 3GPP models now keep a pair's state, and have their sources' decorrelation distances.": (
        lambda now, _: str(now.radio.loss).startswith("3gpp-v2v")
    ),
    "A loss model that is given by its TypeId now gets the radio's frequency.": (
        lambda now, _: not now.radio.model and "Frequency" not in now.radio.loss_attributes
    ),
    "A device whose battery is spent now stays in the results.": lambda now, then: now.has_batteries and then["spent"],
}


def open_run(folder: Path) -> RunReader:
    summary = read_summary(folder)
    kind = _Format1Reader if summary["format"] == 1 else _EarlierReader if _lacks_columns(folder) else RunReader
    return kind(folder.absolute(), summary)


def open_recording(run_folder: Path) -> Recording:
    present = Recording(run_folder / "network")
    # A damaged manifest is reported when the recording is opened.
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        if present.manifest()["format"] == 1:
            return _Format1Recording(present.folder)
    return _EarlierRecording(present.folder) if _lacks_columns(run_folder) else present


@contextlib.contextmanager
def replayable(settings: NetworkSettings) -> Iterator[NetworkSettings]:
    """Settings for the network's process, which is given a temporary copy of a recording that must be converted."""
    original = settings.network.recording
    if original is None or not isinstance(source := open_recording(Path(original)), _EarlierRecording):
        yield settings
        return
    with tempfile.TemporaryDirectory(prefix="hyperprism-") as scratch:
        source.convert(Path(scratch, "network"))
        try:
            yield settings.model_copy(update={"network": settings.network.model_copy(update={"recording": scratch})})
        except InputError as error:
            raise InputError(str(error).replace(scratch, original)) from error


def checkpoint(saved: dict[str, Any]) -> dict[str, Any]:
    if "loop" in saved and "controls" not in saved:
        saved["controls"] = None
    if saved.get("format") != 1:
        return saved
    if "waiting" in saved:
        saved["waiting"].setdefault("distance", [math.nan] * len(saved["waiting"]["message"]))
        saved.setdefault("acked", {"sender": [], "exchange": [], "acked_at": []})
    return saved | {"format": checkpoints.FORMAT}


def settings(tree: Tree, folder: Path, *, may_run: bool = True) -> Tree:
    """A scenario's settings as a file of today would hold them. Unless it `may_run`, no plug-in is loaded."""
    then = flatten(tree)
    tree = merged(tree, from_changes(_moved(then).items()))
    if not then.keys() >= WRITTEN_OUT:
        return tree
    earlier_p = EARLIER_P if then.get("radio.standard") == "p" and "radio.noise_figure" not in then else {}
    tree = merged(from_changes((earlier_p | UNSTATED).items()), tree)
    if then.get("network.kind") == "replay":
        tree["network"]["recorded"] = "ns3" if _had_radios(folder) else "ideal"
    names: dict[str, str] = {}
    located = map_files(tree, lambda _, file: names.setdefault(str(folder / file), file) and str(folder / file))
    layers = [Layer("scenario.toml", located, strict=False), Layer("scenario.toml", {"devices": tree.get("devices")})]
    written: Scenario = validated(Scenario, located, Stack(layers))
    resolved = Scenario.from_layers(layers, _traffic(written, folder, may_run))
    now = flatten(resolved.tree())

    def followed(name: str) -> bool:
        """Format 1 does not say what the user gave, so a value that equals the derived one is taken for that."""
        if name == "devices":
            return bool(written.groups or not written.mobility.fills_area or written.data.partition == "owner")
        if name == "compute.operations":
            return not resolved.federated.local_epochs
        if name == "schedule.mode":
            return now[name] == "async" or bool(resolved.outline and resolved.outline.in_step)
        with contextlib.suppress(ValueError):
            unset = Scenario.model_validate(without(resolved.tree(), split(name)))
            return name in earlier_p or bool(DERIVED[name].value(unset) == now[name])
        return False

    derived = {name: now[name] for name in DERIVED if name in now and followed(name)}
    return map_files(resolved.tree(), lambda _, file: names[file]) | {"derived": derived}


def study_manifest(content: dict[str, Any]) -> dict[str, Any]:
    lacking: Tree = {"metrics": ["accuracy"], "measure": "final_accuracy", "table": {}, "code": None}
    lacking |= {"tuned": [], "tuning_seeds": []}
    return lacking | content | {"format": 2} if content.get("format") == 1 else content


def study_runs(folder: Path) -> dict[str, Path]:
    """The finished runs of format 1 that no correction concerns, each under its `study_key`.

    Their names hash only what differed from the defaults of their day, so they are known by their stored settings.
    """
    found: dict[str, Path] = {}
    for file in sorted(folder.glob("[!.]*/summary.json")):
        with contextlib.suppress(InputError, KeyError):
            run = open_run(file.parent)
            if isinstance(run, _Format1Reader) and run.summary["status"] in FINAL and not run.corrections:
                tree = map_files(run.settings, lambda _, name: run.summary["checksums"][name])  # noqa: B023
                if recorded := tree["network"].get("recorded"):
                    tree = merged(tree, {"network": {"kind": recorded, "recorded": None, "recording": None}})
                # Nothing tells what a data function returned.
                found |= (
                    {study_key(flatten(tree), tree["seed"]): run.folder} if ":" not in tree["data"]["dataset"] else {}
                )
    return found


def study_key(facts: Tree, seed: int) -> str:
    """From a run's settings, with a digest in place of each file. A trace's format follows from its digest."""
    traced = any(key.endswith("mobility.file") for key in facts)
    settled = ("seed", "groups", "mobility.format", "mobility.coordinates", *["devices"] * traced)
    # A run that scored every round in full serves in place of one that scores on slices.
    settled += ("evaluation.every",) * (facts.get("evaluation.every") == 1)
    return json.dumps([{key: facts[key] for key in facts if not key.endswith(settled)}, seed], sort_keys=True)


def _ignored(algorithm: str) -> list[str]:
    """The settings that had no effect on this method, and have one now."""
    if algorithm in METHODS and METHODS[algorithm].needs_units:
        return ["federated.local_epochs", "federated.step_decay"]
    return ["learning.half_life"] * (algorithm in ("wafl", "epidemic"))


def _moved(then: Tree) -> Tree:
    """The changes that give clipping and weight decay one name each, and keep what they meant."""
    algorithm, moved = str(then.get("learning.algorithm", "")).lower(), dict[str, Any]()
    if not algorithm or (algorithm in METHODS and "federated.optimiser" in METHODS[algorithm].settings):
        moved = {f"learning.{name}": then.get(f"federated.{name}") for name in ("clip", "weight_decay")}
    if algorithm == "adom" or (not algorithm and "adom.weight_decay" in then):
        moved["learning.weight_decay"] = then.get("adom.weight_decay")
        if "adom.weight_decay" not in then and "adom.condition_number" in then:
            with contextlib.suppress(TypeError, ZeroDivisionError):
                moved["learning.weight_decay"] = (
                    1 / then.get("learning.learning_rate", 0.01) / then["adom.condition_number"]
                )
    gone = ["federated.clip", "federated.weight_decay", "adom.weight_decay", *_ignored(algorithm)]
    return {name: value for name, value in moved.items() if value} | {name: None for name in gone if name in then}


def _traffic(written: Scenario, folder: Path, may_run: bool) -> Plan | None:
    if written.learning.algorithm in METHODS:
        return planning.outline(written)
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        return Plan(rounds=1, exchanges=Recording(folder / "network").manifest()["exchanges"])
    return None if may_run else Plan(rounds=1, exchanges=[Exchange(bytes=HEADER_BYTES)])


def _had_radios(folder: Path) -> bool:
    with contextlib.suppress(InputError):
        if "bytes_on_air" in (summary := read_summary(folder)):
            return summary["bytes_on_air"] is not None
    with contextlib.suppress(OSError, pa.ArrowException):
        return any(pq.read_metadata(file).num_rows for file in folder.glob("network/radios/[0-9]*.parquet"))
    return True


def _parsed(lines: list[str], first: int) -> list[pa.Table]:
    """A table for each row of metrics.csv, or none if these are not the rows from round `first` on."""
    with contextlib.suppress(ValueError, TypeError, LookupError, OverflowError, csv.Error):
        rows = [
            {name: (int if name in COUNTS else float)(cell) if cell else None for name, cell in row.items()}
            for row in csv.DictReader(lines)
        ]
        table = pa.Table.from_pylist(rows, metrics_layout(lines[0].split(",")))
        if table["round"].to_pylist() == list(range(first, first + len(rows))):
            return [table.slice(place, 1) for place in range(len(rows))]
    return []


def _lacks_columns(run_folder: Path) -> bool:
    for name, columns in ADDED_COLUMNS.items():
        with contextlib.suppress(StopIteration, OSError, ValueError, pa.ArrowException):
            file = next(iter(StoredTable(run_folder / "network" / name, SCHEMAS[name]).files))
            if pq.read_schema(file).names == SCHEMAS[name].names[: -len(columns)]:
                return True
    return False


class _EarlierTable(StoredTable):
    def _converted(self, rows: pa.Table) -> pa.Table:
        return completed(rows, self.layout).replace_schema_metadata()


class _EarlierMessages(_EarlierTable):
    """Each message of our own radio had its sender's power and the scenario's rate."""

    def _converted(self, rows: pa.Table) -> pa.Table:
        lacking, rows = "rate" not in rows.column_names, super()._converted(rows)
        on_air = lacking and rows["bytes_on_air"].null_count < len(rows)
        return with_tunings(rows, *self._radio) if on_air and self._radio else rows

    @cached_property
    def _radio(self) -> tuple[pa.Table, float] | None:
        run_folder = self.folder.parents[1]
        with contextlib.suppress(InputError, LookupError, TypeError, ValueError):
            if read_summary(run_folder).get("network") != EXTERNAL:
                rate = float(toml_files.read(run_folder / "scenario.toml")["radio"]["rate"])
                return read_table(self.folder.parent / "devices.parquet", DEVICES), rate
        return None


class _SuppliedTable(StoredTable):
    """`make` gives the rounds that have no file. A run that a later version resumed has files only from then on."""

    def __init__(self, absent: StoredTable, rounds: int, make: Callable[[int], pa.Table]) -> None:
        super().__init__(absent.folder, absent.layout)
        self._count, self._make = rounds, make

    @property
    def rounds(self) -> int:
        return self._count

    def _round(self, number: int) -> pa.Table:
        stored = number > self._count or any(number in span for span in self.files.values())
        return super()._round(number) if stored else self._make(number)


class _EarlierRecording(Recording):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.tables = {name: _EarlierTable(folder / name, SCHEMAS[name]) for name in self.tables}
        self.tables["messages"] = _EarlierMessages(folder / "messages", SCHEMAS["messages"])

    def convert(self, folder: Path) -> None:
        (exchanges, roster), target = self.open(), Recording(folder)
        for name, table in target.tables.items():
            table.copy(self.tables[name], range(1, roster.facts.rounds + 1))
        target.begin(exchanges, roster)


class _EarlierReader(RunReader):
    @cached_property
    def recording(self) -> Recording:
        return _EarlierRecording(self.folder / "network")

    def upgrade(self) -> None:
        for name in ADDED_COLUMNS:
            _store_converted(self.recording.tables[name])


def _store_converted(source: StoredTable) -> None:
    rounds = sum(1 for _ in source.intact(source.rounds))
    StoredTable(source.folder, source.layout).copy(source, range(1, rounds + 1))


class _Format1Recording(_EarlierRecording):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        positions = self.tables["positions"]
        supplied = {
            "link_changes": lambda _: empty("link_changes"),
            "presence": lambda n: presence_from(positions.round(n)),
        }
        for name, make in supplied.items():
            if not self.tables[name].rounds:
                self.tables[name] = _SuppliedTable(self.tables[name], positions.rounds, make)

    def manifest(self) -> Any:
        manifest = super().manifest()
        return manifest | {"format": recording.FORMAT} if manifest["format"] == 1 else manifest


class _Format1Reader(RunReader):
    # The summary's results were worked out from metrics.csv, by a parser that rounds the last digits.
    rounding = 1e-12
    has_frozen_layers = False

    def __init__(self, folder: Path, summary: dict[str, Any]) -> None:
        super().__init__(folder, summary)
        if summary.get("network") == "ns3":
            summary.setdefault("engine", "stock")
        self._is_earlier = "mean_busy_ratio" not in summary and not (folder / "devices.parquet").exists()
        changes = self.recording.tables["link_changes"]
        if self._is_earlier or (isinstance(changes, _SuppliedTable) and changes.rounds):
            self.unmeasured = UNMEASURED
        self._lacks = tuple(name for name in ("energy_above_idle", "batteries_spent") if name not in summary)

    @cached_property
    def stored(self) -> Tree:
        return settings(self._written, self.folder, may_run=False)

    @cached_property
    def _written(self) -> Tree:
        """The summary's digest, if it has one, is of the settings as they were written."""
        if "settings_sha256" in self.summary:
            return read_settings(self.folder, self.summary)
        return without(toml_files.read(self.folder / "scenario.toml"), ("format",))

    @property
    def corrections(self) -> list[str]:
        facts, now = flatten(self._written), self.scenario
        facts |= {"closed loop": False, "spent": True, "untrained": True}
        # A folder that was published without its tables cannot show that a correction does not concern it.
        with contextlib.suppress(InputError, pa.ArrowInvalid):
            exchanges, roster = self.recording.open()
            facts["closed loop"] = exchanges[0].pattern == "closed-loop"
            if now.has_batteries:
                radios = arrays(pa.concat_tables(self.tables["network/radios"].intact(self.metrics.num_rows)))
                # A device's end is foreseen less than two rounds ahead.
                facts["spent"] = (radios["battery"] <= 2 * EnergyMeter.of(now, roster.devices).joules(radios)).any()
            if now.has_speeds:
                idle = (self.devices.get("samples", 1) == 0) & (roster.devices["data_share"].to_numpy() > 0)
                facts["untrained"] = idle.any() or (now.attack.share and now.attack.kind == "free-rider")
        known = OF_THE_NETWORK | (OF_THE_LEARNER if self.summary.get("algorithm") else {})
        return [text for text, concerns in known.items() if concerns(now, facts)]

    @property
    def outdated(self) -> tuple[str, ...]:
        # The earlier kind copies `data_share` from the roster, where the later one derives it from `samples`.
        files = (*self._lacks, *(("devices.parquet", "devices.csv.data_share") if self._is_earlier else ()))
        powers = (f"{name}.tx_power" for name in ("devices.parquet", "devices.csv", "network/devices.parquet"))
        return files if self.scenario.network.origin.simulated else (*files, *powers)

    @cached_property
    def recording(self) -> Recording:
        return _Format1Recording(self.folder / "network")

    @cached_property
    def tables(self) -> dict[str, StoredTable]:
        tables = super().tables
        tables["device_metrics"] = _EarlierTable(self.folder / "device_metrics", tables["device_metrics"].layout)
        if not tables["metrics"].rounds:
            rows = self._written_metrics(tables["device_metrics"])
            tables["metrics"] = _SuppliedTable(tables["metrics"], len(rows), lambda number: rows[number - 1])
        return tables

    @cached_property
    def metrics(self) -> pa.Table:
        table, rounds = self.tables["metrics"], self.summary.get("rounds", 0)
        if self.summary.get("status") not in FINAL:
            # A kill may have come between a round's `device_metrics` and its row of metrics.csv.
            rounds = table.rounds or max(0, self.tables["device_metrics"].rounds - 1)
        return self._metrics_from_tables(rounds) if rounds > table.rounds else super().metrics

    @cached_property
    def devices(self) -> pd.DataFrame:
        if (self.folder / "devices.parquet").exists():
            return super().devices
        # The numbers of samples are in devices.csv alone, and a published folder may have nothing else.
        file, count = self.folder / "devices.csv", self.settings["devices"]
        text = {"dtype": {"name": str, "group": str}, "keep_default_na": False, "na_values": {"entry": "", "exit": ""}}
        try:
            devices = pd.read_csv(file, sep=None, engine="python", **text)
        except (OSError, ValueError, AssertionError, csv.Error) as error:
            raise InputError(f"{file} is missing or damaged ({error}).") from error
        if list(devices.get("device", [])) != list(range(count)):
            raise InputError(f"{file} does not list {count} devices in order. --resume mends it.")
        if (roster := self.folder / "network" / "devices.parquet").exists():
            samples = devices.rename(columns=str.strip).filter(regex=r"^(samples|label_\d+)$")
            return read_table(roster, DEVICES).to_pandas().astype({"device": int}).join(samples)
        return devices.assign(**{column: devices[column].str.removeprefix("'") for column in ("name", "group")})

    def upgrade(self) -> None:
        """Each table is replaced in one step, and this class reads both formats. So a kill at any point does no harm.

        `metrics` comes first, as it is made from the metadata of `device_metrics`. The run then writes the summary
        and the settings anew.
        """
        for source in reversed(self.tables.values()):
            _store_converted(source)
        (self.folder / "metrics-previous.csv").unlink(missing_ok=True)
        with contextlib.suppress(InputError):
            self.recording.begin(*self.recording.open())

    def _written_metrics(self, device_metrics: StoredTable) -> list[pa.Table]:
        """Each round's row as the run wrote it, for as many rounds as can be told."""
        file = self.folder / "metrics.csv"
        text = file.read_text(encoding="utf-8-sig", errors="replace") if file.exists() else ""
        lines, files = text.split("\n")[:-1], {span[0]: name for name, span in device_metrics.files.items()}

        def notes(number: int) -> dict[bytes, bytes]:
            with contextlib.suppress(KeyError, OSError, pa.ArrowException):
                return pq.read_schema(files[number]).metadata or {}
            return {}

        rows: list[pa.Table] = []
        digest = hashlib.sha256("".join(f"{line}\n" for line in lines).encode()).hexdigest().encode()
        if notes(len(lines) - 1).get(DIGEST, digest) == digest:
            rows = _parsed(lines, 1)
        while row := _parsed(notes(len(rows) + 1).get(COPY, b"").decode(errors="replace").splitlines(), len(rows) + 1):
            rows += row
        return rows

    def _metrics_from_tables(self, rounds: int) -> pa.Table:
        """For the earlier kind, once metrics.csv has been changed. Unknown columns stay empty."""
        fault = f"{self.folder / 'metrics.csv'} is damaged, or was edited or saved by a spreadsheet"
        rows, main = [], score_names(self.summary)[0]
        try:
            exchanges, roster = self.recording.open()
            served = exchanges[0].pattern == "down"
            energy = EnergyMeter.of(self.scenario, roster.devices)
            for number in range(1, rounds + 1):
                rows.append(of_network(self.recording.report(number), roster.facts.period, energy))
                if len(scores := self.table("device_metrics", number)[main].drop_null().to_numpy()):
                    rows[-1] |= {main: scores.mean(), f"{main}_std": None if served else scores.std()}
        except InputError as error:
            raise InputError(f"{fault}, and the other tables cannot replace it. --resume makes it again.") from error
        if self.summary.get("algorithm"):
            lost = "loss, consensus_distance, staleness_mean and the algorithm's own columns"
            warnings.warn(f"{fault}, so {lost} are unknown. --resume makes it again.", stacklevel=6)
        return pa.Table.from_pylist(rows, metrics_layout(metric_names([main], served)))
