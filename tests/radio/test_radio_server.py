"""Downloads and uploads in real ns-3, over one hop and several."""

import functools

import numpy as np
import pandas as pd
import pytest
from support import joined, learn, network, scenario

from hyperprism.storage import metrics
from ns3_scenarios.energy import EnergyMeter
from ns3_scenarios.sources.simulated import estimate

# Each device reaches its neighbours alone: the range is 51.5 m.
LINE = {
    "mobility.model": "static", "mobility.positions": [[40.0 * place, 0.0] for place in range(5)], "rounds": 4,
    "network.block_rounds": 2, "schedule.stragglers": 0, "learning.algorithm": "fedavg", "data.partition": "iid",
}  # fmt: skip
MOVING = {"devices": 10, "rounds": 4, "network.block_rounds": 2, "learning.algorithm": "scaffold"}
MESSAGE_BYTES = 31_416


@functools.cache
def line(routing):
    settings = scenario(LINE | {"server.routing": routing})
    return settings, *network(settings)


def transfers(reports):
    deliveries = joined(reports, "deliveries").merge(
        joined(reports, "messages")[["message", "exchange", "bytes_on_air"]]
    )
    deliveries["took"] = deliveries["arrived_at"] - deliveries["sent_at"]
    return deliveries.query("exchange == 0"), deliveries.query("exchange == 1")


@pytest.mark.parametrize("routing", ["computed", "olsr", "aodv"])
def test_the_far_end_of_a_line_takes_part_later_with_each_hop(routing):
    down, up = transfers(line(routing)[2])
    for rows, device in ((down, "receiver"), (up, "sender")):
        assert len(rows) == 16
        assert (rows["outcome"] == "delivered").all()
        assert (rows["hops"] == rows[device]).all()
        assert (rows.groupby(device)["took"].median().diff().dropna() > 0).all()
    # Each hop carries the whole message again.
    assert (up["bytes_on_air"] > up["hops"] * MESSAGE_BYTES).all()
    assert (up["bytes_on_air"] / up["hops"]).median() < 1.1 * MESSAGE_BYTES


def test_without_routing_only_the_neighbour_takes_part():
    down, up = transfers(line("none")[2])
    assert set(up["sender"]) == {1}
    assert down.groupby("receiver")["outcome"].agg(set).tolist() == [{"delivered"}, {"weak"}, {"weak"}, {"weak"}]


@pytest.mark.parametrize("routing", ["none", "computed", "olsr", "aodv"])
def test_bytes_on_air_fill_the_radios_sending_time(routing):
    """The PHY's own account of its time is independent of our count of bytes."""
    settings, roster, reports = line(routing)
    rows = pd.DataFrame(metrics.of_network(report, 5.0, EnergyMeter.of(settings, roster.devices)) for report in reports)
    assert rows["routing_bytes"].any() == (routing in ("olsr", "aodv"))
    assert rows["bytes_on_air"].sum() == joined(reports, "messages")["bytes_on_air"].sum() + rows["routing_bytes"].sum()
    payload_seconds, sending = rows["bytes_on_air"].sum() * 8 / 24e6, joined(reports, "radios")["tx_time"].sum()
    assert payload_seconds < sending
    # Without routing, unanswered questions make most frames short, and preambles a large share of the time.
    assert routing == "none" or sending < 1.15 * payload_seconds


@pytest.mark.parametrize("routing", ["computed", "olsr", "aodv"])
def test_a_relay_that_has_left_carries_nothing(routing, tmp_path):
    rows = [f"{time},{device},{40 * device},0" for device, end in enumerate((30, 9, 30)) for time in range(end + 1)]
    (tmp_path / "line.csv").write_text("\n".join(["time,id,x,y", *rows]))
    trace = {"mobility.model": "trace", "mobility.file": tmp_path / "line.csv", "server.routing": routing}
    down, _ = transfers(network(scenario(LINE | trace | {"mobility.positions": []}))[1])
    assert down.query("receiver == 2")["outcome"].tolist() == ["delivered"] * 2 + ["no-route"] * 2


@pytest.mark.parametrize("changes", [{}, {"radio.fading": "nakagami", "mobility.mean_on": 10, "mobility.mean_off": 3}])
def test_training_follows_a_whole_download_and_only_delivered_updates_are_used(changes):
    settings = scenario(MOVING | changes | {"mobility.area": 150})
    roster, reports = network(settings)
    (down, up), events = transfers(reports), joined(reports, "events")
    _, used = learn(settings, roster, reports)
    delivered = pd.concat([down, up]).dropna(subset="arrived_at")
    assert 10 < len(delivered) < 2 * len(down)
    merging = events.query("kind == 'merge' and exchange == 1")["round"]
    wanted = delivered[(delivered["exchange"] == 0) | delivered["round"].isin(merging)]
    assert set(zip(used["message"], used["receiver"], strict=True)) == set(
        zip(wanted["message"], wanted["receiver"], strict=True)
    )
    assert (delivered["arrived_at"] <= 5 * delivered["round"]).all()
    assert (delivered["frames"].str.strip("+") == "").all()
    trained = events.query("kind == 'prepare' and exchange == 1 and device > 0")
    trained = trained.merge(down, "left", left_on=["round", "device"], right_on=["round", "receiver"])
    slowdown = roster.devices["slowdown"].to_numpy()[trained["device"]]
    np.testing.assert_allclose(trained["time"], trained["arrived_at"] + 0.5 * slowdown)
    uploads = joined(reports, "messages").query("exchange == 1")
    delays = uploads["sent_at"] - uploads["created_at"]
    assert delays.between(0, 3 + 1e-8).all()
    assert delays.std() > 0.5


def test_all_transfers_end_at_the_deadline():
    settings = scenario(LINE | {"schedule.period": 0.12, "schedule.train_time": 0.08})
    reports = network(settings)[1]
    down, up = transfers(reports)
    assert {"delivered", "expired"} == set(down["outcome"]) == set(up["outcome"]) | {"delivered"}
    assert (pd.concat([down, up]).eval("heard_at - 0.12 * round").dropna() <= 0).all()
    assert "schedule.period" in estimate(settings, settings.plan()).warnings(settings)[0]


def test_overhearing_saves_repairs():
    far_first = LINE | {"mobility.positions": [[40.0 * place, 0.0] for place in (0, 4, 3, 2, 1)]}
    plain, overhearing = (
        transfers(network(scenario(far_first | {"server.overhear": on}))[1])[0] for on in (False, True)
    )
    assert (plain["outcome"] == "delivered").all()
    # The broadcast, and then 2, 3 and 4 hops.
    assert plain["bytes_on_air"].min() > 10 * MESSAGE_BYTES > overhearing["bytes_on_air"].max()


@pytest.mark.parametrize("routing", ["olsr", "aodv"])
def test_a_block_is_the_same_whatever_ran_before(routing):
    settings, _, first = line(routing)
    for before, after in zip(first, network(settings)[1], strict=True):
        assert all(rows.equals(after.tables[name]) for name, rows in before.tables.items())


@pytest.mark.parametrize(
    "changes",
    [{"radio.standard": name} for name in ("n", "ac", "ax")] + [{"radio.standard": "p", "background.senders": 2}],
)
def test_other_radios_carry_a_server_too(changes):
    _, reports = network(scenario(LINE | changes | {"rounds": 2, "pcap.devices": [1]}))
    assert (transfers(reports)[1]["outcome"] == "delivered").sum() == 8
    assert not joined(reports, "radios")["routing_bytes"].any()


def test_a_transfer_goes_on_from_where_a_broken_link_left_it(tmp_path):
    """The device is in range until 0.3 s, and from 2 s to 2.7 s. Neither contact is long enough for the whole model."""
    path = [(0, 10), (0.3, 10), (0.31, 200), (2, 200), (2.01, 10), (2.7, 10), (2.71, 200), (9, 200)]
    (trace := tmp_path / "away.csv").write_text(
        "id,time,x,y\n0,0,0,0\n0,9,0,0\n" + "".join(f"1,{t},{x},0\n" for t, x in path)
    )
    changes = {
        "mobility.file": trace,
        "learning.algorithm": "fedavg",
        "rounds": 1,
        "transport.message_bytes": 1_600_000,
    }
    down, _ = transfers(
        network(scenario(changes | {"server.routing": "none", "server.timeout": 0.05, "schedule.stragglers": 0}))[1]
    )
    assert 2.3 < down["arrived_at"].item() < 2.7
