"""The two halves of a run on different hosts: their addresses, what they must agree on, and the half that serves."""

import contextlib
import functools
import ipaddress
import math
import os
import signal
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import zmq

from bridge.contract.plan import Plan, describe
from bridge.support.conditions import Condition
from bridge.support.errors import InputError
from bridge.support.files import members
from bridge.support.processes import STOPPED_SECONDS, StoppedProcessDetector
from bridge.zeromq.client import Link
from bridge.zeromq.keys import ClientKeys, ServerKeys
from bridge.zeromq.report_queue import ReportQueue
from bridge.zeromq.responder import Responder, listening
from hyperprism.config import inputs
from hyperprism.config.resolved import Scenario, lacking, unmet
from hyperprism.config.trees import flatten, split
from hyperprism.runs import resources
from hyperprism.runs.network_process import NO_THREADS, readable
from hyperprism.storage import provenance
from ns3_scenarios.bindings import compiler
from ns3_scenarios.conditions import of_traffic
from ns3_scenarios.runtime import producer
from ns3_scenarios.runtime.job import NetworkJob

PORT = 5757
MAX_DIFFERENCES = 5


def endpoint(address: str, has_keys: bool, option: str) -> str:
    try:
        parts = urlsplit(f"//{address.removeprefix('tcp://')}")
        host, port = parts.hostname, PORT if parts.port is None else parts.port
        if not host or parts.path or parts.username or not address.isascii() or not address.isprintable():
            raise ValueError
    except ValueError:
        raise InputError(f"{option} must be HOST or HOST:PORT, as in 10.0.0.5:{PORT}, not {address!r}.") from None
    host, loopback = "127.0.0.1" if host == "localhost" else host, False
    with contextlib.suppress(ValueError):
        loopback = ipaddress.ip_address(host).is_loopback
    if not (loopback or has_keys):
        raise InputError(f"{option} {address} is not on loopback, so it needs --keys. `hyperprism keys` makes them.")
    return f"tcp://{f'[{host}]' if ':' in host else host}:{port}"


def shared_settings(scenario: Scenario) -> dict[str, Any]:
    """The settings that decide the reports, by dotted name. Files are given as checksums, since paths differ."""
    flat = flatten(inputs.map_files(scenario.network_tree(), inputs.fingerprint, recordings=True))
    flat.pop("network.engine", None)
    # The order of the groups numbers the devices.
    return {key: value for key, value in flat.items() if not key.startswith(scenario.after_the_radio)} | {
        "groups": list(scenario.groups)
    }


def link(scenario: Scenario, address: str, keys: Path | None, patience: float) -> Link:
    if not 0 < patience < math.inf:
        raise InputError(f"--patience must be a number of seconds above 0, not {patience}.")
    place = endpoint(address, keys is not None, "--connect")
    return Link(
        place, settings=shared_settings(scenario), keys=ClientKeys.read(keys) if keys else None, patience=patience
    )


def compare_settings(scenario: Scenario, own: dict[str, Any], plan: Plan, theirs: dict[str, Any]) -> None:
    """Settings that the plan overrules or leaves unused may differ."""
    idle = unmet([*of_traffic(scenario, plan), Condition("schedule.mode", "", not plan.in_step)])
    differences = [
        f"{key[:80]} is {_shown(own.get(key))} for `serve` and {_shown(theirs.get(key))} for `learn`"
        for key in own | theirs
        if own.get(key) != theirs.get(key) and not lacking(split(key), idle)
    ]
    if differences:
        more = f"; and {extra} more" if (extra := len(differences) - MAX_DIFFERENCES) > 0 else ""
        text = f"The halves' settings differ: {'; '.join(differences[:MAX_DIFFERENCES])}{more}."
        raise InputError("".join(letter if letter.isprintable() else "?" for letter in text))


def serve(scenario: Scenario, address: str, keys: Path | None, workers: int | None, cache: bool) -> None:
    """Answer learners on other hosts until interrupted."""
    place, own_keys = endpoint(address, keys is not None, "--listen"), ServerKeys.read(keys) if keys else None
    if scenario.needs_ns3:
        compiler.prepare()
    os.environ.update(NO_THREADS)
    made_by = {name: str(value) for name, value in flatten(provenance.environment()).items()}
    job = NetworkJob(settings=scenario.network_side(), workers=resources.workers(workers), cache=cache, made_by=made_by)
    files = inputs.files(scenario.network_tree(), recordings=True).values()
    detector = StoppedProcessDetector(os.getpid())
    say = functools.partial(print, file=sys.stderr, flush=True)
    # Each producer reads the files anew, so one that has been edited must be compared as it is now.
    own = functools.lru_cache(1)(lambda *_stamps: shared_settings(scenario))
    own(*map(_stamp, files))

    def start(plan: Plan) -> ReportQueue:
        say(f"Making rounds {plan.first_round} to {plan.rounds}, with {describe(plan.exchanges)}.")
        return ReportQueue(*producer.start(job, "spawn"), plan)

    def refuse(plan: Plan, theirs: dict[str, Any]) -> None:
        try:
            compare_settings(scenario, own(*map(_stamp, files)), plan, theirs)
        except InputError as error:
            say(f"Refused a learner. {error}")
            raise

    def pulse() -> None:
        for pid in detector.stopped():
            say(f"Process {pid} has been stopped for {STOPPED_SECONDS} s, and is killed.")
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    with contextlib.suppress(KeyboardInterrupt), readable(job) as job, listening(place, own_keys) as socket:
        who = f"{len(own_keys.clients)} listed key(s)" if own_keys else "this host alone"
        bound = socket.getsockopt_string(zmq.LAST_ENDPOINT).removeprefix("tcp://")
        say(f"Listening on {bound}, for {who}. Ctrl-C ends it.")
        Responder(start, refuse).serve(socket, pulse)


def _stamp(path: Path) -> tuple[tuple[Path, int, int], ...] | None:
    """A recording counts by its scenario.toml, as in its fingerprint. A folder of traces counts by every file."""
    with contextlib.suppress(OSError):
        files = [path / "scenario.toml"] if (path / "scenario.toml").exists() else members(path)
        return tuple((file, file.stat().st_ctime_ns, file.stat().st_size) for file in files)
    return None


def _shown(value: object) -> str:
    return "not set" if value is None else repr(value)[:80]
