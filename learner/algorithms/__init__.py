"""The update rules, by the name that `learning.algorithm` gives."""

from bridge.support import plugins
from bridge.support.errors import InputError
from learner.algorithms.base import Algorithm
from learner.registry import ALGORITHMS
from learner.settings import LearnerSettings
from learner.traffic import Traffic


def find(name: str) -> type[Algorithm]:
    kind = ALGORITHMS[name].load() if name in ALGORITHMS else plugins.load(name)
    if not (isinstance(kind, type) and issubclass(kind, Algorithm)):
        raise InputError(f"{name} must be a subclass of hyperprism.Algorithm or hyperprism.Protocol.")
    if kind.__abstractmethods__:
        raise InputError(f"{name} lacks the method {' and '.join(sorted(kind.__abstractmethods__))}.")
    return kind


def traffic_of(settings: LearnerSettings) -> Traffic:
    """What a plug-in declares."""
    kind = find(name := settings.learning.algorithm)
    with plugins.blaming(name):
        traffic = kind.traffic(kind.Settings(**settings.plugin))
    if not isinstance(traffic, Traffic):
        raise InputError(f"{name}.traffic must return a hyperprism.Traffic, not {traffic!r}.")
    return traffic
