"""`self.model`, `self.batches()`, `self.loss` and `self.evaluate()`."""

import math
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
from loops import play
from support import IDEAL, assert_same_tables, digits, run
from torch.nn import functional

from bridge.support import plugins
from bridge.support.errors import InputError

OWN = Path(__file__).with_name("own_loops.py")
NORMED = IDEAL | {"learning.model": f"{OWN}:normed", "learning.learning_rate": 0.01, "mobility.area": 60}
THEIRS, OURS = ({"learning.algorithm": f"{OWN}:{name}"} for name in ("Theirs", "Ours"))


@pytest.mark.parametrize(
    ("ours", "kind"),
    [({}, "SGD"), ({"learning.optimiser": "adam"}, "Adam"), ({"learning.shared": ["1", "2.weight"]}, "SGD")],
)
def test_a_plain_loop_gives_the_weights_the_times_and_the_energy_of_train(ours, kind):
    both = NORMED | {"compute.gflops": 0.02, "data.alpha": 0.02, "schedule.stragglers": 0.3, "data.augment": True}
    both |= {"network.kind": "ns3", "rounds": 4} | {
        name: value for name, value in ours.items() if name == "learning.shared"
    }
    one = play(both | OURS | ours, dtype=torch.float64)
    other = play(both | THEIRS | {"plugin.kind": kind}, dtype=torch.float64)
    assert not torch.allclose(one.models[0], one.models[-1], atol=1e-3)
    torch.testing.assert_close(other.models, one.models, rtol=0, atol=1e-7)
    torch.testing.assert_close(other.learner.metrics(), one.learner.metrics(), rtol=0, atol=1e-7, equal_nan=True)
    assert other.messages.equals(one.messages)
    assert one.radios["train_time"].sum() > 0
    np.testing.assert_allclose(other.radios["train_time"], one.radios["train_time"], atol=1e-12)


def test_an_optimiser_a_schedule_a_hook_and_a_mode_are_resumed(tmp_path):
    changes = NORMED | THEIRS | {"plugin": {"kind": "Adam", "noise": 0.1}}
    state = torch.get_rng_state()
    straight = run(tmp_path / "straight", changes)
    assert torch.equal(torch.get_rng_state(), state)
    run(tmp_path / "resumed", changes | {"rounds": 3})
    assert_same_tables(run(tmp_path / "resumed", changes, resume=True), straight)


def scripted(changes, **handlers):
    three = {"learning.algorithm": f"{OWN}:Empty", "devices": 3, "mobility.area": 9, "rounds": 2, "data.alpha": 9}
    with mock.patch.multiple(plugins.load(f"{OWN}:Empty"), **handlers), mock.patch.object(plugins, "forget"):
        return play(changes | three | {"schedule.mode": "rounds", "schedule.stragglers": 0.0} | changes)


def ticking(handler, changes=None):
    """What a handler returns at the first tick of device 0."""
    found = []
    scripted(IDEAL | (changes or {}), on_tick=lambda self: found.append(handler(self)) if self.device == 0 else None)
    return found[0]


def test_the_module_and_the_weights_are_one_model():
    def tick(self):
        model, before = self.model, self.weights
        kept = before.clone()
        with torch.no_grad():
            next(model.parameters()).add_(1)
        assert torch.equal(before, kept)
        assert torch.equal(self.weights[:7840], kept[:7840] + 1)
        self.weights = 0 * kept
        assert not any(each.any() for each in model.parameters())
        torch.nn.utils.vector_to_parameters(kept.clone(), model.parameters())
        assert torch.equal(self.weights, kept)
        self.train()
        assert torch.equal(torch.nn.utils.parameters_to_vector(model.parameters()), self.weights)
        return torch.equal(self.weights, kept)

    assert ticking(tick) is False


def test_time_follows_the_samples_that_are_drawn():
    def tick(self):
        times, sizes = [self.time], []
        for batches in (self.batches(3), self.batches(epochs=1), self.batches(sampler=[[0, 1], [], [2] * 6])):
            sizes.append([len(targets) for _, targets in batches])
            assert len(batches) == len(sizes[-1])
            times.append(self.time)
        next(iter(self.batches()))
        return np.diff([*times, self.time]), sizes, self.samples

    seconds, (steps, epoch, sampled), samples = ticking(tick, {"schedule.train_time": 0.032})
    assert (steps, sum(epoch), sampled) == ([16] * 3, samples, [2, 0, 6])
    np.testing.assert_allclose(seconds, np.array([48, samples, 8, 16]) / 1000)


def test_a_device_evaluates_any_weights_on_its_training_data_and_that_takes_time():
    def tick(self):
        began, weights = self.time, torch.linspace(-0.1, 0.1, 7850).sin()
        found = self.evaluate(weights)
        return found, self.time - began, weights, self._device.loop.workload.samples[0], self.evaluate(samples=5)

    found, seconds, weights, held, few = ticking(tick, {"schedule.train_time": 0.032})
    inputs, labels = (
        torch.tensor(digits().train_images[held]).flatten(1) / 255,
        torch.tensor(digits().train_labels[held]),
    )
    logits = functional.linear(inputs, weights[:7840].view(10, 784), weights[7840:])
    assert found["loss"] == pytest.approx(float(functional.cross_entropy(logits, labels.long())), rel=1e-5)
    assert found["accuracy"] == float((logits.argmax(1) == labels).double().mean())
    assert seconds == pytest.approx(len(held) / 3000)
    assert few["accuracy"] * 5 == round(few["accuracy"] * 5)


def test_a_message_is_evaluated_with_its_own_buffers_and_is_not_merged():
    def tick(self):
        self.train()
        self.send(model=self.weights)
        self.memory["sent"] = self.weights, self._device.state.buffers.clone()

    def receive(self, message):
        device = self._device
        weights, buffers = device.loop.devices[message.sender].state.memory["sent"]
        wanted = device.loop.workload.evaluate(
            torch.cat([weights, buffers[0]]), device.loop.workload.samples[self.device]
        )
        self.memory["same"] = self.evaluate(message) == wanted != self.evaluate(weights)

    done = scripted(NORMED | {"rounds": 1, "schedule.period": 9}, on_tick=tick, on_receive=receive)
    assert [each["same"] for each in done.memories] == [True] * 3
    assert all(torch.equal(each.state.buffers, each.state.memory["sent"][1]) for each in done.learner.devices)


def test_the_loss_of_the_fast_linear_model_is_that_of_its_batches():
    def tick(self):
        before, self.weights = self.loss, 0 * self.weights
        self.gradient()
        return before, self.loss

    before, after = ticking(tick)
    assert math.isnan(before)
    assert after == pytest.approx(math.log(10))


def test_a_loop_computes_in_the_precision_of_the_run():
    def tick(self):
        return self.model(next(iter(self.batches()))[0])

    exact, rough = ticking(tick), ticking(tick, {"learning.precision": "bfloat16"})
    assert rough.dtype == torch.float32
    assert 1e-5 < (exact - rough).abs().max() < 0.02


def unfreeze(self):
    self.model.requires_grad_(True)


def scale(self):
    with torch.no_grad():
        next(self.model.parameters()).mul_(2)


def late_optimiser(self):
    self.memory["late"] = torch.optim.SGD(self.model.parameters())


@pytest.mark.parametrize(
    ("handler", "changes", "said"),
    [
        (unfreeze, {}, "0.1.weight is frozen and held once"),
        (scale, {}, "0.1.weight is frozen and held once"),
        (late_optimiser, {}, "holds a SGD.*make it in on_start"),
        (lambda self: self.batches(2, epochs=1), {}, "only one of steps, epochs and sampler"),
        (lambda self: list(self.batches(sampler=[[-1]])), {}, "sample numbers from 0 to"),
        (lambda self: list(self.batches()), {"learning.weighting": "samples"}, "cannot scale those of your loop"),
        (lambda self: list(self.batches()), {"learning.optimiser": "adam"}, "does not train by self.train"),
    ],
)
def test_mistakes_are_named(handler, changes, said):
    with pytest.raises(InputError, match=said):
        scripted(IDEAL | {"learning.model": f"{OWN}:on_frozen"} | changes, on_tick=handler)


def test_frozen_layers_are_held_once_and_never_sent():
    done = play(IDEAL | THEIRS | {"learning.model": f"{OWN}:on_frozen", "rounds": 2})
    assert len({next(each.module.parameters()).data_ptr() for each in done.learner.devices}) == 1
    assert set(done.messages["bytes"]) == {16 + 4 * 90}
