"""A new kind of link needs only the abstract methods of `Channel`."""

import numpy as np
import pandas as pd
import pytest
from support import IDEAL, joined, scenario

from bridge.contract.report import SCHEMAS, table
from bridge.contract.steps import Send, Step
from bridge.contract.validation import checked_report
from bridge.support.errors import InputError
from ns3_scenarios.fleet import assemble
from ns3_scenarios.sources.channel import Channel
from ns3_scenarios.sources.closed_loop import ClosedLoop

SECONDS_EACH, PERIOD = 0.4, 5.0


class Queue(Channel):
    """Without positions. All devices share one line, on which each message goes to the sender's successor in turn."""

    has_positions = False

    def __init__(self, changes=None, first_round=1):
        settings = scenario(IDEAL | {"rounds": 23, "schedule.period": PERIOD} | (changes or {}))
        plan = settings.plan().model_copy(update={"first_round": first_round})
        super().__init__(settings, plan, assemble(settings, plan.rounds))
        self.due, self.arrivals, self.now, self.free_at = [], {}, 0.0, 0.0

    def linked(self, number):
        return ~np.eye(len(self.fleet), dtype=bool)

    def add(self, messages):
        assert (messages["sent_at"] >= self.now).all()
        self.due = sorted([*self.due, *zip(messages["sent_at"], messages["message"], strict=True)])

    def run_until(self, time, deliveries, departures):
        while self.quiet_until() < time:
            sent_at, message = self.due.pop(0)
            assert message not in self.arrivals
            self.arrivals[message] = self.free_at = max(sent_at, self.free_at) + SECONDS_EACH
        self.now = time
        return time, []

    def quiet_until(self):
        return self.due[0][0] if self.due else np.inf

    def tables(self, number, messages):
        arrived = np.array([self.arrivals[message] for message in messages["message"]])
        fates = {"arrived_at": arrived, "frames": "+", "outcome": "delivered", "addressed": True}
        fates["receiver"] = (messages["sender"] + 1) % len(self.fleet)
        return {name: table(SCHEMAS[name], messages | fates) for name in ("messages", "deliveries")}


def test_its_open_loop_makes_valid_reports_without_positions():
    channel = Queue()
    reports = [checked_report(report, channel.roster, channel.plan) for report in channel.reports()]
    assert [len(joined(reports, name)) for name in ("positions", "legs", "presence")] == [0, 0, 23 * 8]
    deliveries = joined(reports, "deliveries")
    assert deliveries["round"].unique().tolist() == list(range(1, 24))
    assert deliveries["arrived_at"].diff().min() == pytest.approx(SECONDS_EACH)


def test_a_resumed_run_finds_the_queue_as_it_was():
    crowded = {"devices": 20}
    whole, resumed = (list(Queue(crowded, first_round).reports()) for first_round in (1, 12))
    pd.testing.assert_frame_equal(joined(resumed, "deliveries"), joined(whole[11:], "deliveries"))


def test_it_closes_the_loop():
    loop = ClosedLoop(Queue({"learning.algorithm": "cached-dfl"}))
    sends = [Send(1_000_000 + sender, sender, -1, 100, 0.0, 1.0) for sender in (0, 1)]
    answers = [loop.step(Step(number=number, sends=sends if number == 0 else [])) for number in range(3)]
    assert answers[-1].report["deliveries"]["arrived_at"] == pytest.approx([1 + SECONDS_EACH, 1 + 2 * SECONDS_EACH])


def test_a_server_is_refused_unless_it_serves():
    with pytest.raises(InputError, match="cannot carry an algorithm with a server"):
        next(Queue({"learning.algorithm": "fedavg"}).reports())
