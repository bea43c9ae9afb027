"""From `radio.buildings` to the table of corners, in the metres in which the devices move."""

import functools
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from bridge.contract.report import BUILDINGS, table
from bridge.support.errors import InputError
from bridge.support.files import checksum
from bridge.support.input_file import FileMessages, InputFile
from bridge.support.parquet import DEGREES
from ns3_scenarios.buildings import files
from ns3_scenarios.mobility.settings import MAX_METRES
from ns3_scenarios.settings import NetworkSettings
from ns3_scenarios.traces.coordinates import projection
from ns3_scenarios.trajectory import Floats, Trajectory

MAX_CORNERS = 2_000_000
# Buildings that are farther than this from all that the devices visit are on another map.
MARGIN = 100.0
OFTEN_INDOORS, SAMPLED_TIMES = 0.1, 50
Centre = tuple[float, float] | None


def place_buildings(
    settings: NetworkSettings, paths: Sequence[Trajectory], duration: float, centres: set[Centre]
) -> tuple[pa.Table, list[str]]:
    """The table and its notices. `centres` are the longitudes and latitudes of the traces' origins."""
    name, visited = settings.radio.buildings, np.concatenate([_visited(path, duration) for path in paths])
    unused = ["Ideal links pass through buildings, which are only drawn."] * (not settings.network.source.has_frames)
    if name == "blocks":
        polygons = _blocks(settings)
        return corners_of(polygons), unused + _indoors(polygons, visited, "Only manhattan keeps to the streets.")
    if len(centres := centres - {None}) > 1:
        raise InputError(
            "radio.buildings needs one map, but each group's trace is centred on its own. Put the traces into one "
            "folder, and choose each group with mobility.ids."
        )
    polygons, notices = _from_file(Path(name), checksum(Path(name)), next(iter(centres), None))
    if not polygons:
        return BUILDINGS.empty_table(), notices
    if any(mobility.model == "trace" for _, _, mobility in settings.members()):
        apart = "They need one origin: make the polygons with polyconvert --net-file, from the trace's network."
        indoors = "If they should not be, the trace and the buildings are offset."
    else:
        apart = "Give the buildings in the metres of mobility.area or mobility.positions."
        indoors = "The mobility model does not avoid buildings. A trace from SUMO keeps to the streets."
    _check_overlap(FileMessages(Path(name)), polygons, visited, apart)
    notices = notices + _indoors(polygons, visited, indoors)
    return corners_of(polygons), unused + notices


def corners_of(polygons: Sequence[Any]) -> pa.Table:
    """A row for each corner. The first ring of a building is its outline, and any others are courtyards."""
    rings, building = shapely.get_rings(polygons, return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    return table(BUILDINGS, {"building": building[ring], "ring": ring, "x": points[:, 0], "y": points[:, 1]})


def _blocks(settings: NetworkSettings) -> list[Any]:
    grids = [mobility for _, _, mobility in settings.members() if mobility.model == "manhattan"]
    if len({(*mobility.area, *mobility.blocks) for mobility in grids}) > 1:
        raise InputError('radio.buildings = "blocks" needs one grid, but the groups differ in area or block.')
    if 5 * np.prod(counts := grids[0].blocks) > MAX_CORNERS:
        raise InputError(f"The grid has over {MAX_CORNERS // 5:,} blocks, the limit. Use a larger mobility.block.")
    size = np.divide(grids[0].area, counts)
    if (street := settings.radio.street_width or size.min() / 5) >= size.min():
        raise InputError(f"radio.street_width is {street:g} m, which leaves nothing of blocks of {size.min():g} m.")
    crossings = np.array(list(itertools.product(*map(range, counts)))) * size
    return list(shapely.box(*(crossings + street / 2).T, *(crossings + size - street / 2).T))


@functools.lru_cache(2)
def _from_file(path: Path, _content: str, centre: Centre) -> tuple[list[Any], list[str]]:
    if not (found := files.read(file := InputFile(path))).polygons:
        return [], list(file.notices.values())
    if shapely.get_num_coordinates(found.polygons).sum() > MAX_CORNERS:
        raise file.error(f"the buildings have over {MAX_CORNERS:,} corners, the limit. Cut out the part that you need.")
    polygons = _projected(file, found, centre)
    if not np.abs(shapely.bounds(polygons)).max() <= MAX_METRES:
        raise file.error(f"a building lies off the globe, or more than {MAX_METRES:,.0f} m from the origin.")
    # An outline that crosses itself falls into several.
    parts = shapely.get_parts(shapely.make_valid(polygons, method="structure", keep_collapsed=False))
    if not len(parts := parts[shapely.area(parts) > 0]):
        raise file.error("no building encloses any area.")
    return list(shapely.orient_polygons(parts)), list(file.notices.values())


def _projected(file: InputFile, found: files.Footprints, centre: Centre) -> Any:
    if found.system is None and centre is None:
        return found.polygons
    if found.system is None:
        raise file.error(
            "the trace is in degrees, but the buildings are in metres of no stated projection. Give both in degrees "
            "(polyconvert --proj.plain-geo), or both in the same metres (sumo without --fcd-output.geo)."
        )
    import pyproj

    try:
        system = pyproj.CRS(found.system)
    except pyproj.exceptions.CRSError:
        raise file.error(f"the projection {found.system!r:.100} is not known.") from None
    if centre is None and system.axis_info[0].unit_name != "metre":
        raise file.error(
            f"the buildings are in {system.axis_info[0].unit_name}s, but the devices move in metres, so nothing tells "
            "where they stand. Give a trace in degrees (sumo --fcd-output.geo), or the buildings in their metres."
        )
    if centre is None:
        return found.polygons
    to_degrees = pyproj.Transformer.from_crs(system, DEGREES, always_xy=True)
    plane = projection(centre)
    return shapely.transform(
        found.polygons, lambda points: np.column_stack(plane(*to_degrees.transform(*(points - found.offset).T)))
    )


def _visited(path: Trajectory, duration: float) -> Floats:
    times = np.append(np.linspace(0, duration, SAMPLED_TIMES), path.spans[:1, 0].clip(0))
    return path.position(times[path.present(times)])[:, :2]


def _check_overlap(file: FileMessages, polygons: list[Any], visited: Floats, advice: str) -> None:
    if not len(visited):
        return
    built, seen = shapely.total_bounds(polygons).reshape(2, 2), np.array([visited.min(0), visited.max(0)])
    if (built[0] - seen[1] > MARGIN).any() or (seen[0] - built[1] > MARGIN).any():
        there, here = (
            "x from {:,.0f} to {:,.0f} and y from {:,.0f} to {:,.0f}".format(*b.T.flat) for b in (built, seen)
        )
        raise file.error(
            f"the buildings have {there} m, but the devices have {here} m, so the two do not overlap. {advice}"
        )


def _indoors(polygons: list[Any], visited: Floats, advice: str) -> list[str]:
    share = len(set(shapely.STRtree(polygons).query(shapely.points(visited), predicate="within")[0])) / max(
        1, len(visited)
    )
    return [f"Devices are indoors for {share:.0%} of the time. {advice}"] * (share > OFTEN_INDOORS)
