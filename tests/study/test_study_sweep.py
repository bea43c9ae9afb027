"""Real sweeps over ideal links: what a second call does, and what a bad run does to the others."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
from unittest import mock

import pytest
from processes import until
from scipy import stats
from studies import TABLES, planned, stamps, study_file, swept
from support import IDEAL, SMALL, assert_same_tables, invoked, run, scenario

import hyperprism
from hyperprism.runs import resources
from hyperprism.storage import provenance
from hyperprism.study import folder as folders
from hyperprism.study.jobs import OTHER_CODE, StudyJob
from hyperprism.study.local import LocalExecutor
from hyperprism.study.pending import pending_work
from learner.planning import memory_needed

# It waits for as long as there is a file named after the speed.
WALK = """
import pathlib, time

def walk(rng, device, area, speed, gates):
    gate = pathlib.Path(gates, f"gate-{speed[0]:g}")
    while gate.exists():
        gate.write_text("reached")
        time.sleep(0.05)
    if speed[0] == 13:
        raise ValueError("unlucky")
    return [(0, 0, 0), (100, *rng.uniform(0, area))]
"""


def walking(folder):
    (folder / "walk.py").write_text(WALK)
    return IDEAL | {"mobility.model": "walk.py:walk", "mobility.arguments": {"gates": str(folder)}}


def test_after_a_plain_script_is_killed_and_with_a_new_value_only_what_is_missing_runs(tmp_path):
    out, settings = tmp_path / "out", walking(tmp_path)
    file = study_file(
        tmp_path, settings, variants={"pace": {"../slow": {"mobility.speed": 1}, "fast": {"mobility.speed": 2}}}
    )
    (gate := tmp_path / "gate-2").touch()
    # The script does not test `__name__`, so a worker must not import it.
    (tmp_path / "script.py").write_text(f"import hyperprism\nhyperprism.sweep('{file}', out='out', workers=1)")
    with subprocess.Popen([sys.executable, "script.py"], cwd=tmp_path, start_new_session=True) as first:
        try:
            until(lambda: gate.stat().st_size or first.poll() is not None)
            with pytest.raises(hyperprism.InputError, match="Another sweep is writing"):
                swept(file, out)
        finally:
            os.killpg(first.pid, signal.SIGKILL)
    gate.unlink()
    until(lambda: hyperprism.load(out).runs["status"].tolist() == ["complete", "interrupted"])
    finished = hyperprism.load(out).run(0).folder
    assert finished.parent == out / "runs"
    kept = {file: stamp for file, stamp in stamps(out).items() if finished in file.parents}

    paces = {"renamed": {"mobility.speed": 1}, "fast": {"mobility.speed": 2}, "faster": {"mobility.speed": 3}}
    well, printed = swept(study_file(tmp_path, settings, variants={"pace": paces}), out, workers=1)
    assert well
    assert "Runs: 3 complete. This call took on 2 runs" in printed
    assert kept.items() < stamps(out).items()
    alone = run(tmp_path / "alone", settings | {"mobility.model": f"{tmp_path}/walk.py:walk", "mobility.speed": 2})
    assert_same_tables(hyperprism.load(out).run(1), alone)


def test_bad_runs_stop_no_other_and_are_listed_with_their_commands(tmp_path):
    cases = {
        "broken": {"mobility.speed": 13},
        "wild": {"devices": 2, "learning": {"model": "lenet5", "algorithm": "dpsgd", "learning_rate": 1e30}},
        "sound": {},
    }
    file, out = study_file(tmp_path, walking(tmp_path), variants={"case": cases}), tmp_path / "out"
    well, printed = swept(file, out, workers=1)
    study = hyperprism.load(out)
    assert not well
    assert study.runs["status"].tolist() == ["failed", "diverged", "complete"]
    assert "unlucky" in study.runs["error"][0]
    for text in (printed, (out / "report.html").read_text()):
        assert "2 of 3 runs did not complete" in text
        assert "--set mobility.speed=13 --set seed=0" in text
    assert study.runs["command"][1] in printed
    assert study.runs["commit"][2] == study.run(2).summary["commit"] == provenance.commit()
    assert all((out / name).is_file() for name in TABLES)
    again = invoked(*shlex.split(study.runs["command"][0])[1:], cwd=out.parent)
    assert "unlucky" in again.stderr
    assert "3 runs and 0 delivery traces; 1 and 0 to do" in swept(file, out, dry_run=True)[1]


def test_a_study_runs_to_a_precision(tmp_path, monkeypatch, capsys):
    settings = SMALL | IDEAL | {"rounds": 1, "devices": 4}
    densities = {"network.density": [1.0, 0.999999, 0.5]}
    keys = {
        "scenario": "adhoc50",
        "set": settings,
        "vary": densities,
        "measure": "mean_link_density",
        "seeds": [1, 2, 4],
    }
    keys |= {"precision": 0.001, "max_seeds": 4, "figures": {"a": {"x": "network.density", "y": "worst_accuracy"}}}
    monkeypatch.chdir(tmp_path)
    assert hyperprism.sweep(keys, workers=1).summary["runs"].tolist() == [4, 3, 4]
    printed = capsys.readouterr()
    assert (printed.out, "1 of 2 intervals are wider than ±0.001" in printed.err) == ("", True)
    study = hyperprism.load(tmp_path / "results/study")
    gaps = study.runs["mean_link_density"].to_numpy()[-4:] - 1
    assert study.runs["seed"].tolist()[-4:] == [1, 2, 4, 3]
    stein = stats.t.ppf(0.975, 2) * gaps[:3].std(ddof=1) / 2
    assert study.differences[["difference", "difference_ci95"]].iloc[1].tolist() == pytest.approx([gaps.mean(), stein])
    assert study.runs["worst_accuracy"][0] == study.run(0).device_metrics["accuracy"].min()


def test_local_workers_answer_side_by_side_and_end_with_their_executor(tmp_path):
    ended = {}
    with contextlib.closing(executor := LocalExecutor(2)):
        for name in "ab":
            executor.start(StudyJob(tmp_path / name, {}, True, 0, "other code"))
        until(lambda: ended.update(executor.collect(1)) or len(ended) == 2)
    assert ended == {tmp_path / name: OTHER_CODE for name in "ab"}
    assert {worker.is_alive() for worker in executor._pool._processes} == {False}


def test_folder_names_are_plain_whatever_the_variant_is_called(tmp_path):
    place = folders.RunFolders(tmp_path).place("abc", "../$(x) -é\\" + "long" * 80, 3)
    assert place.parent == tmp_path
    assert place.name == f"x-{'long' * 14}l-seed3-abc"


def test_memory_is_estimated_for_the_devices_of_groups_and_traces(tmp_path, monkeypatch):
    rows = "".join(f"{time},{device},{device},{time}\n" for device in range(300) for time in (0, 99))
    (tmp_path / "crowd.csv").write_text(f"time,id,x,y\n{rows}")
    trace = {"model": "trace", "file": "crowd.csv"}
    crowds = {"trace": {"mobility": trace}, "both": {"groups": {"a": {"count": 200}, "b": {"mobility": trace}}}}
    file = study_file(tmp_path, IDEAL | {"learning.model": "lenet5"}, variants={"crowd": crowds | {"plain": {}}})
    made = planned(file)
    assert [each.devices for each in made.runs] == [300, 500, 8]
    largest = max(task.memory for task in pending_work(made, tmp_path / "out").missing)
    assert largest == memory_needed(made.runs[1].scenario, 500)
    monkeypatch.setattr(resources, "memory", lambda: largest)
    assert "with 1 worker." in swept(file, tmp_path / "out", None, dry_run=True)[1]
    monkeypatch.setattr(resources, "memory", lambda: largest - 1)
    with pytest.raises(hyperprism.InputError, match="500 devices"):
        swept(file, tmp_path / "out", None, dry_run=True)


@pytest.mark.parametrize(
    ("backend", "learn", "gpus", "asked"),
    [("cuda", True, 0, 1), ("auto", True, 2, 1), ("auto", True, 0, 0), ("cpu", True, 2, 0), ("cuda", False, 2, 0)],
)
def test_a_ray_task_asks_for_its_memory_and_its_gpu(tmp_path, monkeypatch, backend, learn, gpus, asked, capsys):
    cluster = pytest.importorskip("hyperprism.study.cluster", reason="the cluster extra is not installed")
    monkeypatch.setattr(cluster, "ray", ray := mock.MagicMock())
    ray.nodes.return_value = [{"Alive": True, "Resources": {"CPU": 1, "GPU": gpus, "memory": 8e9}}]
    job = StudyJob(tmp_path / "run", scenario(IDEAL | {"learning.backend": backend}).tree(), learn, 3_000_000_000, "")
    cluster.RayExecutor("auto", None).start(job)
    ray.remote()().options.assert_called_once_with(memory=3_000_000_000, num_gpus=asked)
    assert ("needs 3.0 GB and a GPU, and waits" in capsys.readouterr().err) == (asked > gpus)
