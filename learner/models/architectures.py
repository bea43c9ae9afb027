"""The built-in models. Each is made from the shape of a sample and the number of classes."""

import math

import torch
from torch import nn

from learner.parameter_counts import Shape, cnn_features, lenet5_geometry


def logistic(shape: Shape, classes: int) -> nn.Module:
    return nn.Sequential(nn.Flatten(), nn.Linear(math.prod(shape), classes))


def mlp(shape: Shape, classes: int, width: int = 200) -> nn.Module:
    hidden = nn.Linear(math.prod(shape), width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
    return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(width, classes))


def mlp_100(shape: Shape, classes: int) -> nn.Module:
    return mlp(shape, classes, 100)


def lenet5(shape: Shape, classes: int) -> nn.Module:
    padding, features = lenet5_geometry(shape)
    # Pooling before the ReLU gives the same result from a quarter of the values.
    module = nn.Sequential(
        *(nn.Conv2d(shape[0], 6, 5, padding=padding), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(6, 16, 5), nn.MaxPool2d(2), nn.ReLU(), nn.Flatten()),
        *(nn.Linear(features, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, classes)),
    )
    # Convolution and pooling are faster with the channels side by side in memory.
    return module.to(memory_format=torch.channels_last)


def cnn(shape: Shape, classes: int) -> nn.Module:
    """The CIFAR model of FedDyn and FedDC."""
    module = nn.Sequential(
        *(nn.Conv2d(shape[0], 64, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(64, 64, 5), nn.MaxPool2d(2), nn.ReLU(), nn.Flatten()),
        *(nn.Linear(cnn_features(shape), 384), nn.ReLU(), nn.Linear(384, 192), nn.ReLU(), nn.Linear(192, classes)),
    )
    return module.to(memory_format=torch.channels_last)
