"""How many devices a radio reaches and for how long, worked out on paper from a sample of places."""

import contextlib
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bridge.contract.report import arrays
from bridge.contract.rows import Rows
from bridge.support import seeds
from bridge.support.errors import InputError
from ns3_scenarios.fleet import Fleet, assemble
from ns3_scenarios.mobility.registry import needs_ns3
from ns3_scenarios.mobility.settings import Mobility
from ns3_scenarios.radio.link_budget import expected_range
from ns3_scenarios.settings import DEVICES, NetworkSettings
from ns3_scenarios.trajectory import Floats, Trajectory

MOMENTS, MAX_PAIRS = 8, 4000
# Seconds between the two looks from which the rate of breaking links follows.
STEP = 0.5


@dataclass(frozen=True)
class Neighbourhood:
    range: float | None
    """In the open."""
    devices: int
    share: float
    """Of the devices, those that are in range of an average one. It counts itself."""
    contact: float
    """The mean seconds for which two devices stay in range."""


def neighbourhood(settings: NetworkSettings, fleet: Fleet | None = None) -> Neighbourhood:
    """Without a fleet, it is made here unless that would need ns-3."""
    radio = settings.radio
    metres = expected_range(radio, radio.tx_power, settings.transport.frame_bytes)
    if fleet is None and not any(needs_ns3(mobility.model) for _, _, mobility in settings.members()):
        # A run reports what is wrong with its files.
        with contextlib.suppress(InputError):
            fleet = assemble(settings, settings.rounds)
    count, moments, buildings = _typical(settings) if fleet is None else _sampled(fleet)
    if metres is None or count < 2 or not moments:
        return Neighbourhood(metres, count, settings.mobility.target_density or 1.0, math.inf)
    pairs = np.concatenate([_pairs(places) for places in moments], axis=1)
    before, after = (_in_range(settings, metres, each, buildings) for each in pairs)
    share = settings.mobility.target_density or (1 + (count - 1) * float(before.mean())) / count
    # Links come up as often as they break, so counting both halves the noise.
    changes = (before != after).sum() / 2
    return Neighbourhood(metres, count, share, float(STEP * before.sum() / changes) if changes else math.inf)


def count_and_places(settings: NetworkSettings) -> tuple[int, Floats]:
    """How many devices there are, and a sample of places as the mobility spreads them."""
    counts = (
        group.count or len(mobility.positions) or settings.devices or DEVICES
        for _, group, mobility in settings.members()
    )
    return sum(counts), _typical_places(settings.mobility)


Sample = tuple[int, list[Floats], object]
"""The devices; for some moments, places by (now or a step later, device, axis); and the table of buildings."""


def _sampled(fleet: Fleet) -> Sample:
    times = (np.arange(MOMENTS) + 0.5) / MOMENTS * fleet.roster.facts.rounds * fleet.roster.facts.period
    present, places = fleet.present(times), np.stack([fleet.places(times), fleet.places(times + STEP)], axis=1)
    moments = [own[:, there, :2] for own, there in zip(places, present, strict=True) if there.sum() > 1]
    return round(present.sum(1).mean()), moments, fleet.roster.buildings


def _typical(settings: NetworkSettings) -> Sample:
    (count, places), draw, buildings = count_and_places(settings), seeds.stream(0, "headings"), None
    slowest, fastest = settings.mobility.speed
    speeds = draw.uniform(slowest, fastest, len(places)) * (settings.mobility.model != "static")
    steps = STEP * speeds * np.exp(2j * np.pi * draw.random(len(places)))
    if settings.radio.buildings != "none":
        from ns3_scenarios.buildings.placement import place_buildings

        paths = [Trajectory.through("", [0.0], [place]) for place in places[:50].tolist()]
        with contextlib.suppress(InputError):
            buildings, _ = place_buildings(settings, paths, 1.0, set())
    both = np.stack([places, places + np.column_stack([steps.real, steps.imag])])
    return count, np.array_split(both, max(1, len(places) // 100), axis=1), buildings


def _typical_places(mobility: Mobility) -> Floats:
    if not mobility.fills_area and mobility.positions:
        return np.array([place[:2] for place in mobility.positions])
    draw = seeds.stream(0, "budget")
    starts, ends = draw.random((2, 1000, 2)) * mobility.area
    if mobility.model != "random-waypoint":
        return np.asarray(starts)
    # Walkers are found on long legs more often than on short ones, which crowds the middle.
    lengths = np.linalg.norm(ends - starts, axis=1)
    places = starts + draw.random((1000, 1)) * (ends - starts)
    return np.asarray(draw.choice(places, 1000, p=lengths / lengths.sum()))


def _pairs(places: Floats) -> Floats:
    """By (now or a step later, pair, end, axis)."""
    ends = np.column_stack(np.triu_indices(places.shape[1], 1))
    return places[:, seeds.stream(0, "pairs").permutation(ends)[:MAX_PAIRS]]


def _in_range(settings: NetworkSettings, metres: float, pairs: Floats, buildings: object) -> NDArray[np.bool_]:
    distances = np.linalg.norm(pairs[:, 0] - pairs[:, 1], axis=1)
    near: NDArray[np.bool_] = distances <= metres
    if buildings is not None and near.any():
        radio, (wall, indoors) = settings.radio, settings.radio.building_losses
        walls, inside = _crossed(pairs[near], arrays(buildings))
        losses, places = np.unique((wall * walls + indoors * inside).round(), return_inverse=True)
        reach = [expected_range(radio, radio.tx_power - loss, settings.transport.frame_bytes) for loss in losses]
        near[near] = distances[near] <= np.array(reach)[places]
    return near


def _crossed(pairs: Floats, corners: Rows) -> tuple[NDArray[Any], NDArray[Any]]:
    """For each pair, the walls and the metres of building between its ends."""
    import shapely

    rings = shapely.linearrings(corners["x"], corners["y"], indices=corners["ring"])
    owners = corners["building"][np.unique(corners["ring"], return_index=True)[1]]
    polygons, lines = shapely.polygons(rings, indices=owners), shapely.linestrings(pairs)
    line, polygon = shapely.STRtree(polygons).query(lines, predicate="intersects")
    within = shapely.intersection(lines[line], polygons[polygon])
    walls = 2 * shapely.get_num_geometries(within)
    return np.bincount(line, walls, len(pairs)), np.bincount(line, shapely.length(within), len(pairs))
