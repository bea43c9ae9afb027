"""`learning.shared`: the layers that are sent and merged, and those that stay with each device."""

from pathlib import Path

import pytest
import torch
from support import IDEAL, assert_same_tables, digits, learner, network, run, scenario

import hyperprism
from bridge.support.errors import InputError
from learner.models.building import build
from learner.registry import ALGORITHMS

MODEL = f"{Path(__file__).parents[1] / 'protocols/own_loops.py'}:normed"
BODY = IDEAL | {"learning.model": MODEL, "learning.shared": "1.*", "mobility.area": 60, "rounds": 3}
WEIGHTS = 784 * 8 + 8


@pytest.mark.parametrize("method", sorted(ALGORITHMS.keys() - {"centralized"}))
def test_only_shared_layers_are_sent_and_no_merge_changes_a_private_one(method):
    settings = scenario({"learning.algorithm": method}, BODY)
    roster, reports = network(settings)
    made, merges = learner(settings, roster), []
    merge = made._merge

    def checked(*arguments):
        before = made._buffers.clone()
        merges.append(merge(*arguments))
        assert torch.equal(made._buffers, before)
        return merges[-1]

    made._merge = checked
    for report in reports:
        made.advance(report)
    assert merges
    heads = made.workload.model.named(made.models)["5.weight"][made.workload.has_data]
    assert len(heads.unique(dim=0)) == len(heads)
    assert {(each.bytes - 16) % (4 * WEIGHTS) for each in settings.plan().exchanges} == {0}


def test_private_layers_learn_as_shared_ones_do():
    """Alone, a device has nothing to merge, so it makes no difference which layers would be sent."""
    models = []
    for shared in ("*", ["1", "2.running_mean"]):
        changes = {"learning.algorithm": "local", "learning.shared": shared, "learning.optimiser": "adam"}
        settings = scenario(changes | {"learning.weight_decay": 0.01, "learning.schedule": "cosine"}, BODY)
        roster, reports = network(settings)
        made = learner(settings, roster)
        for report in reports:
            made.advance(report)
        models.append(made.workload.model.named(made.models))
    torch.testing.assert_close(*models, rtol=0, atol=1e-9)


@pytest.mark.parametrize("method", ["hyperprism", "fedavg", "event-triggered"])
def test_the_headline_is_each_devices_accuracy_on_its_own_test_data(method, tmp_path):
    changes = BODY | {"learning.algorithm": method, "learning.shared": ["1", "2"], "learning.optimiser": "momentum"}
    straight = run(tmp_path / "straight", changes, draw=method == "fedavg")
    last = straight.device_metrics.query("round == 3")["local_accuracy"].dropna()
    assert len(last) == 8
    assert straight.summary["metrics"] == ["local_accuracy"]
    assert straight.summary["final_local_accuracy"] == pytest.approx(last.mean())
    assert set(straight.messages.query("not control")["bytes"]) == {16 + 4 * (WEIGHTS + 4 * 8 + 1)}
    saved = torch.load(straight.folder / "models.pt")
    assert (len(saved["1.weight"].unique(dim=0)) == 1) == (method == "fedavg")
    run(tmp_path / "resumed", changes | {"rounds": 2})
    assert_same_tables(run(tmp_path / "resumed", changes, resume=True), straight)
    continued = {"learning.weights": str(straight.folder / "models.pt"), "learning.learning_rate": 0.0, "rounds": 1}
    again = torch.load(run(tmp_path / "again", changes | continued).folder / "models.pt")
    assert torch.equal(again["5.weight"], saved["5.weight"])


@pytest.mark.parametrize(
    ("name", "shared", "said"),
    [
        ("normed", ["1.*", "body.*"], r"'body.\*' matches nothing. The model trains 1.weight, 1.bias, 2.weight"),
        ("on_frozen", ["0.*"], "matches no parameter that is trained"),
    ],
)
def test_patterns_that_share_nothing_are_refused(name, shared, said):
    with pytest.raises(InputError, match=said):
        build(MODEL.replace("normed", name), digits().train_images.shape[1:], 10, shared=shared)


def test_a_study_compares_only_runs_that_are_scored_alike(tmp_path):
    def study(others):
        variants = {"FedPer": {"learning.shared": "1.*"}, "FedAvg": others}
        fixed = IDEAL | {"devices": 4, "rounds": 2, "data.dataset": "mnist-5k", "learning.model": MODEL}
        keys = {"set": fixed | {"learning.algorithm": "fedavg"}, "variants": {"method": variants}, "seeds": [0, 1]}
        return hyperprism.sweep({"scenario": "adhoc50", **keys}, out=tmp_path, workers=1)

    with pytest.raises(InputError, match=r'Give the others learning.shared = "\*"'):
        study({})
    assert study({"learning.shared": "*"}).runs["final_local_accuracy"].notna().sum() == 4
