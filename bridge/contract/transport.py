"""How a message becomes frames. The radio sends them, and the learner needs them to merge a part of a message."""

from pydantic import Field

from bridge.contract.plan import HEADER_BYTES, MAX_MESSAGE_BYTES
from bridge.support.errors import InputError
from bridge.support.settings import Table, setting

# The header holds the message's number, the frame's index and the sender's degree, so that a frame can be used alone.
FRAME_HEADER_BYTES = 12
MAX_FRAMES = 2**16 - 1


class Transport(Table):
    frame_bytes: int = setting(2250, "bytes", label="frame size", ge=64, le=MAX_MESSAGE_BYTES)
    """How many bytes of a message go into one frame: on 802.11 at most 2,284, or 2,256 with a server."""
    repeats: int = Field(0, ge=0, le=20)
    """How many times every frame is repeated after its first transmission."""
    parity_frames: int = Field(0, ge=0, le=10_000)
    """The number of FEC frames added to a message's k data frames. Any k of the frames recover the message."""
    message_bytes: int | None = setting(None, "bytes", label="message size", ge=HEADER_BYTES, le=MAX_MESSAGE_BYTES)
    """The size that a message has on the air, in place of the model's true one. The receiver still gets all of it."""

    def on_air(self, true_bytes: int, models: float) -> int:
        """For a protocol's message, which may hold several models or a part of one."""
        return max(HEADER_BYTES, round(models * self.message_bytes)) if self.message_bytes else true_bytes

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
