"""Start the network process, watch it, and stop it with all its children."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING

from bridge.support.errors import InputError, RunError
from bridge.support.processes import STOPPED_SECONDS, StoppedProcessDetector, describe_exit
from ns3_scenarios.runtime.job import NetworkJob

if TYPE_CHECKING:
    from bridge.zeromq.client import Link

# A producer forks, so its libraries must start no threads.
NO_THREADS = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
MAX_SOCKET_PATH = 107
SERVICE = "ns3_scenarios.runtime.service"


@contextlib.contextmanager
def network_process(job: NetworkJob, service: str = SERVICE) -> Iterator["Link"]:
    with (
        tempfile.TemporaryDirectory(prefix="hyperprism-") as scratch,
        tempfile.TemporaryFile() as log,
        readable(job) as job,
    ):
        if len(os.fsencode(socket := f"{scratch}/socket")) > MAX_SOCKET_PATH:
            raise InputError(f"{os.path.dirname(scratch)} is too long a path to hold a socket. Set a shorter TMPDIR.")
        endpoint = f"ipc://{socket}"
        process = subprocess.Popen(
            # -P keeps a user's own bridge.py in the working folder from hiding ours.
            [sys.executable, "-P", "-m", "bridge.support.startup", service, str(os.getpid()), scratch, endpoint],
            stdin=subprocess.PIPE,
            stderr=log,
            env=os.environ | NO_THREADS | {"TMPDIR": scratch},
            start_new_session=True,
        )
        detector = StoppedProcessDetector(process.pid)

        def pulse() -> None:
            if (status := process.poll()) is not None:
                raise RunError(f"The network process {describe_exit(status)}.")
            if stopped := detector.stopped():
                raise RunError(f"Process {stopped[0]} of the network side has been stopped for {STOPPED_SECONDS} s.")

        try:
            assert process.stdin
            with contextlib.suppress(BrokenPipeError), process.stdin:
                process.stdin.write(job.model_dump_json().encode())
            # This loads Arrow and ZeroMQ, so it is imported only after the network process has been started.
            from bridge.zeromq.client import Link

            yield Link(endpoint, pulse)
        except RunError as error:
            raise RunError(f"{error}\n{_log_tail(log)}".strip()) from error
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextlib.contextmanager
def readable(job: NetworkJob) -> Iterator[NetworkJob]:
    """The job, with any recording that it replays in the present format."""
    if job.settings.network.recording is None:
        yield job
        return
    # This loads Arrow, for which only a replay has to wait.
    from hyperprism.storage.migration import replayable

    with replayable(job.settings) as settings:
        yield job.model_copy(update={"settings": settings})


def _log_tail(log: IO[bytes]) -> str:
    return os.pread(log.fileno(), 2000, max(0, os.fstat(log.fileno()).st_size - 2000)).decode(errors="replace").strip()
