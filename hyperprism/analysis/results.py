"""A run as `hyperprism.load` gives it."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from bridge.contract.report import BUILDINGS
from bridge.support import plugins
from hyperprism.analysis import age, contacts, delivery, freshness, spread
from hyperprism.analysis.scores import scores_of
from hyperprism.config.trust import given
from hyperprism.storage.folder import is_claimed
from hyperprism.storage.migration import open_run

if TYPE_CHECKING:
    import torch


def _rounds_of(path: str) -> "cached_property[pd.DataFrame]":
    return cached_property(lambda run: run.reader.read(path, run.metrics["round"]))


class Run:
    """A run's summary, settings and tables. Tables are read when first used, and hold the finished rounds."""

    def __init__(self, folder: Path, _objects: Mapping[str, object] = {}) -> None:
        self.folder, self._objects = folder.absolute(), _objects
        self.reader = open_run(folder)
        self.summary = self.reader.summary
        if self.summary.get("status") == "running" and not is_claimed(folder):
            # A run that is killed outright cannot say so itself.
            self.summary["status"] = "interrupted"

    def __repr__(self) -> str:
        return f"<Run {self.folder}: {self.summary.get('status')}>"

    @cached_property
    def settings(self) -> dict[str, Any]:
        return self.reader.settings

    @cached_property
    def metrics(self) -> pd.DataFrame:
        return self.reader.metrics.to_pandas()

    @cached_property
    def devices(self) -> pd.DataFrame:
        return self.reader.devices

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
        return (self.reader.recording.buildings() or BUILDINGS.empty_table()).to_pandas()

    @cached_property
    def delivery_by_distance(self) -> pd.DataFrame:
        return delivery.delivery_by_distance(self.reader, self.metrics["round"].tolist())

    @cached_property
    def contacts(self) -> pd.DataFrame:
        return contacts.contacts(self.reader, len(self.metrics))

    @cached_property
    def age_of_information(self) -> pd.DataFrame:
        return age.age_of_information(self.reader, len(self.metrics))

    @cached_property
    def accuracy_spread(self) -> pd.DataFrame:
        return spread.spread(self.device_metrics, scores_of(self.summary)[0])

    def model(self, device: int | None = None, *, trust: bool = False) -> "torch.nn.Module":
        """A device's trained module, in evaluation mode. The default is the server's, or device 0's."""
        from hyperprism.analysis.trained import module_of

        with given(trust), plugins.standing_in(self._objects):
            return module_of(self.reader, device)

    def freshness(self, device: int) -> pd.DataFrame:
        """By round and place in the model, the seconds since the newest values that the device has merged there."""
        return freshness.freshness(self.reader, device, len(self.metrics))
