"""Tiny learning problems, taken through the learner in this process."""

import io

import numpy as np
import torch
from support import IDEAL, network, scenario

from learner.data import loading
from learner.rounds.learner import Learner
from learner.rounds.workload import Workload

SLOPES = np.array([2.0, -1.0, 0.5])


def linear(folder, owners=4, each=20, noise=0.3, **more):
    """Settings for a regression in which every owner's inputs have another mean."""
    rng, owner = np.random.default_rng(0), np.repeat(np.arange(owners), each)
    x = rng.normal(size=(len(owner), 3)) + 0.3 * rng.normal(size=(owners, 3))[owner]
    y = x @ SLOPES + 1 + noise * rng.normal(size=len(x))
    arrays = {"x_train": x, "y_train": y, "x_test": x[::3], "y_test": y[::3], "owner_train": owner}
    np.savez(folder / "linear.npz", **arrays | {"owner_test": owner[::3]} | more)
    return {
        "data.dataset": str(folder / "linear.npz"), "data.partition": "owner", "devices": owners,
        "learning.loss": "mse", "learning.model": "linear", "learning.algorithm": "dpsgd",
        "learning.learning_rate": 0.05, "schedule.stragglers": 0,
    }  # fmt: skip


def blobs(folder):
    """Settings for three classes that a straight line tells apart."""
    rng, labels = np.random.default_rng(0), np.arange(360) % 3
    x = 3 * np.eye(3, 4)[labels] + rng.normal(size=(360, 4))
    np.savez(folder / "blobs.npz", x_train=x[:300], y_train=labels[:300], x_test=x[300:], y_test=labels[300:])
    return {
        "data.dataset": str(folder / "blobs.npz"), "data.partition": "iid", "devices": 10, "network.density": 1.0,
        "learning.algorithm": "dpsgd", "learning.learning_rate": 0.2, "schedule.stragglers": 0,
    }  # fmt: skip


class Problem:
    def __init__(self, changes, **own):
        self.settings = scenario(own, IDEAL | changes)
        self.dataset, self.notices = loading.load(self.settings.data, self.settings.learning)
        self.roster, self.reports = network(self.settings)

    def learner(self):
        settings, schedule = self.settings, self.settings.schedule
        workload = Workload(settings, self.dataset, self.roster, dtype=torch.float64)
        return Learner(settings, workload, schedule.period, schedule.oldest, settings.transport)

    def solve(self, resuming=False):
        """The learner after all rounds. With `resuming`, each round is done by a new one from a checkpoint."""
        learner = self.learner()
        for report in self.reports:
            if resuming:
                torch.save(learner.save(), stream := io.BytesIO())
                learner = self.learner()
                learner.restore(torch.load(io.BytesIO(stream.getvalue()), weights_only=True))
            self.used = learner.advance(report)
        return learner
