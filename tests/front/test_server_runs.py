"""Whole runs with a server, as users start them."""

import re

import pytest
import torch
from support import IDEAL, assert_same_tables, invoked, learn, network, run, scenario

import hyperprism
from hyperprism import InputError
from hyperprism.diagnostics.verify import verify
from ns3_scenarios.sources.simulated import estimate

FEDAVG = IDEAL | {"learning.algorithm": "fedavg"}


def test_with_their_defaults_all_learn_over_the_radio():
    """One history does for all: that of the larger downloads."""
    plain = {"devices": 15, "rounds": 10, "learning.batch_size": 128, "learning.local_steps": 4}
    history = network(scenario(plain | {"learning.algorithm": "scaffold"}))
    for algorithm in ("fedavg", "fedprox", "scaffold", "feddyn", "feddc", "fedhc"):
        done, _ = learn(scenario(plain | {"learning.algorithm": algorithm}), *history, torch.float32)
        assert done.workload.scorer.globally(done.models[:1])["accuracy"] > 0.5, algorithm


def test_a_fixed_station_without_data_serves_and_its_model_is_scored(tmp_path):
    station = {"count": 1, "data_share": 0, "mobility": {"positions": [[60, 60]]}}
    changes = {"groups": {"walkers": {"count": 5}, "base": station}, "server.device": 5, "network.graph": "complete"}
    made = run(tmp_path, FEDAVG | changes | {"data.partition": "iid", "learning.algorithm": "fedhc"}, draw=True)
    scored = made.device_metrics.dropna(subset="accuracy")
    assert (set(scored["device"]), scored["accuracy"].tolist()) == ({5}, made.metrics["accuracy"].tolist())
    assert made.metrics[["selected", "updates"]].to_numpy().tolist() == [[5, 5]] * 6
    assert made.metrics[["accuracy_std", "consensus_distance"]].isna().all().all()
    assert made.merges.query("device == 5").groupby("round")["weight"].sum().tolist() == pytest.approx([1] * 6)
    assert "FedHC (reconstructed) on mnist-5k" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"network.density": 0.1}, "had no route to the server. Try a higher network.density."),
        ({"schedule.stragglers": 0.75, "schedule.straggler_slowdown": 20}, "ran out of time. Try schedule.period = 10"),
    ],
)
def test_few_updates_bring_a_warning_with_their_share(tmp_path, changes, advice):
    made = run(tmp_path, FEDAVG | changes, draw=True, learn=False)
    share = made.metrics["updates"].sum() / made.metrics["selected"].sum()
    assert made.summary["updates_in_time"] == share < 0.8
    assert f"Only {share:.0%} of the selected devices' updates arrived in time" in made.summary["notices"][-1]
    assert advice in made.summary["notices"][-1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"server.device": 8}, "server.device is 8, but the devices are numbered 0 to 7"),
        ({"server.routing": "oslr"}, "Did you mean olsr"),
        ({"learning.compression": "top-k"}, "needs whole messages"),
        ({"network.kind": "ns3", "transport.frame_bytes": 2280}, "the limit is 2256"),
        ({"network.kind": "ns3", "transport.frame_bytes": 2285}, "holds at most 2284"),
        ({"learning.algorithm": "scaffold", "learning.learning_rate": 0}, "divides by it"),
    ],
)
def test_bad_settings_are_refused_before_anything_starts(changes, message):
    with pytest.raises(InputError, match=message):
        scenario(FEDAVG | changes)


def test_a_server_that_a_trace_lacks_or_that_leaves(tmp_path):
    rows = [f"{time},{device},{device * 200},0" for device, end in enumerate((12, 30)) for time in range(end + 1)]
    (tmp_path / "two.csv").write_text("\n".join(["time,id,x,y", *rows]))
    trace = FEDAVG | {"mobility.model": "trace", "mobility.file": tmp_path / "two.csv"}
    with pytest.raises(InputError, match="numbered 0 to 1"):
        run(tmp_path / "out", trace | {"server.device": 2})
    made = run(tmp_path / "out", trace, draw=True)
    assert any("absent as 4 of the 6 rounds" in notice for notice in made.summary["notices"])
    assert made.metrics["accuracy"][1:].nunique() == 1


def test_updates_that_reach_a_server_which_then_leaves_do_not_count(tmp_path):
    rows = [f"{time},{device},{device * 200},0" for device, end in enumerate((9.9, 30, 30)) for time in (0, end)]
    (tmp_path / "three.csv").write_text("\n".join(["time,id,x,y", *rows]))
    trace = {"mobility.model": "trace", "mobility.file": tmp_path / "three.csv", "network.graph": "complete"}
    made = run(tmp_path / "out", FEDAVG | trace | {"rounds": 2})
    assert made.deliveries.query("receiver == 0").groupby("round")["arrived_at"].count().tolist() == [2, 2]
    assert (made.metrics["updates"].tolist(), len(made.merges.query("device == 0"))) == ([2, 0], 2)
    assert "had left, or the server had" in made.summary["notices"][-1]


@pytest.mark.parametrize(
    ("changes", "notice"),
    [
        ({"schedule.straggler_slowdown": 10}, "1 of the devices train for 5 s or more"),
        ({"groups": {"cars": {"count": 7}, "mast": {"count": 1}}}, "If 'mast' is meant to be the server, set .* = 7"),
    ],
)
def test_the_roster_alone_can_bring_a_warning(changes, notice):
    assert network(scenario(FEDAVG))[0].facts.notices == []
    (only,) = network(scenario(FEDAVG | changes))[0].facts.notices
    assert re.search(notice, only)


def test_show_warns_of_a_period_that_cannot_carry_the_transfers():
    plain, large = (
        invoked("show", "adhoc50", "--set", "learning.algorithm=scaffold", *more).stdout
        for more in ([], ["--set", "learning.model=mlp"])
    )
    assert ("28 down and 14 up" in plain, "Warning" in plain) == (True, False)
    assert "many updates will be late. Try schedule.period = " in large


@pytest.mark.parametrize(("devices", "delay", "warned"), [(50, 0, True), (50, 2, False), (30, 0, False)])
def test_uploads_that_begin_too_close_together_bring_a_warning(devices, delay, warned):
    settings = scenario({"learning.algorithm": "fedavg", "devices": devices, "server.upload_delay": delay})
    assert ("collide" in "".join(estimate(settings, settings.plan()).warnings(settings))) == warned


def test_a_run_stops_at_its_target_and_is_then_the_start_of_a_longer_one(tmp_path):
    changes = FEDAVG | {"learning.learning_rate": 0.1, "data.partition": "iid", "rounds": 12, "evaluation.every": 2}
    stopped, longer = (
        run(tmp_path / "stopped", changes | {"evaluation.stop_at": 0.65}),
        run(tmp_path / "longer", changes),
    )
    first = longer.metrics.query("accuracy >= 0.65")["round"].min()
    assert (stopped.summary["status"], stopped.summary["rounds"], 2 < first < 12) == ("complete", first, True)
    assert_same_tables(stopped, longer, first)
    models = (stopped.folder / "models.pt").read_bytes()
    again = hyperprism.run(stopped.folder, resume=True)
    assert (again.summary["rounds"], (again.folder / "models.pt").read_bytes()) == (first, models)
    assert verify(stopped.folder).differences == []
