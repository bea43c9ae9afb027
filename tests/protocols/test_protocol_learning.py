"""Optimisers, attackers and arriving data in a closed loop."""

import pytest
import torch
from loops import play, scripted
from support import IDEAL

from bridge.support.errors import InputError
from hyperprism.diagnostics.checks import examine

ADAM = {"learning.optimiser": "adam", "learning.local_steps": 1}


def test_train_takes_the_optimisers_steps():
    run = scripted(IDEAL | ADAM | {"rounds": 1}, tick="self.train(); self.score(self.weights)")
    # Adam's first step moves every weight that has a gradient by the step size.
    moved = (run.models[0] - run.learner.workload.model.initial)[:, -10:].abs()
    torch.testing.assert_close(moved, torch.full_like(moved, 0.01), rtol=0.01, atol=0)
    with pytest.raises(InputError, match=r"does not train by self\.train.* learning\.optimiser"):
        scripted(IDEAL | ADAM, tick="self.weights -= self.gradient()")


def test_an_attacker_forges_a_model_in_any_form_and_no_control_message():
    changes = IDEAL | {"attack.share": 0.34, "network.density": 1.0, "data.partition": "iid"}
    tick = "two = self.weights * 0 + 2; self.send(a=two[:-10], b=two[-10:].char()); self.send(place=two[:3])"
    receive = (
        "for n in {'a', 'b', 'place'} & {*message._payload}: self.memory[message.sender, n] = message[n][0].item()"
    )
    run = scripted(changes, tick=tick, receive=receive)
    heard, attackers = run.memories[0] | run.memories[1], run.learner.workload.attackers.mask
    found = [[heard[n, name] for name in ("a", "b", "place")] for n in range(3)]
    assert found == [[-2, -2, 2] if lies else [2, 2, 2] for lies in attackers]


def test_attackers_see_only_the_honest_vehicles_own_updates():
    groups = {"cars": {"count": 4}, "units": {"count": 2, "roadside": True}}
    changes = {"groups": groups, "backhaul.cloud": True, "learning.algorithm": "fedbuff", "fedbuff.buffer": 2}
    changes |= {"attack": {"share": 0.25, "kind": "alie"}, "network.graph": "complete", "data.partition": "iid"}
    attackers = play(IDEAL | changes | {"rounds": 3}).learner.workload.attackers
    assert {key[:2] for key in attackers.seen} == {(n, "update") for n in range(4) if not attackers.mask[n]}


def test_a_protocol_merges_by_the_robust_rule():
    changes = IDEAL | {"learning.algorithm": "event-triggered", "event_triggered.threshold": 0, "rounds": 3}
    changes |= {
        "attack.share": 0.125,
        "attack.scale": 1e6,
        "learning.learning_rate": 0.01,
        "network.density": 1.0,
        "data.partition": "iid",
    }
    for rule, survives in (("mean", False), ("clipped", True)):
        run = play(changes | {"learning.aggregation": rule, "schedule.mode": "rounds"})
        assert (run.models[-1][run.learner.workload.scored].abs().max() < 1) == survives


def test_samples_arrive_and_all_of_it_resumes():
    arriving = {"data.arrival": "time", "data.rate": 1, "data.partition": "iid"}
    run = scripted(IDEAL | arriving | {"rounds": 3}, tick="self.memory.setdefault('held', []).append(self.samples)")
    assert (run.memories[0]["held"][:3], run.learner.held.tolist()) == ([0, 5, 10], [15] * 3)
    changes = ADAM | arriving | {"attack.share": 0.25, "attack.kind": "alie", "learning.aggregation": "median"}
    assert not any(examine("hyperprism-adaptive", changes.items()).values())


def test_a_stated_size_counts_for_each_model_in_a_message():
    tick = "self.send(); self.send(model=self.weights); self.send(a=self.weights, b=self.weights); "
    tick += "self.send(model=self.weights.half(), version=1)"
    run = scripted(IDEAL | {"transport.message_bytes": 1000, "rounds": 1}, tick=tick)
    assert sorted(run.messages.query("sender == 0")["bytes"]) == [16, 500, 1000, 2000]
