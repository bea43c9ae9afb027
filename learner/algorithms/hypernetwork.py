"""HyperPrism's hypernetworks: one for each device, each a row of one tensor.

An embedding goes through three dense layers with ReLU to a softmax over the candidate powers for each part of the
model. The power is the softmax's expected value, so it has a gradient.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bridge.support import seeds

CANDIDATES = (1, 3, 5, 7, 9, 11, 13, 15)
PARTS, EMBEDDING, WIDTH = 2, 16, 64
LAYERS = ((EMBEDDING, WIDTH), (WIDTH, WIDTH), (WIDTH, WIDTH), (WIDTH, PARTS * len(CANDIDATES)))
SIZES = [EMBEDDING, *(size for inputs, outputs in LAYERS for size in (inputs * outputs, outputs))]


def initial(seed: int, devices: int, dtype: torch.dtype = torch.float64) -> Tensor:
    """The heads' weights are 0 and their bias favours 3, so every device starts at the same power, 3.2."""
    heads = [np.zeros(SIZES[-2]), np.tile(-0.75 * np.abs(np.array(CANDIDATES) - 3), PARTS)]
    rows = torch.empty(devices, sum(SIZES), dtype=dtype)
    for device, row in enumerate(rows.numpy()):
        rng = seeds.stream(seed, "hypernetwork", device)
        hidden = [rng.uniform(-1, 1, (inputs + 1) * outputs) / inputs**0.5 for inputs, outputs in LAYERS[:-1]]
        np.concatenate([rng.standard_normal(EMBEDDING), *hidden, *heads], out=row)
    return rows


def sketch(gradients: Tensor) -> Tensor:
    """What a hypernetwork sees of a gradient: the size of each 16th of it, over the size of the whole."""
    runs = gradients.tensor_split(EMBEDDING, dim=1)
    sizes = torch.stack([torch.linalg.vector_norm(run, dim=1) for run in runs], dim=1)
    return functional.normalize(sizes, dim=1).mul_(EMBEDDING**0.5)


def powers(networks: Tensor, sketches: Tensor | float = 0.0) -> Tensor:
    """By (device, part). A gradient's sketch is added to the embedding."""
    embedding, *layers = networks.split(SIZES, dim=1)
    signal = (embedding + sketches)[:, None]
    for index, shape in enumerate(LAYERS):
        weights, bias = layers[2 * index : 2 * index + 2]
        signal = torch.baddbmm(bias[:, None], signal.relu() if index else signal, weights.unflatten(1, shape))
    return torch.softmax(signal.view(len(networks), PARTS, -1), 2) @ networks.new_tensor(CANDIDATES)


def step(networks: Tensor, sketches: Tensor | float, power_gradients: Tensor, rate: float) -> Tensor:
    """One SGD step on the embeddings and the weights, from the loss's gradient in each power."""
    leaves = networks.detach().requires_grad_()
    # Handing autograd the outer gradient instead would make it import sympy, which takes a second.
    (gradients,) = torch.autograd.grad((powers(leaves, sketches) * power_gradients.to(networks.dtype)).sum(), leaves)
    return networks - rate * gradients
