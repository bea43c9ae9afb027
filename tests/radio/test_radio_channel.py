"""Standards, loss models, shadowing and raw attributes."""

from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError
from support import scenario

from benchmarks.validate.bench import crowd, frames_received, play, scene
from bridge.contract.plan import Exchange
from bridge.support.errors import InputError
from ns3_scenarios.engines.calibration import threshold
from ns3_scenarios.engines.scene import Station
from ns3_scenarios.radio.settings import Radio
from ns3_scenarios.schedule.offered_load import offered_load
from ns3_scenarios.settings import NetworkSettings
from ns3_scenarios.trajectory import Trajectory

BANDS = [("a", 5), ("g", 2.4), ("n", 2.4), ("n", 5), ("p", 5.9), ("ac", 5), ("ax", 5), ("ax", 2.4)]


@pytest.mark.parametrize(
    ("standard", "band", "width", "rate", "loss"),
    [
        ("a", 5, 20, 24, 46.68), ("g", 2.4, 20, 24, 40.09), ("n", 2.4, 20, 26, 40.09), ("p", 5.9, 10, 6, 47.8),
        ("ac", 5, 20, 26, 46.68), ("ax", 5, 20, 34.4, 46.68),
    ],
)  # fmt: skip
def test_defaults_of_each_standard(standard, band, width, rate, loss):
    radio = scenario({"radio.standard": standard}).radio
    assert (radio.band, radio.width, radio.rate) == (band, width, rate)
    assert play(scene([0, 1], radio=radio), everyone=True)["links"]["rx_power"][0] == pytest.approx(
        16.02 - loss, abs=0.01
    )


def test_a_missing_rate_is_refused_with_the_list():
    with pytest.raises(ValidationError, match=r"only 3, 4\.5, 6, 9, 12, 18, 24, 27 Mb/s"):
        Radio(standard="p", rate=54)


@pytest.mark.parametrize(("standard", "band"), BANDS)
def test_show_gives_the_measured_message_time(standard, band):
    radio, size = Radio(standard=standard, band=band), 2250 * 600
    tables = play(scene([0, 1], radio=radio, message_bytes=size, period=3.0, lifetime=3.0), everyone=True)
    shown = offered_load(NetworkSettings(radio=radio), [Exchange(bytes=size)]).message_seconds
    assert tables["deliveries"]["arrived_at"].item() == pytest.approx(shown, rel=0.012)


def walkers(radio, speed, rounds):
    """Powers over the mean, by round and pair, of 30 devices that move side by side."""
    paths = [Trajectory.through("", [0, 100], [[3 * i, 0], [3 * i, 100 * speed]]) for i in range(30)]
    played = scene([Station.of(path, 16.02) for path in paths], [], radio, rounds=rounds)
    links = play(played, everyone=True)["links"]
    links["rx_power"] -= (
        16.02 - radio.loss_at_one_metre - 30 * np.log10(3 * (links["sender"] - links["receiver"]).abs())
    )
    return links.pivot(index="round", columns=["sender", "receiver"], values="rx_power")


def test_shadowing_is_symmetric_and_the_same_in_every_block():
    radio = Radio(shadowing=6)
    whole, part = walkers(radio, 2, range(1, 5)), walkers(radio, 2, range(3, 5))
    np.testing.assert_allclose(whole, whole.swaplevel(axis=1)[whole.columns], atol=1e-9)
    np.testing.assert_allclose(whole.loc[3:], part, atol=1e-9)


def test_shadowing_follows_the_distance_moved():
    radio = Radio(shadowing=6, shadowing_distance=20)
    still, moving = walkers(radio, 0, range(1, 4)), walkers(radio, 1, range(1, 23))
    assert still.std().max() < 1e-9
    np.testing.assert_allclose(moving.std(axis=1), 6, rtol=0.12)
    assert moving.loc[1].corr(moving.loc[2]) > 0.95
    assert abs(moving.loc[1].corr(moving.loc[21])) < 0.15


def test_shadowing_decides_what_is_received():
    deliveries = play(scene([0, *np.linspace(35, 70, 40)], radio=Radio(shadowing=6)), everyone=True)["deliveries"]
    assert (frames_received(deliveries) > 0).tolist() == (deliveries["rx_power"] >= -82).tolist()
    assert deliveries.query("distance > 52")["arrived_at"].notna().any()


@pytest.mark.parametrize("name", ["OkumuraHata", "ItuR1411Los", "TwoRayGround", "Kun2600Mhz", "ThreeGppUma"])
def test_models_by_type_id_get_a_height_and_bear_devices_in_one_place(name):
    radio = Radio(loss=f"ns3::{name}PropagationLossModel")
    deliveries = play(scene([0, 0, 10, 50_000], radio=radio), everyone=True)["deliveries"]
    assert frames_received(deliveries).tolist() == [14, 14, 0]


def test_antenna_height_counts_for_a_model_by_type_id():
    low = scene([0, 100], radio=Radio(loss="ns3::OkumuraHataPropagationLossModel"))
    high = replace(low, radio=low.radio.model_copy(update={"antenna_height": 10.0}))
    assert low.fingerprint() != high.fingerprint()
    assert play(high, everyone=True)["links"]["rx_power"][0] > play(low, everyone=True)["links"]["rx_power"][0] + 10


@pytest.mark.parametrize(
    ("name", "value", "edge"),
    [
        ("WifiPhy::RxNoiseFigure", 17, -74.8),
        ("WifiPhy::RxGain", 60.5, -82),
        ("ThresholdPreambleDetectionModel::MinimumRssi", -70, -70),
        ("LogDistancePropagationLossModel::ReferenceDistance", 100, -82),
    ],
)
def test_in_range_follows_raw_attributes(name, value, edge):
    assert threshold(Radio(attributes={f"ns3::{name}": value}), 2250) == pytest.approx(edge, abs=0.15)


def test_a_raw_attribute_takes_effect_in_its_own_scene_only():
    gained = Radio(attributes={"ns3::WifiPhy::TxGain": 3})
    assert frames_received(play(scene([0, 60], radio=gained), everyone=True)["deliveries"]).item() == 14
    assert frames_received(play(scene([0, 60]), everyone=True)["deliveries"]).item() == 0


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"loss": "ns3::FrisPropagationLossModel"}, "Did you mean ns3::FriisPropagationLossModel"),
        ({"loss": "ns3::Node"}, "cannot make"),
        ({"loss": "ns3::FixedRssLossModel", "loss_attributes": {"Rs": 1}}, "Did you mean Rss"),
        ({"loss": "ns3::FixedRssLossModel", "loss_attributes": {"Rss": "loud"}}, "does not accept.*loud"),
        ({"attributes": {"ns3::WifiPhy::Noise": 5}}, "no attribute ns3::WifiPhy::Noise"),
        ({"attributes": {"ns3::WifiPhy::RxNoiseFigure": "low"}}, "does not accept.*low"),
        ({"attributes": {"ns3::Txop::MinCw": 31}}, "Use MinCws"),
    ],
)
def test_what_ns3_rejects_is_an_input_error(settings, complaint):
    with pytest.raises(InputError, match=complaint):
        threshold(Radio(**settings), 2250)


@pytest.mark.parametrize(
    ("name", "settings", "advice"),
    [
        ("WifiPhy::TxPowerStart", {}, "radio.tx_power"),
        ("WifiPhy::Slot", {}, "radio.standard"),
        ("YansWifiChannel::PropagationLossModel", {}, "radio.loss"),
        ("WifiPhy::PreambleDetectionModel", {}, "ThresholdPreambleDetectionModel"),
        ("HeConfiguration::GuardInterval", {"standard": "ax"}, "no effect"),
        ("Ipv4L3Protocol::DefaultTtl", {}, "hops are counted"),
        ("WifiMac::QosSupported", {"standard": "n"}, "no effect"),
        ("FixedRssLossModel::Rss", {"loss": "ns3::FixedRssLossModel"}, "radio.loss_attributes"),
    ],
)
def test_an_attribute_that_would_be_dropped_is_refused(name, settings, advice):
    with pytest.raises(ValidationError, match=advice):
        Radio(attributes={f"ns3::{name}": 1}, **settings)


def test_mean_power_is_free_of_fading():
    steady, faded = (play(crowd(Radio(fading=fading)))["links"] for fading in ("none", "nakagami"))
    assert len(steady) > 50
    assert steady.equals(faded)
