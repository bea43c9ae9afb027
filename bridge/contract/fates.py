"""Which frames of a message arrived, from the letters in `deliveries.frames`."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from bridge.contract.transport import Transport
from bridge.support.errors import RunError


def arrived_frames(fates: Collection[str], transport: Transport, message_bytes: int) -> NDArray[np.bool_]:
    """For deliveries that are not whole, by (delivery, data frame): whether any copy of the frame arrived."""
    count, needed = transport.count(message_bytes), transport.needed(message_bytes)
    if wrong := [each for each in fates if len(each) != count]:
        raise RunError(
            f"learning.partial_merge needs a letter in deliveries.frames for each of a message's {count} "
            f"frames, but a report has {wrong[0]!a:.60}. The simulator must cut messages as [transport] says."
        )
    letters = np.frombuffer("".join(fates).encode("ascii", "replace"), np.uint8)
    copies = letters.reshape(len(fates), 1 + transport.repeats, needed + transport.parity_frames)
    arrived: NDArray[np.bool_] = (copies[:, :, :needed] == ord("+")).any(axis=1)
    if arrived.all(axis=1).any():
        raise RunError("A report says that a message was lost, but its deliveries.frames say that all of it arrived.")
    return arrived
