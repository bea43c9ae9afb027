"""Decides whether positions are metres or degrees, and projects degrees onto a plane."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from bridge.support.input_file import FileMessages
from ns3_scenarios.traces.registry import OTHER_LENGTHS
from ns3_scenarios.traces.samples import LINE, MAX_COORDINATE, PLACE, TIME, Samples, X, Y
from ns3_scenarios.traces.selection import Selection
from ns3_scenarios.trajectory import Floats

# The projection stretches distances by 0.4% this far from its centre.
MAX_RADIUS = 1e6
# As metres a second this is a crawl, and as degrees a second it is faster than an airliner.
CRAWL = 0.005
# Metres a second. Few vehicles keep this up, and a walker in centimetres does.
RACING = 60.0
NOT_DEGREES = (
    'If the positions are metres, set mobility.coordinates = "metres". SUMO writes metres in spite of '
    "--fcd-output.geo when its network has no projection."
)


def decide(file: FileMessages, samples: Samples, setting: str, metres_by_custom: bool) -> str:
    if setting == "metres" and samples.coordinates == "degrees" and _looks_like_degrees(samples):
        raise file.error('SUMO wrote degrees (--fcd-output.geo), but mobility.coordinates is "metres".')
    if setting != "auto":
        return setting
    if samples.coordinates:
        return samples.coordinates
    if _looks_like_degrees(samples):
        _, x, y, _, line = next(iter(samples.rows.values()))[0]
        raise file.error(
            f"({x:.9g}, {y:.9g}) and the other positions could be longitude and latitude: as metres they hardly "
            'differ. Set mobility.coordinates to "degrees" or "metres".'
            + " If the times are not seconds, set mobility.time_unit too."
            * samples.clock_assumed,
            line,
        )
    if not metres_by_custom and _fit_on_globe(samples):
        file.tell(
            'x and y are read as metres. If they are longitude and latitude, set mobility.coordinates = "degrees".'
        )
    return "metres"


def to_metres(file: FileMessages, samples: Samples, setting: str) -> None:
    """For positions on a plane. A unit in a table's header has been applied already."""
    if setting in OTHER_LENGTHS:
        if samples.length_unit:
            raise file.error(f"the header gives the unit ({samples.length_unit}). Remove mobility.coordinates.")
        for rows in samples.rows.values():
            rows[:, PLACE] *= OTHER_LENGTHS[setting]
            for row in rows[(np.abs(rows[:, PLACE]) > MAX_COORDINATE).any(1)]:
                raise file.error(f"this position is too large for {setting}.", row[LINE])
    elif setting == "auto" and not samples.length_unit and (speed := samples.typical_speed()) > RACING:
        file.tell(
            f"read as metres and seconds, devices typically move at {speed:,.0f} m/s. If they do not, set "
            'mobility.coordinates to a unit such as "centimetres", or set mobility.time_unit.'
        )


def _off_globe(rows: Floats) -> Floats:
    outside: Floats = rows[(np.abs(rows[:, X]) > 180) | (np.abs(rows[:, Y]) > 90)]
    return outside


def _fit_on_globe(samples: Samples) -> bool:
    return not any(len(_off_globe(rows)) for rows in samples.rows.values())


def _looks_like_degrees(samples: Samples) -> bool:
    """Whether, read as metres, all devices would share one square metre or typically crawl."""
    corners = np.array([[rows[:, X : Y + 1].min(0), rows[:, X : Y + 1].max(0)] for rows in samples.rows.values()])
    # Longitude may be in y, which is no reason to read it as metres.
    if np.abs(corners).max() > 180:
        return False
    return bool(0 < np.ptp(corners, axis=(0, 1)).max() < 1 or 0 < samples.typical_speed() < CRAWL)


def middle(devices: Iterable[Floats]) -> tuple[float, float]:
    """Of the starts. A median that is one of the values holds against stray fixes, and across the date line."""
    starts = [rows[rows[:, TIME] == rows[0, TIME], X : Y + 1].min(0) for rows in devices]
    longitude, latitude = np.quantile(starts, 0.5, axis=0, method="higher").tolist()
    return longitude, latitude


def projection(centre: tuple[float, float]) -> Any:
    """From longitude and latitude to metres east and north of `centre`."""
    from pyproj import Proj

    return Proj(proj="aeqd", lon_0=centre[0], lat_0=centre[1], ellps="WGS84")


def project(
    file: FileMessages, samples: Samples, selection: Selection, centre: tuple[float, float]
) -> tuple[float, float]:
    """Turn (longitude, latitude) into metres east and north of the point that is returned.

    That is `centre`, the middle of the whole trace, so that all parts of one trace share a map. Only if the chosen
    devices are too far from it do they get their own.
    """
    hint = f" {NOT_DEGREES}" if samples.timesteps is not None else ""
    for rows in samples.rows.values():
        for _, x, y, _, line in _off_globe(rows):
            raise file.error(f"longitude {x:g}, latitude {y:g} is not on the globe. Are they swapped?{hint}", line)
    inside = [selection.inside(rows) for rows in samples.rows.values()]
    for longitude, latitude in (centre, middle(inside))[abs(centre[0]) > 180 or abs(centre[1]) > 90 :]:
        plane = projection((longitude, latitude))
        beyond = (row for rows in inside for row in rows[~(np.hypot(*plane(rows[:, X], rows[:, Y])) <= MAX_RADIUS)])
        if (far := next(beyond, None)) is None:
            break
    if far is not None:
        raise file.error(
            f"longitude {far[X]:g}, latitude {far[Y]:g} is over {MAX_RADIUS / 1000:,.0f} km from the middle of the "
            f"trace ({longitude:g}, {latitude:g}). Remove fixes that are wrong, or leave them out with mobility.ids, "
            f"mobility.start or mobility.end.{hint}",
            far[LINE],
        )
    for rows in samples.rows.values():
        rows[:, X], rows[:, Y] = plane(rows[:, X].copy(), rows[:, Y].copy())
    file.tell(f"degrees were projected to metres east and north of latitude {latitude:.6f}, longitude {longitude:.6f}.")
    return longitude, latitude


def surface_distance() -> Callable[[list[float], list[float]], float]:
    """Metres between two (longitude, latitude) pairs."""
    from pyproj import Geod

    globe = Geod(ellps="WGS84")
    return lambda a, b: float(globe.inv(a[0], a[1], b[0], b[1])[2])
