"""Modules as users write them: with frozen layers, masks, byte tokens, attention and sparse gradients."""

import pytest
import torch
from support import IDEAL, run

from bridge.support.errors import InputError
from hyperprism.diagnostics.verify import _in_models
from learner.models.building import build
from learner.models.model import Batches, Options

OWN = """
import numpy as np
import torch
from torch import nn

def rows(shift=0):
    rng = np.random.default_rng(1)
    x, owner = rng.normal(size=(400, 5)), np.arange(400) % 2
    return {"x_train": x + shift * owner[:, None], "y_train": x[:, :3].argmax(1), "owner_train": owner}

def shifted(): return rows(4)

def tokens(kind=np.int64):
    x = np.random.default_rng(1).integers(4, size=(400, 5))
    return {"x_train": x.astype(kind), "y_train": x[:, 0]}

def byte_tokens(): return tokens(np.uint8)

def frozen(shape, classes): return nn.Sequential(nn.Linear(5, 64).requires_grad_(False), nn.Linear(64, classes))
def thawed(*given): return frozen(*given).requires_grad_()
def fixed(*given): torch.manual_seed(3); return frozen(*given)
def bare(): return nn.Linear(5, 3)
def sized(classes=3): return nn.Linear(5, classes)
def needy(a, b, c): return nn.Linear(5, 3)

class Text(nn.Module):
    def __init__(self, shape, classes, sparse=False):
        super().__init__()
        self.words, self.out = nn.Embedding(4, 8, sparse=sparse), nn.Linear(8, classes)
    def forward(self, x):
        return self.out(self.words(x.long())[:, 0])

def sparse(*given): return Text(*given, sparse=True)

class OneHot(nn.Linear):
    def __init__(self, shape, classes):
        super().__init__(4, classes)
    def forward(self, x):
        return super().forward(nn.functional.one_hot(x.long()[:, 0], 4).float())

class Masked(Text):
    def __init__(self, shape, classes, persistent=True):
        super().__init__(shape, classes)
        self.attend = nn.TransformerEncoderLayer(8, 2, 8, 0.0, batch_first=True)
        self.register_buffer("mask", torch.full((5, 5), -torch.inf).triu(1), persistent)
    def forward(self, x):
        return self.out(self.attend(self.words(x), self.mask).mean(1))

def unsaved_mask(*given): return Masked(*given, persistent=False)

class Centred(nn.Linear):
    def __init__(self, shape, classes):
        super().__init__(5, classes)
        self.register_buffer("centre", torch.zeros(5), persistent=False)
    def forward(self, x):
        if self.training:
            self.centre = (self.centre + x.mean(0)) / 2
        return super().forward(x - self.centre)

class Doubles(nn.Linear):
    def __init__(self, shape, classes):
        super().__init__(5, classes, dtype=torch.float64)
    def forward(self, x):
        return super().forward(x.double())
"""


@pytest.fixture
def own(tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    return lambda name: f"{tmp_path}/own.py:{name}"


@pytest.fixture
def trained(own, tmp_path):
    """The models.pt of a small run, which is written to the folder `out`."""

    def models(out, model, data, changes=None):
        given = {"devices": 2, "rounds": 3, "learning.algorithm": "dpsgd", "data.partition": "iid"}
        given |= {"learning.model": own(model), "data.dataset": own(data)}
        return torch.load(run(tmp_path / out, IDEAL | given | (changes or {})).folder / "models.pt")

    return models


def assert_equal(one, other):
    torch.testing.assert_close(one, other, rtol=0, atol=0)


def test_frozen_layers_are_stored_once_and_come_back_under_another_seed(trained, tmp_path):
    first = trained("first", "frozen", "rows")
    assert (first["0.weight"].shape, first["0.weight"].untyped_storage().nbytes()) == ((2, 64, 5), 4 * 64 * 5)
    again = trained("again", "frozen", "rows", {"seed": 9, "learning.weights": tmp_path / "first/models.pt"})
    assert_equal(again["0.weight"], first["0.weight"])


def test_a_file_may_lack_a_frozen_layer_unless_that_is_random(trained, tmp_path):
    whole, head = trained("first", "fixed", "rows"), tmp_path / "head.pt"
    torch.save({name: whole[name] for name in ("1.weight", "1.bias")}, head)
    assert_equal(trained("fixed", "fixed", "rows", {"learning.weights": head})["0.weight"], whole["0.weight"])
    with pytest.raises(InputError, match=r"lacks .*0\.weight"):
        trained("random", "frozen", "rows", {"learning.weights": head})
    assert _in_models(head, tmp_path / "first/models.pt", 0, has_frozen_layers=False) is None
    assert "0.weight" in _in_models(head, tmp_path / "first/models.pt", 0, has_frozen_layers=True)
    torch.save(whole | {"0.bias": whole["0.bias"] + 1}, head)
    assert "0.bias" in _in_models(head, tmp_path / "first/models.pt", 0, has_frozen_layers=True)


def test_a_layer_that_differs_between_devices_cannot_be_frozen(trained, tmp_path):
    trained("first", "thawed", "rows", {"learning.algorithm": "local"})
    with pytest.raises(InputError, match=r"another 0\.weight for each device"):
        trained("again", "frozen", "rows", {"learning.weights": tmp_path / "first/models.pt"})


@pytest.mark.parametrize("model", ["Text", "OneHot"])
def test_tokens_in_bytes_train_as_those_in_int64_do(model, trained):
    assert_equal(trained("bytes", model, "byte_tokens"), trained("longs", model, "tokens"))


def test_a_model_of_floats_still_gets_floats(own):
    assert not build(own("frozen"), (5,), 3, Options(integers=True)).options.integers


def test_sparse_gradients_train_as_dense_ones_do(trained):
    assert_equal(trained("sparse", "sparse", "tokens"), trained("dense", "Text", "tokens"))


def test_a_mask_of_infinities_is_a_constant(trained):
    saved, unsaved = trained("saved", "Masked", "tokens"), trained("unsaved", "unsaved_mask", "tokens")
    assert_equal(saved.pop("mask")[1], torch.full((5, 5), -torch.inf).triu(1))
    assert_equal(saved, unsaved)


def test_a_buffer_that_is_not_persistent_carries_nothing_between_devices(trained, tmp_path):
    alone = {"learning.algorithm": "local", "data.partition": "owner"}
    one, other = (trained(data, "Centred", data, alone) for data in ("rows", "shifted"))
    assert_equal(one["weight"][0], other["weight"][0])
    assert other["centre"][1].mean() > 3 > 1 > other["centre"][0].mean()
    torch.save({name: one[name][0] for name in ("weight", "bias")}, tmp_path / "state.pt")
    assert "centre" in trained("again", "Centred", "rows", {"learning.weights": tmp_path / "state.pt"})


def test_attention_has_the_second_derivative_that_differences_give(own):
    model = build(own("Masked"), (5,), 4, Options(integers=True), dtype=torch.float64)
    tokens = torch.arange(30).view(6, 5) * 7 % 11 % 4
    batches = Batches(tokens, tokens[:, 0], torch.arange(6)[None], [(0, 0, 0, 0)])
    weights, buffers = model.initial[None], model.initial_buffers[None]
    along = torch.arange(weights.numel(), dtype=torch.float64).sin()[None]
    ahead, behind = (model.gradients(weights + step * along, buffers, batches) for step in (1e-6, -1e-6))
    product = model.derivatives(weights, buffers, batches, along)[1]
    torch.testing.assert_close(product, (ahead - behind) / 2e-6, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("model", ["bare", "sized"])
def test_a_constructor_needs_no_arguments(model, own):
    assert len(build(own(model), (5,), 3).initial) == 18


@pytest.mark.parametrize(("model", "cause"), [("Doubles", "cast to float32"), ("needy", r"takes \(a, b, c\)")])
def test_a_refusal_names_its_cause(model, cause, own):
    with pytest.raises(InputError, match=cause):
        build(own(model), (5,), 3)
