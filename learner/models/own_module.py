"""A user's module: how it is made, which inputs it takes, and which of its buffers training changes."""

import contextlib
import copy
import functools
import inspect
from collections.abc import Callable

import torch
from torch import Tensor, nn

from bridge.support import plugins
from bridge.support.errors import InputError
from learner.data.samples import MAX_CHANNELS
from learner.models.model import constant_buffers, is_frozen
from learner.models.randomness import OwnGenerator
from learner.parameter_counts import Shape

Arrange = Callable[[Tensor], Tensor]


class OwnModule:
    """It finds these out by passes over two made-up samples."""

    def __init__(self, reference: str, shape: Shape, classes: int, whole_numbers: bool) -> None:
        self._reference, self._shape, self._classes, self._whole_numbers = reference, shape, classes, whole_numbers
        self._constructor = plugins.load(reference)
        self.integers = False
        """Whether the module is to get its samples as int64. `make` sets it."""
        self.arrange: Arrange | None = None
        """And this gives a batch the shape that the module takes, if that is not the one in which it is kept."""

    def make(self) -> nn.Module:
        """Nothing in an array says whether it holds images, so a module that cannot take one shape gets the other."""
        try:
            return self._made()
        except InputError as as_kept:
            kept = self._shape
            for arrange in _other_shapes(kept):
                self.arrange = arrange
                self._shape, self.integers = tuple(arrange(torch.empty(1, *kept)).shape[1:]), False
                with contextlib.suppress(InputError):
                    return self._made()
            raise as_kept

    def _made(self) -> nn.Module:
        reference, classes, given = self._reference, self._classes, self._constructor
        with plugins.blaming(reference), torch.no_grad():
            module = copy.deepcopy(given).cpu() if isinstance(given, nn.Module) else given(*self._arguments())
            if not isinstance(module, nn.Module):
                raise InputError(f"{reference} must give a torch.nn.Module, not a {type(module).__name__}.")
            for layer in module.modules():
                if is_frozen(layer) and not layer.training:
                    layer.train = functools.partial(_stay_in_eval, layer)  # type: ignore[method-assign]
            doubles = any(parameter.dtype == torch.float64 for parameter in module.parameters())
            try:
                # This also gives lazy layers their sizes.
                outputs = self._first_outputs(module.float().eval())
            except RuntimeError as error:
                if not (doubles and "double" in str(error).lower()):
                    raise
                raise InputError(
                    f"{reference} computes in float64, but models are cast to float32, in which they are trained and "
                    "sent. Remove .double() and torch.float64 from it."
                ) from None
        if getattr(outputs, "shape", None) not in [(2, classes), *[(2,)] * (classes == 1)]:
            raise InputError(
                f"{reference} must turn samples of shape {self._shape} into {classes} logits each, or values to "
                "predict."
            )
        if not any(parameter.requires_grad for parameter in module.parameters()):
            raise InputError(f"{reference} has no parameter to train.")
        return module

    def changing_buffers(self, module: nn.Module) -> frozenset[str]:
        """Those that a pass in training mode changes, among the ones that would otherwise be taken for constants."""
        if not (before := constant_buffers(module)):
            return frozenset()
        trial = copy.deepcopy(module).train()
        with plugins.blaming(self._reference), torch.no_grad(), OwnGenerator(0):
            trial(self._filled(0).long() if self.integers else torch.rand(2, *self._shape))
        after = dict(trial.named_buffers())
        return frozenset(name for name, each in before.items() if not _same(each, after[name]))

    def _arguments(self) -> tuple[Shape, int] | tuple[()]:
        """The shape and the classes, or nothing for a constructor that cannot take them and needs none."""
        signature = inspect.signature(self._constructor)
        try:
            signature.bind(self._shape, self._classes)
        except TypeError:
            try:
                signature.bind()
            except TypeError:
                raise InputError(
                    f"{self._reference} must take a sample's shape and the number of classes, or no arguments, but "
                    f"it takes {signature}."
                ) from None
            return ()
        return self._shape, self._classes

    def _first_outputs(self, module: nn.Module) -> object:
        embeds = any(isinstance(layer, nn.Embedding | nn.EmbeddingBag) for layer in module.modules())
        try:
            outputs = module(self._filled(0))
        except Exception as for_floats:
            if not self._whole_numbers:
                raise
            self.integers = True
            try:
                return module(self._filled(0).long())
            except Exception:
                if embeds:
                    raise
                raise for_floats from None
        if self._whole_numbers and isinstance(outputs, Tensor):
            with OwnGenerator(0):
                self.integers = self._makes_integers(module, outputs, embeds)
        return outputs

    def _makes_integers(self, module: nn.Module, for_zeros: Tensor, embeds: bool) -> bool:
        """A module that makes whole numbers of its input, as by `x.long()`, cannot tell 0.99 from 0."""
        if not torch.equal(for_zeros, module(self._filled(0.99))):
            return False
        # Nor can one whose first outputs do not depend on its input.
        if not embeds and torch.equal(for_zeros, module(self._filled(1))):
            return False
        try:
            module(self._filled(0).long())
        except RuntimeError:
            return False
        return True

    def _filled(self, value: float) -> Tensor:
        return torch.full((2, *self._shape), value, dtype=torch.float32)


def _other_shapes(shape: Shape) -> list[Arrange]:
    """With a channel, without it, or with the channels last."""
    if len(shape) == 2:
        return [lambda batch: batch[:, None]]
    if len(shape) != 3 or shape[0] > MAX_CHANNELS:
        return []
    last: Arrange = lambda batch: batch.permute(0, 2, 3, 1).contiguous()  # noqa: E731
    return [lambda batch: batch[:, 0], last] if shape[0] == 1 else [last]


def _stay_in_eval(layer: nn.Module, mode: bool = True) -> nn.Module:
    return nn.Module.train(layer, False)


def _same(one: Tensor, other: Tensor) -> bool:
    return one.shape == other.shape and torch.allclose(one, other.to(one.dtype), rtol=0, atol=0, equal_nan=True)
