import runpy
import shutil
import textwrap
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from support import IDEAL, assert_same_tables, digits, invoked, run, scenario

import hyperprism
from bridge.support.errors import InputError
from hyperprism.diagnostics import checks
from hyperprism.diagnostics.verify import verify

EXAMPLES = Path(__file__).parents[2] / "examples"
LAZY = (EXAMPLES / "lazy_gossip.py").read_text()
ALL_FOUR = """
    extends = "adhoc50"
    devices = 8
    rounds = 8
    mobility.area = 140
    schedule = { policy = "thrifty.py:decide", arguments = { crowd = 3 } }
    data = { dataset = "digits.npz", partition = "iid" }
    plugin.keep = 0.3
    [learning]
    algorithm = "lazy_gossip.py:LazyGossip"
    model = "small_cnn.py:SmallCNN"
    learning_rate = 0.3
    batch_size = 32
"""


def lazy(tmp_path, old="", new=""):
    assert old in LAZY
    (tmp_path / "mine.py").write_text("import torch\n" + LAZY.replace(old, new))
    return f"{tmp_path}/mine.py:LazyGossip"


def test_four_plugins_learn_over_the_radio_and_verify_without_their_files(tmp_path):
    home, data = shutil.copytree(EXAMPLES, tmp_path / "my project"), digits()
    np.savez(
        home / "digits.npz",
        x_train=data.train_images,
        y_train=data.train_labels,
        x_test=data.test_images[::4],
        y_test=data.test_labels[::4],
    )
    (home / "all.toml").write_text(textwrap.dedent(ALL_FOUR))
    done = hyperprism.run(home / "all.toml", out=tmp_path / "run")
    assert done.summary["final_accuracy"] > 0.4
    assert (done.summary["algorithm"], done.summary["dataset"]) == ("lazy_gossip.py:LazyGossip", "digits.npz")
    np.testing.assert_allclose(done.merges.groupby(["time", "device"])["weight"].sum(), 0.7, rtol=1e-6)
    assert 0 < (done.messages["destination"] >= 0).sum() < len(done.messages)

    models = torch.load(done.folder / "models.pt")
    assert set(done.messages["bytes"]) == {16 + 4 * sum(values[0].numel() for values in models.values())}
    module = runpy.run_path(str(home / "small_cnn.py"))["SmallCNN"]((1, 28, 28), 10).eval()
    module.load_state_dict({name: values[0] for name, values in models.items()})
    assert (module[1].running_var != 1).all()
    guesses = module(torch.tensor(data.test_images[::4]) / 255).argmax(1).numpy()
    own = done.device_metrics.query("round == 8 and device == 0")["accuracy"].item()
    assert (guesses == data.test_labels[::4]).mean() == pytest.approx(own)

    shutil.rmtree(home)
    assert verify(done.folder).differences == []


def test_an_image_folder_goes_into_the_run_folder(tmp_path):
    for number in range(12):
        (folder := tmp_path / "shades" / ("train" if number < 8 else "test") / str(number % 2)).mkdir(
            parents=True, exist_ok=True
        )
        Image.new("L", (4, 4), 200 * (number % 2) + number).save(folder / f"{number}.png")
    first = run(tmp_path / "first", IDEAL | {"data.dataset": tmp_path / "shades", "data.partition": "iid"})
    shutil.rmtree(tmp_path / "shades")
    assert_same_tables(first, hyperprism.run(first.folder, out=tmp_path / "again"))


def test_a_data_function_and_a_model_with_buffers_pass_the_checks():
    assert not any(checks.examine("dpsgd", [("data.dataset", f"{EXAMPLES}/blobs.py:load")]).values())
    changes = {"learning.model": f"{EXAMPLES}/small_cnn.py:SmallCNN", "learning.compression": "top-k", "rounds": 3}
    assert not any(checks.examine("gradient-tracking", changes.items()).values())


def test_the_example_is_short_and_passes_the_checks():
    assert len(LAZY.splitlines()) < 30
    done = invoked("check", "lazy_gossip.py:LazyGossip", "--set", "plugin.keep=0.5", cwd=EXAMPLES)
    assert (done.returncode, done.stdout.count("ok  ")) == (0, 6)


@pytest.mark.parametrize(
    ("check", "old", "new"),
    [
        ("finite", "return x", "return x / 0"),
        ("same seed", "return x", "return x + torch.rand(1)"),
        ("resume", "return x", "self.n = getattr(self, 'n', 0) + 1; return x / self.n"),
        (
            "empty inbox",
            "return weights",
            "state['x'][devices] *= inbox.counts.sum() / inbox.counts.sum(); return weights",
        ),
        ("only delivered messages", "return weights", "state['x'][devices] = state['x'].mean(0); return weights"),
    ],
)
def test_each_check_can_fail(tmp_path, check, old, new):
    assert checks.examine(lazy(tmp_path, old, new))[check]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("return x", "return torch.cat([x, x], 1)", r"prepare must return each device's message.* \(\d, 7850\)"),
        ("return weights", "pass", "merge must return each message's weight"),
        ("def merge", "def mrege", "lacks the method merge"),
        ("(hyperprism.Algorithm)", "", "must be a subclass of hyperprism.Algorithm"),
        ("class LazyGossip", "class Other", "defines no LazyGossip"),
        ("return x", "return x +", "SyntaxError"),
    ],
)
def test_a_broken_algorithm_is_named(tmp_path, old, new, complaint):
    with pytest.raises(InputError, match=complaint):
        checks.examine(lazy(tmp_path, old, new))


def test_an_error_shows_the_users_own_lines(tmp_path):
    with pytest.raises(InputError) as caught:
        run(tmp_path / "run", IDEAL | {"learning.algorithm": lazy(tmp_path, "return weights", "return wieghts")})
    lines = str(caught.value).splitlines()
    assert lines[1].endswith('mine.py", line 20, in merge')
    assert lines[-1].startswith("NameError")
    assert "learner" not in str(caught.value)
    assert hyperprism.load(tmp_path / "run").summary["status"] == "failed"


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"plugin.kep": 1}, r"--set: plugin.kep is not a setting. Did you mean plugin.keep\?"),
        ({"plugin.keep": "much"}, "plugin.keep must be a number"),
        ({"learning.algorithm": "gone.py:Rule"}, "learning.algorithm: there is no file"),
        ({"learning.algorithm": "swarm"}, r"Did you mean swarm-sgd\?"),
        ({"data.dataset": "mnsit"}, r"Did you mean mnist\?"),
        ({"learning.model": "lenet5", "data.dataset": f"{EXAMPLES}/blobs.py:load"}, "needs images"),
        ({"learning.algorithm": "push-sum", "learning.compression": "top-k"}, "needs whole messages"),
        (
            {"learning.algorithm": "swarm-sgd", "schedule.policy": f"{EXAMPLES}/thrifty.py:decide"},
            "policy has no effect",
        ),
    ],
)
def test_bad_settings(tmp_path, changes, complaint):
    with pytest.raises(InputError, match=complaint):
        scenario({"learning.algorithm": lazy(tmp_path)} | changes)


def test_a_plugins_defaults_are_written_out(tmp_path):
    assert scenario({"learning.algorithm": lazy(tmp_path)}).tree()["plugin"] == {"keep": 0.2}


def test_a_method_that_must_be_synchronous_is():
    assert scenario({"learning.algorithm": "mudag"}).schedule.mode == "rounds"
    with pytest.raises(InputError, match=r"schedule\.mode has no effect"):
        scenario({"learning.algorithm": "mudag", "schedule.mode": "async"})
