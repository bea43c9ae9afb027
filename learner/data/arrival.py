"""Samples that reach their devices during the run. Those of a round can be used from its end on."""

import numpy as np

from bridge.contract.rows import Rows
from bridge.support.errors import InputError
from learner.data.dataset import Dataset
from learner.data.partition import Indices, Strips, region_of
from learner.settings import Data


class Arrivals:
    """Each device has a queue of samples for each strip of the area, and holds the front of each queue."""

    def __init__(self, samples: list[Indices], dataset: Dataset, data: Data, where: Strips, period: float) -> None:
        self._period, self._rate = period, data.rate
        self._times = dataset.times if data.arrival == "time" else None
        self._axis, self._borders = where if data.arrival == "place" else Strips()
        strips = len(self._borders) + 1
        if self._times is not None:
            samples = [own[np.argsort(self._times[own], kind="stable")] for own in samples]
        region = region_of(dataset.strata()[0], strips)
        self._queues = [[own[region[own] == strip] for strip in range(strips)] for own in samples]
        self.rounds = np.zeros((len(samples), strips), np.int64)
        """For how many rounds each device has collected in each strip. It is all that changes."""

    def collect(self, present: Indices, positions: Rows) -> None:
        """A round has ended, with these devices present."""
        if self._times is not None:
            self.rounds += 1
        elif not len(self._borders):
            self.rounds[present] += 1
        elif len(places := positions[self._axis]) == len(present):
            self.rounds[present, self._borders.searchsorted(places)] += 1
        else:
            raise InputError('data.arrival = "place" needs the positions of the devices, and this network has none.')

    def held(self) -> list[Indices]:
        return [
            np.concatenate([self._front(queue, count * self._period) for queue, count in zip(*own, strict=True)])
            for own in zip(self._queues, self.rounds.tolist(), strict=True)
        ]

    def _front(self, queue: Indices, seconds: float) -> Indices:
        if self._times is None:
            return queue[: int(round(self._rate * seconds, 6))]
        return queue[: self._times[queue].searchsorted(seconds, side="right")]
