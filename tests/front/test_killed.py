"""Real processes, killed and stopped."""

import contextlib
import signal
import time

import pytest
from processes import ended, family, gone, rounds_done, started, until
from support import IDEAL, IMPATIENT, SMALL, STOPPED_SECONDS, assert_same_tables, invoked, run

import hyperprism

ENDLESS = SMALL | {"rounds": 5000, "devices": 10}
FRONT, NETWORK, PRODUCER, WORKER = range(4)


@pytest.mark.parametrize(
    ("victim", "how", "changes", "status"),
    [
        (FRONT, signal.SIGKILL, {}, "interrupted"),
        (FRONT, signal.SIGINT, IDEAL, "interrupted"),
        (FRONT, signal.SIGTERM, IDEAL, "interrupted"),
        (NETWORK, signal.SIGKILL, IDEAL, "failed"),
        (PRODUCER, signal.SIGKILL, IDEAL, "failed"),
        (WORKER, signal.SIGKILL, {}, "failed"),
    ],
    ids=["front killed", "Ctrl-C", "front terminated", "network killed", "producer killed", "worker killed"],
)
def test_when_one_process_dies_all_end_and_finished_rounds_stay(tmp_path, victim, how, changes, status):
    with started(
        "network",
        "adhoc50",
        "--out",
        tmp_path,
        "--no-cache",
        changes=ENDLESS | (changes or {"network.block_rounds": 2}),
    ) as front:
        until(lambda: rounds_done(tmp_path) >= 2)
        assert hyperprism.load(tmp_path).summary["status"] == "running"
        if victim == NETWORK:
            assert "Another run is writing" in invoked("run", "adhoc50", "--out", tmp_path, "--resume").stderr
        members = family(front)
        members[victim].send_signal(how)
        assert ended(front)[0] == (-how if (victim, how) == (FRONT, signal.SIGKILL) else 1)
    until(lambda: gone(members))
    made = hyperprism.load(tmp_path)
    assert made.summary["status"] == status
    assert made.deliveries["round"].max() == len(made.metrics) >= 2


def test_a_death_is_noticed_in_the_middle_of_a_long_round(tmp_path):
    slow = ENDLESS | IDEAL | {"learning.local_steps": 10_000, "learning.batch_size": 10_000}
    with started("run", "adhoc50", "--out", tmp_path, changes=slow) as front:
        until((tmp_path / "metrics.csv").exists)
        time.sleep(1)
        family(front)[NETWORK].kill()
        assert "network process was killed by SIGKILL" in ended(front)[1]


def test_a_stopped_process_ends_the_run_unless_all_were_suspended(tmp_path):
    """The four runs wait side by side."""
    changes, victims = (
        ENDLESS | IDEAL | {"rounds": 100, "devices": 3},
        {"network": [1], "producer": [2], "front": [0], "all": [0, 1, 2]},
    )
    with contextlib.ExitStack() as stack:
        fronts, members = {}, {}
        for name, places in victims.items():
            endless = {"rounds": 5000} if name in ("network", "producer") else {}
            fronts[name] = stack.enter_context(
                started("network", "adhoc50", "--out", tmp_path / name, changes=changes | endless, before=IMPATIENT)
            )
            until(lambda name=name: rounds_done(tmp_path / name) >= 2)
            members[name] = family(fronts[name])
            for place in places:
                members[name][place].suspend()
        time.sleep(STOPPED_SECONDS + 1)
        for name in ("network", "producer"):
            status, complaints = ended(fronts[name])
            assert (status, f"Process {members[name][victims[name][0]].pid} of" in complaints) == (1, True)
        for name in ("front", "all"):
            for member in members[name]:
                member.resume()
            assert ended(fronts[name])[0] == 0
    until(lambda: all(map(gone, members.values())))
    assert_same_tables(hyperprism.load(tmp_path / "front"), hyperprism.load(tmp_path / "all"))


def test_killed_in_the_middle_and_resumed_the_tables_are_the_same(tmp_path):
    changes = SMALL | {
        "rounds": 20,
        "mobility.model": "static",
        "radio.fading": "nakagami",
        "learning.partial_merge": True,
        "mobility.mean_off": 10,
    }
    straight = run(tmp_path / "straight", changes)
    out = tmp_path / "killed"
    # A finished start leaves a checkpoint with messages in flight, however fast this machine is.
    run(out, changes | {"rounds": 7})
    with started("run", "adhoc50", "--out", out, "--resume", changes=changes) as front:
        until(lambda: rounds_done(out) >= 9 or front.poll() is not None)
    assert (front.returncode, rounds_done(out) >= 9) == (-signal.SIGKILL, True)
    assert_same_tables(run(out, changes, resume=True), straight)
