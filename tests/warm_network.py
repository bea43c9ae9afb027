"""What the fork server of `shortcuts.py` loads: the network's service, and ns-3 after a first tiny simulation."""

import gc
import importlib
import os
import sys
import tempfile
from multiprocessing import forkserver

from hyperprism.scenario import resolve
from ns3_scenarios.runtime import episodes, service  # noqa: F401
from ns3_scenarios.sources import ideal, replay  # noqa: F401
from ns3_scenarios.sources.simulated import SimulatedSource


def serve(module, arguments, environment, job, log):
    """Become what `network_process` would have started."""
    os.setsid()
    os.dup2(log.fileno(), 2)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    # The service dies with its parent, the fork server, and that ends once nobody holds this pipe.
    os.close(forkserver._forkserver._forkserver_alive_fd)
    sys.argv[1:] = [str(os.getppid()), *arguments]
    with open(job.fileno()) as sys.stdin:
        importlib.import_module(module).main()


def warm_up():
    """cppyy compiles each function at its first call."""
    for method in ("dpsgd", "fedavg", "event-triggered"):
        settings = resolve("adhoc50", [("devices", 2), ("rounds", 1), ("learning.algorithm", method)])
        source = SimulatedSource(settings, settings.plan(), workers=0)
        if settings.plan().closed_loop:
            source.run_until(1.0, True, True)
        else:
            list(source.reports())


warm_up()
gc.collect()
gc.freeze()
