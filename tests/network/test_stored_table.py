"""A table's files are joined as it grows, and hold each row exactly once at every moment."""

import ctypes
import errno
import os
from unittest import mock

import pandas as pd
import pyarrow as pa
import pytest
from support import states_during

from bridge.contract import stored_table
from bridge.contract.report import schema
from bridge.contract.stored_table import StoredTable

LAYOUT = schema(round="i4", value="f8")


def rows_of(number):
    """Every third round has no rows."""
    return pa.table({"round": [number] * (number % 3), "value": [number / 2] * (number % 3)}, LAYOUT)


def fill(folder, last):
    table = StoredTable(folder, LAYOUT)
    table.tidy()
    for number in range(table.rounds + 1, last + 1):
        table.add(number, rows_of(number))
    return table


def assert_holds(folder, rounds):
    expected = list(map(rows_of, range(1, rounds + 1)))
    assert list(StoredTable(folder, LAYOUT).intact(rounds + 1)) == expected
    pd.testing.assert_frame_equal(pd.read_parquet(folder), pa.concat_tables(expected).to_pandas())


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(stored_table, "JOINED_AT_ONCE", 2)
    monkeypatch.setattr(stored_table, "GROUP_ROWS", 3)


def test_files_are_joined_as_they_come_and_a_reader_follows(tmp_path):
    fill(folder := tmp_path / "table", 3)
    reader = StoredTable(folder, LAYOUT)
    table = fill(folder, 11)
    assert [file.stem for file in sorted(folder.iterdir())] == ["000001-000008", "000009-000010", "000011"]
    assert reader.round(2) == rows_of(2)
    assert_holds(folder, 11)
    table.end_after(5)
    assert_holds(folder, 5)


@pytest.mark.parametrize("plain", [False, True], ids=["local", "without exchange or hard links"])
def test_a_kill_at_any_moment_of_a_join_loses_and_repeats_no_row(tmp_path, monkeypatch, plain):
    if plain:
        monkeypatch.setattr(ctypes, "CDLL", lambda _: None)
        monkeypatch.setattr(os, "link", mock.Mock(side_effect=PermissionError))
    table = fill(tmp_path / "run/table", 5)
    states = states_during(lambda: (table.add(6, rows_of(6)), table.join()), tmp_path / "run", tmp_path / "states")
    counts = [StoredTable(state / "table", LAYOUT).rounds for state in states]
    assert (counts == sorted(counts), set(counts), len(counts) > 10) == (True, {5, 6}, True)
    for state, count in zip(states, counts, strict=True):
        if not plain:
            assert_holds(state / "table", count)
        assert len(list(StoredTable(state / "table", LAYOUT).intact(9))) == count
        fill(state / "table", 8)
        assert_holds(state / "table", 8)
        assert [file.name for file in state.iterdir()] == ["table"]


def test_a_join_that_fills_the_disk_leaves_the_table_as_it_was(tmp_path, monkeypatch):
    table = fill(tmp_path / "table", 3)
    monkeypatch.setattr(os, "fsync", mock.Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))
    with pytest.raises(OSError, match="No space"):
        table.join()
    assert_holds(tmp_path / "table", 3)
    assert [file.name for file in tmp_path.iterdir()] == ["table"]


def test_a_column_that_came_later_is_empty_in_the_earlier_rounds(tmp_path):
    table = fill(tmp_path / "table", 1)
    table.add(2, rows_of(2).append_column("late", pa.array([7.0, 8.0])))
    assert pd.read_parquet(tmp_path / "table")["late"].fillna(0).tolist() == [0, 7, 8]
