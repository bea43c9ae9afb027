"""Models in parts: segments, and merging whatever arrived."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from support import IDEAL, assert_same_tables, invoked, joined, learn, network, run, scenario

from bridge.support.errors import InputError
from hyperprism.config.toml_files import to_toml
from hyperprism.scenario import resolve
from learner.messaging.coverage import Coverage
from learner.messaging.inbox import Inbox
from learner.settings import Learning
from ns3_scenarios.sources.simulated import estimate

TIMETABLED = f"{Path(__file__).parents[2] / 'benchmarks/speed/protocols.py'}:Timetabled"
FADING = {"radio.fading": "nakagami", "radio.coherence_time": 0, "learning.partial_merge": True, "mobility.area": 80}
NORM = """
from torch import nn

def net(shape, classes):
    return nn.Sequential(nn.Flatten(), nn.BatchNorm1d(784), nn.Linear(784, classes))
"""
# The first message has both coordinates, the second only the first, and the third only the second.
PARTS = Coverage(2, 1, np.zeros(3, int), torch.tensor([[1, 1], [1, 0], [0, 1]]).bool(), torch.arange(2))


def three_messages(rule=None):
    values, places = torch.tensor([[3.0, 3], [6, 99], [99, 12]]).double(), torch.arange(3)
    robust = rule and Learning(aggregation=rule, **{"radius": 1e9} if rule == "clipped" else {})
    return Inbox(
        places[:1] + 3, places[:1], 0 * places, places, places, places, places, values, places, PARTS, _robust=robust
    )


@pytest.mark.parametrize(("rule", "expected"), [(None, [3, 5]), ("clipped", [3, 5]), ("median", [3, 3])])
def test_each_coordinate_is_mixed_as_if_only_its_own_messages_had_come(rule, expected):
    inbox, own = three_messages(rule), torch.zeros(1, 2).double()
    assert inbox.mix(own, torch.full((3,), 1 / 4)).tolist() == [pytest.approx(expected)]
    assert inbox.total(own, torch.ones(3)).tolist() == [[9, 15]]
    assert inbox.values.isnan().tolist() == (~PARTS.arrived).tolist()


@pytest.mark.parametrize(
    "changes",
    [
        {"transport.segments": 5},
        {"transport.segments": 3, "learning.compression": "8-bit", "learning.aggregation": "median"},
        {"learning.compression": "top-k"},
        FADING | {"transport": {"segments": 2, "parity_frames": 1}},
    ],
)
def test_a_protocol_merges_the_parts_that_an_algorithm_does(changes, tmp_path):
    (tmp_path / "norm.py").write_text(NORM)
    changes = changes if "radio.fading" in changes else changes | IDEAL
    changes |= {"learning.model": f"{tmp_path}/norm.py:net", "schedule.stragglers": 0, "learning.learning_rate": 0.02}
    algorithm = run(tmp_path / "algorithm", changes | {"learning.algorithm": "dpsgd"})
    protocol = run(tmp_path / "protocol", changes := changes | {"learning.algorithm": TIMETABLED})
    assert set(protocol.messages["bytes"]) == set(algorithm.messages["bytes"])
    if "radio.fading" in changes:
        assert protocol.merges["share"].between(0.01, 0.49).sum() > 20
        run(tmp_path / "resumed", changes | {"rounds": 3})
        assert_same_tables(protocol, run(tmp_path / "resumed", changes, resume=True))
        return
    rows = (each.merges.sort_values(["time", "sender"]).drop(columns="message") for each in (algorithm, protocol))
    pd.testing.assert_frame_equal(*(each.reset_index(drop=True) for each in rows), atol=2e-3)
    assert protocol.metrics["loss"].tolist() == pytest.approx(algorithm.metrics["loss"].tolist(), rel=0.02)


@pytest.mark.parametrize("method", ["hyperprism", "wafl", "token-gossip", "fedavg"])
def test_every_merged_coordinate_is_in_a_frame_that_arrived(method, tmp_path):
    shared = FADING | {"transport.segments": 2, "wafl.alone": 0, "token_gossip": {"spend": 1, "capacity": 1}}
    # Unicast and a server's transfers lose frames only for lack of time.
    shared |= {
        "token-gossip": {"schedule.lifetime": 0.004},
        "fedavg": {"schedule.lifetime": 0.005, "server.upload_delay": 9, "schedule.period": 0.6},
    }.get(method, {})
    file = tmp_path / "stored.toml"
    file.write_text(to_toml(scenario({"learning.algorithm": method}, shared).stored()))
    made = run(tmp_path / "run", scenario=file, draw=method == "hyperprism")
    used = made.merges.merge(made.deliveries, left_on=["message", "device"], right_on=["message", "receiver"])
    whole, frames = 1 / made.settings["transport"].get("segments", 1), used["frames"].str.len()
    assert len(used) == len(made.merges)
    assert (used["heard_at"] <= used["time"]).all()
    assert (used["share"] < whole).sum() > 3
    assert (used["share"] / whole).tolist() == pytest.approx(
        (used["frames"].str.count(r"\+") / frames).tolist(), abs=0.02
    )
    assert made.summary["mean_coordinate_delivery_ratio"] > made.summary["mean_delivery_ratio"]
    assert (made.folder / "figures/parts.png").exists() == (method == "hyperprism")


def test_the_age_of_a_part_is_that_of_the_newest_message_that_had_it(tmp_path):
    made = run(tmp_path, IDEAL | {"transport.segments": 4})
    used = made.merges.query("device == 0").merge(made.messages[["message", "created_at"]])
    ages = made.freshness(0).iloc[-1]
    assert ages.iloc[25::50].tolist() == pytest.approx((30 - used.groupby("segment")["created_at"].max()).tolist())


def test_only_the_segments_that_were_sent_are_kept():
    settings = scenario(IDEAL | {"transport.segments": 8})
    done, used = learn(settings, *network(settings))
    assert done._store.format(0).payloads.values.shape[1] == 982 == (settings.plan().exchanges[0].bytes - 16) / 4
    assert used.groupby(["receiver", "time"])["segment"].nunique().mean() > 2.5


@pytest.mark.parametrize("method", ["choco-sgd", "push-sum", "scaffold", "feddyn", "cached-dfl", "fedasync"])
@pytest.mark.parametrize("change", [("learning.partial_merge", True), ("transport.segments", 2)])
def test_a_method_whose_merge_is_no_mean_refuses_parts(method, change):
    with pytest.raises(InputError, match=f"{change[0]} has no effect here, because it needs .*learning.algorithm"):
        resolve("roadside", [("learning.algorithm", method), change])


STUCK = {
    "cars and the built-in cnn": ("city", {"learning.model": "cnn"}),
    "brief contacts": ("city", {"learning.model": "cnn", "schedule.period": 1155}),
    "a full channel": ("adhoc50", {"learning.model": "mlp", "devices": 25}),
    "unicast": ("adhoc50", {"learning.model": "mlp", "learning.algorithm": "epidemic", "devices": 12}),
    "no segments": ("adhoc50", {"transport.message_bytes": 300_000, "learning.algorithm": "choco-sgd", "devices": 12,
                                "schedule.period": 1}),
}  # fmt: skip


@pytest.mark.parametrize("case", STUCK)
def test_models_cross_once_the_advice_is_taken(case):
    name, changes = STUCK[case]
    changes = {"devices": 14, "mobility.area": 300 if name == "city" else 100, "rounds": 1} | changes

    def delivered(settings):
        roster, reports = network(settings)
        return joined(reports, "deliveries").query("addressed")["arrived_at"].notna().mean(), roster.facts.notices

    before, (warning,) = delivered(resolve(name, changes.items()))
    setting, value = re.search(r"Try ([\w.]+) = (\d+)", warning).groups()
    after, warnings = delivered(resolve(name, (changes | {setting: int(value)}).items()))
    assert (after > max(0.65, before + 0.1), warnings) == (True, []), (before, after)
    assert (setting == "schedule.period") == (case == "no segments")


def test_the_load_and_the_contact_time_among_buildings_are_near_the_measured_ones(tmp_path):
    made = run(tmp_path, {"rounds": 10}, scenario="city", learn=False)
    expected = estimate(city := resolve("city"), city.plan())
    assert expected.load == pytest.approx(made.summary["mean_busy_ratio"], rel=0.4)
    assert expected.around.contact == pytest.approx(made.summary["link_duration"], rel=0.4)


def test_show_and_a_dry_run_warn_before_any_work(tmp_path):
    (tmp_path / "study.toml").write_text('scenario = "city"\n[vary]\n"learning.model" = ["logistic", "mlp"]\n')
    segments = resolve("city", [("learning.model", "mlp"), ("transport.segments", "auto")]).segments
    advice = f"Try transport.segments = {segments}"
    assert advice in invoked("show", "city", "--set", "learning.model=mlp").stdout
    warnings = invoked("sweep", "study.toml", "--dry-run", cwd=tmp_path).stderr.splitlines()
    (line,) = (each for each in warnings if "Try" in each)
    assert line.startswith("Warning: With learning.model = mlp: A message needs")
    assert advice in line


def test_auto_is_the_same_for_every_seed_and_length():
    found = {resolve("cifar-city", [change]).segments for change in (("seed", 1), ("seed", 2), ("rounds", 10))}
    assert found == {4}


def test_a_plug_in_that_cannot_see_what_is_missing_is_refused(tmp_path):
    lazy = (Path(__file__).parents[2] / "examples/lazy_gossip.py").read_text()
    (tmp_path / "own.py").write_text(lazy.replace("inbox.mix(", "inbox.total("))
    with pytest.raises(InputError, match="merges neither by inbox"):
        run(tmp_path / "run", IDEAL | {"learning.algorithm": f"{tmp_path}/own.py:LazyGossip", "transport.segments": 2})


def test_a_protocols_attacker_sees_the_honest_values_of_its_own_segment(tmp_path):
    (tmp_path / "own.py").write_text(
        "def attack(view):\n    assert (view.honest == view.message).all()\n    return view.message\n"
    )
    changes = {"learning.algorithm": TIMETABLED, "plugin.learn": False, "transport.segments": 2}
    made = run(tmp_path / "run", IDEAL | changes | {"attack": {"share": 0.3, "kind": f"{tmp_path}/own.py:attack"}})
    assert made.summary["attackers"] == 2
