"""Everything that ns-3 is told about one block of rounds, as plain data."""

import hashlib
import json
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from bridge.contract.report import BROADCAST
from bridge.contract.rows import Rows, select
from bridge.contract.transport import Transport
from bridge.support import seeds
from bridge.support.errors import InputError
from ns3_scenarios.fleet import Fleet
from ns3_scenarios.radio import loss_table
from ns3_scenarios.radio.engine import Engine, choose_engine
from ns3_scenarios.radio.loss_models import TABLE
from ns3_scenarios.radio.settings import Background, Radio
from ns3_scenarios.schedule.selection import Selections, select_devices
from ns3_scenarios.schedule.timetable import Timetable
from ns3_scenarios.settings import NetworkSettings
from ns3_scenarios.trajectory import Floats, Trajectory

# OLSR's routes over many hops need a few of its topology messages, which come every 5 s.
OLSR_WARM_UP = 15.0


@dataclass(frozen=True)
class Station:
    """A radio: its legs with the odometer as an eighth column, its spans, and its power in dBm."""

    legs: Floats
    spans: Floats
    tx_power: float

    @classmethod
    def of(cls, trajectory: Trajectory, tx_power: float, start: float = 0.0, end: float = np.inf) -> "Station":
        first, last = trajectory.leg_at([start, end])
        legs = np.column_stack([trajectory.legs[first : last + 1], trajectory.odometer[first : last + 1]])
        spans = trajectory.spans
        return cls(legs, spans[(spans[:, 1] >= start) & (spans[:, 0] <= end)], tx_power)

    @classmethod
    def fixed(cls, place: list[float], tx_power: float) -> "Station":
        return cls.of(Trajectory.through("", [0.0], [place]), tx_power)


@dataclass(frozen=True)
class Scene:
    seed: int
    rounds: range
    period: float
    lifetime: float
    radio: Radio
    transport: Transport
    message_bytes: int
    devices: list[Station]
    messages: Rows
    """At least `message`, `round`, `sender`, `destination` and `sent_at`. Those of other rounds only interfere."""
    background: Background = field(default_factory=Background)
    background_senders: list[Station] = field(default_factory=list)
    captures: list[tuple[int, int]] = field(default_factory=list)
    """(round, device) for each pcap file."""
    selections: Selections | None = None
    """With a server, in place of `messages`."""
    warm_up: float = 0.0
    """Seconds that routes get before the block."""
    engine: Engine = "auto"
    buildings: pa.Table | None = None
    closed_loop: bool = False
    """Whether its messages are added as it goes."""

    @property
    def has_unicast(self) -> bool:
        return bool(self.closed_loop or self.selections or (self.messages["destination"] != BROADCAST).any())

    @property
    def loss_points(self) -> Floats:
        """The user's own path loss, if there is one."""
        return loss_table.points(self.radio.loss) if self.radio.model is TABLE else np.empty((0, 2))

    @property
    def start(self) -> float:
        return (self.rounds.start - 1) * self.period - self.lifetime - self.warm_up

    @property
    def end(self) -> float:
        return (self.rounds.stop - 1) * self.period + self.lifetime

    def fingerprint(self) -> str:
        """Equal for equal scenes. It follows from the paths, not from the settings or files that made them."""
        elsewhere = {"tx_power", "buildings", "street_width", *["loss"] * (self.radio.model is TABLE)}
        stations = self.devices + self.background_senders
        arrays = [part for station in stations for part in (station.legs, station.spans)]
        arrays += [self.messages[name] for name in sorted(self.messages)]
        arrays += list(self.selections.rows.values()) if self.selections else []
        arrays += [self.loss_points, *(column.to_numpy() for column in self.buildings or ())]
        facts = [
            [self.seed, self.rounds.start, self.rounds.stop, self.period, self.lifetime, self.message_bytes],
            self.radio.model_dump(exclude=elsewhere),
            choose_engine(self.engine, self.radio),
            self.transport.model_dump(exclude={"segments"}),
            [self.background.load, self.background.frame_bytes] if self.background_senders else None,
            [len(self.devices), [station.tx_power for station in stations], self.captures],
            [array.shape for array in arrays],
            self.selections
            and [self.selections.server.model_dump(), self.selections.sizes, self.selections.lifetime, self.warm_up],
        ]
        digest = hashlib.sha256(json.dumps(facts, sort_keys=True).encode())
        for array in arrays:
            digest.update(array.tobytes())
        return digest.hexdigest()


def stage(settings: NetworkSettings, timetable: Timetable, rounds: range) -> Scene:
    """The scene of one block. Gossip also plays one lifetime before and after it, and routing the round before."""
    fleet, server = timetable.fleet, settings.server
    if absent := [device for device in settings.pcap.devices if device >= len(fleet)]:
        raise InputError(f"pcap.devices holds {absent[0]}, but the devices are numbered 0 to {len(fleet) - 1}.")
    scene = replace(
        _bare(settings, rounds),
        background=settings.background,
        background_senders=_background(settings, fleet),
        captures=sorted({(r, device) for r in settings.pcap.rounds if r in rounds for device in settings.pcap.devices}),
    )
    if timetable.plan.served:
        warm_up = {"olsr": max(scene.period, OLSR_WARM_UP), "aodv": scene.period}.get(server.routing, 0.0)
        played = range(rounds.start - (warm_up > 0), rounds.stop)
        return _with_devices(
            replace(scene, selections=select_devices(server, timetable, played), warm_up=warm_up), fleet
        )
    scene = replace(scene, lifetime=timetable.lifetime, message_bytes=timetable.plan.exchanges[0].bytes)
    if timetable.plan.closed_loop:
        return _with_devices(replace(scene, closed_loop=True), fleet)
    messages = timetable.messages(range(rounds.start - 1, rounds.stop + 1))
    during = (messages["sent_at"] >= scene.start) & (messages["sent_at"] < scene.end)
    return _with_devices(replace(scene, messages=select(messages, during)), fleet)


def silent(settings: NetworkSettings, fleet: Fleet, rounds: range) -> Scene:
    """A scene in which nobody sends, for its links. Round 0 ends as the run starts."""
    return _with_devices(_bare(settings, rounds), fleet)


def _bare(settings: NetworkSettings, rounds: range) -> Scene:
    nothing = {name: np.empty(0, int) for name in ("message", "round", "sender", "destination", "sent_at")}
    period, engine = settings.schedule.period, settings.network.engine
    return Scene(
        settings.seed, rounds, period, 0.001, settings.radio, settings.transport, 1, [], nothing, engine=engine
    )


def _with_devices(scene: Scene, fleet: Fleet) -> Scene:
    radios = zip(fleet.trajectories, fleet.column("tx_power").tolist(), strict=True)
    stations = [Station.of(path, power, scene.start, scene.end) for path, power in radios]
    return replace(scene, devices=stations, buildings=fleet.roster.buildings)


def _background(settings: NetworkSettings, fleet: Fleet) -> list[Station]:
    low, high = np.zeros(2), np.array(settings.mobility.area)
    if not settings.mobility.fills_area:
        starts = np.column_stack([fleet.column("x"), fleet.column("y")])
        low, high = starts.min(axis=0), starts.max(axis=0)
    drawn = seeds.stream(settings.seed, "background").uniform(low, high, (settings.background.senders, 2))
    return [Station.fixed(place, settings.radio.tx_power) for place in fleet.background or drawn.tolist()]
