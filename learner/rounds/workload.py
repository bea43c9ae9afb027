"""The learning problem: the model, each device's samples and optimiser, the attackers, and the test set."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bridge.contract.report import Report, Roster, arrays
from bridge.contract.rows import Rows
from bridge.support import seeds
from bridge.support.errors import InputError
from learner.data import owners
from learner.data.arrival import Arrivals
from learner.data.dataset import Dataset, rows_of
from learner.data.partition import Indices, Strips, like_training, partition
from learner.messaging.payloads import Key
from learner.models.building import build
from learner.models.gradient import Gradient, by_epoch, with_replacement
from learner.models.model import Options, Pulse
from learner.models.optimiser import Optimiser, PrivateOptimiser
from learner.models.saved import saved_models
from learner.models.task import Task
from learner.planning import declared
from learner.rounds.attack import Attackers
from learner.rounds.scoring import Scorer
from learner.settings import LearnerSettings
from learner.threads import Threads


def choose_backend(wanted: str) -> str:
    available = wanted != "cpu" and torch.cuda.is_available()
    if wanted == "cuda" and not available:
        raise InputError(
            f'learning.backend is "cuda", but torch {torch.__version__} finds no GPU. Check the driver and that this '
            'is a CUDA build of torch, or use "cpu" or "auto".'
        )
    return "cuda" if available else "cpu"


class Workload:
    def __init__(
        self,
        settings: Any,
        dataset: Dataset,
        roster: Roster,
        pulse: Pulse = lambda: None,
        dtype: torch.dtype = torch.float32,
        threads: Threads | None = None,
    ) -> None:
        """`settings` is the whole scenario, whose schedule says how long a training takes."""
        self._settings: LearnerSettings = settings
        learning, data, devices = settings.learning, settings.data, arrays(roster.devices)
        self.backend, self.notices, task = choose_backend(learning.backend), list[str](), Task(settings, dataset)
        self.task = task
        bfloat16 = learning.precision == "bfloat16"
        options = Options(
            settings.seed,
            task.loss,
            data.augment,
            dataset.integers,
            bfloat16,
            pulse,
            threads or Threads(),
            lazy=dataset.lazy,
        )
        made = partial(build, learning.model, dataset.train_images.shape[1:], dataset.classes, shared=learning.shared)
        self.model = made(options, self.backend, dtype)
        self._reseeded = partial(made, replace(options, seed=settings.seed + 1), self.backend, dtype)
        if bfloat16 and self.backend == "cpu" and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
            self.notices.append("This processor has no instructions for bfloat16, so float32 would be much faster.")
        self._period = roster.facts.period
        self.train_times = np.array([settings.train_time(group) for group in devices["group"]]) * devices["slowdown"]
        """The seconds of each device's training in a cycle."""
        self._strides = np.ones(len(self.train_times)) if settings.schedule.mode == "rounds" else devices["slowdown"]
        self._server = settings.server.device if declared(settings).served else None
        self.owners: list[str | None] = []
        strips = Strips()
        if "place" in (data.partition, data.arrival):
            strips = Strips.cut(data.regions, devices, roster.facts.settled.get("mobility.area", settings.area))
            self.notices += strips.notices()
        self.samples, local = self._split(dataset, roster, strips)
        """The samples that each device holds by now."""
        self.sizes = np.array([len(own) for own in self.samples])
        """How many each device has, or can come to have."""
        self.label_counts = np.zeros((len(self.samples), 0), int)
        if not dataset.regression:
            counts = [np.bincount(dataset.train_labels[own], minlength=dataset.classes) for own in self.samples]
            self.label_counts = np.array(counts)
        self.attackers = Attackers(settings, self.has_data, self._server)
        self.scored = self.has_data & ~self.attackers.mask
        """The devices whose models count in the results."""
        self.spent = np.zeros(len(self.samples), bool)
        """The devices whose batteries have run out. Their last models stay in the results."""
        labels = self.tensor(self.attackers.labels(dataset, self.samples))
        self._images, self._labels = (
            dataset.train_images if dataset.lazy else self.tensor(dataset.train_images),
            labels.to(dtype if dataset.regression else torch.long),
        )
        self.arrivals = None
        if data.arrival != "start":
            self.arrivals = Arrivals(self.samples, dataset, data, strips, roster.facts.period)
            self.samples = self.arrivals.held()
        self.notices += self.attackers.notices
        self.first_models = self._first_models()
        self.optimiser = (
            Optimiser(learning, len(self.samples), self.model.initial) if settings.needs_optimiser else None
        )
        self._private_optimiser = None
        if private := self.model.private_weights:
            self._private_optimiser = PrivateOptimiser(
                learning, len(self.samples), self.model.initial_buffers[-private:]
            )
        self.scorer = Scorer(settings, dataset, self.model, task, local, int(self.scored.sum()))

    @property
    def has_data(self) -> np.typing.NDArray[np.bool_]:
        return self.sizes > 0

    @cached_property
    def tensor_scales(self) -> Tensor:
        """All devices share them, since their mirror points are mixed."""
        distinct = self.first_models[: None if self.first_models.stride(0) else 1]
        return self.model.tensor_scales(distinct[:, : len(self.model.initial)])

    def tensor(self, values: np.typing.ArrayLike) -> Tensor:
        return torch.as_tensor(values, device=self.backend)

    def gradient(
        self,
        keys: Sequence[Key],
        began: Sequence[float],
        buffers: Tensor,
        pooled: bool = False,
        *,
        factor: float = 1.0,
        epochs: bool = False,
        losses: list[Tensor] | None = None,
    ) -> Gradient:
        """Batches follow from a row's key, so they do not depend on who else is in hand. `buffers` is updated.

        `factor` scales the learning rate of the private parameters.
        """
        draw = by_epoch if epochs or self._settings.federated.local_epochs else with_replacement
        seed, size = self._settings.seed, self._settings.learning.batch_size
        held = [self.samples[device][: 0 if self.attackers.idle[device] else None] for device, _, _ in keys]
        if pooled:
            held = [np.flatnonzero(np.bincount(np.concatenate(self.samples)))] * len(keys)
        batches = [
            draw(own, size, seeds.stream(seed, f"batch {exchange}" if exchange else "batch", device, cycle))
            for own, (device, cycle, exchange) in zip(held, keys, strict=True)
        ]
        scales = None
        if self._settings.learning.weighting == "samples" and not pooled:
            counts = [len(own) for own in self.samples if len(own)] or [1]
            scales = self.model.initial.new_tensor([[len(own) * len(counts) / sum(counts)] for own in held])
        numbered = list(map(enumerate, batches))
        clocks = ((time / self._period + 1e-9, self._strides[key[0]]) for key, time in zip(keys, began, strict=True))
        rounds = [(int(now), int(max(0, now - stride))) for now, stride in clocks]
        private = partial(self._private_optimiser.step_rows, factor) if self._private_optimiser else None
        return Gradient(
            self.model, self._images, self._labels, buffers, held, list(keys), numbered, rounds, scales, private, losses
        )

    def evaluate(self, row: Tensor, samples: Indices) -> dict[str, float]:
        """A whole model's mean loss and metrics on these training samples."""
        chosen = self.tensor(samples)
        return self.task.measure(self.model.predict(row, self._images, chosen), self._labels[chosen])

    def collect(self, present: Indices, positions: Rows) -> None:
        """A round has ended, and the devices that are present get the samples that arrived in it."""
        assert self.arrivals
        self.arrivals.collect(present, positions)
        self.samples = self.arrivals.held()

    def note_batteries(self, report: Report) -> None:
        radios = report["radios"]
        self.spent[radios["device"][radios["spent_at"] <= report.round * self._period]] = True

    def save(self) -> dict[str, Any]:
        """Only what is switched on."""
        saved: dict[str, Any] = {"optimiser": self.optimiser.state} if self.optimiser else {}
        saved |= {"private": self._private_optimiser.state} if self._private_optimiser else {}
        saved |= {"arrivals": self.arrivals.rounds.tolist()} if self.arrivals else {}
        saved |= {"spent": self.spent.tolist()} if self.spent.any() else {}
        return saved | ({"seen": self.attackers.seen} if self.attackers.omniscient else {})

    def restore(self, saved: dict[str, Any]) -> None:
        self.attackers.seen = saved.get("seen", {})
        self.spent[:] = saved.get("spent", False)
        if self.optimiser:
            self.optimiser.state = saved["optimiser"]
        if self._private_optimiser:
            self._private_optimiser.state = saved["private"]
        if self.arrivals:
            self.arrivals.rounds = np.array(saved["arrivals"])
            self.samples = self.arrivals.held()

    def _split(self, dataset: Dataset, roster: Roster, strips: Strips) -> tuple[list[Indices], list[Indices] | None]:
        """Each device's training samples and, if it is scored on its own, its test samples."""
        settings, (labels, test_labels) = self._settings, dataset.strata()
        by_owner = settings.data.partition == "owner"

        def owned(names: Any) -> list[Indices]:
            rows: dict[Any, Indices] = rows_of(names)
            return [rows.get(owner, np.empty(0, np.intp)) for owner in self.owners]

        if by_owner:
            assert dataset.train_owners is not None
            self.owners, notices = owners.match(np.unique(dataset.train_owners).tolist(), roster, settings.traced)
            samples, self.notices = owned(dataset.train_owners), self.notices + notices
        else:
            samples = partition(labels, arrays(roster.devices), settings.data, settings.seed, strips)
            if (held := sum(map(len, samples))) < len(labels):
                self.notices.append(
                    f"The devices hold {held:,} of the {len(labels):,} training samples, because the strips differ in "
                    "how many devices start there."
                )
        if not settings.scored_locally:
            return samples, None
        if by_owner and dataset.test_owners is not None:
            return samples, owned(dataset.test_owners)
        return samples, like_training(samples, labels, test_labels, settings.seed)

    def _first_models(self) -> Tensor:
        """Each device's weights and buffers. Where all share one row, it is not copied."""
        count, models = len(self.samples), torch.cat([self.model.initial, self.model.initial_buffers])[None]
        if file := self._settings.learning.weights:
            models = saved_models(Path(file), self.model, self._reseeded)
            if len(models) not in (1, count):
                self.notices.append(
                    f"{Path(file).name} holds {len(models)} models, so all {count} devices start from their mean."
                )
                models = models.mean(0, keepdim=True)
            elif len(models) > 1 and self._server is not None:
                shared = len(self.model.initial) + self.model.shared_buffers
                models[:, :shared] = models[self._server, :shared].clone()
                models = models if self.model.options.private else models[:1]
            if not models.isfinite().all():
                raise InputError(f"learning.weights: {Path(file).name} holds NaN or infinity.")
        return models.expand(count, -1)
