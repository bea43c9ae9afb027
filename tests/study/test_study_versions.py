"""A study is of one version of its settings, its inputs and the testbed's code."""

import weakref

import pytest
from studies import planned, study_file
from support import IDEAL

import hyperprism
from hyperprism.runs import training
from hyperprism.storage import provenance
from hyperprism.study.jobs import OTHER_CODE, perform
from hyperprism.study.pending import pending_work

DATA = """
from pathlib import Path
import numpy as np

def load():
    labels = np.arange(200) % 2
    gap = float(Path(__file__).with_name("gap.txt").read_text())
    return {"x_train": np.random.default_rng(0).normal(gap * labels[:, None], 1, (200, 3)), "y_train": labels}
"""
RULE = """
import hyperprism

class Rule(hyperprism.Algorithm):
    def prepare(self, state, devices, exchange, grad):
        state["x"][devices] = x = self.train(state["x"][devices], grad)
        return x

    def merge(self, state, devices, exchange, inbox):
        return self.mixing_weights(inbox) * 0
"""


@pytest.fixture
def file(tmp_path):
    for name, text in {"data.py": DATA, "rule.py": RULE, "gap.txt": "9"}.items():
        (tmp_path / name).write_text(text)
    own = {"data.dataset": "data.py:load", "data.partition": "iid", "learning.algorithm": "rule.py:Rule"}
    return study_file(tmp_path, IDEAL | own | {"devices": 2, "learning.learning_rate": 0.1})


def carried_out(design, out):
    (work := pending_work(design, out)).manifest.write(out)
    assert {perform(task.job(design, 1)) for task in work.missing} <= {None}
    return work, hyperprism.load(out).runs["final_accuracy"].item()


def test_runs_use_the_inputs_of_the_start_and_are_done_again_once_those_have_changed(file, tmp_path):
    design, out = planned(file), tmp_path / "out"
    (tmp_path / "rule.py").write_text("raise RuntimeError")
    (tmp_path / "gap.txt").write_text("0")
    assert carried_out(design, out)[1] > 0.8
    (tmp_path / "rule.py").write_text(RULE)
    work, accuracy = carried_out(planned(file), out)
    assert accuracy < 0.7
    assert work.notices == [
        "1 finished run will be done again, and the old folders stay. Their settings, files or data have changed."
    ]
    (tmp_path / "gap.txt").write_text("9")
    work, accuracy = carried_out(planned(file), out)
    assert (work.missing, accuracy > 0.8) == ([], True)


def test_other_code_does_the_runs_again_and_finishes_no_sweep_that_it_did_not_begin(file, tmp_path, monkeypatch):
    design, out = planned(file), tmp_path / "out"
    (task,) = carried_out(design, out)[0].missing
    monkeypatch.setattr(provenance, "code_digest", lambda *_: "other")
    assert perform(task.job(design, 1)) == OTHER_CODE
    work = pending_work(planned(file), out)
    assert len(work.missing) == 1
    assert "The testbed's code has changed" in work.notices[0]


def test_a_finished_job_leaves_no_data_in_its_workers_memory(tmp_path, monkeypatch):
    workloads, make = [], training.Workload

    def noting(*arguments, **options):
        workloads.append(weakref.ref(workload := make(*arguments, **options)))
        return workload

    monkeypatch.setattr(training, "Workload", noting)
    file = study_file(tmp_path, IDEAL | {"rounds": 1, "learning.algorithm": "event-triggered"})
    carried_out(planned(file), tmp_path / "out")
    assert [workload() for workload in workloads] == [None]
