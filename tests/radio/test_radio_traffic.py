"""Frames, expiry, presence and background senders."""

import struct
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.validate.bench import MODEL_BYTES, crowd, frames_received, play, scene, staged
from bridge.contract.plan import Exchange
from bridge.contract.report import FATES
from bridge.contract.transport import Transport
from ns3_scenarios.engines.scene import Station
from ns3_scenarios.radio.airtime import airtime
from ns3_scenarios.radio.settings import Background, Radio
from ns3_scenarios.schedule.offered_load import offered_load
from ns3_scenarios.settings import NetworkSettings
from ns3_scenarios.trajectory import Trajectory


def during(x, *spans):
    return Station.of(Trajectory.through("", [0], [[x, 0]], np.array(spans, dtype=float)), 16.02)


def stamps(pcap):
    times, offset = [], 24
    while offset < len(pcap):
        seconds, microseconds, length = struct.unpack_from("=III", pcap, offset)
        times.append(seconds + microseconds / 1e6)
        offset += 16 + length
    return np.array(times)


@pytest.mark.parametrize(
    ("transport", "frames", "payload"),
    [
        (Transport(), 14, MODEL_BYTES),
        (Transport(frame_bytes=1000), 32, MODEL_BYTES),
        (Transport(frame_bytes=2284), 14, MODEL_BYTES),
        (Transport(repeats=2), 42, 3 * MODEL_BYTES),
        (Transport(parity_frames=3, repeats=1), 34, 2 * (MODEL_BYTES + 3 * 2250)),
    ],
)
def test_transport_changes_what_is_on_the_air(transport, frames, payload):
    tables = play(scene([0, 5], transport=transport), everyone=True)
    assert tables["deliveries"]["frames"].item() == "+" * frames
    assert tables["messages"]["bytes_on_air"].item() == payload + frames * (12 + 8 + 24 + 4)
    assert tables["radios"]["tx_time"][0] == pytest.approx(8 * payload / 24e6 + frames * 38e-6, abs=frames * 4e-6)


@pytest.mark.parametrize(("repeats", "parity"), [(0, 0), (1, 0), (0, 4), (1, 2)])
def test_a_message_is_whole_with_any_k_distinct_frames(repeats, parity):
    played = crowd(Radio(fading="nakagami"), 10)
    deliveries = play(replace(played, transport=Transport(repeats=repeats, parity_frames=parity)))["deliveries"]
    for row in deliveries.itertuples():
        copies = [row.frames[frame :: 14 + parity] for frame in range(14 + parity)]
        lost = [each[-1] for each in copies if "+" not in each]
        assert row.outcome == (FATES[lost[parity]] if len(lost) > parity else "delivered")
        assert np.isnan(row.arrived_at) == (len(lost) > parity)
    assert 0 < deliveries["arrived_at"].notna().mean() < 1


def test_a_message_arrives_with_its_kth_frame():
    plain, coded = (play(scene([0, 5], transport=Transport(parity_frames=n)))["deliveries"] for n in (0, 5))
    assert coded["arrived_at"].item() == plain["arrived_at"].item() < coded["heard_at"].item()


@pytest.mark.parametrize("standard", ["a", "g", "n", "p", "ac", "ax"])
def test_nothing_is_on_the_air_after_the_lifetime(standard):
    radio, sends = Radio(standard=standard), [(0, 0.0), (0, 0.0501), (0, 0.1002)]
    tables = play(scene([0, 5], sends, radio, message_bytes=10**6, lifetime=0.05, captures=[(1, 1)]), everyone=True)
    deliveries = tables["deliveries"]
    assert deliveries["frames"].str.fullmatch(r"\++e+").all()
    assert set(deliveries["outcome"]) == {"expired"}
    assert (deliveries["heard_at"] - deliveries["sent_at"]).between(0.05 - airtime(radio, 2262) - 5e-4, 0.05).all()
    assert len(stamps(tables["captures"]["pcap"].item())) == frames_received(deliveries).sum()


def test_a_small_message_fits_in_a_short_lifetime():
    deliveries = play(scene([0, 5], radio=Radio(rate=6), message_bytes=100, lifetime=0.001), everyone=True)[
        "deliveries"
    ]
    assert deliveries["outcome"].item() == "delivered"


def test_a_sender_that_leaves_neither_sends_nor_interferes():
    tables = play(scene([during(0, (0, 0.005)), 40, 80], [(0, 0.0), (2, 0.005)]))
    cut, whole = tables["deliveries"].query("receiver == 1").itertuples()
    assert (cut.outcome, cut.frames, whole.outcome) == ("off", "+" * 5 + "o" * 9, "delivered")
    assert tables["radios"].loc[0, ["tx_time", "rx_time", "idle_time"]].sum() == pytest.approx(0.005)


def test_a_receiver_hears_only_while_it_is_present():
    devices = [0, during(5, (0, 0.005)), during(6, (0.005, 9)), during(7, (5, 9))]
    tables = play(scene(devices, captures=[(1, 1), (1, 2), (1, 3)]))
    leaving, entering = tables["deliveries"].itertuples()
    assert (leaving.frames, leaving.addressed) == ("+" * 5 + "o" * 9, True)
    assert (entering.frames, entering.addressed) == ("o" * 6 + "+" * 8, False)
    assert [len(stamps(pcap)) for pcap in tables["captures"]["pcap"]] == [5, 8, 0]
    assert tables["captures"]["pcap"][0].startswith(tables["captures"]["pcap"][2])
    assert set(tables["links"]["sender"]) == {0, 2}


@pytest.mark.parametrize("standard", ["a", "ax"])
def test_heavy_churn(standard):
    settings = {
        "devices": 15,
        "radio": {"standard": standard},
        "schedule": {"period": 0.1, "train_time": 0.0, "lifetime": 0.05},
        "mobility": {"area": [50, 50], "mean_on": 0.1, "mean_off": 0.1},
    }
    played = staged(settings, range(1, 11))
    deliveries = play(played, everyone=True)["deliveries"]
    assert {"off", "delivered"} <= set(deliveries["outcome"])
    paths = [Trajectory("", station.legs, station.spans) for station in played.devices]
    for row in deliveries.dropna(subset="heard_at").itertuples():
        assert paths[row.sender].present(row.sent_at, row.heard_at)
        assert paths[row.receiver].present(row.heard_at)


def test_a_group_has_its_own_power():
    def group(x, **own):
        return {"mobility": {"model": "static", "positions": [[x, 0]]}, **own}

    tables = play(staged({"groups": {"loud": group(0, tx_power=33), "quiet": group(150)}}, range(1, 4)))
    assert set(tables["links"]["sender"]) == {0}
    assert set(tables["deliveries"][["sender", "outcome"]].itertuples(index=False)) == {(0, "delivered")}


@pytest.mark.parametrize(("load", "low", "high"), [(4, 3.75, 4.25), (100, 16.5, 17.5)])
def test_background_load_is_on_the_air_up_to_the_capacity(load, low, high):
    background = {"background": Background(load=load), "background_senders": [Station.fixed([5, 0], 16.02)]}
    tables = play(scene([0], [], period=4.0, lifetime=0.01, captures=[(1, 0)], **background))
    assert low < len(stamps(tables["captures"]["pcap"].item())) * 8000 / 4e6 < high
    assert tables["deliveries"].empty
    assert tables["radios"]["device"].tolist() == [0]


def test_the_advice_on_background_senders_helps():
    def run(**transport):
        settings = {"devices": 12, "background": {"senders": 3}, "transport": transport}
        checked = NetworkSettings.model_validate(settings)
        outcomes = play(staged(settings, range(1, 2)))["deliveries"].query("addressed")["outcome"]
        return (outcomes == "delivered").mean(), offered_load(checked, [Exchange(bytes=MODEL_BYTES)]).warnings(checked)

    (before, warned), (after, still_warned) = run(), run(parity_frames=7)
    assert "transport.parity_frames = 7" in warned[0]
    assert not still_warned
    assert after > before + 0.2
