"""What a contact trace carries."""

import itertools

import numpy as np
import pandas as pd
import pytest
from support import joined, scenario

from bridge.contract.steps import Send, Step
from bridge.contract.validation import checked_report
from ns3_scenarios.sources.closed_loop import ClosedLoop
from ns3_scenarios.sources.contacts import ContactSource

COLUMNS = ["sender", "receiver", "start", "end", "rate (Mb/s)", "delivery_ratio"]
# A full frame has 125 bytes, and so takes a second at this rate.
SLOW = {"network.rate": 0.001, "transport.frame_bytes": 113, "schedule": {"period": 100.0, "lifetime": 10.0}}


def source(folder, rows, changes):
    pd.DataFrame(rows, columns=COLUMNS[: len(rows[0])]).to_csv(folder / "met.csv", index=False)
    settings = scenario({"network.contacts": folder / "met.csv"}, changes)
    return ContactSource(settings, settings.plan())


def played(channel, sends):
    """The first round's report of a closed loop, and all that it was told."""
    loop, told = ClosedLoop(channel), []
    sends = [Send(1_000_000 + place, *send[:3], 0.0, send[3]) for place, send in enumerate(sends)]
    for number in range(1000):
        answer = loop.step(Step(number=number, sends=sends * (number == 0), departures=True, partial=True))
        told += answer.progress.notifications + answer.progress.parts
        if answer.report:
            break
    return checked_report(answer.report, channel.roster, channel.plan), told


@pytest.mark.parametrize("seed", range(12))
def test_every_frame_has_the_fate_that_the_rows_of_the_file_give_it(tmp_path, seed):
    """So none arrives outside a contact, and none sooner than the rate and the sender's queue allow."""
    rng = np.random.default_rng(seed)
    one_way, rated, parity, repeats = bool(seed % 2), seed % 3 == 0, int(rng.integers(3)), int(rng.integers(2))
    rows = [
        (*rng.permutation(4)[:2].tolist(), start, start + round(rng.exponential(4), 1) + 0.1, rng.choice([1, 2]) / 1000)
        for start in [0, *rng.uniform(0, 110, 90).round(1), 120]
    ]
    changes = {"network.one_way": one_way, "transport": {"parity_frames": parity, "repeats": repeats}}
    channel = source(tmp_path, [row[: 4 + rated] for row in rows], SLOW | changes | {"learning.algorithm": "wafl"})
    sends = [
        (sender, int(rng.choice([-1, -1, (sender + 1) % 4])), int(rng.integers(16, 500)), time)
        for sender, time in zip(rng.integers(4, size=50).tolist(), np.sort(rng.uniform(0, 100, 50)), strict=True)
    ]
    report, told = played(channel, sends)

    def during(sender, receiver, start, end):
        pairs = [(sender, receiver)] + [(receiver, sender)] * (not one_way)
        return sorted(row[2:] for row in rows if row[:2] in pairs and row[2] <= end and start < row[3])

    def carries(sender, receiver, start, end, rate):
        for begins, ends, own in during(sender, receiver, start, end):
            if begins > start + 1e-9 or (rated and own < rate):
                return False
            start = max(start, ends)
        return start >= end

    free_at, expected, arrivals = [0.0] * 4, {}, {}
    for number, (sender, destination, size, sent_at) in enumerate(sends, 1_000_000):
        receivers = [each for each in range(4) if each != sender and destination in (-1, each)]
        now = max(sent_at, free_at[sender])
        rates = [row[2] for receiver in receivers for row in during(sender, receiver, now, now)]
        rate, frames = min(rates) if rated and rates else 0.001, channel.settings.transport.frames(size)
        ends = now + np.cumsum(frames) * 8 / (rate * 1e6)
        free_at[sender], distinct = ends[ends <= sent_at + 10].max(initial=now), len(frames) // (1 + repeats)
        for receiver in receivers:
            spans = itertools.pairwise([now, *ends])
            fates = "".join(
                "e" if b > sent_at + 10 else "w+"[bool(carries(sender, receiver, a, b, rate))] for a, b in spans
            )
            if "+" in fates or destination == receiver or during(sender, receiver, sent_at, sent_at):
                expected[number, receiver] = fates
            for count in range(len(fates), 0, -1):
                if len({place % distinct for place in range(count) if fates[place] == "+"}) >= distinct - parity:
                    arrivals[number, receiver] = ends[count - 1]

    deliveries = joined([report], "deliveries").set_index(["message", "receiver"])
    assert deliveries["frames"].to_dict() == expected
    assert deliveries["arrived_at"].dropna().to_dict() == pytest.approx(arrivals)
    assert 5 < len(arrivals) < len(expected)
    whole = {(each.message, each.receiver): each.time for each in told if hasattr(each, "acknowledged")}
    assert {key: time for key, time in whole.items() if key[1] is not None} == pytest.approx(arrivals)
    parts = {(each.message, each.receiver): each.frames for each in told if hasattr(each, "frames")}
    assert parts == {key: fates for key, fates in expected.items() if "+" in fates and key not in arrivals}


def test_a_delivery_ratio_loses_that_share_of_the_frames(tmp_path):
    changes = {"transport.frame_bytes": 64, "learning.algorithm": "wafl"}
    channel = source(tmp_path, [(0, 1, 0, 30, None, 0.7), (0, 2, 0, 30, None, None)], changes)
    lossy, clean = played(channel, [(0, -1, 64 * 4000, 1.0)])[0]["deliveries"]["frames"]
    assert (lossy.count("+") / 4000, clean) == (pytest.approx(0.7, abs=0.025), "+" * 4000)


def test_an_acknowledgement_needs_the_way_back(tmp_path):
    changes = {"network.one_way": True, "learning.algorithm": "wafl"}
    channel = source(tmp_path, [(0, 1, 0, 30), (1, 0, 2, 30)], changes)
    report, _ = played(channel, [(0, 1, 100, 1.0), (0, 1, 100, 3.0)])
    assert report["deliveries"]["outcome"].tolist() == ["delivered"] * 2
    assert np.isfinite(report["messages"]["acked_at"]).tolist() == [False, True]


def test_it_is_not_quiet_and_counts_as_busy_while_a_message_is_under_way(tmp_path):
    channel = source(tmp_path, [(0, 1, 0, 3), (1, 2, 0, 200)], SLOW | {"learning.algorithm": "wafl"})
    channel.add(
        {name: np.array([value]) for name, value in Send(1_000_000, 0, -1, 4 * 113, 0.0, 1.0)._asdict().items()}
    )
    found = []
    for time in (0.5, 2.0, 4.5, 6.0):
        channel.run_until(time, False, False)
        found.append((channel.quiet_until(), channel.busy_times().tolist()))
    assert found == [(1, [0, 0, 0]), (2, [1, 1, 0]), (4.5, [3.5, 2, 0]), (np.inf, [4, 2, 0])]


@pytest.mark.parametrize(("routing", "hops"), [("computed", {1: 1, 2: 2}), ("none", {1: 1})])
def test_a_server_reaches_those_to_whom_there_is_a_route(tmp_path, routing, hops):
    changes = {"learning.algorithm": "fedavg", "server.routing": routing, "rounds": 1, "schedule.stragglers": 0.0}
    channel = source(tmp_path, [(0, 1, 0, 9), (1, 2, 0, 9), (2, 3, 6, 9)], changes)
    (report,) = (checked_report(each, channel.roster, channel.plan) for each in channel.reports())
    arrived = joined([report], "deliveries").dropna(subset="arrived_at")
    down, up = arrived[arrived["sender"] == 0], arrived[arrived["receiver"] == 0]
    assert down.set_index("receiver")["hops"].to_dict() == up.set_index("sender")["hops"].to_dict() == hops
    seconds = sum(channel.settings.transport.frames(channel.plan.exchanges[0].bytes)) * 8 / 24e6
    assert ((arrived["arrived_at"] - arrived["sent_at"]) >= arrived["hops"] * seconds - 1e-9).all()
    assert down["arrived_at"].max() >= len(hops) * seconds - 1e-9


def test_idle_devices_can_be_absent_and_then_send_nothing(tmp_path):
    changes = {"network.idle_timeout": 5.0, "rounds": 20, "schedule.stragglers": 0.0}
    channel = source(tmp_path, [(0, 1, 0, 12), (1, 2, 81, 100)], changes)
    reports = [checked_report(each, channel.roster, channel.plan) for each in channel.reports()]
    present = joined(reports, "presence").groupby("device")["round"].agg(list).tolist()
    assert present == [[1, 2, 3], [1, 2, 3, 17, 18, 19, 20], [17, 18, 19, 20]]
    assert not joined(reports, "messages")["sent_at"].between(17, 81).any()
