"""Whom the server selects in each round. All later times depend on when the model reaches them."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bridge.contract.federated import Server
from bridge.contract.rows import Rows
from bridge.support import seeds
from bridge.support.errors import InputError
from ns3_scenarios.fleet import Fleet
from ns3_scenarios.schedule.timetable import Timetable
from ns3_scenarios.trajectory import Floats


@dataclass(frozen=True)
class Selections:
    server: Server
    period: float
    lifetime: float
    sizes: tuple[int, int]
    """Bytes down and up."""
    rows: Rows
    """By `round` and `device`: the seconds of its `training`, and a `draw` from 0 to 1 for its delay.

    The server has a row in each round that it is there to begin. Unless it is selected, its training is endless.
    """

    def upload_time(self, rows: Rows, created: Floats) -> Floats:
        """A device that is late waits less, so that a lifetime is left for its upload."""
        room = rows["round"] * self.period - self.lifetime - created
        return np.asarray(created + rows["draw"] * room.clip(0, self.server.longest_delay(self.period)))


def notices(server: Server, fleet: Fleet) -> list[str]:
    """What the roster alone says against this server. It is an error if it is no device at all."""
    server.check(len(fleet))
    if server.device == fleet.cloud:
        raise InputError(f"server.device is {server.device}, the cloud, which has no radio. Name a roadside unit.")
    facts, found = fleet.roster.facts, []
    there = fleet.trajectories[server.device].present(np.arange(facts.rounds + 1) * facts.period)
    if missed := int((~(there[:-1] & there[1:])).sum()):
        found.append(
            f"The server, device {server.device}, is absent as {missed} of the {facts.rounds} rounds begin or end, and "
            "those merge nothing. Choose another server.device, or make it a fixed station with a group."
        )
    groups = fleet.roster.devices["group"].to_pylist()
    # A group of one, or one without data, may well be meant as the server.
    sizes, shares = Counter(groups), fleet.column("data_share")
    alone = [
        name for device, name in enumerate(groups) if device != fleet.cloud and (sizes[name] == 1 or not shares[device])
    ]
    if alone and groups[server.device] not in alone:
        found.append(
            f"The server is device {server.device}, of the group {groups[server.device]!r}. If {alone[0]!r} is meant "
            f"to be the server, set server.device = {groups.index(alone[0])}."
        )
    training = fleet.training_times[fleet.column("data_share") > 0]
    if slow := int((training >= facts.period).sum()):
        found.append(
            f"{slow} of the devices train for {facts.period:g} s or more, a whole round, so their data is never used. "
            f"Make schedule.period longer than {training.max():g} s, or the devices faster."
        )
    return found


def select_devices(server: Server, timetable: Timetable, rounds: range) -> Selections:
    fleet, schedule = timetable.fleet, timetable.schedule
    training = fleet.training_times
    found = []
    for number in rounds:
        present = fleet.present(np.array([(number - 1) * schedule.period]))[0]
        if number >= 1 and present[server.device]:
            rng = seeds.stream(timetable.seed, "selection", number)
            draws = rng.random(len(fleet))
            chosen = _selected(server, np.flatnonzero(present & (fleet.column("data_share") > 0)), rng)
            for device in np.union1d(chosen, [server.device]):
                found.append((number, device, training[device] if device in chosen else np.inf, draws[device]))
    numbers, devices, seconds, draws = np.array(found, np.float64).reshape(-1, 4).T
    rows = {"round": numbers.astype(int), "device": devices.astype(int), "training": seconds, "draw": draws}
    down, up = (exchange.bytes for exchange in timetable.plan.exchanges)
    return Selections(server, schedule.period, schedule.expiry, (down, up), rows)


def _selected(server: Server, candidates: NDArray[np.intp], rng: np.random.Generator) -> NDArray[np.intp]:
    count, chance = len(candidates), server.participation
    if server.sampling == "fixed" or chance == 1 or not count:
        return rng.permutation(candidates)[: max(1, round(chance * count))]
    # As if drawn again until somebody is in, without the wait: the first one in, then the others as usual.
    weights = (1 - chance) ** np.arange(count)
    first = rng.choice(count, p=weights / weights.sum())
    later = candidates[first + 1 :]
    return np.append(candidates[first], later[rng.random(count)[first + 1 :] < chance])
