"""What models.pt holds, and the weights that a run takes from such a file or from a state_dict."""

from collections.abc import Callable, Mapping
from pathlib import Path

import torch
from torch import Tensor

from bridge.support.errors import InputError
from bridge.support.input_file import some
from learner.models.model import Model


def to_save(model: Model, rows: Tensor) -> dict[str, Tensor]:
    """The module's tensors by name, each with the device as its first index."""
    named = {name: values.clone() for name, values in model.named(rows).items()}
    for name, values in model.frozen().items():
        # With a stride of 0, it is stored once.
        own = values.cpu().clone()
        named[name] = own.as_strided((len(rows), *own.shape), (0, *own.stride()))
    return named


def saved_models(file: Path, model: Model, reseeded: Callable[[], Model]) -> Tensor:
    """A whole model for each that the file holds. Parameters that are not trained go straight into `model`.

    The file may lack those only if they are not random, that is, if they are the same in the `reseeded` model.
    """
    where = f"learning.weights: {file.name}"
    try:
        saved = torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:  # torch, pickle and zipfile have many ways to say that a file is not theirs
        raise InputError(
            f"{where} is not a file of tensors. Write it with torch.save(module.state_dict(), ...)."
        ) from error
    if not (isinstance(saved, Mapping) and all(isinstance(each, Tensor) for each in saved.values())):
        raise InputError(f"{where} must hold a state_dict and nothing else, or be a run's models.pt.")
    wanted, others = model.named(torch.cat([model.initial, model.initial_buffers])), model.untrained()
    transient = model.transient()
    missing = [name for name in wanted if name not in saved and name not in transient]
    if not missing and (absent := [name for name in model.frozen() if name not in saved]):
        again = reseeded().frozen()
        missing = [name for name in absent if not torch.equal(others[name], again[name])]
    if missing:
        raise InputError(
            f"{where} lacks {some(missing)}, which learning.model has. It holds {some([*map(str, saved)])}."
        )
    if unknown := [str(name) for name in saved if name not in wanted and name not in others]:
        raise InputError(f"{where} holds {some(unknown)}, which learning.model does not have.")
    name, like = next(iter(wanted.items()))
    devices = saved[name].shape[: saved[name].ndim > like.ndim]
    for name, values in saved.items():
        if name in others and devices and values.shape == (*devices, *others[name].shape):
            # A run that trained this tensor may have left each device with another.
            if values.stride(0) and not torch.equal(values, values[0].expand_as(values)):
                raise InputError(
                    f"{where} has another {name} for each device, but learning.model freezes it, so all share one."
                )
            others[name].copy_(values[0])
        elif values.shape != (shape := (*devices, *wanted[name].shape) if name in wanted else others[name].shape):
            raise InputError(
                f"{where} has {name} in the shape {tuple(values.shape)}, and this run needs {tuple(shape)}."
            )
        elif name not in wanted:
            others[name].copy_(values)
    tensors = (saved.get(name, first.expand((*devices, *first.shape))) for name, first in wanted.items())
    return torch.cat([each.to(model.initial).reshape(devices.numel(), -1) for each in tensors], dim=1).detach()
