"""What a merge is told: of parts of messages, of acknowledgements, and of each sender."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from support import IDEAL, joined, learn, learner, network, run, scenario

from bridge.contract.report import Report
from bridge.support.errors import RunError
from hyperprism.diagnostics import checks

DPSGD = IDEAL | {"learning.algorithm": "dpsgd", "learning.local_steps": 1}
BY_POWER = """
import hyperprism

class ByPower(hyperprism.Algorithm):
    def prepare(self, state, devices, exchange, grad):
        state["x"][devices] = x = self.train(state["x"][devices], grad)
        return x

    def merge(self, state, devices, exchange, inbox):
        trust = (inbox.rx_power + 100) * inbox.samples / (1 + inbox.distance) / (1 + inbox.ages)
        weights = trust / (1 + trust.sum())
        own, places = state["x"][devices], inbox.receivers
        state["x"][devices] = own.index_add(0, places, weights[:, None] * (inbox.values - own[places]))
        return weights
"""


def with_deliveries(reports, **columns):
    def changed(rows):
        return pa.Table.from_pandas(rows.to_pandas().assign(**columns), rows.schema)

    return [Report(each.round, {**each.tables, "deliveries": changed(each.tables["deliveries"])}) for each in reports]


def all_lost(frames, compression="none"):
    changes = DPSGD | {"learning.compression": compression, "rounds": 3}
    roster, reports = network(scenario(changes))
    settings = scenario(changes | {"network.kind": "ns3", "learning.partial_merge": True})
    return learn(settings, roster, with_deliveries(reports, frames=frames, outcome="weak", arrived_at=np.nan))[1]


def inboxes(settings, roster, reports):
    """Each merge's devices and inbox, with a checkpoint saved and restored after every round."""
    seen, saved = [], None
    for report in reports:
        made = learner(settings, roster, torch.float32)
        if saved:
            made.restore(torch.load(io.BytesIO(saved.getvalue()), weights_only=True))

        def watched(state, devices, exchange, inbox, merge=made.algorithm.merge):
            seen.append((devices, inbox))
            return merge(state, devices, exchange, inbox)

        made.algorithm.merge = watched
        made.advance(report)
        torch.save(made.save(), saved := io.BytesIO())
    return seen


@pytest.mark.parametrize("compression", ["none", "top-k"])
@pytest.mark.parametrize("frames", ["", "w"])
def test_a_lost_message_of_which_no_frame_is_known_to_have_arrived_is_not_merged(frames, compression):
    assert all_lost(frames, compression).empty


def test_of_a_lost_message_the_frames_that_arrived_are_merged():
    assert all_lost("+" + "é" * 13)["share"].unique().tolist() == [558 / 7850]


@pytest.mark.parametrize(
    ("frames", "complaint"), [("+w", "each of a message's 14"), ("+w" * 14, "each of"), ("+" * 14, "lost, but")]
)
def test_fates_that_cannot_be_the_messages_are_refused(frames, complaint):
    with pytest.raises(RunError, match=complaint):
        all_lost(frames)


@pytest.mark.parametrize("mode", ["async", "rounds"])
def test_each_acknowledgement_reaches_its_senders_next_merge(mode, tmp_path):
    (tmp_path / "policy.py").write_text("def decide(view): return view.neighbours[:2]")
    changes = {"schedule.policy": f"{tmp_path}/policy.py:decide", "schedule.mode": mode}
    settings = scenario(DPSGD | changes | {"schedule.stragglers": 0.3, "schedule.straggler_slowdown": 3, "rounds": 9})
    roster, reports = network(settings)
    sent, merges = joined(reports, "messages").dropna(subset="acked_at"), joined(reports, "events")
    seen = inboxes(settings, roster, reports)
    told = pd.concat(pd.Series(inbox.acknowledged.numpy(), devices.numpy()) for devices, inbox in seen)
    for device, times in merges[merges["kind"] == "merge"].groupby("device")["time"]:
        acked = sent["acked_at"][sent["sender"] == device]
        assert told[device].tolist() == np.histogram(acked, [0, *times])[0].tolist()
    assert told.sum() > 50


def test_an_inbox_describes_each_sender_in_the_type_of_the_weights():
    settings = scenario(DPSGD)
    roster, reports = network(settings)
    reports = with_deliveries(reports, distance=lambda rows: 10.0 * rows["sender"], rx_power=-60.0)
    sizes = torch.tensor(learner(settings, roster).workload.label_counts.sum(1)).float()
    seen = [inbox for _, inbox in inboxes(settings, roster, reports)]
    assert sum(len(inbox.senders) for inbox in seen) > 50
    for inbox in seen:
        assert {each.dtype for each in (inbox.ages, inbox.rx_power, inbox.distance, inbox.samples)} == {torch.float32}
        assert torch.equal(inbox.distance, 10.0 * inbox.senders)
        assert torch.equal(inbox.samples, sizes[inbox.senders])


def test_the_checks_pass_a_method_that_reads_the_signal(tmp_path):
    (tmp_path / "own.py").write_text(BY_POWER)
    assert not any(checks.examine(f"{tmp_path}/own.py:ByPower").values())


def test_the_checks_use_the_network_that_is_asked_for(tmp_path):
    """Within 5 m the radio's signals are all above -55 dBm, which the stand-ins of ideal links are not."""
    (tmp_path / "own.py").write_text(BY_POWER.replace("(inbox.rx_power + 100)", "(inbox.rx_power + 55).sqrt()"))
    name, near = f"{tmp_path}/own.py:ByPower", {"devices": 3, "rounds": 3, "mobility.area": 3}
    assert checks.examine(name, near.items())["finite"]
    assert not any(checks.examine(name, (near | {"network.kind": "ns3"}).items()).values())


def test_the_checks_replay_a_recording(tmp_path):
    recorded = run(tmp_path / "run", DPSGD | {"devices": 3}, learn=False)
    assert not any(
        checks.examine("dpsgd", [("network.kind", "replay"), ("network.recording", recorded.folder)]).values()
    )
