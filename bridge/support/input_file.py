"""A user's file as a stream of lines or bytes, unpacked and held to the limits on size."""

import codecs
import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from bridge.support.errors import InputError

MAX_BYTES = 2 * 10**9
MAX_LINE = 16 * 10**6
GZIP_ERRORS = (EOFError, gzip.BadGzipFile, zlib.error)
UNENDED = "the file ends without a line break. If it was cut short, its last number is wrong."


def quoted(text: str) -> str:
    text = text.strip()
    return repr(text if len(text) <= 60 else text[:57] + "...")


def some(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def natural(name: str) -> tuple[list[str], str]:
    """Orders car2 before car10."""
    return [part.zfill(40) if part.isdecimal() else part for part in re.split(r"(\d+)", name)], name


def look_alikes(names: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each name that is probably a slip for an earlier one, with that one."""
    spellings: dict[str, str] = {}
    for name in names:
        plain = unicodedata.normalize("NFKC", name).casefold().strip(" .:#\0").removesuffix(".0")
        if (other := spellings.setdefault(plain, name)) != name and plain:
            yield name, other


@dataclass
class FileMessages:
    """Words errors and notices about a file or a folder."""

    path: Path
    # By cause, so that what holds for many lines or files is said once.
    notices: dict[str, str] = field(default_factory=dict)
    # What the numbers in messages count.
    counted: str = "line"

    def where(self, line: float) -> str:
        return f"{self.counted} {line:.0f}"

    def _at(self, file: Path | str, text: str, line: float | None) -> str:
        return f"{file}, {self.where(line)}: {text}" if line else f"{file}: {text}"

    def error(self, cause: str, line: float | None = None) -> InputError:
        return InputError(self._at(self.path, cause, line))

    def tell(self, notice: str, line: float | None = None) -> None:
        """A notice is published with the run, so it does not name the user's folders."""
        self.notices.setdefault(notice, self._at(self.path.name, notice, line))


@dataclass
class InputFile(FileMessages):
    max_bytes: int | None = None
    # The line that `lines` gave last, or 0 once it has ended.
    _line = 0

    def __post_init__(self) -> None:
        limit = self.max_bytes or MAX_BYTES
        # Seeking unpacks without parsing, so it is quick. Damage is left to the reader, which knows the line.
        with self.open() as stream, suppress(*GZIP_ERRORS):
            size = stream.seek(limit + 1) if isinstance(stream, gzip.GzipFile) else self.path.stat().st_size
            if size > limit:
                raise self.error(f"the file holds more than {limit:,} bytes unpacked. Export a part of it.")

    @property
    def stem(self) -> str:
        return Path(self.path.name.removesuffix(".gz")).stem

    @cached_property
    def first_bytes(self) -> bytes:
        """For formats that are not lines of text. XML may be one endless line, and declares its own encoding."""
        return next(self.chunks(), b"").removeprefix(codecs.BOM_UTF8).lstrip()

    @cached_property
    def head(self) -> list[tuple[int, str]]:
        """Enough lines to get past a title or a block of comments."""
        lines, size = [], 0
        for line, text in self.lines():
            lines.append((line, text))
            size += len(text)
            if len(lines) == 500 or size > 10**6:
                break
        if not lines:
            raise self.error("the file is empty.", 1)
        return lines

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader | gzip.GzipFile]:
        try:
            with self.path.open("rb") as stream:
                yield gzip.GzipFile(fileobj=stream) if stream.peek(2).startswith(b"\x1f\x8b") else stream
        except OSError as error:
            raise self.error(f"the file cannot be read ({error.strerror or error}).") from None

    def _damaged(self, error: Exception, line: int) -> InputError:
        return self.error(f"the gzip file is cut short or damaged ({error}).", line)

    def chunks(self) -> Iterator[bytes]:
        line = 1
        with self.open() as stream:
            try:
                while chunk := stream.read1(1 << 20):
                    yield chunk
                    line += chunk.count(b"\n")
            except GZIP_ERRORS as error:
                raise self._damaged(error, line) from None

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line that is not blank, with its number and its line break."""
        number = 1
        with self.open() as stream, io.TextIOWrapper(stream, encoding="utf-8-sig") as text:
            try:
                while line := text.readline(MAX_LINE + 1):
                    if len(line) > MAX_LINE:
                        raise self.error(f"the line is longer than {MAX_LINE:,} characters.", number)
                    if not line.isspace():
                        self._line = number
                        yield number, line
                    number += 1
                self._line = 0
            except UnicodeDecodeError as error:
                number += error.object.count(b"\n", 0, error.start)
                raise self.error("this is not UTF-8 text. Save the file as UTF-8.", number) from None
            except GZIP_ERRORS as error:
                raise self._damaged(error, number) from None

    @contextmanager
    def blaming_lines(self) -> Iterator[None]:
        """While `lines` is being read, a ValueError becomes an error that names the line."""
        try:
            yield
        except ValueError as error:
            raise self.error(str(error), self._line) if self._line else error from None

    def skip_title(self, text: str, line: int) -> None:
        self.tell(f"{quoted(text)} was taken for a title.", line)

    def doubt_ending(self, line: int) -> None:
        self.tell(UNENDED, line)
