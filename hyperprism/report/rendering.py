"""Rendering a finished run's figures and its report, in parallel where that is safe."""

import contextlib
import functools
import threading
from collections.abc import Callable

from bridge.support.errors import RunError
from bridge.support.pool import Pool
from hyperprism.analysis.results import Run
from hyperprism.report import drawing, figures, page, runs

MAX_WORKERS = 4


def render(run: Run, cores: int) -> list[str]:
    """Write the figures and the report, and return the notices about them."""
    jobs: list[Callable[[], list[str]]] = [functools.partial(_report, run)]
    jobs += [functools.partial(figures.save, run, picture) for picture in figures.pictures_of(run)]
    # Another thread may hold a lock, which a forked process would wait for in vain.
    if min(cores, len(jobs)) == 1 or threading.active_count() > 1:
        return [notice for job in jobs for notice in job()]
    notices = []
    pool = Pool[int, list[str]](
        lambda number: jobs[number](), min(cores, MAX_WORKERS), name="process that draws figures"
    )
    with contextlib.closing(pool):
        for made in [pool.submit(number) for number in range(len(jobs))]:
            try:
                notices += made.result()
            except RunError as error:
                notices.append(str(error))
    return list(dict.fromkeys(notices))


def _report(run: Run) -> list[str]:
    notices: list[str] = []
    with drawing.failure_as_notice("The report", [file := run.folder / page.NAME], notices):
        runs.write([run], file)
    return notices
