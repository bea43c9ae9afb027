"""The defaults that follow from the model and the data."""

import contextlib
import tomllib
from pathlib import Path

from learner.registry import METHODS, MODELS
from learner.settings import LearnerSettings, is_builtin

# The highest default where the gradients are larger than on pixels, and where nothing is known of their size.
STEEP, UNKNOWN = 0.1, 0.01
# These are shares of a method's rate for one layer.
DEEP, FINE_TUNING = 0.05, 0.01
ADAM_LINEAR, ADAM_DEEP, ADAM_FINE_TUNING = 0.01, 0.001, 0.0001


def learning_rate(settings: LearnerSettings) -> float:
    """Each method's own rate was chosen for one layer on pixels, under plain SGD. Other problems get no higher one."""
    learning, data, own = settings.learning, settings.data, settings.hyperprism
    method, linear = METHODS.get(learning.algorithm, METHODS["dpsgd"]), _is_linear(settings)
    mirrored = "hyperprism" in method.settings
    # At a power of 1, HyperPrism's rule is D-PSGD's. With each tensor's own scale, its steps are of D-PSGD's size.
    rate = (METHODS["dpsgd"] if mirrored and (own.power == 1 or own.scale == "auto") else method).learning_rate
    if learning.optimiser == "adam":
        return ADAM_LINEAR if linear else ADAM_FINE_TUNING if learning.weights else ADAM_DEEP
    if not linear and not (mirrored and rate == method.learning_rate):
        # A model of the user's own may be trained already, and the mirror map makes its small weights take long steps.
        gentle = learning.weights or (mirrored and own.power != 1 and learning.model not in MODELS)
        rate = min(rate, 1) * (FINE_TUNING if gentle else DEEP)
    if learning.loss != "cross-entropy" or not (is_builtin(data.dataset) or data.normalise):
        rate = min(rate, UNKNOWN)
    elif data.normalise:
        rate = min(rate, STEEP)
    # Momentum adds up 1 / (1 - momentum) gradients.
    return round(rate * (1 - learning.momentum if learning.optimiser == "momentum" else 1), 12)


def weight_scale(settings: LearnerSettings) -> float | str:
    """The weights of one layer grow far beyond their random first values, which therefore say nothing of their size."""
    return 1.0 if _is_linear(settings) and not settings.learning.weights else "auto"


def normalise(settings: LearnerSettings) -> bool:
    """A model of the user's own may scale its inputs itself, and trained weights need the inputs that they had."""
    if settings.learning.weights and (trained := normalised_when_trained(Path(settings.learning.weights))) is not None:
        return trained
    return settings.data.normalise or (is_deep_builtin(settings) and not settings.learning.weights)


def normalised_when_trained(weights: Path) -> bool | None:
    """Only a run's models.pt tells, by the settings beside it."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        if weights.name == "models.pt":
            return bool(tomllib.loads(weights.with_name("scenario.toml").read_text("utf-8"))["data"]["normalise"])
    return None


def is_deep_builtin(settings: LearnerSettings) -> bool:
    return settings.learning.model in MODELS and not _is_linear(settings)


def _is_linear(settings: LearnerSettings) -> bool:
    return MODELS.get(settings.learning.model) is MODELS["linear"]
