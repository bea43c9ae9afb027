"""Protocols: what one device does, in handlers. Unlike an algorithm, a protocol decides its traffic as it goes."""

from typing import Any

from bridge.support import plugins
from bridge.support.errors import InputError
from learner.protocols.base import Protocol
from learner.registry import ALGORITHMS, PROTOCOLS
from learner.settings import LearnerSettings


def find(name: str) -> type[Protocol] | None:
    """None for anything that is not a protocol."""
    kind = None if name in ALGORITHMS else PROTOCOLS[name].load() if name in PROTOCOLS else plugins.load(name)
    if not (isinstance(kind, type) and issubclass(kind, Protocol)):
        return None
    if kind.__init__ is not Protocol.__init__:
        raise InputError(f"{name} has an __init__, which a protocol may not have. Fill self.memory in on_start.")
    handlers = [each for each in vars(Protocol) if each.startswith("on_")]
    if unknown := [each for each in dir(kind) if each.startswith("on_") and each not in handlers]:
        raise InputError(
            f"{name} has {unknown[0]}, which would never be called. The handlers are {', '.join(handlers)}."
        )
    return kind


def instance(kind: type[Protocol], device: Any, options: Any) -> Protocol:
    """A device's own. Its class refuses new attributes, and its constructor is not called."""
    protocol = object.__new__(kind)
    vars(protocol).update(_device=device, options=options)
    return protocol


def options_of(kind: type[Protocol], settings: LearnerSettings) -> Any:
    if (name := settings.learning.algorithm) in PROTOCOLS:
        return getattr(settings, name.replace("-", "_"), None)
    return kind.Settings(**settings.plugin)
