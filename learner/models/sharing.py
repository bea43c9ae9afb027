"""Which of a module's tensors `learning.shared` lets leave their device."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from torch import nn

from bridge.support.errors import InputError
from bridge.support.input_file import some


def private_names(module: nn.Module, patterns: Sequence[str]) -> frozenset[str]:
    """Those of the parameters and buffers that no pattern matches. A layer's name matches all that is in it."""
    if not patterns:
        return frozenset()
    # A tensor that is tied has several names, and any of them shares it.
    tensors = dict([*module.named_parameters(remove_duplicate=False), *module.named_buffers(remove_duplicate=False)])
    trained = [name for name, each in tensors.items() if each.requires_grad]
    shared: set[int] = set()
    for pattern in patterns:
        found = [each for name, each in tensors.items() if any(fnmatchcase(name, pattern + end) for end in ("", ".*"))]
        if not found:
            raise InputError(f"learning.shared: {pattern!r} matches nothing. The model trains {some(trained, 12)}.")
        shared.update(map(id, found))
    if not any(id(tensors[name]) in shared for name in trained):
        raise InputError(
            f"learning.shared matches no parameter that is trained, and frozen ones are never sent. The model trains "
            f"{some(trained, 12)}."
        )
    return frozenset(name for name, each in tensors.items() if id(each) not in shared)
