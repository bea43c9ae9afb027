"""The cores and the memory that a run may use."""

import contextlib
import math
import os
from pathlib import Path

from bridge.support.errors import InputError
from hyperprism.config.resolved import Scenario
from learner.planning import memory_needed

MAX_WORKERS = 256
CGROUP = Path("/sys/fs/cgroup")


def workers(wanted: int | None) -> int:
    if wanted is not None:
        if not 1 <= wanted <= MAX_WORKERS:
            raise InputError(f"--workers must be from 1 to {MAX_WORKERS}, not {wanted}.")
        return wanted
    cores = len(os.sched_getaffinity(0))
    # A container sees all of its host's cores and memory, and only its control group tells its share.
    with contextlib.suppress(OSError, ValueError):
        quota, period = map(int, (CGROUP / "cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return min(cores, MAX_WORKERS)


def memory() -> int:
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with contextlib.suppress(OSError, ValueError):
        total = min(total, int((CGROUP / "memory.max").read_text()))
    return total


def count_devices(scenario: Scenario, read_traces: bool = False) -> int:
    """A trace's devices count only with `read_traces`. An unreadable trace counts as 0, and its run reports why."""
    members = scenario.members()
    if not scenario.has_positions:
        with contextlib.suppress(InputError):
            return scenario.devices or (len(scenario.network.trace().names) if read_traces else 0)
        return 0
    traced = [name for name, group, mobility in members if mobility.model == "trace" and not group.count]
    count = sum(group.count or len(mobility.positions) for name, group, mobility in members if name not in traced)
    if traced and scenario.network.source.recorded:
        return scenario.devices or 0
    if traced and read_traces:
        from ns3_scenarios.fleet import assemble

        groups = {name: group for name, group in scenario.groups.items() if name in traced}
        with contextlib.suppress(InputError):
            count += len(assemble(scenario.model_copy(update={"groups": groups, "devices": None}), 1))
    return count


def check_memory(scenario: Scenario, devices: int | None = None, threads: int = 1) -> None:
    """Refuse a run that would not fit in memory. Without `devices`, their number is taken from the settings."""
    devices = devices or count_devices(scenario)
    if (needed := memory_needed(scenario, devices, threads)) > memory():
        raise InputError(
            f"{devices} devices with learning.model = {scenario.learning.model!r} need about {needed / 1e9:.1f} GB, "
            f"and there are {memory() / 1e9:.1f} GB. Use fewer devices or a smaller model."
        )
