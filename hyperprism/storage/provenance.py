"""What made a run. The build hook runs this file too, so it imports only the standard library."""

import functools
import hashlib
import importlib.metadata
import platform
import subprocess
from pathlib import Path
from typing import Any

PACKAGES = ("hyperprism", "ns3", "cppyy", "torch", "numpy", "scipy")
# The source that decides a run's reports, and all that decides its tables.
REPORTS = ("bridge", "ns3_scenarios")
RESULTS = (*REPORTS, "learner", "hyperprism/analysis", "hyperprism/runs")
STAMP = Path(__file__).parents[1] / "commit.txt"


@functools.cache
def environment() -> dict[str, Any]:
    """The versions, the commit and the machine, under their keys in summary.json."""
    return {
        "versions": {name: version(name) for name in PACKAGES} | {"python": platform.python_version()},
        "commit": commit(),
        "platform": platform.platform(),
        "processor": processor(),
    }


def code_digest(packages: tuple[str, ...] = RESULTS) -> str:
    """Of the source as it is on disk now, which a commit does not tell once a file has been edited."""
    root, digest = Path(__file__).parents[2], hashlib.sha256()
    for file in sorted(file for name in packages for file in (root / name).rglob("*")):
        if file.suffix in (".py", ".h", ".cc") and not file.name.startswith("."):
            digest.update(file.read_bytes())
    return digest.hexdigest()


def version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def commit() -> str | None:
    """Our git commit, followed by -dirty if tracked files had been changed."""
    if STAMP.exists():
        return STAMP.read_text().strip() or None
    root = STAMP.parents[1]
    # Left to search upwards, git would find the user's own repository around a virtual environment.
    git = ["git", "--no-optional-locks", "--git-dir=.git", "status", "--porcelain=v2", "--branch", "-uno"]
    try:
        lines = subprocess.check_output(git, cwd=root, stderr=subprocess.DEVNULL).splitlines()
    except (OSError, subprocess.CalledProcessError):
        return None
    changed = any(not line.startswith(b"#") for line in lines)
    return lines[0].decode().removeprefix("# branch.oid ") + ("-dirty" if changed else "")


def processor() -> str | None:
    """torch picks its kernels by processor, and `platform.processor` does not name it on Linux."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), None)
