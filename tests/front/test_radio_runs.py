"""Whole runs: two processes, a real socket, real ns-3."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from support import NO_PICTURES, SMALL, assert_same_tables, command, invoked, options, run

import hyperprism

RADIO = {"devices": 12, "rounds": 25, "data.dataset": "mnist", "learning.batch_size": 64, "learning.local_steps": 4}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """From the command line, in a folder that holds a user's own learner.py and bridge.py."""
    folder = tmp_path_factory.mktemp("my runs é")
    for name in ("learner.py", "bridge.py"):
        (folder / name).write_text("raise SystemExit('the wrong file')")
    done = command("run", "adhoc50", *options(SMALL | RADIO), "--workers", 2, cwd=folder)
    assert done.returncode == 0, done.stderr
    (out,) = (folder / "results").iterdir()
    return hyperprism.load(out), done


def test_the_run_says_what_it_found_and_where(base):
    made, done = base
    assert done.stdout.splitlines()[-2].startswith(
        f"hyperprism on mnist-5k: accuracy {made.summary['final_accuracy']:.2%}"
    )
    assert done.stdout.splitlines()[-1] == f"Results: {made.folder}"
    assert "round 25/25  accuracy" in done.stderr
    assert "uses mnist-5k instead" in done.stderr
    assert (made.summary["status"], made.summary["dataset"]) == ("complete", "mnist-5k")
    assert made.settings["data"]["dataset"] == "mnist-5k"
    assert "fallback" not in made.settings["data"]
    assert made.summary["final_accuracy"] == made.metrics["accuracy"].iloc[-1] > 0.6
    pictures = {"accuracy", "cost", "delivery_times", "density", "losses", "paths", "topology"}
    pictures |= {"accuracy_spread", "age_of_information", "busy_ratio", "contacts", "delivery_by_distance"}
    files = {f"{name}.{kind}" for name in pictures for kind in ("png", "pdf")}
    assert {file.name for file in (made.folder / "figures").iterdir()} == files
    pd.testing.assert_frame_equal(pd.read_parquet(made.folder / "network" / "deliveries"), made.deliveries)


def test_every_merge_uses_a_delivered_message_once(base):
    made, _ = base
    used = made.merges.merge(
        made.deliveries, how="left", left_on=["message", "device"], right_on=["message", "receiver"]
    )
    assert len(used) == len(made.merges) > 1000
    assert (used["outcome"] == "delivered").all()
    assert (used["arrived_at"] <= used["time"]).all()
    assert not made.merges.duplicated(["message", "device"]).any()
    assert (made.merges.groupby(["device", "time"])["weight"].sum() < 1).all()


def test_metrics_follow_from_the_tables(base):
    made, _ = base
    metrics, deliveries = made.metrics.set_index("round"), made.deliveries
    delivered = deliveries[deliveries["outcome"] == "delivered"].groupby("round")
    np.testing.assert_allclose(metrics["density"], delivered.size() / made.messages.groupby("round").size() / 11)
    np.testing.assert_allclose(metrics["latency_mean"], delivered["arrived_at"].mean() - delivered["sent_at"].mean())
    assert metrics.filter(regex="^(lost_|delivered)").sum().sum() == len(deliveries)
    places = made.positions[["x", "y"]].to_numpy().reshape(25, 12, 1, 2)
    in_range = (np.linalg.norm(places - places.swapaxes(1, 2), axis=-1) < 10 ** ((16.02 + 82 - 46.6777) / 30)).sum(
        (1, 2)
    )
    np.testing.assert_allclose(metrics["link_density"], (in_range - 12) / (12 * 11))
    by_device = made.device_metrics.groupby("round")
    np.testing.assert_allclose(metrics["accuracy"], by_device["accuracy"].mean())
    np.testing.assert_allclose(metrics[["energy", "bytes_sent"]], by_device[["energy", "bytes_sent"]].sum())
    assert made.devices.filter(like="label_").sum().tolist() == [400] * 10


def test_the_saved_models_score_what_was_reported(base):
    from support import digits

    made, _ = base
    weights, biases = torch.load(made.folder / "models.pt", weights_only=True).values()
    logits = torch.tensor(digits().test_images).flatten(1) / 255 @ weights.transpose(1, 2) + biases[:, None]
    accuracy = (logits.argmax(2) == torch.tensor(digits().test_labels)).double().mean(1)
    np.testing.assert_allclose(accuracy, made.device_metrics.query("round == 25")["accuracy"], atol=0.0011)


@pytest.mark.parametrize(("workers", "cache"), [(1, False), (3, False), (2, True)])
def test_the_folders_scenario_repeats_the_run(base, tmp_path, workers, cache):
    again = run(tmp_path, scenario=base[0].folder / "scenario.toml", workers=workers, cache=cache)
    assert_same_tables(again, base[0])
    assert (again.summary["wall_seconds"]["radio"] == 0) == cache


def test_a_short_run_is_the_start_of_a_long_one_and_can_be_extended(base, tmp_path):
    short = run(tmp_path, RADIO | {"rounds": 13}, cache=False)
    assert_same_tables(short, base[0], rounds=13)
    assert_same_tables(run(tmp_path, RADIO, resume=True), base[0])


def test_a_replay_gives_the_same_tables_and_needs_only_itself(base, tmp_path):
    original = shutil.copytree(base[0].folder, tmp_path / "original")
    source = {"network.kind": "replay", "network.recording": original}
    learning = {key: value for key, value in (SMALL | RADIO).items() if key != "devices"}
    assert_same_tables(run(tmp_path / "replay", learning | source, scenario="adhoc50"), base[0])
    for change, message in [
        ({"rounds": 26}, "recorded only 25"),
        ({"learning.compression": "8-bit"}, "recorded messages of 31,416 bytes"),
        ({"radio.rate": 6}, "radio.rate cannot change in a replay"),
    ]:
        with pytest.raises(hyperprism.InputError, match=message):
            hyperprism.run("adhoc50", learning | source | change, out=tmp_path / "refused")
        assert not (tmp_path / "refused").exists()
    shutil.rmtree(original)
    assert_same_tables(run(tmp_path / "again", scenario=tmp_path / "replay"), base[0])


def test_the_radio_alone_needs_no_torch(base, tmp_path):
    changes = SMALL | RADIO | {"learning.algorithm": "dpsgd"}
    script = f"import hyperprism, sys; hyperprism.run('adhoc50', {changes}, out='r', learn=False); print(*sys.modules)"
    words = [sys.executable, "-c", f"{NO_PICTURES}; import hyperprism.report.rendering; {script}"]
    loaded = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=True)
    alone = hyperprism.load(tmp_path / "r")
    assert not {"torch", "cppyy"} & set(loaded.stdout.split())
    pd.testing.assert_frame_equal(alone.deliveries, base[0].deliveries)
    assert alone.merges.empty
    assert alone.metrics["accuracy"].isna().all()
    assert alone.summary["mean_speed"] == pytest.approx(4 / np.log(5), rel=0.15)


def test_without_contact_nothing_is_merged(tmp_path):
    far = run(tmp_path / "far", {"mobility.area": 1e6}, draw=True)
    faint = run(tmp_path / "faint", {"radio.tx_power": -100})
    assert far.merges.empty
    assert faint.merges.empty
    assert (far.folder / "models.pt").read_bytes() == (faint.folder / "models.pt").read_bytes()
    assert "Nobody was ever in range" in far.summary["notices"][-1]


def test_a_trace_run_can_be_repeated_once_the_trace_has_gone(tmp_path):
    # Device "=far" passes the two others at 2 m/s, and is within range of them for 51 s of 200.
    rows = ["007,0,0,0", "007,200,0,0", "NA,0,0,1", "NA,200,0,1", "=far,0,-200,0", "=far,200,200,0"]
    (tmp_path / "t.csv").write_text("\n".join(["id,time,x,y", *rows]))
    (tmp_path / "t.toml").write_text("extends = 'adhoc50'\n[mobility]\nmodel = 'trace'\nfile = 't.csv'")
    done = invoked("network", tmp_path / "t.toml", "--out", tmp_path / "first")
    assert "so the run has 40 rounds" in done.stderr
    assert "mean speed: 0.67 m/s" in done.stdout
    first = hyperprism.load(tmp_path / "first")
    assert set(first.devices["name"]) == {"007", "NA", "=far"}
    assert ",'=far," in (first.folder / "devices.csv").read_text()
    assert first.summary["link_duration"] == pytest.approx((200 + 2 * 51.45) / 2, abs=0.01)
    assert first.summary["time_between_contacts"] == pytest.approx(200 - 51.45, abs=0.01)
    assert first.summary["mean_largest_component"] == pytest.approx((11 + 29 * 2 / 3) / 40)
    (tmp_path / "t.csv").unlink()
    assert_same_tables(run(tmp_path / "second", scenario=first.folder, learn=False), first)


def test_a_target_density_is_met_and_its_area_recorded(tmp_path):
    made = run(tmp_path, {"devices": 10, "rounds": 100, "mobility.target_density": 0.3}, learn=False)
    assert made.summary["mean_density"] == pytest.approx(0.3, abs=0.03)
    assert made.settings["mobility"]["area"][0] > 140
    assert "target_density" not in made.settings["mobility"]


def test_an_unreachable_density_is_refused_with_the_highest(tmp_path):
    crowded = {"devices": 6, "mobility.target_density": 0.9, "schedule.period": 0.05, "schedule.train_time": 0}
    changes = crowded | {"schedule.lifetime": 0.03, "mobility.model": "static"}
    with pytest.raises(hyperprism.InputError, match=r"cannot be reached. The highest density .* is 0\.[0-8]"):
        run(tmp_path / "r", changes, learn=False)


def test_a_missing_compiler_is_named(tmp_path):
    done = command("run", "adhoc50", cwd=tmp_path, env={"PATH": str(tmp_path)})
    assert done.returncode == 1
    assert "apt install g++" in done.stderr


def test_full_mnist_is_used_where_it_is_at_hand(mnist_archives, tmp_path):
    summary = json.loads((run(tmp_path / "r", RADIO).folder / "summary.json").read_text())
    assert (summary["dataset"], summary["notices"]) == ("mnist", [])
    assert summary["final_accuracy"] > 0.6
