"""Child processes that cannot outlive their parent, nor keep it waiting while they are stopped."""

import contextlib
import ctypes
import multiprocessing
import os
import signal
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, Literal

import psutil

PR_SET_PDEATHSIG = 1
STOPPED_SECONDS = 10


def die_with(parent: int, how: signal.Signals = signal.SIGKILL) -> None:
    """Have Linux send `how` when the parent dies, even by SIGKILL and while this process is deep in C++."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(how))
    if os.getppid() != parent:
        os.kill(os.getpid(), how)


def start_child(
    method: Literal["fork", "spawn"], work: Callable[[Connection], object], daemon: bool = False
) -> tuple[BaseProcess, Connection]:
    """A child that dies with this process, and a pipe to its `work`. The pipe ends when the child does."""
    context: Any = multiprocessing.get_context(method)
    here, there = context.Pipe()
    process = context.Process(target=_child, args=(work, there, os.getpid()), daemon=daemon)
    process.start()
    there.close()
    return process, here


def _child(work: Callable[[Connection], object], pipe: Connection, parent: int) -> None:
    die_with(parent)
    work(pipe)


class Watch:
    """Looks at a process and all below it, at most once a second.

    It counts looks and not time, so that a job which was suspended as a whole goes on afterwards.
    """

    def __init__(self, root: int) -> None:
        self._root, self._looked = root, time.monotonic()
        self._times: dict[int, int] = {}

    def stopped(self) -> list[int]:
        """Those that were found stopped STOPPED_SECONDS times in a row."""
        if time.monotonic() - self._looked >= 1:
            self._looked, found = time.monotonic(), []
            with contextlib.suppress(psutil.Error):
                root = psutil.Process(self._root)
                found = [each.pid for each in (root, *root.children(True)) if each.status() == psutil.STATUS_STOPPED]
            self._times = {pid: self._times.get(pid, 0) + 1 for pid in found}
        return [pid for pid, times in self._times.items() if times >= STOPPED_SECONDS]


def describe_exit(status: int) -> str:
    return f"was killed by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
