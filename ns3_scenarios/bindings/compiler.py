"""Compile our C++ once, into the cache. Each folder of `cpp/` becomes one shared library.

`python -m ns3_scenarios.bindings.compiler [FLAG...]` does it ahead of the first run.
"""

import atexit
import functools
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock

from bridge.errors import RunError
from bridge.files import checksum
from ns3_scenarios.bindings.installation import cache_root, installation, version

SOURCES = Path(__file__).parents[1] / "cpp"
# The last bit of a result would change if the compiler fused a product with a sum, or a sine with a cosine.
FLAGS = (
    "-ffp-contract=off", "-fno-builtin-sin", "-fno-builtin-cos",
    "-std=c++20", "-O2", "-fno-math-errno", "-shared", "-fPIC", "-fno-semantic-interposition",
    "-fvisibility-inlines-hidden",
)  # fmt: skip
OWN_FLAGS = {"internals": ["-fno-access-control"]}


def libraries(*flags: str) -> Path:
    """The folder of the libraries. If they are not there yet, one process compiles them while the others wait."""
    installation()
    compiler = subprocess.run(["g++", "--version"], capture_output=True, text=True).stdout
    key = hashlib.sha256("\0".join([checksum(SOURCES), version(), compiler, *FLAGS, *flags]).encode()).hexdigest()[:32]
    root = Path(os.environ.get("HYPERPRISM_BUILD") or cache_root() / "compiled").expanduser().absolute()
    try:
        return _compile_once(root / key, flags)
    except OSError as error:
        print(
            f"{root} cannot be written ({error.strerror}), so the radio's C++ is compiled for this command alone. "
            "Set HYPERPRISM_BUILD to a folder that can keep it.",
            file=sys.stderr,
        )
    # The network's processes find it through the environment.
    scratch = os.environ["HYPERPRISM_BUILD"] = tempfile.mkdtemp(prefix="hyperprism-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    return _compile_once(Path(scratch, key), flags)


def _compile_once(folder: Path, flags: tuple[str, ...]) -> Path:
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.parent / "lock"), tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as draft:
            if not folder.is_dir():
                _compile(Path(draft, folder.name), flags).rename(folder)
    return folder


def _compile(folder: Path, flags: tuple[str, ...]) -> Path:
    print("Compiling the radio's C++. This happens once, and takes about half a minute.", file=sys.stderr, flush=True)
    folder.mkdir()
    parts = sorted((part for part in SOURCES.iterdir() if part.is_dir()), key=lambda part: -len(os.listdir(part)))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(functools.partial(_compile_part, folder, flags), parts))
    return folder


def _compile_part(folder: Path, flags: tuple[str, ...], part: Path) -> None:
    # As one unit, ns-3's headers are read once, and calls between our files can be inlined.
    unit = "".join(f'#include "{part.name}/{file.name}"\n' for file in sorted(part.glob("*.cc")))
    library = folder / f"{part.name}.so"
    command: list[str | Path] = ["g++", *FLAGS, *OWN_FLAGS.get(part.name, []), *flags]
    command += ["-I", SOURCES, "-isystem", installation() / "include", "-x", "c++", "-", "-o", library]
    done = subprocess.run(command, input=unit, capture_output=True, text=True, cwd=folder)
    if done.returncode:
        raise RunError(f"g++ could not compile {part}. It must be version 10 or later. It said:\n{done.stderr[:4000]}")
    with library.open("rb") as written:
        os.fsync(written)


if __name__ == "__main__":
    try:
        libraries(*sys.argv[1:])
    except RunError as error:
        sys.exit(str(error))
