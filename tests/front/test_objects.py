"""Python objects as settings, the callback, and `run.model`."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from support import IDEAL, NO_PICTURES, SMALL, digits, invoked
from torch import nn
from torch.utils.data import TensorDataset

import hyperprism
from hyperprism.config import objects

LABELS = torch.arange(90) % 3
POINTS = 3 * torch.eye(3, 4)[LABELS] + torch.randn(90, 4, generator=torch.Generator().manual_seed(0))
BASE = IDEAL | {"rounds": 3, "devices": 3, "mobility.area": 30, "learning.algorithm": "dpsgd"}
SCRIPT = f"""
import sys, torch, hyperprism
{NO_PICTURES}
WIDTH = 5

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.head = torch.nn.Linear(4, WIDTH), torch.nn.Linear(WIDTH, 3)

    def forward(self, x):
        return self.head(self.body(x).relu())

class Gossip(hyperprism.Protocol):
    class Settings(hyperprism.Settings):
        steps: int = 1

    def on_receive(self, message):
        self.merge([message])

    def on_tick(self):
        self.train(self.options.steps)
        self.send(model=self.weights)

torch.manual_seed(0)
data = torch.utils.data.TensorDataset(torch.randn(60, 4), torch.arange(60) % 3)
settings = {BASE} | {{"learning.model": Net(), "data.dataset": data, "learning.algorithm": Gossip, "plugin.steps": 2}}
settings |= {{"learning.mixing": "uniform", "evaluation.metrics": [lambda outputs, targets: outputs.std()]}}
run = hyperprism.run("adhoc50", settings | {{"rounds": int(sys.argv[1])}}, out="run", resume=sys.argv[1] != "2")
assert type(run.model(1)) is Net
"""


def test_a_script_resumes_its_run_in_a_new_process_and_the_folder_repeats_alone(tmp_path):
    for rounds in "23":
        # As in a notebook, the code has another file name each time.
        words = [sys.executable, "-c", f"exec(compile({SCRIPT!r}, 'cell{rounds}', 'exec'))", rounds]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    assert "Resuming after round 2" in done.stderr
    assert "Verified. All tables match over 3 rounds" in invoked("verify", tmp_path / "run").stdout
    assert hyperprism.load(tmp_path / "run").model(2).head.weight.shape == (3, 5)


def test_the_callback_gets_each_row_and_the_model_is_the_one_that_was_scored(tmp_path):
    rows, threads = [], set()
    module = nn.Sequential(nn.Flatten(), nn.Linear(784, 6), nn.BatchNorm1d(6), nn.Linear(6, 10))
    module[1].requires_grad_(False)
    before = {name: each.clone() for name, each in module.state_dict().items()}
    changes = SMALL | BASE | {"learning.model": module, "data.normalise": True, "evaluation.every": 3}
    run = hyperprism.run(
        "adhoc50", changes, out=tmp_path, callback=lambda row: (rows.append(row), threads.add(threading.get_ident()))
    )
    assert rows == [row.dropna().to_dict() for _, row in run.metrics.iterrows()]
    assert threads == {threading.get_ident()}
    torch.testing.assert_close(module.state_dict(), before)
    form, scored = run.summary["inputs"], run.device_metrics.query("round == 3")["accuracy"].tolist()
    inputs = (torch.tensor(digits().test_images) - form["means"][0]) / form["deviations"][0]
    found = [(run.model(n)(inputs).argmax(1).numpy() == digits().test_labels).mean() for n in range(3)]
    assert found == pytest.approx(scored)
    assert len(set(scored)) > 1
    with pytest.raises(hyperprism.InputError, match="devices 0 to 2, and none numbered -1"):
        run.model(-1)


def test_somebody_elses_model_is_not_built_without_trust(tmp_path, monkeypatch):
    changes = BASE | {"data.dataset": TensorDataset(POINTS, LABELS), "learning.model": lambda: nn.Linear(4, 3)}
    run = hyperprism.run("adhoc50", changes, out=tmp_path / "run")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with pytest.raises(hyperprism.InputError, match="trust=True"):
        run.model()
    assert run.model(trust=True).weight.shape == (3, 4)


def test_a_study_varies_objects_and_does_no_run_twice(tmp_path, monkeypatch):
    monkeypatch.setattr(objects, "MAX_STORED_BYTES", 2000)

    def narrow():
        return nn.Linear(4, 3)

    def wide():
        return nn.Sequential(nn.Linear(4, 9), nn.Linear(9, 3))

    fixed = BASE | {"data": {"dataset": TensorDataset(POINTS, LABELS)}}
    keys = {"scenario": "adhoc50", "seeds": [0], "set": fixed, "vary": {"learning.model": [narrow, wide]}}
    first = hyperprism.sweep(keys, out=tmp_path, workers=1).runs
    assert first[["learning.model", "status"]].values.tolist() == [["narrow", "complete"], ["wide", "complete"]]
    times = {file: file.stat().st_mtime_ns for file in tmp_path.glob("runs/*/models.pt")}
    hyperprism.sweep(keys, out=tmp_path, workers=1)
    assert {file: file.stat().st_mtime_ns for file in tmp_path.glob("runs/*/models.pt")} == times
    assert objects.LARGE not in os.environ
    assert "TensorDataset was over 0.002 MB, so it was not stored" in invoked("verify", next(iter(times)).parent).stderr


def test_what_cannot_be_pickled_runs_but_is_not_repeated(tmp_path):
    data = TensorDataset(POINTS, LABELS)
    data.lock = threading.Lock()
    run = hyperprism.run("adhoc50", BASE | {"data.dataset": data}, out=tmp_path / "run")
    assert run.model().state_dict()["1.weight"].shape == (3, 4)
    assert "was impossible to pickle, so it was not stored" in invoked("verify", run.folder).stderr
    with pytest.raises(hyperprism.InputError, match=r"cannot be pickled .* Give a function that makes it"):
        hyperprism.sweep({"scenario": "adhoc50", "set": BASE | {"data.dataset": data}}, out=tmp_path / "study")


def test_a_memory_map_is_stored_by_its_name(tmp_path):
    np.save(tmp_path / "big.npy", values := np.arange(1e5).reshape(-1, 4))
    mapped = np.load(tmp_path / "big.npy", mmap_mode="r")
    with objects.Objects() as given:
        code = Path(
            given.replaced({"data.dataset": {"x_train": mapped}})["data.dataset"].rpartition(":")[0]
        ).read_text()
    exec(code, found := {})
    assert len(code) < 2000
    assert np.array_equal(found["data"]["x_train"], values)
