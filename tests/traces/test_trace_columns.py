"""Naming a table's columns and units, and the checks on what is guessed."""

import numpy as np
import pytest
from trace_files import load, names, paths, refusal, spans

PLANE = {"id": 1, "time": 2, "x": 3, "y": 4}


def metres_moved(trace):
    return [round(float(path.distance(trace.duration)), 1) for path in trace.trajectories]


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("a 0 1000.5 0\na 10 1020.5 5\n", {"columns": PLANE}),
        ("1 10\na 0 1000.5 0\na 10 1020.5 5\n", {"columns": PLANE}),
        ("Walks of 4 to 10 s\na 0 1000.5 0\na 10 1020.5 5\n", {"columns": PLANE}),
        ("a;0;1000,5;0\na;10;1020,5;5\n", {"columns": PLANE}),
        ("Walks\nwer,wann,ost,nord\n,s,m,m\na,0,1000.5,0\na,10,1020.5,5\n", {"columns": PLANE}),
        ("wer,Ost (km),y,t\na,1.0005,0,0\na,1.0205,5,10\n", {"columns": {"id": "wer", "x": "ost (km)"}}),
        ("id,who,t,y,x\n7,a,0,1000.5,0\n7,a,10,1020.5,5\n", {"columns": {"id": 2, "x": "y", "y": "x"}}),
        ("# PersID\tFrame\tX\tY\na\t50\t1000.5\t0\na\t300\t1020.5\t5\n", {"time_unit": 0.04}),
        ("id,t,x,y\na,200000000000,1000.5,0\na,210000000000,1020.5,5\n", {"time_unit": 1e-9}),
        ("id,time,x,y\n-,[ms],[km],[cm]\na,0,1.0005,0\na,10000,1.0205,500\n", {}),
        ("id,time (\u00b5s),x,y\na,0,1000.5,0\na,10000000,1020.5,5\n", {}),
        ("id,time,x,y\n,hh:mm:ss,m,m\na,09:00:00,1000.5,0\na,09:00:10,1020.5,5\n", {}),
        ("id;seen;x;y\na;2021-05-04T09:00:00Z;1000.5;0\na;2021-05-04T09:00:10Z;1020.5;5\n", {}),
    ],
)
def test_ways_to_say_what_the_columns_are(tmp_path, text, settings):
    trace = load(tmp_path, text, **settings)
    assert (names(trace), trace.duration) == (["a"], 10)
    np.testing.assert_allclose(paths(trace, [0, 10]), [[[1000.5, 0], [1020.5, 5]]])


@pytest.mark.parametrize(
    ("row", "columns"),
    [
        ("7,2008-02-02 15:0{minute}:00,116.5,{lat}", {"id": 1, "time": 2, "lon": 3, "lat": 4}),
        ("7;2014-02-01 00:0{minute}:00.73+01;POINT({lat} 12.4)", {"id": 1, "time": 2, "lat": 3, "lon": 4}),
        ("{lat} -122.39 0 12130846{minute}0", {"id": "", "lat": 1, "lon": 2, "time": 4}),
    ],
    ids=["T-Drive", "Rome", "San Francisco"],
)
def test_taxis_without_a_header(tmp_path, row, columns):
    text = "".join(row.format(minute=minute, lat=lat) + "\n" for minute, lat in ((1, 45.001), (0, 45.0)))
    assert "mobility.columns" in refusal(tmp_path, text)
    assert metres_moved(load(tmp_path, text, columns=columns)) == [111.1]


def test_tracked_at_is_a_time(tmp_path):
    rows = [f"{user};2020-01-01T08:0{n}:00Z;45.00{n};7.00{user};300\n" for user in (1, 2) for n in (0, 1)]
    trace = load(tmp_path, "user_id;tracked_at;latitude;longitude;elevation\n" + "".join(rows))
    assert (trace.duration, metres_moved(trace)) == (60, [111.1, 111.1])


ZIGZAG = "".join(f"L1,{'ab'[n % 2]},{n},{500 * (n % 2) + n},0\n" for n in range(8))


@pytest.mark.parametrize(
    ("text", "settings", "words"),
    [
        ("id,trip_id,t,x,y\n1,a,0,200,0\n2,a,1,201,0\n", {}, ["'id' never repeat", "'trip_id'", "columns.id"]),
        ("lane_id,who,t,x,y\n" + ZIGZAG, {}, ["'lane_id' jump about", "'who'", "columns.id"]),
        ("lane_id,t,x,y\n" + "".join(f"{n % 2},{n},{200 + n},0\n" for n in range(8)), {}, ["'lane_id' splits"]),
        ("zeit,x,y\n" + "".join(f"{n},{200 + n},0\n" for n in range(8)), {}, ["'zeit' runs like", "columns.time"]),
        ("id,zeit,x,y\na,0,200,0\na,1,201,0\n", {}, ["'zeit'", "mobility.columns.time"]),
        ("id,frame,x,y\na,0,200,0\na,1,201,0\n", {}, ["'frame'", "mobility.time_unit"]),
        ("id,ts,lat,lon\na,5000000,45,7\na,6000000,45.0001,7\n", {}, ["'ts'", "steps of 1,000,000", "time_unit"]),
        ("id,ts,lat,lon\na,500000000,45,7\na,500100000,45.00001,7\n", {}, ["'ts'", "time_unit"]),
        ("id,t,x,y\na,0,200,0\na,1000,201.4,0\na,2000,202.8,0\n", {}, ["steps of 1,000 s", "time_unit"]),
        ("id,t,x,y\na,23:59:58,200,0\na,00:00:02,205,0\n", {}, ["pass midnight"]),
        ("id,t,x,y\n,s,px,px\na,0,200,0\n", {}, ["line 2: x is 'px'"]),
        ("id,t,x,y\na,0,200,0\n", {"columns": {"time": "zeit"}}, ["columns.time is 'zeit'", "2 = 't'"]),
        ("id,t,x,y\na,0,200,0\n", {"columns": {"time": 9}}, ["columns.time is 9"]),
        ("id,t,x,y\na,0,200,0\n", {"columns": {"time": 1, "id": 1}}, ["both time and id"]),
        ("a,0,NaN,0\na,1,200,0\n", {"columns": PLANE}, ["line 1: the value of 'column 3' is not a number ('NaN')"]),
        ("a,0,200,0,5\na,1,200,0\na,2,201,0\n", {"columns": PLANE}, ["line 1: the row has 5 cells"]),
        ("1 0 5 5 1.7 0\n1 1 6 5 1.7 0\n", {}, ["no header names the columns"]),
        ("0 0 5 9 1 0\n0 1 6 9 1 0\n0 2 8 9 1 0\n", {}, ["no header names the columns", "bonnmotion"]),
        ("3\t5\t100\t160\t1\t0\n5\t3\t400\t410\t1\t0\n", {}, ["contacts", "not positions"]),
        ("20 11 12\n40 12 14\n", {}, ["contacts"]),
        ("0.10 CONN 4 7 up\n9.00 CONN 4 7 down\n", {}, ["contacts"]),
        ("timestamp,user_a,user_b,rssi\n0,1,2,-80\n", {}, ["contacts"]),
    ],
)
def test_a_guess_that_the_data_contradict_is_refused(tmp_path, text, settings, words):
    message = refusal(tmp_path, text, **settings)
    assert [word for word in words if word not in message] == [], message


@pytest.mark.parametrize(
    "text", ["id,t,x,y\na,0,200,0\na,1000000,200,0\n", "id,t,x,y\na,1700000000,200,0\na,1700000600,201,0\n"]
)
def test_devices_may_rest_for_long(tmp_path, text):
    assert load(tmp_path, text).duration >= 600


TRAVELS = "uid,t,lat,lon\na,0,47,7\na,60,47.001,7\nb,0,47,7.001\nb,60,47,7.002\nc,5,47,7\nc,4000000,38,-9\n"


@pytest.mark.parametrize("fault", ["", "c,900,47,7\nc,900,47.1,7\n", "c,5000000,999,999\n"])
@pytest.mark.parametrize(("settings", "devices"), [({"ids": ["a", "b"]}, 2), ({"end": 60}, 3), ({"max_devices": 2}, 2)])
def test_rows_that_are_left_out_are_no_reason_to_refuse(tmp_path, fault, settings, devices):
    text = TRAVELS + ("c,70,47,7\n" if fault else "") + fault
    assert "line" in refusal(tmp_path, text)
    trace = load(tmp_path, text, **settings)
    assert (len(trace.trajectories), metres_moved(trace)[0]) == (devices, 111.2)
    assert trace.duration == 60 or "max_devices" in settings


def test_chosen_devices_far_from_the_rest_get_their_own_map(tmp_path):
    trace = load(tmp_path, TRAVELS + "d,0,-33,151\nd,9,-33.001,151\n", ids=["d"])
    assert (trace.centre, metres_moved(trace)) == ((151, -33), [110.9])


@pytest.mark.parametrize("header", ["lat,lon,alt", "lat,lon,height", "x_deg,y_deg,z", "easting,northing,elevation"])
def test_heights_count_from_the_local_ground(tmp_path, header):
    def heights(sea, **settings):
        far = 1e4 if header.startswith("e") else 1
        rows = f"a,{far},{far},{sea + 0.1}\ndrone,{far},{far},{sea + 30.1}\nelsewhere,{3 * far},{far},{sea - 200}\n"
        trace = load(tmp_path, f"id,{header}\n{rows}", **{"ids": ["a", "drone"]} | settings)
        return [path.position(0)[2] for path in trace.trajectories]

    assert heights(0) == heights(520) == heights(-400) == [0, 30]
    assert heights(520, ids=["drone"]) == [30]
    assert heights(520, columns={"z": ""}) == [0, 0]
    assert heights(520, columns={"z": 4}) == [520.1, 550.1]


SUMO_ROWS = [(0, "vehicle", 0), (0, "person", 300), (1, "vehicle", 5), (1, "person", 301), (2, "person", 302)]
SUMO_ROWS += [(5, "vehicle", 90), (6, "vehicle", 95)]


@pytest.mark.parametrize(
    ("header", "vehicle", "person"),
    [
        ("timestep_time;person_id;person_x;person_y;vehicle_id;vehicle_x;vehicle_y", ";;;0;{};0", "0;{};0;;;"),
        ("timestep_time;vehicle_id;vehicle_x;vehicle_y;vehicle_lane;vehicle_edge", "0;{};0;e_0;", "0;{};0;;e"),
        ("Timestep Time;Person Id;Person X;Person Y;VEHICLE_ID;VEHICLE_X;VEHICLE_Y", ";;;0;{};0", "0;{};0;;;"),
        ("time;id;x;y;angle;type;speed;pos;tag", "0;{};0;0;t;0;0;vehicle", "0;{};0;0;t;0;0;person"),
    ],
)
def test_sumo_tables_have_the_persons_and_absences_of_the_xml(tmp_path, header, vehicle, person):
    lines = [f"{time};{(vehicle if kind == 'vehicle' else person).format(x)}\n" for time, kind, x in SUMO_ROWS]
    trace = load(tmp_path, f"{header}\n{''.join(lines)}")
    assert spans(trace) == {"0": [[0, 1], [5, 6]], "person:0": [[0, 2]]}
    assert metres_moved(trace) == [10, 2]
