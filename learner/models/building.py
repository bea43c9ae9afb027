"""From the value of `learning.model` to a model with its first weights."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from bridge.support import seeds
from learner.models.batched import Batched
from learner.models.logistic import Logistic
from learner.models.model import Model, Options
from learner.models.own_module import OwnModule
from learner.models.randomness import OwnGenerator, initialised
from learner.models.sharing import private_names
from learner.parameter_counts import Shape
from learner.registry import MODELS


def build(
    name: str,
    shape: Shape,
    classes: int,
    options: Options | None = None,
    backend: str = "cpu",
    dtype: torch.dtype = torch.float32,
    shared: Sequence[str] = (),
) -> Model:
    """With the module's own initialisation, drawn from the run's seed and not from the caller's generator.

    Here `options.integers` says that the samples are whole numbers. A module gets them so if it has no use for floats.
    """
    options = options or Options()
    first = seeds.derive(options.seed, "model")
    if name in MODELS:
        with OwnGenerator(first):
            module = MODELS[name].load()(shape, classes)
        options = replace(options, integers=False)
    else:
        own = OwnModule(name, shape, classes, options.integers)
        module = initialised(own.make, first)
        options = replace(options, integers=own.integers, arrange=own.arrange, changing=own.changing_buffers(module))
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d):
            layer.forward = functools.partial(_batch_norm, layer)  # type: ignore[method-assign]
        elif isinstance(layer, nn.Embedding | nn.EmbeddingBag):
            layer.sparse = False
    options = replace(options, private=private_names(module, shared))
    usual = options.loss is functional.cross_entropy and not (options.augment or options.bfloat16 or options.lazy)
    kind = Logistic if MODELS.get(name) is MODELS["logistic"] and usual else Batched if backend == "cuda" else Model
    return (Model if options.private else kind)(module.to(backend, dtype), options)


def _batch_norm(layer: Any, inputs: Tensor) -> Tensor:
    """One value has no variance, and torch refuses it. An epoch's last batch may be so, and takes the running one."""
    if inputs.ndim < 2 or inputs.numel() != inputs.shape[1]:
        return cast(Tensor, type(layer).forward(layer, inputs))
    zeros = inputs.new_zeros(inputs.shape[1])
    mean, variance = (zeros, zeros + 1) if layer.running_mean is None else (layer.running_mean, layer.running_var)
    return functional.batch_norm(inputs, mean, variance, layer.weight, layer.bias, eps=layer.eps)
