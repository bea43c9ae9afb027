"""Starting, watching and waiting for real processes."""

import contextlib
import os
import socket
import subprocess
import sys
import time

import psutil
from support import NO_PICTURES, options

# Far more than any of this takes. It turns a hang into a failure, and measures nothing.
PATIENCE = 180
PLAIN_COMMAND = f"""
import os, bridge.support.processes as p
p.STOPPED_SECONDS = int(os.environ.get("TEST_STOPPED_SECONDS", p.STOPPED_SECONDS))
{NO_PICTURES}
from hyperprism.cli import main
main()
"""


@contextlib.contextmanager
def started(*words, changes=None, before=(), env=None):
    """The command without figures, which is killed at the end if it still runs. `before` is a command that runs it."""
    # A test run that a shell started in the background would hand down an ignored SIGINT.
    line = [*before, "env", "--default-signal=INT", sys.executable, "-P", "-c", PLAIN_COMMAND]
    line += [*words, *options(changes or {})]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(list(map(str, line)), env=os.environ | (env or {}), **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def ended(process):
    """Its exit status and what it complained of, which is never a traceback."""
    complaints = process.communicate(timeout=PATIENCE)[1]
    assert "Traceback" not in complaints, complaints
    return process.returncode, complaints


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def rounds_done(out):
    with contextlib.suppress(FileNotFoundError):
        return (out / "metrics.csv").read_text().count("\n") - 1
    return 0


def family(process):
    """The process, its children, their children, and so on."""
    members = [psutil.Process(process.pid)]
    for member in members:
        with contextlib.suppress(psutil.NoSuchProcess):
            members += member.children()
    return members


def gone(members):
    def alive(member):
        with contextlib.suppress(psutil.NoSuchProcess):
            return member.is_running() and member.status() != psutil.STATUS_ZOMBIE
        return False

    return not any(map(alive, members))


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"
