"""Handlers that pause while their device trains on a thread, so that other devices' handlers can begin theirs.

Only one handler runs at a time, and each goes on at a simulated time. So the results do not depend on the threads.
"""

from collections.abc import Callable

import torch
from greenlet import getcurrent, greenlet
from torch import Tensor

from learner.threads import Threads


class Handlers:
    def __init__(self, threads: Threads | None) -> None:
        self.threads = threads
        self.paused: dict[int, greenlet] = {}
        """By device."""

    def start(self, handler: Callable[[], None]) -> None:
        """Run it until it ends or pauses."""
        greenlet(handler).switch() if self.threads else handler()

    def wait_for(self, device: int, work: Callable[[], Tensor]) -> Tensor:
        """Called by a handler, which goes on once `resume` is called for its device."""
        assert self.threads
        result, self.paused[device] = self.threads.submit(work), getcurrent()
        # All handlers run on one thread, and so share its mode.
        with torch.enable_grad():
            getcurrent().parent.switch()
        return result.result()

    def resume(self, device: int) -> None:
        if device in self.paused:
            self.paused.pop(device).switch()

    def finish(self) -> None:
        """A paused handler cannot be stored, and must not see the next round."""
        while self.paused:
            self.resume(next(iter(self.paused)))

    def abandon(self) -> None:
        """After an error. The garbage collector cannot free a paused handler, which holds the whole run."""
        while self.paused:
            self.paused.popitem()[1].throw()
