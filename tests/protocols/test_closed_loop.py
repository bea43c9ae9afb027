"""The closed loop against the open one, against stock ns-3, and against cause and effect."""

import itertools

import numpy as np
import pandas as pd
import pytest
import torch
from loops import BUSY, TIMETABLED, play, same, scripted
from support import IDEAL, joined, learn, network, scenario

from bridge.contract.steps import Answer

CROWDED = {"devices": 16, "rounds": 4, "schedule": {"period": 0.3, "train_time": 0.03, "lifetime": 0.03}}


@pytest.mark.parametrize(
    "changes",
    [{}, {"network.engine": "stock"}, {"radio.fading": "nakagami", "background.senders": 2}, IDEAL],
    ids=["parked", "stock", "fading", "ideal"],
)
def test_sending_when_dpsgd_does_gives_its_deliveries(changes):
    _, reports = network(
        scenario(shared=CROWDED | changes | {"learning.algorithm": "dpsgd", "network.block_rounds": 4})
    )
    closed = play(CROWDED | changes | {"learning.algorithm": TIMETABLED, "plugin.learn": False})
    theirs, ours = (
        rows.sort_values(["sent_at", "receiver"], ignore_index=True).drop(columns="message")
        for rows in (joined(reports, "deliveries"), closed.deliveries)
    )
    assert len(theirs) > 200
    assert theirs["outcome"].nunique() > (changes != IDEAL)
    pd.testing.assert_frame_equal(ours, theirs, rtol=0, atol=1e-12)
    for name in ("radios", "links"):
        pd.testing.assert_frame_equal(getattr(closed, name), joined(reports, name), check_exact=True)


def test_the_same_rule_as_a_protocol_learns_the_same_models():
    changes = {"rounds": 6, "schedule.reaction": 0.0001, "schedule.max_age": 100}
    settings = scenario(shared=IDEAL | changes | {"learning.algorithm": "dpsgd"})
    algorithm, merges = learn(settings, *network(settings), torch.float32)
    protocol = play(IDEAL | changes | {"learning.algorithm": TIMETABLED})
    assert len(protocol.uses) == len(merges) > 50
    torch.testing.assert_close(protocol.models[-1], algorithm.models, rtol=0, atol=1e-6)


def drawn(seed):
    rng = np.random.default_rng(seed)
    extras = [
        {},
        {"mobility.mean_on": 0.3, "mobility.mean_off": 0.1},
        {"radio.fading": "nakagami"},
        {"transport.repeats": 1},
    ]
    reaction = {"schedule.reaction": float(rng.choice([0.0001, 0.002, 0.05, 0.3]))}
    return BUSY | reaction | {"seed": seed, "schedule.mode": str(rng.choice(["async", "rounds"]))} | extras[seed % 4]


@pytest.mark.parametrize(("seed", "links"), [*((seed, {}) for seed in range(8)), (1, IDEAL), (2, IDEAL)])
def test_no_device_reacts_before_a_message_has_arrived_or_sooner_than_the_reaction(seed, links):
    run = play(changes := drawn(seed) | links)
    waits, control = run.messages["sent_at"] - run.messages["created_at"], run.messages["control"]
    np.testing.assert_allclose(waits[control], changes["schedule.reaction"])
    assert (waits.min() >= 0, control.any()) == (True, True)
    heard = run.uses.merge(run.deliveries, on=["message", "receiver", "sender"], how="left")
    assert len(heard) > 20
    # The protocol gives the time of arrival that it was told as the weight.
    assert (heard["weight"] == heard["arrived_at"]).all()
    assert (heard["time"] >= heard["arrived_at"]).all()
    assert (heard["arrived_at"] >= heard["sent_at"]).all()
    assert not heard.duplicated(["message", "receiver"]).any()
    if "mobility.mean_off" not in changes:
        assert len(heard) >= (run.deliveries["arrived_at"] < 0.8).sum()


@pytest.mark.parametrize("seed", range(4))
def test_both_engines_give_the_same_run_wherever_the_network_pauses(seed):
    parked, early = play(drawn(seed)), itertools.cycle([0.0, 0.0007, 0.01])
    same(parked, play(drawn(seed) | {"network.engine": "stock"}))

    def impatient(ask, step):
        """It pauses early, and never lets the learner go ahead."""
        answer = ask(step.model_copy(update={"next_event": step.next_event and step.next_event - next(early) / 20}))
        return Answer(answer.progress.model_copy(update={"quiet_until": 0.0}), answer.report)

    same(parked, play(drawn(seed), impatient))
    assert parked.deliveries["outcome"].nunique() > 1
    assert parked.messages["acked_at"].notna().any()


def test_a_standard_that_only_stock_covers_runs_too():
    run = play(BUSY | {"radio.standard": "ax"})
    assert run.messages["acked_at"].notna().any()
    assert run.deliveries["frames"].str.len().nunique() == 2


@pytest.mark.parametrize("links", [{}, IDEAL], ids=["radio", "ideal"])
def test_an_idle_device_handles_a_message_as_it_arrives(links):
    handlers = {"tick": "self.send(hello=True)", "receive": "self.used(message, message.arrived_at)"}
    uses = scripted({"schedule.mode": "async", "rounds": 4} | links, **handlers).uses
    assert len(uses) >= 10
    assert (uses["time"] == uses["weight"]).all()
