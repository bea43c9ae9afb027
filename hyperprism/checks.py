"""What every algorithm must pass, ours and users' alike. The checks are short runs on ideal links, in this process."""

import io
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from bridge import plugins
from bridge.plan import HEADER_BYTES
from bridge.report import Report
from hyperprism.scenario import Scenario, resolve
from hyperprism.training import repeatable_torch
from learner.data import loading
from learner.planning import declared
from learner.rounds.learner import Learner
from learner.rounds.workload import Workload
from ns3_scenarios.ideal import IdealSource

SMALL = {
    "devices": 8, "rounds": 5, "network.kind": "ideal", "mobility.model": "static", "schedule.stragglers": 0.25,
    "data.dataset": "mnist-5k", "data.partition": "iid", "learning.batch_size": 8, "learning.local_steps": 2,
}  # fmt: skip


class Trial:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self._dataset, _ = loading.load(scenario.data)
        source = IdealSource(scenario.network_side(), scenario.plan())
        self._roster, self.reports = source.roster, list(source.reports())
        self.models = self.play(self.reports)

    def learner(self) -> Learner:
        scenario, schedule = self.scenario, self.scenario.schedule
        workload = Workload(scenario, self._dataset, self._roster)
        return Learner(scenario, workload, schedule.period, schedule.oldest, scenario.transport)

    def play(self, reports: list[Report], learner: Learner | None = None) -> Tensor:
        learner = learner or self.learner()
        for report in reports:
            learner.advance(report)
        return learner.models

    def silencing(self, devices: list[int]) -> list[Report]:
        """The reports, had nothing that these devices sent been heard."""

        def without(report: Report) -> Report:
            heard, sent = report.tables["deliveries"], report.tables["messages"]
            lost = [pc.is_in(rows["sender"], pa.array(devices, pa.int32())) for rows in (heard, sent)]
            acked = pc.if_else(lost[1], None, sent["acked_at"])
            sent = sent.set_column(sent.schema.get_field_index("acked_at"), "acked_at", acked)
            return Report(
                report.round, {**report.tables, "deliveries": heard.filter(pc.invert(lost[0])), "messages": sent}
            )

        return [without(report) for report in self.reports]


def finite(trial: Trial) -> str | None:
    return None if trial.models.isfinite().all() else "the models are not finite after a few rounds."


def same_seed(trial: Trial) -> str | None:
    if not _same(trial.play(trial.reports), trial.models):
        return "two runs differ. Draw random numbers from a generator that follows from settings.seed."
    return None


def resume(trial: Trial) -> str | None:
    learner = trial.learner()
    for report in trial.reports:
        torch.save(learner.save(), stream := io.BytesIO())
        learner = trial.learner()
        learner.restore(torch.load(io.BytesIO(stream.getvalue()), weights_only=True))
        learner.advance(report)
    return None if _same(learner.models, trial.models) else "a resumed run differs. Keep all that changes in `state`."


def empty_inbox(trial: Trial) -> str | None:
    alone = trial.play(trial.silencing(list(range(len(trial.models)))))
    return None if alone.isfinite().all() else "without messages the models are not finite. Is a count of 0 divided by?"


def only_delivered_messages(trial: Trial) -> str | None:
    """Whatever data a device has that nobody hears, the others must end with the same models."""
    changed = trial.learner()
    quiet = int(changed.server == 0)
    reports, others = trial.silencing([quiet]), torch.arange(len(trial.models)) != quiet
    changed.workload.samples[quiet] = np.concatenate(changed.workload.samples)
    if not _same(trial.play(reports)[others], trial.play(reports, changed)[others]):
        return "a device that nobody heard changed the others' models. Read only the rows in hand, and the inbox."
    return None


def declared_size(trial: Trial) -> str | None:
    """The bytes that the network is told of, against the values that are handed over, without compression."""
    learner, widths = trial.learner(), set()
    prepare = learner.algorithm.prepare

    def measured(state: Any, devices: Tensor, exchange: int, grad: Any) -> Tensor:
        messages, shapes = prepare(state, devices, exchange, grad), declared(trial.scenario).shapes()
        widths.add(messages.shape[1] - shapes[exchange % len(shapes)][1] + len(learner.workload.model.initial_buffers))
        return messages

    learner.algorithm.prepare = measured  # type: ignore[method-assign]
    trial.play(trial.reports[:2], learner)
    told = {each.bytes for each in trial.scenario.changed([("learning.compression", "none")]).plan().exchanges}
    real = {HEADER_BYTES + 4 * width for width in widths}
    return None if real == told else f"messages have {sorted(real)} bytes, and the network is told of {sorted(told)}."


CHECKS: list[Callable[[Trial], str | None]] = [
    finite, same_seed, resume, empty_inbox, only_delivered_messages, declared_size,
]  # fmt: skip


def examine(algorithm: str, changes: Iterable[tuple[str, Any]] = ()) -> dict[str, str | None]:
    """For each check, what is wrong, or None."""
    scenario = resolve("adhoc50", [*SMALL.items(), ("learning.algorithm", algorithm), *changes])
    with repeatable_torch(), plugins.blaming(scenario.learning.algorithm, scenario.learning.model):
        trial = Trial(scenario)
        return {check.__name__.replace("_", " "): check(trial) for check in CHECKS}


def _same(one: Tensor, other: Tensor) -> bool:
    return torch.allclose(one, other, rtol=0, atol=0, equal_nan=True)
