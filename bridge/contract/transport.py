"""How a message becomes frames. The radio sends them, and the learner needs them to merge a part of a message."""

from typing import Any, Literal, TypeVar

from pydantic import Field, field_validator

from bridge.contract.plan import HEADER_BYTES, MAX_MESSAGE_BYTES
from bridge.support.errors import InputError
from bridge.support.settings import Table, setting

# The header holds the message's number, the frame's index and the sender's degree, so that a frame can be used alone.
FRAME_HEADER_BYTES = 12
SMALLEST_FRAME = 64
MAX_FRAMES = 2**16 - 1
MAX_SEGMENTS = 100_000
Numbers = TypeVar("Numbers", bound=Any)


class Transport(Table):
    frame_bytes: int = setting(2250, "bytes", label="frame size", ge=SMALLEST_FRAME, le=MAX_MESSAGE_BYTES)
    """How many bytes of a message go into one frame: on 802.11 at most 2,284, or 2,256 with a server. On the
    sidelink the default is the most that a transport block holds.
    """
    segments: Literal["auto"] | int = 1
    """Into how many parts a model is cut, of which a device sends one in a cycle. "auto" takes the fewest that the
    airtime, the period and the contact time allow.
    """
    repeats: int = Field(0, ge=0, le=20)
    """How many times every frame is repeated after its first transmission."""
    parity_frames: int = Field(0, ge=0, le=10_000)
    """The number of FEC frames added to a message's k data frames. Any k of the frames recover the message."""
    message_bytes: int | None = setting(None, "bytes", label="message size", ge=HEADER_BYTES, le=MAX_MESSAGE_BYTES)
    """The size that a message has on the air, in place of the model's true one. The receiver still gets all of it.
    A segment has its share of this size.
    """

    @field_validator("segments", mode="before")
    @classmethod
    def _possible(cls, segments: object) -> object:
        if not (type(segments) is int and 1 <= segments <= MAX_SEGMENTS) and str(segments).lower() != "auto":
            raise ValueError(f'must be "auto" or a whole number from 1 to {MAX_SEGMENTS:,}, not {segments!r}.')
        return segments

    @property
    def segment_count(self) -> int:
        """It is 1 until "auto" has been resolved."""
        return self.segments if isinstance(self.segments, int) else 1

    def segment_of(self, sender: Numbers, cycle: Any, devices: int) -> Numbers:
        """Each device goes through the segments in turn, from a start that is spread evenly over them."""
        count = self.segment_count
        segment: Numbers = (sender * max(1, count // devices) + cycle) % count
        return segment

    def on_air(self, true_bytes: int, models: float) -> int:
        """`models` is 1 for an algorithm's message. A protocol's may hold several of those, or a part of one."""
        stated = self.message_bytes
        return max(HEADER_BYTES, round(models * stated / self.segment_count)) if stated else true_bytes

    def needed(self, message_bytes: int) -> int:
        return -(-message_bytes // self.frame_bytes)

    def count(self, message_bytes: int) -> int:
        return (self.needed(message_bytes) + self.parity_frames) * (1 + self.repeats)

    def check(self, message_bytes: int) -> None:
        if (frames := self.count(message_bytes)) > MAX_FRAMES:
            raise InputError(f"transport makes {frames:,} frames of a message, and the limit is {MAX_FRAMES:,}.")

    def frames(self, message_bytes: int) -> list[int]:
        """The bytes handed to the MAC for each frame, in the order sent."""
        full, rest = divmod(message_bytes, self.frame_bytes)
        once = [self.frame_bytes] * full + [rest] * (rest > 0)
        once += [once[0]] * self.parity_frames
        return [size + FRAME_HEADER_BYTES for size in once] * (1 + self.repeats)
