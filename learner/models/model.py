"""Models whose parameters are one row of a tensor, with a row for each device."""

import contextlib
import copy
import itertools
import math
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from bridge.support import seeds
from learner.data.augmentation import augmented
from learner.models.architectures import BasicBlock
from learner.models.randomness import OwnGenerator
from learner.models.task import Loss
from learner.threads import Threads

REPRESENTATION, DECISION = 0, 1
# Watching for random draws slows every operation, and models of these layers alone are spared it.
NEVER_RANDOM = (
    nn.Sequential, nn.Flatten, nn.Identity, nn.Linear, nn.Conv2d, nn.MaxPool2d, nn.AvgPool2d, nn.AdaptiveAvgPool2d,
    nn.ReLU, nn.GroupNorm, nn.BatchNorm2d, BasicBlock,
)  # fmt: skip
# A dense model with fewer parameters spends its time in Python, where threads only wait for each other.
THREADED_PARAMETERS = 50_000
SCORED_AT_ONCE = 250
Item = TypeVar("Item")
Result = TypeVar("Result")
Pulse = Callable[[], None]
_ATTENTION_KERNEL = threading.Lock()


@dataclass(frozen=True)
class Batches:
    """A batch for each device in hand."""

    images: Tensor
    labels: Tensor
    samples: Tensor
    """A row of sample numbers for each device."""
    steps: list[tuple[int, int, int, int]]
    """The device, cycle, exchange and step of each, which name its random draws."""


def unit(images: Tensor) -> int:
    """What a sample's values are divided by: bytes stand for 0 to 1."""
    return 255 if images.dtype == torch.uint8 else 1


def constant_buffers(module: nn.Module) -> dict[str, Tensor]:
    """Those taken for constants: not persistent, or not finite like a mask, of which mixing would make NaN."""
    saved = module.state_dict()
    return {name: each for name, each in module.named_buffers() if not (name in saved and each.isfinite().all())}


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
    """Buffers of which each device needs its own, although they are not persistent or not finite."""


class Model:
    """Any `torch.nn.Module`, one device at a time on each thread: on a CPU, `vmap` is three times slower.

    A row of weights holds the parameters that are trained. Where a whole model is meant, its buffers follow them.
    """

    def __init__(self, module: nn.Module, options: Options) -> None:
        self._module, self.options, self._pulse, self._copies = module, options, options.pulse, threading.local()
        self._plain = all(type(layer) in NEVER_RANDOM for layer in module.modules())
        self._parameters = {name: each for name, each in module.named_parameters() if each.requires_grad}
        constant = constant_buffers(module).keys() - options.changing
        self._buffers = {name: each for name, each in module.named_buffers() if name not in constant}
        self._sizes = [parameter.numel() for parameter in self._parameters.values()]
        self.initial = torch.cat([each.detach().reshape(-1) for each in self._parameters.values()])
        self.initial_buffers = self._buffer_row(module)
        large = self.kernels() or len(self.initial) >= THREADED_PARAMETERS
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
        """Of the mean loss, for each row of `weights` on its batch. `buffers` is updated."""
        return self.derivatives(weights, buffers, batches, None)[0]

    def derivatives(self, weights: Tensor, buffers: Tensor, batches: Batches, along: Tensor | None) -> list[Tensor]:
        """The gradients by autograd and, given directions to go `along`, each Hessian times its direction."""
        results = [torch.empty_like(weights) for _ in range(1 if along is None else 2)]

        def derive(index: int) -> None:
            module, parameters = self._loaded(weights[index], buffers[index], training=True)
            attention = contextlib.nullcontext() if along is None or self._plain else _unfused_attention()
            with attention, self._drawing("dropout", *batches.steps[index]), self._precision():
                outputs = module(self._training_inputs(batches, index))
            loss = self._mean_loss(outputs, batches.labels[batches.samples[index]])
            found = [torch.autograd.grad(loss, parameters, create_graph=along is not None, materialize_grads=True)]
            if along is not None:
                found.append(
                    torch.autograd.grad(found[0], parameters, self._pieces(along[index]), materialize_grads=True)
                )
            for result, pieces in zip(results, found, strict=True):
                torch._foreach_copy_(self._pieces(result[index]), [piece.detach().to_dense() for piece in pieces])
            if self._buffers:
                buffers[index] = self._buffer_row(module)
            self.gradients_taken += 1

        # A lone row may already be on one of the threads, which must not wait for another.
        self.each(derive, range(len(weights))) if len(weights) > 1 else derive(0)
        return results

    def each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return self.threads.map(work, items) if self.threads else list(map(work, items))

    def scorer(self, images: Tensor, labels: Tensor) -> Callable[[Tensor], tuple[Tensor, Tensor]]:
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

    def outputs(self, models: Tensor, images: Tensor, samples: Tensor) -> Tensor:
        """Of each whole model on its own row of sample numbers, by (model, sample, output)."""
        return torch.stack(self.each(lambda row: self.predict(models[row], images[samples[row]]), range(len(models))))

    def predict(self, row: Tensor, images: Tensor) -> Tensor:
        """A whole model's row of outputs for each sample."""
        with torch.no_grad():
            return self._predicted(row, images)

    def forward_operations(self, shape: tuple[int, ...]) -> int:
        """For one sample, in matrix products, convolutions and attention. A multiplication and an addition are two."""
        from torch.utils.flop_counter import FlopCounterMode

        # Without gradients and with MKL-DNN, torch has fused kernels that the counter does not see into.
        unfused = torch.backends.mkldnn.flags(enabled=False, allow_tf32=None)
        with FlopCounterMode(display=False) as counter, torch.enable_grad(), unfused:
            self._predicted(torch.cat([self.initial, self.initial_buffers]), self.initial.new_zeros(2, *shape))
        return int(counter.get_total_flops()) // 2

    def _predicted(self, row: Tensor, images: Tensor) -> Tensor:
        module, _ = self._loaded(row[: len(self.initial)], row[len(self.initial) :], training=False)
        outputs = []
        with self._drawing("scoring"):
            for batch in images.split(SCORED_AT_ONCE):
                outputs.append(module(self._inputs(batch)).reshape(len(batch), -1))
                self.samples_scored += len(batch)
                self._pulse()
        return torch.cat(outputs)

    def _inputs(self, images: Tensor) -> Tensor:
        if self.options.integers:
            return images.long()
        # The division also copies, so a module that changes its input in place spoils no data.
        return images.to(self.initial.dtype) / unit(images)

    def _training_inputs(self, batches: Batches, index: int) -> Tensor:
        inputs = batches.images.index_select(0, batches.samples[index])
        inputs = inputs if inputs.dtype == self.initial.dtype else self._inputs(inputs)
        if not self.options.augment:
            return inputs
        seed = seeds.derive(self.options.seed, "augmentation", *batches.steps[index])
        return augmented(inputs, torch.Generator(inputs.device).manual_seed(seed))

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

    def _pieces(self, row: Tensor) -> list[Tensor]:
        return list(map(Tensor.view_as, row.split_with_sizes(self._sizes), self._parameters.values()))

    def _buffer_row(self, module: nn.Module) -> Tensor:
        current = (module.get_buffer(name).detach().reshape(-1).to(self.initial) for name in self._buffers)
        return torch.cat([self.initial[:0], *current])

    def _copy(self, training: bool) -> tuple[nn.Module, list[Tensor]]:
        """This thread's own module, and its trained parameters. All copies share the frozen ones."""
        copies = vars(self._copies).setdefault("by_mode", {})
        if training not in copies:
            frozen = {id(each): each for each in self._module.parameters() if not each.requires_grad}
            module = copy.deepcopy(self._module, frozen).train(training)
            copies[training] = module, [module.get_parameter(name) for name in self._parameters]
        found: tuple[nn.Module, list[Tensor]] = copies[training]
        return found

    @torch.no_grad()
    def _loaded(self, weights: Tensor, buffers: Tensor, training: bool) -> tuple[nn.Module, list[Tensor]]:
        self._pulse()
        module, parameters = self._copy(training)
        torch._foreach_copy_(parameters, self._pieces(weights))
        for name, values in _shaped(buffers, self._buffers).items():
            module.get_buffer(name).copy_(values)
        return module, parameters


@contextlib.contextmanager
def _unfused_attention() -> Iterator[None]:
    """The fused kernels have no second derivative. The choice holds for the whole process, so threads take turns."""
    with _ATTENTION_KERNEL, sdpa_kernel(SDPBackend.MATH):
        yield


def _shaped(rows: Tensor, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    pieces = rows.split([each.numel() for each in tensors.values()], dim=-1) if tensors else ()
    named = {}
    for (name, like), piece in zip(tensors.items(), pieces, strict=True):
        shaped = piece.view((*rows.shape[:-1], *like.shape))
        named[name] = shaped if like.is_floating_point() else shaped.round().to(like.dtype)
    return named
