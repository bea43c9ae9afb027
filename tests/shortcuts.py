"""What saves a test from starting Python and loading ns-3 or torch again, unless it is marked `fresh_processes`.

A run's network is the real service on a real socket, but is forked from a process that has loaded ns-3 already.
A study's jobs are done in the test's own process, mnist-5k is read once, and no write waits for the disk.
"""

import contextlib
import copy
import multiprocessing
import os
import pkgutil
import subprocess
from multiprocessing.connection import Connection
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from support import digits

from bridge.support.processes import _without_main
from hyperprism.runs import network_process
from hyperprism.study.jobs import perform
from hyperprism.study.local import LocalExecutor

FSYNC = os.fsync
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["warm_network"])
# The fork server takes its path from the environment alone.
PATH = {"PYTHONPATH": os.pathsep.join(map(str, Path(__file__).parents[:2])), "PYTHONSAFEPATH": "1"}


def forked(function, *arguments):
    """A process that has ns-3 loaded, and calls the function."""
    with mock.patch.dict(os.environ, PATH | network_process.NO_THREADS), _without_main():
        (process := FORKS.Process(target=function, args=arguments)).start()
    return process


class _Serve:
    def __reduce__(self):
        """It arrives as the function, which the tests' own process must not import."""
        return pkgutil.resolve_name, ("warm_network:serve",)


class ForkedNetwork:
    """As much of `Popen` as `network_process` uses."""

    def __init__(self, words, stdin, stderr, env, start_new_session):
        reading, writing = os.pipe()
        with Connection(reading) as job, Connection(os.dup(stderr.fileno())) as log:
            self._process = forked(_Serve(), words[-4], words[-2:], env, job, log)
        self.pid, self.stdin = self._process.pid, os.fdopen(writing, "wb")

    def poll(self):
        return self._process.exitcode

    def wait(self):
        # It may not have begun the session to which the signal was sent.
        self._process.kill()
        self._process.join()


class OwnProcessExecutor:
    def __init__(self, size):
        self._size, self._ended = size, []

    def room(self):
        return self._size

    def start(self, job):
        # A collection of all that the tests hold would take as long as the job.
        with mock.patch("gc.collect"):
            self._ended.append((job.folder, perform(job)))

    def collect(self, seconds):
        ended, self._ended = self._ended, []
        return ended

    def close(self):
        pass


@contextlib.contextmanager
def taken(shortcuts=True):
    processes = SimpleNamespace(Popen=ForkedNetwork, PIPE=subprocess.PIPE) if shortcuts else subprocess
    with (
        mock.patch.object(network_process, "subprocess", processes),
        mock.patch("hyperprism.study.sweep.LocalExecutor", OwnProcessExecutor if shortcuts else LocalExecutor),
        mock.patch.object(os, "fsync", (lambda _: None) if shortcuts else FSYNC),
        mock.patch("learner.data.mnist.mnist_5k", side_effect=lambda: copy.deepcopy(digits())),
    ):
        yield
