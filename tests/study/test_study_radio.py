"""A study over the ns-3 radio, on this machine and on a Ray cluster that loses a worker."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from processes import PATIENCE, until
from shortcuts import OwnProcessExecutor
from studies import TABLES, stamps, study_file, swept
from support import COMMAND, assert_same_tables, run

import hyperprism
from hyperprism.analysis import measures
from hyperprism.config.trust import Untrusted
from hyperprism.study.sweep import sweep

# On the worker named first it says where it is, and waits to be killed.
WALK = """
import os, pathlib, time

def walk(rng, device, area, speed):
    cache = pathlib.Path(os.environ["HYPERPRISM_CACHE"])
    if cache.parent.name == "first":
        (cache / "stuck").write_text(__file__)
        time.sleep(600)
    return [(0, *rng.uniform(0, area)), (40, *rng.uniform(0, area))]
"""
SETTINGS = {"devices": 6, "rounds": 4, "network.block_rounds": 4, "mobility.model": "walk.py:walk"}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "walk.py").write_text(WALK)
    vary = {"learning.algorithm": ["hyperprism", "dpsgd"]}
    return study_file(folder, SETTINGS, seeds=[0, 1], target_accuracy=0.12, vary=vary)


@pytest.fixture(scope="module")
def here(file):
    well, printed = swept(file, file.parent / "here")
    assert well
    assert "took on 4 runs and 2 delivery traces" in printed
    return hyperprism.load(file.parent / "here")


def test_a_run_of_a_study_equals_the_same_run_alone(here, file, tmp_path):
    changes = {"mobility.model": f"{file.parent}/walk.py:walk", "learning.algorithm": "dpsgd", "seed": 1}
    alone = run(tmp_path / "alone", SETTINGS | changes)
    assert_same_tables(here.run(3), alone)
    row = here.runs.iloc[3]
    assert (row["learning.algorithm"], row["seed"]) == ("dpsgd", 1)
    assert (row["final_accuracy"], row["mean_density"]) == tuple(
        map(alone.summary.get, ("final_accuracy", "mean_density"))
    )
    assert 0 < row["mean_density"] < 1


def test_the_networks_numbers_are_measures(here):
    run = here.run(0)
    delivered = run.deliveries.query("outcome == 'delivered'")
    wanted = {
        "mean_latency": (delivered["arrived_at"] - delivered["sent_at"]).mean(),
        "total_lost_weak": (run.deliveries["outcome"] == "weak").sum(),
        "final_bytes_sent": run.metrics["bytes_sent"].iloc[-1],
    }
    assert {name: measures.read(run, name, here._score) for name in wanted} == pytest.approx(wanted)
    assert here.summary["energy"][0] == pytest.approx((run.summary["energy"] + here.run(1).summary["energy"]) / 2)


def test_each_history_is_simulated_once(here):
    histories = [hyperprism.load(folder) for folder in (here.folder / "histories").iterdir()]
    assert sorted(history.settings["seed"] for history in histories) == [0, 1]
    assert [here.run(row).summary["network"] for row in range(4)] == ["replay"] * 4


def test_a_second_call_simulates_and_trains_nothing(here, file, monkeypatch):
    before, tables = stamps(here.folder), [(here.folder / name).read_bytes() for name in TABLES]
    monkeypatch.setattr(OwnProcessExecutor, "start", lambda *_: pytest.fail("A job was started."))
    well, printed = swept(file, here.folder)
    assert well
    assert "took on 0 runs and 0 delivery traces" in printed
    assert stamps(here.folder) == before
    assert [(here.folder / name).read_bytes() for name in TABLES] == tables


def test_a_history_with_other_code_is_not_replayed_unasked(here, file, tmp_path):
    theirs = shutil.copytree(here.folder, tmp_path / "theirs", ignore=shutil.ignore_patterns("runs"))
    next(theirs.glob("histories/*/inputs/walk.py")).write_text(WALK + "# edited")
    with pytest.raises(Untrusted, match=r"histories/.*walk\.py"):
        hyperprism.sweep(file, out=theirs)


@pytest.fixture
def deaf_port():
    """Ours, and nobody listens on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def cluster(deaf_port):
    """Its folder, its environment, and the process that holds its nodes."""
    pytest.importorskip("ray", reason="the cluster extra is not installed")
    # The path of a socket may have about 100 letters, and pytest's folders would take too many of them.
    with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True) as name:
        # Without this file the head asks the clouds' metadata services where it runs, even with statistics off.
        Path(name, "ray_bootstrap_config.yaml").write_text("{}")
        environment = {key: value for key, value in os.environ.items() if not key.lower().endswith("_proxy")} | {
            "HOME": name,
            "RAY_TMPDIR": name,
            "RAY_AUTH_MODE": "token",
            # Whatever its name says, this keeps every node on loopback on Linux too.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            # The head would still report that statistics are off.
            "RAY_USAGE_STATS_REPORT_URL": f"http://127.0.0.1:{deaf_port}/",
        }
        words = [sys.executable, Path(__file__).with_name("ray_nodes.py"), name]
        with subprocess.Popen(
            words, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as nodes:
            yield Path(name), environment, nodes


def test_a_cluster_that_loses_a_worker_gives_the_same_tables(here, file, cluster, tmp_path):
    root, environment, nodes = cluster
    address = nodes.stdout.readline().strip()
    assert address.startswith("127.0.0.1:")
    stuck = root / "first" / "HYPERPRISM_CACHE" / "stuck"
    words = [COMMAND, "sweep", file, "--out", tmp_path / "out", "--ray", address]
    with subprocess.Popen(words, env=environment | {"HYPERPRISM_CACHE": str(tmp_path / "cache")}) as driver:
        try:
            until(lambda: (stuck.exists() and stuck.stat().st_size) or driver.poll() is not None)
            print("kill", file=nodes.stdin, flush=True)
            assert driver.wait(PATIENCE) == 0
        finally:
            driver.kill()
    assert Path(stuck.read_text()).is_relative_to(root / "first" / "TMPDIR")
    assert len(list(root.glob("second/HYPERPRISM_CACHE/blocks/*"))) == 2
    assert not (tmp_path / "cache").exists()
    for name in TABLES:
        assert (tmp_path / "out" / name).read_bytes() == (here.folder / name).read_bytes()
    for row in range(4):
        assert_same_tables(hyperprism.load(tmp_path / "out").run(row), here.run(row))


def test_a_head_that_is_not_there_is_refused_at_once(file, tmp_path, deaf_port):
    pytest.importorskip("ray", reason="the cluster extra is not installed")
    for address, complaint in ((f"127.0.0.1:{deaf_port}", "No Ray head answers"), ("127.0.0.1", "must be HOST:PORT")):
        with pytest.raises(hyperprism.InputError, match=complaint):
            sweep(str(file), tmp_path / "out", None, address, False)
    assert not (tmp_path / "out").exists()
