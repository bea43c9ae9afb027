"""The update rules, by the name that `learning.algorithm` gives."""

from bridge import plugins
from bridge.errors import InputError
from learner.algorithms.adom import ADOM
from learner.algorithms.base import Algorithm
from learner.algorithms.bounds import Centralized, Local
from learner.algorithms.choco_sgd import ChocoSGD
from learner.algorithms.dpsgd import DPSGD
from learner.algorithms.epidemic import Epidemic
from learner.algorithms.fedavg import FedAvg, FedProx
from learner.algorithms.feddyn import FedDC, FedDyn
from learner.algorithms.fedhc import FedHC
from learner.algorithms.gradient_tracking import GradientTracking
from learner.algorithms.hyperprism import HyperPrism
from learner.algorithms.mudag import Mudag
from learner.algorithms.push_sum import PushSum
from learner.algorithms.quasi_global import QuasiGlobal
from learner.algorithms.scaffold import Scaffold
from learner.algorithms.swarm_sgd import SwarmSGD
from learner.settings import LearnerSettings
from learner.traffic import Traffic

ALGORITHMS: dict[str, type[Algorithm]] = {
    "hyperprism": HyperPrism,
    "dpsgd": DPSGD,
    "swarm-sgd": SwarmSGD,
    "mudag": Mudag,
    "adom": ADOM,
    "gradient-tracking": GradientTracking,
    "quasi-global": QuasiGlobal,
    "push-sum": PushSum,
    "choco-sgd": ChocoSGD,
    "epidemic": Epidemic,
    "local": Local,
    "centralized": Centralized,
    "fedavg": FedAvg,
    "fedprox": FedProx,
    "scaffold": Scaffold,
    "feddyn": FedDyn,
    "feddc": FedDC,
    "fedhc": FedHC,
}


def find(name: str) -> type[Algorithm]:
    kind = ALGORITHMS.get(name) or plugins.load(name)
    if not (isinstance(kind, type) and issubclass(kind, Algorithm)):
        raise InputError(f"{name} must be a subclass of hyperprism.Algorithm.")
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
