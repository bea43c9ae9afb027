"""A closed loop in this process."""

from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import torch
from support import channel, digits, joined, scenario

from bridge.support import plugins
from learner.rounds.closed_loop import ProtocolLearner
from learner.rounds.workload import Workload
from ns3_scenarios.sources.closed_loop import ClosedLoop

SAMPLES = Path(__file__).with_name("sample_protocols.py")
TIMETABLED = f"{Path(__file__).parents[2] / 'benchmarks/speed/protocols.py'}:Timetabled"
BUSY = {
    "learning.algorithm": f"{SAMPLES}:Restless", "mobility.area": 90, "mobility.speed": [5, 30], "rounds": 5,
    "schedule": {"period": 0.2, "train_time": 0.03, "lifetime": 0.02, "reaction": 0.002}, "learning.learning_rate": 0.0,
}  # fmt: skip
TABLES = ("messages", "deliveries", "radios", "links", "link_changes", "legs", "positions")


def network(settings):
    source = channel(settings)
    return source.roster, ClosedLoop(source)


def play(changes, between=lambda ask, step: ask(step), dtype=torch.float32):
    settings = scenario(shared=changes)
    roster, loop = network(settings)
    learner = ProtocolLearner(settings, Workload(settings, digits(), roster, dtype=dtype), roster)
    reports, uses, models, columns = [], [], [], []
    with plugins.blaming(settings.learning.algorithm):
        for report in learner.reports(lambda step: between(loop.step, step), 0, settings.rounds, None):
            reports.append(report)
            uses.append(pd.DataFrame(learner.advance(report)))
            models.append(learner.models)
            columns.append(list(learner.metrics()))
    tables = {name: joined(reports, name) for name in TABLES}
    memories = [device.state.memory for device in learner.devices]
    return SimpleNamespace(
        **tables, uses=pd.concat(uses), models=models, columns=columns, memories=memories, learner=learner
    )


def same(one, other):
    for name in (*TABLES, "uses"):
        pd.testing.assert_frame_equal(getattr(one, name), getattr(other, name), check_exact=True, obj=name)
    assert torch.equal(torch.stack(one.models), torch.stack(other.models))


def scripted(changes=None, **handlers):
    """Three devices in a row 10 m apart, which tick together."""
    row = {"mobility.model": "static", "mobility.positions": [[0, 0], [10, 0], [20, 0]], "schedule.stragglers": 0.0}
    script = {"learning.algorithm": f"{SAMPLES}:Scripted", "plugin": handlers, "schedule.mode": "rounds", "rounds": 2}
    return play(row | script | (changes or {}))
