"""A closed loop: the learner and the network advance together, one step at a time.

Nothing that a device learns at time t can reach the air before t plus the reaction time. So the network may run that
far beyond the learner's next event, or beyond its own first notification if that is sooner, without asking.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, field_serializer, model_validator

from bridge.contract.plan import HEADER_BYTES, MAX_DEVICES, MAX_MESSAGE_BYTES, Power
from bridge.contract.report import BROADCAST, Report

MAX_SENDS, MAX_COMMANDS = 20_000, 5000
Device = Annotated[int, Field(ge=0, lt=MAX_DEVICES)]
Vector = tuple[float, float, float]
Leg = tuple[float, float, float, float, float, float, float]
"""A time, a position and a velocity."""
Limit = Literal["speed", "area"]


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
    tx_power: Power | None = None
    rate: float | None = None
    """Either is None if it is the scenario's."""


class Retuning(NamedTuple):
    """From this time on, a device's links and acknowledgements have this power and rate. None is the scenario's."""

    time: float
    device: Device
    tx_power: Power | None
    rate: float | None


class Course(NamedTuple):
    """From this time on, a device keeps a velocity or, if that is None, goes straight to a target and stops there."""

    time: float
    device: Device
    velocity: Vector | None
    target: tuple[float, float, float | None] | None = None
    """Without a z, it keeps its height."""
    speed: Annotated[float, Field(gt=0)] | None = None
    """On the way to the target. None is its top speed."""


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
    prompt: bool = False
    """Whether a round's report is wanted as soon as its messages are done with, and not only a lifetime later."""
    replay_until: float | None = None
    """Run to this time without a pause and without an answer, as a resumed run has seen all of it before."""
    retunings: list[Retuning] = Field([], max_length=MAX_COMMANDS)
    courses: list[Course] = Field([], max_length=MAX_COMMANDS)
    """Both are in the order of time for each device."""

    @field_serializer("sends")
    def _shortened(self, sends: list[Send]) -> list[tuple[Any, ...]]:
        return [send[:-2] if send.tx_power is None and send.rate is None else tuple(send) for send in sends]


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


class Turn(NamedTuple):
    """What became of a course."""

    device: Device
    legs: Annotated[list[Leg], Field(min_length=1)]
    """They replace the device's path from the start of the first one on."""
    limits: list[Limit]
    """Those that made it differ from what was asked for."""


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
    turns: list[Turn] = []
    """One for each of the step's courses."""


@dataclass(frozen=True)
class Answer:
    progress: Progress
    report: Report | None = None
    """A round's report comes one lifetime after its end, when its last message has expired."""
