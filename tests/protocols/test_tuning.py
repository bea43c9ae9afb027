"""A power and a rate for each message."""

import numpy as np
import pandas as pd
import pytest
from loops import scripted
from support import IDEAL, joined, network, scenario

from bridge.contract.steps import Send, Step
from bridge.support.errors import InputError
from ns3_scenarios.energy import EnergyMeter
from ns3_scenarios.radio.airtime import airtime
from ns3_scenarios.radio.settings import Radio

# The range is 51 m at first, 30 m at 54 Mb/s, and 150 m at 30 dBm.
ROW = {"mobility.positions": [[0, 0], [40, 0], [140, 0], [400, 0]]}
CHATTER = "self.send(padding=torch.zeros(3000)); self.send((self.device + 1) % 4, padding=torch.zeros(3000))"


def joules(run):
    settings = run.learner.settings
    devices = network(scenario(ROW | {"radio.tx_power": settings.radio.tx_power}, {"rounds": 1}))[0].devices
    return EnergyMeter.of(settings, devices).joules(run.radios)


@pytest.mark.parametrize(
    ("standard", "power", "rate"), [("a", 30, 6), ("a", 22, 54), ("p", 20, 27), ("n", 30, 65), ("ax", 28, 8.6)]
)
def test_setting_them_at_the_start_gives_the_run_of_a_scenario_that_has_them(standard, power, rate):
    radio = ROW | {"radio.standard": standard}
    tuned = scripted(radio, start=f"self.tx_power = {power}; self.rate = np.float32({rate})", tick=CHATTER)
    fixed = scripted(radio | {"radio.tx_power": power, "radio.rate": rate}, tick=CHATTER)
    for name in ("messages", "deliveries", "links"):
        pd.testing.assert_frame_equal(getattr(tuned, name), getattr(fixed, name), check_exact=True, obj=name)
    assert tuned.messages[["tx_power", "rate"]].drop_duplicates().to_numpy().tolist() == [[power, rate]]
    assert tuned.messages["acked_at"].notna().any()
    pd.testing.assert_series_equal(tuned.radios["tx_time"], fixed.radios["tx_time"], check_exact=True)
    np.testing.assert_allclose(joules(tuned), joules(fixed), rtol=1e-12)


def test_each_of_the_messages_in_one_queue_keeps_its_own():
    tunings = [(16.02, 24), (30, 24), (16.02, 54), (30, 6), (-10, 24)]
    tick = f"""
for self.tx_power, self.rate in {tunings} if self.device == 0 else []:
    self.send(padding=torch.zeros(60, dtype=torch.int64))
self.tx_power = 16.02
"""
    run = scripted(ROW | {"rounds": 1}, tick=tick)
    assert list(run.messages[["tx_power", "rate"]].itertuples(index=False, name=None)) == tunings
    heard = run.deliveries.groupby("message")["receiver"].agg(list).reindex(run.messages["message"]).dropna()
    assert heard.to_dict() == {1_000_000: [1], 1_000_001: [1, 2], 1_000_003: [1, 2]}
    assert run.deliveries["addressed"].all()
    assert (run.deliveries["outcome"] == "delivered").all()
    np.testing.assert_allclose(np.diff(run.deliveries.query("receiver == 1")["rx_power"]), [30 - 16.02, 0])

    (frame,) = run.learner.settings.transport.frames(int(run.messages["bytes"][0]))
    seconds = np.array([airtime(Radio(rate=rate), frame) for _, rate in tunings])
    watts = np.array([max(1.14, 0.819 + 10 * 10 ** (power / 10 - 3)) for power, _ in tunings])
    own = run.radios.iloc[0]
    assert own["tx_time"] == pytest.approx(seconds.sum())
    assert joules(run)[0] == pytest.approx(seconds @ watts + own["idle_time"] * 0.819, rel=1e-12)
    # The radio is back at its first power, so its links are as they were.
    assert run.links[["sender", "receiver"]].to_numpy().tolist() == [[0, 1], [1, 0]]


def test_links_and_contacts_follow_one_reaction_later_also_within_a_round():
    timer = "self.tx_power = float(name)"
    start = "self.set_timer(1, '30'); self.set_timer(2, '16.02'); self.set_timer(6 + self.device, '30')"
    run = scripted(ROW, start=start, timer=timer)
    far = run.link_changes.query("device == 0 and other == 2")
    assert far["linked"].tolist() == [True, False, True]
    np.testing.assert_allclose(far["time"], [1.02, 2.02, 8.02], atol=1e-4)
    assert run.links.groupby("round").size().tolist() == [2, 6]


def test_an_algorithms_messages_have_their_senders_power_and_the_scenarios_rate():
    groups = {"groups": {"loud": {"count": 1, "tx_power": 20}, "rest": {"count": 2}}, "radio.rate": 12, "rounds": 2}
    messages = joined(network(scenario(groups))[1], "messages")
    assert set(messages[["sender", "tx_power", "rate"]].itertuples(False, None)) == {
        (0, 20, 12), (1, 16.02, 12), (2, 16.02, 12),
    }  # fmt: skip


@pytest.mark.parametrize(
    ("changes", "line", "error"),
    [
        ({}, "self.rate = 11", "self.rate is 11, but 802.11a on 20 MHz has only 6, 9, 12, 18, 24, 36, 48, 54 Mb/s"),
        ({}, "self.tx_power = float('nan')", "self.tx_power is nan, but must be from -200 to 100 dBm"),
        ({}, "self.tx_power = 'high'", "self.tx_power must be one number"),
        (IDEAL, "self.tx_power = 20", 'self.tx_power has no effect with network.kind = "ideal"'),
    ],
)
def test_a_value_that_cannot_act_is_refused(changes, line, error):
    with pytest.raises(InputError, match=error):
        scripted(changes, start=line)


def test_a_payload_that_looks_like_a_tuning_gets_a_notice_unless_it_is_the_devices_own():
    assert scripted(IDEAL, tick="self.send(tx_power=self.tx_power, rate=self.rate)").learner.notices() == []
    (notice,) = scripted(IDEAL, tick="self.send(tx_power=torch.tensor(30))").learner.notices()
    assert "To send at 30 dBm, set self.tx_power first" in notice


def test_a_message_without_a_tuning_has_six_fields_on_the_wire():
    plain, tuned = Send(1, 0, -1, 16, 0.0, 0.1), Send(2, 0, -1, 16, 0.0, 0.1, None, 6.0)
    written = Step(number=0, sends=[plain, tuned]).model_dump()
    assert list(map(len, written["sends"])) == [6, 8]
    assert Step.model_validate(written).sends == [plain, tuned]
