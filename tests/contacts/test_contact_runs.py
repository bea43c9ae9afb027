"""Whole runs on a contact trace, and the export of a run's contacts."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import SMALL, assert_same_tables, invoked, run, scenario

import hyperprism
from hyperprism import InputError
from hyperprism.report import methods

PLACED = """
import hyperprism

class Placed(hyperprism.Protocol):
    def on_tick(self):
        {}

def decide(view):
    return view.position[0] > 0
"""


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    """A model takes a quarter of a second, so the end of a contact often cuts one off."""
    rng, file = np.random.default_rng(0), tmp_path_factory.mktemp("trace") / "met.csv"
    rows = [(*rng.permutation(list("abcde"))[:2], start, rng.exponential(1)) for start in np.arange(0, 40, 0.2)]
    pd.DataFrame(rows, columns=["from", "to", "start", "duration"]).to_csv(file, index=False)
    return {"network.contacts": file, "network.rate": 1.0}


@pytest.mark.parametrize("changes", [{"learning.partial_merge": True}, {"learning.algorithm": "cached-dfl"}])
def test_a_resumed_run_equals_a_whole_one(traced, tmp_path, changes):
    whole = run(tmp_path / "whole", traced | changes)
    run(tmp_path / "parts", traced | changes | {"rounds": 3})
    assert_same_tables(run(tmp_path / "parts", traced | changes, resume=True), whole)
    assert (whole.devices["name"].tolist(), whole.devices["x"].count(), len(whole.positions)) == (list("abcde"), 0, 0)
    assert (whole.merges["share"].min() < 1) == ("learning.partial_merge" in changes)


def test_a_server_merges_the_part_of_an_update_that_a_contact_carried(tmp_path):
    (tmp_path / "met.csv").write_text("a,b,start,end,pdr\n" + "".join(f"0,{n},0,20,0.95\n" for n in range(1, 7)))
    learning = {"algorithm": "fedavg", "partial_merge": True}
    made = run(tmp_path / "run", {"network.contacts": tmp_path / "met.csv", "learning": learning, "rounds": 3})
    assert 0 < made.merges.query("device == 0")["share"].min() < 1


def test_it_is_replayed_and_described(traced, tmp_path):
    first = run(tmp_path / "first", traced)
    again = run(tmp_path / "again", {"network.recording": first.folder})
    assert_same_tables(again, first)
    assert methods.write(again) == []
    assert "as in the contact trace met.csv" in (again.folder / "methods.md").read_text()


def test_groups_take_the_devices_in_turn_and_may_be_roadside_units(traced, tmp_path):
    groups = {"cars": {"count": 4}, "units": {"count": 1, "roadside": True}}
    changes = {"groups": groups, "network.ids": list("bcdea"), "backhaul.cloud": True, "learning.algorithm": "fedasync"}
    made = run(tmp_path / "run", traced | changes | {"network.rate": 24.0})
    assert made.devices.set_index("name")["group"][["b", "a"]].tolist() == ["cars", "units"]
    assert made.metrics["bytes_wired"].any()
    with pytest.raises(InputError, match="groups have 4 devices, but the trace has 5"):
        run(tmp_path / "other", traced | {"groups.cars.count": 4})


@pytest.mark.parametrize(("rate", "segments"), [(1, 4), (24, 1)])
def test_a_segment_lasts_at_most_a_twentieth_of_a_mean_contact(traced, rate, segments):
    assert scenario(traced | {"transport.segments": "auto", "network.rate": rate}).segments == segments


@pytest.mark.parametrize(
    "changes",
    [{"mobility.speed": 3}, {"radio.buildings": "blocks"}, {"data.partition": "place"}, {"data.arrival": "place"}],
)
def test_a_setting_that_needs_positions_is_refused_by_name(traced, changes):
    with pytest.raises(InputError, match=rf"{next(iter(changes))} .*needs positions"):
        scenario(traced | changes)


@pytest.mark.parametrize(
    ("setting", "name", "code"),
    [
        ("learning.algorithm", "Placed", "self.position"),
        ("learning.algorithm", "Placed", "self.move_to(1, 1)"),
        ("schedule.policy", "decide", "pass"),
    ],
)
def test_code_that_needs_positions_is_told_that_there_are_none(traced, tmp_path, setting, name, code):
    (tmp_path / "own.py").write_text(PLACED.format(code))
    with pytest.raises(InputError, match="has no positions"):
        run(tmp_path / "run", traced | {setting: f"{tmp_path}/own.py:{name}"})


def test_an_environment_has_the_deliveries_of_a_run(traced, tmp_path):
    pytest.importorskip("pettingzoo")
    changes = traced | {"rounds": 4, "data.dataset": SMALL["data.dataset"]}
    env = hyperprism.parallel_env("agent10", changes, out=tmp_path / "episodes")
    env.reset(seed=0)
    while env.agents:
        env.step(dict.fromkeys(env.agents, 3))
    env.close()
    episode = hyperprism.load(next(tmp_path.rglob("summary.json")).parent)
    pd.testing.assert_frame_equal(episode.deliveries, run(tmp_path / "run", changes, scenario="agent10").deliveries)


def test_a_run_on_exported_contacts_has_those_contacts_and_nearly_the_same_deliveries(tmp_path):
    radio = run(tmp_path / "radio", {"mobility": {"area": 200, "speed": [3, 9]}, "rounds": 10}, learn=False)
    file = tmp_path / "one.txt"
    assert "8 hosts in 50 s" in invoked("export", radio.folder, "--out", file).stdout
    again = run(tmp_path / "again", {"network.contacts": file, "rounds": 10}, learn=False)
    columns = ["device", "other", "start", "end"]
    pd.testing.assert_frame_equal(again.contacts[columns], radio.contacts[columns], atol=1e-6, rtol=0)
    one, other = (
        set(each.deliveries.dropna(subset="arrived_at").set_index(["message", "receiver"]).index)
        for each in (radio, again)
    )
    assert len(one & other) > 0.95 * len(one | other) > 30
    assert "is not an earlier export" in invoked("export", radio.folder, "--out", radio.folder / "summary.json").stderr


def test_the_manual_has_the_kept_results_of_the_hospital():
    root = Path(__file__).parents[2]
    pages = "".join(page.read_text() for page in [*root.glob("docs/*.md"), root / "results/README.md"])
    for row in pd.read_csv(root / "results/reference/hospital/summary.csv").itertuples():
        accuracy = f"{100 * row.final_accuracy:.1f} ± {100 * row.final_accuracy_ci95:.1f}"
        assert f"| {row.method} | {accuracy} | {row.bytes_sent / 1e6:.0f} |" in pages
