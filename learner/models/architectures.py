"""The built-in models. Each is made from the shape of a sample and the number of classes."""

import functools
import math
from collections import OrderedDict

import torch
from torch import Tensor, nn

from learner.parameter_counts import (
    RESNETS,
    SMALL_CNN,
    Shape,
    cnn_features,
    gn_lenet_features,
    lenet5_geometry,
    small_cnn_features,
)

# Batch norm's statistics differ between devices with non-IID data, so the models have group norm (Hsieh et al. 2020).
GROUPS = 2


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
    for layer in module[:-1]:
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    return _channels_last(module)


def cnn(shape: Shape, classes: int) -> nn.Module:
    """The CIFAR model of FedDyn and FedDC."""
    module = nn.Sequential(
        *(nn.Conv2d(shape[0], 64, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(64, 64, 5), nn.MaxPool2d(2), nn.ReLU(), nn.Flatten()),
        *(nn.Linear(cnn_features(shape), 384), nn.ReLU(), nn.Linear(384, 192), nn.ReLU(), nn.Linear(192, classes)),
    )
    return _channels_last(module)


def small_cnn(shape: Shape, classes: int) -> nn.Module:
    """Its first layer has a stride, and pooling comes before the norm, so that few values are worked on."""
    (first, second, third), convolution = SMALL_CNN, functools.partial(nn.Conv2d, padding=1, bias=False)
    body = _named(
        conv1=convolution(shape[0], first, 4, 2), pool1=nn.MaxPool2d(2), norm1=_norm(first), relu1=nn.ReLU(True),
        conv2=convolution(first, second, 3), pool2=nn.MaxPool2d(2), norm2=_norm(second), relu2=nn.ReLU(True),
        conv3=convolution(second, third, 3), norm3=_norm(third), relu3=nn.ReLU(True),
    )  # fmt: skip
    return _classifier(body, small_cnn_features(shape), classes)


def gn_lenet(shape: Shape, classes: int) -> nn.Module:
    """Hsieh, Phanishayee, Mutlu and Gibbons 2020."""
    body = _named(
        conv1=nn.Conv2d(shape[0], 32, 5, padding=2), pool1=nn.MaxPool2d(3, 2), norm1=_norm(32), relu1=nn.ReLU(),
        conv2=nn.Conv2d(32, 32, 5, padding=2), norm2=_norm(32), pool2=nn.MaxPool2d(3, 2), relu2=nn.ReLU(),
        conv3=nn.Conv2d(32, 64, 5, padding=2), norm3=_norm(64), pool3=nn.MaxPool2d(3, 2), relu3=nn.ReLU(),
    )  # fmt: skip
    return _classifier(body, gn_lenet_features(shape), classes)


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.conv1, self.norm1 = _convolution(inputs, outputs, 3, stride), _fine_norm(outputs)
        self.conv2, self.norm2 = _convolution(outputs, outputs, 3), _fine_norm(outputs)
        self.shortcut = (
            _named(conv=_convolution(inputs, outputs, 1, stride), norm=_fine_norm(outputs))
            if stride > 1
            else nn.Identity()
        )

    def forward(self, inputs: Tensor) -> Tensor:
        residual: Tensor = self.norm2(self.conv2(self.norm1(self.conv1(inputs)).relu_()))
        return residual.add_(self.shortcut(inputs)).relu_()


def resnet(name: str, shape: Shape, classes: int) -> nn.Module:
    """He, Zhang, Ren and Sun 2016, in the form for small images: the first convolution is 3 by 3, without pooling."""
    widths, depth = RESNETS[name]
    body = _named(conv=_convolution(shape[0], widths[0], 3), norm=_fine_norm(widths[0]), relu=nn.ReLU())
    for stage, (before, width) in enumerate(zip([widths[0], *widths], widths, strict=False), 1):
        blocks = (BasicBlock(width if block else before, width) for block in range(depth))
        body.add_module(f"stage{stage}", nn.Sequential(*blocks))
    body.add_module("pool", nn.AdaptiveAvgPool2d(1))
    return _classifier(body, widths[-1], classes)


resnet8, resnet20, resnet18 = (functools.partial(resnet, f"resnet{depth}") for depth in (8, 20, 18))


def _convolution(inputs: int, outputs: int, side: int, stride: int = 1) -> nn.Module:
    """A norm follows, so larger first weights than PyTorch's would only slow its learning."""
    return nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False)


def _norm(channels: int) -> nn.Module:
    return nn.GroupNorm(GROUPS, channels)


def _fine_norm(channels: int) -> nn.Module:
    """Wu and He's 32 groups, or pairs of channels. With two groups a ResNet stays at chance for far longer."""
    return nn.GroupNorm(min(32, channels // 2), channels)


def _named(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


def _classifier(body: nn.Module, features: int, classes: int) -> nn.Module:
    return _channels_last(_named(body=body, flatten=nn.Flatten(), head=nn.Linear(features, classes)))


def _channels_last(module: nn.Module) -> nn.Module:
    """Convolution and pooling are faster with the channels side by side in memory."""
    return module.to(memory_format=torch.channels_last)
