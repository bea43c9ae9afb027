import contextlib
import gc
import os
import shutil
from pathlib import Path

import matplotlib
import pytest
import shortcuts
from hypothesis import settings
from support import with_figures

from hyperprism.report import drawing
from ns3_scenarios.bindings.compiler import libraries

LONGEST = ("test_effects", "test_hosts", "test_killed", "test_report", "test_study_radio")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """A worker takes whole files, so one that began late would leave the other cores idle."""
    items.sort(key=lambda item: item.path.stem not in LONGEST)


def pytest_collection_finish():
    """The garbage collector would scan the objects of all imported modules again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """No test reads the user's blocks, data or trusted code, or goes to the network. Only the C++ is shared."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HYPERPRISM_BUILD", str(libraries().parent))
        patch.setenv("HYPERPRISM_OFFLINE", "1")
        patch.setenv("HYPERPRISM_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HYPERPRISM_DATA", str(tmp_path_factory.mktemp("data")))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session", autouse=True)
def as_on_any_machine():
    """The machine's fonts, and its user's settings for matplotlib, colours and the cache, change no result."""
    own = [file for file in drawing._font_files() if file.startswith(str(Path(matplotlib.get_data_path()).resolve()))]
    matplotlib.rcdefaults()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(drawing, "_font_files", lambda: own)
        patch.setenv("MATPLOTLIBRC", os.devnull)
        for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "PY_COLORS", "GITHUB_ACTIONS", "COLUMNS", "HYPERPRISM_CACHE_MB"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def without_figures():
    """See `support.with_figures`."""
    with with_figures(lambda run: []):
        yield


@pytest.fixture(scope="session", autouse=True)
def with_shortcuts():
    with shortcuts.taken():
        yield


@pytest.fixture(autouse=True)
def fresh_processes(request):
    with shortcuts.taken(False) if request.node.get_closest_marker("fresh_processes") else contextlib.nullcontext():
        yield


@pytest.fixture
def mnist_archives(tmp_path, monkeypatch):
    """A data root that holds MNIST's four archives, not yet unpacked."""
    source = os.environ.get("HYPERPRISM_TEST_DATA")
    if not source:
        pytest.skip("set HYPERPRISM_TEST_DATA to a torchvision root that holds MNIST's archives")
    raw = tmp_path / "data" / "MNIST" / "raw"
    raw.mkdir(parents=True)
    for archive in Path(source, "MNIST", "raw").glob("*.gz"):
        shutil.copyfile(archive, raw / archive.name)
    monkeypatch.setenv("HYPERPRISM_DATA", str(tmp_path / "data"))
    return raw
