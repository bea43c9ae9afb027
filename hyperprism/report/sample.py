"""The sample of a run's rounds that a report reads, which keeps the report small however long the run is."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bridge.contract.report import BROADCAST
from hyperprism.analysis.age import age_of_information
from hyperprism.analysis.contacts import distributions, present_time
from hyperprism.analysis.delivery import delivery_by_distance
from hyperprism.analysis.results import Run
from hyperprism.analysis.scores import scores_of
from hyperprism.analysis.spread import spread
from hyperprism.report.terms import OUT_OF_RANGE
from hyperprism.storage.columns import LOSSES

# These limits apply to a whole report, and are divided among its runs.
MAX_FRAMES, MAX_DOTS, MAX_ROWS = 100, 50_000, 2_000_000
RADIO_ROUNDS, MAX_PAIRS = 25, 1_000_000
MAX_FIRST_ROUNDS, MAX_LOSS_ROUNDS, LOSS_ROWS = 300, 1000, 10_000_000
# Of each curve.
MAX_POINTS = 500


class SampledRun:
    def __init__(self, run: Run, name: str = "", among: int = 1) -> None:
        """`among` is the number of runs in the report."""
        self.run, self.name, self.among = run, name, among
        self.metrics = metrics = run.metrics
        self.has_radio = bool(metrics["bytes_on_air"].notna().any())
        self.has_positions = bool(run.devices["x"].notna().any())
        self.has_frames = self.has_radio or not run.reader.scenario.has_positions
        self.score = scores_of(run.summary)[0]
        self.served = "updates" in metrics
        rows = max(1, int(metrics[["delivered", *LOSSES.values()]].sum(axis=1).max()))
        links = int((metrics["mean_degree"].fillna(0) * metrics["present"]).max())
        count = min(MAX_FRAMES, MAX_DOTS // len(run.devices) // among, MAX_ROWS // max(rows, links) // among)
        self.rounds = evenly_spaced(metrics["round"].to_numpy(), max(2, count))
        self.radio_rounds = evenly_spaced(self.rounds, max(1, min(RADIO_ROUNDS, MAX_PAIRS // len(run.devices) ** 2)))
        # Contacts and ages are followed from the start, so no round can be skipped.
        self.first_rounds = min(len(metrics), MAX_FIRST_ROUNDS, max(2, MAX_ROWS // rows // among))
        self.loss_rounds = evenly_spaced(metrics["round"].to_numpy(), min(MAX_LOSS_ROUNDS, max(2, LOSS_ROWS // rows)))

    @cached_property
    def has_churn(self) -> bool:
        return bool(self.metrics["present"].nunique() > 1)

    @cached_property
    def deliveries(self) -> dict[int, pa.Table]:
        """By round, without those of the backhaul."""
        return {number: self._in_range_or_delivered(number) for number in self.rounds.tolist()}

    def _in_range_or_delivered(self, number: int) -> pa.Table:
        """Under fading a device that is out of range may catch some frames, which is no loss to a weak signal."""
        rows = self.run.reader.on_air("network/deliveries", number)
        return rows.filter(pc.or_(rows["addressed"], pc.equal(rows["outcome"], "delivered")))

    @cached_property
    def arrivals(self) -> pd.DataFrame:
        times = [table.select(["sent_at", "arrived_at"]) for table in self.deliveries.values()]
        return pa.concat_tables(times).drop_null().to_pandas()

    @cached_property
    def losses(self) -> pd.Series:
        """The missed receptions in `loss_rounds`, by cause.

        Those of the devices that a broadcast did not address, as they were out of range, are what the rows leave over.
        A server's model is only meant for the devices that it selected, and each of them has a row.
        """
        known = self.deliveries
        rows = (known.get(number) or self._in_range_or_delivered(number) for number in self.loss_rounds.tolist())
        outcomes = pa.concat_tables(each.select(["outcome"]) for each in rows)["outcome"].value_counts()
        counts = pd.Series(dict(zip(*(each.to_pylist() for each in outcomes.flatten()), strict=True)))
        counts = counts.reindex(list(LOSSES), fill_value=0)
        meant = 0
        for number in () if self.served else self.loss_rounds:
            sent = self.run.reader.on_air("network/messages", number)
            meant += np.where(sent["destination"].to_numpy() == BROADCAST, sent["others"].to_numpy(), 1).sum()
        unheard = max(0, meant - counts.sum() - self._loss_metrics["delivered"].sum())
        return pd.concat([pd.Series({OUT_OF_RANGE: unheard}), counts]).astype(int)

    @property
    def receptions(self) -> int:
        """All that were possible in `loss_rounds`: the deliveries and the losses."""
        return int(self._loss_metrics["delivered"].sum() + self.losses.sum())

    @property
    def _loss_metrics(self) -> pd.DataFrame:
        return self.metrics[self.metrics["round"].isin(self.loss_rounds)]

    @cached_property
    def delivery_by_distance(self) -> pd.DataFrame:
        """Without the endless band far beyond the last reception, where there is nothing to see."""
        bands = delivery_by_distance(self.run.reader, self.radio_rounds.tolist())
        return bands[np.isfinite(bands["distance_to"]) | (len(bands) == 1)]

    @cached_property
    def busy_ratio(self) -> pd.DataFrame:
        """By round, its mean and its maximum over the devices."""
        radios = self.run.reader.read("network/radios", self.rounds).dropna(subset="busy_time")
        by_round = radios.assign(present=present_time(radios)).eval("max = busy_time / present").groupby("round")
        return by_round[["max"]].max().assign(mean=by_round["busy_time"].sum() / by_round["present"].sum())

    @cached_property
    def contact_distributions(self) -> dict[str, pd.Series]:
        return distributions(self.run.reader, self.first_rounds)

    @cached_property
    def ages(self) -> pd.DataFrame:
        """By round, the devices' age of information."""
        by_round = age_of_information(self.run.reader, self.first_rounds).dropna().groupby("round")["age"]
        return pd.DataFrame({"mean": by_round.mean(), "50%": by_round.median(), "90%": by_round.quantile(0.9)})

    @cached_property
    def spread(self) -> pd.DataFrame:
        scored = self.metrics["round"][self.metrics[self.score.name].notna()].to_numpy()
        return spread(self.run.reader.read("device_metrics", evenly_spaced(scored, MAX_FRAMES)), self.score)


def evenly_spaced(values: NDArray[Any], count: int) -> NDArray[Any]:
    """At most `count` of the values, evenly spaced from the first to the last."""
    return values if len(values) <= count else values[np.linspace(0, len(values) - 1, count).round().astype(int)]


def numbers(values: Any, digits: int = 7) -> list[Any]:
    """Values for JSON, rounded to so many digits, with null where nothing was measured."""
    return [
        float(f"{value:.{digits}g}") if np.isfinite(value) else None for value in np.asarray(values, float).tolist()
    ]
