"""What the learner asks of the network."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from bridge.support.settings import Table

MAX_DEVICES = 2_000
MAX_ROUNDS = 100_000
MAX_MESSAGE_BYTES = 2**26
MAX_EXCHANGES = MAX_PEERS = 100
HEADER_BYTES = 16
# A message's number is its round times this, plus its place in the round.
MESSAGES_PER_ROUND = 1_000_000
LOWEST_POWER, HIGHEST_POWER = -200, 100

Power = Annotated[float, Field(ge=LOWEST_POWER, le=HIGHEST_POWER)]
Pattern = Literal["broadcast", "pairs", "peers", "none", "down", "up", "closed-loop"]
DOWN, UP = 0, 1
"""The numbers of the two exchanges with a server."""


class Exchange(Table):
    """What each device sends at one point of its cycle."""

    pattern: Pattern = "broadcast"
    """Who gets the message: all in range (broadcast), a partner from a random matching (pairs), some random neighbours
    (peers), nobody (none), the devices that the server selected (down), or the server (up).
    In a closed loop the learner decides each message as it goes, and `bytes` is only the size of a model.
    """
    bytes: int = Field(ge=HEADER_BYTES, le=MAX_MESSAGE_BYTES)
    train: bool = True
    peers: int = Field(1, ge=1, le=MAX_PEERS)
    in_step: bool = False
    """Whether all devices must tick together, whatever the schedule's mode."""

    @property
    def unicast(self) -> bool:
        return self.pattern in ("pairs", "peers")

    @property
    def copies(self) -> int:
        """The most messages that a device sends."""
        return {"peers": self.peers, "none": 0}.get(self.pattern, 1)


class Plan(Table):
    """The rounds wanted, and the exchanges of one cycle. It holds nothing that depends on weight values."""

    first_round: int = Field(1, ge=1, le=MAX_ROUNDS + 1)
    rounds: int = Field(ge=1, le=MAX_ROUNDS)
    exchanges: list[Exchange] = Field(min_length=1, max_length=MAX_EXCHANGES)
    untrained: list[int] = Field([], max_length=MAX_DEVICES)
    """The devices whose batteries pay for no training, since they do none."""
    divisible: bool = False
    """Whether the method could send its messages in segments. It decides only what advice is given."""
    steers: bool = False
    """Whether the protocol's code steers devices. It decides only which settings apply."""

    @model_validator(mode="after")
    def _alike(self) -> Self:
        first, *later = self.exchanges
        if {"down", "up"} & {each.pattern for each in self.exchanges}:
            if [(each.pattern, each.train) for each in self.exchanges] != [("down", False), ("up", True)]:
                raise ValueError("A cycle with a server is down and then up, with training between them.")
        elif self.closed_loop and later:
            raise ValueError("A closed loop has one exchange.")
        elif not first.train or any(each != first.model_copy(update={"train": False}) for each in later):
            raise ValueError("A cycle's exchanges must be alike, and training comes before the first alone.")
        return self

    @property
    def served(self) -> bool:
        """Whether there is a server."""
        return self.exchanges[0].pattern == "down"

    @property
    def closed_loop(self) -> bool:
        return self.exchanges[0].pattern == "closed-loop"

    @property
    def in_step(self) -> bool:
        return len(self.exchanges) > 1 or self.exchanges[0].unicast or self.exchanges[0].in_step


def describe(exchanges: list[Exchange]) -> str:
    first = exchanges[0]
    if first.pattern == "none":
        return "no messages" + ", synchronous" * first.in_step
    if first.pattern == "closed-loop":
        return "the messages that a protocol decides"
    if first.pattern == "down":
        return f"messages of {first.bytes:,} bytes from a server and of {exchanges[UP].bytes:,} to it"
    whom = {"broadcast": "by broadcast", "pairs": "between pairs", "peers": f"to {first.peers} peers"}[first.pattern]
    times = f" {len(exchanges)} times a cycle" if len(exchanges) > 1 else ""
    return f"messages of {first.bytes:,} bytes {whom}{times}{', synchronous' * first.in_step}"
