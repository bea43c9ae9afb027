"""Handlers that pause while their device trains, so that other handlers and the network can go on meanwhile.

A deep model trains on a thread. A small one, for which threads would only wait for Python's lock, trains while the
learner waits for the network. Only one handler runs at a time, and each goes on at a simulated time. So the results
depend neither on the threads nor on when the training is done.
"""

from collections.abc import Callable
from concurrent.futures import Future

import torch
from greenlet import getcurrent, greenlet
from torch import Tensor

from learner.threads import Threads


class Handlers:
    def __init__(self, threads: Threads | None) -> None:
        self.threads = threads
        self.paused: dict[int, greenlet] = {}
        """By device."""
        self._put_off: dict[int, tuple[Callable[[], Tensor], Future[Tensor]]] = {}
        """By device, the trainings without a thread that have not been done yet."""
        self.can_pause = False
        """Whether the handler that is running can."""

    def start(self, handler: Callable[[], None], is_tick: bool = False) -> None:
        """Run it until it ends or pauses. Without threads only ticks can pause, as most handlers do not train."""
        self.can_pause = bool(self.threads or is_tick)
        greenlet(handler).switch() if self.can_pause else handler()

    def wait_for(self, device: int, work: Callable[[], Tensor]) -> Tensor:
        """Called by a handler, which goes on once `resume` is called for its device."""
        if self.threads:
            result = self.threads.submit(work)
        else:
            self._put_off[device] = work, (result := Future())
        self.paused[device] = getcurrent()
        # All handlers run on one thread, and so share its mode.
        with torch.enable_grad():
            getcurrent().parent.switch()
            return work() if self._put_off.pop(device, None) else result.result()

    def work_ahead(self) -> bool:
        """Do the oldest training that was put off. The result is whether there was one."""
        if not self._put_off:
            return False
        work, result = self._put_off.pop(next(iter(self._put_off)))
        try:
            result.set_result(work())
        except Exception as error:  # it is raised in the handler, whose traceback shows the user's line
            result.set_exception(error)
        return True

    def resume(self, device: int) -> None:
        if device in self.paused:
            self.can_pause = True
            self.paused.pop(device).switch()

    def finish(self) -> None:
        """A paused handler cannot be stored, and must not see the next round."""
        while self.paused:
            self.resume(next(iter(self.paused)))

    def abandon(self) -> None:
        """After an error. The garbage collector cannot free a paused handler, which holds the whole run."""
        self._put_off.clear()
        while self.paused:
            self.paused.popitem()[1].throw()
