"""Reading a run folder's tables, round by round."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pydantic import ValidationError

from bridge.contract.recording import Recording
from bridge.contract.report import arrays, of_traffic
from bridge.contract.rows import Rows
from bridge.contract.stored_table import StoredTable, read_table
from bridge.support.errors import InputError
from hyperprism.config.resolved import Scenario
from hyperprism.config.setting_errors import explain
from hyperprism.config.trees import Tree, without
from hyperprism.storage.columns import MERGES, device_metrics_layout, metric_names, metrics_layout
from hyperprism.storage.folder import FINAL, read_settings, score_names


def tables_in(folder: Path, recording: Recording, learn: bool) -> dict[str, StoredTable]:
    """By their path in the run folder, in the order in which a round is written. `metrics` is the last."""
    own = {"merges": MERGES} if learn else {}
    own |= {"device_metrics": device_metrics_layout([]), "metrics": metrics_layout(["round"])}
    network = {f"network/{name}": table for name, table in recording.tables.items()}
    return network | {name: StoredTable(folder / name, layout) for name, layout in own.items()}


class RunReader:
    """`migration.open_run` makes one."""

    rounding = 0.0
    """How far the results in the summary may be from those of the tables."""
    has_frozen_layers = True
    """Whether models.pt holds them."""

    def __init__(self, folder: Path, summary: dict[str, Any]) -> None:
        self.folder, self.summary = folder, summary
        self.unmeasured: list[str] = summary.get("unmeasured", [])
        """The tables, the results and the columns (as `table.column`) that the first rounds lack."""

    @cached_property
    def stored(self) -> Tree:
        """What scenario.toml holds."""
        return read_settings(self.folder, self.summary)

    @cached_property
    def settings(self) -> Tree:
        """Those that applied."""
        return without(self.stored, ("derived",))

    @cached_property
    def scenario(self) -> Scenario:
        """In which a setting that did not apply has its default. None of the run's code is loaded for it."""
        try:
            return Scenario.model_validate(self.settings)
        except ValidationError as error:
            raise InputError(
                f"{self.folder / 'scenario.toml'} has settings that this version cannot read. Open the folder with "
                f"the version that its summary.json names.\n{explain(error, Scenario, [])}"
            ) from None

    @property
    def corrections(self) -> list[str]:
        """Why today's code gives other results than the one that made the run."""
        return []

    @property
    def outdated(self) -> tuple[str, ...]:
        """The files and the columns that a repeat or a resumed run writes otherwise."""
        return ()

    @cached_property
    def recording(self) -> Recording:
        return Recording(self.folder / "network")

    @cached_property
    def tables(self) -> dict[str, StoredTable]:
        return tables_in(self.folder, self.recording, self.summary.get("algorithm") is not None)

    @cached_property
    def metrics(self) -> pa.Table:
        """A row for each finished round."""
        table, final = self.tables["metrics"], self.summary.get("status") in FINAL
        parts = list(map(table.round, range(1, self.summary["rounds"] + 1)) if final else table.intact(table.rounds))
        parts = parts or [metrics_layout(metric_names(score_names(self.summary), False)).empty_table()]
        return pa.concat_tables(parts, promote_options="default").combine_chunks()

    @cached_property
    def devices(self) -> pd.DataFrame:
        return read_table(self.folder / "devices.parquet").to_pandas().astype({"device": int})

    def intact_rounds(self) -> int:
        """How many rounds from the first can be read in full."""
        rounds = self.tables["metrics"].rounds
        for table in self.tables.values():
            rounds = sum(1 for _ in table.intact(rounds))
        return rounds

    def table(self, name: str, number: int) -> pa.Table:
        return self.tables[name].round(number)

    def on_air(self, name: str, number: int) -> pa.Table:
        """A round's messages or deliveries of models, without those of the backhaul."""
        return of_traffic(self.table(name, number), self.table("network/messages", number), "models")

    def rows(self, name: str, number: int) -> Rows:
        return arrays(self.table(name, number))

    def read(self, name: str, rounds: Iterable[int]) -> pd.DataFrame:
        """These rounds of a table, which is named by its path in the run folder."""
        if name in self.tables and (parts := [self.table(name, number) for number in rounds]):
            return pa.concat_tables(parts, promote_options="default").to_pandas()
        own = {"merges": MERGES, "device_metrics": device_metrics_layout(score_names(self.summary))}
        return (own.get(name) or self.tables[name].layout).empty_table().to_pandas()

    def upgrade(self) -> None:
        """Bring the files into the present format, so that a run can go on in them."""
