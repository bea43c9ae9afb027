import contextlib
import errno
import multiprocessing
import os
import signal

import pytest
from processes import PATIENCE

from bridge.support.errors import InputError, RunError
from bridge.support.pool import Pool
from ns3_scenarios.bindings.preflight import in_child


def die_after(count):
    """A long result, of which the process gets to hand over only `count` bytes."""

    def send(pipe, content):
        nonlocal count
        count -= os.write(pipe.fileno(), content[:count])
        if not count:
            os.kill(os.getpid(), signal.SIGKILL)

    multiprocessing.connection.Connection._send = send
    return bytes(1_000_000)


@pytest.mark.parametrize("count", [0, 2, 4, 5000])
def test_a_death_is_noticed_wherever_it_cuts_a_result(count):
    before = set(multiprocessing.active_children())
    with contextlib.closing(Pool(die_after, 2)) as pool:
        for future in [pool.submit(count) for _ in range(5)]:
            with pytest.raises(RunError, match="A radio worker died"):
                future.result(PATIENCE)
    assert set(multiprocessing.active_children()) <= before
    with pytest.raises(InputError, match="was killed by SIGKILL"):
        in_child(lambda: die_after(count), "this")


def test_tasks_run_side_by_side_and_an_error_comes_back_as_it_is():
    together = multiprocessing.get_context("fork").Barrier(2)

    def work(number):
        together.wait(PATIENCE)
        if number == 2:
            raise OSError(errno.ENOSPC, "full")
        return number

    with contextlib.closing(Pool(work, 2)) as pool:
        futures = [pool.submit(number) for number in range(6)]
        assert futures.pop(2).exception().errno == errno.ENOSPC
        assert [future.result() for future in futures] == [0, 1, 3, 4, 5]


def test_a_spawned_worker_that_dies_takes_only_its_own_task_and_is_replaced():
    with contextlib.closing(Pool(signal.raise_signal, 1, "spawn", "worker")) as pool:
        killed, harmless = pool.submit(signal.SIGKILL), pool.submit(signal.SIGCONT)
        assert "A worker died: it was killed by SIGKILL" in str(killed.exception(PATIENCE))
        assert harmless.result(PATIENCE) is None
