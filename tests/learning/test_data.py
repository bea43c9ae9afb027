import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import digits

from bridge.support.errors import InputError
from learner.data import loading, mnist
from learner.data.augmentation import augmented
from learner.data.partition import Strips, partition
from learner.settings import Data

KINDS = ["iid", "stratified", "dirichlet", "equal-dirichlet", "shards", "quantity"]
LABELS = np.arange(2000) % 10


def devices(shares, groups=None):
    count = len(shares)
    places = {"x": np.random.default_rng(0).random(count) * 100, "y": np.zeros(count)}
    return {"data_share": np.array(shares), "group": np.array(groups or [""] * count, dtype=object), **places}


@given(st.integers(1, 60), st.sampled_from(KINDS), st.floats(0.001, 100), st.integers(0, 99))
def test_every_sample_goes_to_exactly_one_device(count, kind, alpha, seed):
    held = partition(LABELS, devices([1 / count] * count), Data(partition=kind, alpha=alpha), seed)
    assert len(held) == count
    assert np.array_equal(np.sort(np.concatenate(held)), np.arange(len(LABELS)))


def test_a_smaller_alpha_gives_each_device_fewer_labels():
    def top_label_share(**data):
        held = partition(LABELS, devices([0.05] * 20), Data(**data), 0)
        return np.mean([np.bincount(LABELS[own]).max() / len(own) for own in held if len(own)])

    assert top_label_share(alpha=0.1) > 0.5 > top_label_share(alpha=1) > 0.2 > top_label_share(partition="iid")


@pytest.mark.parametrize("kind", KINDS)
def test_groups_get_their_share(kind):
    roster = devices([0.0, 0.0, 0.1, 0.1, 0.1, 0.7], ["relays"] * 2 + ["walkers"] * 3 + ["bus"])
    sizes = [len(own) for own in partition(LABELS, roster, Data(partition=kind), 0)]
    assert [sum(sizes[:2]), sum(sizes[2:5]), sizes[5]] == [0, 600, 1400]


def test_shards_limit_the_labels_and_quantity_skews_only_the_sizes():
    held = partition(LABELS, devices([0.1] * 10), Data(partition="shards", shards=2), 0)
    assert {len(own) for own in held} == {200}
    assert max(len(set(LABELS[own])) for own in held) == 2
    held = sorted(partition(LABELS, devices([0.1] * 10), Data(partition="quantity", alpha=0.5), 0), key=len)
    assert len(held[-1]) > 5 * len(held[0])
    assert np.bincount(LABELS[held[-1]]).max() < 0.15 * len(held[-1])


def test_equal_sizes_with_skewed_labels_or_with_exactly_even_ones():
    def counts(**data):
        held = partition(LABELS, devices([0.05] * 20), Data(**data), 0)
        return np.array([np.bincount(LABELS[own], minlength=10) for own in held])

    assert (counts(partition="stratified") == 10).all()
    skewed, milder = (counts(partition="equal-dirichlet", alpha=alpha) for alpha in (0.3, 3))
    assert set(skewed.sum(1)) == set(milder.sum(1)) == {100}
    assert 35 < skewed.max(1).mean() < 55
    assert milder.max(1).mean() < 26


def test_normalising_takes_its_figures_from_the_training_samples_alone():
    plain, scaled = digits(), loading.load(Data(dataset="mnist-5k", normalise=True))[0]
    wanted = (plain.test_images - plain.train_images.mean()) / plain.train_images.std()
    np.testing.assert_allclose(scaled.test_images, wanted, atol=1e-5)
    assert (scaled.train_images.mean(), scaled.train_images.std()) == pytest.approx((0, 1), abs=1e-4)


def test_augmentation_mirrors_and_shifts_half_of_the_images_each():
    torch.manual_seed(0)
    image = torch.rand(2, 9, 11) + 1
    padded = torch.nn.functional.pad(image, (4,) * 4)
    crops = {(down, right): padded[:, down : down + 9, right : right + 11] for down in range(9) for right in range(9)}
    known = {(c.flip(2) if flip else c).numpy().tobytes(): (flip, at) for at, c in crops.items() for flip in (0, 1)}
    found = [
        known[each.numpy().tobytes()]
        for each in augmented(image.expand(2000, -1, -1, -1), torch.Generator().manual_seed(0))
    ]
    assert np.mean([flip for flip, _ in found]) == pytest.approx(0.5, abs=0.04)
    assert np.mean([at == (4, 4) for _, at in found]) == pytest.approx(0.5, abs=0.04)
    assert {at for _, at in found} == set(crops)


def test_split_by_place_gives_each_strip_its_own_labels():
    def held(places, shares, area=None):
        roster = devices(shares) | {"x": np.array(places, float)}
        hands = partition(LABELS, roster, Data(partition="place"), 0, Strips.cut(5, roster, area))
        assert len(set(np.concatenate(hands))) == sum(map(len, hands))
        return [(set(LABELS[own]), len(own)) for own in hands]

    assert held(range(45, 53), [0.125] * 8, [100, 50]) == [({4, 5}, 50)] * 8
    assert held([0, 4, 100, -900], [0.25, 0.25, 0.5, 0]) == [({0, 1}, 200), ({0, 1}, 200), ({8, 9}, 400), (set(), 0)]
    with pytest.raises(InputError, match="all start at one point"):
        held([3, 3], [0.5, 0.5])
    with pytest.raises(InputError, match=r"data\.regions is 5, but each strip needs a label and there are 2"):
        partition(LABELS % 2, devices([0.5, 0.5]), Data(partition="place"), 0)


def test_mnist_5k_keeps_training_and_test_apart():
    data = digits()
    assert (np.bincount(data.train_labels).tolist(), np.bincount(data.test_labels).tolist()) == ([400] * 10, [100] * 10)
    assert not {image.tobytes() for image in data.test_images} & {image.tobytes() for image in data.train_images}


def test_the_fallback_is_used_under_its_own_name_with_a_warning():
    dataset, warnings = loading.load(Data(dataset="mnist", fallback="mnist-5k"))
    assert dataset.name == "mnist-5k"
    assert "uses mnist-5k instead" in warnings[0]
    with pytest.raises(InputError, match="HYPERPRISM_OFFLINE forbids a download"):
        loading.load(Data(dataset="mnist"))


def test_offline_unpacks_archives_and_mends_a_damaged_file(mnist_archives):
    from torchvision.datasets import MNIST

    dataset, warnings = loading.load(Data(fallback="mnist-5k"))
    assert (dataset.name, warnings) == ("mnist", [])
    theirs = MNIST(mnist_archives.parents[1], train=False)
    assert np.array_equal(dataset.test_images[:, 0], theirs.data)
    assert np.array_equal(dataset.test_labels, theirs.targets)

    labels = mnist_archives / "t10k-labels-idx1-ubyte"
    labels.write_bytes(labels.read_bytes()[:-1] + b"\0")
    assert np.array_equal(mnist.mnist().test_labels, theirs.targets)
    labels.write_bytes(b"")
    labels.with_suffix(".gz").write_bytes(b"damaged")
    with pytest.raises(InputError, match=r"t10k-labels-idx1-ubyte\.gz is damaged"):
        loading.load(Data(fallback="mnist-5k"))
