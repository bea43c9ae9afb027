"""Models whose parameters are one row of a tensor, with a row for each device."""

import contextlib
import copy
import functools
import itertools
import math
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from bridge.support import seeds
from learner.data.augmentation import augmented
from learner.data.torch_data import LazySamples
from learner.models.architectures import BasicBlock
from learner.models.randomness import OwnGenerator
from learner.models.task import Loss
from learner.threads import Item, Result, Threads

REPRESENTATION, DECISION = 0, 1
# Watching for random draws slows every operation, and models of these layers alone are spared it.
NEVER_RANDOM = (
    nn.Sequential, nn.Flatten, nn.Identity, nn.Linear, nn.Conv2d, nn.MaxPool2d, nn.AvgPool2d, nn.AdaptiveAvgPool2d,
    nn.ReLU, nn.GroupNorm, nn.BatchNorm2d, BasicBlock,
)  # fmt: skip
# A dense model with fewer parameters spends its time in Python, where threads only wait for each other.
THREADED_PARAMETERS = 50_000
SCORED_AT_ONCE = 250
Pulse = Callable[[], None]
Samples = Tensor | LazySamples
_ATTENTION_KERNEL = threading.Lock()


@dataclass(frozen=True)
class Batches:
    """A batch for each device in hand."""

    images: Any
    """`Samples`, and a tensor for a model that cannot take others."""
    labels: Tensor
    samples: Tensor
    """A row of sample numbers for each device."""
    steps: list[tuple[int, int, int, int]]
    """The device, cycle, exchange and step of each, which name its random draws."""
    losses: list[Tensor] | None = None
    """If it is given, each batch's mean loss is added to it."""


def unit(images: Tensor) -> int:
    """What a sample's values are divided by: bytes stand for 0 to 1."""
    return 255 if images.dtype == torch.uint8 else 1


def constant_buffers(module: nn.Module) -> dict[str, Tensor]:
    """Those taken for constants: in a frozen layer, not persistent, or not finite, of which mixing would make NaN."""
    saved = module.state_dict()
    return {
        name: each
        for name, each in module.named_buffers()
        if is_frozen(module.get_submodule(name.rpartition(".")[0])) or not (name in saved and each.isfinite().all())
    }


def is_frozen(layer: nn.Module) -> bool:
    return {each.requires_grad for each in layer.parameters()} == {False}


@dataclass(frozen=True)
class Options:
    """How a module is trained."""

    seed: int = 0
    loss: Loss = functional.cross_entropy
    augment: bool = False
    integers: bool = False
    """Whether the module is given the samples as they are, as int64."""
    bfloat16: bool = False
    pulse: Pulse = lambda: None
    """It is called often, and raises to stop long work."""
    threads: Threads | None = None
    changing: frozenset[str] = frozenset()
    """Buffers of which each device needs its own, although they would be taken for constants."""
    private: frozenset[str] = frozenset()
    """The parameters and buffers that never leave their device."""
    lazy: bool = False
    """Whether the samples are read as they are needed."""
    arrange: Callable[[Tensor], Tensor] | None = None
    """From a batch as it is kept to the shape that the module takes, if that is another."""


class Model:
    """Any `torch.nn.Module`, one device at a time on each thread: on a CPU, `vmap` is three times slower.

    A row of weights holds the parameters that are trained and shared. A whole model has a row of buffers after them,
    which holds all else of which each device has its own: shared buffers, private buffers and private parameters.
    """

    def __init__(self, module: nn.Module, options: Options) -> None:
        self._module, self.options, self._pulse, self._copies = module, options, options.pulse, threading.local()
        self._plain = all(type(layer) in NEVER_RANDOM for layer in module.modules())
        trained = {name: each for name, each in module.named_parameters() if each.requires_grad}
        self._parameters = {name: each for name, each in trained.items() if name not in options.private}
        self._private = {name: each for name, each in trained.items() if name in options.private}
        constant = constant_buffers(module).keys() - options.changing
        buffers = {name: each for name, each in module.named_buffers() if name not in constant}
        shared = {name: each for name, each in buffers.items() if name not in options.private}
        self._buffers = shared | buffers | self._private
        self.shared_buffers = sum(each.numel() for each in shared.values())
        """How many values at the start of a row of buffers are sent and merged."""
        self.private_weights = sum(each.numel() for each in self._private.values())
        """How many at its end are trained."""
        self._sizes = [parameter.numel() for parameter in self._parameters.values()]
        self.initial = torch.cat([each.detach().reshape(-1) for each in self._parameters.values()])
        self.initial_buffers = self._row(module, self._buffers)
        convolutions = any(each.ndim > 2 for each in module.parameters())
        large = convolutions or sum(each.numel() for each in module.parameters()) >= THREADED_PARAMETERS
        self.is_large = bool(large and type(self) is Model and not self.initial.is_cuda)
        self.threads = options.threads if self.is_large else None
        """Those on which devices train side by side, unless that would gain nothing."""
        self.gradients_taken = self.samples_scored = 0
        """For the progress bar alone."""

    def parts(self) -> list[tuple[int, slice]]:
        """Runs of coordinates, each REPRESENTATION (convolutions, embeddings) or DECISION (dense layers)."""
        owners = (self._module.get_submodule(name.rpartition(".")[0]) for name in self._parameters)
        kinds = [DECISION if isinstance(owner, nn.Linear) else REPRESENTATION for owner in owners]
        runs, start = [], 0
        for kind, members in itertools.groupby(zip(kinds, self._sizes, strict=True), key=lambda pair: pair[0]):
            stop = start + sum(size for _, size in members)
            runs.append((kind, slice(start, stop)))
            start = stop
        return runs

    def kernels(self) -> list[tuple[slice, int]]:
        """The coordinates of each convolution's weights, and how many in a row make one kernel."""
        stops = itertools.accumulate(self._sizes)
        return [
            (slice(stop - each.numel(), stop), math.prod(each.shape[2:]))
            for each, stop in zip(self._parameters.values(), stops, strict=True)
            if each.ndim > 2
        ]

    def tensor_scales(self, weights: Tensor) -> Tensor:
        """For each coordinate, the root mean square of its tensor in these rows of weights.

        A tensor of zeros, such as a bias, takes the median over the matrices and kernels.
        """
        pieces = weights.split(self._sizes, dim=1)
        scales = torch.stack([torch.linalg.vector_norm(piece) / math.sqrt(piece.numel() or 1) for piece in pieces])
        matrices = scales[scales.new_tensor([each.ndim > 1 for each in self._parameters.values()]) * scales > 0]
        scales[scales == 0] = matrices.median() if len(matrices) else 1
        return scales.repeat_interleave(torch.tensor(self._sizes, device=scales.device))

    def named(self, rows: Tensor) -> dict[str, Tensor]:
        """A whole model, or several, under the module's names and in its shapes. Floats are views."""
        return _shaped(rows, self._parameters | self._buffers)

    def untrained(self) -> dict[str, Tensor]:
        """What the module's state_dict holds beyond a whole model."""
        whole = self._parameters | self._buffers
        return {name: values for name, values in self._module.state_dict().items() if name not in whole}

    def frozen(self) -> dict[str, Tensor]:
        """The part of that which all devices share. The rest is second names of tensors that are tied."""
        untrained = self.untrained()
        tensors = itertools.chain(self._module.named_parameters(), self._module.named_buffers())
        return {name: untrained[name] for name, _ in tensors if name in untrained}

    def transient(self) -> set[str]:
        """The buffers of a whole model that the module's state_dict leaves out."""
        return self._buffers.keys() - self._module.state_dict().keys()

    def gradients(self, weights: Tensor, buffers: Tensor, batches: Batches) -> Tensor:
        """Of the mean loss, for each row of `weights` on its batch. `buffers` is updated.

        Those of the private parameters follow those of the weights.
        """
        return self.derivatives(weights, buffers, batches, None)[0]

    def derivatives(self, weights: Tensor, buffers: Tensor, batches: Batches, along: Tensor | None) -> list[Tensor]:
        """The gradients by autograd and, given directions to go `along`, each Hessian times its direction."""
        results = [weights.new_empty(len(weights), weights.shape[1] + self.private_weights)]
        results += [] if along is None else [torch.empty_like(weights)]

        def derive(index: int) -> None:
            module, parameters = self._loaded(weights[index], buffers[index], training=True)
            inputs = self.training_inputs(batches, index)
            attention = contextlib.nullcontext() if along is None or self._plain else _unfused_attention()
            with attention, self._drawing("dropout", *batches.steps[index]), self._precision():
                outputs = module(inputs)
            loss = self._mean_loss(outputs, batches.labels[batches.samples[index]])
            found = [torch.autograd.grad(loss, parameters, create_graph=along is not None, materialize_grads=True)]
            if along is not None:
                shared, directions = slice(len(self._parameters)), _pieces(along[index], self._parameters.values())
                found.append(
                    torch.autograd.grad(found[0][shared], parameters[shared], directions, materialize_grads=True)
                )
            for result, pieces in zip(results, found, strict=True):
                torch._foreach_copy_(_pieces(result[index], pieces), [piece.detach().to_dense() for piece in pieces])
            if self._buffers:
                buffers[index] = self._row(module, self._buffers)
            if batches.losses is not None:
                batches.losses.append(loss.detach())
            self.gradients_taken += 1

        # A lone row may already be on one of the threads, which must not wait for another.
        self.each(derive, range(len(weights))) if len(weights) > 1 else derive(0)
        return results

    def separate_module(self) -> nn.Module:
        """A copy for one device to keep. It shares the frozen parameters, and computes in the run's precision."""
        self.check_frozen()
        module = self._deep_copy().train()
        if self.options.bfloat16:
            module.forward = functools.partial(_in_bfloat16, module)
        return module

    def check_frozen(self) -> None:
        """All devices have the same frozen tensors, so a change to one would reach the others without a message."""
        for name, (tensor, version, total) in self._frozen_at_first.items():
            if tensor.requires_grad or (tensor._version != version and not torch.isclose(_total(tensor), total)):
                raise ValueError(
                    f"{name} is frozen and held once for all devices, so no device may train or change it. Leave it "
                    "unfrozen in learning.model."
                )
            self._frozen_at_first[name] = tensor, tensor._version, total

    @functools.cached_property
    def _frozen_at_first(self) -> dict[str, tuple[Tensor, int, Tensor]]:
        parameters = self._module.named_parameters()
        return {name: (each, each._version, _total(each)) for name, each in parameters if not each.requires_grad}

    def row_of(self, module: nn.Module) -> Tensor:
        """The whole model that a copy of the module holds."""
        row = self._row(module, self._parameters | self._buffers)
        if len(row) != len(self.initial) + len(self.initial_buffers):
            raise ValueError("A layer of self.model has changed its size, but all devices must keep one architecture.")
        return row

    @torch.no_grad()
    def load(self, module: nn.Module, row: Tensor) -> None:
        for name, values in self.named(row).items():
            _tensor(module, name).copy_(values)

    def each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return self.threads.map(work, items) if self.threads else list(map(work, items))

    def scorer(self, images: Any, labels: Tensor) -> Callable[[Tensor], tuple[Tensor, Tensor]]:
        """A function from whole models to how many samples each gets right, and its summed loss."""

        def totals(row: Tensor) -> Tensor:
            logits = self.predict(row, images)
            batches = zip(logits.split(SCORED_AT_ONCE), labels.split(SCORED_AT_ONCE), strict=True)
            loss = sum(functional.cross_entropy(*batch, reduction="sum").double() for batch in batches)
            return torch.stack([(logits.argmax(1) == labels).sum().double(), torch.as_tensor(loss)])

        def score(models: Tensor) -> tuple[Tensor, Tensor]:
            right, loss = torch.stack(self.each(totals, models)).T
            return right, loss

        return score

    def outputs(self, models: Tensor, images: Any, samples: Tensor) -> Tensor:
        """Of each whole model on its own row of sample numbers, by (model, sample, output)."""
        return torch.stack(self.each(lambda row: self.predict(models[row], images, samples[row]), range(len(models))))

    def predict(self, row: Tensor, images: Samples, samples: Tensor | None = None) -> Tensor:
        """A whole model's row of outputs for each of these samples, by default all."""
        samples = torch.arange(len(images), device=row.device) if samples is None else samples
        with torch.no_grad():
            return self._predicted(row, (self._taken(images, each) for each in samples.split(SCORED_AT_ONCE)))

    def forward_operations(self, shape: tuple[int, ...]) -> int:
        """For one sample, in matrix products, convolutions and attention. A multiplication and an addition are two."""
        from torch.utils.flop_counter import FlopCounterMode

        # Without gradients and with MKL-DNN, torch has fused kernels that the counter does not see into.
        unfused = torch.backends.mkldnn.flags(enabled=False, allow_tf32=None)
        with FlopCounterMode(display=False) as counter, torch.enable_grad(), unfused:
            self._predicted(torch.cat([self.initial, self.initial_buffers]), [self.initial.new_zeros(2, *shape)])
        return int(counter.get_total_flops()) // 2

    def _predicted(self, row: Tensor, batches: Iterable[Tensor]) -> Tensor:
        module, _ = self._loaded(row[: len(self.initial)], row[len(self.initial) :], training=False)
        outputs, drawing = [], self._drawing("scoring")
        for batch in batches:
            with drawing:
                outputs.append(module(self._arranged(self._inputs(batch))).reshape(len(batch), -1))
            self.samples_scored += len(batch)
            self._pulse()
        return torch.cat(outputs)

    def _taken(self, images: Samples, samples: Tensor, *step: int) -> Tensor:
        if isinstance(images, Tensor):
            return images.index_select(0, samples)
        return images.read(samples, seeds.derive(self.options.seed, "transforms", *step) if step else 0)

    def _arranged(self, inputs: Tensor) -> Tensor:
        return self.options.arrange(inputs) if self.options.arrange else inputs

    def _inputs(self, images: Tensor) -> Tensor:
        if self.options.integers:
            return images.long()
        # The division also copies, so a module that changes its input in place spoils no data.
        return images.to(self.initial.dtype) / unit(images)

    def training_inputs(self, batches: Batches, index: int) -> Tensor:
        inputs = self._taken(batches.images, batches.samples[index], *batches.steps[index])
        inputs = inputs if inputs.dtype == self.initial.dtype else self._inputs(inputs)
        if self.options.augment:
            seed = seeds.derive(self.options.seed, "augmentation", *batches.steps[index])
            inputs = augmented(inputs, torch.Generator(inputs.device).manual_seed(seed))
        return self._arranged(inputs)

    def _mean_loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        outputs = outputs.to(self.initial.dtype)
        return self.options.loss(outputs.view(len(labels), -1) if outputs.ndim == 1 else outputs, labels)

    def _precision(self) -> contextlib.AbstractContextManager[object]:
        if not self.options.bfloat16:
            return contextlib.nullcontext()
        return torch.autocast(self.initial.device.type, torch.bfloat16)

    def _drawing(self, purpose: str, *step: int) -> contextlib.AbstractContextManager[object]:
        if self._plain:
            return contextlib.nullcontext()
        return OwnGenerator(seeds.derive(self.options.seed, purpose, *step), self.initial.device)

    def _row(self, module: nn.Module, names: Iterable[str]) -> Tensor:
        current = (_tensor(module, name).detach().reshape(-1).to(self.initial) for name in names)
        return torch.cat([self.initial[:0], *current])

    def _deep_copy(self) -> nn.Module:
        frozen = {id(each): each for each in self._module.parameters() if not each.requires_grad}
        return copy.deepcopy(self._module, frozen)

    def _copy(self, training: bool) -> tuple[nn.Module, list[Tensor]]:
        """This thread's own module, and its trained parameters. All copies share the frozen ones."""
        copies = vars(self._copies).setdefault("by_mode", {})
        if training not in copies:
            module = self._deep_copy().train(training)
            copies[training] = module, [module.get_parameter(name) for name in self._parameters | self._private]
        found: tuple[nn.Module, list[Tensor]] = copies[training]
        return found

    @torch.no_grad()
    def _loaded(self, weights: Tensor, buffers: Tensor, training: bool) -> tuple[nn.Module, list[Tensor]]:
        self._pulse()
        module, parameters = self._copy(training)
        torch._foreach_copy_(parameters[: len(self._parameters)], _pieces(weights, self._parameters.values()))
        for name, values in _shaped(buffers, self._buffers).items():
            _tensor(module, name).copy_(values)
        return module, parameters


@contextlib.contextmanager
def _unfused_attention() -> Iterator[None]:
    """The fused kernels have no second derivative. The choice holds for the whole process, so threads take turns."""
    with _ATTENTION_KERNEL, sdpa_kernel(SDPBackend.MATH):
        yield


def _in_bfloat16(module: nn.Module, inputs: Tensor) -> Tensor:
    with torch.autocast(inputs.device.type, torch.bfloat16):
        outputs: Tensor = type(module).forward(module, inputs)
    return outputs.float()


def _total(tensor: Tensor) -> Tensor:
    return tensor.detach().abs().sum(dtype=torch.float64)


def _tensor(module: nn.Module, name: str) -> Any:
    """A parameter or a buffer."""
    return functools.reduce(getattr, name.split("."), module)


def _pieces(row: Tensor, tensors: Collection[Tensor]) -> list[Tensor]:
    return list(map(Tensor.view_as, row.split_with_sizes([each.numel() for each in tensors]), tensors))


def _shaped(rows: Tensor, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    pieces = rows.split([each.numel() for each in tensors.values()], dim=-1) if tensors else ()
    named = {}
    for (name, like), piece in zip(tensors.items(), pieces, strict=True):
        shaped = piece.view((*rows.shape[:-1], *like.shape))
        named[name] = shaped if like.is_floating_point() else shaped.round().to(like.dtype)
    return named
