"""What the user sees during a run: a live bar on a terminal, and plain lines elsewhere."""

import sys
import time
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from hyperprism.analysis.scores import Score

SECONDS_BETWEEN_LINES, LONG_ROUND = 5, 2


class Display:
    def __init__(self) -> None:
        # Jupyter sets FORCE_COLOR, which rich would take for a terminal.
        self._console = Console(file=sys.stderr, force_terminal=sys.stderr.isatty(), force_jupyter=False)
        self._live = self._console.is_interactive
        columns = BarColumn(bar_width=20), TextColumn("{task.description}", markup=False)
        self._bar = Progress(*columns, console=self._console, transient=True, disable=not self._live)
        self._task = self._bar.add_task("", total=None)
        self._latest: dict[str, float] = {}
        self._start: tuple[float, int] = (time.monotonic(), 0)
        self._printed = self._drawn = -float("inf")
        self._done, self._rounds, self._round_ended = 0, 0, 0.0
        """The rounds that are done and wanted, and when the latest ended."""

    def __enter__(self) -> Self:
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._bar.stop()

    def say(self, text: str) -> None:
        self._console.print(text, markup=False, highlight=False, emoji=False, soft_wrap=True)

    def warn(self, notices: Iterable[str]) -> None:
        for notice in notices:
            self.say(f"Warning: {notice}")

    def stage(self, text: str, done: int = 0, rounds: int = 0) -> None:
        self._start = time.monotonic(), done
        self._done, self._rounds, self._round_ended = done, rounds, time.monotonic()
        self._bar.update(self._task, description=text)
        if not self._live:
            self.say(text)

    def within_round(self, doing: str, share: float) -> None:
        """It shows only once a round has lasted for a while. Any thread may call it."""
        now, pause = time.monotonic(), LONG_ROUND if self._live else SECONDS_BETWEEN_LINES
        if not self._rounds or now - self._round_ended < pause or now - self._drawn < (0.2 if self._live else pause):
            return
        self._drawn, share, number = now, min(share, 0.99), min(self._done + 1, self._rounds)
        text = "  ".join([f"round {number}/{self._rounds}", f"{doing} {share:.0%}", *self._scores()])
        self._bar.update(self._task, description=text, completed=number - 1 + share, total=self._rounds)
        if not self._live:
            self.say(text)

    def _scores(self) -> list[str]:
        return [f"{name} {value:.3f}" for name, value in self._latest.items()]

    def round(self, metrics: Mapping[str, Any], rounds: int, served: bool, score: Score) -> None:
        now, number = time.monotonic(), metrics["round"]
        shares = {score.label: metrics.get(score.name)}
        if served:
            shares["in time"] = metrics["updates"] / metrics["selected"] if metrics["selected"] else None
        else:
            shares["density"] = metrics["density"]
        self._latest = self._latest | {name: value for name, value in shares.items() if value is not None}
        self._done, self._round_ended = number, now
        started, done = self._start
        left = timedelta(seconds=round((now - started) / (number - done) * (rounds - number)))
        text = "  ".join([f"round {number}/{rounds}", *self._scores(), f"{left} left"])
        self._bar.update(self._task, description=text, completed=number, total=rounds)
        if not self._live and (now - self._printed >= SECONDS_BETWEEN_LINES or number == rounds):
            self.say(text)
            self._printed = now
