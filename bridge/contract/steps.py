"""A closed loop: the learner and the network advance together, one step at a time.

Nothing that a device learns at time t can reach the air before t plus the reaction time. So the network may run that
far beyond the learner's next event, or beyond its own first notification if that is sooner, without asking.
"""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from bridge.contract.plan import HEADER_BYTES, MAX_DEVICES, MAX_MESSAGE_BYTES
from bridge.contract.report import BROADCAST, Report

MAX_SENDS = 20_000
Device = Annotated[int, Field(ge=0, lt=MAX_DEVICES)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Send(NamedTuple):
    """A message without its payload, which stays with the learner."""

    message: Annotated[int, Field(ge=0, lt=2**48)]
    sender: Device
    destination: Annotated[int, Field(ge=BROADCAST, lt=MAX_DEVICES)]
    bytes: Annotated[int, Field(ge=HEADER_BYTES, le=MAX_MESSAGE_BYTES)]
    created_at: float
    sent_at: float


class Step(Body):
    """What the learner says."""

    number: int = Field(ge=0)
    sends: list[Send] = Field(max_length=MAX_SENDS)
    next_event: float | None = None
    """When the learner next has something to do, if it knows of anything."""
    departures: bool = False
    """Whether a sender is to be notified when its message has left or expired."""
    partial: bool = False
    """Whether a receiver is to be told of a message of which only some frames arrived."""
    trained: list[tuple[int, Device, Annotated[float, Field(ge=0)]]] = Field([])
    """For the energy: the round in which a training began, its device, and its seconds."""
    replay_until: float | None = None
    """Run to this time without a pause and without an answer, as a resumed run has seen all of it before."""


class Notification(NamedTuple):
    time: float
    message: int
    receiver: Device | None
    """None if the message has left its sender, or has expired."""
    rx_power: float | None
    acknowledged: bool


class Part(NamedTuple):
    """A message has left its sender, and this receiver has only some of its frames."""

    time: float
    message: int
    receiver: Device
    rx_power: float | None
    frames: str
    """A letter for each frame, with + for one that arrived."""


class Agenda(Body):
    """What the devices need for the round that begins."""

    round: int
    ticks: list[tuple[float, Device]]
    windows: list[tuple[float, Annotated[float, Field(ge=0, le=1)]]] = []
    """For each tick, the latest time at which its models leave, and the share of the time until then that they wait."""
    entries: list[tuple[float, Device, float | None]]
    """When a device appears, and when it leaves again, if ever."""
    legs: list[tuple[Device, float, float, float, float, float, float, float]]
    """Each device's path through the round: time, position and velocity."""
    channel_busy: list[float]
    """For each device, the share of the round before in which it sent or heard a signal from within range."""

    @model_validator(mode="after")
    def _one_each(self) -> Self:
        if len(self.windows) not in (0, len(self.ticks)):
            raise ValueError("An agenda has a window for each tick, or none.")
        return self


class Progress(Body):
    """What the network answers. Everything before `now` has happened."""

    number: int
    now: float
    quiet_until: float = 0.0
    """The network has nothing to tell before this time, unless it is sent another message."""
    notifications: list[Notification] = []
    parts: list[Part] = []
    agenda: Agenda | None = None
    exits: list[tuple[Device, float]] = []
    """Devices whose batteries will be spent, each with the time at which it goes off for good."""


@dataclass(frozen=True)
class Answer:
    progress: Progress
    report: Report | None = None
    """A round's report comes one lifetime after its end, when its last message has expired."""
