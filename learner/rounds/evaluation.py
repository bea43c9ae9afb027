"""How good the devices' models are, and how far apart."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from learner.rounds.closed_loop import ProtocolLearner
from learner.rounds.learner import Learner


@dataclass(frozen=True)
class Scores:
    means: dict[str, float]
    """Over the devices that are present and have data, or of the server's model. What was not measured is left out."""
    accuracy: NDArray[np.float64]
    """For each device, or NaN."""
    finite: bool = True
    """Whether the testbed's own measures are. An algorithm's metrics have no say in it."""


class Snapshot:
    """A copy of all that scoring reads, so that the learner can go on while another thread scores."""

    def __init__(self, learner: Learner | ProtocolLearner, present: NDArray[np.int32]) -> None:
        self._workload = learner.workload
        self._served = learner.server is not None
        self._counted = np.array([learner.server]) if self._served else present[learner.workload.has_data[present]]
        rows = learner.workload.tensor(self._counted).long()
        self._weights = learner.models[rows]
        self._own = {name: values[rows] for name, values in learner.metrics().items()}

    def scores(self, on_test_set: bool) -> Scores:
        accuracy = np.full(len(self._workload.samples), np.nan)
        if not len(self._counted):
            return Scores({}, accuracy)
        exact = self._weights[:, : len(self._workload.model.initial)].to(torch.float64, copy=True)
        means = {"consensus_distance": float(exact.sub_(exact.mean(0)).square_().sum(1).mean().sqrt())}
        if on_test_set:
            right, loss = self._workload.score(self._weights)
            accuracy[self._counted] = right
            means |= {"accuracy": float(right.mean()), "accuracy_std": float(right.std()), "loss": float(loss.mean())}
        spreads = ("consensus_distance", "accuracy_std") if self._served else ()
        means = {name: value for name, value in means.items() if name not in spreads}
        # NaN says that a device has no value of that metric.
        own = {name: float(values.double().nanmean()) for name, values in self._own.items() if not values.isnan().all()}
        return Scores(means | own, accuracy, bool(np.isfinite(list(means.values())).all()))
