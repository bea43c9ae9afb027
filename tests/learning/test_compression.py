import numpy as np
import pytest
import torch
from support import IDEAL, learn, learner, network, scenario

from bridge.contract.fates import arrived_frames
from bridge.contract.transport import Transport
from learner.messaging.compression import Codec
from learner.settings import Learning


def codec(kind, **transport):
    return Codec(Learning(compression=kind), 7850, Transport(**transport))


@pytest.mark.parametrize(
    ("kind", "size"), [("none", 31_400), ("float16", 15_700), ("8-bit", 7_850 + 4 * 62), ("top-k", 785 * (4 + 2))]
)
def test_the_message_shrinks(kind, size):
    assert scenario({"learning.compression": kind}).plan().exchanges[0].bytes == 16 + size


def test_the_receiver_gets_values_that_fit_the_bits_sent():
    rows = torch.randn(2, 7850, generator=torch.Generator().manual_seed(0))
    assert torch.equal(codec("float16").round_trip(rows), rows.half().float())
    for run, exact in zip(codec("8-bit").round_trip(rows).split(128, 1), rows.split(128, 1), strict=True):
        step = exact.abs().amax(1, keepdim=True) / 127
        torch.testing.assert_close(run / step, (run / step).round())
        assert ((run - exact).abs() <= 0.5001 * step).all()
    assert not codec("8-bit").round_trip(0 * rows).any()


@pytest.mark.parametrize(("kind", "error"), [("float16", 1e-3), ("8-bit", 1 / 250)])
def test_tiny_mirror_values_survive(kind, error):
    settings = scenario(IDEAL | {"learning.compression": kind, "hyperprism.power": 9})
    made = learner(settings, network(settings)[0], torch.float32)
    z, p = made.state["z"], made.state["p"]
    assert not z.half().any()
    received = made.algorithm.compress(made.state, torch.arange(8), z, codec(kind).round_trip)
    assert 0 < (made.algorithm.read_out(received, p) - made.models).abs().max() <= error * made.models.abs().max()


@pytest.mark.parametrize("kind", ["float16", "8-bit"])
def test_compression_changes_the_models_a_little(kind):
    roster, reports = network(scenario(IDEAL))
    exact, lossy = (learn(scenario(IDEAL | {"learning.compression": k}), roster, reports)[0] for k in ("none", kind))
    assert 0 < (exact.models - lossy.models).norm() < 0.1 * exact.models.norm()


@pytest.mark.parametrize(
    ("kind", "fates", "transport", "lost"),
    [
        # The second frame holds bytes 2,250 to 4,499, of which the first 16 of the message are its header.
        ("none", "+c" + "+" * 12, {}, range(558, 1121)),
        ("none", "+c" + "+" * 12 + "ww", {"parity_frames": 2}, range(558, 1121)),
        ("none", "cc" + "+" * 12 + "+w" + "w" * 12, {"repeats": 1}, range(558, 1121)),
        ("float16", "+c+++++", {}, range(1117, 2242)),
        ("8-bit", "+c++", {}, range(16 * 128, 34 * 128)),
        ("8-bit", "+++c", {}, range(51 * 128, 7850)),
    ],
)
def test_a_lost_frame_costs_just_its_coordinates(kind, fates, transport, lost):
    own = codec(kind, **transport)
    found = own.coverage(np.zeros(1, int), arrived_frames([fates], Transport(**transport), own.end), None, "cpu")
    assert found.shares[0] == 1 - len(lost) / 7850
    assert (~found.spread(found.arrived[0], found.span(0))).nonzero().flatten().tolist() == list(lost)


def test_without_loss_partial_merge_is_the_plain_merge():
    changes = {"devices": 4, "mobility.model": "static", "mobility.area": 10}
    roster, reports = network(scenario(changes))
    assert all(set(report["deliveries"]["outcome"]) <= {"delivered"} for report in reports)
    plain, used = learn(scenario(changes), roster, reports)
    partial, _ = learn(scenario(changes | {"learning.partial_merge": True}), roster, reports)
    assert len(used) > 20
    assert torch.equal(plain.models, partial.models)
