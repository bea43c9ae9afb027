"""What an algorithm declares that it sends. It can be read without torch."""

from typing import Literal

from pydantic import Field

from bridge.contract.plan import MAX_EXCHANGES, MAX_PEERS
from bridge.support.settings import Table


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

    @property
    def synchronous(self) -> bool:
        """Whether its messages can only be sent in `rounds` mode."""
        return self.in_step or self.exchanges > 1 or self.pattern in ("pairs", "peers", "server")

    def shapes(self) -> list[tuple[int, int]]:
        """The vectors and scalars of each kind of message. All exchanges of gossip have one kind."""
        return [(self.vectors, 0), (1, self.scalars)] if self.served else [(self.vectors, self.scalars)]
