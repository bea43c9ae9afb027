"""Check an installation, part by part. A check returns what it found, or raises with how to mend it."""

import contextlib
import io
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import hyperprism
from bridge.support.errors import InputError, RunError
from bridge.support.processes import describe_exit
from hyperprism.storage import provenance

State = Literal["ok", "warning", "failed", "skipped"]
# A hundredth of the model fits into one frame.
ONE_FRAME = {
    "devices": 2,
    "rounds": 1,
    "network.block_rounds": 1,
    "schedule.mode": "rounds",
    "schedule.stragglers": 0.0,
    "mobility.model": "static",
    "mobility.area": [5, 5],
    "learning.compression": "top-k",
    "learning.top_k": 0.01,
}


class CheckWarning(Exception):
    """A fault that does not prevent runs, and is shown as a warning."""


@dataclass(frozen=True)
class Finding:
    part: str
    state: State
    text: str

    def __str__(self) -> str:
        return f"{self.state:8} {self.part:9} {self.text}".replace("\n", "\n" + " " * 19)


def examine() -> Iterator[Finding]:
    broken: set[str] = set()
    for part, (check, needs) in CHECKS.items():
        missing = [need for need in needs if need in broken]
        finding = Finding(part, "skipped", f"Mend {missing[0]} first.") if missing else _attempt(part, check)
        if finding.state in ("failed", "skipped"):
            broken.add(part)
        yield finding


def _attempt(part: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(part, "ok", check())
    except CheckWarning as error:
        return Finding(part, "warning", str(error))
    except (InputError, RunError, OSError) as error:
        return Finding(part, "failed", str(error))
    except ImportError as error:
        return Finding(part, "failed", f"{error}. Install hyperprism again, with its dependencies.")


def python() -> str:
    found = f"{platform.python_version()} on {platform.system()} {platform.machine()}"
    if (platform.system(), platform.machine()) != ("Linux", "x86_64") or sys.version_info >= (3, 14):
        raise RunError(f"{found}. ns-3 needs Python 3.11 to 3.13 on x86-64 Linux. Use the image: make docker-sim")
    return found


def compiler() -> str:
    advice = "Install it with `apt install g++` (Debian, Ubuntu) or `dnf install gcc-c++` (Fedora)."
    if shutil.which("g++") is None:
        raise RunError(f"g++ is not on the PATH. {advice}")
    command = ["g++", "-std=c++20", "-fsyntax-only", "-x", "c++", "-include", "concepts", os.devnull]
    _output(command, f"ns-3 needs g++ 10 or later, with its headers. {advice}")
    return _output(["g++", "--version"], advice).partition("\n")[0]


def ns3() -> str:
    advice = (
        "Install it with `pip install 'ns3==3.44.*'`. After a change of compiler, build its bindings again with "
        "`pip install --force-reinstall --no-cache-dir cppyy==3.5.0`."
    )
    _python("from ns3_scenarios.bindings.loader import load; load('wifi')", advice)
    return f"{provenance.version('ns3')}, with cppyy {provenance.version('cppyy')}"


def engines() -> str:
    from ns3_scenarios.bindings.compiler import libraries, prepare

    prepare()
    return f"our C++ is compiled in {libraries()}"


def torch() -> str:
    code = "import torch, torchvision; print(torch.__version__, 'with' if torch.cuda.is_available() else 'without')"
    advice = "Install the two from the same index: pip install --force-reinstall torch torchvision"
    return f"{_python(code, advice).splitlines()[-1]} a GPU"


def data() -> str:
    from learner.data import downloads, mnist

    try:
        mnist.mnist()
    except downloads.Unavailable as error:
        mnist.mnist_5k()
        raise CheckWarning(
            f"{error} Built-in scenarios will use mnist-5k. Point HYPERPRISM_DATA at a torchvision root that holds "
            "MNIST, or at a writable folder with downloads allowed."
        ) from error
    return f"MNIST is in {downloads.data_root()}"


def cache() -> str:
    from ns3_scenarios.engines.cache import Cache

    store = Cache.from_environment()
    try:
        store.folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=store.folder).close()
    except OSError as error:
        raise CheckWarning(
            f"{store.folder} cannot be written ({error.strerror}), so every run simulates its radio anew. "
            "Point HYPERPRISM_CACHE at a writable folder."
        ) from error
    return f"{store.folder} holds {len(store.entries())} blocks"


def radio() -> str:
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        first = hyperprism.run("adhoc50", ONE_FRAME, out=folder, learn=False, workers=1, cache=False).deliveries.iloc[0]
    if first["outcome"] != "delivered":
        raise RunError(f"A frame was lost over {first['distance']:.1f} m ({first['outcome']}). Install ns3 again.")
    return f"a frame crossed {first['distance']:.1f} m in {(first['arrived_at'] - first['sent_at']) * 1e3:.2f} ms"


def _python(code: str, advice: str) -> str:
    """Run code in a process of its own, because a broken compiled library kills the process that loads it."""
    return _output([sys.executable, "-P", "-c", code], advice)


def _output(command: list[str], advice: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        reason = done.stderr.strip().rpartition("\n")[2] or f"It {describe_exit(done.returncode)}."
        raise RunError(f"{reason.removeprefix('bridge.support.errors.RunError: ')}\n{advice}")
    return done.stdout.strip()


CHECKS: dict[str, tuple[Callable[[], str], list[str]]] = {
    "Python": (python, []),
    "compiler": (compiler, []),
    "engines": (engines, ["Python", "compiler"]),
    "ns-3": (ns3, ["engines"]),
    "radio": (radio, ["ns-3"]),
    "torch": (torch, []),
    "data": (data, ["torch"]),
    "cache": (cache, []),
}
