"""What a handler sees and may do, and what it is told when it does wrong."""

import numpy as np
import pytest
import torch
from loops import SAMPLES, scripted
from support import IDEAL, scenario

from bridge.support.errors import InputError
from hyperprism.diagnostics.checks import examine
from learner.registry import PROTOCOLS

LOG = "self.memory.setdefault('log', []).append"


def logs(run):
    return [memory.get("log", []) for memory in run.memories]


def test_a_payload_goes_on_the_air_with_its_real_size_and_is_copied():
    start = (
        "x = torch.ones(1000, dtype=torch.float16)\n"
        "if self.device == 0: self.send(x=x, a=np.ones(3, np.int8), n=7, f=np.float32(2), b=True); x += 1"
    )
    run = scripted(start=start, receive=f"message['x'].zero_(); {LOG}((message['x'].sum().item(), 'y' in message))")
    assert run.messages[["bytes", "bytes_on_air"]].to_numpy().tolist() == [[2036, 2036 + 12 + 36]]
    assert logs(run) == [[], [(1000, False)], [(1000, False)]]


def test_training_takes_time_and_what_comes_meanwhile_waits():
    start = f"self.send() if self.device == 0 else self.train(4); self.gradient(); {LOG}(self.time)"
    run = scripted(start=start, receive=f"{LOG}((self.time, round(message.arrived_at, 3)))", tick=f"{LOG}(self.time)")
    # Two steps take the half second of a cycle. The tick at time 0 waits too.
    assert logs(run)[1] == [1.25, 1.25, (1.25, 0.02), 5.0, 10.0]


def test_a_round_is_scored_without_a_training_that_ends_after_it():
    run = scripted(
        start="self.set_timer(4.9, 'late')",
        timer="self.weights += 1; self.train(); self.weights += 1; self.record('late', 1)",
    )
    moved = [(models[0] - run.learner.workload.model.initial).mean().item() for models in run.models]
    assert moved == pytest.approx([1, 2], abs=0.01)
    assert run.columns == [[], ["late"]]


def test_the_weights_to_score_can_be_named():
    run = scripted(tick="self.score(self.weights * 0 + self.time if self.time < 5 else None); self.weights += 1")
    assert run.models[0].unique().tolist() == [0]
    torch.testing.assert_close(run.models[1][0], run.learner.workload.model.initial + 2)


@pytest.mark.parametrize("links", [{}, {"network.kind": "ideal", "network.graph": "ring"}])
def test_a_sender_learns_what_became_of_its_messages(links):
    far = {"mobility.positions": [[0, 0], [10, 0], [900, 0], [20, 0]]} | links
    start = "if self.device == 0: self.send(n=0); self.send(1, n=1); self.send(2, n=2)"
    run = scripted(far, start=start, sent=f"{LOG}((message['n'], message.to, acknowledged, self.time < 0.1))")
    assert logs(run)[0] == [(0, None, False, True), (1, 1, True, True), (2, 2, False, True)]


def test_a_message_that_expires_takes_no_later_one_with_it():
    start = "if self.device == 0: self.send(x=torch.zeros(500_000)); self.set_timer(0.3, 'small')"
    run = scripted(start=start, timer="self.send()", sent=f"{LOG}(round(self.time, 2))")
    assert run.deliveries["outcome"].tolist() == ["expired", "expired", "delivered", "delivered"]
    assert logs(run)[0] == [0.52, 0.52]


def test_a_device_knows_where_it_is_and_how_busy_the_channel_was(tmp_path):
    (tmp_path / "t.csv").write_text("id,time,x,y\na,0,0,0\na,20,40,0\nb,0,0,5\nb,20,0,5\nc,7,500,0\nc,20,500,0\n")
    trace = {"mobility.model": "trace", "mobility.file": tmp_path / "t.csv", "mobility.positions": []}
    tick = f"{LOG}((self.position[0], self.velocity[0], self.channel_busy)); self.device or self.send(x=self.weights)"
    run = scripted(trace, start=f"{LOG}(self.time)", tick=tick)
    busy = pytest.approx(run.radios["tx_time"][0] / 5)
    assert logs(run) == [
        [0, (0, 2, 0), (10, 2, busy), (20, 2, busy)],
        [0, (0, 0, 0), (0, 0, busy), (0, 0, busy)],
        [7, (500, 0, 0)],
    ]


def test_a_timer_waits_for_a_device_that_is_away():
    churn = {"mobility.mean_on": 1, "mobility.mean_off": 1, "rounds": 6} | IDEAL
    run = scripted(churn, start="self.set_timer(0.1, 't')", timer=f"{LOG}(self.time); self.set_timer(0.1, 't')")
    for log in logs(run):
        assert log[-1] > 20
        assert 0.25 < 0.1 * len(log) / 30 < 0.75
        assert np.diff(log).min() == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("handlers", "said"),
    [
        ({"tick": "self.send(word='hello')"}, "TypeError: word is a str, but a payload holds only"),
        ({"tick": "self.send(x=torch.zeros(2**24))"}, "67,108,880 bytes, and the limit is 67,108,864"),
        ({"tick": "self.send(3)"}, "to must be None or another device, from 0 to 2. Device 0 gave 3"),
        ({"tick": "self.send(self.device)"}, "another device"),
        ({"tick": "self.set_timer(-1, 'a')"}, "must be 0 or more and finite, not -1"),
        ({"tick": "self.set_timer(float('nan'), 'a')"}, "not nan"),
        ({"tick": "self.weights = self.weights[:5]"}, r"flat tensor of 7850 values, not one of shape \(5,\)"),
        ({"tick": "self.count = 1"}, r'self.count cannot be set. Keep all .* self.memory\["count"\]'),
        ({"tick": "self.record('a b', 1)"}, "cannot name a column"),
        ({"tick": "self.send()", "sent": "self.used(message, 1)"}, "a message that this device has received"),
        ({"tick": "self.set_timer(0, 'a')", "timer": "self.set_timer(0, 'a')"}, "1,000 handlers in a row"),
        ({"tick": "self.send()", "receive": "self.send()"}, "over 1,000 messages within one schedule.lifetime"),
        ({"start": "self.device or self.send(1)", "receive": "self.send(message.sender)"}, "1,000 handlers in a row"),
        ({"tick": "1 / 0"}, r"(?s)sample_protocols.py\", line \d+, in on_tick.*ZeroDivisionError"),
    ],
)
def test_a_mistake_gets_the_users_own_traceback(handlers, said):
    with pytest.raises(InputError, match=said) as caught:
        scripted(IDEAL | {"network.graph": "complete", "rounds": 5}, **handlers)
    assert "Scripted failed" in str(caught.value)
    assert "closed_loop.py" not in str(caught.value)


def test_a_device_that_cannot_keep_up_is_an_error():
    timer = "for _ in range(11_000 * (name == 'many')): self.set_timer(1, 'a')\nself.train(1)"
    with pytest.raises(InputError, match=r"over 10,000 calls wait for device 0, most of them of on_timer"):
        scripted(IDEAL, start="self.set_timer(0, 'many')", timer=timer)


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        ("{1, 2}", "set"),
        ("[(lambda: 0,)]", "function"),
        ("{'a': self.rng}", "Generator"),
        ("np.array([None])", "ndarray"),
        ("__import__('collections').defaultdict(list)", "defaultdict"),
    ],
)
def test_memory_that_a_checkpoint_cannot_hold_is_named_after_the_first_round(value, kind):
    with pytest.raises(InputError, match=rf"memory\['x'\] holds a {kind}"):
        scripted(IDEAL | {"rounds": 1}, start=f"self.memory['x'] = {value}")


def test_check_refuses_a_column_that_is_taken():
    with pytest.raises(InputError, match="such as own_loss"):
        examine(f"{SAMPLES}:Scripted", [("plugin.tick", "self.record('loss', 1)")])


def test_a_device_that_leaves_before_its_message_is_due_sends_nothing(tmp_path):
    (tmp_path / "t.csv").write_text(
        "id,time,x,y\na,0,0,0\na,0.3,0,0\na,7,0,0\na,7.3,0,0\nb,0,0,5\nb,0.5,0,5\nb,20,0,5\n"
    )
    trace = {
        "mobility.model": "trace",
        "mobility.file": tmp_path / "t.csv",
        "mobility.positions": [],
        "mobility.max_gap": 1,
    }
    run = scripted(trace, start="self.device or self.train() or self.send()", sent=f"{LOG}((self.time, acknowledged))")
    assert (len(run.messages), logs(run)[0]) == (0, [(7, False)])


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"learning.compression": "top-k", "learning.algorithm": "cached-dfl"}, "compression has no effect"),
        ({"pcap.devices": [0]}, "needs a learning.algorithm that is no protocol"),
        ({"learning.algorithm": f"{SAMPLES}:Constructed"}, "has an __init__"),
        ({"learning.algorithm": f"{SAMPLES}:Misspelt"}, "on_recieve, which would never be called.*on_receive"),
        ({"learning.algorithm": f"{SAMPLES}:PlainSettings"}, r"class Settings\(hyperprism.Settings\)"),
        ({"learning.algorithm": f"{SAMPLES}:Scripted", "plugin.tikc": ""}, "Did you mean plugin.tick"),
    ],
)
def test_settings_that_a_protocol_cannot_have_are_refused(changes, said):
    with pytest.raises(InputError, match=said):
        scenario({"learning.algorithm": "wafl"} | changes)


@pytest.mark.parametrize("name", [*PROTOCOLS, f"{SAMPLES.parents[2] / 'examples/when_moved.py'}:WhenMoved"])
def test_every_protocol_of_ours_passes_the_checks(name):
    own = {"wafl": [("wafl.alone", 1)], "token-gossip": [("token_gossip.capacity", 10)]}
    assert set(examine(name, own.get(name, [])).values()) == {None}


@pytest.mark.parametrize(
    ("name", "failed"),
    [("Shared", ["state in memory"]), ("Unseeded", ["same seed", "resume"]), ("Dividing", ["no messages"])],
)
def test_check_finds_each_kind_of_fault(name, failed):
    assert [check for check, fault in examine(f"{SAMPLES}:{name}").items() if fault] == failed
