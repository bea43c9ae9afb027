"""50 kills of any of a run's processes at random moments, each followed by --resume: make kills"""

import collections
import contextlib
import random
import time

import psutil
from processes import ended, family, gone, rounds_done, started, until
from support import SMALL, assert_same_tables, run

import hyperprism

KILLS = 50
ROLES = ("front", "network", "producer", "worker")
COMMON = SMALL | {"rounds": 100, "network.block_rounds": 5, "mobility.mean_off": 10, "learning.local_steps": 30}
SCENARIOS = [
    COMMON | {"radio.fading": "nakagami", "learning.partial_merge": True},
    COMMON | {"learning.algorithm": "feddc", "server.participation": 0.6, "mobility.area": 150},
]


def test_every_resumed_run_ends_with_the_tables_of_an_undisturbed_one(tmp_path):
    rng, hits, folders = random.Random(0), collections.Counter(), 0
    straight = [run(tmp_path / f"straight-{index}", changes) for index, changes in enumerate(SCENARIOS)]
    while hits.total() < KILLS:
        which, out = folders % len(SCENARIOS), tmp_path / f"killed-{folders}"
        folders, status = folders + 1, None
        while status != 0:
            role = ROLES[hits.total() % len(ROLES)]
            # Only a run that simulates has workers. The others take their blocks from the cache.
            words = "run", "adhoc50", "--out", out, "--resume", "--workers", "1", *["--no-cache"] * (role == "worker")
            with started(*words, changes=SCENARIOS[which]) as front:
                members = family(front)
                if role == "worker":
                    until(lambda front=front: front.poll() is not None or _simulating(front))
                time.sleep(rng.uniform(0, 3 if role == "worker" else 12))
                with contextlib.suppress(IndexError, psutil.NoSuchProcess):
                    if hits.total() < KILLS and front.poll() is None:
                        members = family(front)
                        members[ROLES.index(role)].kill()
                        hits[role] += 1
                        print(f"kill {hits.total()}: the {role} of {out.name}, at round {rounds_done(out)}", flush=True)
                status, _ = ended(front)
            until(lambda members=members: gone(members))
        assert_same_tables(hyperprism.load(out), straight[which])
    print(f"{dict(hits)} in {folders} run folders")


def _simulating(front):
    """Whether a worker has been forked."""
    with contextlib.suppress(psutil.NoSuchProcess):
        return len(family(front)) == len(ROLES)
    return False
