"""OpenStreetMap's buildings: which of them stand in a signal's way, and their outlines from XML or PBF."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import shapely

from bridge.support.input_file import InputFile

# The tags that `why_open` looks at.
KEYS = {"building", "location", "layer", "parking", "building:levels", "height"}


def format_of(first_bytes: bytes) -> str | None:
    return "pbf" if b"OSMHeader" in first_bytes[:20] else "osm" if re.search(rb"<osm[\s>]", first_bytes) else None


def why_open(tags: Mapping[str, Any]) -> str | None:
    """Why a building with these tags blocks nothing. A house above its car park has storeys or a height."""
    kind, location, layer, parking = (
        str(tags.get(key)).strip().lower() for key in ("building", "location", "layer", "parking")
    )
    if kind in ("no", "roof"):
        return f"with building={kind}"
    rises = any(re.search("[1-9]", str(tags.get(key))) for key in ("building:levels", "height"))
    below = layer.startswith("-") or parking == "underground"
    return "under the ground" if location == "underground" or (below and not rises and location != "surface") else None


def read(file: InputFile, content: bytes, kind: str, passed_over: Counter[str]) -> list[Any]:
    """Polygons in degrees."""
    import osmium

    try:
        outlines, ways, places = _elements(content, kind, passed_over)
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise file.error(f"this OpenStreetMap file is damaged or cut short ({error}).") from None
    polygons: list[Any] = []
    for members in outlines:
        lines = [[places.get(node) for node in ways.get(way, ())] for way in members]
        whole = lines and all(len(line) > 1 and all(line) for line in lines)
        area = shapely.build_area(shapely.node(shapely.MultiLineString(lines))) if whole else None
        if not (parts := list(shapely.get_parts(area))):
            passed_over["whose outline is not whole"] += 1
        polygons += parts
    return polygons


def _elements(
    content: bytes, kind: str, passed_over: Counter[str]
) -> tuple[list[list[int]], dict[int, list[int]], dict[int, tuple[float, float]]]:
    """Each building's ways, each way's nodes and each node's place.

    osmium's own assembly needs sorted elements with positive ids, which Overpass and JOSM do not write.
    """
    import osmium

    def each(entity: Any) -> Any:
        return osmium.FileProcessor(osmium.io.FileBuffer(content, kind), entity)

    def blocks(element: Any) -> bool:
        if reason := "building" in element.tags and why_open(dict(element.tags)):
            passed_over[reason] += 1
        return "building" in element.tags and not reason

    outlines, outer, ways, places = [], set[int](), {}, dict[int, tuple[float, float]]()
    for relation in each(osmium.osm.RELATION):
        if relation.tags.get("type") == "multipolygon" and blocks(relation):
            outlines.append([member.ref for member in relation.members if member.type == "w"])
            outer |= {member.ref for member in relation.members if member.type == "w" and member.role != "inner"}
    members = {way for outline in outlines for way in outline}
    for way in each(osmium.osm.WAY):
        # An outer way may repeat its relation's tags, and would then fill the courtyards.
        if alone := way.id not in outer and blocks(way):
            outlines.append([way.id])
        if alone or way.id in members:
            ways[way.id] = [node.ref for node in way.nodes]
            places |= {node.ref: (node.lon, node.lat) for node in way.nodes if node.location.valid()}
    corners = {node for nodes in ways.values() for node in nodes}
    for node in each(osmium.osm.NODE):
        if node.id in corners and node.location.valid():
            places[node.id] = node.lon, node.lat
    return outlines, ways, places
