"""Footprints from OpenStreetMap, a SUMO polygon file, GeoJSON or GeoParquet, in the file's own coordinates."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from xml.parsers import expat

import numpy as np
import shapely
from shapely.geometry import mapping, shape

from bridge.support import parquet
from bridge.support.input_file import InputFile, some
from bridge.support.numbers import number
from bridge.support.parquet import DEGREES
from ns3_scenarios.buildings import osm
from ns3_scenarios.traces.formats.fcd import TRUE
from ns3_scenarios.traces.xml_stream import parse

MAX_BYTES = 200_000_000
# As metres this is less than a shoe, and as degrees more than any house.
TINY = 0.05
# OpenStreetMap's keys for areas that are no buildings.
OTHER_AREAS = {"landuse", "leisure", "natural", "water", "waterway", "highway", "boundary", "place", "amenity"}
OPEN = "whose outline is not closed"


@dataclass
class Footprints:
    polygons: list[Any] = field(default_factory=list)
    system: str | None = None
    """The coordinate reference system as PROJ names it, if the file tells."""
    offset: tuple[float, float] = (0.0, 0.0)
    """What SUMO has added to the projected coordinates."""
    passed_over: Counter[str] = field(default_factory=Counter)
    """How many shapes of each kind are no buildings."""


def read(file: InputFile) -> Footprints:
    with file.open() as stream:
        if len(content := stream.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise file.error(f"the file holds more than {MAX_BYTES:,} bytes. Cut out the part that the devices visit.")
    if not file.first_bytes:
        raise file.error("the file is empty.")
    if osm_format := osm.format_of(file.first_bytes):
        found = Footprints(system=DEGREES)
        found.polygons = osm.read(file, content, osm_format, found.passed_over)
    elif parquet.is_parquet(file):
        found = _geoparquet(file)
    elif file.first_bytes.startswith((b"<", b"{")):
        found = _SumoPolygons(file).found if file.first_bytes.startswith(b"<") else _geojson(file, content)
    else:
        raise file.error(
            "radio.buildings takes .osm, .osm.pbf, GeoJSON, GeoParquet or SUMO's polygons, and this is none of them."
        )
    others = some([f"{count:,} {kind:.40}" for kind, count in found.passed_over.most_common()])
    if not found.polygons and not found.passed_over[OPEN]:
        raise file.error(f"the file has no buildings{f', only {others}' * bool(others)}.")
    if others:
        file.tell(f"{len(found.polygons):,} shapes are buildings, and these are passed over: {others}.")
    if not found.polygons:
        return found
    bounds = shapely.bounds(found.polygons)
    if not np.isfinite(bounds).all():
        raise file.error("a building has a coordinate that is not a number.")
    if found.system is None and np.abs(bounds).max() <= 180 and np.median(bounds[:, 2:] - bounds[:, :2]) < TINY:
        found.system = DEGREES
    return found


class _SumoPolygons:
    def __init__(self, file: InputFile) -> None:
        self.found, self._units, self._lines = Footprints(), set[bool](), list[Any]()
        self._parser = parser = expat.ParserCreate()
        parser.StartElementHandler = self._root
        parse(file, parser, "the file is cut short.")
        if True in self._units:
            self.found.system, self.found.offset = DEGREES, (0.0, 0.0)
        if self._lines:
            self._join_lines()
        if courtyards := self._cut_courtyards():
            file.tell(
                f"{courtyards:,} polygons lie wholly inside another, and are taken for its courtyards. The map's .osm "
                "file would tell courtyards from towers."
            )

    def _join_lines(self) -> None:
        """polyconvert writes an outline that consists of several ways as a line for each."""
        areas = shapely.get_parts(shapely.polygonize(shapely.get_parts(shapely.union_all(self._lines))))
        self.found.polygons += [shapely.Polygon(area.exterior) for area in areas]
        walls = shapely.union_all(shapely.boundary(areas))
        if unused := int((shapely.length(shapely.intersection(self._lines, walls)) == 0).sum()):
            self.found.passed_over[OPEN] += unused

    def _cut_courtyards(self) -> int:
        """SUMO's polygons have no holes, so polyconvert writes a courtyard as a building inside a building."""
        polygons = np.array(self.found.polygons, object)
        outer, inner = shapely.STRtree(polygons).query(polygons, predicate="contains_properly")
        depth = np.bincount(inner, minlength=len(polygons))
        for house, yard in zip(outer, inner, strict=True):
            if depth[yard] % 2 == 1 and depth[house] == depth[yard] - 1:
                polygons[house] = shapely.Polygon(
                    polygons[house].exterior, [*polygons[house].interiors, polygons[yard].exterior]
                )
        self.found.polygons = list(polygons[depth % 2 == 0])
        return int((depth % 2).sum())

    def _root(self, tag: str, _: dict[str, str]) -> None:
        if tag not in ("additional", "additionals", "shapes", "polygons"):
            raise ValueError(f"the root element is <{tag}>, so this is no polygon file. SUMO's polyconvert makes one.")
        self._parser.StartElementHandler = self._element

    def _element(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "location" and attributes.get("projParameter", "!") not in ("!", "-", "."):
            self.found.system, self.found.offset = attributes["projParameter"], _point(attributes.get("netOffset", ""))
        elif tag == "poly" and not (kind := attributes.get("type", "")).lower().startswith("building"):
            self.found.passed_over[f"of type {kind!r}"] += 1
        elif tag == "poly":
            self._units.add(attributes.get("geo", "").lower() in TRUE)
            if len(self._units) > 1:
                raise ValueError("some buildings are in degrees and some in metres. Use one unit for all.")
            corners = [_point(each) for each in attributes.get("shape", "").split()]
            # SUMO closes only what it fills.
            if corners[:1] != corners[-1:] and attributes.get("fill", "1").lower() not in TRUE:
                self._lines.append(shapely.LineString(corners))
            elif len(set(corners)) < 3:
                self.found.passed_over["with fewer than three corners"] += 1
            else:
                self.found.polygons.append(shapely.Polygon(corners))


def _point(text: str) -> tuple[float, float]:
    if len(parts := text.split(",")) not in (2, 3):
        raise ValueError(f"a corner is x,y or x,y,z, not {text!r:.60}.")
    return number(parts[0], "x"), number(parts[1], "y")


def _geojson(file: InputFile, content: bytes) -> Footprints:
    try:
        whole = json.loads(content)
        system = str(whole["crs"]["properties"]["name"]) if whole.get("crs") else None
        return _of_features(file, list(_features(whole)), system)
    except json.JSONDecodeError as error:
        raise file.error(f"the JSON is malformed: {error.msg}.", error.lineno) from None
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
        raise file.error(f"this is JSON, but not GeoJSON ({error!r:.100}).") from None


def _geoparquet(file: InputFile) -> Footprints:
    if not parquet.has_shapes(table := parquet.read_parquet(file)):
        raise file.error("this is Parquet, but not GeoParquet: nothing says which column holds the geometry.")
    shapes, system = parquet.shapes(file, table)
    tags = table.select([name for name in table.column_names if name.lower() in OTHER_AREAS | osm.KEYS]).to_pylist()
    rows = zip(tags or [{}] * len(shapes), shapes, strict=True)
    return _of_features(file, [each for own, it in rows for each in _features(it and mapping(it), own)], system)


def _of_features(file: InputFile, features: list[tuple[dict[str, Any], Any]], system: str | None) -> Footprints:
    found, tagged = Footprints(system=system), any(tags.get("building") for tags, _ in features)
    for place, (tags, geometry) in enumerate(features, 1):
        kind = geometry["type"] if geometry else "empty"
        if kind not in ("Polygon", "MultiPolygon"):
            found.passed_over[f"of type {kind!r}"] += 1
        elif tags.get("building", "no") in ("no", "", None) and (tagged or any(map(tags.get, OTHER_AREAS))):
            found.passed_over["without the property building"] += 1
        elif reason := osm.why_open(tags):
            found.passed_over[reason] += 1
        else:
            found.polygons += _polygons(file, place, geometry)
    return found


def _polygons(file: InputFile, place: int, geometry: Any) -> list[Any]:
    try:
        return [part for part in shapely.get_parts(shapely.force_2d(shape(geometry))) if not part.is_empty]
    except (LookupError, TypeError, ValueError, shapely.errors.ShapelyError) as error:
        raise file.error(f"shape {place} is not a polygon of numbers ({error}).") from None


def _features(item: Any, tags: Any = None) -> Iterator[tuple[dict[str, Any], Any]]:
    """Each geometry, with the properties of its feature."""
    kind = item["type"] if item else None
    if kind in ("FeatureCollection", "GeometryCollection"):
        for member in item["features" if kind == "FeatureCollection" else "geometries"]:
            yield from _features(member, tags)
    elif kind == "Feature":
        yield from _features(item["geometry"], item.get("properties"))
    else:
        yield {name.lower(): value for name, value in (tags or {}).items()}, item
