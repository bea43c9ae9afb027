"""Whether a round can carry a server's transfers, worked out on paper. No result table comes from here."""

import math
from dataclasses import dataclass

import numpy as np

from bridge.contract.plan import Exchange
from bridge.contract.transport import FRAME_HEADER_BYTES
from ns3_scenarios.fleet import Fleet
from ns3_scenarios.radio.airtime import PACE, slot
from ns3_scenarios.radio.link_budget import expected_range
from ns3_scenarios.radio.standards import UDP_IP_BYTES
from ns3_scenarios.schedule.neighbourhood import count_and_places
from ns3_scenarios.schedule.offered_load import describe_range
from ns3_scenarios.settings import NetworkSettings

# A hop gains about this share of the range, and uploads get through while they fill at most this share of the time.
STRIDE, FULL = 0.75, 0.45
# Uploads that begin all at once take about this many times as long.
BUNCHED = 3


@dataclass(frozen=True)
class ServerLoad:
    range: float | None
    frames: tuple[int, int]
    hops: float
    down: float
    """Seconds for the broadcast and its repairs."""
    up: float
    """Seconds over which the uploads must be spread."""

    def describe(self) -> list[str]:
        return [
            describe_range(self.range),
            f"frames per message: {self.frames[0]} down and {self.frames[1]} up, over about {self.hops:.1f} hops",
            f"a round's transfers: about {self.down:.2g} s down and {self.up:.2g} s up",
        ]

    def warnings(self, settings: NetworkSettings, decides: bool = False) -> list[str]:
        schedule, found = settings.schedule, []
        if (needed := self.down + schedule.train_time + self.up) > schedule.period:
            found.append(
                f"A round's download, training and uploads need about {needed:.3g} s, and schedule.period is "
                f"{schedule.period:g} s, so many updates will be late. Try schedule.period = {math.ceil(1.5 * needed)} "
                f"and server.upload_delay = {math.ceil(1.3 * self.up)}, or a smaller server.participation."
            )
        elif (delay := settings.server.longest_delay(schedule.period)) < self.up / 2 and (
            needed + (BUNCHED - 1) * self.up > schedule.period
        ):
            found.append(
                f"Uploads that all begin within {delay:g} s collide, so many updates will be late. "
                f"Try server.upload_delay = {1.3 * self.up:.2g}."
            )
        return found


def server_load(settings: NetworkSettings, exchanges: list[Exchange], fleet: Fleet | None = None) -> ServerLoad:
    """Hops are counted between all pairs of devices, as the server moves among them too."""
    radio, transport = settings.radio, settings.transport
    metres = expected_range(radio, radio.tx_power, transport.frame_bytes)
    count, places = count_and_places(settings)
    if fleet is not None:
        middle = np.array([fleet.roster.facts.rounds * fleet.roster.facts.period / 2])
        if len(present := fleet.places(middle)[fleet.present(middle)]):
            count, places = len(present), present
    distances = np.linalg.norm(places[:200, None] - places, axis=-1)
    near = distances <= (metres or math.inf)
    hops = np.where(near, 1, np.ceil(distances / (STRIDE * (metres or math.inf))))
    hops = np.minimum(hops, 1) if settings.server.routing == "none" else hops
    down, up = (transport.needed(exchange.bytes) for exchange in exchanges)
    frame = slot(radio, transport.frame_bytes + FRAME_HEADER_BYTES + UDP_IP_BYTES)
    selected = settings.server.participation * (count - 1)
    repairs = selected * float(np.where(near, 0, hops).mean())
    if settings.server.overhear:
        # A few paths pass within range of everybody.
        repairs = min(repairs, 3 * float(hops.mean()) ** 2)
    uploads = max(selected * float(hops.mean()) / FULL, PACE)
    return ServerLoad(metres, (down, up), float(hops.mean()), down * frame * PACE * (1 + repairs), up * frame * uploads)
