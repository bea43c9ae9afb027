"""The settings of the network side."""

from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import Field, field_serializer, field_validator, model_validator

from bridge.contract.federated import Server
from bridge.contract.plan import MAX_DEVICES, MAX_ROUNDS, Plan
from bridge.contract.transport import MAX_ROUTED_BYTES, Transport
from bridge.support.errors import InputError
from bridge.support.plugins import REFERENCE
from bridge.support.settings import Seeded, Share, Table
from ns3_scenarios.mobility.registry import needs_ns3
from ns3_scenarios.mobility.settings import Mobility, prefix
from ns3_scenarios.radio.engine import Engine, needs_stock
from ns3_scenarios.radio.settings import Background, Energy, Pcap, Power, Radio


@dataclass(frozen=True)
class SourceKind:
    """What a source of reports can do. The rest of the project asks this, and compares no names."""

    entry_point: str
    simulated: bool = False
    """Whether it runs the ns-3 radio, which takes time, and has a range and a load."""
    recorded: bool = False
    """Whether its reports come from `network.recording`, whatever the seed and the mobility."""
    has_frames: bool = True
    ignores: tuple[str, ...] = ()


SOURCES = {
    "ns3": SourceKind("simulated:SimulatedSource", simulated=True, ignores=("network.graph", "network.density")),
    "replay": SourceKind("replay:ReplaySource", recorded=True),
    "ideal": SourceKind("ideal:IdealSource", has_frames=False, ignores=("mobility.target_density",)),
}


class Network(Table):
    kind: Literal["ns3", "replay", "ideal"] = "ns3"
    """Where the deliveries come from: the ns-3 radio, the recording of an earlier run, or ideal (lossless) links."""
    block_rounds: int = Field(10, ge=1, le=1000)
    """ns3: the number of rounds in each independent ns-3 simulation. Changing it changes the results."""
    engine: Engine = "auto"
    """ns3: "stock" is unmodified ns-3, and "parked" is a faster engine with identical results. "auto" uses "parked"
    wherever that covers the radio's settings.
    """
    recording: str | None = None
    """replay: the run folder to replay."""
    graph: Literal["random", "ring", "complete"] = "random"
    """ideal: the topology. A random graph is drawn anew for each round."""
    density: Share = 0.5
    """ideal: the probability that two devices are linked in a random graph."""

    @property
    def source(self) -> SourceKind:
        return SOURCES[self.kind]


class Schedule(Table):
    mode: Literal["async", "rounds"] = "async"
    """With "async" each device starts its cycles at its own phase. With "rounds" all start together (lock step)."""
    period: float = Field(5.0, ge=0.01, le=10_000)
    """The length of a round, in seconds."""
    train_time: float = Field(0.5, ge=0)
    """The simulated seconds that a device's training takes in each cycle."""
    stragglers: Share = 0.1
    """The share of the devices that are stragglers, which are slower than the others."""
    straggler_slowdown: float = Field(2.0, ge=1, le=1000)
    """How many times slower a straggler is."""
    max_age: float | None = Field(None, gt=0)
    """The greatest age, in seconds since its creation, at which a message is still merged. The default is two periods.
    """
    lifetime: float | None = Field(None, ge=0.001)
    """How many seconds a message's frames may wait in the queue before they are dropped. The default is a tenth of a
    period.
    """
    reaction: float = Field(0.02, ge=0.0001, le=10_000)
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
        if self.train_time + self.expiry > self.period:
            raise ValueError(
                f"schedule.train_time ({self.train_time:g} s) and schedule.lifetime ({self.expiry:g} s) do not fit in "
                f"schedule.period ({self.period:g} s). Lengthen the period or shorten them."
            )
        if self.oldest > 100 * self.period:
            raise ValueError(f"schedule.max_age is {self.oldest:g} s, and the limit is 100 periods.")
        return self

    @property
    def expiry(self) -> float:
        return self.period / 10 if self.lifetime is None else self.lifetime

    @property
    def oldest(self) -> float:
        return 2 * self.period if self.max_age is None else self.max_age


class Group(Table):
    """Devices that differ from the others. What a group does not set, it takes from the scenario."""

    count: int | None = Field(None, ge=1, le=MAX_DEVICES)
    """The number of devices in the group. With a trace or `mobility.positions`, it follows from those."""
    tx_power: Power | None = None
    """The transmit power of the group's devices, in dBm. The default is `radio.tx_power`."""
    slowdown: float = Field(1.0, ge=1, le=1000)
    """How many times slower the group's devices are."""
    data_share: Share | None = None
    """The group's share of all training data. Groups without one divide the rest in proportion to their counts."""
    mobility: Mobility = Mobility()

    @field_serializer("mobility")
    def _own_settings(self, mobility: Mobility) -> dict[str, Any]:
        return mobility.model_dump(exclude_unset=True, exclude_none=True)


class NetworkSettings(Seeded):
    devices: int = Field(50, ge=1, le=MAX_DEVICES)
    """The number of devices. Groups, a trace or `mobility.positions` take precedence over it."""
    rounds: int = Field(100, ge=1, le=MAX_ROUNDS)
    """How many rounds to run."""
    network: Network = Network()
    schedule: Schedule = Schedule()
    mobility: Mobility = Mobility()
    groups: dict[str, Group] = Field({})
    server: Server = Server()
    radio: Radio = Radio()
    transport: Transport = Transport()
    background: Background = Background()
    energy: Energy = Energy()
    pcap: Pcap = Pcap()

    def members(self) -> list[tuple[str, Group, Mobility]]:
        """Each group with its whole mobility. A scenario without groups is one group without a name."""
        if not self.groups:
            return [("", Group(count=self.devices if self.mobility.fills_area else None), self.mobility)]
        return [
            (name, group, self.mobility.model_copy(update=group.mobility.model_dump(exclude_unset=True)))
            for name, group in self.groups.items()
        ]

    @property
    def needs_ns3(self) -> bool:
        moves_in_ns3 = any(needs_ns3(mobility.model) for _, _, mobility in self.members())
        return self.network.source.simulated or (moves_in_ns3 and not self.network.source.recorded)

    def timed_for(self, plan: Plan) -> Self:
        """In lock step if the plan needs it."""
        schedule = self.schedule.model_copy(update={"mode": "rounds"})
        return self.model_copy(update={"schedule": schedule}) if plan.in_step else self

    def check_traffic(self, plan: Plan) -> None:
        first, transport = plan.exchanges[0], self.transport
        transport.check(max(exchange.bytes for exchange in plan.exchanges))
        if plan.closed_loop and self.network.source.recorded:
            raise InputError(
                "A protocol cannot run on a recording: what it sends depends on what it learns, so its radio must be "
                'simulated with it. Use network.kind = "ns3" with the same seed, which gives the same paths.'
            )
        if plan.closed_loop and self.pcap.devices:
            raise InputError("pcap files are not written for a protocol. Remove pcap.devices.")
        if self.schedule.policy and first.pattern != "broadcast":
            raise InputError("schedule.policy takes the place of a broadcast, and this learning.algorithm has none.")
        if plan.served and self.network.source.simulated and transport.frame_bytes > MAX_ROUTED_BYTES:
            raise InputError(
                f"transport.frame_bytes is {transport.frame_bytes}, and with a server the limit is "
                f"{MAX_ROUTED_BYTES}, which leaves room for the UDP and IP headers."
            )
        # The devices of a trace are counted only once it is read.
        if plan.served and all(mobility.model != "trace" for _, _, mobility in self.members()):
            self.server.check(sum(group.count or len(mobility.positions) for _, group, mobility in self.members()))

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.network.source.recorded and self.network.recording is None:
            raise ValueError('network.kind = "replay" needs network.recording, the run folder to replay.')
        if not self.network.source.recorded and self.network.recording is not None:
            raise ValueError('network.recording is set, but is used only with network.kind = "replay".')
        if self.network.engine == "parked" and (setting := needs_stock(self.radio)):
            raise ValueError(f'network.engine is "parked", which does not cover {setting}. Use "auto" or "stock".')
        if self.pcap.devices and not self.network.source.has_frames:
            raise ValueError('pcap.devices needs network.kind = "ns3": ideal links have no frames.')
        for name, group, mobility in self.members():
            _check_member(prefix(name), group, mobility)
        self._check_totals()
        return self

    def _check_totals(self) -> None:
        groups = self.groups.values()
        if (total := sum(group.count or 0 for group in groups)) > MAX_DEVICES:
            raise ValueError(f"groups have {total} devices, and the limit is {MAX_DEVICES}.")
        shares = [group.data_share for group in groups if group.data_share is not None]
        if sum(shares) > 1 + 1e-9 or (shares and len(shares) == len(groups) and sum(shares) < 1 - 1e-9):
            raise ValueError(f"groups' data_share values add up to {sum(shares):g}. They must come to 1.")
        scaled = any(m.fills_area and "area" not in g.mobility.model_fields_set for _, g, m in self.members())
        if self.mobility.target_density is not None and not scaled:
            raise ValueError(
                "mobility.target_density scales mobility.area, which traces, given positions and groups with their "
                "own area do not use."
            )


def _check_member(where: str, group: Group, mobility: Mobility) -> None:
    if mobility.model == "trace" and mobility.file is None:
        raise ValueError(f'{where}mobility.model = "trace" needs {where}mobility.file.')
    if mobility.end is not None and mobility.end <= mobility.start:
        raise ValueError(f"{where}mobility.end must come after {where}mobility.start.")
    if group.count is None and mobility.fills_area:
        raise ValueError(f"{where}count is missing.")
    if mobility.model == "static" and mobility.positions and group.count not in (None, len(mobility.positions)):
        raise ValueError(f"{where}count is {group.count}, but there are {len(mobility.positions)} positions.")
    if group.mobility.target_density is not None:
        raise ValueError(f"{where}mobility.target_density belongs to the whole scenario. Set mobility.target_density.")
