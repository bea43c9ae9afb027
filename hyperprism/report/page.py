"""Filling a template. Everything that goes in is escaped, so that users' names stay text."""

import functools
import importlib.util
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2

from bridge.support.errors import InputError
from bridge.support.files import write_text

NAME = "report.html"
# Every report has this in its head, so that it can be overwritten while any other file is left alone.
MARK = '<meta name="generator" content="hyperprism">'


@dataclass(frozen=True)
class TextTable:
    """A table whose cells are already formatted as text."""

    header: list[str]
    rows: list[list[str]]
    names: int = 1
    """How many leading columns name a row. They stay in view, and on a narrow screen they share one column."""
    numbers: bool = True
    """Whether the other columns hold numbers, which are aligned to the right."""
    notes: list[str] = field(default_factory=list)
    """If any, a sentence for each row."""
    marks: dict[int, str] = field(default_factory=dict)
    """The rows that stand out, and the word that says why."""
    meanings: dict[str, str] = field(default_factory=dict)
    """Of the names in the header."""


def write(file: Path, template: str, **content: Any) -> Path:
    write_text(file, _templates().get_template(template).render(content, mark=MARK))
    return file


def write_failure(file: Path, folder: Path, summary: Mapping[str, Any]) -> Path:
    """A page that needs nothing of a run but its summary."""
    when = f"after {counted(rounds, 'round')}" if (rounds := summary["rounds"]) else "before it had finished a round"
    error = summary.get("error") or "No reason was recorded."
    return write(file, "failed.html", title=readable(folder.name), when=when, rounds=rounds, error=error)


def counted(count: int, singular: str, plural: str = "") -> str:
    return f"{count:,} {singular if count == 1 else plural or f'{singular}s'}"


def listed(phrases: Iterable[str], word: str = "and", most: int | None = None) -> str:
    """Each different phrase once. With more than `most`, the last ones are only counted."""
    found = list(dict.fromkeys(filter(None, phrases))) or [""]
    *others, last = [*found[: most - 1], f"{len(found) - most + 1:,} more"] if most and len(found) > most else found
    comma = "," * any("," in each or " and " in each for each in others)
    return f"{', '.join(others)}{comma} {word} {last}" if others else last


def capitalised(words: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters as they are."""
    return words[:1].upper() + words[1:]


def readable(name: str) -> str:
    """A file's name may hold bytes that are not UTF-8."""
    return os.fsencode(name).decode(errors="replace")


def check_free(file: Path) -> None:
    if file.is_dir():
        raise InputError(f"{file} is a folder. Name a file, as in --out {file / NAME}.")
    if file.is_file():
        with file.open("rb") as existing:
            if MARK.encode() in existing.read(500):
                return
    if file.exists():
        raise InputError(f"{file} is not a report, and is left as it is. Choose another --out.")


def plotly_script() -> str:
    """Only plotly's JavaScript is used. Its Python side would take longer to import than a report takes to write."""
    spec = importlib.util.find_spec("plotly")
    if spec is None or spec.origin is None:
        raise InputError("The report needs plotly, which is not installed. Run: pip install plotly")
    return (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_text(encoding="utf-8")


@functools.cache
def _templates() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    templates = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates
