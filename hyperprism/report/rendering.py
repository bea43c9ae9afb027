"""Rendering a finished run's figures and its report, in parallel where that is safe."""

import contextlib
import functools
import threading
from collections.abc import Sequence
from concurrent.futures import Future, wait

from bridge.support.errors import RunError
from bridge.support.pool import Pool
from hyperprism.analysis.results import Run
from hyperprism.report import figures, page, runs
from hyperprism.report.failures import failure_as_notice

MAX_WORKERS = 4


def render(run: Run, cores: int) -> list[str]:
    """Write the figures and the report, and return the notices about them."""
    pictures = figures.pictures_of(run)
    # Another thread may hold a lock, which a forked process would wait for in vain.
    if min(cores, len(pictures)) <= 1 or threading.active_count() > 1:
        return figures.draw(run) + _report(run)
    pool = Pool(functools.partial(figures.save, run), min(cores, MAX_WORKERS), name="process that draws figures")
    with contextlib.closing(pool):
        drawn = [pool.submit(picture) for picture in pictures]
        notices = _report(run, drawn)
        for made in drawn:
            try:
                notices += made.result()
            except RunError as error:
                notices.append(str(error))
    return list(dict.fromkeys(notices))


def _report(run: Run, drawn: Sequence[Future[list[str]]] = ()) -> list[str]:
    notices: list[str] = []
    with failure_as_notice("The report", [file := run.folder / page.NAME], notices):
        runs.write([run], file, lambda: wait(drawn))
    return notices
