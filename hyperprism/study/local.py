"""Jobs on this machine, in processes that live for the whole study so that each loads torch once."""

import contextlib
import signal
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path

from bridge.processes import describe_exit, start_child
from hyperprism.study.jobs import Job, perform


@dataclass(frozen=True)
class Worker:
    process: BaseProcess
    pipe: Connection


class LocalPool:
    """Unlike in ProcessPoolExecutor, a worker that dies takes only its own job with it."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._idle: list[Worker] = []
        self._busy: dict[Path, Worker] = {}

    def room(self) -> int:
        return self._size

    def start(self, job: Job) -> None:
        self._idle = [worker for worker in self._idle if worker.process.is_alive()]
        self._busy[job.folder] = worker = self._idle.pop() if self._idle else Worker(*start_child("spawn", _serve))
        with contextlib.suppress(ConnectionError):
            worker.pipe.send(job)

    def collect(self, seconds: float) -> list[tuple[Path, str | None]]:
        ready = wait([worker.pipe for worker in self._busy.values()], seconds)
        ended = [folder for folder, worker in self._busy.items() if worker.pipe in ready]
        return [(folder, self._answer(self._busy.pop(folder))) for folder in ended]

    def close(self) -> None:
        for worker in [*self._idle, *self._busy.values()]:
            worker.process.kill()
            worker.process.join()

    def _answer(self, worker: Worker) -> str | None:
        try:
            error: str | None = worker.pipe.recv()
        except (EOFError, OSError):
            worker.process.join()
            how = describe_exit(worker.process.exitcode or 0)
            return f"Its process {how}. If memory ran out, use fewer --workers."
        self._idle.append(worker)
        return error


def _serve(pipe: Connection) -> None:
    # Ctrl-C reaches every process of the terminal, and the sweep alone answers it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with contextlib.suppress(EOFError):
        while True:
            pipe.send(perform(pipe.recv()))
