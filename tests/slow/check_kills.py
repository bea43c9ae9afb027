"""75 kills of any of a run's processes at random moments, each followed by --resume: make kills"""

import collections
import contextlib
import random
import time

import psutil
import pytest
from processes import ended, family, gone, rounds_done, started, until
from support import SMALL, assert_same_tables, run

import hyperprism

KILLS_EACH = 25
ROLES = ("front", "network", "producer", "worker")
COMMON = SMALL | {"rounds": 120, "network.block_rounds": 5, "mobility.mean_off": 10, "learning.local_steps": 20}
SCENARIOS = {
    "gossip": COMMON | {"radio.fading": "nakagami", "learning.partial_merge": True},
    "server": COMMON | {"learning.algorithm": "feddc", "server.participation": 0.6, "mobility.area": 150},
    "protocol": COMMON | {"learning.algorithm": "cached-dfl", "radio.fading": "nakagami", "mobility.area": 150},
}


def await_a_moment(front, role, out, rng):
    """While it starts, or some rounds further on than it was."""
    if role == "worker":
        # The first child of the producer may be a short-lived one that makes the paths.
        for pause in (rng.uniform(1, 4), 0):
            until(lambda: front.poll() is not None or len(family(front)) == len(ROLES))
            time.sleep(pause)
        return None
    if rng.random() < 0.7:
        checkpoints = [int(file.stem[-6:]) for file in out.glob("checkpoint-*.pt")]
        wanted, before = max(checkpoints, default=0) + rng.randint(1, 70), rounds_done(out)
        until(lambda: front.poll() is not None or rounds_done(out) != before)
        until(lambda: front.poll() is not None or rounds_done(out) >= min(wanted, COMMON["rounds"]))
        return time.sleep(rng.uniform(0, 0.2))
    return time.sleep(rng.uniform(0, 3))


@pytest.mark.parametrize("name", SCENARIOS)
def test_every_resumed_run_ends_with_the_tables_of_an_undisturbed_one(name, tmp_path):
    rng, hits, folders = random.Random(name), collections.Counter(), 0
    straight = run(tmp_path / "straight", SCENARIOS[name])
    while hits.total() < KILLS_EACH:
        out, folders, status = tmp_path / f"killed-{folders}", folders + 1, None
        while status != 0:
            # A protocol's radio runs in the producer itself.
            role, killing = ROLES[hits.total() % (len(ROLES) - (name == "protocol"))], hits.total() < KILLS_EACH
            # Only a run that simulates has workers. The others take their blocks from the cache.
            words = "run", "adhoc50", "--out", out, "--resume", "--workers", "1", *["--no-cache"] * (role == "worker")
            with started(*words, changes=SCENARIOS[name]) as front:
                members = family(front)
                if killing:
                    with contextlib.suppress(IndexError, psutil.NoSuchProcess):
                        await_a_moment(front, role, out, rng)
                        if not gone(members := family(front)):
                            members[ROLES.index(role)].kill()
                            hits[role] += 1
                            print(f"kill {hits.total()}: the {role} of {out.name}, at round {rounds_done(out)}")
                status, complaints = ended(front)
            assert status == 0 or (killing and status != 2), complaints
            until(lambda members=members: gone(members))
        assert_same_tables(hyperprism.load(out), straight)
    print(f"{dict(hits)} in {folders} run folders")
