"""Where ns-3 is installed, and whether it can be used."""

import importlib.metadata
import importlib.util
import os
import shutil
from pathlib import Path

import platformdirs

from bridge.support.errors import RunError


def installation() -> Path:
    """The folder of the ns3 wheel, after checking for everything that loading it needs."""
    spec = importlib.util.find_spec("ns3")
    folders = [Path(folder) for folder in (spec and spec.submodule_search_locations) or []]
    found = next((folder for folder in folders if (folder / "include" / "ns3").is_dir()), None)
    if found is None or importlib.util.find_spec("cppyy") is None:
        raise RunError("ns-3 is not installed. On Linux with Python 3.11 to 3.13, run: pip install 'ns3==3.44.*'")
    if shutil.which("g++") is None:
        raise RunError(
            "The radio needs a C++ compiler, and g++ is not on the PATH. "
            "Install it with `apt install g++` (Debian, Ubuntu) or `dnf install gcc-c++` (Fedora)."
        )
    return found


def version() -> str:
    return importlib.metadata.version("ns3")


def cache_root() -> Path:
    """The folder that holds the simulated blocks and the compiled C++."""
    return Path(os.environ.get("HYPERPRISM_CACHE") or platformdirs.user_cache_dir("hyperprism")).expanduser().absolute()
