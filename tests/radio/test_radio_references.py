"""Quick forms of docs/validation.md."""

import shutil

import numpy as np
import pytest
from scipy import stats

from benchmarks.validate import accounting, capture, contention, fading, load, ranges, timing
from benchmarks.validate.bench import crowd, every_radio, play, staged
from benchmarks.validate.check import Check, gap
from ns3_scenarios.radio.settings import Radio

CHANNELS = pytest.mark.parametrize(
    "radio", [Radio(), Radio(fading="nakagami", coherence_time=0)], ids=["steady", "fading"]
)


def test_delivery_time_follows_the_airtime_formula():
    times = timing.delivery_times([6, 24, 54], 30)
    np.testing.assert_allclose(times["mean"], times["formula"], rtol=0.015)
    assert times["rest"].max() < 2e-9


@pytest.mark.parametrize("standard", ["a", "g", "n", "p", "ac", "ax"])
def test_every_rate_is_the_rate_on_the_air(standard):
    assert max(timing.symbols_off(radio) for radio in every_radio() if radio.standard == standard) < 1


def test_range_follows_the_link_budget():
    table = ranges.against_budgets(40)
    np.testing.assert_allclose(table["measured"], table["budget"], rtol=0.005)


@pytest.mark.parametrize(("frame_bytes", "step", "limit"), [(2250, 1, 0.02), (64, 3, 0.05)])
def test_show_gives_the_measured_range(frame_bytes, step, limit):
    table = ranges.against_show([radio for radio in every_radio() if radio.band != 2.4][::step], frame_bytes)
    np.testing.assert_allclose(table["shown"], table["measured"], rtol=limit)


@pytest.mark.parametrize("m", [0.75, 3])
def test_reception_follows_nakagami(m):
    assert fading.reception(m, 800)["errors"].max() < 4


def test_shadowing_is_log_normal():
    assert stats.kstest(fading.shadows(6, 60), stats.norm(0, 6).cdf).pvalue > 0.001


def test_saturated_broadcast_follows_the_dcf_model():
    rates = contention.against_dcf([2, 8, 20], 0.8)
    np.testing.assert_allclose(rates["measured"], rates["frozen"], rtol=0.1)


def test_only_hidden_senders_collide():
    assert contention.between(53, 10)["collision"] == 1
    assert contention.between(50, 10)["delivered"] == 1


@CHANNELS
def test_each_frame_has_the_fate_that_ns3_traces(radio):
    both = accounting.fates(crowd(radio))
    assert both["ours"].tolist() == both["ns-3"].tolist()
    assert {"delivered", "collision", "half-duplex"} <= set(both["ours"])


@CHANNELS
def test_each_frame_has_one_fate_at_each_receiver_in_range(radio):
    missing, frames = accounting.unaccounted(crowd(radio))
    assert missing == 0
    assert frames > 500


@CHANNELS
def test_recording_changes_no_reception(radio):
    changed, receptions = accounting.changed_by_recording(crowd(radio))
    assert changed == 0
    assert receptions > 500


def test_energy_matches_the_model_of_ns3():
    ours, theirs = accounting.joules(accounting.in_turn(crowd(Radio())))
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-7)
    ours, theirs = accounting.joules(crowd(Radio()))
    np.testing.assert_allclose(ours["all"], theirs["all"], rtol=0.01)
    np.testing.assert_allclose(*accounting.seconds_sending(crowd(Radio())), rtol=1e-9)


@pytest.mark.skipif(shutil.which("tshark") is None, reason="tshark is not on the PATH")
@pytest.mark.parametrize("standard", ["a", "n", "p", "ac", "ax"])
def test_tshark_counts_what_the_tables_count(standard, tmp_path):
    settings = {
        "devices": 10,
        "radio": {"standard": standard, "fading": "nakagami"},
        "schedule": {"period": 0.3, "train_time": 0.0},
        "mobility": {"area": [60, 60]},
        "pcap": {"devices": [1], "rounds": [4]},
    }
    tables = play(staged(settings, range(3, 6)))
    file = tmp_path / "capture.pcap"
    file.write_bytes(tables["captures"]["pcap"].item())
    counts = capture.compare(file, 1, *(tables[name].query("round == 4") for name in ("messages", "deliveries")))
    assert counts["tshark"].tolist() == counts["tables"].tolist()
    assert counts.groupby("own")["tables"].sum().min() > 30


@pytest.mark.parametrize("mode", ["async", "rounds"])
def test_the_suggested_period_helps(mode):
    network = {"devices": 20, "schedule": {"mode": mode}}
    crowded = load.delivered(network, 0.3, 3)
    eased = load.delivered(network, crowded["suggested"], 3)
    assert crowded["ratio"] < 0.6
    assert eased["ratio"] > 0.7
    assert eased["suggested"] is None


def test_a_check_fails_on_a_gap_and_on_a_missing_value():
    assert gap("", [1.01], [1], 2).passed
    assert not gap("", [1, 0.97], [1, 1], 2).passed
    assert not gap("", [1, np.nan], [1, 1], 2).passed
    assert str(Check("frames", 1)).startswith("FAILED")
