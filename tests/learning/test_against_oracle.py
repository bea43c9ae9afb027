import numpy as np
import pytest
import torch
from oracle import oracle
from support import IDEAL, digits, learn, learner, network, scenario

RADIO = {"devices": 10, "rounds": 8, "network.block_rounds": 4, "mobility.area": 90, "schedule.stragglers": 0.3}
FADING = RADIO | {"radio.fading": "nakagami", "learning.partial_merge": True}
CASES = {
    "radio": RADIO,
    "radio in rounds": RADIO | {"schedule.mode": "rounds", "hyperprism.power": 3, "hyperprism.scale": 0.5},
    "partial merge": FADING,
    "partial top-k": FADING | {"learning.compression": "top-k", "learning.top_k": 0.3, "learning.algorithm": "dpsgd"},
    "partial segments": FADING | {"transport": {"segments": 3, "parity_frames": 1}, "learning.half_life": 4},
    "segments": IDEAL | {"transport.segments": 19, "learning.mixing": "oracle", "schedule.stragglers": 0.5},
    "top-k segments": IDEAL | {"transport.segments": 3, "learning.compression": "top-k", "learning.mixing": "uniform"},
    "top-k": IDEAL | {"learning.compression": "top-k"},
    "oracle mixing": IDEAL | {"learning.mixing": "oracle", "hyperprism.hypernetwork_rate": 0.5},
    "churn": IDEAL | {"rounds": 12, "mobility.mean_on": 12, "mobility.mean_off": 6, "learning.mixing": "uniform"},
    "old messages": IDEAL | {"schedule.max_age": 3, "rounds": 20, "schedule.stragglers": 0.5},
    "slow receivers": IDEAL | {"schedule.max_age": 50, "schedule.stragglers": 0.5, "schedule.straggler_slowdown": 3},
    "devices without data": IDEAL | {"devices": 16, "data.alpha": 0.001, "schedule.train_time": 0},
}


@pytest.mark.parametrize("case", CASES)
def test_batched_learner_equals_one_event_at_a_time(case):
    settings = scenario(CASES[case])
    roster, reports = network(settings)
    batched, used = learn(settings, roster, reports)
    models, merges = oracle(settings, batched.workload, digits(), reports)
    assert len(merges) > 20
    np.testing.assert_allclose(used[["time", "receiver", "message", "weight", "share"]], merges, rtol=1e-12)
    torch.testing.assert_close(batched.models, models, rtol=0, atol=1e-9)
    assert (used["share"] < 1).any() == ("partial" in case or "top-k" in case or "segments" in case)
    assert case != "devices without data" or not batched.workload.has_data.all()


@pytest.mark.parametrize("case", ["radio", "partial top-k", "partial segments", "churn", "slow receivers"])
def test_a_restored_learner_goes_on_exactly(case, tmp_path):
    settings = scenario(CASES[case])
    roster, reports = network(settings)
    straight, _ = learn(settings, roster, reports, torch.float32)
    resumed = learner(settings, roster, torch.float32)
    for report in reports:
        torch.save(resumed.save(), tmp_path / "saved.pt")
        resumed = learner(settings, roster, torch.float32)
        resumed.restore(torch.load(tmp_path / "saved.pt", weights_only=True))
        resumed.advance(report)
    assert torch.equal(resumed.models, straight.models)


def test_only_messages_that_are_still_wanted_are_kept():
    settings = scenario(IDEAL | {"rounds": 60, "learning.local_steps": 1})
    done, _ = learn(settings, *network(settings))
    assert len(done._store.format(0).payloads.values) <= 4 * settings.devices
