import itertools

import numpy as np
import pytest
from support import IDEAL, joined, learn, network, scenario

from bridge.support.errors import InputError

RADIO = {"devices": 10, "rounds": 5, "network.block_rounds": 2, "mobility.speed": [5, 15], "mobility.area": 100}


def pairs_of(rows, *columns):
    return set(map(tuple, rows[list(columns)].to_numpy().tolist()))


def test_pairs_are_a_maximal_matching_of_the_links_as_the_round_starts():
    _, reports = network(scenario(RADIO | {"learning.algorithm": "swarm-sgd"}))
    for before, report in itertools.pairwise(reports):
        links = pairs_of(joined([before], "links"), "sender", "receiver")
        sent = pairs_of(joined([report], "messages"), "sender", "destination")
        busy = [sender for sender, _ in sent]
        assert sent == {pair[::-1] for pair in sent} <= links
        assert len(busy) == len(set(busy)) > 0
        assert all(one in busy or other in busy for one, other in links)


def test_over_a_lossy_radio_push_sum_loses_no_mass_and_a_pair_averages_together():
    fading = RADIO | {"radio.fading": "nakagami", "rounds": 8}
    settings = scenario(fading | {"learning.algorithm": "push-sum"})
    roster, reports = network(settings)
    assert 0.05 < joined(reports, "messages")["acked_at"].isna().mean() < 0.7
    both = joined(reports, "messages").merge(joined(reports, "deliveries"), on="message")
    unsure = (both["arrived_at"].notna() & both["acked_at"].isna()).sum()
    total = learn(settings, roster, reports)[0].state["mass"][:, -1].sum()
    # Only a message that arrived while an acknowledgement of it was lost for good is counted twice.
    assert total == pytest.approx(10) if not unsure else 10 < total < 10 + unsure

    settings = scenario(fading | {"learning.algorithm": "swarm-sgd"})
    roster, reports = network(settings)
    used, acked = learn(settings, roster, reports)[1], joined(reports, "messages").dropna(subset="acked_at")
    assert pairs_of(used[used["weight"] > 0], "cycle", "receiver") == pairs_of(used, "cycle", "receiver") & pairs_of(
        acked, "cycle", "sender"
    )
    assert set(used["weight"]) == {0, 0.5}


def test_peers_are_distinct_neighbours():
    _, reports = network(scenario(IDEAL | {"learning.algorithm": "epidemic", "epidemic.peers": 3}))
    messages, links = joined(reports, "messages"), joined(reports, "links")
    chosen = pairs_of(messages, "round", "sender", "destination")
    assert len(chosen) == len(messages)
    assert chosen <= pairs_of(links, "round", "sender", "receiver")
    sent, degrees = (rows.groupby(["round", "sender"]).size() for rows in (messages, links))
    assert sent.equals(degrees.clip(upper=3))


def test_each_exchange_is_on_the_air_between_its_prepare_and_its_merge():
    settings = scenario(RADIO | {"learning.algorithm": "mudag", "mudag.exchanges": 3})
    roster, reports = network(settings)
    events = joined(reports, "events").pivot(index=["device", "cycle", "exchange"], columns="kind", values="time")
    messages = joined(reports, "messages").join(events, on=["sender", "cycle", "exchange"])
    assert len(messages) == 10 * 5 * 3
    assert (messages["bytes_on_air"] > 31_416).all()
    assert (messages["prepare"] <= messages["sent_at"]).all()
    arrived = joined(reports, "deliveries").dropna(subset="arrived_at").merge(messages, on="message")
    assert (arrived["arrived_at"] <= arrived["merge"]).all()
    assert set(learn(settings, roster, reports)[1]["message"]) == set(arrived["message"])


def test_local_sends_nothing():
    _, reports = network(scenario(RADIO | {"learning.algorithm": "local"}))
    assert joined(reports, "messages").empty
    assert (joined(reports, "radios")["tx_time"] == 0).all()


def policy(tmp_path, body, changes=IDEAL):
    (tmp_path / "policy.py").write_text(f"def decide(view, edge=0):\n    {body}\n")
    return network(scenario({"schedule.policy": f"{tmp_path}/policy.py:decide"}, changes))[1]


def test_a_policy_decides_whether_and_to_whom(tmp_path):
    body = "return view.neighbours[:2] if view.position[0] < edge else view.round % 2 == 0"
    reports = policy(tmp_path, body, RADIO | {"mobility.model": "static", "schedule.arguments": {"edge": 50}})
    messages, last = joined(reports, "messages"), reports[-1]
    west = messages["sender"].isin(np.flatnonzero(last["positions"]["x"] < 50))
    assert pairs_of(messages[~west], "round", "destination") == {(2, -1), (4, -1)}
    first_two = joined([last], "links").groupby("sender").head(2)
    assert pairs_of(messages[west], "sender", "destination") == pairs_of(
        first_two[first_two["sender"].isin(messages["sender"][west])], "sender", "receiver"
    )


def test_on_ideal_links_a_unicast_to_a_stranger_is_lost(tmp_path):
    reports = policy(tmp_path, "return [(view.device + 1) % 8]")
    deliveries, links = joined(reports, "deliveries"), pairs_of(joined(reports, "links"), "round", "sender", "receiver")
    assert set(deliveries["outcome"]) == {"delivered", "weak"}
    for row in deliveries.itertuples():
        assert (row.outcome == "delivered") == ((row.round, row.sender, row.receiver) in links)


@pytest.mark.parametrize("answer", ["None", "3", "[view.device]", "[8]", "[-1]", "[0.5]", "'yes'"])
def test_a_bad_answer_is_named(tmp_path, answer):
    with pytest.raises(InputError, match="A policy returns True"):
        policy(tmp_path, f"return {answer}")
