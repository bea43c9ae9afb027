"""How good the devices' models are, and how far apart."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from learner.rounds.closed_loop import ProtocolLearner
from learner.rounds.learner import Learner
from learner.rounds.scoring import Values

COORDINATES_AT_ONCE = 2**20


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
        self._counted = np.array([learner.server]) if self._served and workload.scorer.tested else self._scored
        rows = workload.tensor(self._counted).long()
        self._weights = learner.models[rows]
        self._own = {name: values[rows] for name, values in learner.metrics().items()}
        self._held: Values = {"samples_held": learner.held[self._scored].astype(float)} if workload.arrivals else {}

    @property
    def samples(self) -> int:
        """How many predictions it takes to score it in full."""
        return len(self._counted) * self._workload.scorer.tested + self._workload.scorer.tested_locally

    def scores(self, on_test_set: bool, sliced_in: int | None = None) -> Scores:
        """With `sliced_in`, each model is scored on its slice of that round."""
        workload, scorer, main = self._workload, self._workload.scorer, self._workload.scorer.names[0]
        names = *scorer.names, *["accuracy_se"] * bool(scorer.slice), *self._held
        of_devices = {name: np.full(len(workload.samples), np.nan) for name in names}
        if not len(self._counted):
            return Scores({}, of_devices)
        means = {"consensus_distance": _consensus_distance(self._weights[:, : len(workload.model.initial)])}
        measured = [(self._scored, self._held)]
        if on_test_set and not scorer.tested:
            values = scorer.locally(self._weights, self._scored)
            if (tested := ~np.isnan(values["loss"])).any():
                means |= _over_models({name: each[tested] for name, each in values.items()}, main)
            measured += [(self._scored, {name: each for name, each in values.items() if name in of_devices})]
        elif on_test_set:
            values = scorer.globally(self._weights) if sliced_in is None else scorer.on_slices(self._weights, sliced_in)
            if scorer.slice and sliced_in is None:
                values |= {name: np.zeros(len(self._counted)) for name in ("accuracy_se", "loss_se")}
            means |= _over_models(values, main)
            values = {name: each for name, each in values.items() if name in of_devices}
            # With a server, it is the server's model that is scored on each device's test data.
            models = self._weights.expand(len(self._scored), -1)
            local = {name: each for name, each in scorer.locally(models, self._scored).items() if name in of_devices}
            measured += [(self._counted, values), (self._scored, local)]
        spreads = ("consensus_distance", *[f"{main}_std"] * bool(scorer.tested)) if self._served else ()
        means = {name: value for name, value in means.items() if name not in spreads}
        finite, own = bool(np.isfinite(list(means.values())).all()), dict(self._own)
        for devices, values in measured:
            for name, each in values.items():
                of_devices[name][devices], own[name] = each, torch.from_numpy(each)
        # NaN says that a device has no value of that metric.
        others = {name: float(values.double().nanmean()) for name, values in own.items() if not values.isnan().all()}
        return Scores(others | means, of_devices, finite)


def _over_models(values: Values, main: str) -> dict[str, float]:
    """The spread between the models is that of their true scores: what the slices have added is taken out."""
    count, means = len(values[main]), {name: float(values[name].mean()) for name in (main, "loss")}
    errors = {
        name: float(np.linalg.norm(values[name])) / count for name in ("accuracy_se", "loss_se") if name in values
    }
    noise = (count - 1) * errors.get("accuracy_se", 0.0) ** 2
    # The noise varies too, and its root would give equal models a spread. So one standard error more is taken out.
    variance = values[main].var() - noise * (1 + (2 / max(1, count - 1)) ** 0.5)
    return means | errors | {f"{main}_std": float(np.sqrt(np.maximum(variance, 0)))}


def _consensus_distance(weights: Tensor) -> float:
    """The root mean square of the models' distances from their mean."""
    squares = weights.new_zeros(len(weights), dtype=torch.float64)
    for part in weights.split(COORDINATES_AT_ONCE, dim=1):
        exact = part.to(torch.float64, copy=True)
        squares += exact.sub_(exact.mean(0)).square_().sum(1)
    return float(squares.mean().sqrt())
