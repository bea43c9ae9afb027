"""Load ns-3 and our C++, with only the modules and headers that are asked for.

`from ns import ns` parses every header of every module, which takes five times as long and twice the memory.
"""

import functools
import os
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bridge.support.errors import RunError
from bridge.support.seeds import derive
from ns3_scenarios.bindings.compiler import CLING_FLAGS, SOURCES, libraries, precompiled_header
from ns3_scenarios.bindings.installation import installation


@functools.cache
def interpreter() -> Any:
    """cppyy, ready to read ns-3's headers and ours."""
    root = installation()
    os.environ.update(CLING_FLAGS, CLING_STANDARD_PCH=str(precompiled_header()), CLING_REBUILD_PCH="0")
    import cppyy
    import libcppyy

    cppyy.add_include_path(str(root / "include"))
    cppyy.add_include_path(str(SOURCES))
    libcppyy.AddSmartPtrType("Ptr")
    # ns-3 aborts on bad input. cppyy's handlers would spend seconds on a stack trace that hides the message.
    for fatal in (signal.SIGABRT, signal.SIGSEGV, signal.SIGILL, signal.SIGBUS):
        signal.signal(fatal, signal.SIG_DFL)
    return cppyy


def load(*modules: str, headers: Sequence[str | Path] = ()) -> Any:
    """The `ns3` namespace with these modules. A header is the name of one of ns-3's, or the path of another."""
    for module in ("core", "network", *modules):
        _load_module(module)
    for header in ("config.h", "simulator.h", "rng-seed-manager.h", "string.h", *headers):
        _include(os.fspath(header) if isinstance(header, Path) else f"ns3/{header}")
    return interpreter().gbl.ns3


def load_ours(*parts: str, headers: Sequence[str] = ()) -> Any:
    """The `hyperprism` namespace with these folders of `cpp/`. Whatever a part uses must be loaded before it."""
    for part in parts:
        _load_part(part)
    for header in headers:
        _include(header)
    return interpreter().gbl.hyperprism


@functools.cache
def _include(header: str) -> None:
    interpreter().include(header)


@functools.cache
def _load_module(module: str) -> None:
    interpreter().load_library(str(next(installation().glob(f"lib*/libns3*[0-9]-{module}.so"))))


@functools.cache
def _load_part(part: str) -> None:
    folder = libraries()
    try:
        interpreter().load_library(str(folder / f"{part}.so"))
    except RuntimeError as error:
        raise RunError(f"The radio's compiled code cannot be loaded. Delete {folder} and try again. {error}") from None


def restart(ns3: Any, seed: int, purpose: str, run: int) -> None:
    """Leave ns-3 in a state that depends on these arguments alone, whatever it simulated before."""
    ns3.Simulator.Destroy()
    ns3.Config.Reset()
    # ns-3 aborts on seed 0 and on seeds near 2^32.
    ns3.RngSeedManager.SetSeed(1 + derive(seed, purpose) % 2**31)
    ns3.RngSeedManager.SetRun(run)
    ns3.RngSeedManager.ResetNextStreamIndex()
