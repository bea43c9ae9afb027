"""What every algorithm must pass, ours and users' alike. The checks are short runs, by default on ideal links."""

import contextlib
import io
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from bridge.contract.plan import HEADER_BYTES
from bridge.contract.report import Report, Roster
from bridge.support import plugins, seeds
from bridge.zeromq.client import Client
from hyperprism.config.resolved import Scenario
from hyperprism.config.trees import flatten
from hyperprism.diagnostics import protocol_checks
from hyperprism.diagnostics.protocol_checks import same
from hyperprism.runs.network_process import network_process
from hyperprism.runs.training import repeatable_torch
from hyperprism.scenario import resolve
from learner.data import loading
from learner.planning import declared
from learner.registry import METHODS
from learner.rounds.learner import Learner
from learner.rounds.workload import Workload
from ns3_scenarios.runtime.job import NetworkJob
from ns3_scenarios.sources.ideal import IdealSource

SMALL = {
    "rounds": 5, "data.dataset": "mnist-5k", "data.partition": "iid",
    "learning.batch_size": 8, "learning.local_steps": 2,
}  # fmt: skip
# These are not applied to a replay, which takes its network settings from the recording.
SMALL_NETWORK = {"devices": 8, "network.kind": "ideal", "mobility.model": "static", "schedule.stragglers": 0.25}


class ShortRun:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self._dataset, _ = loading.load(scenario.data, scenario.learning)
        source = _from_network if scenario.network.source.has_frames else _on_ideal_links
        self._roster, self.reports = source(scenario)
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
        """The reports as they would be if every message from these devices had been lost."""

        def without(report: Report) -> Report:
            heard, sent = report.tables["deliveries"], report.tables["messages"]
            lost = [pc.is_in(rows["sender"], pa.array(devices, pa.int32())) for rows in (heard, sent)]
            sent = _replaced(sent, acked_at=pc.if_else(lost[1], None, sent["acked_at"]))
            return Report(
                report.round, {**report.tables, "deliveries": heard.filter(pc.invert(lost[0])), "messages": sent}
            )

        return [without(report) for report in self.reports]


def _on_ideal_links(scenario: Scenario) -> tuple[Roster, list[Report]]:
    """Ideal links have no distance or power, so each delivery gets those of the default radio at 1 to 50 m."""
    source, reports = IdealSource(scenario.network_side(), scenario.plan()), []
    for report in source.reports():
        heard = report.tables["deliveries"]
        distance = seeds.stream(scenario.seed, "distance", report.round).uniform(1, 50, heard.num_rows)
        heard = _replaced(heard, distance=pa.array(distance), rx_power=pa.array(-30.7 - 30 * np.log10(distance)))
        reports.append(Report(report.round, {**report.tables, "deliveries": heard}))
    return source.roster, reports


def _from_network(scenario: Scenario) -> tuple[Roster, list[Report]]:
    job = NetworkJob(settings=scenario.network_side(), workers=1, cache=True)
    with network_process(job) as link, contextlib.closing(Client(link, scenario.plan())) as client:
        roster = client.roster()
        return roster, list(client.reports(roster.facts.rounds))


def _replaced(rows: pa.Table, **columns: pa.Array) -> pa.Table:
    return pa.table([columns.get(name, rows[name]) for name in rows.column_names], schema=rows.schema)


def finite(run: ShortRun) -> str | None:
    return None if run.models.isfinite().all() else "the models are not finite after a few rounds."


def same_seed(run: ShortRun) -> str | None:
    if not same(run.play(run.reports), run.models):
        return "two runs differ. Draw random numbers from a generator that follows from settings.seed."
    return None


def resume(run: ShortRun) -> str | None:
    learner = run.learner()
    for report in run.reports:
        torch.save(learner.save(), stream := io.BytesIO())
        learner = run.learner()
        learner.restore(torch.load(io.BytesIO(stream.getvalue()), weights_only=True))
        learner.advance(report)
    return None if same(learner.models, run.models) else "a resumed run differs. Keep all that changes in `state`."


def empty_inbox(run: ShortRun) -> str | None:
    alone = run.play(run.silencing(list(range(len(run.models)))))
    return None if alone.isfinite().all() else "without messages the models are not finite. Is a count of 0 divided by?"


def only_delivered_messages(run: ShortRun) -> str | None:
    """Changing the data of a device whose messages are all lost must not change any other device's model."""
    changed = run.learner()
    quiet = int(changed.server == 0)
    reports, others = run.silencing([quiet]), torch.arange(len(run.models)) != quiet
    changed.workload.samples[quiet] = np.concatenate(changed.workload.samples)
    if not same(run.play(reports)[others], run.play(reports, changed)[others]):
        return "a device that nobody heard changed the others' models. Read only the rows in hand, and the inbox."
    return None


def declared_size(run: ShortRun) -> str | None:
    """The size that the network is told must equal that of the uncompressed values which `prepare` returns."""
    learner, widths = run.learner(), set()
    prepare = learner.algorithm.prepare

    def measured(state: Any, devices: Tensor, exchange: int, grad: Any) -> Tensor:
        messages, shapes = prepare(state, devices, exchange, grad), declared(run.scenario).shapes()
        widths.add(messages.shape[1] - shapes[exchange % len(shapes)][1] + learner.workload.model.shared_buffers)
        return messages

    learner.algorithm.prepare = measured  # type: ignore[method-assign]
    run.play(run.reports[:2], learner)
    told = {each.bytes for each in run.scenario.changed([("learning.compression", "none")]).plan().exchanges}
    real = {HEADER_BYTES + 4 * width for width in widths}
    return None if real == told else f"messages have {sorted(real)} bytes, and the network is told of {sorted(told)}."


CHECKS: list[Callable[[ShortRun], str | None]] = [
    finite, same_seed, resume, empty_inbox, only_delivered_messages, declared_size,
]  # fmt: skip


def examine(algorithm: str, changes: Iterable[tuple[str, Any]] = ()) -> dict[str, str | None]:
    """Run every check, and return by name what is wrong, or None if it passed."""
    changes = list(changes)
    network = {} if "network.recording" in flatten(dict(changes)) else SMALL_NETWORK
    if algorithm in METHODS and METHODS[algorithm].needs_units:
        network = network | {"groups": {"cars": {"count": 4}, "units": {"count": 2, "roadside": True}}}
    scenario = resolve("adhoc50", [("learning.algorithm", algorithm), *changes], SMALL | network)
    with repeatable_torch(), plugins.blaming(*scenario.plugins()):
        if scenario.plan().closed_loop:
            return protocol_checks.examine(scenario)
        run = ShortRun(scenario)
        return {check.__name__.replace("_", " "): check(run) for check in CHECKS}
