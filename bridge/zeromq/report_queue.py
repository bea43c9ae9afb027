"""The queue of one learner's reports, between the process that makes them and the responder."""

import contextlib
import queue
import threading
import time
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from bridge.contract.plan import Plan
from bridge.contract.steps import Step
from bridge.contract.wire import Packet, WireRequest
from bridge.support.errors import RunError
from bridge.support.processes import describe_exit

WINDOW = 16
# Most steps take far less. The responder waits this long for one, because its own polls are slower.
STEP_SECONDS = 0.02
Parts = list[bytes]


class ReportQueue:
    """Sends the plan to the producer, and buffers its encoded packets: first the roster, and then the reports.
    In a closed loop it also passes each step on, and the producer answers that in place of a report.

    The producer sends pairs of (whether it is an error, the packet), and at most WINDOW of them wait here. A thread
    reads the pipe, so that a stopped producer does not block other learners.
    """

    def __init__(self, producer: BaseProcess, pipe: Connection, plan: Plan) -> None:
        self.asked_at = time.monotonic()
        self._producer, self._plan, self._closed = producer, plan, False
        self._ahead: queue.Queue[tuple[bool, Parts]] = queue.Queue(WINDOW)
        self._roster: Parts | None = None
        self._error: Parts | None = None
        self._latest: dict[int, Parts] = {}
        """The report that was handed out last, in case it was lost on the way."""
        self._due = plan.first_round
        self._steps: queue.SimpleQueue[Step] = queue.SimpleQueue()
        self._last_step = -1
        self._progress: Parts | None = None
        threading.Thread(target=self._read, args=(pipe,), daemon=True).start()

    def fits(self, plan: Plan) -> bool:
        """Whether this queue can answer the plan: it must be the same, and ask for the next or the latest round."""
        same = plan.model_copy(update={"first_round": self._plan.first_round}) == self._plan
        return same and plan.first_round in (self._due, *self._latest)

    def answer(self, request: WireRequest) -> Parts | None:
        """The packet that answers the request, or None if it is not ready yet."""
        self.asked_at = time.monotonic()
        self._roster = self._roster or self._next()
        if request.step:
            return (self._roster and self._answer_step(request.step)) or self._error
        if (
            self._roster
            and request.want == "report"
            and request.plan.first_round == self._due
            and (ready := self._next())
        ):
            self._latest, self._due = {self._due: ready}, self._due + 1
        return (self._roster if request.want == "roster" else self._latest.get(request.plan.first_round)) or self._error

    def close(self) -> None:
        self._closed = True
        self._producer.kill()
        self._producer.join()

    def _answer_step(self, step: Step) -> Parts | None:
        """The last step may be asked for again. It is made only once."""
        if step.number == self._last_step + 1 and (self._progress or not step.number):
            self._last_step, self._progress = step.number, None
            self._steps.put(step)
        if step.number != self._last_step:
            lost = "The network no longer has this run's radio, as it was restarted or had dropped a silent learner."
            return Packet.of(RunError(f"{lost} Go on with --resume.")).encode()
        self._progress = self._progress or self._next(STEP_SECONDS)
        return self._progress

    def _next(self, seconds: float = 0.0) -> Parts | None:
        if self._error:
            return None
        try:
            failed, parts = self._ahead.get(timeout=seconds)
        except queue.Empty:
            return None
        self._error = parts if failed else None
        return None if failed else parts

    def _read(self, pipe: Connection) -> None:
        with pipe, contextlib.suppress(EOFError, OSError):
            pipe.send(self._plan.model_dump())
            while not self._closed:
                self._put(pipe.recv())
                while self._plan.closed_loop and not self._closed:
                    with contextlib.suppress(queue.Empty):
                        pipe.send(self._steps.get(timeout=1))
                        break
        self._producer.join(1)
        ending = f"The process that makes the reports {describe_exit(self._producer.exitcode or 0)}."
        self._put((True, Packet.of(RunError(ending)).encode()))

    def _put(self, item: tuple[bool, Parts]) -> None:
        while not self._closed:
            with contextlib.suppress(queue.Full):
                return self._ahead.put(item, timeout=1)
        return None
