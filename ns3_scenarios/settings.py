"""The settings of the network side."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self
from unicodedata import normalize

from pydantic import Field, field_serializer, field_validator, model_validator

from bridge.contract.federated import Server
from bridge.contract.plan import MAX_DEVICES, MAX_ROUNDS, Plan, Power
from bridge.contract.transport import FRAME_HEADER_BYTES, Transport
from bridge.support.errors import InputError
from bridge.support.plugins import REFERENCE
from bridge.support.settings import Seeded, Share, Table, setting
from ns3_scenarios.mobility.propulsion import Propulsion
from ns3_scenarios.mobility.registry import needs_ns3
from ns3_scenarios.mobility.settings import Mobility, checked_columns, prefix
from ns3_scenarios.radio.engine import Engine, needs_stock
from ns3_scenarios.radio.loss_models import has_memory
from ns3_scenarios.radio.settings import Background, Energy, Joules, Pcap, Radio, Watts
from ns3_scenarios.radio.standards import UDP_IP_BYTES
from ns3_scenarios.traces.registry import CONTACT_ROLES

if TYPE_CHECKING:
    from ns3_scenarios.traces.contacts.reading import ContactTrace

CLOUD = "cloud"
DEVICES = 50
STANDING: dict[str, Any] = {"model": "static", "positions": [], "mean_off": 0.0}
Speed = Annotated[float, Field(ge=1e-9, le=1e9)]
TopSpeed = Annotated[float, Field(ge=0.01, le=1000)]


@dataclass(frozen=True)
class SourceKind:
    """What a source of reports can do. The rest of the project asks this, and compares no names."""

    entry_point: str
    simulated: bool = False
    """Whether it runs the ns-3 radio, which takes time, and has a range and a load."""
    recorded: bool = False
    """Whether its reports come from `network.recording`, whatever the seed and the mobility."""
    has_frames: bool = True
    traced: bool = False
    """Whether its devices and links are those of `network.contacts`, so that nobody has a position."""


SOURCES = {
    "ns3": SourceKind("simulated:SimulatedSource", simulated=True),
    "replay": SourceKind("replay:ReplaySource", recorded=True),
    "ideal": SourceKind("ideal:IdealSource", has_frames=False),
    "contacts": SourceKind("contacts:ContactSource", traced=True),
}


class Network(Table):
    kind: Literal["ns3", "replay", "ideal", "contacts"] = setting("ns3", label="kind of network")
    """Where the deliveries come from: the ns-3 radio, the recording of an earlier run, ideal (lossless) links, or a
    contact trace.
    """
    block_rounds: int = Field(10, ge=1, le=1000)
    """The number of rounds in each independent ns-3 simulation. Changing it changes the results."""
    engine: Engine = "auto"
    """ns3: "stock" is unmodified ns-3, and "parked" is a faster engine with identical results. "auto" uses "parked"
    wherever that covers the radio's settings.
    """
    recording: str | None = None
    """The run folder to replay."""
    recorded: Literal["ns3", "ideal", "contacts"] | None = None
    """The kind of network that made the recording. A replay takes it from there."""
    graph: Literal["random", "ring", "complete"] = "random"
    """The topology. A random graph is drawn anew for each round."""
    density: Share = 0.5
    """The probability that two devices are linked in a random graph."""
    contacts: str | None = setting(None, label="contact trace")
    """The file of contacts, relative to the scenario file."""
    rate: float = setting(24.0, "Mb/s", label="rate of a contact", ge=1e-6, le=1e6)
    """The rate in Mb/s of a contact for which the trace states none."""
    format: Literal["auto", "haggle", "sociopatterns", "one", "table"] = setting("auto", label="format of the contacts")
    """The file's format, which "auto" detects from its content."""
    columns: dict[str, Any] = Field({})
    """Which columns of a table hold device, other, start, end, duration, time, date, rate and delivery_ratio. Give each
    by its title or by its number from 1, or as "" if the table has no such column.
    """
    time_unit: float | None = Field(None, ge=1e-12, le=1e9)
    """The seconds in one unit of the trace's time, such as 60 for minutes."""
    sighting: float | None = setting(None, "s", label="length of a sighting", ge=0.001, le=1e6)
    """The seconds for which a contact lasts if the trace gives it a time and no length. The default is 20 for
    SocioPatterns and 120 for Haggle.
    """
    one_way: bool = setting(False, label="one-way contacts")
    """Whether a row lets only its first device reach the other. In Haggle's files the observer is the receiver."""
    ids: list[str] = Field([], max_length=MAX_DEVICES)
    """Use only the devices with these ids, and number them in this order."""
    max_devices: int | None = Field(None, ge=1, le=MAX_DEVICES)
    """Use only this many devices, in the order of their first contacts."""
    start: float = setting(0.0, "s", label="start in the trace", ge=0)
    """Seconds after the trace's start at which the run starts."""
    end: float | None = setting(None, "s", label="end in the trace", gt=0)
    """Seconds after the trace's start at which the run ends at the latest."""
    idle_timeout: float | None = setting(None, "s", gt=0)
    """If set, a device is absent until its first contact, and whenever it has had none for this many seconds."""

    @field_validator("columns")
    @classmethod
    def _known_columns(cls, columns: dict[str, Any]) -> dict[str, Any]:
        return checked_columns(columns, CONTACT_ROLES)

    @field_validator("ids", mode="before")
    @classmethod
    def _as_text(cls, ids: object) -> object:
        names = [str(each) if type(each) is int else each for each in ids] if isinstance(ids, list) else []
        if twice := [name for place, name in enumerate(names[: MAX_DEVICES + 1]) if name in names[:place]]:
            raise ValueError(f"has {twice[0]!r} twice.")
        return names or ids

    def trace(self, device_limit: float = MAX_DEVICES) -> "ContactTrace":
        """Read `contacts`, or raise InputError."""
        from ns3_scenarios.traces.contacts.options import ContactOptions
        from ns3_scenarios.traces.contacts.reading import read_contacts

        given = {name: getattr(self, name) for name in ContactOptions.__annotations__}
        given.update(columns=tuple(self.columns.items()), ids=tuple(normalize("NFC", name) for name in self.ids))
        return read_contacts(Path(self.contacts or ""), ContactOptions(**given), device_limit)

    @property
    def source(self) -> SourceKind:
        return SOURCES[self.kind]

    @property
    def origin(self) -> SourceKind:
        """The source that makes the reports, or that once made them."""
        return SOURCES[self.recorded or "ns3"] if self.source.recorded else self.source


class Schedule(Table):
    mode: Literal["async", "rounds"] = setting("async", label="timing")
    """With "async" each device starts its cycles at its own phase. With "rounds" all start together (synchronous)."""
    period: float = setting(5.0, "s", ge=0.01, le=10_000)
    """The length of a round, in seconds."""
    train_time: float = setting(0.5, "s", label="training time", ge=0)
    """The simulated seconds that a device's training takes in each cycle, unless it has a speed in `[compute]`."""
    stragglers: Share = setting(0.0, label="share of stragglers")
    """The share of the devices that are stragglers, which are slower than the others."""
    straggler_slowdown: float = Field(2.0, ge=1, le=1000)
    """How many times slower a straggler is."""
    max_age: float | None = setting(None, "s", label="greatest age of a message", gt=0)
    """The greatest age, in seconds since its creation, at which a message is still merged. The default is two periods.
    """
    lifetime: float | None = setting(None, "s", label="lifetime of a message", ge=0.001)
    """How many seconds a message's frames may wait in the queue before they are dropped. The default is a tenth of a
    period, and half a period on the sidelink.
    """
    reaction: float = setting(0.02, "s", label="reaction time", ge=0.0001, le=10_000)
    """Seconds from a protocol's `send` until its message goes to the radio. Algorithms do not use it."""
    policy: str | None = None
    """A function, as "file.py:name", that decides whether and to whom a device sends, in place of a plain broadcast."""
    arguments: dict[str, Any] = Field({})
    """Keyword arguments for the policy."""

    @field_validator("policy")
    @classmethod
    def _named(cls, policy: str | None) -> str | None:
        if policy is not None and not REFERENCE.fullmatch(policy):
            raise ValueError(f'must name a function, as in "policy.py:decide", not {policy!r}.')
        return policy

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.oldest > 100 * self.period:
            raise ValueError(f"schedule.max_age is {self.oldest:g} s, and the limit is 100 periods.")
        return self

    @property
    def expiry(self) -> float:
        return self.period / 10 if self.lifetime is None else self.lifetime

    @property
    def oldest(self) -> float:
        return 2 * self.period if self.max_age is None else self.max_age


class Compute(Table):
    """How fast devices train. Without a speed, training takes `schedule.train_time` and no energy."""

    gflops: Speed | None = setting(None, "GFLOP/s", label="computing speed")
    """A device's speed in training, in billions of floating-point operations a second (GFLOP/s)."""
    power: Watts = setting(4.0, "W", label="power for computing")
    """The power in watts that a device with a speed draws while it trains."""
    operations: float | None = Field(None, ge=0, le=1e24)
    """The floating-point operations of one cycle's training. By default they are counted from the model, the batch size
    and the local steps.
    """


class Steering(Table):
    """The limit of devices that a protocol steers."""

    top_speed: TopSpeed = setting(30.0, "m/s")
    """The highest speed of a steered device, in metres per second."""


class Backhaul(Table):
    """The wire that roadside units share."""

    cloud: bool = False
    """Whether a cloud is on the backhaul too. It is the last device, and has no radio, position or data."""
    rate: float = setting(100.0, "Mb/s", ge=0.001, le=1e6)
    """The rate in Mb/s that all messages on the backhaul share."""
    delay: float = setting(0.01, "s", ge=0, le=1000)
    """The seconds that a bit takes from any member to another."""
    buffer: int = setting(10_000_000, "bytes", ge=0)
    """The bytes that may wait for the backhaul. A message that does not fit is lost."""


class Group(Table):
    """Devices that differ from the others. What a group does not set, it takes from the scenario."""

    count: int | None = setting(None, label="number", ge=0, le=MAX_DEVICES)
    """The number of devices in the group. With a trace or `mobility.positions`, it follows from those."""
    tx_power: Power | None = setting(None, "dBm", label="transmit power")
    """The transmit power of the group's devices, in dBm. The default is `radio.tx_power`."""
    slowdown: float = Field(1.0, ge=1, le=1000)
    """How many times slower the group's devices are."""
    data_share: Share | None = None
    """The group's share of all training data. Groups without one divide the rest in proportion to their counts."""
    antenna_height: float | None = setting(None, "m", ge=0.01, le=1000)
    """The height of the group's antennas in metres. The difference from `radio.antenna_height` is added to their z."""
    gflops: Speed | None = setting(None, "GFLOP/s", label="computing speed")
    """The speed of the group's devices in training, in GFLOP/s. The default is `compute.gflops`."""
    compute_power: Watts | None = setting(None, "W", label="power for computing")
    """The watts that they draw while they train. The default is `compute.power`."""
    battery: Joules | None = setting(None, "J")
    """The joules that each of them has. The default is `energy.battery`, and none for roadside units."""
    top_speed: TopSpeed | None = setting(None, "m/s")
    """Their highest speed when a protocol steers them. The default is `steering.top_speed`."""
    propulsion: Propulsion | None = setting(None, label="power for moving")
    """The power that they draw for moving: "rotary-wing" for a drone, the watts while they move, or points
    [speed, watts]. By default moving costs nothing.
    """
    roadside: bool | None = None
    """Whether they are roadside units: they stand on a grid unless their `mobility` says otherwise, hold no data, and
    share `[backhaul]`.
    """
    mobility: Mobility = Mobility()

    @property
    def share(self) -> float | None:
        return 0.0 if self.roadside else self.data_share

    @property
    def own_mobility(self) -> set[str]:
        """The settings that it does not take from the scenario's `[mobility]`."""
        return self.mobility.model_fields_set | ({*STANDING, "placement"} if self.roadside else set())

    @field_serializer("mobility")
    def _own_settings(self, mobility: Mobility) -> dict[str, Any]:
        return mobility.model_dump(exclude_unset=True, exclude_none=True)


@functools.lru_cache(16)
def _only_group(count: int | None) -> Group:
    return Group(count=count)


class NetworkSettings(Seeded):
    devices: int | None = Field(None, ge=1, le=MAX_DEVICES)
    """The number of devices. The default is 50, or as many as the groups, a trace or `mobility.positions` have."""
    rounds: int = Field(100, ge=1, le=MAX_ROUNDS)
    """How many rounds to run."""
    network: Network = Network()
    schedule: Schedule = Schedule()
    mobility: Mobility = Mobility()
    steering: Steering = Steering()
    groups: dict[str, Group] = Field({})
    server: Server = Server()
    radio: Radio = Radio()
    transport: Transport = Transport()
    background: Background = Background()
    energy: Energy = Energy()
    compute: Compute = Compute()
    backhaul: Backhaul = Backhaul()
    pcap: Pcap = Pcap()

    def members(self) -> list[tuple[str, Group, Mobility]]:
        """Each group with its whole mobility. A scenario without groups is one group without a name."""
        if not self.groups:
            counted = self.mobility.fills_area and self.has_positions
            return [("", _only_group((self.devices or DEVICES) if counted else None), self.mobility)]
        return [(name, group, self._mobility_of(group)) for name, group in self.groups.items() if group.count != 0]

    @property
    def has_positions(self) -> bool:
        return not self.network.origin.traced

    @property
    def counted(self) -> int | None:
        """The number of devices with a radio, unless only reading a trace can tell."""
        sizes = [
            group.count or len(mobility.positions) * (mobility.model == "static")
            for _, group, mobility in self.members()
        ]
        return sum(sizes) if all(sizes) else None

    def check_count(self, total: int, vehicles: int) -> None:
        if self.devices not in (None, total, vehicles):
            decider = (
                "groups have"
                if self.groups
                else "list mobility.positions has"
                if self.mobility.positions
                else "trace has"
            )
            table = "mobility" if self.has_positions else "network"
            advice = f", or take only some with {table}.max_devices" * (decider == "trace has")
            raise InputError(f"devices is {self.devices}, but the {decider} {total}. Remove it{advice}.")

    def _mobility_of(self, group: Group) -> Mobility:
        fixed = STANDING | {"placement": {"manhattan": "crossings", "highway": "road"}.get(self.mobility.model, "grid")}
        own = group.mobility.model_dump(exclude_unset=True)
        return self.mobility.model_copy(update=(fixed if group.roadside else {}) | own)

    def of_group(self, name: str, setting: str, otherwise: Any) -> Any:
        """A group's own value of a setting. The name of a group that does not exist gets the scenario's."""
        own = getattr(self.groups.get(name), setting, None)
        return otherwise if own is None else own

    def role(self, group: str) -> Literal["device", "unit", "cloud"]:
        if self.backhaul.cloud and group == CLOUD:
            return "cloud"
        return "unit" if self.of_group(group, "roadside", False) else "device"

    def gflops(self, group: str) -> float | None:
        return self.of_group(group, "gflops", self.compute.gflops) if self.role(group) == "device" else None

    def battery(self, group: str) -> float | None:
        return self.of_group(group, "battery", self.energy.battery) if self.role(group) == "device" else None

    def train_time(self, group: str) -> float:
        """The seconds that a cycle's training takes on a device of this group, before any slowdown."""
        speed = self.gflops(group)
        return self.schedule.train_time if speed is None else (self.compute.operations or 0.0) / (speed * 1e9)

    @property
    def has_speeds(self) -> bool:
        return any(self.gflops(name) is not None for name, _, _ in self.members())

    @property
    def has_batteries(self) -> bool:
        return any(self.battery(name) is not None for name, _, _ in self.members())

    @property
    def has_units(self) -> bool:
        return any(group.roadside for _, group, _ in self.members())

    @property
    def has_backhaul(self) -> bool:
        return self.backhaul.cloud or self.has_units

    @property
    def needs_ns3(self) -> bool:
        moves_in_ns3 = self.has_positions and any(needs_ns3(mobility.model) for _, _, mobility in self.members())
        return self.network.source.simulated or (moves_in_ns3 and not self.network.source.recorded)

    def check_traffic(self, plan: Plan) -> None:
        schedule, transport = self.schedule, self.transport
        transport.check(max(exchange.bytes for exchange in plan.exchanges))
        if plan.closed_loop and self.network.source.recorded:
            raise InputError(
                "A protocol cannot run on a recording: what it sends depends on what it learns, so its radio must be "
                'simulated with it. Use network.kind = "ns3" with the same seed, which gives the same paths.'
            )
        training = schedule.train_time * any(self.gflops(name) is None for name, _, _ in self.members())
        if training + schedule.expiry > schedule.period:
            raise InputError(
                f"schedule.train_time ({training:g} s) and schedule.lifetime ({schedule.expiry:g} s) do not fit in "
                f"schedule.period ({schedule.period:g} s). Lengthen the period or shorten them."
            )
        if plan.served and self.network.source.simulated and self.radio.is_sidelink:
            raise InputError(
                f"A learning.algorithm with a server needs IP over 802.11, so it cannot run with radio.standard = "
                f'"{self.radio.standard}". On the sidelink, use fedasync, fedbuff or hierfavg with roadside units.'
            )
        routed = self.radio.mtu - UDP_IP_BYTES - FRAME_HEADER_BYTES
        if plan.served and self.network.source.simulated and transport.frame_bytes > routed:
            raise InputError(
                f"transport.frame_bytes is {transport.frame_bytes}, and with a server the limit is "
                f"{routed}, which leaves room for the UDP and IP headers."
            )
        if (count := self.counted) is not None:
            units = sum(
                group.count or len(mobility.positions) for _, group, mobility in self.members() if group.roadside
            )
            self.check_count(count + self.backhaul.cloud, count - units)
            if plan.served:
                self.server.check(count)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.network.source.recorded and self.network.recording is None:
            raise ValueError('network.kind = "replay" needs network.recording, the run folder to replay.')
        if self.network.source.traced and self.network.contacts is None:
            raise ValueError('network.kind = "contacts" needs network.contacts, the file of contacts.')
        if self.network.end is not None and self.network.end <= self.network.start:
            raise ValueError("network.end must come after network.start.")
        if self.network.engine == "parked" and (setting := needs_stock(self.radio)):
            raise ValueError(f'network.engine is "parked", which does not cover {setting}. Use "auto" or "stock".')
        self.radio.check_frames(self.transport, self.background)
        if self.has_batteries and has_memory(self.radio):
            raise ValueError(f"A battery makes each round a block, but {self.radio.loss} may remember earlier frames.")
        if self.backhaul.cloud and CLOUD in self.groups:
            raise ValueError(f"groups.{CLOUD} has the name of backhaul.cloud's group. Rename it.")
        if all(group.roadside for _, group, _ in self.members()):
            raise ValueError("groups must have devices that are not roadside units, as in groups.cars.count = 50.")
        for name, group, mobility in self.members() if self.groups or self.has_positions else ():
            _check_member(prefix(name), group, mobility)
        self._check_totals()
        return self

    def _check_totals(self) -> None:
        groups = [group for group in self.groups.values() if group.count != 0]
        if (total := sum(group.count or 0 for group in groups)) > MAX_DEVICES:
            raise ValueError(f"groups have {total} devices, and the limit is {MAX_DEVICES}.")
        shares = [group.share for group in groups if group.share is not None]
        if sum(shares) > 1 + 1e-9 or (shares and len(shares) == len(groups) and sum(shares) < 1 - 1e-9):
            raise ValueError(f"groups' data_share values add up to {sum(shares):g}. They must come to 1.")


def _check_member(where: str, group: Group, mobility: Mobility) -> None:
    if mobility.model == "trace" and mobility.file is None:
        raise ValueError(f'{where}mobility.model = "trace" needs {where}mobility.file.')
    if mobility.end is not None and mobility.end <= mobility.start:
        raise ValueError(f"{where}mobility.end must come after {where}mobility.start.")
    if group.count is None and mobility.fills_area:
        raise ValueError(f"{where}count is missing.")
    if mobility.model == "static" and mobility.positions and group.count not in (None, len(mobility.positions)):
        raise ValueError(f"{where}count is {group.count}, but there are {len(mobility.positions)} positions.")
    if group.roadside and (given := [name for name in ("data_share", "gflops", "battery") if getattr(group, name)]):
        raise ValueError(
            f"{where}{given[0]} is set, but roadside units hold no data, do not train and have mains power."
        )
    if group.mobility.target_density is not None:
        raise ValueError(f"{where}mobility.target_density belongs to the whole scenario. Set mobility.target_density.")
