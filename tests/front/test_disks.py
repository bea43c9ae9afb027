"""Disks that are full or cannot be written, and damaged files."""

import shutil
import subprocess
import sys
import tempfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from processes import ended, started
from support import IDEAL, SMALL, assert_same_tables, run

import hyperprism
from bridge.contract.report import SCHEMAS
from bridge.contract.stored_table import StoredTable
from hyperprism import InputError

# It fills a small disk from empty to nearly full, so that each of a run's writes is the one that fails at some point.
FULL_DISK = """
import os, shutil, subprocess, sys
from pathlib import Path
import hyperprism
root, changes = Path(sys.argv[1]), eval(sys.argv[2])
(disk := root / "disk").mkdir()
for kilobytes in map(int, sys.argv[3:]):
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={kilobytes}k", "small", disk], check=True)
    try:
        hyperprism.run("adhoc50", changes, out=disk / "run")
    except hyperprism.RunError as error:
        print(error)
    shutil.copytree(disk / "run", root / str(kilobytes))
    subprocess.run(["umount", "--lazy", disk], check=True)
"""
OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]
needs_mounts = pytest.mark.skipif(
    not shutil.which("unshare")
    or subprocess.run([*OWN_MOUNTS, "mount", "-t", "tmpfs", "x", "/tmp"], capture_output=True).returncode,
    reason="it needs a mount namespace of its own",
)
CHANGES = SMALL | IDEAL | {"rounds": 3}


@pytest.fixture(scope="module")
def straight(tmp_path_factory):
    return run(tmp_path_factory.mktemp("straight"), CHANGES)


@needs_mounts
def test_a_full_disk_is_a_clear_error_and_the_run_resumes_once_there_is_room(straight, tmp_path):
    def kilobytes(*patterns):
        return sum(-(-file.stat().st_size // 4096) * 4 for each in patterns for file in straight.folder.glob(each))

    tables, models = kilobytes("*.csv", "*.toml", "*.json", "**/*.parquet"), kilobytes("*.pt")
    sizes = [4, tables // 2, tables + 100, tables + models - 40, tables + models + 60, tables + models + 1000]
    line = [*OWN_MOUNTS, sys.executable, "-c", FULL_DISK, tmp_path, repr(CHANGES), *map(str, sizes)]
    done = subprocess.run(line, capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("No space left on device")) == (0, len(sizes)), done.stderr
    for size in sizes:
        assert hyperprism.load(tmp_path / str(size)).summary["status"] != "complete"
    for size in sizes[1:5:2]:
        assert_same_tables(run(tmp_path / str(size), CHANGES, resume=True), straight)


@needs_mounts
def test_a_folder_that_cannot_be_written_is_refused_and_such_a_cache_is_done_without(tmp_path):
    (locked := tmp_path / "locked").mkdir()
    before = [*OWN_MOUNTS, "sh", "-c", f'mount -t tmpfs -o ro x {locked} && exec "$@"', "-"]
    for out in (locked, locked / "new"):
        with started("network", "adhoc50", "--out", out, changes=CHANGES, before=before) as refused:
            status, complaints = ended(refused)
        assert (status, f"The run folder {out} cannot be made" in complaints) == (2, True)
    radio, cache = {"devices": 3, "rounds": 1, "mobility.model": "static"}, {"HYPERPRISM_CACHE": str(locked)}
    with started("network", "adhoc50", "--out", tmp_path / "out", changes=radio, before=before, env=cache) as made:
        assert ended(made)[0] == 0


def test_a_temporary_folder_whose_path_is_too_long_for_a_socket_is_named(tmp_path, monkeypatch):
    (deep := tmp_path / ("d" * 80)).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(deep))
    with pytest.raises(InputError, match="Set a shorter TMPDIR"):
        run(tmp_path / "out", CHANGES)


def flip(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 8] ^= 0x40
    file.write_bytes(content)


@pytest.mark.parametrize("name", ["deliveries/000001-000003.parquet", "devices.parquet", "recording.json"])
def test_a_damaged_recording_is_named(straight, tmp_path, name):
    folder = shutil.copytree(straight.folder, tmp_path / "recorded")
    file = folder / "network" / name
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(
        InputError, match="holds no readable recording" if "json" in name else f"{name} is missing or damaged"
    ):
        run(tmp_path / "replay", SMALL | {"rounds": 3, "network.kind": "replay", "network.recording": folder})


def test_no_flipped_byte_of_a_table_goes_unseen(straight, tmp_path):
    file = straight.folder / "network/deliveries/000001-000003.parquet"
    content, whole, refused = file.read_bytes(), pq.read_table(file), 0
    for place in range(0, len(content), 3):
        (tmp_path / file.name).write_bytes(content[:place] + bytes([content[place] ^ 0x04]) + content[place + 1 :])
        try:
            assert pa.concat_tables(map(StoredTable(tmp_path, SCHEMAS["deliveries"]).round, (1, 2, 3))).equals(whole)
        except InputError:
            refused += 1
    assert refused > 100


def test_a_checkpoint_with_one_wrong_bit_is_not_used(straight, tmp_path):
    folder = shutil.copytree(straight.folder, tmp_path / "copy")
    flip(next(folder.glob("checkpoint-*.pt")))
    assert_same_tables(hyperprism.run(folder, resume=True), straight)


def test_a_damaged_data_file_is_named(tmp_path):
    rng = np.random.default_rng(0)
    np.savez(
        file := tmp_path / "own.npz",
        x_train=rng.random((99, 9)),
        y_train=np.arange(99) % 2,
        x_test=rng.random((4, 9)),
        y_test=[0, 1] * 2,
    )
    flip(file)
    with pytest.raises(InputError, match=r"own\.npz"):
        run(tmp_path / "out", IDEAL | {"data.dataset": file})
    assert not (tmp_path / "out").exists()
