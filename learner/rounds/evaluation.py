"""How good the devices' models are, and how far apart."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from learner.rounds.closed_loop import ProtocolLearner
from learner.rounds.learner import Learner
from learner.rounds.scoring import Values


@dataclass(frozen=True)
class Scores:
    means: dict[str, float]
    """Over the scored devices that are present or have spent their batteries, or of the server's model."""
    of_devices: Values
    """For each metric, every device's value or NaN."""
    finite: bool = True
    """Whether the testbed's own measures are. An algorithm's or a user's metrics have no say in it."""


class Snapshot:
    """A copy of all that scoring reads, so that the learner can go on while another thread scores."""

    def __init__(self, learner: Learner | ProtocolLearner, present: NDArray[np.int32]) -> None:
        self._workload = workload = learner.workload
        counted = np.union1d(present, np.flatnonzero(workload.spent))
        self._served, self._scored = learner.server is not None, counted[workload.scored[counted]]
        self._counted = np.array([learner.server]) if self._served else self._scored
        rows = workload.tensor(self._counted).long()
        self._weights = learner.models[rows]
        self._own = {name: values[rows] for name, values in learner.metrics().items()}
        self._held: Values = {"samples_held": learner.held[self._scored].astype(float)} if workload.arrivals else {}

    def scores(self, on_test_set: bool) -> Scores:
        workload, main = self._workload, self._workload.scorer.names[0]
        of_devices = {name: np.full(len(workload.samples), np.nan) for name in (*workload.scorer.names, *self._held)}
        if not len(self._counted):
            return Scores({}, of_devices)
        exact = self._weights[:, : len(workload.model.initial)].to(torch.float64, copy=True)
        means = {"consensus_distance": float(exact.sub_(exact.mean(0)).square_().sum(1).mean().sqrt())}
        measured = [(self._scored, self._held)]
        if on_test_set:
            values = workload.scorer.globally(self._weights)
            means |= {main: float(values[main].mean()), f"{main}_std": float(values[main].std())}
            means["loss"] = float(values.pop("loss").mean())
            # With a server, it is the server's model that is scored on each device's test data.
            models = self._weights.expand(len(self._scored), -1)
            measured += [(self._counted, values), (self._scored, workload.scorer.locally(models, self._scored))]
        spreads = ("consensus_distance", f"{main}_std") if self._served else ()
        means = {name: value for name, value in means.items() if name not in spreads}
        finite, own = bool(np.isfinite(list(means.values())).all()), dict(self._own)
        for devices, values in measured:
            for name, each in values.items():
                of_devices[name][devices], own[name] = each, torch.from_numpy(each)
        # NaN says that a device has no value of that metric.
        others = {name: float(values.double().nanmean()) for name, values in own.items() if not values.isnan().all()}
        return Scores(others | means, of_devices, finite)
