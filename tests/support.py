"""Small runs for the tests."""

import contextlib
import functools
import io
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pandas as pd
import pyarrow as pa
import pytest
import torch

import hyperprism
from hyperprism import scenario as scenarios
from hyperprism.cli import main
from hyperprism.report import drawing, figures, rendering
from hyperprism.runs.runner import RunOptions, execute
from learner.data.mnist import mnist_5k
from learner.rounds.learner import Learner
from learner.rounds.workload import Workload
from ns3_scenarios.engines.calibration import threshold
from ns3_scenarios.sources.ideal import IdealSource
from ns3_scenarios.sources.simulated import SimulatedSource

COMMAND = str(Path(sys.executable).with_name("hyperprism"))
# A line of Python after which no run draws its figures and its report, which takes longer than a small run.
NO_PICTURES = (
    "import dataclasses, hyperprism.runs.runner as r; "
    "r.execute = lambda s, n, o, execute=r.execute: execute(s, n, dataclasses.replace(o, pictures=False))"
)
# Put before the command, it makes it give up a stopped process sooner.
STOPPED_SECONDS = 3
IMPATIENT = ["env", f"TEST_STOPPED_SECONDS={STOPPED_SECONDS}"]
SMALL = {"devices": 8, "rounds": 6, "data.dataset": "mnist-5k", "learning.batch_size": 16, "learning.local_steps": 2}
# These two together need no ns-3.
IDEAL = {"network.kind": "ideal", "mobility.model": "static"}
TABLES = (
    "metrics", "devices", "device_metrics", "merges", "positions", "legs", "links", "events", "messages", "deliveries",
    "radios",
)  # fmt: skip

PICTURES_OF, RENDER = figures.pictures_of, rendering.render

torch.set_num_threads(1)
digits = functools.cache(mnist_5k)


def scenario(changes=None, shared=None):
    """The `shared` settings are those of many tests, and are dropped wherever they cannot act."""
    return scenarios.resolve("adhoc50", (changes or {}).items(), SMALL | (shared or {}))


def channel(settings):
    """The links of a scenario, in this process."""
    if settings.network.kind == "ideal":
        return IdealSource(settings, settings.plan())
    return SimulatedSource(settings, settings.plan(), workers=0)


def timetable(settings):
    return channel(settings).timetable


def in_range(settings):
    return threshold(settings.radio, settings.transport.frame_bytes)


def network(settings):
    """The roster and the reports, made in this process."""
    source = channel(settings)
    return source.roster, list(source.reports())


def joined(reports, name):
    return pa.concat_tables(report.tables[name] for report in reports).to_pandas()


def learner(settings, roster, dtype=torch.float64):
    workload = Workload(settings, digits(), roster, dtype=dtype)
    return Learner(settings, workload, settings.schedule.period, settings.schedule.oldest, settings.transport)


def learn(settings, roster, reports, dtype=torch.float64):
    """The learner after all reports, and the messages that its merges used."""
    made = learner(settings, roster, dtype)
    return made, pd.concat([pd.DataFrame(made.advance(report)) for report in reports], ignore_index=True)


@contextlib.contextmanager
def with_figures(pictures_of=figures.pictures_of):
    """Runs in the tests' own process make no figures or report unless they ask, as those take most of their time."""
    render = RENDER if pictures_of is PICTURES_OF else lambda run, cores: []
    with mock.patch.object(figures, "pictures_of", pictures_of), mock.patch.object(rendering, "render", render):
        yield


def _drawn_once(figure, files, dpi, write=drawing._write):
    """A PDF takes longer than the PNG and draws the same, so the PNG stands in for it."""
    write(figure, files[:1], dpi)
    for file in files[1:]:
        shutil.copyfile(files[0], file)


def run(out, changes=None, draw=False, scenario=None, **how):
    """A small adhoc50, unless another scenario is named."""
    name, small = (str(scenario), {}) if scenario else ("adhoc50", SMALL)
    with with_figures(), mock.patch.object(drawing, "_write", _drawn_once):
        folder = execute(
            scenarios.resolve(name, (changes or {}).items(), small), name, RunOptions(out, pictures=draw, **how)
        )
    made = hyperprism.load(folder)
    # A figure that fails is only a notice, which would hide a fault of ours.
    assert draw == "may fail" or not [notice for notice in made.summary["notices"] if "could not be made" in notice]
    return made


def options(changes):
    return [
        word
        for key, value in changes.items()
        for word in ("--set", f"{key}={str(value).lower() if isinstance(value, bool) else value}")
    ]


def command(*words, cwd=None, env=None):
    environment = os.environ | (env or {})
    return subprocess.run([COMMAND, *map(str, words)], capture_output=True, text=True, cwd=cwd, env=environment)


def invoked(*words, cwd="."):
    """Like `command`, but in this process, and so without figures."""
    out, err, line = io.StringIO(), io.StringIO(), [COMMAND, *map(str, words)]
    with (
        contextlib.chdir(cwd),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        mock.patch.object(sys, "argv", line),
        mock.patch("signal.signal"),
        pytest.raises(SystemExit) as ending,
    ):
        main()
    return subprocess.CompletedProcess(line, ending.value.code, out.getvalue(), err.getvalue())


def has_tex(program, *files):
    """TeX comes in many packages, so a program may be there without the files that it needs."""
    found = shutil.which(program) and shutil.which("kpsewhich")
    return bool(found) and not subprocess.run(["kpsewhich", *files], capture_output=True).returncode


def states_during(action, folder, copies):
    """Copies of `folder` in every state that a kill during `action` could leave."""
    states, seen = [], [None]

    def look(_, event, function):
        if event == "c_call" and function.__module__ in ("posix", "io", "_io"):
            state = {file: (file.stat().st_ino, file.stat().st_size) for file in folder.rglob("*")}
            if state != seen[-1]:
                seen.append(state)
                states.append(shutil.copytree(folder, copies / str(len(states))))

    sys.setprofile(look)
    try:
        action()
    finally:
        sys.setprofile(None)
    return states


def assert_same_tables(one, other, rounds=None):
    """With `rounds`, `one` is compared with the start of `other`."""
    for name in TABLES:
        left, right = getattr(one, name), getattr(other, name)
        if rounds and "round" in right:
            right = right[right["round"] <= rounds]
        pd.testing.assert_frame_equal(left, right, check_exact=True, obj=name)
    if not rounds and one.summary["algorithm"]:
        assert (one.folder / "models.pt").read_bytes() == (other.folder / "models.pt").read_bytes()
