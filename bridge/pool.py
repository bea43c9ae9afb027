"""Forked processes that each apply one function to what they are sent."""

import contextlib
import functools
import queue
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Generic, TypeVar

from bridge.errors import InputError, RunError
from bridge.processes import start_child

Task = TypeVar("Task")
Result = TypeVar("Result")


class Pool(Generic[Task, Result]):
    """Each has its own pipe. ProcessPoolExecutor's share one, and it hangs if one dies halfway through a result."""

    def __init__(self, work: Callable[[Task], Result], count: int) -> None:
        self._processes: list[BaseProcess] = []
        self._idle: queue.SimpleQueue[Connection] = queue.SimpleQueue()
        for _ in range(count):
            process, pipe = start_child("fork", functools.partial(_serve, work), daemon=True)
            self._processes.append(process)
            self._idle.put(pipe)
        self._waiters = ThreadPoolExecutor(count)

    def submit(self, task: Task) -> Future[Result]:
        return self._waiters.submit(self._ask, task)

    def close(self) -> None:
        for process in self._processes:
            process.kill()
            process.join()
        self._waiters.shutdown(cancel_futures=True)

    def _ask(self, task: Task) -> Result:
        pipe = self._idle.get()
        try:
            pipe.send(task)
            answer: Result | Exception = pipe.recv()
        except (EOFError, OSError):
            raise RunError("A radio worker died. If it was killed for lack of memory, use fewer --workers.") from None
        finally:
            self._idle.put(pipe)
        if isinstance(answer, Exception):
            raise answer
        return answer


def _serve(work: Callable[[Task], Result], pipe: Connection) -> None:
    with contextlib.suppress(EOFError):
        while True:
            task = pipe.recv()
            try:
                pipe.send(work(task))
            except (InputError, RunError, OSError) as error:
                pipe.send(error)
