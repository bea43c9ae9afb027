"""`hyperprism fit`."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pyproj import Geod
from support import invoked

from benchmarks.validate import recovery
from benchmarks.validate.recovery import TRUTH, censored, fitted, powers
from bridge.support.errors import InputError
from hyperprism import scenario as scenarios
from hyperprism.cli import fit as command
from ns3_scenarios.engines.survey import survey
from ns3_scenarios.radio.measured.log import LogOptions, read_log

LOSS = ["reference_loss", "exponent", "shadowing"]
CLEAN = "distance,rssi\n10,-50.5\n20,\n1500,-70\n"


def read(folder, text, **options):
    (folder / "log.csv").write_text(text)
    return read_log(folder / "log.csv", LogOptions(**options), 20.0)[0]


def summary(folder, table, monkeypatch, changes=(), **options):
    monkeypatch.setattr(command, "draw", lambda *_: [])
    table.to_csv(folder / "log.csv", index=False)
    return "\n".join(command.fit(folder / "log.csv", LogOptions(**options), dict(changes), folder / "radio.toml", None))


@pytest.mark.parametrize(
    ("kind", "silence", "names"),
    [
        ("silent below the floor", "censored", LOSS),
        ("silent rows left out", "truncated", LOSS),
        ("a fifth more lost to outages", "outages", LOSS),
        ("20 frames a row", "censored", [*LOSS, "sensitivity", "fading_sigma"]),
        ("a drive in ns-3", "censored", [*LOSS, "shadowing_distance"]),
    ],
)
def test_a_known_channel_is_found_where_least_squares_fails(kind, silence, names):
    channel = fitted(table := recovery.KINDS[kind](1))
    assert (channel.silence, list(channel.estimates), channel.bend) == (silence, names, None)
    for name, (_, low, high) in channel.estimates.items():
        assert low < TRUTH[name] < high < low + 0.6 * abs(TRUTH[name]), name
    assert recovery.least_squares_exponent(table) < channel.estimates["exponent"].low


def test_repeated_readings_of_a_link_add_no_certainty():
    table = censored(powers(0, 40))
    once, often = (fitted(each).estimates["exponent"] for each in (table, pd.concat([table] * 25)))
    assert often == pytest.approx(once, abs=1e-3)


def test_a_row_is_predicted_without_its_block():
    table = powers(0, 200)
    changed = table.assign(rssi=table["rssi"] + 10 * (table.index < 10))
    before, after = (fitted(each).held_out.power for each in (table, changed))
    np.testing.assert_allclose(after[:10], before[:10], atol=0.3)
    assert np.median(after[10:] - before[10:]) > 0.4


def test_a_sensitivity_is_fitted_only_where_the_log_reaches_it():
    def with_counts(table):
        return fitted(table.assign(sent=10, received=10 * table["rssi"].notna())).estimates

    _, low, high = with_counts(censored(powers(0)))["sensitivity"]
    assert TRUTH["sensitivity"] - 0.5 < low < TRUTH["sensitivity"] < high
    strong = powers(0).query("distance < 100")
    assert "sensitivity" not in with_counts(strong.assign(rssi=strong["rssi"].where(strong.index % 4 > 0)))


def test_receivers_that_differ_have_their_mean_sensitivity():
    """The rows that lose frames show no slope, and the weakest reading is far below most receivers' limit."""
    table, draw = powers(0), np.random.default_rng(1)
    margin = table["rssi"] - draw.uniform(-92, -86, len(table))
    received = np.where(margin.abs() < 1, (50 - 40 * (table["rssi"] + 89) / 4).round(), 100 * (margin > 0))
    found = fitted(table.assign(sent=100, received=received)).estimates
    assert (found["sensitivity"].value, "fading_sigma" in found) == (pytest.approx(-89, abs=0.5), False)


def test_a_column_of_transmit_powers_is_taken_out():
    table = powers(0, 100)
    lift = 10 * (table["distance"] > 150)
    lifted = fitted(table.assign(rssi=table["rssi"] + lift, tx_power=recovery.TX_POWER + lift))
    assert lifted.estimates["exponent"] == pytest.approx(fitted(table).estimates["exponent"], abs=1e-3)


def test_the_scenario_delivers_what_was_measured(tmp_path):
    (table := recovery.counted(0, 50)).to_csv(tmp_path / "log.csv", index=False)
    done = invoked("fit", "log.csv", "--out", "radio.toml", "--set", "radio.tx_power=20", cwd=tmp_path)
    assert (done.returncode, "radio.noise_figure is set to" in done.stdout) == (0, True), done.stderr
    (tmp_path / "mine.toml").write_text('extends = "radio.toml"\nrounds = 3\n')
    radio = scenarios.resolve(str(tmp_path / "mine.toml")).radio
    far = table.query("distance > 150")
    simulated = survey(radio, far["distance"].to_numpy())
    assert simulated.delivery.mean() == pytest.approx(far["received"].mean() / 50, abs=0.07)
    colours = {colour[:3] for _, colour in Image.open(tmp_path / "radio.png").getcolors(10**6)}
    assert {(31, 119, 180), (255, 127, 14)} <= colours


def test_doubts_are_told(tmp_path, monkeypatch):
    table = powers(0, 3000)
    table["rssi"] = table["rssi"].add(28 * np.log10(table["distance"].clip(upper=100) / 100))
    said = summary(tmp_path, table.assign(freq=[2412, 5180] * 1500), monkeypatch, silent=["-128"])
    doubts = ["one exponent does not suit", "'freq' runs from 2412", "taken to be 16.02 dBm", "--silent names"]
    assert [doubt for doubt in doubts if doubt not in said] == []
    assert "does not suit" not in summary(tmp_path, table, monkeypatch, where=["distance>100"])
    assert tomllib.loads((tmp_path / "radio.toml").read_text())["radio"]["exponent"] == pytest.approx(2.8, abs=0.5)


def test_a_range_that_the_log_does_not_bear_out_is_told(tmp_path, monkeypatch):
    near = powers(0, 3000).query("distance < 40")
    cut = near.assign(rssi=near["rssi"].where((near["distance"] < 30) | (near.index % 4 == 0)))
    assert "nothing was measured beyond 40 m" in summary(tmp_path, near, monkeypatch)
    assert "will reach farther" in summary(tmp_path, cut, monkeypatch)
    said = summary(tmp_path, censored(powers(0)), monkeypatch)
    assert ("nothing was measured beyond" in said, "will reach farther" in said) == (False, False)


def test_what_cannot_become_a_scenario_is_refused(tmp_path, monkeypatch):
    table = powers(0, 50)
    for bad, changes, message in [
        (table[:9], {}, "needs 10 readings at 4 different distances"),
        (table.assign(rssi=-60 - table.index % 7), {}, "the exponent comes out at"),
        (table, {"radio.exponent": 2}, "not radio.exponent"),
    ]:
        with pytest.raises(InputError, match=message):
            summary(tmp_path, bad, monkeypatch, changes)
    (tmp_path / "radio.toml").write_text("rounds = 1\n")
    with pytest.raises(InputError, match="did not write it"):
        summary(tmp_path, table, monkeypatch)


def on_globe(metres):
    return "{1},{0}".format(*Geod(ellps="WGS84").fwd(8, 50, 70, metres))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CLEAN, {}),
        ("note,distance,rssi\n,m,-\n,10,-50.5\n,20,\n,1500,-70\nMean,510,-60.25\n", {}),
        ("Walk of 3 May;\nDistance (km);Mean RSSI [dBm]\n0,01;-50,5\n0,02;n/a\n1,5;-70\n", {}),
        ("d,rssi_mean,rssi_sd\ncm,dBm,dB\n1000,-50.5,1\n2000,-100.0,1\n150000,-70,1\n", {"silent": ["-100"]}),
        ("10 44.5\n20 lost\n1500 25\n", {"columns": {"distance": "1", "rssi": "2"}, "silent": ["Lost"], "offset": -95}),
        ("ap,dist,rssi\nA,10,-50.5\nb,?,?\na,5,-9\na,20,\na,1500,-70\n", {"where": ["distance>=10", "ap=a"]}),
        ("time,distance,rssi\n10:00:02,1500,-70\n10:00:00,10,-50.5\n10:00:01,20,\n", {}),
        ("tx_x,tx_y,tx_z,rx_x,rx_y,rx_z,rssi\n1,1,8,7,1,0,-50.5\n0,0,0,12,16,0,\n0,0,0,0,1500,0,-70\n", {}),
        (f"lat,lon,rssi\n{on_globe(10)},-50.5\n{on_globe(20)},\n{on_globe(1500)},-70\n", {"fixed_at": (8, 50)}),
        ("distance,rssi,sent,received\n10,-50.5,9,9\n15,,0,0\n16,,9,1\n20,0,9,0\n1500,-70,9,1\n", {}),
    ],
    ids=range(10),
)
def test_spellings_of_one_log(tmp_path, text, options):
    log = read(tmp_path, text, **options)
    np.testing.assert_allclose([log.metres, log.rssi], [[10, 20, 1500], [-50.5, np.nan, -70]], atol=1e-3)


CODED = "distance,rssi\n" + "".join(f"{n},{-60 - n if n % 3 else -100}\n" for n in range(1, 30))
COUNTS = "distance,rssi,sent,received\n"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN + "-3,-60\n", {}, "line 5: 'distance' is '-3', but a distance cannot be negative"),
        (CLEAN + ",-60\n", {}, "line 5: the value of 'distance' is missing"),
        (CLEAN + "3,weak\n", {}, r"line 5: the value of 'rssi' is not a number \('weak'\)"),
        (CLEAN + "3,0\n", {}, "line 5: 'rssi' is '0', which is no received power in dBm.*--silent.*--offset"),
        (CODED, {}, "line 4: 'rssi' is '-100', as in 9 rows.*--silent -100.*--floor -100"),
        (CLEAN, {"floor": -60}, "line 4: 'rssi' is '-70', which is below --floor"),
        (COUNTS + "5,-60,10,11\n", {}, "line 2: 'received' is '11', which is more than were sent"),
        (COUNTS + "5,-60,10,0.5\n", {}, "line 2: 'received' is '0.5', which is no number of frames"),
        ("distance,rssi\n5,\n", {}, "nothing was heard in any row"),
        ("distance,rssi\n", {}, "the table has no rows"),
        ("distance,level\n5,-60\n", {}, "line 1: no column is known to hold the signal strength"),
        ("distance,rssi,signal\n5,-60,-61\n", {}, "could be 'rssi' or 'signal'"),
        ("way (yd),rssi\n5,-60\n", {"columns": {"distance": "1"}}, "is in 'yd', and the known units are m,"),
        ("x,y,rssi\n5,5,-60\n", {}, "one end only.*--fixed-at"),
        ("lat,lon,rssi\n50,8,-60\n", {"fixed_at": (50, 8)}, "line 2: the two ends are .* km apart.*longitude first"),
        (CLEAN, {"fixed_at": (0, 0)}, "--fixed-at is for a table that"),
        (CLEAN, {"where": ["distance>2000"]}, "no row is left after --where 'distance>2000'"),
        (CLEAN, {"where": ["band=5"]}, "--where names 'band', but the columns are"),
        (CLEAN, {"where": ["rssi<weak"]}, "--where takes a comparison"),
        (CLEAN, {"columns": {"power": "rssi"}}, "--column takes the roles"),
    ],
    ids=range(20),
)
def test_a_bad_log_is_refused_with_its_cause(tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, **options)
