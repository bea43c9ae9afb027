"""Decentralized learning over a simulated radio."""

import gc
import importlib.util
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

for _name in ("bridge", "learner", "ns3_scenarios"):
    _spec = importlib.util.find_spec(_name)
    if _spec and _spec.origin and Path(_spec.origin).resolve().parent != Path(__file__).resolve().parents[1] / _name:
        raise ImportError(
            f"{_spec.origin} hides the package {_name}, which hyperprism needs. Rename it, start Python with -P, or "
            "use the hyperprism command, which is not affected."
        )

from bridge.support.errors import InputError, RunError  # noqa: E402

if TYPE_CHECKING:
    from bridge.support.settings import Table as Settings
    from hyperprism.analysis.results import Run
    from hyperprism.envs.gymnasium_env import GymnasiumEnv
    from hyperprism.envs.pettingzoo_env import PettingZooEnv
    from hyperprism.study.results import Study
    from learner.algorithms.base import Algorithm
    from learner.protocols.base import Protocol
    from learner.traffic import Traffic

__all__ = [
    "Algorithm",
    "InputError",
    "Protocol",
    "RunError",
    "Settings",
    "Traffic",
    "env",
    "load",
    "parallel_env",
    "run",
    "sweep",
]
# The names that an algorithm plug-in needs. They are imported on first use, because Algorithm loads torch.
_FOR_PLUGINS = {
    "Algorithm": ("learner.algorithms.base", "Algorithm"),
    "Protocol": ("learner.protocols.base", "Protocol"),
    "Settings": ("bridge.support.settings", "Table"),
    "Traffic": ("learner.traffic", "Traffic"),
}


def __getattr__(name: str) -> Any:
    if name not in _FOR_PLUGINS:
        raise AttributeError(f"module 'hyperprism' has no attribute {name!r}")
    module, there = _FOR_PLUGINS[name]
    return getattr(importlib.import_module(module), there)


def run(
    scenario: str | os.PathLike[str],
    settings: Mapping[str, Any] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    learn: bool = True,
    resume: bool = False,
    workers: int | None = None,
    cache: bool = True,
    trust: bool = False,
    callback: Callable[[dict[str, Any]], object] | None = None,
) -> "Run":
    """Run a built-in scenario or a scenario file, with `settings` changed under their dotted names.

    A module, a data set, a class or a function may stand wherever a setting takes "file.py:name". `callback` is called
    with each round's row of metrics.csv, as a dict.

    `out` is the run folder, by default a new one under `results`. With `learn=False` only the radio runs. Bad input
    raises InputError, and any other failure RunError. A run that diverges is returned, with that status. `trust`
    lets the code in somebody else's folder run.
    """
    from hyperprism import scenario as scenarios
    from hyperprism.config.objects import Objects
    from hyperprism.config.trust import given

    with Objects() as objects:
        with given(trust):
            resolved = scenarios.resolve(os.fspath(scenario), objects.replaced(settings or {}).items())
        from hyperprism.analysis.results import Run
        from hyperprism.runs.runner import RunOptions, execute

        options = RunOptions(None if out is None else Path(out), learn, resume, workers, cache, callback=callback)
        folder = execute(resolved, os.fspath(scenario), options)
    # Reference cycles hold the run's data, which would pile up in a script that makes many runs.
    gc.collect()
    return Run(folder, objects.models)


def sweep(
    study: str | os.PathLike[str] | Mapping[str, Any],
    *,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    ray: str | None = None,
    trust: bool = False,
) -> "Study":
    """Do the runs that a study still lacks, and write its tables and figures.

    `study` is a built-in name, a study file, or a dict with a study file's keys, which may hold objects as in `run`.
    `out` is its folder, by default its name under `results`. Bad input raises InputError. A run that fails stops no
    other, and `runs` gives its status.
    """
    from hyperprism.config.trust import given
    from hyperprism.study.sweep import complete

    with given(trust):
        return complete(study, None if out is None else Path(out), workers, ray)


def env(
    scenario: str | os.PathLike[str],
    settings: Mapping[str, Any] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    trust: bool = False,
) -> "GymnasiumEnv":
    """A Gymnasium environment in which one agent acts for all devices, and a step is a round.

    The scenario's protocol says what a device observes and does. With `out`, each episode becomes a run folder there.
    """
    from hyperprism.envs.gymnasium_env import GymnasiumEnv

    return GymnasiumEnv(scenario, settings, out, trust)


def parallel_env(
    scenario: str | os.PathLike[str],
    settings: Mapping[str, Any] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    trust: bool = False,
) -> "PettingZooEnv":
    """Like `env`, but a parallel environment of PettingZoo, with an agent for each device."""
    from hyperprism.envs.pettingzoo_env import PettingZooEnv

    return PettingZooEnv(scenario, settings, out, trust)


def load(folder: str | os.PathLike[str]) -> "Run | Study":
    """Open the folder of a run or of a study, finished or not. Its tables are DataFrames."""
    from hyperprism.analysis.results import Run
    from hyperprism.study.folder import is_study
    from hyperprism.study.results import Study

    return Study(Path(folder)) if is_study(Path(folder)) else Run(Path(folder))
