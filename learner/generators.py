"""The global random generators of torch, numpy and Python, from which users' code may draw."""

import contextlib
import random
import threading
from collections.abc import Iterator

import numpy as np
import torch

GLOBAL_GENERATORS = threading.RLock()


@contextlib.contextmanager
def global_generators(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Within it they start from `seed`. Threads take turns, and each leaves the generators as it found them."""
    gpus = [device.index or 0] if device and device.type == "cuda" else []
    generators = [torch.default_generator, *(torch.cuda.default_generators[index] for index in gpus)]
    with GLOBAL_GENERATORS:
        before = [each.get_state() for each in generators], np.random.get_state(), random.getstate()
        try:
            for each in generators:
                each.manual_seed(seed)
            np.random.seed(seed % 2**32)
            random.seed(seed)
            yield
        finally:
            for each, state in zip(generators, before[0], strict=True):
                each.set_state(state)
            np.random.set_state(before[1])
            random.setstate(before[2])
