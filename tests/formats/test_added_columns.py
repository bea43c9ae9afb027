"""Folders of format 2 from before `messages` had a power and a rate."""

import shutil

import pyarrow.parquet as pq
import pytest
import torch
from support import assert_same_tables, run

import hyperprism
from bridge.contract.stored_table import write_table
from hyperprism.diagnostics.verify import verify
from hyperprism.storage.migration import ADDED_COLUMNS

SETTINGS = {"groups": {"loud": {"count": 1, "tx_power": 20}, "rest": {"count": 2}}, "radio.rate": 12, "rounds": 2}


def as_first_written(folder, copy):
    shutil.copytree(folder, copy)
    for name, columns in ADDED_COLUMNS.items():
        for file in (copy / "network" / name).iterdir():
            write_table(file, pq.read_table(file).drop_columns(list(columns)))
    for file in copy.glob("checkpoint-*.pt"):
        torch.save({key: value for key, value in torch.load(file).items() if key != "controls"}, file)
    return copy


@pytest.mark.parametrize("algorithm", ["dpsgd", "wafl"])
def test_it_opens_whole_and_goes_on(algorithm, tmp_path):
    today = run(tmp_path / "today", settings := SETTINGS | {"learning.algorithm": algorithm})
    earlier = as_first_written(today.folder, tmp_path / "earlier")
    assert_same_tables(hyperprism.load(earlier), today)
    if algorithm == "dpsgd":
        assert_same_tables(hyperprism.run(earlier, {"network.recording": earlier}, out=tmp_path / "replay"), today)
    resumed = run(earlier, settings | {"rounds": 3}, resume=True)
    assert set(pq.read_table(earlier / "network/messages")["tx_power"].to_pylist()) == {20, 16.02}
    assert verify(resumed.folder).differences == []
