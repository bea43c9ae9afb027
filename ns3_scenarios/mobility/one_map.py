"""Keeps the groups of a scenario on one map: places given in degrees, and groups that are far from the rest."""

from collections.abc import Mapping, Sequence

import numpy as np

from bridge.support.errors import InputError
from ns3_scenarios.mobility.settings import Mobility, prefix
from ns3_scenarios.trajectory import Floats, Trajectory

Centre = tuple[float, float]
Places = list[list[float]]
# Places that would be within so many metres of a trace as degrees are not meant as metres.
BESIDE = 50_000.0


def bounds(paths: Sequence[Trajectory], end: float) -> Floats:
    """The lowest and the highest x and y at which these devices begin a leg, or are at `end`."""
    places = np.concatenate([path.position(np.append(path.legs[:, 0], end))[:, :2] for path in paths])
    return np.array([places.min(0), places.max(0)])


def in_metres(mobility: Mobility, group: str, traced: Mapping[Centre, Floats]) -> tuple[Mobility, list[str]]:
    """With its places projected if they are degrees, and the notices. `traced` has the bounds of traces in degrees."""
    name = "positions" if mobility.positions else "road"
    if mobility.model != "static":
        return mobility, []
    places, notices = places_in_metres(getattr(mobility, name), f"{prefix(group)}mobility.{name}", traced)
    return mobility.model_copy(update={name: places}), notices


def places_in_metres(given: Places, setting: str, traced: Mapping[Centre, Floats]) -> tuple[Places, list[str]]:
    if not given:
        return given, []
    places = np.array([place[:2] for place in given])
    for centre, area in traced.items():
        if (metres := _beside(places, centre, area)) is not None:
            moved = [[*point, *place[2:]] for point, place in zip(metres.tolist(), given, strict=True)]
            return moved, [f"{setting} is read as longitude and latitude, like the trace that it lies beside."]
        if _beside(places[:, ::-1], centre, area) is not None:
            raise InputError(f"{setting} has the latitude first ({given[0]}). Write [longitude, latitude].")
    if np.abs(places).max() <= 180 and 0 < np.ptp(places, axis=0).max() < 1:
        return given, [
            f"{setting} is read as metres, so its places are less than 1 m apart. Longitude and latitude are "
            f"understood only within {BESIDE / 1000:g} km of a trace in degrees."
        ]
    return given, []


def far_groups(
    paths: Mapping[str, Sequence[Trajectory]], roadside: set[str], end: float, radio_range: float
) -> list[str]:
    """Notices for the groups that stay far from all others, and for single roadside units that do."""
    areas, notices = {name: bounds(own, end) for name, own in paths.items()}, []
    # Of two groups that are far apart, only the later one is told.
    order = sorted(paths, key=lambda name: name in roadside)
    for place, name in enumerate(order):
        earlier = [areas[other] for other in order[:place] if other not in roadside]
        others = earlier + [areas[other] for other in order[place + 1 :] if other not in roadside]
        parts = {repr(path.name): bounds([path], end) for path in paths[name]} if name in roadside else {}
        gaps = {
            who: min(_gap(area, other) for other in others)
            for who, area in (parts or {f"The group {name!r}": areas[name]}).items()
            if earlier
        }
        if far := [who for who, gap in gaps.items() if gap > 2 * radio_range]:
            more = f", and {len(far) - 1:,} more of its group are out of range too" * (len(far) > 1)
            low, high = np.min(others, axis=(0, 1)), np.max(others, axis=(0, 1))
            notices.append(
                f"{'The roadside unit ' * bool(parts)}{far[0]} is at least {gaps[far[0]]:,.0f} m from every device of "
                f"the other groups{more}. Those have x from {low[0]:,.0f} to {high[0]:,.0f} and y from {low[1]:,.0f} "
                f"to {high[1]:,.0f} m. Check that {prefix(name)}mobility has the same origin."
            )
    return notices


def _beside(degrees: Floats, centre: Centre, area: Floats) -> Floats | None:
    """In metres, if all are near the area."""
    from ns3_scenarios.traces.coordinates import projection

    metres = np.column_stack(projection(centre)(*degrees.T))
    on_globe = (np.abs(degrees) <= (180, 90)).all()
    return metres if on_globe and all(_gap(np.array([place, place]), area) <= BESIDE for place in metres) else None


def _gap(one: Floats, other: Floats) -> float:
    return float(np.linalg.norm(np.maximum(one[0] - other[1], other[0] - one[1]).clip(0)))
