"""A table on disk: a folder of Parquet files, each of which holds one round or a range of rounds.

A new round is a file of its own. Files are joined in a hidden copy of the folder, which then takes the folder's place
in one step. So whenever the process is killed, the folder holds each row exactly once.
"""

import contextlib
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bridge.support.errors import InputError
from bridge.support.files import exchange, link_or_copy, replacing, sync

# Every 16 rounds are joined, and every 16 such files, and so on. So the number of files, and how often a row is written
# again, grow only with the logarithm of the rounds.
JOINED_AT_ONCE = 16
# A row group holds whole rounds, and ends at either limit. Only one is in memory at a time.
GROUP_ROWS, GROUP_ROUNDS = 32_768, 1024
FILE_NAME = re.compile(r"(\d{6,})(?:-(\d{6,}))?\.parquet")
# Dictionaries and statistics would make a round's file larger, and take most of the time.
OPTIONS = {"compression": "zstd", "write_page_checksum": True, "use_dictionary": False, "write_statistics": ["round"]}


def write_table(file: Path, rows: pa.Table) -> None:
    pq.write_table(rows, content := pa.BufferOutputStream(), **OPTIONS)
    with replacing(file) as draft:
        draft.write_bytes(content.getvalue())


def read_table(file: Path, layout: pa.Schema | None = None) -> pa.Table:
    with _opened(file) as content:
        return _with_columns(file, content.read(use_threads=False), layout or ())


class StoredTable:
    def __init__(self, folder: Path, layout: pa.Schema) -> None:
        """Every round must have the columns of `layout`, and may have more."""
        self.folder, self.layout = folder, layout
        self._draft = folder.with_name(f".{folder.name}.new")
        self._synced = 0
        self._added: dict[int, pa.Table] = {}
        """The rounds that this object has written since it last joined files, so that they need not be read."""
        self._list()

    @property
    def rounds(self) -> int:
        """How many rounds it has from the first, without a gap."""
        last = 0
        for span in self.files.values():
            last = span[-1] if span.start == last + 1 else last
        return last

    def round(self, number: int) -> pa.Table:
        try:
            return self._round(number)
        except InputError:
            # A run that is still going may have joined its files since they were listed.
            self._list()
            return self._round(number)

    def intact(self, rounds: int) -> Iterator[pa.Table]:
        """The first so many rounds, up to one that is missing or damaged."""
        with contextlib.suppress(InputError):
            yield from map(self.round, range(1, rounds + 1))

    def holds(self, number: int, rows: pa.Table) -> bool:
        with contextlib.suppress(InputError):
            return number <= self.rounds and bool(self._round(number).equals(rows))
        return False

    def add(self, number: int, rows: pa.Table) -> None:
        """Write a round, in place of any that it has from this one on."""
        self.end_after(number - 1)
        write_table(file := self.folder / _file_name(span := range(number, number + 1)), rows)
        self.files[file], self._added[number] = span, rows
        count = 1
        while number % (count * JOINED_AT_ONCE) == 0:
            count *= JOINED_AT_ONCE
        self.join(after=number - count)

    def replace_last(self, number: int, rows: pa.Table) -> None:
        """In one step, make these rows the table's last round."""
        start = next(span.start for span in self.files.values() if number in span)
        self._rewrite(lambda own: rows if own == number else self.round(own), range(start, number + 1))

    def join(self, after: int = 0) -> None:
        """Make one file of those that begin after this round."""
        spans = [span for span in self.files.values() if span.start > after]
        if len(spans) > 1:
            self._rewrite(
                lambda n: self._added[n] if n in self._added else self.round(n), range(spans[0].start, spans[-1].stop)
            )

    def end_after(self, last: int) -> None:
        if later := [span for span in self.files.values() if span[-1] > last]:
            self.copy(self, range(min(later[0].start, last + 1), last + 1))

    def copy(self, source: "StoredTable", span: range) -> None:
        """Replace all files from the start of `span` on by one file, which has these rounds of `source`."""
        self._rewrite(source.round, span)

    def _rewrite(self, rows_of: Callable[[int], pa.Table], span: range) -> None:
        self.tidy()
        self.folder.mkdir(parents=True, exist_ok=True)
        replaced = [file.name for file, own in self.files.items() if own.start >= span.start]
        try:
            shutil.copytree(self.folder, self._draft, ignore=lambda *_: replaced, copy_function=link_or_copy)
            if span:
                # A protocol may add columns, so the last round has them all.
                layout = rows_of(span[-1]).schema
                _write_rounds(self._draft / _file_name(span), layout, map(rows_of, span))
            sync(self._draft)
            exchange(self._draft, self.folder)
            sync(self.folder.parent)
        finally:
            self._added.clear()
            self.tidy()

    def tidy(self) -> None:
        """Remove what an interrupted join has left."""
        if self._draft.exists() and not self.folder.exists():
            self._draft.rename(self.folder)
        for left in self.folder.parent.glob(f"{self._draft.name}*"):
            shutil.rmtree(left, ignore_errors=True)
        self._list()

    def unsynced(self, rounds: int) -> list[Path]:
        """What must be synced, since the last call, for the first so many rounds to survive a power cut."""
        after, self._synced = self._synced, rounds
        files = [file for file, span in self.files.items() if span[-1] > after]
        return files and [*files, self.folder]

    def _list(self) -> None:
        # Where a file system cannot exchange two folders, a kill may leave only the new one, which is then whole.
        folder = self.folder if self.folder.exists() else self._draft
        names = filter(None, (FILE_NAME.fullmatch(file.name) for file in folder.glob("*.parquet")))
        spans = sorted((int(name[1]), int(name[2] or name[1]), name[0]) for name in names)
        self.files = {folder / name: range(first, last + 1) for first, last, name in spans if first <= last}
        """The rounds that each file holds, in order."""
        self._groups: dict[Path, list[range]] = {}
        self._held: tuple[tuple[Path, int], pa.Table] | None = None

    def _round(self, number: int) -> pa.Table:
        file = next((file for file, span in self.files.items() if number in span), None)
        if file is None:
            raise InputError(f"{self.folder} is missing or damaged (it has no round {number}).")
        if file not in self._groups:
            with _opened(file) as content:
                self._groups[file] = _rounds_by_group(content, self.files[file])
        parts = []
        for group in (group for group, span in enumerate(self._groups[file]) if number in span):
            rows = self._group(file, group)
            start, stop = np.searchsorted(rows["round"].to_numpy(), np.array([number, number + 1], np.int32))
            parts.append(rows.slice(start, stop - start))
        return pa.concat_tables(parts) if parts else self._group(file, 0).slice(0, 0)

    def _group(self, file: Path, group: int) -> pa.Table:
        held = self._held
        if held is None or held[0] != (file, group):
            with _opened(file) as content:
                rows = _with_columns(
                    file, self._converted(content.read_row_group(group, use_threads=False)), self.layout
                )
                numbers, span = rows["round"].to_numpy(), self.files[file]
                if len(rows) != content.metadata.row_group(group).num_rows:
                    raise ValueError("rows are missing")
                if not (np.diff(numbers, prepend=span[0], append=span[-1]) >= 0).all():
                    raise ValueError("its rounds are not those of its name, in order")
            held = self._held = (file, group), rows.combine_chunks()
        return held[1]

    def _converted(self, rows: pa.Table) -> pa.Table:
        """For a subclass whose files are in another form."""
        return rows


def _file_name(span: range) -> str:
    return f"{span[0]:06d}{f'-{span[-1]:06d}' * (len(span) > 1)}.parquet"


@contextlib.contextmanager
def _opened(file: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(os.fspath(file), page_checksum_verification=True) as content:
            yield content
    except (OSError, ValueError, LookupError, pa.ArrowException) as error:
        raise InputError(f"{file} is missing or damaged ({error}).") from error


def _with_columns(file: Path, rows: pa.Table, layout: Iterable[pa.Field]) -> pa.Table:
    fields = {field.name: field.type for field in rows.schema}
    if missing := [field.name for field in layout if fields.get(field.name) != field.type]:
        raise InputError(f"{file} does not have the columns {', '.join(missing)}.")
    return rows


def _rounds_by_group(content: pq.ParquetFile, span: range) -> list[range]:
    """They are read from the column itself, because no checksum covers the file's statistics."""
    if content.num_row_groups <= 1:
        return [span]
    columns = (content.read_row_group(group, ["round"])["round"].to_numpy() for group in range(content.num_row_groups))
    return [range(numbers.min(), numbers.max() + 1) if len(numbers) else range(0) for numbers in columns]


def _write_rounds(file: Path, layout: pa.Schema, rounds: Iterable[pa.Table]) -> None:
    with file.open("xb") as stream, pq.ParquetWriter(stream, layout, **OPTIONS) as writer:
        for group in _row_groups(rounds):
            rows = pa.concat_tables([layout.empty_table(), *group], promote_options="default").select(layout.names)
            writer.write_table(rows.combine_chunks(), row_group_size=max(1, len(rows)))
    sync(file)


def _row_groups(rounds: Iterable[pa.Table]) -> Iterator[list[pa.Table]]:
    group: list[pa.Table] = []
    count = 0
    for rows in rounds:
        if count >= GROUP_ROWS or len(group) >= GROUP_ROUNDS:
            yield group
            group, count = [], 0
        group.append(rows)
        count += len(rows)
    yield group
