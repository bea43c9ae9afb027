"""Each built-in protocol does what sets it apart."""

import numpy as np
import pytest
from loops import play
from support import IDEAL

MODEL = 31_416
ALL_HEAR = IDEAL | {"network.graph": "complete", "schedule.stragglers": 0.0, "devices": 4, "rounds": 10}


def models_sent(run):
    return run.messages[run.messages["bytes"] >= MODEL]


def test_event_triggered_sends_less_as_its_threshold_rises_and_greets_a_new_neighbour():
    def count(threshold, greets=False):
        own = {"event_triggered": {"threshold": threshold, "new_neighbours": greets}}
        return len(models_sent(play(ALL_HEAR | own | {"learning.algorithm": "event-triggered"})))

    assert count(0.0) > count(0.06) > count(1e6) == 0
    assert 4 <= count(1e6, greets=True) <= 8


def test_cached_dfl_carries_a_model_between_devices_that_never_meet(tmp_path):
    (tmp_path / "t.csv").write_text(
        "id,time,x,y\na,0,0,0\na,60,0,0\nb,0,0,5\nb,12,0,5\nb,14,300,5\nb,60,300,5\nc,0,300,0\nc,60,300,0\n"
    )
    ferry = {"mobility.model": "trace", "mobility.file": tmp_path / "t.csv", "schedule.stragglers": 0.0, "rounds": 4}
    run = play(ferry | {"learning.algorithm": "cached-dfl", "cached_dfl.stale_after": 10})
    assert run.deliveries.query("sender == 0 and receiver == 2").empty
    assert {origin: each.sender for origin, each in run.memories[2]["cache"].items()} == {0: 1, 1: 1}


def test_cached_dfl_keeps_the_newest_models_and_weights_them_by_their_samples():
    run = play(ALL_HEAR | {"learning.algorithm": "cached-dfl", "cached_dfl.cache_size": 2})
    samples = [device.samples for device in run.learner.devices]
    assert [len(memory["cache"]) for memory in run.memories] == [2] * 4
    for (_, device), used in run.uses.groupby(["time", "receiver"]):
        total = samples[device] / (1 - used["weight"].sum())
        assert all(np.isclose(share * total, samples, rtol=1e-4).any() for share in used["weight"])
    assert len(run.uses) > 50


@pytest.mark.parametrize(("density", "trainings"), [(0.0, [3]), (1.0, [9, 10, 11])])
def test_wafl_trains_alone_at_first_and_later_only_after_a_contact(density, trainings):
    links = {"network.graph": "random", "network.density": density}
    run = play(ALL_HEAR | links | {"learning.algorithm": "wafl", "wafl.alone": 3})
    assert {device.state.trainings for device in run.learner.devices} <= set(trainings)
    assert models_sent(run).empty == (density == 0)
    assert (models_sent(run)["sent_at"] > 10).all()


def test_token_gossip_sends_no_more_than_its_account_allows():
    run = play(ALL_HEAR | {"learning.algorithm": "token-gossip", "token_gossip": {"spend": 2, "capacity": 4}})
    sent = models_sent(run)
    assert (sent["destination"] >= 0).all()
    assert sent.groupby("sender").size().between(5, 2 + 10).all()
    assert all(0 <= memory["tokens"] <= 4 for memory in run.memories)


def test_hyperprism_adaptive_speaks_less_with_more_patience_and_on_a_busy_channel():
    def count(patience, period):
        times = {
            "schedule": {"period": period, "train_time": 0.01},
            "rounds": 16,
            "hyperprism_adaptive.target_busy": 0.02,
        }
        return len(
            play(
                times | {"learning.algorithm": "hyperprism-adaptive", "hyperprism_adaptive.patience": patience}
            ).messages
        )

    assert count(0.0, 5.0) > 1.5 * count(2.0, 5.0) > 1.5 * 1.2 * count(2.0, 0.15) > 0


def test_event_triggered_counts_silent_neighbours_and_scales_its_threshold_with_the_learning_rate():
    def played(rate):
        own = {"event_triggered": {"threshold": 0.06, "new_neighbours": False}, "learning.learning_rate": rate}
        return play(ALL_HEAR | own | {"learning.algorithm": "event-triggered", "schedule.mode": "rounds"})

    run = played(1e-4)
    assert run.uses.groupby(["time", "receiver"]).size().min() < 3
    assert set(run.uses["weight"]) == {1 / 4}
    assert 0 < len(models_sent(run)) < 30
    assert abs(len(models_sent(run)) - len(models_sent(played(1e-5)))) <= 1
