"""The receiver's settings, the channels of vehicular papers, and users' own losses and ns-3 code."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from shapely import box
from support import scenario

from benchmarks.validate import coherence, highway, references
from benchmarks.validate.bench import play, scene
from benchmarks.validate.published import DELIVERY_RATIOS, Setup
from benchmarks.validate.ranges import measured_range
from bridge.support.errors import InputError
from ns3_scenarios.buildings.placement import corners_of
from ns3_scenarios.engines.calibration import threshold
from ns3_scenarios.engines.scene import Station
from ns3_scenarios.radio import loss_table
from ns3_scenarios.radio.link_budget import expected_range
from ns3_scenarios.radio.settings import Radio
from ns3_scenarios.trajectory import Trajectory

EXAMPLES = Path(__file__).parents[2] / "examples"
GIGAHERTZ = 5.86


def loss_at(metres, height=0.0, **radio):
    """From device 0 to one at each distance."""
    buildings = radio.pop("houses", None)
    devices = [Station.fixed([x, 0.0, height], 0.0) for x in (0, *metres)]
    played = scene(devices, radio=Radio(standard="p", **radio), message_bytes=100, buildings=buildings)
    return -play(played, everyone=True)["links"].query("sender == 0")["rx_power"].to_numpy()


@pytest.mark.parametrize(
    ("radio", "dbm"),
    [
        ({"standard": "p"}, -92),
        ({"standard": "p", "sensitivity": -85}, -85),
        # A preamble needs 4 dB over the noise, which is -103.98 dBm on 10 MHz plus the noise figure.
        ({"standard": "p", "rate": 3, "sensitivity": -100, "noise_figure": 10}, -89.98),
        ({"sensitivity": -70}, -70),
    ],
)
def test_the_weakest_signal_that_is_received(radio, dbm):
    radio = Radio(**radio)
    assert threshold(radio, 2250) == pytest.approx(dbm, abs=0.04)
    far = expected_range(radio, radio.tx_power)
    assert far == pytest.approx(references.log_distance_range(16.02 - dbm, radio.hertz, 3), rel=0.002)


def test_the_nist_model_asks_for_more_signal():
    default = Radio(rate=54)
    far = expected_range(default, 16.02)
    assert measured_range(Radio(rate=54, error_model="nist"), 0.8 * far) < 0.85 * measured_range(default, far)


@pytest.mark.parametrize(("standard", "sensing"), [("a", {"carrier_sense": -88}), ("p", {"sensitivity": -88})])
def test_the_channel_is_busy_from_the_sensing_threshold_on_any_width(standard, sensing):
    radio = Radio(standard=standard, loss=[[1, 87.9], [2, 88.1]], **sensing)
    devices = [Station.fixed([x, 0.0], 0.0) for x in (0, 1, 2)]
    radios = play(scene(devices, radio=radio, message_bytes=2250))["radios"]
    # It takes 4 microseconds to notice a signal.
    sent = radios["tx_time"][0]
    assert radios["busy_time"].tolist() == pytest.approx([sent, sent - 4e-6, 0], abs=1e-9)


@pytest.mark.parametrize(("radio", "wait"), [({"standard": "p"}, 32 + 6 * 13), ({"standard": "p", "aifsn": 2}, 58)])
def test_a_lone_frame_waits_one_aifs(radio, wait):
    tables = play(scene([0, 3], radio=Radio(**radio), message_bytes=100))
    assert 1e6 * (tables["deliveries"]["arrived_at"][0] - tables["radios"]["tx_time"][0]) == pytest.approx(
        wait, abs=0.02
    )


def test_winner_b1():
    metres = np.array([1, 10, 70, 100, 500])
    decades, band = np.log10(metres.clip(3)), np.log10(GIGAHERTZ)
    near, far = 22.7 * decades + 27 + 20 * band, 40 * decades + 7.56 + 2.7 * band
    floor = 20 * decades + 46.4 + 20 * np.log10(GIGAHERTZ / 5)
    # 3GPP takes a metre off each antenna, which leaves half a metre.
    as_3gpp = np.maximum(np.where(metres < 19.5, near, far - 34.6 * np.log10(0.5)), floor)
    assert loss_at(metres, loss="winner-b1") == pytest.approx(as_3gpp)
    as_sepulcre = np.maximum(np.where(metres < 78, near, far), floor)
    assert loss_at(metres, loss="winner-b1", clutter_height=0.5) == pytest.approx(as_sepulcre)
    assert loss_at([900], 1, loss="winner-b1") == pytest.approx(loss_at([900], loss="winner-b1") - 34.6 * np.log10(3))
    assert expected_range(Radio(standard="p", loss="winner-b1"), 23) == pytest.approx(237, abs=1)


def test_two_rays_interfere():
    metres, wavelength = np.array([5, 30, 88, 170, 3000]), 0.299792458 / GIGAHERTZ
    reflected = np.hypot(metres, 3)
    sine, root = 3 / reflected, np.sqrt(1.02 - (metres / reflected) ** 2)
    field = 1 + (sine - root) / (sine + root) * np.exp(2j * np.pi * (metres - reflected) / wavelength)
    expected = 20 * np.log10(4 * np.pi * metres / wavelength / np.abs(field))
    assert loss_at(metres, loss="two-ray-interference") == pytest.approx(expected)
    assert expected[2] > expected[3]


@pytest.mark.parametrize(
    ("name", "line_of_sight", "chance"),
    [
        ("3gpp-v2v-urban", 38.77 + 16.7 * 2 + 18.2 * np.log10(GIGAHERTZ), 1.05 * np.exp(-1.14)),
        ("3gpp-v2v-highway", 32.4 + 20 * 2 + 20 * np.log10(GIGAHERTZ), 0.021013 - 0.2 + 1.0193),
    ],
)
def test_3gpp_models_at_100_metres(name, line_of_sight, chance):
    def across(height=0.0, buildings=None):
        devices = [Station.fixed([x, 0.0, height], 0.0) for x in (0, 100) for _ in range(45)]
        links = play(scene(devices, (), Radio(standard="p", loss=name), buildings=buildings), everyone=True)["links"]
        return -links.query("sender < 45 <= receiver")["rx_power"].to_numpy()

    def fits(values, mean, deviation):
        return stats.kstest(values, stats.norm(mean, deviation).cdf).pvalue > 0.001

    above_cars = across(height=1.0)
    assert fits(above_cars, line_of_sight, 3)
    assert fits(across(buildings=corners_of([box(40, -5, 60, 5)])), 96.85 + 18.9 * np.log10(GIGAHERTZ), 4)
    # An antenna on the usual car is as high as the blocker, which then takes 5 dB, and 9 from a lower one.
    for height, mean, deviation in ((0.0, 5, 4), (-0.1, 9, 4.5)):
        blockage, drawn = across(height) - above_cars, stats.norm(mean, deviation)
        assert (blockage == 0).mean() == pytest.approx(chance + (1 - chance) * drawn.cdf(0), abs=0.035)
        assert blockage[blockage > 0].mean() == pytest.approx(drawn.expect(lb=0, conditional=True), abs=0.8)


def driving(x, speed):
    return Station.of(Trajectory.through("", [0.0, 1000.0], [[x, 0.0], [x + 1000 * speed, 0.0]]), 16.02)


def test_a_pair_on_a_highway_keeps_its_state_and_its_shadowing_lasts_25_metres():
    def losses(antenna):
        devices = [driving(x, 12.5) for x in (0, 300) for _ in range(25)]
        played = scene(
            devices,
            (),
            Radio(standard="p", loss="3gpp-v2v-highway", antenna_height=antenna),
            rounds=range(1, 9),
            period=0.5,
        )
        links = play(played, everyone=True)["links"].query("sender < 25 <= receiver")
        return -links.pivot(index=["sender", "receiver"], columns="round", values="rx_power")

    in_sight = losses(2.0)
    assert (losses(1.5) > in_sight).any(axis=1).mean() == pytest.approx(0.39, abs=0.05)
    # Together the two ends move 12.5 m in a round.
    assert [in_sight[2].corr(in_sight[later]) for later in (3, 4)] == pytest.approx([0.707, 0], abs=0.12)


@pytest.mark.parametrize(("speeds", "relative"), [((0, 2), 2), ((30, 31), 1), ((0, 0), 1.2 / 3.6)])
def test_fading_lasts_for_the_coherence_time_of_the_relative_speed(speeds, relative):
    def fates(**radio):
        radio = Radio(loss=[[1, 96.5], [9, 96.5]], fading="nakagami", nakagami_m=1, **radio)
        played = scene(
            [driving(0, speeds[0]), driving(5, speeds[1])],
            radio=radio,
            message_bytes=2250 * 900,
            lifetime=1.0,
            period=2.0,
        )
        return play(played, everyone=True)["deliveries"]["frames"][0]

    assert fates() == fates(coherence_time=0.423 * 299_792_458 / 5.15e9 / relative) != fates(coherence_time=0)
    assert set(fates()) == {"+", "w"}


def test_the_3gpp_type_ids_name_our_setting():
    with pytest.raises(InputError, match=r'radio.loss = "3gpp-v2v-urban"'):
        scenario({"radio.loss": "ns3::ThreeGppV2vUrbanPropagationLossModel"})


def test_lasting_fading_loses_as_many_frames_in_bursts():
    fast, slow = (coherence.measure(time, messages=60) for time in (0, 1))
    assert abs(fast["lost"] - coherence.LOST) < 4 * fast["error"]
    assert abs(slow["lost"] - coherence.LOST) < 4 * slow["error"]
    assert fast["burst"] < 1.5 < 12 < slow["burst"]


@pytest.mark.parametrize("coherence_time", [0, 1e-4])
@pytest.mark.parametrize(
    ("fading", "share"),
    [
        ({"fading": "log-normal", "fading_sigma": 5}, stats.norm.cdf(4 / 5)),
        ({"fading": "nakagami", "nakagami_m": 0.6}, references.nakagami_reception(4, 0.6)),
    ],
)
def test_fading_follows_its_distribution(fading, share, coherence_time):
    radio = Radio(loss=[[1, 94.02], [9, 94.02]], coherence_time=coherence_time, **fading)
    frames = "".join(play(scene([0, *[2] * 20], radio=radio, message_bytes=450_000))["deliveries"]["frames"])
    assert frames.count("+") / len(frames) == pytest.approx(share, abs=0.03)


def test_lasting_fading_is_the_same_in_any_block_and_both_directions():
    radio = Radio(fading="nakagami", nakagami_m=1, coherence_time=1000)
    sends = [(0, 1.1), (1, 1.3)]

    def heard(seed, **block):
        played = scene([0, 48], sends, radio, seed=seed, period=1.0, **block)
        played.messages["round"][:] = 2
        return play(played)["deliveries"]["outcome"].tolist()

    outcomes = [heard(seed, rounds=range(1, 3)) + heard(seed, rounds=range(2, 3)) for seed in range(8)]
    assert {tuple(each) for each in outcomes} == {("delivered",) * 4, ("weak",) * 4}


def test_a_published_curve():
    setup = Setup(6, 10, 23, 190)
    counts, busy = highway.measure(setup, 0, 0.3, **highway.their_errors(190))
    assert np.abs(counts["received"] / counts["sent"] - np.array(DELIVERY_RATIOS[setup])).mean() < 0.03
    assert busy == pytest.approx(0.116, abs=0.01)


@pytest.mark.parametrize(
    "loss", [[[200, 113.02], [1, 47], [20, 73.02]], f"{EXAMPLES}/own_loss.csv", f"{EXAMPLES}/own_loss.py:dual_slope"]
)
def test_a_loss_of_ones_own(loss):
    assert loss_at([0, 0.5, 10, 20, 40, 2000], loss=loss) == pytest.approx([47, 47, 67, 73.02, 85.06, 153.02], abs=0.01)
    assert expected_range(Radio(loss=loss), 16.02) == pytest.approx(20 * 10 ** (25 / 40), rel=1e-3)


def test_a_step_in_a_function_stays_sharp(tmp_path):
    (tmp_path / "f.py").write_text("f = lambda metres: 60 if metres <= 75 else float('inf')")
    assert loss_at([74.999, 75.001], loss=f"{tmp_path}/f.py:f") == pytest.approx([60, 1000])


@pytest.mark.parametrize(
    "text", ["Measured in May\n\nLoss [dB];Distance [m];n\n47,5;1;3\n\n73;20;4\n", "d\tPL\n1\t47.5\n20\t73\n"]
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    assert loss_table.points(f"{tmp_path}/t.csv").tolist() == loss_table.points([[1, 47.5], [20, 73]]).tolist()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", "1,47\n20,73\n", "needs a header"),
        ("t.csv", "distance (km),loss\n1,47\n2,73\n", "one distance in metres"),
        ("t.csv", "distance,loss\n1,-47\n2,-73\n", "line 2.*not a gain or a received power"),
        ("t.csv", "distance,loss\n1,47\n2,x\n", "line 3: the value of 'loss' is not a number"),
        ("t.csv", "distance,loss\n1,47\n1,48\n", "line 3: 1 m comes twice"),
        ("f.py:f", "f = lambda metres: float('nan')", "the loss at 1 m is nan"),
        ("f.py:f", "f = lambda metres: 1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_bad_loss_is_refused(tmp_path, name, text, message):
    (tmp_path / name.partition(":")[0]).write_text(text)
    with pytest.raises(InputError, match=message):
        loss_table.points(f"{tmp_path}/{name}")


def with_setup(function, **radio):
    return Radio(setup=f"{EXAMPLES}/own_ns3.py:{function}", setup_library=f"{EXAMPLES}/own_ns3.h", **radio)


def test_an_attached_loss_model_decides_links_and_deliveries():
    tables = play(scene([40, 10, 70], radio=with_setup("hedge")))
    assert tables["deliveries"].query("outcome == 'delivered'")["receiver"].tolist() == [1]
    assert tables["links"].query("sender == 0")["receiver"].tolist() == [1]


def test_an_attached_rate_manager_speeds_up_unicast():
    def seconds(radio):
        played = scene([0, 3], radio=radio, message_bytes=500_000, lifetime=0.9)
        played.messages["destination"][:] = 1
        return play(played)["deliveries"]["arrived_at"].item()

    assert seconds(with_setup("adapt_rate", rate=6)) < 0.4 * seconds(Radio(rate=6))


def test_a_trace_sink_sees_each_frame_and_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    traced, plain = (play(scene([0, 20], [(0, 0.25)], radio)) for radio in (with_setup("log_frames"), Radio()))
    assert all(traced[name].equals(plain[name]) for name in plain)
    frames = pd.read_csv("frames-from-round-1.csv")
    assert frames["bytes"].sum() == plain["messages"]["bytes_on_air"].item()
    assert frames["time"].between(0.25, 0.27).all()


def test_a_setup_that_stops_the_simulator_is_refused(tmp_path):
    (tmp_path / "s.py").write_text("def stop(ns3, *_):\n    ns3.Simulator.Stop(ns3.Seconds(1))")
    with pytest.raises(InputError, match=r"s.py:stop stopped ns-3 at 0.5 s"):
        play(scene([0, 20], radio=Radio(setup=f"{tmp_path}/s.py:stop")))


def test_a_loss_model_by_its_type_id_gets_the_carrier_unless_it_is_given_another():
    friis = "ns3::FriisPropagationLossModel"
    assert loss_at([50], loss=friis) == pytest.approx(loss_at([50], loss="friis"))
    halved = loss_at([50], loss=friis, loss_attributes={"Frequency": GIGAHERTZ * 5e8})
    assert halved == pytest.approx(loss_at([25], loss="friis"))
