"""A block depends on its scene alone, and its edges are as busy as its middle."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.validate.bench import crowd, play, scene, staged
from bridge.contract.transport import Transport
from ns3_scenarios.engines.simulation import simulate
from ns3_scenarios.radio.settings import Background, Radio
from ns3_scenarios.trajectory import Trajectory

BUSY = {"period": 0.2, "train_time": 0.0, "lifetime": 0.05}


@pytest.mark.parametrize(
    ("radio", "side"),
    [
        ({}, 500),
        ({"standard": "p", "rate": 27}, 500),
        ({"standard": "ac", "width": 80}, 350),
        ({"loss": "two-ray", "tx_power": -10}, 400),
        ({"loss": "range"}, 200),
    ],
)
def test_skipping_far_radios_changes_nothing(radio, side):
    mobility = {"area": [side, side], "speed": [20, 300]}
    settings = {"devices": 24, "radio": radio, "schedule": BUSY, "mobility": mobility, "background": {"senders": 2}}
    played = staged(settings, range(2, 4))
    near, everywhere = (simulate(played, -82.0, skip_far=skip) for skip in (True, False))
    assert near["deliveries"].num_rows > 10
    assert near == everywhere


def test_a_block_is_the_same_whatever_ran_before():
    settings = {
        "devices": 10,
        "radio": {"fading": "nakagami", "shadowing": 4},
        "schedule": BUSY,
        "background": {"senders": 1},
        "pcap": {"devices": [0], "rounds": [3]},
    }
    played = staged(settings, range(3, 5))
    first = simulate(played, -82.0)
    other = Radio(standard="ax", loss="ns3::JakesPropagationLossModel", attributes={"ns3::Txop::MinCws": 63})
    simulate(replace(crowd(other, 4), transport=Transport(repeats=1), background=Background(load=3)), -82.0)
    assert simulate(played, -82.0) == first
    assert simulate(replace(played, seed=1), -82.0)["deliveries"] != first["deliveries"]


@pytest.mark.parametrize("number", [1, 2])
def test_messages_of_the_next_and_last_block_interfere(number):
    played = scene([0, 40, 80], [(0, 0.997), (2, 1.003)], period=1.0, rounds=range(number, number + 1))
    played.messages["round"][1] = 2
    tables = play(played)
    assert tables["messages"]["round"].tolist() == [number]
    assert tables["deliveries"]["outcome"].tolist() == ["collision"]


def test_a_message_may_arrive_after_its_block():
    deliveries = play(scene([0, 5], [(0, 0.997)], period=1.0))["deliveries"]
    assert deliveries["arrived_at"].item() > 1


def test_blocks_hold_the_messages_around_their_edges():
    settings = {"devices": 30, "schedule": BUSY}
    whole, part = staged(settings, range(1, 6)).messages, staged(settings, range(3, 4)).messages
    around = (whole["sent_at"] >= 0.35) & (whole["sent_at"] < 0.65)
    assert part["message"].tolist() == whole["message"][around].tolist()
    assert set(part["round"]) == {2, 3, 4}


def test_compiled_positions_round_like_numpy_on_any_processor():
    played = crowd(Radio(), 12)
    deliveries = play(played, everyone=True)["deliveries"]
    paths = [Trajectory("", station.legs[:, :7]) for station in played.devices]
    for row in deliveries.itertuples():
        # ns-3's clock rounds to nanoseconds.
        time = played.start + round((row.sent_at - played.start) * 1e9) / 1e9
        x, y, z = paths[row.receiver].position(time) - paths[row.sender].position(time)
        assert row.distance == np.sqrt(x * x + y * y + z * z)
    assert len(deliveries) == 12 * 11
