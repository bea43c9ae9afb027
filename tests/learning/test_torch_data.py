"""A `torch.utils.data.Dataset` as `data.dataset`, and the shapes in which a model gets its samples."""

import random
import weakref

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image
from support import IDEAL, assert_same_tables, scenario
from torch import nn
from torch.utils.data import DataLoader, Dataset, IterableDataset, Subset, TensorDataset, random_split

import hyperprism
from hyperprism.config.objects import Objects
from learner.data import dataset as datasets
from learner.data import loading
from learner.models.building import build
from learner.models.model import Batches, Options

RNG = np.random.default_rng(0)
LABELS = torch.arange(240) % 3
POINTS = torch.tensor(3 * np.eye(3, 4)[LABELS] + RNG.normal(size=(240, 4)), dtype=torch.float32)
TRAIN, TEST = TensorDataset(POINTS[:180], LABELS[:180]), TensorDataset(POINTS[180:], LABELS[180:])
BASE = IDEAL | {"rounds": 4, "learning.algorithm": "dpsgd", "learning.learning_rate": 0.2, "learning.batch_size": 8}
FOUR = BASE | {"devices": 4, "mobility.area": 30}


class Made(Dataset):
    def __init__(self, sample, length=60):
        self.sample, self.length = sample, length

    def __len__(self):
        return self.length

    def __getitem__(self, row):
        return self.sample(row)


def loaded(data, **changes):
    with Objects() as objects:
        settings = scenario(objects.replaced({"data.dataset": data} | changes), IDEAL)
        return loading.load(settings.data, settings.learning)[0]


@pytest.mark.parametrize("read_ahead", [0, 10**8])
def test_a_dataset_gives_the_run_that_its_arrays_give(tmp_path, monkeypatch, read_ahead):
    monkeypatch.setattr(datasets, "MAX_BYTES_READ_AHEAD", read_ahead)
    arrays = {"x_train": POINTS[:180], "y_train": LABELS[:180], "x_test": POINTS[180:], "y_test": LABELS[180:]}
    changes = FOUR | {"learning.model": "mlp-100", "data.normalise": bool(read_ahead), "evaluation.local": True}
    one, other = (
        hyperprism.run("adhoc50", changes | {"data.dataset": data}, out=tmp_path / str(n))
        for n, data in enumerate([arrays, (TRAIN, TEST)])
    )
    assert one.summary["final_accuracy"] > 0.6
    assert_same_tables(one, other)


def test_random_transforms_follow_from_the_seed_and_a_split_does_not(tmp_path):
    seen = []

    def noisy(row):
        seen.append(noise := (float(torch.rand(())), np.random.rand(), random.random(), 0))
        return POINTS[row] + torch.tensor(noise), LABELS[row]

    def data():
        return tuple(random_split(Made(noisy), [0.8, 0.2]))

    changes, state = FOUR | {"data.dataset": data}, np.random.get_state()[1].copy()
    straight = hyperprism.run("adhoc50", changes, out=tmp_path / "straight", workers=2)
    assert len(set(seen)) > 4 * 3 * 4 * 8
    assert (np.random.get_state()[1] == state).all()
    seen.clear()
    hyperprism.run("adhoc50", changes | {"rounds": 2}, out=tmp_path / "resumed", workers=1)
    seen.clear()
    assert_same_tables(hyperprism.run("adhoc50", changes, out=tmp_path / "resumed", resume=True), straight)
    assert loaded(data, seed=1).test_labels.tolist() == loaded(data, seed=2).test_labels.tolist()


def test_only_a_few_batches_are_ever_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets, "MAX_BYTES_READ_AHEAD", 0)
    alive, most = weakref.WeakValueDictionary(), [0]

    def sample(row):
        alive[row] = values = POINTS[row % 240].numpy().copy()
        most[0] = max(most[0], len(alive))
        return values, row % 3

    run = hyperprism.run("adhoc50", FOUR | {"data.dataset": Made(sample, 3000)}, out=tmp_path)
    assert run.summary["final_accuracy"] > 0.6
    assert most[0] < 300


def test_a_list_has_a_dataset_for_each_device(tmp_path):
    parts = [
        Subset(TRAIN, range(start, stop))
        for start, stop in zip(range(0, 121, 10), [*range(10, 121, 10), 180], strict=True)
    ]
    run = hyperprism.run("adhoc50", BASE | {"data.dataset": (parts, TEST)}, out=tmp_path)
    assert run.devices["samples"].tolist() == [10] * 12 + [60]
    assert run.summary["metrics"] == ["accuracy", "local_accuracy"]
    assert loaded(parts, **{"data.partition": "iid"}).train_labels.shape == (144,)


def test_an_image_folder_keeps_its_transforms_and_its_targets_are_not_read(tmp_path):
    for n, pixels in enumerate(images := RNG.integers(256, size=(100, 6, 8, 3), dtype=np.uint8)):
        (tmp_path / str(n // 50)).mkdir(exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / str(n // 50) / f"{n:03}.png")
    reads = []
    folder = torchvision.datasets.ImageFolder(tmp_path, lambda image: reads.append(1) or image.crop((0, 0, 5, 6)))
    data = loaded((folder, Subset(folder, [0, 99])))
    assert len(reads) < 100
    assert data.train_labels.tolist() == [0] * 50 + [1] * 50
    assert np.array_equal(data.train_images.numpy(), images[:, :, :5].transpose(0, 3, 1, 2))


def test_the_targets_are_those_that_the_samples_have():
    noisy = Made(lambda row: (POINTS[row], 2 if row == 7 else row % 2), 200)
    noisy.targets = [row % 2 for row in range(200)]
    assert loaded((noisy, TEST)).train_labels[7] == 2


class Stream(IterableDataset):
    def __iter__(self):
        return iter(TRAIN)


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (DataLoader(TRAIN), "Give the DataLoader's .dataset"),
        (Stream(), "must have a length"),
        (Made(lambda row: {"x": POINTS[row]}), r"must be a pair \(input, target\), and sample 0 is a dict"),
        (Made(lambda row: (POINTS[row, : 2 + row % 2], row % 2)), r"several shapes, \(2,\) and \(3,\). Resize"),
        (Made(lambda row: (POINTS[row] / 0, row % 2)), "holds NaN or infinity"),
        (Made(lambda row: (POINTS[row], {})), "each target must be a label"),
        (Made(lambda row: 1 / 0), "ZeroDivisionError"),
        (Made(None, 0), "holds no samples"),
        (([TRAIN, TRAIN], [TEST]), "differ in length"),
    ],
)
def test_what_cannot_be_used_is_named(data, said):
    with pytest.raises(hyperprism.InputError, match=said):
        loaded(data)


class Expecting(nn.Module):
    def __init__(self, *shape):
        super().__init__()
        self.shape, self.head, self.seen = shape, nn.Linear(int(np.prod(shape)), 3), lambda _: None

    def forward(self, inputs):
        assert inputs.shape[1:] == self.shape
        return self.head(inputs.flatten(1))


@pytest.mark.parametrize(
    ("given", "kind", "wanted", "scale"),
    [
        ((6, 3), np.float32, (6, 3), 1),
        ((6, 6), np.float32, (6, 6), 1),
        ((6, 8), np.float32, (1, 6, 8), 1),
        ((6, 3), np.uint8, (6, 3), 1),
        ((18,), np.uint8, (18,), 1),
        ((6, 8), np.uint8, (1, 6, 8), 255),
        ((6, 8, 3), np.uint8, (6, 8, 3), 255),
        ((6, 8, 2), np.float32, (6, 8, 2), 1),
    ],
)
def test_a_model_gets_the_shape_that_was_given_and_only_images_are_scaled(given, kind, wanted, scale):
    x = RNG.integers(200, size=(30, *given)).astype(kind)
    with Objects() as objects:
        arrays = {"x_train": x, "y_train": LABELS[:30], "x_test": x, "y_test": LABELS[:30]}
        settings = scenario(objects.replaced({"data.dataset": arrays, "learning.model": Expecting(*wanted)}), IDEAL)
        data = loading.load(settings.data, settings.learning)[0]
        model = build(settings.learning.model, data.train_images.shape[1:], 3, Options(integers=data.integers))
    inputs = model.training_inputs(Batches(torch.tensor(data.train_images), LABELS, torch.arange(30)[None], [()]), 0)
    torch.testing.assert_close(inputs, torch.tensor(x).float().view(30, *wanted) / scale)


def test_each_sensor_of_a_sequence_is_normalised_apart():
    x = RNG.normal([0, 50, 9], [1, 20, 0.1], size=(99, 6, 3))
    data = loaded({"x_train": x, "y_train": LABELS[:99]}, **{"data.normalise": True})
    np.testing.assert_allclose(
        [data.train_images.mean((0, 1)), data.train_images.std((0, 1))], [[0] * 3, [1] * 3], atol=1e-4
    )
