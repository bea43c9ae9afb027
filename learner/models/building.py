"""From the value of `learning.model` to a model with its first weights."""

from collections.abc import Callable

import torch
from torch import nn

from bridge import plugins, seeds
from bridge.errors import InputError
from learner.models.logistic import Logistic
from learner.models.model import Model, Pulse
from learner.parameter_counts import Shape
from learner.registry import MODELS


def build(
    name: str,
    shape: Shape,
    classes: int,
    seed: int = 0,
    backend: str = "cpu",
    dtype: torch.dtype = torch.float32,
    pulse: Pulse = lambda: None,
    augment: bool = False,
) -> Model:
    """With the module's own initialisation, drawn from the run's seed and not from the caller's generator."""
    with torch.random.fork_rng(devices=[]):
        make = MODELS[name].load() if name in MODELS else _checked(name)
        torch.default_generator.manual_seed(seeds.derive(seed, "model"))
        module = make(shape, classes)
    kind = Logistic if name == "logistic" and not augment else Model
    return kind(module.to(backend, dtype).train(), pulse, augment)


def _checked(reference: str) -> Callable[[Shape, int], nn.Module]:
    own = plugins.load(reference)

    def make(shape: Shape, classes: int) -> nn.Module:
        with plugins.blaming(reference), torch.no_grad():
            if not isinstance(module := own(shape, classes), nn.Module):
                raise InputError(f"{reference} must give a torch.nn.Module, not a {type(module).__name__}.")
            # This also gives lazy layers their sizes.
            outputs = module.float().eval()(torch.zeros(2, *shape))
        if getattr(outputs, "shape", None) != (2, classes):
            raise InputError(f"{reference} must turn samples of shape {shape} into {classes} logits each.")
        if not any(parameter.requires_grad for parameter in module.parameters()):
            raise InputError(f"{reference} has no parameter to train.")
        return module

    return make
