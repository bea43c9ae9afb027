"""The learning rate of a scenario that gives none."""

from learner.registry import METHODS, MODELS
from learner.settings import LearnerSettings, is_builtin

# The highest default where the gradients are larger than on pixels, and where nothing is known of their size.
STEEP, UNKNOWN = 0.1, 0.01
ADAM_LINEAR, ADAM_DEEP = 0.01, 0.001


def default(settings: LearnerSettings) -> float:
    """Each method's own rate was chosen for one layer on pixels, under plain SGD. Other problems get no higher one."""
    learning, data = settings.learning, settings.data
    method = METHODS.get(learning.algorithm, METHODS["dpsgd"])
    # At a power of 1, HyperPrism's rule is D-PSGD's.
    plain = "hyperprism" in method.settings and settings.hyperprism.power == 1
    rate, linear = (METHODS["dpsgd"] if plain else method).learning_rate, MODELS.get(learning.model) is MODELS["linear"]
    if learning.optimiser == "adam":
        return ADAM_LINEAR if linear else ADAM_DEEP
    if learning.loss != "cross-entropy" or not (is_builtin(data.dataset) or data.normalise):
        rate = min(rate, UNKNOWN)
    elif data.normalise or not linear:
        rate = min(rate, STEEP)
    # Momentum adds up 1 / (1 - momentum) gradients.
    return round(rate * (1 - learning.momentum), 12) if learning.optimiser == "momentum" else rate
