"""Whole runs of a protocol, over real sockets."""

import os
import random
import shutil
import signal
import time

import pandas as pd
import pytest
from loops import BUSY
from processes import ended, family, free_address, rounds_done, started, until
from support import IDEAL, SMALL, assert_same_tables, run, scenario

import hyperprism
from bridge.contract.steps import Send, Step
from bridge.zeromq.client import Client
from hyperprism import InputError, RunError
from hyperprism.diagnostics.verify import verify
from hyperprism.runs.network_process import network_process
from ns3_scenarios.runtime.job import NetworkJob

TIMES = {f"schedule.{name}": value for name, value in BUSY["schedule"].items()}
RESTLESS = {key: value for key, value in BUSY.items() if key != "schedule"} | TIMES
RESTLESS |= {"rounds": 30, "mobility.mean_on": 1, "mobility.mean_off": 0.2, "radio.fading": "nakagami"}


@pytest.fixture(scope="module")
def straight(tmp_path_factory):
    return run(tmp_path_factory.mktemp("straight"), RESTLESS, draw=True)


def test_a_run_has_its_tables_its_own_columns_and_its_pictures(straight):
    assert (straight.summary["status"], straight.summary["engine"]) == ("complete", "parked")
    # Its learning rate is 0.
    assert ["no better than guessing" in notice for notice in straight.summary["notices"]] == [True]
    assert list(straight.metrics.columns[-2:]) == ["ticked_at", "late"]
    assert straight.metrics["late"].isna().tolist()[:4] == [True, True, False, False]
    assert (
        len(straight.merges.merge(straight.deliveries.dropna(subset="arrived_at"), on="message"))
        >= len(straight.merges)
        > 100
    )
    assert (straight.folder / "report.html").exists()


def test_it_verifies_on_stock_ns3(straight):
    assert verify(straight.folder, stock=True).differences == []


def test_a_short_run_is_the_start_of_a_long_one_and_can_be_resumed_into_it(straight, tmp_path):
    short = run(tmp_path, RESTLESS | {"rounds": 2})
    pd.testing.assert_frame_equal(short.metrics, straight.metrics.drop(columns="late")[:2], check_dtype=False)
    assert_same_tables(run(tmp_path, RESTLESS, resume=True), straight)


def test_a_late_column_survives_a_spreadsheet(straight, tmp_path):
    folder = shutil.copytree(straight.folder, tmp_path / "copy")
    straight.metrics.to_csv(folder / "metrics.csv", sep=";", decimal=",", index=False)
    pd.testing.assert_frame_equal(hyperprism.load(folder).metrics, straight.metrics, check_exact=True)


def test_on_two_hosts_and_under_any_pause_of_either_the_tables_are_the_same(straight, tmp_path):
    address, rng, pauses = free_address(), random.Random(0), 0
    with (
        started("serve", "adhoc50", "--listen", address, changes=SMALL | RESTLESS) as server,
        started("learn", "adhoc50", "--connect", address, "--out", tmp_path, changes=SMALL | RESTLESS) as learner,
    ):
        until(lambda: rounds_done(tmp_path) >= 1 or learner.poll() is not None)
        members = [learner, *family(server)]
        while rounds_done(tmp_path) < 28 and learner.poll() is None and pauses < 40:
            # The first pause is long enough for the network to answer "wait".
            member, pauses = rng.choice(members) if pauses else members[-1], pauses + 1
            os.kill(member.pid, signal.SIGSTOP)
            time.sleep(1.2 if pauses == 1 else rng.uniform(0, 0.1))
            os.kill(member.pid, signal.SIGCONT)
            time.sleep(rng.uniform(0, 0.02))
        assert ended(learner)[0] == 0
    assert pauses > 3
    assert_same_tables(hyperprism.load(tmp_path), straight)


def test_a_protocol_is_refused_a_recording_and_the_radio_alone(straight, tmp_path):
    replay = {"network.kind": "replay", "network.recording": straight.folder}
    with pytest.raises(InputError, match=r"cannot run on a recording: what it sends depends on what it learns"):
        hyperprism.run(straight.folder, replay, out=tmp_path / "a")
    with pytest.raises(InputError, match=r"cannot be replayed: its protocol decided the traffic"):
        hyperprism.run(straight.folder, replay | {"learning.algorithm": "dpsgd"}, out=tmp_path / "b")
    with pytest.raises(InputError, match=r"wafl is a protocol.*cannot run alone"):
        run(tmp_path / "c", {"learning.algorithm": "wafl"}, learn=False)


def test_a_step_is_made_once_however_often_it_is_asked_for_and_never_in_the_past():
    settings = scenario(IDEAL | {"learning.algorithm": "wafl", "network.graph": "complete"})
    with network_process(NetworkJob(settings=settings.network_side(), workers=1, cache=False)) as link:
        client = Client(link, settings.plan())
        client.roster()
        assert client.step(Step(number=0, sends=[])).progress.agenda.round == 1
        sending = Step(number=1, sends=[Send(1_000_000, 0, -1, 16, 0.98, 1.0)], next_event=3.0)
        first = client.step(sending).progress
        assert (first.now, len(first.notifications), client.step(sending).progress) == (1.02, 7, first)
        with pytest.raises(RunError, match=r"no longer has this run's radio.*--resume"):
            client.step(Step(number=7, sends=[]))
        with pytest.raises(RunError, match=r"at 1.01 s, which has passed"):
            client.step(Step(number=2, sends=[Send(1_000_001, 0, -1, 16, 0.99, 1.01)]))
        client.close()
