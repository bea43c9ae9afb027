"""Resuming loses nothing, least of all in a replay, whose folder holds the recording that it reads."""

import shutil
from unittest import mock

import pytest
from support import IDEAL, assert_same_tables, run

from hyperprism import InputError
from hyperprism.runs.progress import Display

# Longer than the network reads ahead.
LONG = {"devices": 3, "rounds": 40, "evaluation.samples": 100, "learning.algorithm": "dpsgd"}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return run(tmp_path_factory.mktemp("original"), IDEAL | LONG)


def replay(out, recording, changes=None):
    return run(out, LONG | {"network.kind": "replay", "network.recording": recording} | (changes or {}))


def resume(folder, changes=None):
    return run(None, changes, scenario=folder, resume=True)


def interrupted_after(rounds):
    return mock.patch.object(Display, "round", side_effect=[None] * (rounds - 1) + [KeyboardInterrupt])


def test_a_replay_that_must_learn_again_keeps_all_its_files_meanwhile(original, tmp_path):
    replay(tmp_path, original.folder)
    (tmp_path / "checkpoint-000040.pt").write_text("damaged")
    before = {
        file: file.read_bytes() for file in tmp_path.rglob("*.*") if file.name not in ("summary.json", "metrics.csv")
    }
    with interrupted_after(2), pytest.raises(KeyboardInterrupt):
        resume(tmp_path)
    assert {file: file.read_bytes() for file in before} == before
    assert_same_tables(resume(tmp_path), original)


def test_an_interrupted_replay_goes_on_from_its_folder_alone(original, tmp_path):
    recorded = shutil.copytree(original.folder, tmp_path / "recorded")
    with interrupted_after(2), pytest.raises(KeyboardInterrupt):
        replay(tmp_path / "replay", recorded)
    shutil.rmtree(recorded)
    assert_same_tables(resume(tmp_path / "replay"), original)


def test_a_replay_that_needs_more_rounds_than_it_holds_asks_for_the_original(original, tmp_path):
    replay(tmp_path, original.folder, {"rounds": 38})
    with pytest.raises(InputError, match=r"holds only 38 rounds .* --set network\.recording=FOLDER"):
        resume(tmp_path, {"rounds": 40})
    assert_same_tables(resume(tmp_path, {"rounds": 40, "network.recording": original.folder}), original)


def test_a_replay_that_stopped_at_its_target_can_be_repeated(original, tmp_path):
    early = replay(
        tmp_path / "early", original.folder, {"evaluation.stop_at": float(original.metrics["accuracy"][0]) / 2}
    )
    assert len(early.metrics) == 1
    assert_same_tables(run(tmp_path / "again", scenario=early.folder), early)
