"""Compile once, into the cache: our C++, and the headers of ns-3 that the bindings would otherwise parse on every run.

`python -m ns3_scenarios.bindings.compiler [FLAG...]` does it ahead of the first run.
"""

import atexit
import contextlib
import fcntl
import functools
import hashlib
import importlib.metadata
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock

from bridge.support.errors import RunError
from bridge.support.files import checksum, opened
from ns3_scenarios.bindings.installation import cache_root, installation, version

SOURCES = Path(__file__).parents[1] / "cpp"
# If the compiler fused a product with a sum, or a sine with a cosine, the last bit of a result would change.
FLAGS = (
    "-ffp-contract=off", "-fno-builtin-sin", "-fno-builtin-cos",
    "-std=c++20", "-O2", "-fno-math-errno", "-shared", "-fPIC", "-fno-semantic-interposition",
    "-fvisibility-inlines-hidden",
)  # fmt: skip
OWN_FLAGS = {"internals": ["-fno-access-control"]}
COMMON_HEADERS = (
    "config.h", "rng-seed-manager.h", "simulator.h", "string.h", "wifi-mac-helper.h", "yans-wifi-helper.h",
    "internet-stack-helper.h", "ipv4-static-routing-helper.h",
)  # fmt: skip
# cppyy's default adds -march=native, which would tie the precompiled header to this processor.
CLING_FLAGS = {"EXTRA_CLING_ARGS": "-O2"}
# Other checkouts and versions may share the folder, so a build is not deleted just for being another than ours.
UNUSED_DAYS = 7
_in_use: dict[Path, int] = {}


def prepare(*flags: str) -> None:
    """Compile whatever is missing, and delete old builds.

    Commands do so before they start the network, so that the user sees the wait.
    """
    precompiled_header()
    _delete_unused(libraries(*flags).parent)


def libraries(*flags: str) -> Path:
    """The folder with a shared library for each folder of `cpp/`."""
    key = checksum(SOURCES), *FLAGS, *flags
    return _cached("the radio's C++", "half a minute", key, functools.partial(_compile_libraries, flags))


def precompiled_header() -> Path:
    # It names the headers by their paths, so it fits only one installation.
    key = str(installation()), importlib.metadata.version("cppyy-cling"), *COMMON_HEADERS
    return _cached("ns-3's headers", "ten seconds", key, _compile_headers) / "ns3.pch"


def _cached(what: str, wait: str, key: tuple[str, ...], make: Callable[[Path], None]) -> Path:
    """The folder that `make` fills. If it is not there yet, one process makes it while the others wait."""
    installation()
    compiler = subprocess.run(["g++", "--version"], capture_output=True, text=True).stdout
    name = hashlib.sha256(os.fsencode("\0".join([version(), compiler, *key]))).hexdigest()[:32]
    root = Path(os.environ.get("HYPERPRISM_BUILD") or cache_root() / "compiled").expanduser().absolute()
    if _claim(root / name):
        return root / name
    root = _writable(root)
    with FileLock(root / "lock"), tempfile.TemporaryDirectory(prefix=".", dir=root) as scratch:
        if not _claim(root / name):
            print(f"Compiling {what}. This happens once, and takes about {wait}.", file=sys.stderr, flush=True)
            (draft := Path(scratch, name)).mkdir()
            make(draft)
            for file in draft.iterdir():
                with file.open("rb") as written:
                    os.fsync(written)
            _claim(draft.rename(root / name))
    return root / name


def _claim(build: Path) -> bool:
    """Whether the build exists. If so it is marked as used now, and locked for as long as this process lives."""
    with contextlib.suppress(OSError):
        if build not in _in_use:
            _in_use[build] = os.open(build, os.O_RDONLY)
        fcntl.flock(_in_use[build], fcntl.LOCK_SH)
        os.utime(build)
    return build.is_dir()


def _delete_unused(root: Path) -> None:
    for build in root.glob("[0-9a-f]" * 32):
        with contextlib.suppress(OSError), opened(build) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # HYPERPRISM_BUILD may name a folder that holds other things too.
            ours = {file.suffix for file in build.iterdir()} in ({".so"}, {".pch"})
            if ours and time.time() - build.stat().st_mtime > UNUSED_DAYS * 86_400:
                # Half a build must never stand under its name.
                shutil.rmtree(build.rename(root / f".{os.getpid()}.{build.name}"))


def _writable(root: Path) -> Path:
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError as error:
        advice = "so all is compiled for this command alone. Set HYPERPRISM_BUILD to a folder that can keep it."
        print(f"{root} cannot be written ({error.strerror}), {advice}", file=sys.stderr)
        root = Path(tempfile.mkdtemp(prefix="hyperprism-"))
        atexit.register(shutil.rmtree, root, ignore_errors=True)
        # The network's processes find it through the environment.
        os.environ["HYPERPRISM_BUILD"] = str(root)
    return root


def _compile_libraries(flags: tuple[str, ...], folder: Path) -> None:
    def compile_part(part: Path) -> None:
        # As one unit, ns-3's headers are read once, and calls between our files can be inlined.
        unit = "".join(f'#include "{part.name}/{file.name}"\n' for file in sorted(part.glob("*.cc")))
        command: list[str | Path] = ["g++", *FLAGS, *OWN_FLAGS.get(part.name, []), *flags, "-I", SOURCES]
        command += ["-isystem", installation() / "include", "-x", "c++", "-", "-o", f"{part.name}.so"]
        _run(command, str(part), folder, unit)

    largest_first = sorted(filter(Path.is_dir, SOURCES.iterdir()), key=lambda part: -len(os.listdir(part)))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(compile_part, largest_first))


def _compile_headers(folder: Path) -> None:
    backend = Path(str(importlib.metadata.distribution("cppyy-cling").locate_file("cppyy_backend")))
    include = installation() / "include"
    command: list[str | Path] = [sys.executable, "etc/dictpch/makepch.py", folder / "ns3.pch", f"-I{include}"]
    _run([*command, *(include / "ns3" / header for header in COMMON_HEADERS)], "ns-3's headers", backend)


def _run(command: list[str | Path], what: str, folder: Path, text: str = "") -> None:
    environment = os.environ | CLING_FLAGS
    done = subprocess.run(command, input=text, capture_output=True, errors="replace", cwd=folder, env=environment)
    if done.returncode:
        raise RunError(f"Could not compile {what}. `hyperprism doctor` checks g++. It said:\n{done.stderr[:4000]}")


if __name__ == "__main__":
    try:
        prepare(*sys.argv[1:])
    except RunError as error:
        sys.exit(str(error))
