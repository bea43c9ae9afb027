"""What is particular to GPX, GeoLife, Parquet, the ONE simulator's files, and folders."""

from datetime import timedelta

import numpy as np
import pyarrow as pa
import pyproj
import pytest
import shapely
from trace_files import MOTION, folder_of, geoparquet, gpx, load, names, parquet, paths, plt, refusal, spans, stamp

from bridge.support.errors import InputError
from ns3_scenarios.traces.reading import read_trace


def point(second, altitude=""):
    return f'<trkpt lat="45.000{second}" lon="7">{altitude}<time>2020-01-01T00:00:0{second}Z</time></trkpt>'


def test_a_gpx_device_is_absent_between_segments_and_unknown_altitudes_are_filled_in(tmp_path):
    first = point(0, "<ele>500</ele>") + point(1) + point(2, "<ele>510</ele>")
    trace = load(tmp_path, f"<gpx><trk><trkseg>{first}</trkseg><trkseg>{point(7)}{point(9)}</trkseg></trk></gpx>")
    assert spans(trace) == {"trace": [[0, 2], [7, 9]]}
    assert trace.trajectories[0].position([0, 1, 2, 9])[:, 2].tolist() == [0, 5, 10, 10]


def test_gpx_tracks_and_points_without_times_are_left_out(tmp_path):
    untimed = '<trkpt lat="46" lon="7"/>'
    tracks = {"saved": untimed, "log": point(0) + untimed + point(9)}
    text = "<gpx>" + "".join(f"<trk><name>{n}</name><trkseg>{p}</trkseg></trk>" for n, p in tracks.items()) + "</gpx>"
    trace = load(tmp_path, text)
    assert (spans(trace), trace.trajectories[0].distance(9)) == ({"log": [[0, 9]]}, pytest.approx(100, abs=0.1))
    assert ("left out: 'saved'" in trace.notices[0], "1 in all" in trace.notices[1]) == (True, True)
    assert "'saved', but its points have no <time>" in refusal(tmp_path, text, ids=["saved"])


MERCATOR = pyproj.Transformer.from_crs(4326, 3857, always_xy=True).transform
NORTHWARDS = [(7, 45), (7, 45.001)]


@pytest.mark.parametrize(
    "geometry",
    [
        {"shapes": shapely.points(NORTHWARDS)},
        {"shapes": [{"x": float(x), "y": float(y)} for x, y in NORTHWARDS], "encoding": "point"},
        {"shapes": shapely.points([MERCATOR(*each) for each in NORTHWARDS]), "crs": pyproj.CRS(3857).to_json_dict()},
        {"shapes": shapely.points([(500, 0), (500, 111.13)]), "crs": None},
    ],
)
def test_the_points_of_geoparquet_are_positions(tmp_path, geometry):
    start, end = paths(load(tmp_path, geoparquet({"id": ["a", "a"], "t": [0, 60]}, **geometry)), [0, 60])[0]
    assert end - start == pytest.approx([0, 111.13], abs=0.01)


def test_the_one_takes_the_last_position_of_a_second(tmp_path):
    trace = load(tmp_path, "0 20 0 500 0 500\n0 a 30 10\n10 a 90 10\n10 a 40 10\n20 a 95 10\n")
    assert (paths(trace, [10]).tolist(), "the last is used" in trace.notices[0]) == ([[[40, 10]]], True)


def test_gpx_tracks_of_one_name_stay_apart(tmp_path):
    text = gpx(MOTION).replace("<name>1<", "<name>0<")
    assert names(load(tmp_path, text)) == ["0", "0 (2)", "2"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('<gpx><rte><rtept lat="1" lon="1"/></rte></gpx>', "no track points"),
        ('<gpx><trk><trkseg><trkpt lat="1" lon="1"/></trkseg></trk></gpx>', "has no <time>"),
        (gpx(MOTION)[:-20], "ends before </gpx>"),
        (plt([(0, 0, 0)]) + "45,7\n", "line 8: '45,7' is not LATITUDE"),
        (parquet({"id": ["a"], "t": [0], "x": [1], "y": [1]})[:-9], "Parquet file is cut short"),
        (parquet({"id": ["a", "a"], "t": [0, 1], "x": [1, None], "y": [1, 1]}), "row 2: the value of 'x' is missing"),
        ("0 9 0 9 0 9\n0 a 1 1\n9 a 2\n", "line 3: the line has 3 values"),
        ("0 0 9 0 9 0 9\n0 5,1,1 2,2,2\n", "line 2: time runs backwards"),
    ],
    ids=range(8),
)
def test_bad_files_are_refused(tmp_path, content, message):
    assert message in refusal(tmp_path, content)


@pytest.mark.parametrize(
    "times",
    [
        [0.0, 10.0],
        ["00:00:00", "00:00:10"],
        pa.array([stamp(0), stamp(10)], pa.timestamp("ns", "Europe/Berlin")),
        pa.array([timedelta(0), timedelta(seconds=10)], pa.duration("ms")),
    ],
)
def test_parquet_types(tmp_path, times):
    columns = {"id": pa.array(["a", "a"]).dictionary_encode(), "time": times, "x": [1.234, 300], "y": [0, 5]}
    trace = load(tmp_path, parquet(columns | {"tags": [[1], []], "geometry": [b"\xff", b""]}))
    assert (trace.format, trace.duration, trace.source.ignored) == ("parquet", 10, ["tags", "geometry"])
    assert paths(trace, [0, 10]).tolist() == [[[1.234, 0], [300, 5]]]


def test_the_ones_devices_wait_between_paths_and_follow_their_activity(tmp_path):
    (tmp_path / "active").write_text("0 0 4\n0 3 12\n")
    text = "1 0 12 100 500 0 500\n0 0,100,0 2,120,0\n0 10,300,0 12,300,20\n1 0,100,0 12,100,9\n"
    trace = load(tmp_path, text, activity=tmp_path / "active")
    assert spans(trace) == {"0": [[0, 12]]}
    assert paths(trace, [1, 9, 11])[0].tolist() == [[10, 0], [20, 0], [200, 10]]


def test_a_geolife_user_is_one_device_that_is_absent_between_trips(tmp_path):
    contents = {
        "Data/000/Trajectory/1.plt": plt([(0, 0, 0), (10, 30, 40)]),
        "Data/000/Trajectory/2.plt": plt([(50, 900, 0), (60, 900, 10)]),
        "Data/001/Trajectory/1.plt": plt([(5, 0, 0), (20, 0, 5)]),
        "Data/001/labels.txt": "Start Time\tEnd Time\tTransportation Mode\n",
        "Guide.pdf": b"%PDF\xff",
    }
    trace = read_trace(folder := folder_of(tmp_path, contents))
    assert spans(trace) == {"000": [[0, 10], [50, 60]], "001": [[5, 20]]}
    assert trace.trajectories[0].distance(60) == pytest.approx(60, abs=0.01)
    assert "Data/001/labels.txt, Guide.pdf" in trace.notices[0]
    assert names(read_trace(folder / "Data/000")) == ["000"]


def test_files_with_ids_may_follow_one_another(tmp_path):
    contents = {"monday.csv": "id,t,x,y\na,0,200,0\n", "tuesday.csv": "id,t,x,y\na,9,209,0\n", "empty.csv": ""}
    trace = read_trace(folder_of(tmp_path, contents))
    assert spans(trace) == {"a": [[0, 9]]}
    np.testing.assert_allclose(paths(trace, [4]), [[[204, 0]]])


WALK = "t,x,y\n0,200,0\n9,209,0\n"


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (WALK, WALK + "9,far,0\n", r"b\.csv, line 4: the value of 'x' is not a number"),
        (WALK, WALK + "9,900,0\n", r"b\.csv, line 4: device b is 691.0 m from where b\.csv, line 3"),
        (WALK, "t,lat,lon\n0,45,7\n", "this has degrees and numbers for times, but a.csv has x and y"),
        (WALK, "t,x,y\n2020-01-01 10:00,1,1\n", "this has x and y and dates"),
        ("t,x,y\n03/04/2020 10:00,200,1\n", "t,x,y\n04/04/2020 10:00,200,1\n", "the day or the month first"),
        ("id,t,x,y\n1,0,200,0\n1,8,209,0\n", "id,t,x,y\n1,1,0,0\n1,9,9,0\n", 'set mobility.columns.id = ""'),
        ("0 1 1 9 2 2\n", "0 1 1 9 2 2\n", "a folder may hold"),
    ],
)
def test_bad_folders_are_refused(tmp_path, first, second, message):
    with pytest.raises(InputError, match=message):
        read_trace(folder_of(tmp_path, {"a.csv": first, "b.csv": second}))
