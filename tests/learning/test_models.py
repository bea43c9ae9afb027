import pytest
import torch
from support import digits, scenario

from learner.models import architectures, building
from learner.models.model import DECISION, REPRESENTATION, Batches, Model, Options
from learner.registry import DATASETS, MODELS


def build(name, shape=(1, 28, 28), classes=10):
    return building.build(name, shape, classes, dtype=torch.float64)


@pytest.mark.parametrize("name", MODELS)
def test_the_declared_size_is_the_real_one(name):
    for dataset, spec in ((each, DATASETS[each]) for each in ("mnist", "cifar100")):
        planned = scenario({"learning.model": name, "data.dataset": dataset}).plan()
        assert planned.exchanges[0].bytes == 16 + 4 * len(build(name, spec.shape, spec.classes).initial)
    for shape in ((2, 16, 19) if name in ("cnn", "gn-lenet") else (2, 12, 15), (3, 33, 50)):
        model = build(name, shape, 3)
        assert MODELS[name].parameters(shape, 3) == len(model.initial) == model.parts()[-1][1].stop
        assert model.scorer(torch.zeros(2, *shape), torch.tensor([0, 2]))(model.initial[None])[1].isfinite()


@pytest.mark.parametrize(
    ("name", "dataset", "count"),
    [
        ("mlp", "mnist", 199_210),
        ("mlp-100", "emnist-l", 89_610),
        ("cnn", "cifar10", 797_962),
        ("cnn", "cifar100", 815_332),
        ("gn-lenet", "cifar10", 85_354),
        ("resnet8", "cifar10", 78_042),
        ("resnet20", "cifar10", 272_474),
        ("resnet18", "cifar10", 11_173_962),
    ],
)
def test_the_models_have_their_published_parameter_counts(name, dataset, count):
    assert MODELS[name].parameters(DATASETS[dataset].shape, DATASETS[dataset].classes) == count


def test_convolutions_and_dense_layers_are_separate_parts():
    assert build("lenet5").parts() == [(REPRESENTATION, slice(0, 2572)), (DECISION, slice(2572, 61706))]


@pytest.mark.parametrize(("size", "floats"), [(1, False), (100, False), (300, False), (100, True)])
def test_the_fast_logistic_path_equals_the_module(size, floats):
    fast, plain = build("logistic"), Model(architectures.logistic((1, 28, 28), 10).double(), Options())
    generator = torch.Generator().manual_seed(0)
    weights = torch.randn(5, 7850, dtype=torch.float64, generator=generator) * torch.logspace(-2, 2, 5)[:, None]
    images, labels = torch.tensor(digits().test_images), torch.tensor(digits().test_labels).long()
    images = images / 100 - 1 if floats else images
    batches = torch.randint(len(labels), (5, size), generator=generator)
    torch.testing.assert_close(
        *(
            model.gradients(weights, weights[:, :0], Batches(images, labels, batches, [(0, 0, 0, 0)] * 5))
            for model in (fast, plain)
        )
    )
    torch.testing.assert_close(*(model.scorer(images, labels)(weights) for model in (fast, plain)))
    torch.testing.assert_close(*(model.outputs(weights, images, batches) for model in (fast, plain)))


def test_a_tie_is_not_a_right_answer():
    images, labels = torch.tensor(digits().test_images), torch.tensor(digits().test_labels).long()
    right, _ = build("logistic").scorer(images, labels)(torch.zeros(1, 7850, dtype=torch.float64))
    assert right.item() <= len(labels) / 10


def test_building_a_model_leaves_the_callers_generator_alone():
    before = torch.get_rng_state()
    assert torch.equal(build("lenet5").initial, build("lenet5").initial)
    assert torch.equal(torch.get_rng_state(), before)
