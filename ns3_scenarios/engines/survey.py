"""What ns-3 receives at given distances from one sender, on an otherwise quiet channel."""

from typing import NamedTuple

import numpy as np

from bridge.contract.report import BROADCAST, arrays
from bridge.contract.transport import FRAME_HEADER_BYTES, Transport
from ns3_scenarios.engines.scene import Scene, Station
from ns3_scenarios.engines.simulation import simulate
from ns3_scenarios.radio.settings import Radio
from ns3_scenarios.trajectory import Floats

# ns-3 follows every pair of a scene, so many small scenes are quicker than a large one.
RECEIVERS = 50


class Survey(NamedTuple):
    power: Floats
    """In dBm, with each link's own shadowing and without fading."""
    delivery: Floats


def survey(radio: Radio, metres: Floats, frames: int = 20, frame_bytes: int = Transport().frame_bytes) -> Survey:
    message = {"message": 1, "round": 1, "sender": 0, "sent_at": 0.0, "destination": BROADCAST}
    frame_bytes = min(frame_bytes, radio.mtu - FRAME_HEADER_BYTES)
    seconds, parts = 1 + (frames * radio.reservation_period if radio.is_sidelink else frames / 100), []
    for seed, start in enumerate(range(0, len(metres), RECEIVERS)):
        stations = [Station.fixed([x, 0.0], radio.tx_power) for x in [0.0, *metres[start : start + RECEIVERS]]]
        scene = Scene(
            seed, range(1, 2), seconds, seconds, radio, Transport(frame_bytes=frame_bytes), frames * frame_bytes,
            stations, {name: np.array([value]) for name, value in message.items()},
        )  # fmt: skip
        found = arrays(simulate(scene, -np.inf)["deliveries"])
        shares = [fates.count("+") / len(fates) for fates in found["frames"]]
        parts.append(np.array([found["rx_power"], shares])[:, np.argsort(found["receiver"])])
    return Survey(*np.concatenate(parts, axis=1))
