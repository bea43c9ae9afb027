"""What the learner puts on the air and holds in memory. Only plug-ins need torch for it."""

import importlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from bridge.errors import InputError
from bridge.plan import HEADER_BYTES, MAX_EXCHANGES, MAX_MESSAGE_BYTES, MAX_PEERS, Exchange
from bridge.settings import Table
from learner.settings import LearnerSettings, Learning
from learner.sizes import size_of

# 8-bit values share a float32 scale in runs of this many, so that a lost frame costs only its own runs.
RUN = 128


class Traffic(Table):
    """What an algorithm sends in a cycle."""

    pattern: Literal["broadcast", "pairs", "peers", "none", "server"] = "broadcast"
    vectors: int = Field(1, ge=1, le=100)
    """Of the model's size, in one message. With a server, so many go down and one goes up."""
    scalars: int = Field(0, ge=0, le=2)
    """Further numbers, which travel in the header. A message with any is of use only whole. A server sends none."""
    exchanges: int = Field(1, ge=1, le=MAX_EXCHANGES)
    peers: int = Field(1, ge=1, le=MAX_PEERS)
    in_step: bool = False

    @property
    def served(self) -> bool:
        return self.pattern == "server"

    def shapes(self) -> list[tuple[int, int]]:
        """The vectors and scalars of each kind of message. All exchanges of gossip have one kind."""
        return [(self.vectors, 0), (1, self.scalars)] if self.served else [(self.vectors, self.scalars)]


BUILTIN: dict[str, Callable[[LearnerSettings], Traffic]] = {
    "hyperprism": lambda _: Traffic(),
    "dpsgd": lambda _: Traffic(),
    "swarm-sgd": lambda _: Traffic(pattern="pairs"),
    "mudag": lambda settings: Traffic(exchanges=settings.mudag.exchanges, in_step=True),
    "adom": lambda _: Traffic(vectors=2, in_step=True),
    "gradient-tracking": lambda _: Traffic(vectors=2),
    "quasi-global": lambda _: Traffic(),
    "push-sum": lambda settings: Traffic(pattern="peers", peers=settings.push_sum.peers, scalars=1),
    "choco-sgd": lambda _: Traffic(in_step=True),
    "epidemic": lambda settings: Traffic(pattern="peers", peers=settings.epidemic.peers),
    "local": lambda _: Traffic(pattern="none"),
    "centralized": lambda _: Traffic(pattern="none", in_step=True),
    **dict.fromkeys(("fedavg", "fedprox"), lambda _: Traffic(pattern="server", scalars=2)),
    "scaffold": lambda _: Traffic(pattern="server", vectors=2, scalars=2),
    "feddyn": lambda _: Traffic(pattern="server", scalars=2),
    **dict.fromkeys(("feddc", "fedhc"), lambda _: Traffic(pattern="server", vectors=2, scalars=2)),
}


@dataclass(frozen=True)
class Packing:
    """A message's body is a row of units, each of which is of use without the others."""

    values: int
    """How many coordinates are sent."""
    per_unit: int
    unit_bytes: int
    bytes: int

    @classmethod
    def of(cls, learning: Learning, parameters: int) -> "Packing":
        if learning.compression == "8-bit":
            return cls(parameters, RUN, 4 + RUN, 4 * math.ceil(parameters / RUN) + parameters)
        values, size = parameters, 2 if learning.compression == "float16" else 4
        if learning.compression == "top-k":
            values, size = max(1, round(learning.top_k * parameters)), 4 + (2 if parameters <= 2**16 else 4)
        return cls(values, 1, size, values * size)


def declared(settings: LearnerSettings) -> Traffic:
    if (name := settings.learning.algorithm) in BUILTIN:
        return BUILTIN[name](settings)
    traffic: Traffic = importlib.import_module("learner.algorithms").traffic_of(settings)
    return traffic


def exchanges(settings: LearnerSettings) -> list[Exchange]:
    learning, traffic, size = settings.learning, declared(settings), size_of(settings)
    if (traffic.scalars or traffic.served) and (learning.partial_merge or learning.compression == "top-k"):
        raise InputError(
            f"{learning.algorithm} needs whole messages, so it cannot run with learning.partial_merge or with "
            'learning.compression = "top-k".'
        )
    total, *others = (
        HEADER_BYTES + Packing.of(learning, vectors * size.parameters).bytes + 4 * size.buffers
        for vectors, _ in traffic.shapes()
    )
    if total > MAX_MESSAGE_BYTES:
        raise InputError(f"learning.model makes messages of {total:,} bytes, and the limit is {MAX_MESSAGE_BYTES:,}.")
    if traffic.pattern == "server":
        return [Exchange(pattern="down", bytes=total, train=False), Exchange(pattern="up", bytes=others[0])]
    first = Exchange(pattern=traffic.pattern, bytes=total, peers=traffic.peers, in_step=traffic.in_step)
    return [first, *[first.model_copy(update={"train": False})] * (traffic.exchanges - 1)]


def memory_needed(settings: LearnerSettings, devices: int) -> int:
    """Bytes: torch and the data, then 16 vectors for each one that a device sends (state, messages, working copies)."""
    traffic, size = declared(settings), size_of(settings)
    vectors = 16 if traffic.served else 16 * traffic.vectors + 4 * (traffic.exchanges - 1)
    data = 900_000_000 * (1 + settings.data.normalise)
    return data + devices * (vectors * 4 * (size.parameters + size.buffers) + 8 * settings.learning.batch_size)
