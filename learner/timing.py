"""How long this machine takes for a scenario's model, from a few steps on made-up samples."""

import functools
import time
from collections.abc import Callable

import torch
from torch.nn import functional

from bridge.support import plugins
from learner.models.building import build
from learner.models.model import Batches, Options
from learner.parameter_counts import Shape
from learner.planning import sample_form
from learner.settings import LearnerSettings

# A larger batch is taken to cost more in proportion, unless it is quick to time whole.
SMALL_BATCH, QUICK = 8, 0.02


def seconds(settings: LearnerSettings) -> tuple[float, float, bool]:
    """Of one core: for a gradient, and for scoring a sample. Then whether devices train side by side."""
    learning, threads = settings.learning, torch.get_num_threads()
    backend = "cuda" if learning.backend != "cpu" and torch.cuda.is_available() else "cpu"
    options = settings.data.augment, learning.precision == "bfloat16"
    torch.set_num_threads(1)
    try:
        with plugins.blaming(learning.model), torch.enable_grad():
            return _timed(learning.model, *sample_form(settings), learning.batch_size, backend, *options)
    finally:
        torch.set_num_threads(threads)


@functools.lru_cache(64)
def _timed(
    name: str, shape: Shape, classes: int, integers: bool, batch: int, backend: str, augment: bool, bfloat16: bool
) -> tuple[float, float, bool]:
    options = Options(0, functional.cross_entropy, augment, integers, bfloat16)
    model = build(name, shape, classes, options, backend)
    images = torch.ones(batch, *shape, dtype=torch.int64 if model.options.integers else torch.uint8, device=backend)
    labels, devices = images.new_zeros(batch, dtype=torch.int64), 1 if model.is_large else 8
    weights, buffers = (each.repeat(devices, 1) for each in (model.initial, model.initial_buffers))

    def gradient(size: int) -> float:
        batches = Batches(images, labels, labels[:size].repeat(devices, 1), [(0, 0, 0, 0)] * devices)
        return _least(lambda: model.gradients(weights, buffers, batches)) / devices * batch / size

    size = min(batch, SMALL_BATCH)
    if (step := gradient(size)) * size / batch < QUICK:
        step = gradient(size := batch)
    whole, samples = torch.cat([weights, buffers], dim=1), labels[:size].repeat(devices, 1)
    return step, _least(lambda: model.outputs(whole, images, samples)) / devices / size, model.is_large


def _least(work: Callable[[], torch.Tensor]) -> float:
    """The first call also prepares kernels. Reading a result makes a GPU finish."""
    times = []
    for _ in range(3):
        started = time.perf_counter()
        work().flatten()[0].item()
        times.append(time.perf_counter() - started)
    return min(times)
