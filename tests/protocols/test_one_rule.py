"""A rule gives one result, whether it is written as an algorithm or as a protocol."""

from pathlib import Path

import pytest
import torch
from loops import play, scripted
from support import IDEAL, learn, network, run, scenario

from hyperprism import InputError

TUTORIAL = {"learning.algorithm": f"{Path(__file__).parents[2]}/examples/when_moved.py:WhenMoved"}
NORMED = """
from torch import nn

def model(shape, classes):
    return nn.Sequential(nn.Flatten(), nn.Linear(784, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, classes))
"""
# It calls neither `merge`, `used` nor `score`.
PLAIN = {
    "start": "self.memory['in'] = {}",
    "receive": "self.memory['in'][message.sender] = message",
    "tick": "self.weights = sum((each['model'] for each in self.memory['in'].values()), self.weights) / "
    "(1 + len(self.memory['in'])); self.memory['in'] = {}; self.train(); self.send(model=self.weights)",
}


@pytest.fixture
def normed(tmp_path):
    (tmp_path / "normed.py").write_text(NORMED)
    return {"learning.model": f"{tmp_path}/normed.py:model"}


def as_algorithm(changes):
    settings = scenario(shared=changes | {"learning.algorithm": "dpsgd"})
    return learn(settings, *network(settings), torch.float32)[0].models


@pytest.mark.parametrize("rule", [{}, {"learning.aggregation": "median"}, {"learning.half_life": 2}])
def test_the_tutorials_protocol_is_dpsgd_with_its_batch_norm_too(normed, rule):
    changes = IDEAL | normed | rule | {"schedule.reaction": 0.0001}
    protocol = play(changes | TUTORIAL | {"plugin.threshold": 0})
    torch.testing.assert_close(protocol.models[-1], as_algorithm(changes), rtol=0, atol=1e-4)
    assert set(protocol.messages["bytes"]) == {scenario(normed).plan().exchanges[0].bytes}


def test_a_mean_written_by_hand_is_dpsgd_with_uniform_weights(normed):
    row = {"mobility.positions": [[0, 0], [10, 0], [20, 0]], "schedule.stragglers": 0.0, "schedule.mode": "async"}
    changes = IDEAL | normed | row | {"rounds": 5, "schedule.reaction": 0.0001}
    expected = as_algorithm(changes | {"learning.mixing": "uniform"})
    torch.testing.assert_close(scripted(changes, **PLAIN).models[-1], expected, rtol=0, atol=1e-4)


def test_a_server_behind_roadside_units_has_the_vehicles_statistics(normed):
    groups = {"cars": {"count": 3}, "units": {"count": 1, "roadside": True}}
    changes = {"groups": groups, "backhaul.cloud": True, "learning.algorithm": "fedbuff", "fedbuff.buffer": 3}
    made = play(IDEAL | normed | changes | {"network.graph": "complete", "data.partition": "iid"})
    size, untrained = len(made.learner.workload.model.initial), made.learner.workload.model.initial_buffers
    buffers = made.models[-1][:, size:]
    assert ((buffers - untrained).abs().amax(1) > 0.1).all()
    torch.testing.assert_close(buffers[3], buffers[4])


def test_a_stated_size_holds_for_a_model_with_buffers(normed):
    made = play(IDEAL | normed | {"learning.algorithm": "event-triggered", "transport.message_bytes": 100_000})
    assert set(made.messages.query("not control")["bytes"]) == {100_000}


def test_control_traffic_is_counted_apart_from_models(tmp_path):
    made = run(tmp_path, {"learning.algorithm": "wafl", "wafl.alone": 0, "radio.fading": "nakagami", "rounds": 3})
    assert (made.messages["control"] == (made.messages["bytes"] == 16)).all()
    deliveries = made.deliveries.merge(made.messages[["message", "control"]])
    deliveries["latency"] = deliveries["arrived_at"] - deliveries["sent_at"]
    for control, prefix in ((False, ""), (True, "control_")):
        own, sent = deliveries[deliveries["control"] == control], made.messages[made.messages["control"] == control]
        ratios = own[own["addressed"]].groupby("round")["latency"].agg(lambda each: each.notna().mean())
        assert made.metrics[f"{prefix}delivery_ratio"].tolist() == pytest.approx(ratios.tolist())
        assert made.metrics[f"{prefix}latency_mean"].tolist() == pytest.approx(
            own.groupby("round")["latency"].mean().tolist()
        )
        assert made.summary[f"{prefix}bytes_sent"] == sent["bytes"].sum()
    assert made.metrics["latency_mean"].min() > 10 * made.metrics["control_latency_mean"].max()
    assert (
        made.summary["bytes_on_air"] == made.messages["bytes_on_air"].sum() == made.device_metrics["bytes_on_air"].sum()
    )
    assert made.delivery_by_distance["pairs"].sum() == 7 * (~made.messages["control"]).sum()


def test_ticks_that_a_long_training_swallows_are_counted():
    assert scripted(IDEAL | {"rounds": 10}, tick="self.train()").learner.notices() == []
    # Of the ticks at 0 to 50 s, four find one that still waits.
    (notice,) = scripted(IDEAL | {"rounds": 10}, tick="self.train(40)").learner.notices()
    assert notice.startswith("36% of the ticks were lost")


@pytest.mark.parametrize(("payload", "said"), [("w=self.weights", "called model"), ("model=self.weights[1:]", "flat")])
def test_merge_refuses_a_model_that_it_cannot_find(payload, said):
    with pytest.raises(InputError, match=said):
        scripted(IDEAL | {"network.density": 1.0}, tick=f"self.send({payload})", receive="self.merge([message])")
