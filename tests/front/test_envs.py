"""The environments of Gymnasium and PettingZoo, on the real radio unless a test needs none."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import psutil
import pytest
from agent_protocols import Timed
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test, parallel_seed_test
from processes import until
from support import IDEAL, SMALL, assert_same_tables, invoked, run

import hyperprism

OWN = Path(__file__).with_name("agent_protocols.py")
TINY = {"data.dataset": "mnist-5k", "devices": 4, "rounds": 4, "learning.batch_size": 8, "evaluation.samples": 200}
TIMED = SMALL | {"learning.algorithm": f"{OWN}:Timed", "data.validation": 0.1, "mobility.area": 70}


def radios():
    return [each for each in psutil.Process().children(True) if "ns3_scenarios.runtime.episodes" in each.cmdline()]


def play(env, seed):
    (_, first), steps = env.reset(seed=seed), []
    while not (steps and (steps[-1][2] or steps[-1][3])):
        steps.append(env.step([Timed.planned(len(steps) + 1, device) for device in range(8)]))
    return first, steps


def test_the_registered_environment_passes_gymnasiums_check_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with gymnasium.make("hyperprism.envs:PowerControl-v0", settings=TINY) as env:
        check_env(env.unwrapped)
        sent = []
        for action in range(4):
            env.reset(seed=5)
            infos = [env.step([action] * 4)[-1] for _ in range(4)]
            sent.append([sum(info[name] for info in infos) for name in ("bytes_sent", "delivered")])
    assert sent[0] == [0, 0]
    assert sent[1][0] == sent[3][0]
    assert sent[1][1] < sent[2][1] < sent[3][1]
    assert not list(tmp_path.iterdir())


def test_pettingzoos_tests_pass():
    settings = IDEAL | TIMED | {"mobility.mean_on": 10, "mobility.mean_off": 10, "rounds": 4}
    with contextlib.closing(hyperprism.parallel_env("adhoc50", settings)) as env:
        parallel_api_test(env, 10)
        observations, infos = env.reset(seed=0)
    assert {info["is_present"] for info in infos.values()} == {True, False}
    assert all(env.observation_space(agent).contains(each) for agent, each in observations.items())
    parallel_seed_test(lambda: hyperprism.parallel_env("adhoc50", settings), 3)


@pytest.mark.parametrize(
    "changes",
    [
        {"schedule.mode": "rounds", "background": {"senders": 3, "load": 0.3}, "compute.gflops": 0.01},
        {"schedule.period": 1.0, "schedule.train_time": 0.1, "energy.battery": 3.6},
    ],
)
def test_an_episode_is_the_run_with_the_same_actions(changes, tmp_path):
    with hyperprism.env("adhoc50", TIMED | changes, out=tmp_path / "episodes") as env:
        env.reset(seed=9)
        env.step([2] * 8)
        first, steps = play(env, 3)
    whole = run(tmp_path / "run", TIMED | changes | {"seed": 3})
    assert [step[4] for step in steps] == [row.dropna().to_dict() for _, row in whole.metrics.iterrows()]
    assert [step[2:4] for step in steps] == [(False, False)] * 5 + [(False, True)]
    np.testing.assert_allclose([step[1] for step in steps], np.diff([first["accuracy"], *whole.metrics["accuracy"]]))
    assert whole.summary["dataset"].endswith("(validation)")
    cut_short, episode = (hyperprism.load(tmp_path / f"episodes/episode-{n}") for n in (1, 2))
    assert (cut_short.summary["status"], len(cut_short.metrics)) == ("interrupted", 1)
    assert_same_tables(episode, whole)
    assert "only its agent can repeat" in invoked("verify", episode.folder).stderr
    assert "cannot go on without its agent" in invoked("run", episode.folder, "--resume").stderr


def test_on_a_full_channel_the_report_waits_for_the_rounds_messages(tmp_path):
    busy = TIMED | {"schedule": {"period": 0.1, "train_time": 0.01, "lifetime": 0.08}, "rounds": 12}
    busy |= {"learning.algorithm": "power-control"}
    with hyperprism.env("adhoc50", busy) as env:
        env.reset(seed=0)
        infos = [env.step([3] * 8)[4] for _ in range(12)]
    whole = run(tmp_path, busy)
    assert (whole.deliveries["arrived_at"] > 0.1 * whole.deliveries["round"] + 0.02).any()
    assert infos == [row.dropna().to_dict() for _, row in whole.metrics.iterrows()]


def test_a_protocols_own_reward_and_a_target_that_ends_the_episode():
    settings = IDEAL | TIMED | {"learning.algorithm": f"{OWN}:Paid", "evaluation.stop_at": 0.2, "data.validation": None}
    with hyperprism.env("adhoc50", settings) as env:
        first, steps = play(env, 0)
        with pytest.raises(hyperprism.RunError, match="Call reset first"):
            env.step([0] * 8)
    paid = np.mean([Timed.planned(1, device) for device in range(8)])
    assert steps[0][1] == pytest.approx(steps[0][4]["accuracy"] - first["accuracy"] - paid)
    assert steps[-1][2:4] == (True, False)
    assert steps[-2][4]["accuracy"] < 0.2 <= steps[-1][4]["accuracy"]


@pytest.mark.fresh_processes
def test_environments_run_side_by_side():
    settings = IDEAL | TIMED | {"rounds": 2}
    found = []
    for mode in ("sync", "async"):
        envs = gymnasium.make_vec("hyperprism.envs:PowerControl-v0", 2, mode, scenario="adhoc50", settings=settings)
        envs.reset(seed=[1, 2])
        found.append([envs.step(np.ones((2, 8), int))[1].tolist() for _ in range(4)])
        envs.close()
    assert found[0] == found[1]
    assert found[0][1][0] != found[0][1][1]
    assert not radios()


@pytest.mark.fresh_processes
def test_a_dead_radio_is_replaced_and_a_killed_agent_leaves_none():
    with hyperprism.env("adhoc50", IDEAL | TIMED) as env:
        before = play(env, 1)[1][-1][4]
        env.reset(seed=1)
        (radio,) = radios()
        radio.kill()
        with pytest.raises(hyperprism.RunError, match="was killed by SIGKILL"):
            env.step([0] * 8)
        assert play(env, 1)[1][-1][4] == before
    assert not radios()
    code = f"import hyperprism; e = hyperprism.env('agent10', {IDEAL | TINY}); e.reset(); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as agent:
        agent.stdout.readline()
        (radio,) = psutil.Process(agent.pid).children()
        os.kill(agent.pid, signal.SIGKILL)
    until(lambda: not radio.is_running() or radio.status() == psutil.STATUS_ZOMBIE)


@pytest.mark.parametrize(
    ("changes", "action", "said"),
    [
        ({"learning.algorithm": "dpsgd"}, None, "dpsgd lacks observation_space, action_space, observe, act"),
        ({"data.validation": 0}, None, "data.validation cannot be 0"),
        ({"learning.algorithm": f"{OWN}:Blind"}, None, "observe gave .* which is not in Dict"),
        ({}, [0] * 7, "must have a row for each device"),
        ({}, [0] * 7 + [0.5], "action 0.5 of device 7 is not in Discrete"),
    ],
)
def test_mistakes_are_named(changes, action, said):
    with pytest.raises(hyperprism.InputError, match=said), hyperprism.env("adhoc50", IDEAL | TIMED | changes) as env:  # noqa: PT012
        env.reset()
        env.step(action)
