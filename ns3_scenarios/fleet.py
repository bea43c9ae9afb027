"""All devices of a run: their paths, when they are present, and how they differ."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bridge.contract.plan import MAX_DEVICES
from bridge.contract.report import DEVICES, SCHEMAS, Facts, Roster, table
from bridge.support import seeds
from bridge.support.errors import InputError
from ns3_scenarios.mobility.one_map import bounds, far_groups, in_metres, places_in_metres
from ns3_scenarios.mobility.paths import paths, with_churn
from ns3_scenarios.mobility.request import PathRequest
from ns3_scenarios.mobility.settings import Mobility, prefix
from ns3_scenarios.radio.link_budget import expected_range
from ns3_scenarios.settings import CLOUD, Group, NetworkSettings
from ns3_scenarios.trajectory import Floats, Trajectory, always

if TYPE_CHECKING:
    from ns3_scenarios.traces.reading import Trace

# Metres, for a radio whose settings do not tell how far it carries.
LONG_RANGE = 1000.0


@dataclass(frozen=True)
class Fleet:
    trajectories: list[Trajectory]
    roster: Roster
    train_times: Floats
    """The seconds that each device's training takes, before its slowdown."""
    cloud: int | None = None
    """It has no radio, so its path is never present."""
    background: list[list[float]] = field(default_factory=list)
    """`background.positions` in metres."""

    def __len__(self) -> int:
        return len(self.trajectories)

    def column(self, name: str) -> Floats:
        return np.asarray(self.roster.devices[name], dtype=np.float64)

    @property
    def training_times(self) -> Floats:
        return self.train_times * self.column("slowdown")

    def uptime(self, device: int) -> Floats:
        """The spans in which a device is on, with or without a radio."""
        return always() if device == self.cloud else self.trajectories[device].spans

    def switch_off(self, device: int, start: float, seconds: float) -> float:
        """End a device for good once it has been on for so many seconds from `start`. The result is that time."""
        path = self.trajectories[device]
        ahead = path.spans[path.spans[:, 1] > start].clip(start)
        left = seconds - np.append(0, np.cumsum(np.diff(ahead)[:-1, 0]))[: len(ahead)]
        ends = ahead[:, 0] + left
        time = float(ends[(left >= 0) & (ends <= ahead[:, 1])].min(initial=np.inf))
        self.trajectories[device] = replace(path, spans=path.spans[path.spans[:, 0] < time].clip(max=time))
        return time

    def present(self, times: Floats) -> NDArray[np.bool_]:
        """A row for each time and a column for each device."""
        return np.stack([trajectory.present(times) for trajectory in self.trajectories], axis=-1)

    def count_present(self, times: Floats) -> NDArray[np.intp]:
        entries, exits = np.sort(np.concatenate([trajectory.spans for trajectory in self.trajectories]), axis=0).T
        return np.searchsorted(entries, times, side="right") - np.searchsorted(exits, times)

    def places(self, times: Floats) -> Floats:
        return np.stack([trajectory.position(times) for trajectory in self.trajectories], axis=-2)

    def positions(self, rounds: range) -> pa.Table:
        """Where the devices that are present are at the end of each round, and how far they moved in it."""
        numbers = np.arange(rounds.start - 1, rounds.stop)
        times = numbers.astype(np.float64) * self.roster.facts.period
        moved = np.diff([trajectory.distance(times) for trajectory in self.trajectories]).T
        row, device = np.nonzero(self.present(times[1:]))
        x, y, z = self.places(times[1:])[row, device].T
        when = {"round": numbers[1:][row], "time": times[1:][row], "device": device}
        return table(SCHEMAS["positions"], {**when, "x": x, "y": y, "z": z, "distance_moved": moved[row, device]})

    def legs(self, rounds: range) -> pa.Table:
        """The legs that start in these rounds. Round 1 also has those under way at time 0."""
        ends = np.arange(rounds.start - 1, rounds.stop) * self.roster.facts.period
        parts = []
        for path in self.trajectories:
            first, stop = np.searchsorted(path.legs[:, 0], ends[[0, -1]])
            parts.append(path.legs[path.leg_at(0.0) if rounds.start == 1 else first : stop])
        columns = dict(zip(SCHEMAS["legs"].names[2:], np.concatenate(parts).T, strict=True))
        number = rounds.start + np.searchsorted(ends[1:], columns["time"], side="right")
        device = np.repeat(np.arange(len(self)), [len(part) for part in parts])
        return table(SCHEMAS["legs"], columns | {"round": number, "device": device})


def assemble(settings: NetworkSettings, rounds: int) -> Fleet:
    """The fleet for a run of `rounds` rounds, or of fewer if a trace ends sooner."""
    if not settings.has_positions:
        return _of_contacts(settings, rounds)
    period, block = settings.schedule.period, settings.network.block_rounds
    members = settings.members()
    traces = {
        name: _read(mobility, group.count, name) for name, group, mobility in members if mobility.model == "trace"
    }
    settled: dict[str, Any] = {}
    notices: list[str] = []
    for name, trace in traces.items():
        where = f'groups."{name}".' if name else ""
        settled |= {f"{where}mobility.{key}": getattr(trace, key) for key in ("format", "coordinates")}
        notices += trace.notices
    if traces:
        # A run ends with its shortest trace, or sooner if no device is left: groups may share a trace by their ids.
        duration = min(trace.window for trace in traces.values())
        if len(traces) == len(members):
            duration = min(duration, max(trace.duration for trace in traces.values()))
        rounds, remarks = _rounds_within(duration, rounds, period)
        notices += remarks
    if len({trace.centre for trace in traces.values()} - {None}) > 1:
        notices.append(
            "The groups' traces are in degrees and each is centred on (0, 0), so the distances between groups are not "
            "the real ones. To keep those, put the traces into one folder and choose each group with mobility.ids."
        )

    # The last block is simulated whole, and the timetable of the round after it interferes.
    horizon = (math.ceil(rounds / block) * block + 2) * period
    trajectories: list[Trajectory] = []
    rows: list[dict[str, Any]] = []
    traced = {trace.centre: bounds(trace.trajectories, 0.0) for trace in traces.values() if trace.centre}
    by_group: dict[str, list[Trajectory]] = {}
    for name, group, given in members:
        mobility, remarks = in_metres(given, name, traced)
        notices += remarks
        request = PathRequest(mobility, group.count or len(mobility.positions), horizon, settings.seed, name)
        own = by_group[name] = traces[name].trajectories if name in traces else _generate(request)
        if group.antenna_height is not None:
            rise = np.eye(7)[3] * (group.antenna_height - settings.radio.antenna_height)
            own = [replace(trajectory, legs=trajectory.legs + rise) for trajectory in own]
        trajectories += [with_churn(trajectory, request, device) for device, trajectory in enumerate(own)]
        rows += [_of_group(settings, name, group, len(own)) | _describe(trajectory) for trajectory in own]
        if name in traces and all(np.ptp(t.position(_turns(t, rounds * period)), axis=0).max() == 0 for t in own):
            notices.append(
                f"Nobody in {Path(mobility.file or '').name} moves during the run's {rounds * period:g} s. "
                f"If movement begins later, set {prefix(name)}mobility.start."
            )

    if len(members) > 1 and settings.network.origin.simulated:
        metres = expected_range(settings.radio, max(row["tx_power"] for row in rows)) or LONG_RANGE
        notices += far_groups(by_group, {name for name, group, _ in members if group.roadside}, rounds * period, metres)
    buildings = None
    if settings.radio.buildings != "none":
        from ns3_scenarios.buildings.placement import place_buildings

        centres = {trace.centre for trace in traces.values()}
        buildings, remarks = place_buildings(settings, trajectories, rounds * period, centres)
        notices += remarks
    background, remarks = places_in_metres(settings.background.positions, "background.positions", traced)
    facts = Facts(rounds=rounds, period=period, settled=settled, notices=notices + remarks)
    return replace(_fleet(settings, trajectories, rows, facts, buildings), background=background)


def _of_contacts(settings: NetworkSettings, rounds: int) -> Fleet:
    """Groups take the trace's devices in turn. A path tells only when its device is present."""
    network, period = settings.network, settings.schedule.period
    trace = network.trace()
    rounds, notices = _rounds_within(trace.duration, rounds, period)
    if rounds < math.floor(trace.duration / period + 1e-9):
        met = np.union1d(*(trace.links[end][trace.links["start"] < rounds * period] for end in ("sender", "receiver")))
        notices.append(
            f"The run covers {rounds * period:,g} s of the trace's {trace.duration:,.0f} s, in which {len(met):,} of "
            f"its {len(trace.names):,} devices meet anybody. Raise rounds or schedule.period, or choose a part with "
            "network.start and network.end."
        )
    groups = [(name, group) for name, group, _ in settings.members() for _ in range(group.count or len(trace.names))]
    if len(groups) != len(trace.names):
        raise InputError(
            f"groups have {len(groups)} devices, but the trace has {len(trace.names)}. Change their counts, or choose "
            "devices with network.ids or network.max_devices."
        )
    spans = trace.presence(network.idle_timeout) if network.idle_timeout else [always()] * len(groups)
    trajectories = [Trajectory(name, np.zeros((1, 7)), own) for name, own in zip(trace.names, spans, strict=True)]
    rows = [
        _of_group(settings, name, group, group.count or len(groups)) | _describe(trajectory)
        for (name, group), trajectory in zip(groups, trajectories, strict=True)
    ]
    settled = {"network.format": trace.format} | ({"network.sighting": trace.sighting} if trace.sighting else {})
    facts = Facts(rounds=rounds, period=period, settled=settled, notices=trace.notices + notices)
    return _fleet(settings, trajectories, rows, facts)


def _rounds_within(duration: float, rounds: int, period: float) -> tuple[int, list[str]]:
    """With a notice if they are fewer than were asked for."""
    if duration < period:
        raise InputError(f"The trace lasts {duration:g} s, less than one schedule.period ({period:g} s).")
    if duration >= rounds * period - 1e-6:
        return rounds, []
    rounds = math.floor(duration / period + 1e-9)
    return rounds, [f"The trace ends after {duration:g} s, so the run has {rounds} rounds."]


def _of_group(settings: NetworkSettings, name: str, group: Group, count: int) -> dict[str, Any]:
    power = settings.radio.tx_power if group.tx_power is None else group.tx_power
    share = None if group.share is None else group.share / count
    return {"group": name, "slowdown": group.slowdown, "tx_power": power, "data_share": share}


def _fleet(
    settings: NetworkSettings,
    trajectories: list[Trajectory],
    rows: list[dict[str, Any]],
    facts: Facts,
    buildings: pa.Table | None = None,
) -> Fleet:
    """From the devices with a radio. `rows` are theirs in the device table."""
    if settings.backhaul.cloud:
        trajectories = [*trajectories, Trajectory.through(CLOUD, [0.0], [[0.0, 0.0]], np.empty((0, 2)))]
        cloud = {"group": CLOUD, "slowdown": 1.0, "tx_power": 0.0, "data_share": 0.0}
        rows = [*rows, cloud | _describe(trajectories[-1])]
    if len(rows) > MAX_DEVICES:
        raise InputError(f"The scenario has {len(rows)} devices, and the limit is {MAX_DEVICES}.")
    settings.check_count(len(rows), sum(settings.role(row["group"]) == "device" for row in rows))
    devices, times = _devices(rows, settings), np.array([settings.train_time(row["group"]) for row in rows])
    slow = _slow_training(settings, {row["group"] for row in rows if row["data_share"] != 0})
    roster = Roster(facts, devices, buildings)
    roster = roster.with_facts(settled=facts.settled | {"devices": len(rows)}, notices=facts.notices + slow)
    return Fleet(trajectories, roster, times, len(rows) - 1 if settings.backhaul.cloud else None)


def _slow_training(settings: NetworkSettings, groups: set[str]) -> list[str]:
    schedule, longest = settings.schedule, max(map(settings.train_time, groups), default=0.0)
    if longest + schedule.expiry <= schedule.period:
        return []
    effect = "have longer cycles" if schedule.mode == "async" else "send nothing"
    return [
        f"At their GFLOP/s, some devices train for {longest:.3g} s. That does not fit in schedule.period "
        f"({schedule.period:g} s) with a message's lifetime, so they {effect}."
    ]


def _generate(request: PathRequest) -> list[Trajectory]:
    stem = f"{request.group}-" if request.group else ""
    return [Trajectory(f"{stem}{device}", legs) for device, legs in enumerate(paths(request))]


def _read(mobility: Mobility, count: int | None, group: str) -> "Trace":
    from ns3_scenarios.traces.reading import read_trace

    arguments = mobility.trace_arguments()
    arguments["max_devices"] = count or mobility.max_devices
    trace = read_trace(Path(mobility.file or ""), **arguments)
    if count and len(trace.trajectories) < count:
        raise InputError(f"{prefix(group)}count is {count}, but the trace has {len(trace.trajectories)} devices.")
    return trace


def _turns(trajectory: Trajectory, end: float) -> Floats:
    return np.append(trajectory.legs[:, 0].clip(0, end), end)


def _describe(trajectory: Trajectory) -> dict[str, Any]:
    entry, leaves = (trajectory.spans[0, 0], trajectory.spans[-1, 1]) if len(trajectory.spans) else (math.nan,) * 2
    x, y, z = trajectory.position(np.nan_to_num(entry))
    leaves = leaves if leaves < math.inf else math.nan
    return {"name": trajectory.name, "entry": entry, "exit": leaves, "x": x, "y": y, "z": z}


def _devices(rows: list[dict[str, Any]], settings: NetworkSettings) -> pa.Table:
    columns: dict[str, Any] = {key: [row[key] for row in rows] for key in rows[0]}
    count = len(rows)
    # So the same vehicles straggle however many roadside units there are.
    mobile = np.flatnonzero([settings.role(group) == "device" for group in columns["group"]])
    order = seeds.stream(settings.seed, "stragglers").permutation(len(mobile))
    slow = mobile[order[: round(settings.schedule.stragglers * len(mobile))]]
    slowdown = np.array(columns["slowdown"])
    slowdown[slow] *= settings.schedule.straggler_slowdown
    shares = np.array(columns["data_share"], dtype=np.float64)
    if (unset := np.isnan(shares)).any():
        shares[unset] = max(0.0, round(1 - np.nansum(shares), 9)) / unset.sum()
    columns |= {} if settings.has_positions else dict.fromkeys("xyz")
    return table(DEVICES, columns | {"device": np.arange(count), "slowdown": slowdown, "data_share": shares})
