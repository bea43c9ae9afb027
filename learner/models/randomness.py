"""Random draws inside a module, such as dropout's, from a generator of its own.

`torch.nn` layers take no generator. They draw from the global one, which all threads of a process share.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from learner.generators import GLOBAL_GENERATORS


class OwnGenerator(TorchDispatchMode):
    """Within it, this thread's operations draw from a generator that starts at `seed`."""

    def __init__(self, seed: int, device: torch.device | str = "cpu") -> None:
        super().__init__()
        self._generator = torch.Generator(device).manual_seed(seed)

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Otherwise the first operation imports torch's compiler, which takes seconds.
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.Tag.nondeterministic_seeded not in func.tags or kwargs.get("generator") is not None:
            return func(*args, **kwargs)
        if any(isinstance(each, torch.Generator) for each in args):
            return func(*args, **kwargs)
        if overload := _with_generator(func):
            return overload(*args, **kwargs | {"generator": self._generator})
        # A few fused operations take no generator, so the global one is lent our state for the moment.
        device = self._generator.device
        shared = torch.cuda.default_generators[device.index or 0] if device.type == "cuda" else torch.default_generator
        with GLOBAL_GENERATORS:
            before = shared.get_state()
            shared.set_state(self._generator.get_state())
            try:
                return func(*args, **kwargs)
            finally:
                self._generator.set_state(shared.get_state())
                shared.set_state(before)


def initialised(make: Callable[[], torch.nn.Module], seed: int) -> torch.nn.Module:
    """A user's module with first weights from `seed`, unless it calls `torch.manual_seed` to choose its own."""
    with GLOBAL_GENERATORS, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        with OwnGenerator(seed):
            module = make()
        if torch.initial_seed() == seed:
            return module
        torch.default_generator.manual_seed(seed)
        return make()


@functools.cache
def _with_generator(operation: Any) -> Any:
    """The form of an operation that takes the same arguments and a generator, if there is one."""
    wanted = {(each.name, str(each.type)) for each in operation._schema.arguments}
    wanted.add(("generator", "Optional[Generator]"))
    forms = (getattr(operation.overloadpacket, name) for name in operation.overloadpacket.overloads())
    return next((form for form in forms if {(a.name, str(a.type)) for a in form._schema.arguments} == wanted), None)
