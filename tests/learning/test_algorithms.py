import pytest
import torch
from support import IDEAL, learn, learner, network, scenario

from learner.algorithms import find, hypernetwork
from learner.algorithms.base import Inbox
from learner.algorithms.hyperprism import HyperPrism
from learner.models.model import DECISION, REPRESENTATION

TWO_PARTS = [(REPRESENTATION, slice(0, 20)), (DECISION, slice(20, 50))]


def random(*shape, seed=0):
    return torch.randn(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


def inbox(store, senders_of_each):
    counts = torch.tensor([len(senders) for senders in senders_of_each])
    senders = torch.tensor([sender for senders in senders_of_each for sender in senders], dtype=torch.long)
    receivers, nothing = torch.repeat_interleave(counts), torch.zeros(len(senders))
    return Inbox(counts, counts, receivers, senders, nothing, counts[senders], nothing, store, senders)


def test_power_one_is_dpsgd():
    roster, reports = network(scenario(IDEAL))
    prism, _ = learn(scenario(IDEAL | {"hyperprism.power": 1}), roster, reports)
    plain, _ = learn(scenario(IDEAL | {"learning.algorithm": "dpsgd"}), roster, reports)
    torch.testing.assert_close(prism.models, plain.models, rtol=0, atol=1e-15)
    assert (plain.models - plain.workload.model.initial).abs().max() > 1e-3


@pytest.mark.parametrize(("algorithm", "name"), [("hyperprism", "z"), ("dpsgd", "x")])
def test_with_true_degrees_only_gradients_move_the_sum(algorithm, name):
    changes = {"learning.algorithm": algorithm, "learning.mixing": "oracle", "schedule.mode": "rounds"}
    settings = scenario(IDEAL | changes)
    roster, reports = network(settings)
    made = learner(settings, roster)
    gradients, real = [], made.workload.model.gradients
    made.workload.model.gradients = lambda *arguments: gradients.append(real(*arguments)) or gradients[-1]
    before = made.state[name].sum(0)
    for report in reports:
        assert len(made.advance(report)["message"])
    expected = before - settings.learning.learning_rate * torch.cat(gradients).sum(0)
    torch.testing.assert_close(made.state[name].sum(0), expected, rtol=0, atol=1e-14)


@pytest.mark.parametrize("power", [1, 3, 9, 15])
def test_a_merge_is_the_weighted_power_mean(power):
    algorithm = HyperPrism(scenario({"hyperprism.power": power}), TWO_PARTS)
    weights, devices = random(4, 50).abs(), torch.arange(4)
    state = algorithm.init(weights)
    given = algorithm.merge(state, devices, 0, inbox(state["z"].clone(), [[1, 2, 3], [0], [0, 3], [0, 2]]))
    assert given.tolist() == [1 / 4] * 5 + [1 / 3, 1 / 4, 1 / 3]
    mixing = torch.tensor([[3, 3, 3, 3], [3, 9, 0, 0], [3, 0, 5, 4], [3, 0, 4, 5]], dtype=torch.float64) / 12
    merged = algorithm.model(state, devices)
    torch.testing.assert_close(merged, (mixing @ weights**power) ** (1 / power))
    # It lies between the linear mean and the largest value, which it nears as the power grows.
    largest = weights.amax(0)
    assert (merged[0] >= torch.maximum(weights.mean(0), largest * (1 / 4) ** (1 / power)) - 1e-12).all()
    assert (merged[0] <= largest + 1e-12).all()


@pytest.mark.parametrize("scale", [1.0, 0.2])
def test_the_gradient_in_the_power_matches_autograd(scale):
    algorithm = HyperPrism(scenario({"hyperprism.scale": scale}), TWO_PARTS)
    z, target = random(3, 50) / 10, random(3, 50, seed=1)
    z[:, [0, 30]] = 0
    algorithm.init(z)
    p = (3 + random(3, 2, seed=2).abs()).requires_grad_()
    exponents = torch.cat([p[:, :1].expand(3, 20), p[:, 1:].expand(3, 30)], dim=1)
    w = scale * z.sign() * (z.abs() / scale) ** (1 / exponents)
    g, expected = torch.autograd.grad((w - target).square().sum(), [w, p])
    torch.testing.assert_close(algorithm.read_out(z, p.detach()), w.detach())
    torch.testing.assert_close(algorithm.power_gradients(g, w.detach(), z, p.detach()), expected)


@pytest.mark.parametrize("name", ["hyperprism", "dpsgd", "swarm-sgd", "epidemic"])
def test_an_empty_inbox_changes_nothing(name):
    algorithm = find(name)(scenario(), TWO_PARTS)
    state = algorithm.init(random(3, 50))
    before = {key: values.clone() for key, values in state.items()}
    algorithm.merge(state, torch.arange(3), 0, inbox(random(3, 50), [[], [], []]))
    torch.testing.assert_close(state, before, rtol=0, atol=0)
    algorithm.merge(state, torch.arange(3), 0, inbox(random(3, 50, seed=1), [[], [0], []]))
    assert [any((state[key][row] != before[key][row]).any() for key in state) for row in range(3)] == [0, 1, 0]


def test_every_device_starts_at_the_same_power_and_then_finds_its_own():
    assert hypernetwork.powers(hypernetwork.initial(0, 5)).unique().tolist() == pytest.approx([3.2], abs=0.05)
    settings = scenario(IDEAL)
    done, _ = learn(settings, *network(settings))
    assert done.state["p"][:, DECISION].unique().numel() == settings.devices


@pytest.mark.parametrize(("power", "kind"), [("adaptive", torch.float32), (15, torch.float64), (25, torch.float64)])
def test_the_mirror_point_holds_small_weights(power, kind):
    settings = scenario(IDEAL | {"hyperprism.power": power})
    made = learner(settings, network(settings)[0], torch.float32)
    assert made.state["z"].dtype == kind
    torch.testing.assert_close(made.algorithm.model(made.state, torch.arange(8)), made.models, rtol=1e-5, atol=0)
