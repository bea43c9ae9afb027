"""LTE-V2X and NR-V2X: scheduling, reception, and what runs on them."""

from dataclasses import replace
from statistics import NormalDist
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import support
from support import joined, network, scenario

from benchmarks.validate import sidelink as published
from benchmarks.validate.bench import frames_received, scene
from bridge.contract.transport import Transport
from bridge.support.errors import InputError
from hyperprism.report import methods
from ns3_scenarios.bindings.records import from_cpp
from ns3_scenarios.engines import gossip, simulation
from ns3_scenarios.engines.calibration import threshold
from ns3_scenarios.engines.scene import Station
from ns3_scenarios.engines.survey import survey
from ns3_scenarios.radio import block_errors, transport_blocks
from ns3_scenarios.radio.link_budget import expected_range
from ns3_scenarios.radio.settings import Background, Radio
from ns3_scenarios.sources.simulated import SimulatedSource
from ns3_scenarios.trajectory import Trajectory

BOTH = ("lte-v2x", "nr-v2x")
LTE = {"radio.standard": "lte-v2x"}
AIRTIME = 13 / 14


def play(devices, sends=((0, 0.0),), frames=1, frame_bytes=None, scene_has=None, **radio):
    """Each message has so many frames, which by default fill the whole channel. All devices are addressed."""
    radio = Radio(**{"standard": "lte-v2x"} | radio)
    size, lifetime = frame_bytes or radio.mtu - 12, (frames + 1) * radio.reservation_period
    changes = {"transport": Transport(frame_bytes=size), "message_bytes": frames * size, "lifetime": lifetime}
    played = scene(devices, sends, radio, **changes | (scene_has or {}))
    played = replace(played, period=played.period + played.lifetime)
    air, _ = simulation.build(played, -np.inf)
    air.TraceSelections()
    tables = gossip.play(air, played) | simulation.network_tables(air, 1)
    selections = pd.DataFrame(from_cpp(air.selections))
    return SimpleNamespace(selections=selections, **{name: table.to_pandas() for name, table in tables.items()})


def one_after_another(count, gap):
    return [(device, device * gap) for device in range(count)]


def metres_to(dbm):
    """Where the default radio's signal has this power."""
    radio = Radio(standard="lte-v2x")
    return radio.model.distance(radio, radio.tx_power - dbm)


@pytest.mark.parametrize(("period", "lowest"), [(0.1, 5), (0.05, 10), (0.02, 25)])
def test_a_reservation_is_kept_for_its_counter(period, lowest):
    beacons = [(0, beacon * period) for beacon in range(2000)]
    run = play([0, 10], beacons, reservation_period=period, scene_has={"lifetime": period})
    uses = [row.first_use + turn * period for row in run.selections.itertuples() for turn in range(row.counter)]
    np.testing.assert_allclose(run.deliveries["arrived_at"] - AIRTIME / 1000, uses[:2000], atol=1e-8)
    counters = run.selections["counter"]
    assert lowest <= counters.min() < 1.2 * lowest
    assert 2.8 * lowest < counters.max() <= 3 * lowest


def test_the_keep_probability_lengthens_reservations_and_a_second_of_silence_ends_them():
    beacons = [(0, beacon / 10) for beacon in range(4000)]
    kept = play([0], beacons, reservation_period=0.1, keep_probability=0.8, scene_has={"lifetime": 0.1})
    assert len(kept.selections) == pytest.approx(4000 / 10 * (1 - 0.8), rel=0.25)
    assert [len(play([0], [(0, 0.0), (0, pause)]).selections) for pause in (0.9, 1.1)] == [1, 2]


def test_a_reservation_that_would_miss_a_deadline_is_given_up():
    sends = [(0, beacon * 0.137) for beacon in range(40)]
    run = play([0, 10], sends, reservation_period=0.1, scene_has={"lifetime": 0.02})
    assert (run.deliveries["arrived_at"] - run.deliveries["sent_at"] < 0.02).all()


@pytest.mark.parametrize("standard", BOTH)
def test_a_sensed_reservation_is_avoided(standard):
    def outcomes(selection):
        sends = one_after_another(12, 0.025)
        return set(play(range(12), sends, 20, standard=standard, resource_selection=selection).deliveries["outcome"])

    assert outcomes("sensing") == {"delivered"}
    assert outcomes("random") == {"delivered", "collision", "half-duplex"}


@pytest.mark.parametrize("standard", BOTH)
def test_the_threshold_rises_under_load(standard):
    """Of 20 slots, 4 must remain, which they do for the first 17 devices."""
    run = play(range(19), one_after_another(19, 0.021), 24, standard=standard)
    thresholds = run.selections.groupby("station")["rsrp_threshold"].first()
    assert set(thresholds[:17]) == {-110}
    powers = np.sort(run.deliveries.query("receiver == 18")["rx_power"])
    rsrp = powers - 10 * np.log10(12 * Radio(standard=standard).block(5).data_spread)
    assert -110 < rsrp[0] < thresholds[18] < rsrp[1] + 3
    assert (thresholds[18] + 110) % 3 == 0


def test_lte_takes_the_quietest_of_what_remains():
    """With the threshold out of reach, only the measured power can keep the devices apart."""
    run = play(range(12), one_after_another(12, 0.025), 20, rsrp_threshold=0)
    assert set(run.deliveries["outcome"]) == {"delivered"}


def test_nr_looks_again_before_it_first_uses_a_resource():
    sends = [(device, 3.0 * burst) for burst in range(20) for device in range(8)]
    runs = [play(range(8), sends, 2, standard=standard, retransmissions=1) for standard in BOTH]
    assert len(runs[0].selections) == len(sends) < len(runs[1].selections)
    lost = ["".join(run.deliveries["frames"]).count("c") for run in runs]
    assert lost[1] < lost[0]


@pytest.mark.parametrize(
    ("radio", "block", "slot"),
    [
        ({}, 749, 1),
        ({"mcs": 11, "width": 20, "reservation_period": 0.05}, 2124, 1),
        ({"standard": "nr-v2x", "reservation_period": 0.003}, 752, 1),
        ({"standard": "nr-v2x", "subcarrier_spacing": 30, "subchannel_size": 12, "mcs": 16}, 832, 0.5),
    ],
)
def test_a_lone_link_carries_one_block_in_each_period(radio, block, slot):
    period, run = radio.get("reservation_period", 0.02), play([0, 10], frames=1000, **radio)
    assert run.messages["bytes_on_air"].item() == 1000 * block
    assert run.radios["tx_time"][0] == run.radios["rx_time"][1] == pytest.approx(slot * AIRTIME, rel=1e-5)
    # The first block after a reselection comes half a period early on average.
    early = (len(run.selections) - 1) / 2
    assert (1000 - early) * block / run.deliveries["arrived_at"].item() == pytest.approx(block / period, rel=0.005)


def test_the_sizes_of_nr_blocks_are_those_of_the_standard():
    sizes = transport_blocks.NR_SMALL_BYTES
    assert (len(sizes), sum(sizes), list(sizes)) == (93, 13_089, sorted(set(sizes)))
    worked = [(1000, 0.5, 129), (3824, 0.5, 478), (3825, 0.5, 480), (5000, 0.2, 625), (20_000, 0.5, 2496)]
    assert [transport_blocks.nr_quantised(bits, rate) for bits, rate, _ in worked] == [size for *_, size in worked]


@pytest.mark.parametrize(("mcs", "nist"), [(5, -1.51), (7, 0.35), (10, 2.63), (11, 3.93), (14, 6.2), (16, 7.61)])
def test_block_errors_agree_with_nist_for_its_blocks(mcs, nist):
    """Its blocks have 12 symbols. These are the dB at which it loses half of them."""
    block = transport_blocks.lte_block(mcs, 52)._replace(elements=50 * 12 * 12)
    assert block_errors.offset(Radio(standard="lte-v2x"), block) == pytest.approx(nist, abs=0.6)


@pytest.mark.parametrize(
    "radio", [{}, {"mcs": 15}, {"retransmissions": 1}, {"standard": "nr-v2x", "mcs": 22, "retransmissions": 2}]
)
def test_half_of_all_blocks_get_through_at_the_range(radio):
    own = Radio(**{"standard": "lte-v2x"} | radio)
    metres = expected_range(own, own.tx_power, own.mtu - 12) * 10 ** (np.array([-1.5, 0, 1.5]) / 30)
    run = play([0, *metres], frames=400, **radio)
    np.testing.assert_allclose(frames_received(run.deliveries) / 400, [1, 0.5, 0], atol=0.08)
    assert set("".join(run.deliveries["frames"])) == {"+", "w"}
    assert run.messages["bytes_on_air"].item() == 400 * own.mtu * (1 + own.retransmissions)


def test_a_survey_of_a_fitted_channel_sends_blocks_that_fit():
    assert survey(Radio(standard="lte-v2x", reservation_period=0.1), np.array([100, 150])).delivery.tolist() == [1, 0]


def test_a_table_of_block_errors_is_followed():
    edge = threshold(Radio(standard="lte-v2x", bler=[[0, 1], [20, 0]]), 737)
    places = [0, *(metres_to(edge + more) for more in (-11, -5, 5, 20))]
    run = play(places, frames=2000, bler=[[0, 1], [16, 0.2]])
    np.testing.assert_allclose(frames_received(run.deliveries) / 2000, [0, 0.25, 0.75, 0.8], atol=0.03)


@pytest.mark.parametrize("loss", ["log-distance", "friis", "two-ray", "winner-b1"])
def test_the_table_of_path_losses_gives_the_powers_of_the_model(loss):
    """Every other receiver stands higher, where the table does not hold."""
    places = [Station.fixed([x, 0, n % 2], 0.0) for n, x in enumerate([0, *np.geomspace(2, 3000, 12)])]
    powers = play(places, loss=loss).deliveries.set_index("receiver")["rx_power"]
    for receiver, power in powers.items():
        for margin, outcome in ((0.002, "delivered"), (-0.002, "weak")):
            pair = [replace(places[0], tx_power=-70 - power + margin), places[receiver]]
            assert play(pair, loss=loss, sensitivity=-70).deliveries["outcome"].item() == outcome


def test_fading_for_each_frame_is_normal():
    deviations = np.array([-3.0, -2, -1, 0, 1, 2, 3])
    places = [0, *np.repeat([metres_to(-80 + 4 * each) for each in deviations], 10)]
    run = play(places, frames=2000, fading="log-normal", fading_sigma=4, coherence_time=0, sensitivity=-80)
    shares = frames_received(run.deliveries).to_numpy().reshape(-1, 10).mean(axis=1) / 2000
    expected = np.array([NormalDist().cdf(each) for each in deviations])
    assert (abs(shares - expected) < 4 * np.sqrt(expected * (1 - expected) / 20_000)).all()


def test_in_band_emission_lets_a_near_sender_drown_a_far_one_on_another_subchannel():
    def collisions(emission):
        radio = {"standard": "nr-v2x", "reservation_period": 0.001, "resource_selection": "random"}
        run = play([0, 2, 100], [(1, 0), (2, 0)], 3000, 64, in_band_emission=emission, **radio)
        return run.deliveries.query("sender == 2 and receiver == 0")["frames"].item().count("c") / 3000

    assert collisions(True) > 0.99
    assert collisions(False) == pytest.approx(1 / 5, abs=0.12)


def test_congestion_control_holds_a_device_to_its_share():
    def share(count, control):
        run = play(range(count), one_after_another(count, 0.021), 200, congestion_control=control)
        return run.radios["tx_time"].mean() / AIRTIME / 4, run.radios["busy_time"].mean() / 4

    assert share(12, False) == pytest.approx((0.05, 0.6), rel=0.05)
    assert share(4, True) == pytest.approx((0.05, 0.2), rel=0.05)
    assert share(12, True)[0] == pytest.approx(0.03, rel=0.15)


def test_background_beacons_take_their_share_and_are_avoided():
    beacons = {"background": Background(load=0.0152, frame_bytes=190)}
    beacons |= {"background_senders": [Station.fixed([x, 5], 16.0) for x in range(6)]}
    run = play([0, 10], [(0, 1.0 + 2 * n) for n in range(10)], 5, scene_has=beacons, in_band_emission=False)
    own, seconds = run.radios.iloc[0], 19 + 1 + 0.12
    assert own["busy_time"] - 50 / 1000 == pytest.approx(6 * 10 * seconds * 2 / 5 / 1000, rel=0.05)
    assert own["rx_time"] == pytest.approx(6 * 10 * seconds * AIRTIME / 1000, rel=0.05)
    assert frames_received(run.deliveries).sum() >= 48


def test_a_device_that_leaves_neither_sends_nor_receives():
    def until(x, end):
        return Station.of(Trajectory.through("", [0], [[x, 0]], np.array([[0, end]])), 16.02)

    run = play([until(0, 0.2), until(5, 0.1), until(10, 9)], frames=20)
    assert run.deliveries["frames"].tolist() == ["+" * 5 + "o" * 15, "+" * 10 + "o" * 10]


def test_a_whole_unicast_is_acknowledged_by_a_frame_of_its_destination():
    sends = scene([0], [(0, 0.0), (0, 2.0)]).messages | {"destination": np.array([1, 3])}
    spare = {"messages": sends, "transport": Transport(frame_bytes=737, parity_frames=5), "lifetime": 1.0, "period": 3}
    run = play([0, 10, 20, 5000], frames=10, scene_has=spare)
    assert run.deliveries[["receiver", "outcome"]].to_numpy().tolist() == [[1, "delivered"], [3, "weak"]]
    assert 0 < run.messages["acked_at"][0] - run.deliveries["arrived_at"][0] < 0.02
    assert np.isnan(run.messages["acked_at"][1])
    assert run.messages["bytes_on_air"].tolist() == [10 * 749 + 121, 15 * 749]


def test_the_published_highway_is_matched_with_sensing_and_not_without():
    setup = next(iter(published.SHARES))

    def gap(**radio):
        ours = published.curves(setup, range(1), **radio)["delivered"].to_numpy()
        return np.abs(ours - published.SHARES[setup]["delivered"]).mean()

    assert gap() < 0.03 < gap(resource_selection="random")


@pytest.mark.parametrize("method", ["dpsgd", "swarm-sgd"])
def test_no_result_depends_on_how_the_run_is_cut(method):
    """A battery that lasts makes the simulation pause after every round."""
    changes = LTE | {"learning.algorithm": method, "rounds": 12, "mobility.mean_off": 20, "background.senders": 1}
    whole = network(settings := scenario(changes))[1]
    others = {
        "shorter": network(scenario(changes | {"rounds": 5}))[1],
        "resumed": list(SimulatedSource(settings, settings.plan(11), workers=0).reports()),
        "paused": network(scenario(changes | {"energy.battery": 1e6}))[1],
    }
    assert len(others["paused"]) == 12
    for reports in others.values():
        for name in ("messages", "deliveries", "links", "radios"):
            same = whole[reports[0].round - 1 : reports[-1].round]
            one, other = (joined(each, name).drop(columns="battery", errors="ignore") for each in (same, reports))
            pd.testing.assert_frame_equal(one, other, check_exact=True, obj=name)


def test_a_spent_battery_ends_a_device():
    reports = network(scenario(LTE | {"energy.battery": 12}))[1]
    off = joined(reports, "radios").groupby("device")["spent_at"].max()
    assert off.between(13, 15).all()
    deliveries = joined(reports, "deliveries").dropna(subset="arrived_at")
    assert (deliveries["arrived_at"].to_numpy() < off[deliveries["sender"]].to_numpy()).all()
    assert len(deliveries) > 0


def test_a_model_is_learned_from_parts_and_the_methods_say_over_what(tmp_path):
    parts = {"transport.segments": 2, "learning.partial_merge": True, "mobility.area": 250, "rounds": 3}
    run = support.run(tmp_path, {"radio.standard": "nr-v2x", "learning.algorithm": "dpsgd"} | parts)
    assert set(run.deliveries["frames"].str.len()) == {22}
    used = run.deliveries.merge(run.merges, left_on=["message", "receiver"], right_on=["message", "device"])
    assert set(used["outcome"]) > {"delivered"}
    assert methods.write(run) == []
    assert "over NR-V2X mode 2 [@3gpp38214]" in (text := (run.folder / "methods.md").read_text())
    assert "802.11" not in text


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"radio.rate": 6}, "radio.rate has no effect here, because it needs an 802.11 radio.standard"),
        ({"radio.aifsn": 3}, "radio.aifsn has no effect"),
        ({"radio.attributes": {"ns3::WifiPhy::TxGain": 3}}, "radio.attributes.* has no effect"),
        ({"pcap.devices": [0]}, "pcap.devices has no effect"),
        ({"network.engine": "parked"}, "network.engine has no effect"),
        ({"network.block_rounds": 5}, "network.block_rounds has no effect"),
        ({"radio.subcarrier_spacing": 30}, 'needs radio.standard = "nr-v2x"'),
        ({"radio.standard": "p", "radio.mcs": 5}, 'radio.mcs has no effect.* "lte-v2x" or "nr-v2x"'),
        ({"learning.algorithm": "fedavg"}, "with a server needs IP over 802.11"),
        ({"radio.band": 2.4}, "LTE-V2X has only 5.9 GHz"),
        ({"radio.mcs": 18}, "radio.mcs is 18, but LTE-V2X allows at most 17"),
        ({"radio.subchannels": 6}, "allows at most 5"),
        ({"radio.retransmissions": 2}, "allows at most 1"),
        ({"radio.reservation_period": 0.01}, "has only 0.02, 0.05"),
        ({"radio.mcs": 0, "radio.subchannels": 1}, "has only 26 bytes"),
        ({"radio.bler": [[0, 0.1], [5, 0.2]]}, "rates that never rise"),
        ({"transport.frame_bytes": 738}, "holds at most 737"),
        ({"background": {"senders": 1, "frame_bytes": 1000}}, "a transport block holds at most 749"),
        ({"background": {"senders": 1, "load": 1}}, "carries at most 0.076 Mb/s"),
    ],
)
def test_what_the_sidelink_lacks_is_refused_by_name(changes, message):
    with pytest.raises(InputError, match=message):
        scenario(LTE | changes)
