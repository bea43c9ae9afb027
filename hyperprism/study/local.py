"""Jobs on this machine, in processes that live for the whole study so that each loads torch once."""

from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path

from bridge.support.pool import Pool
from hyperprism.study.jobs import StudyJob, perform


class LocalExecutor:
    """A pool of processes. If one dies, only its own job fails."""

    def __init__(self, size: int) -> None:
        self._size, self._pool = size, Pool(perform, size, "spawn", "worker of the study")
        self._running: dict[Future[str | None], Path] = {}

    def room(self) -> int:
        return self._size

    def start(self, job: StudyJob) -> None:
        self._running[self._pool.submit(job)] = job.folder

    def collect(self, seconds: float) -> list[tuple[Path, str | None]]:
        ended = wait(self._running, seconds, FIRST_COMPLETED).done
        return [(self._running.pop(job), str(job.exception()) if job.exception() else job.result()) for job in ended]

    def close(self) -> None:
        self._pool.close()
