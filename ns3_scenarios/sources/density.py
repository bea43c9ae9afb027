"""Find the area in which the radio measures a wanted density.

A few rounds in ns-3 give an effective range: the distance within which the measured share of pairs lies. The paths
alone then tell the density over the whole calibration time, and the area to try next.
"""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from bridge.contract.plan import Exchange, Plan
from bridge.support.errors import InputError
from ns3_scenarios.engines.scene import stage
from ns3_scenarios.engines.workers import Workers
from ns3_scenarios.fleet import Fleet, assemble
from ns3_scenarios.mobility.settings import MAX_METRES, MIN_SIDE
from ns3_scenarios.radio.link_budget import expected_range
from ns3_scenarios.radio.settings import Pcap
from ns3_scenarios.schedule.timetable import Timetable
from ns3_scenarios.settings import NetworkSettings
from ns3_scenarios.trajectory import Floats

# Fixed, so that the area does not depend on the number of rounds.
CALIBRATION_ROUNDS = 100
PROBED_ROUNDS = (10, 26, 42, 58, 74, 90)
CLOSE_ENOUGH, TOO_FAR, MAX_TRIES = 0.008, 0.03, 12
MAX_SENDERS = 100


@dataclass(frozen=True)
class Attempt:
    scale: float
    density: float
    next_scale: float


def with_target_density(settings: NetworkSettings, plan: Plan, workers: Workers) -> NetworkSettings:
    """The same settings with `mobility.area` scaled, and no target left."""
    target = settings.mobility.target_density
    assert target is not None
    # Density is a matter of broadcasts, so other traffic gets the area in which a broadcast of its size has it.
    plan = Plan(rounds=plan.rounds, exchanges=[Exchange(bytes=plan.exchanges[-1].bytes)])
    smallest, largest = MIN_SIDE / min(settings.mobility.area), MAX_METRES / max(settings.mobility.area)
    scale = 1.0
    if metres := expected_range(settings.radio, settings.radio.tx_power):
        scale = metres / _quantile(_distances(assemble(settings, CALIBRATION_ROUNDS), _all_times(settings)), target)
    attempts: list[Attempt] = []
    while len(attempts) < MAX_TRIES:
        scale = min(max(scale, smallest), largest)
        if any(math.isclose(scale, earlier.scale, rel_tol=1e-3) for earlier in attempts):
            break
        attempts.append(latest := _attempt(_scaled(settings, scale), scale, target, plan, workers))
        if abs(latest.density - target) <= CLOSE_ENOUGH:
            break
        scale = _next_scale(attempts, target, smallest)

    best = min(attempts, key=lambda attempt: abs(attempt.density - target))
    found = _scaled(settings, best.scale)
    if abs(best.density - target) > TOO_FAR:
        limit = "highest" if all(attempt.density < target for attempt in attempts) else "nearest"
        raise InputError(
            f"mobility.target_density = {target:g} cannot be reached. The {limit} density with this radio, traffic "
            f"and mobility is {best.density:.2f}, in an area of {found.mobility.area} m."
        )
    return found


def _next_scale(attempts: list[Attempt], target: float, smallest: float) -> float:
    proposed = attempts[-1].next_scale
    dense = max((attempt.scale for attempt in attempts if attempt.density > target), default=None)
    sparse = min((attempt.scale for attempt in attempts if attempt.density < target), default=None)
    if dense and sparse:
        return proposed if dense < proposed < sparse else math.sqrt(dense * sparse)
    if len(attempts) < 3:
        return proposed
    # Where losses, not distance, set the density, the effective range shrinks with the area and small steps stall.
    return proposed * 2 if dense else max(proposed / 2 ** (len(attempts) - 3), smallest)


def _attempt(settings: NetworkSettings, scale: float, target: float, plan: Plan, workers: Workers) -> Attempt:
    fleet = assemble(settings, CALIBRATION_ROUNDS)
    timetable = Timetable(settings.schedule.model_copy(update={"policy": None}), fleet, plan, settings.seed)
    rounds = [number for number in PROBED_ROUNDS if number <= fleet.roster.facts.rounds] or [1]
    quiet = settings.model_copy(update={"pcap": Pcap()})
    played = [tables for tables, _ in workers.play(stage(quiet, timetable, range(r, r + 1)) for r in rounds)]
    delivered = sum(pc.count(tables["deliveries"]["arrived_at"]).as_py() for tables in played)
    times, senders = (np.concatenate([t["messages"][name] for t in played]) for name in ("sent_at", "sender"))
    places, present = fleet.places(times), fleet.present(times)
    present[np.arange(len(times)), senders] = False
    probed = np.linalg.norm(places - places[np.arange(len(times)), senders, None], axis=-1)[present]
    if not len(probed):
        raise InputError("mobility.target_density needs at least two devices that are present and send.")
    if delivered == 0:
        return Attempt(scale, 0.0, scale / 3)
    share = min(1.0, delivered / len(probed))
    effective_range = _quantile(probed, share)
    distances = _distances(fleet, _all_times(settings)[: fleet.roster.facts.rounds])
    # The difference cancels ties, such as the equal distances of a grid.
    density = share + float(np.mean(distances <= effective_range) - np.mean(probed <= effective_range))
    return Attempt(scale, density, scale * effective_range / _quantile(distances, target))


def _scaled(settings: NetworkSettings, scale: float) -> NetworkSettings:
    area = [max(MIN_SIDE, round(side * scale, 1)) for side in settings.mobility.area]
    mobility = settings.mobility.model_copy(update={"area": area, "target_density": None})
    return settings.model_copy(update={"mobility": mobility})


def _all_times(settings: NetworkSettings) -> Floats:
    return (np.arange(CALIBRATION_ROUNDS) + 0.5) * settings.schedule.period


def _distances(fleet: Fleet, times: Floats) -> Floats:
    senders = np.arange(0, len(fleet), math.ceil(len(fleet) / MAX_SENDERS))
    others = senders[:, None] != np.arange(len(fleet))
    return np.concatenate(
        [
            np.linalg.norm(places[senders, None] - places, axis=-1)[others & present & present[senders, None]]
            for places, present in zip(fleet.places(times), fleet.present(times), strict=True)
        ]
    )


def _quantile(distances: Floats, share: float) -> float:
    return max(float(np.quantile(distances, share)), 1e-3) if len(distances) else 1.0
