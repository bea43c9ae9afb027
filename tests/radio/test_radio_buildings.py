"""Walls and metres indoors, as ns-3's channel sees them."""

import json
import re
import tomllib
from pathlib import Path

import numpy as np
import osmium
import pyarrow as pa
import pyproj
import pytest
import shapely
from pyarrow import parquet
from shapely import Polygon, box
from support import scenario

from benchmarks.validate.bench import frames_received, play, scene
from bridge.support.errors import InputError
from ns3_scenarios.buildings.placement import corners_of
from ns3_scenarios.engines.scene import Station
from ns3_scenarios.fleet import assemble
from ns3_scenarios.radio.settings import Radio

HOUSE, NEXT_DOOR = box(10, 0, 20, 10), box(20, 0, 35, 10)
COURTYARD = Polygon(box(10, 0, 40, 30).exterior, [box(15, 5, 32, 25).exterior])
L_SHAPE = Polygon([(0, 0), (20, 0), (20, 10), (10, 10), (10, 20), (0, 20)])


def losses(polygons, places, wall, metre):
    """By sender and receiver. The model "range" loses nothing itself."""
    radio = Radio(loss="range", range=1e6, wall_loss=wall, indoor_loss=metre)
    devices = [Station.fixed(list(place), 0.0) for place in places]
    links = play(scene(devices, (), radio, buildings=corners_of(polygons)), everyone=True)["links"]
    return -links.set_index(["sender", "receiver"])["rx_power"]


@pytest.mark.parametrize("offset", [(0, 0), (646_000.25, 5_493_000.75)], ids=["local", "UTM"])
@pytest.mark.parametrize(
    ("polygons", "one", "other", "walls", "metres"),
    [
        pytest.param([HOUSE], (0, 12), (50, 12), 0, 0, id="no wall"),
        pytest.param([HOUSE], (0, 5), (9, 5), 0, 0, id="short of the house"),
        pytest.param([HOUSE], (0, 5), (50, 5), 2, 10, id="one house"),
        pytest.param([HOUSE], (15, -9), (15, 40), 2, 10, id="northwards"),
        pytest.param([HOUSE], (6, -2), (30, 16), 2, 12.5, id="at a slant"),
        pytest.param([COURTYARD], (0, 10), (50, 10), 4, 13, id="across a courtyard"),
        pytest.param([COURTYARD], (0, 10), (20, 10), 2, 5, id="into a courtyard"),
        pytest.param([COURTYARD], (16, 10), (30, 20), 0, 0, id="within a courtyard"),
        pytest.param([HOUSE], (0, 0), (20, 20), 0, 0, id="a corner grazed"),
        pytest.param([HOUSE], (10, -10), (30, 10), 0, 0, id="the opposite corner grazed"),
        pytest.param([HOUSE], (0, -10), (30, 20), 2, 200**0.5, id="from corner to corner"),
        pytest.param([L_SHAPE], (-5, 25), (25, -5), 2, 800**0.5, id="an inner corner grazed"),
        pytest.param([HOUSE], (0, 10), (50, 10), 0, 0, id="along a wall"),
        pytest.param([HOUSE], (0, 0), (50, 0), 0, 0, id="along the opposite wall"),
        pytest.param([HOUSE], (0, 5), (14, 5), 1, 4, id="an end indoors"),
        pytest.param([HOUSE], (11, 1), (14, 5), 0, 5, id="both ends indoors"),
        pytest.param([HOUSE], (0, 5), (10, 5), 0, 0, id="an end at the near wall"),
        pytest.param([HOUSE, NEXT_DOOR], (0, 5), (50, 5), 4, 25, id="a shared wall"),
        pytest.param([HOUSE, HOUSE], (0, 5), (50, 5), 2, 10, id="a house listed twice"),
        pytest.param([HOUSE, box(16, 2, 30, 8)], (0, 5), (50, 5), 4, 20, id="houses that overlap"),
    ],
)
def test_hand_worked_geometry(polygons, one, other, walls, metres, offset):
    moved = shapely.transform(polygons, lambda points: points + offset)
    found = losses(moved, np.add([one, other], offset).tolist(), 9, 0.4)
    assert found[0, 1] == found[1, 0] == pytest.approx(9 * walls + 0.4 * metres, abs=1e-7)


def test_a_random_town_agrees_with_shapely():
    draw = np.random.default_rng(0)
    centres = np.mgrid[0:500:50, 0:500:50].reshape(2, -1).T
    angles = np.sort(draw.uniform(0, 2 * np.pi, (100, 7)))
    rays = draw.uniform(5, 24, (100, 7, 1)) * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    town = [house for house in shapely.polygons(centres[:, None] + rays) if house.is_valid]
    places = draw.uniform(-150, 600, (40, 2))
    walls, metres = losses(town, places.tolist(), 1, 0), losses(town, places.tolist(), 0, 1)
    lines, built = shapely.linestrings(places[np.array(walls.index.tolist())]), shapely.union_all(town)
    assert metres.to_numpy() == pytest.approx(shapely.length(shapely.intersection(lines, built)), abs=0.011)
    crossings = shapely.get_num_coordinates(shapely.intersection(lines, built.boundary))
    # A way indoors of under a centimetre counts as a graze.
    assert (walls.to_numpy() != crossings).sum() <= 4 < crossings.max()


def test_a_house_takes_a_link_and_its_deliveries():
    radio = Radio(standard="p")
    devices = [Station.fixed(place, 16.02) for place in ([0, 5], [50, 5], [0, 55])]
    tables = play(scene(devices, radio=radio, buildings=corners_of([HOUSE])))
    assert tables["deliveries"].query("outcome == 'delivered'")["receiver"].tolist() == [2]
    assert tables["links"].query("sender == 0")["receiver"].tolist() == [2]


def buildings(tmp_path, content, trace="id,time,x,y\n1,0,0,5\n1,30,50,-5\n", name="map.txt"):
    (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
    (tmp_path / "t.csv").write_text(trace)
    changes = {"mobility.model": "trace", "mobility.file": tmp_path / "t.csv", "radio.buildings": tmp_path / name}
    return assemble(scenario(changes), 6)


def footprints(fleet):
    corners = fleet.roster.buildings.to_pandas()
    rings = corners.groupby(["building", "ring"]).apply(lambda ring: ring[["x", "y"]].to_numpy())
    return [Polygon(own.iloc[0], own.iloc[1:].tolist()) for _, own in rings.groupby("building")]


def poly(polygon, kind="building", more=""):
    shape = " ".join(f"{x!r},{y!r}" for x, y in polygon.exterior.coords)
    return f'<poly id="a" type="{kind}" {more} shape="{shape}"/>'


def features(*pairs, **more):
    found = [{"type": "Feature", "properties": tags, "geometry": each.__geo_interface__} for each, tags in pairs]
    return {"type": "FeatureCollection", "features": found, **more}


def test_only_buildings_are_read(tmp_path):
    sumo = buildings(tmp_path, f"<additional>{poly(HOUSE, 'Building.yes')}{poly(NEXT_DOOR, 'water')}</additional>")
    assert [house.equals(HOUSE) for house in footprints(sumo)] == [True]
    assert any("1 of type 'water'" in notice for notice in sumo.roster.facts.notices)
    nested = [box(10, 0, 40, 30), box(15, 5, 32, 25), box(20, 10, 22, 12)]
    house, shed = footprints(buildings(tmp_path, f"<additionals>{''.join(map(poly, nested))}</additionals>"))
    assert (house.equals(COURTYARD), shed.area) == (True, 4)
    shapes = (COURTYARD, {"building": "yes"}), (HOUSE, {"leisure": "park"}), (shapely.Point(1, 2), None)
    shapes += ((NEXT_DOOR, {"building": "", "landuse": "grass"}),)
    assert [house.equals(COURTYARD) for house in footprints(buildings(tmp_path, features(*shapes)))] == [True]
    both = shapely.MultiPolygon([HOUSE, box(30, 0, 31, 1)]).__geo_interface__
    assert [house.area for house in footprints(buildings(tmp_path, both))] == [100, 1]


def test_open_lines_are_joined_or_passed_over(tmp_path):
    def line(shape, fill=0):
        return f'<poly type="building" fill="{fill}" shape="{shape}"/>'

    pieces = line("60,60 40,60 40,20 20,20 20,60 0,60") + line("0,60 0,0 60,0") + line("60,60 60,0")
    pipe = line("100,0 200,0 200,100")
    fleet = buildings(tmp_path, f"<additional>{pieces}{pipe}{line('70,0 80,0 80,10', fill=1)}</additional>")
    assert sorted(house.area for house in footprints(fleet)) == [50, 60 * 60 - 20 * 40]
    assert any("1 whose outline is not closed" in notice for notice in fleet.roster.facts.notices)
    alone = buildings(tmp_path, f"<additional>{pipe}</additional>").roster
    assert (len(alone.buildings), "0 shapes are buildings" in " ".join(alone.facts.notices)) == (0, True)


UTM = pyproj.Proj("+proj=utm +zone=32 +ellps=WGS84")
IN_UTM = box(646_010, 5_493_000, 646_020, 5_493_010)
IN_DEGREES = shapely.transform(IN_UTM, lambda points: np.column_stack(UTM(*points.T, inverse=True)))
GPS = "id,time,lon,lat\n" + "".join(
    "1,{},{!r},{!r}\n".format(time, *UTM(x, 5_493_005, inverse=True)) for time, x in ((0, 646_000), (30, 646_200))
)
LOCATION = '<location netOffset="-646000,-5493000" projParameter="+proj=utm +zone=32 +ellps=WGS84"/>'


@pytest.mark.parametrize(
    "content",
    [
        features((IN_DEGREES, {})),
        features((IN_UTM, {}), crs={"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32632"}}),
        "<additional>" + poly(IN_DEGREES, more='geo="1"') + "</additional>",
        f"<additional>{LOCATION}{poly(HOUSE)}</additional>",
    ],
    ids=["GeoJSON", "GeoJSON in UTM", "SUMO in degrees", "SUMO with its projection"],
)
def test_buildings_share_the_projection_of_a_trace_in_degrees(tmp_path, content):
    fleet = buildings(tmp_path, content, GPS)
    (house,), (start, end) = footprints(fleet), fleet.places(np.array([0.0, 30.0]))[:, 0, :2]
    assert house.distance(shapely.Point(start)) == pytest.approx(10, abs=0.01)
    assert house.intersection(shapely.LineString([start, end])).length == pytest.approx(10, abs=0.01)


@pytest.mark.parametrize(
    ("content", "trace", "message"),
    [
        (f"<shapes>{poly(IN_UTM)}</shapes>", {}, "x from 646,010 to 646,020.*do not overlap"),
        (features((IN_DEGREES, {})), {}, "buildings are in degrees, but the devices move in metres"),
        (f"<shapes>{poly(HOUSE)}</shapes>", {"trace": GPS}, "trace is in degrees.*no stated projection"),
        (f"<shapes>{poly(HOUSE, 'park')}</shapes>", {}, "no buildings, only 1 of type 'park'"),
        ('<shapes>\n<poly type="building" shape="1,2 3;4"/></shapes>', {}, "line 2: a corner is x,y"),
        ("<net/>", {}, "polyconvert"),
        ('{"type": "Polygon", "coordinates": [[[0, 0], [1, "x"], [1, 1], [0, 0]]]}', {}, "shape 1 is not a polygon"),
        ('{"type": "Polygon",\n', {}, "line 2: the JSON is malformed"),
        ('{"name": 1}', {}, "not GeoJSON"),
        ("x,y\n", {}, "none of them"),
        ("", {}, "the file is empty"),
        ('<osm version="0.6"><node id="1"', {}, "OpenStreetMap file is damaged or cut short"),
        ('<osm version="0.6"><node id="1" lat="x" lon="1"/></osm>', {}, "OpenStreetMap file is damaged"),
    ],
)
def test_a_bad_map_is_refused_with_its_cause(tmp_path, content, trace, message):
    with pytest.raises(InputError, match=message):
        buildings(tmp_path, content, **trace)


def test_blocks_fill_a_manhattan_grid_and_no_device_is_indoors():
    grid = {"mobility.model": "manhattan", "mobility.area": [200, 100], "mobility.block": 100}
    fleet = assemble(scenario(grid | {"radio.buildings": "Blocks"}), 6)
    assert [house.bounds for house in footprints(fleet)] == [(10, 10, 90, 90), (110, 10, 190, 90)]
    places = fleet.places(np.arange(30.0)).reshape(-1, 3)
    assert not shapely.contains_xy(shapely.union_all(footprints(fleet)), *places.T[:2]).any()
    with pytest.raises(InputError, match=r'radio\.buildings has no effect here, because it needs .*"manhattan"'):
        scenario({"radio.buildings": "blocks"})


OPEN = [{"building": "no"}, {"building": "roof"}, {"building": "yes", "location": "underground"}]
OPEN += [{"building": "parking", "layer": -1}, {"building": "yes", "parking": "underground"}]
ABOVE_ITS_CAR_PARK = {"building": "yes", "parking": "underground", "building:levels": 3}


def osm_map():
    """With ways before their nodes as from Overpass, and negative ids as from JOSM."""
    nodes, ways = {}, []

    def way(corners, tags):
        refs = "".join(f'<nd ref="{nodes.setdefault(each, -1 - len(nodes))}"/>' for each in corners)
        marks = "".join(f'<tag k="{key}" v="{value}"/>' for key, value in tags.items())
        ways.append(f'<way id="{len(ways) + 1}">{refs}{marks}</way>')

    way(COURTYARD.exterior.coords[:3], {"building": "yes"})
    way(COURTYARD.exterior.coords[2:], {})
    way(COURTYARD.interiors[0].coords, {})
    way(box(50, 0, 80, 30).exterior.coords, ABOVE_ITS_CAR_PARK)
    way(box(60, 10, 65, 15).exterior.coords, {"building": "tower"})
    way(HOUSE.exterior.coords[:3], {"building": "yes"})
    for tags in OPEN:
        way(box(100, 0, 110, 10).exterior.coords, tags)
    roles = enumerate(["outer", "outer", "inner"], 1)
    members = "".join(f'<member type="way" ref="{number}" role="{role}"/>' for number, role in roles)
    relation = f'<relation id="1">{members}<tag k="type" v="multipolygon"/><tag k="building" v="yes"/></relation>'
    places = [(number, *UTM(646_000 + x, 5_493_000 + y, inverse=True)) for (x, y), number in nodes.items()]
    points = ['<node id="{}" lon="{:.7f}" lat="{:.7f}"/>'.format(*each) for each in places]
    return "\n".join(
        ['<?xml version="1.0" encoding="UTF-8"?>', '<osm version="0.6">', *ways, relation, *points, "</osm>"]
    )


def test_openstreetmap_has_courtyards_and_towers_and_nothing_that_is_open(tmp_path):
    fleet = buildings(tmp_path, osm_map(), GPS, "town.osm")
    assert [house.area for house in footprints(fleet)] == pytest.approx([COURTYARD.area, 900, 25], rel=0.005)
    assert footprints(fleet)[0].distance(shapely.Point(fleet.places(np.zeros(1))[0, 0])) == pytest.approx(10, abs=0.02)
    said = " ".join(fleet.roster.facts.notices)
    assert all(each in said for each in ("3 under the ground", "1 with building=roof", "1 whose outline is not whole"))
    with osmium.SimpleWriter(tmp_path / "town.osm.pbf") as writer:
        osmium.apply(tmp_path / "town.osm", writer)
    changes = {"mobility.file": tmp_path / "t.csv", "radio.buildings": tmp_path / "town.osm.pbf"}
    assert assemble(scenario(changes), 6).roster.buildings == fleet.roster.buildings


def test_geojson_has_the_same_rules(tmp_path):
    shapes = (HOUSE, ABOVE_ITS_CAR_PARK), (box(12, 2, 14, 4), {"building": "tower"})
    fleet = buildings(tmp_path, features(*shapes, *((NEXT_DOOR, tags) for tags in OPEN)))
    assert [house.area for house in footprints(fleet)] == [100, 4]


@pytest.mark.parametrize("encoding", ["WKB", "polygon"])
def test_geoparquet_has_the_same_rules(tmp_path, encoding):
    shapes = [shapely.transform(each, lambda xy: xy + np.array([646_000, 5_493_000])) for each in (COURTYARD, HOUSE)]
    rings = [[[{"x": x, "y": y} for x, y in ring.coords] for ring in shapely.get_rings(each)] for each in shapes]
    about = {"encoding": encoding, "crs": pyproj.CRS(32632).to_json_dict()}
    columns = {"building": ["yes", "roof"], "shape": shapely.to_wkb(shapes) if encoding == "WKB" else rings}
    geo = json.dumps({"primary_column": "shape", "columns": {"shape": about}})
    parquet.write_table(pa.table(columns, metadata={"geo": geo}), tmp_path / "map.parquet")
    (tmp_path / "t.csv").write_text(GPS)
    fleet = assemble(scenario({"mobility.file": tmp_path / "t.csv", "radio.buildings": tmp_path / "map.parquet"}), 6)
    assert [house.area for house in footprints(fleet)] == pytest.approx([COURTYARD.area], rel=0.005)


def test_a_map_is_not_scaled_and_no_absent_trace_is_blamed(tmp_path):
    (file := tmp_path / "map.json").write_text(json.dumps(features((box(0, 0, 500, 500), {}))))
    with pytest.raises(InputError, match=r"mobility\.target_density has no effect .* radio\.buildings"):
        scenario({"radio.buildings": file, "mobility.target_density": 0.2})
    (notice,) = assemble(scenario({"radio.buildings": file}), 6).roster.facts.notices
    assert "indoors for 100% of the time. The mobility model does not avoid buildings" in notice


def test_the_guides_channel_has_the_range_of_veins():
    guide = (Path(__file__).parents[2] / "docs/radio.md").read_text().partition("### From a map to a result")[2]
    settings = tomllib.loads(re.search(r"```toml(.*?)```", guide, re.S)[1])["radio"]
    sends = [(0, 0.1 * number) for number in range(10)]
    played = scene([0, 425, 465], sends, Radio(**settings | {"buildings": "none"}))
    deliveries = play(played, everyone=True)["deliveries"]
    near, far = (frames_received(deliveries) / deliveries["frames"].str.len()).groupby(deliveries["receiver"]).mean()
    assert near > 0.5 > far
