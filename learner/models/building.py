"""From the value of `learning.model` to a model with its first weights."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from bridge.support import plugins, seeds
from bridge.support.errors import InputError
from learner.models.batched import Batched
from learner.models.logistic import Logistic
from learner.models.model import Model, Options
from learner.models.randomness import OwnGenerator, initialised
from learner.parameter_counts import Shape
from learner.registry import MODELS


def build(
    name: str,
    shape: Shape,
    classes: int,
    options: Options | None = None,
    backend: str = "cpu",
    dtype: torch.dtype = torch.float32,
) -> Model:
    """With the module's own initialisation, drawn from the run's seed and not from the caller's generator.

    Here `options.integers` says that the samples are whole numbers. A module gets them so if it cannot take floats.
    """
    options = options or Options()
    first = seeds.derive(options.seed, "model")
    kinds = [torch.float32, torch.int64][: 1 + options.integers]
    if name in MODELS:
        with OwnGenerator(first):
            module = MODELS[name].load()(shape, classes)
    else:
        module = initialised(functools.partial(_checked, name, plugins.load(name), shape, classes, kinds), first)
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d):
            layer.forward = functools.partial(_batch_norm, layer)  # type: ignore[method-assign]
    usual = options.loss is functional.cross_entropy and not (options.augment or options.bfloat16)
    kind = Logistic if MODELS.get(name) is MODELS["logistic"] and usual else Batched if backend == "cuda" else Model
    return kind(module.to(backend, dtype), replace(options, integers=kinds[0] is torch.int64))


def _batch_norm(layer: Any, inputs: Tensor) -> Tensor:
    """One value has no variance, and torch refuses it. An epoch's last batch may be so, and takes the running one."""
    if inputs.ndim < 2 or inputs.numel() != inputs.shape[1]:
        return cast(Tensor, type(layer).forward(layer, inputs))
    zeros = inputs.new_zeros(inputs.shape[1])
    mean, variance = (zeros, zeros + 1) if layer.running_mean is None else (layer.running_mean, layer.running_var)
    return functional.batch_norm(inputs, mean, variance, layer.weight, layer.bias, eps=layer.eps)


def _checked(
    reference: str, own: Callable[[Shape, int], object], shape: Shape, classes: int, kinds: list[torch.dtype]
) -> nn.Module:
    with plugins.blaming(reference), torch.no_grad():
        if not isinstance(module := own(shape, classes), nn.Module):
            raise InputError(f"{reference} must give a torch.nn.Module, not a {type(module).__name__}.")
        # This also gives lazy layers their sizes.
        outputs = _first_outputs(module.float().eval(), shape, kinds)
    if getattr(outputs, "shape", None) not in [(2, classes), *[(2,)] * (classes == 1)]:
        raise InputError(
            f"{reference} must turn samples of shape {shape} into {classes} logits each, or values to predict."
        )
    if not any(parameter.requires_grad for parameter in module.parameters()):
        raise InputError(f"{reference} has no parameter to train.")
    return module


def _first_outputs(module: nn.Module, shape: Shape, kinds: list[torch.dtype]) -> object:
    """Try the types of input in `kinds`, and leave the one that works at its front."""
    try:
        return module(torch.zeros(2, *shape, dtype=kinds[0]))
    except Exception as for_floats:
        if len(kinds) == 1:
            raise
        del kinds[0]
        try:
            return module(torch.zeros(2, *shape, dtype=kinds[0]))
        except Exception:
            if any(isinstance(layer, nn.Embedding | nn.EmbeddingBag) for layer in module.modules()):
                raise
            raise for_floats from None
