"""Protocols on the sidelink."""

import pandas as pd
import pytest
from loops import BUSY, play, same, scripted

from bridge.support.errors import InputError

LTE = {"radio.standard": "lte-v2x"}
CHATTER = "self.send(padding=torch.zeros(1000)); self.send((self.device + 1) % 3, padding=torch.zeros(1000))"


def test_a_power_and_a_rate_act_as_the_settings_do():
    far = LTE | {"mobility.positions": [[0, 0], [90, 0], [180, 0]], "transport.frame_bytes": 737}
    tuned = scripted(far, start="self.tx_power = 23; self.rate = 8.504", tick=CHATTER)
    fixed = scripted(far | {"radio.tx_power": 23, "radio.mcs": 11}, tick=CHATTER)
    for name in ("messages", "deliveries", "links"):
        pd.testing.assert_frame_equal(getattr(tuned, name), getattr(fixed, name), check_exact=True, obj=name)
    assert set(tuned.messages.query("destination >= 0")["acked_at"].notna()) == {True, False}
    with pytest.raises(InputError, match=r"self\.rate = 4\.264\. transport\.frame_bytes is 737.* at most 521"):
        scripted(far, start="self.rate = 4.264")


def test_a_steered_device_is_heard_where_it_goes():
    start = "if self.device == 2: self.move_to(20, 0)"
    run = scripted(LTE | {"mobility.positions": [[0, 0], [10, 0], [320, 0]], "rounds": 4}, start=start, tick=CHATTER)
    heard = run.deliveries.query("sender == 2 and outcome == 'delivered'")
    assert heard["round"].min() > 1
    assert set(heard.query("round == 4")["distance"].round()) == {10, 20}


def test_pauses_change_nothing_and_nothing_arrives_while_all_is_said_to_be_quiet():
    promised = [0.0]

    def often(ask, step):
        answer = ask(step.model_copy(update={"next_event": step.next_event and step.next_event - 0.0005}))
        quiet_until = min([promised.pop(), *(send.sent_at for send in step.sends)])
        assert all(heard.time >= quiet_until for heard in answer.progress.notifications)
        promised.append(answer.progress.quiet_until)
        return answer

    radio = {"radio": {"standard": "nr-v2x", "reservation_period": 0.002, "retransmissions": 1}, "rounds": 3}
    same(run := play(BUSY | radio), play(BUSY | radio, often))
    assert run.messages["acked_at"].notna().any()
