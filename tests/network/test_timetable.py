import numpy as np
import pandas as pd
import pytest
from support import IDEAL, joined, network, scenario, timetable

ROUNDS = range(1, 41)


def tables(changes):
    times = timetable(scenario(IDEAL | {"devices": 20, "rounds": 40} | changes))
    return times, pd.DataFrame(times.events(ROUNDS)), pd.DataFrame(times.messages(ROUNDS))


def test_async_devices_tick_at_their_own_phase_and_pace():
    times, events, messages = tables({})
    slowdown = times.fleet.column("slowdown")
    assert sorted(slowdown) == [1] * 18 + [2] * 2
    ticks = events[events["kind"] == "merge"].set_index(["device", "cycle"])["time"]
    assert ticks.groupby("device").min().nunique() == 20
    for device, own in ticks.groupby("device"):
        np.testing.assert_allclose(np.diff(own), 5 * slowdown[device])
    tick, slow = (
        ticks[list(zip(messages["sender"], messages["cycle"], strict=True))].to_numpy(),
        slowdown[messages["sender"]],
    )
    np.testing.assert_allclose(messages["created_at"] - tick, 0.5 * slow)
    delay = (messages["sent_at"] - messages["created_at"]) / (5 * slow - 0.5 * slow - 0.5)
    np.testing.assert_allclose(np.quantile(delay, [0, 0.25, 0.5, 0.75, 1]), [0, 0.25, 0.5, 0.75, 1], atol=0.05)
    assert delay.between(0, 1).all()
    assert (messages["round"] == messages["sent_at"] // 5 + 1).all()


def test_in_rounds_all_merge_at_the_end_and_a_late_straggler_sends_nothing():
    times, events, messages = tables({"schedule.mode": "rounds", "schedule.straggler_slowdown": 12})
    merges = events[events["kind"] == "merge"]
    assert len(merges) == 20 * 40
    assert (merges["time"] == 5 * merges["round"]).all()
    assert (messages["sent_at"] + 0.5 <= 5 * messages["round"]).all()
    assert set(messages["sender"]) == set(np.flatnonzero(times.fleet.column("slowdown") == 1))


@pytest.mark.parametrize("mode", ["async", "rounds"])
@pytest.mark.parametrize("period", [0.7, 5.0])
def test_any_window_gives_the_same_rows(mode, period):
    changes = {"schedule.mode": mode, "schedule.period": period, "schedule.straggler_slowdown": 7.3}
    times, events, messages = tables(changes | {"schedule.train_time": 0})
    for whole, part in ((events, times.events), (messages, times.messages)):
        pieces = [pd.DataFrame(part(range(start, min(start + 3, 41)))) for start in range(1, 41, 3)]
        pd.testing.assert_frame_equal(pd.concat(pieces, ignore_index=True), whole, check_exact=True)
    assert messages["message"].is_unique
    assert events["time"].is_monotonic_increasing


def test_absent_devices_take_no_part():
    settings = scenario(IDEAL | {"devices": 30, "rounds": 60, "mobility.mean_on": 20, "mobility.mean_off": 10})
    paths, (_, reports) = timetable(settings).fleet.trajectories, network(settings)
    for name, device, time in [
        ("events", "device", "time"),
        ("messages", "sender", "sent_at"),
        ("deliveries", "receiver", "arrived_at"),
        ("positions", "device", "time"),
    ]:
        assert all(paths[who].present(own[time].to_numpy()).all() for who, own in joined(reports, name).groupby(device))
    assert len(joined(reports, "positions")) / (30 * 60) == pytest.approx(2 / 3, abs=0.06)


@pytest.mark.parametrize(("graph", "density"), [("random", 0.3), ("ring", 2 / 19), ("complete", 1)])
def test_ideal_graphs_are_symmetric_and_lossless(graph, density):
    changes = {"devices": 20, "rounds": 30, "network.graph": graph, "network.density": 0.3, "schedule.mode": "rounds"}
    _, reports = network(scenario(shared=IDEAL | changes))
    links, deliveries = (
        set(joined(reports, name)[["round", "sender", "receiver"]].itertuples(index=False, name=None))
        for name in ("links", "deliveries")
    )
    assert links == deliveries == {(number, receiver, sender) for number, sender, receiver in links}
    assert len(links) / (30 * 20 * 19) == pytest.approx(density, abs=0.02)
