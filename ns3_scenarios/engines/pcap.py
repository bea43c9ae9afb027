"""One round of the pcap file that ns-3 wrote for a block."""

import struct
from pathlib import Path

from bridge.contract.plan import MESSAGES_PER_ROUND
from ns3_scenarios.engines.scene import Scene
from ns3_scenarios.radio.airtime import airtime
from ns3_scenarios.trajectory import Trajectory

CHECKSUM_BYTES = 4
# Version 2.4, frames of up to 65,535 bytes, radiotap.
EMPTY = struct.pack("=IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 127)
RECORD = struct.Struct("=IIII")
SNAP = bytes.fromhex("aaaa0300000088b5")


def cut(file: Path, scene: Scene, number: int, device: int) -> bytes:
    """The frames of the round's messages, even those that end in the next, and all other frames within the round.

    So the file holds just the frames that the round's tables count. Its clock is the run's, not the block's.
    """
    # ns-3 makes the file at the device's first frame.
    data = file.read_bytes() if file.exists() else EMPTY
    station = scene.devices[device]
    present = Trajectory("", station.legs, station.spans).present
    own = set(scene.messages["message"][scene.messages["sender"] == device].tolist())
    kept, offset = [data[: len(EMPTY)]], len(EMPTY)
    while offset < len(data):
        seconds, microseconds, length, original = RECORD.unpack_from(data, offset)
        frame = data[offset + RECORD.size : offset + RECORD.size + length]
        offset += RECORD.size + length
        time = scene.start + seconds + microseconds / 1e6
        # An acknowledgement has no payload.
        payload = frame.partition(SNAP)[2]
        message = int.from_bytes(payload[:6])
        # ns-3 stamps a frame as its sending starts and as its reception ends, and hearing it takes presence throughout.
        began = time if message in own else time - airtime(scene.radio, max(0, len(payload) - CHECKSUM_BYTES))
        if (message // MESSAGES_PER_ROUND or time // scene.period + 1) == number and present(began, time):
            kept += [RECORD.pack(*divmod(round(time * 1e6), 1_000_000), length, original), frame]
    return b"".join(kept)
