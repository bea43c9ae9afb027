import gzip
import hashlib
import os
import pickle
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from bridge.support.errors import InputError
from learner.data import downloads, loading
from learner.settings import Data

RNG = np.random.default_rng(0)
IMAGES, LABELS = RNG.integers(256, size=(12, 3, 14, 16), dtype=np.uint8), np.arange(12) % 3
CLEAN = {"x_train": IMAGES[:9], "y_train": LABELS[:9], "x_test": IMAGES[9:], "y_test": LABELS[9:]}


def load(path, **settings):
    return loading.load(Data(dataset=str(path), **settings))[0]


def saved(tmp_path, arrays):
    np.savez_compressed(tmp_path / "own.npz", **arrays)
    return load(tmp_path / "own.npz")


def changed(kind, change):
    return {key: change(values) if key[0] == kind else values for key, values in CLEAN.items()}


@pytest.mark.parametrize(
    "arrays",
    [
        {key.upper(): values for key, values in CLEAN.items()},
        dict(zip(["train_images", "train_labels", "test_images", "test_labels"], CLEAN.values(), strict=True)),
        changed("x", lambda x: x.transpose(0, 2, 3, 1)),
        changed("y", lambda y: y[:, None]),
        changed("y", lambda y: y + 1.0),
        changed("y", lambda y: np.eye(3)[y]),
        changed("y", lambda y: np.array(["ant", "bee", "cow"])[y]),
    ],
)
def test_usual_layouts_of_an_npz_file_give_the_same_data(tmp_path, arrays):
    data = saved(tmp_path, arrays)
    assert data.classes == 3
    for got, wanted in zip(
        (data.train_images, data.train_labels, data.test_images, data.test_labels), CLEAN.values(), strict=True
    ):
        np.testing.assert_array_equal(got, wanted, strict=True)


@pytest.mark.parametrize("extra", ["x_val", "train_images", "X_train"])
def test_arrays_that_are_not_used_are_named(tmp_path, extra):
    np.savez(tmp_path / "own.npz", **{extra: IMAGES[:2]}, **CLEAN, names=np.array([{}]))
    data, (notice,) = loading.load(Data(dataset=str(tmp_path / "own.npz"), validation=0.3))
    assert f"own.npz also holds '{extra}', 'names', which the run ignores" in notice
    assert len(data.train_images) == 6
    assert not saved(tmp_path, CLEAN).notices


def test_keys_of_a_data_function_that_are_not_used_are_named(tmp_path):
    source = "def data(): return dict(x_train=[[0], [1]], y_train=[0, 1], x_test=[[1]], y_test=[1], users=[[1], []])"
    (tmp_path / "own.py").write_text(source)
    assert "also holds 'users'" in loading.load(Data(dataset=f"{tmp_path}/own.py:data"))[1][0]


@pytest.mark.parametrize(
    ("arrays", "complaint"),
    [
        ({"x": IMAGES, "y": LABELS}, "has no x_train and no y_train. It has x, y"),
        (CLEAN | {"y_train": LABELS[:8]}, "y_train must hold one label for each of 9 samples"),
        (CLEAN | {"y_test": LABELS[9:] + 0.5}, "not whole"),
        (CLEAN | {"y_test": LABELS[9:] + 1}, "the label 3 is in the test set only"),
        (CLEAN | {"x_test": IMAGES[9:] / 255}, "x_train are uint8 .* x_test float64"),
        (CLEAN | {"x_train": np.full((9, 2), np.nan)}, "x_train holds NaN"),
        (CLEAN | {"x_test": IMAGES[:0]}, "x_test must be numbers"),
        (CLEAN | {"x_test": np.array([{}, {}, {}])}, "not an .npz file of plain arrays"),
        (changed("y", np.zeros_like), "has 1 different labels"),
    ],
)
def test_a_bad_npz_file_is_refused_with_its_cause(tmp_path, arrays, complaint):
    with pytest.raises(InputError, match=complaint):
        saved(tmp_path, arrays)


@pytest.mark.parametrize("grey", [False, True])
def test_an_image_folder(tmp_path, grey):
    pixels = IMAGES[:, :1] if grey else IMAGES
    for number, (image, label) in enumerate(zip(pixels, LABELS, strict=True)):
        folder = tmp_path / ("Train" if number < 9 else "test") / ["ant", "bee", "cow"][label]
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image.transpose(1, 2, 0).squeeze()).save(folder / f"{number}.PNG")
        (folder / f"._{number}.png").write_text("macOS")
        (folder / "Thumbs.db").write_text("Windows")
    data = load(tmp_path)
    np.testing.assert_array_equal(data.train_images, pixels[np.argsort(LABELS[:9], kind="stable")])
    assert (data.train_labels.tolist(), data.test_labels.tolist()) == (sorted(LABELS[:9]), [0, 1, 2])

    Image.new("RGB", (5, 6)).save(folder / "odd.png")
    with pytest.raises(InputError, match=r"odd\.png is 5 by 6, and the first image 16 by 14"):
        load(tmp_path)
    (folder / "odd.png").write_text("cut off")
    with pytest.raises(InputError, match=r"odd\.png cannot be read"):
        load(tmp_path)


def test_validation_comes_out_of_the_training_data_alone():
    whole, split = load("mnist-5k"), load("mnist-5k", validation=0.25)
    assert (split.title, len(split.train_labels), len(split.test_labels)) == ("mnist-5k (validation)", 3000, 1000)
    images = [
        [image.tobytes() for image in part] for part in (whole.train_images, split.train_images, split.test_images)
    ]
    assert sorted(images[0]) == sorted(images[1] + images[2])


def test_fashion_mnist_is_unpacked_from_its_archives(tmp_path, monkeypatch):
    from torchvision.datasets import FashionMNIST

    monkeypatch.setenv("HYPERPRISM_DATA", str(tmp_path))
    with pytest.raises(InputError, match="fashion-mnist is not in"):
        load("Fashion_MNIST", fallback="mnist-5k")
    images, resources = RNG.integers(256, size=(4, 28, 28), dtype=np.uint8), []
    (raw := tmp_path / "FashionMNIST" / "raw").mkdir(parents=True)
    for name, _ in FashionMNIST.resources:
        values = images if "images" in name else np.arange(4, dtype=np.uint8)
        content = gzip.compress(
            struct.pack(f">{1 + values.ndim}i", 0x800 + values.ndim, *values.shape) + values.tobytes()
        )
        (raw / name).write_bytes(content)
        resources.append((name, hashlib.md5(content).hexdigest()))
    monkeypatch.setattr(FashionMNIST, "resources", resources)
    data = load("fashion-mnist")
    np.testing.assert_array_equal(data.train_images[:, 0], images)
    assert data.test_labels.tolist() == [0, 1, 2, 3]
    assert set(downloads.files("fashion-mnist")) == set(raw.glob("*-ubyte"))
    (raw / "t10k-labels-idx1-ubyte").write_bytes(b"")
    assert load("fashion-mnist").checksums == data.checksums


def test_emnist_l_is_the_first_ten_letters_upright(tmp_path, monkeypatch):
    monkeypatch.setenv("HYPERPRISM_DATA", str(tmp_path))
    with pytest.raises(InputError, match=r"emnist-l is not in .* HYPERPRISM_OFFLINE"):
        load("EMNIST-L")
    images, labels = RNG.integers(256, size=(26, 28, 28), dtype=np.uint8), np.arange(26, 0, -1, dtype=np.uint8)
    for file in downloads.files("emnist-l"):
        values = (images if "images" in file.name else labels)[: 26 if "train" in file.name else 20]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(struct.pack(f">{1 + values.ndim}i", 0x800 + values.ndim, *values.shape) + values.tobytes())
    data = load("emnist-l")
    assert (data.train_labels.tolist(), data.test_labels.tolist()) == (list(range(9, -1, -1)), [9, 8, 7, 6])
    np.testing.assert_array_equal(data.train_images[0, 0], images[16].T)
    for length in (0, 2, 7, 20):
        file.write_bytes(struct.pack(">2i", 0x801, 20)[:length].ljust(length, b"\1"))
        with pytest.raises(InputError, match="or is damaged"):
            load("emnist-l")


def test_cifar100_has_the_fine_labels_and_its_channels_first(tmp_path, monkeypatch):
    from torchvision.datasets import CIFAR100

    monkeypatch.setenv("HYPERPRISM_DATA", str(tmp_path))
    with pytest.raises(InputError, match=r"cifar100 is not in .* HYPERPRISM_OFFLINE"):
        load("CIFAR-100")
    rows, sums = RNG.integers(256, size=(3, 3072), dtype=np.uint8), {}
    batch = {"data": rows, "fine_labels": [99, 0, 41], "coarse_labels": [1, 2, 3], "fine_label_names": ["apple"] * 100}
    for file in downloads.files("cifar100"):
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(pickle.dumps(batch))
        sums[file.name] = hashlib.md5(file.read_bytes()).hexdigest()
    with pytest.raises(InputError, match="or is damaged"):
        load("cifar100")
    for name in ("train", "test"):
        monkeypatch.setattr(CIFAR100, f"{name}_list", [[name, sums[name]]])
    monkeypatch.setitem(CIFAR100.meta, "md5", sums["meta"])
    data = load("cifar100")
    assert (data.classes, data.test_labels.tolist()) == (100, [99, 0, 41])
    np.testing.assert_array_equal(data.train_images, rows.reshape(3, 3, 32, 32))


def test_cifar10(tmp_path, monkeypatch):
    source = Path(os.environ.get("HYPERPRISM_TEST_DATA", tmp_path), "cifar-10-batches-py")
    if not source.is_dir():
        pytest.skip("set HYPERPRISM_TEST_DATA to a torchvision root that holds CIFAR-10")
    monkeypatch.setenv("HYPERPRISM_DATA", str(tmp_path))
    (tmp_path / source.name).mkdir()
    # No more than a worker of a cluster gets.
    for file in downloads.files("cifar10"):
        file.symlink_to(source / file.name)
    data = load("CIFAR-10")
    assert (data.train_images.shape, np.bincount(data.test_labels).tolist()) == ((50_000, 3, 32, 32), [1000] * 10)
    assert (data.train_images.mean((0, 2, 3)) / 255).tolist() == pytest.approx([0.491, 0.482, 0.447], abs=0.001)


def test_folders_of_labels_need_no_train_and_test(tmp_path):
    for label, grey in (("dark", 10), ("light", 200)):
        (tmp_path / label).mkdir()
        for number in range(10):
            Image.new("L", (3, 3), grey + number).save(tmp_path / label / f"{number}.png")
    made = load(tmp_path, test_share=0.25)
    assert (made.train_images.shape, len(made.test_labels)) == ((15, 1, 3, 3), 5)
    assert ((made.train_images[:, 0, 0, 0] > 100) == made.train_labels).all()
    assert not set(made.train_images.ravel()) & set(made.test_images.ravel())
    (tmp_path / "dark").rename(tmp_path / "Train")
    with pytest.raises(InputError, match="is not under train/LABEL"):
        load(tmp_path)


def test_the_notice_of_a_wide_table_hides_no_column(tmp_path):
    titles = [*(f"band{number}" for number in range(12)), *"abcdefghjkl", "id"]
    rows = [",".join([*map(str, RNG.random(len(titles))), "xy"[row % 2]]) for row in range(20)]
    (tmp_path / "wide.csv").write_text("\n".join([",".join([*titles, "kind"]), *rows]))
    notice = " ".join(load(tmp_path / "wide.csv", target="kind").notices)
    assert all(part in notice for part in ("12 like 'band0'", "'id'", "'l'"))
