"""The threads that train and score. Each runs torch on one core, because torch's sums depend on its own threads."""

import contextlib
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")


class Threads(contextlib.AbstractContextManager["Threads"]):
    """Training and scoring share them, so that a run never computes on more cores than it was given."""

    def __init__(self, count: int = 1) -> None:
        # OpenMP and MKL keep a thread count for each calling thread.
        self._pool = ThreadPoolExecutor(count, "hyperprism", torch.set_num_threads, (1,))
        self._closed = False

    def submit(self, work: Callable[[], Result]) -> Future[Result]:
        return self._pool.submit(work)

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return list(self._pool.map(work, items))

    def check(self) -> None:
        """Long work calls this, so that it ends soon after the run has."""
        if self._closed:
            raise CancelledError

    def __exit__(self, *_: object) -> None:
        self._closed = True
        self._pool.shutdown(cancel_futures=True)
