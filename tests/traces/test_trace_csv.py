import math

import numpy as np
import pytest
from trace_files import distances, load, names, paths, refusal, spans


@pytest.mark.parametrize(
    "text",
    [
        "ID;Time;X;Y\na;0;1000,5;0\n;;;\na;10;1020,5;5\n",
        "id\ttime\tx\ty\na\t0\t1000.5\t0\na\t10\t1020.5\t5\n",
        "# id  t   x  y\n a  0   1000.5  0\n# a pause\n a  10  1020.5  5\n",
        'id,time,x,y\n"a","0","1000,5","0"\n"a","10","1020,5","5"\n',
        'id,time,x,y\na,0,"1,000.5",0\na,10,"1,020.5",5\n',
        "sep=;\nid;time;x;y\na;0;1.000,5;0\na;10;1.020,5;5\n",
        "Walk in x and y,,,\n,,,\nid, time, x, y,\na, 0, 1000.5, 0,\nid, time, x, y,\na, 10, 1020.5, 5,\n",
        ",Node ID,Time (ms),pos_x [km],pos_y [m],speed\n0,a,0,1.0005,0,\n1,a,10000,1.0205,5,2\n",
        "id,vehicle_id,timestamp,x,y\n1,a,1700000000000,1000.5,0\n2,a,1700000010000,1020.5,5\n",
        "timestep_time;vehicle_id;vehicle_x;vehicle_y\n0.00;;;\n1.00;a;1000.50;0.00\n11.00;a;1020.50;5.00\n",
        '"id" "time" "x" "y"\n"1" "a" 0 1000.5 0\n"2" "a" 10 1020.5 5\n',
        "id,date,time,x,y\na,2026-03-04,23:59:55,1000.5,0\na,2026-03-05,00:00:05,1020.5,5\n",
    ],
)
def test_spellings_of_one_table(tmp_path, text):
    trace = load(tmp_path, text)
    assert (names(trace), trace.duration) == (["a"], 10)
    np.testing.assert_allclose(paths(trace, [0, 10]), [[[1000.5, 0], [1020.5, 5]]])


@pytest.mark.parametrize(
    ("first", "second", "apart"),
    [
        ("2026-03-29T01:59:00+01:00", "2026-03-29T03:00:00+02:00", 60),
        ("2026-03-04 10:00:00.25Z", "2026-03-04 10:00:01Z", 0.75),
        ("2026/03/04 10:00", "2026/03/05 10:00", 86400),
        ("12/04/2026 10:00", "13/04/2026 10:00", 86400),
        ("04/12/2026 11:00 PM", "04/13/2026 1:00 AM", 7200),
        ("03.04.2026 10:00:00", "04.04.2026 10:00:00", 86400),
        ("03/04/2026 10:00:00", "03/04/2026 10:00:30", 30),
        ("4 Mar 2026 10:00:00", "4 Mar 2026 10:01:00", 60),
        ("2026-03-04 10:00 CET", "2026-03-04 10:01 CET", 60),
        ("2026-03-29 01:59 CET", "2026-03-29 03:00 CEST", 60),
        ("2026-03-29 00:59 GMT", "2026-03-29 02:00 BST", 60),
        ("2026-11-01 01:59 CDT", "2026-11-01 01:00 CST", 60),
        ("2026-03-04 10:00 EST", "2026-03-04 15:01Z", 60),
        ("2026-03-29 01:59 Europe/Berlin", "2026-03-29T03:00:00+02:00[Europe/Berlin]", 60),
        ("Sun Mar 29 2026 01:59:00 GMT+0100 (Central European Time)", "Sun Mar 29 2026 03:00:00 GMT+0200", 60),
        ("2026.01.05_10.00.55", "2026.01.05_10.01.05", 10),
        ("2026-01-05 10-00-55", "2026-01-05 10-01-05.5", 10.5),
        ("05.01.2026 10.59", "05.01.2026 11.01", 120),
        ("20260105_100055", "20260105_100105", 10),
        ("09:59:59.5", "10:00:01", 1.5),
    ],
)
def test_dates(tmp_path, first, second, apart):
    assert load(tmp_path, f"id,time,x,y\na,{first},800,0\na,{second},900,0\n").duration == apart


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("", "line 1: there are no rows"),
        ("a;0;1;1\na;1;2\n", "line 3: the row has 3 cells, but the header has 4"),
        ("a;0;1;1\na;1;2;2;2\n", "line 3: the row has 5 cells"),
        ("a;0;1;1\n\na;1;;2\n", "line 4: the value of 'x' is missing"),
        ("a;0;1;1\n;1;2;2\n", "line 3: the value of 'id' is missing"),
        ("a;0;1;NaN\n", "line 2: the value of 'y' is not a number ('NaN')"),
        ("a;soon;1;1\n", "line 2: the value of 'time' is not a number ('soon')"),
        ("a;0;1e300;1\n", "line 2: 1e+300 is too large"),
        ('a;0;1;"1\n', "line 2: a quoted cell is malformed or never closed"),
        ("a;0;1,234;1\n", "line 2: 1,234 could be 1.234 or 1234"),
        ("a;0;1,5;1\na;1;2.5;1\n", "line 3: the value of 'x' is '2.5', but the file's decimal mark is ','"),
        ("a;03/04/2026 10:00;1;1\na;04/04/2026 10:00;9;9\n", "line 2: 03/04/2026 could have the day or the month"),
        ("a;13/04/2026 10:00;1;1\na;04/14/2026 10:00;9;9\n", "line 3: time is not a date like"),
        ("a;2026-03-04 10:00;1;1\na;12;9;9\n", "line 3: time is not a date like"),
        ("a;2026-03-04 10:00;1;1\na;2026-03-04 11:00Z;9;9\n", "line 3: some dates have a time zone"),
        ("a;2026-03-29 01:59 CET;1;1\na;2026-03-29 03:00 IST;9;9\n", "IST could be several zones"),
        ("a;2026-10-25 02:30 Europe/Berlin;1;1\n", "line 2: the clocks change at"),
        ("a;2026-10-25 02:30 Europe/Atlantis;1;1\n", "line 2: time is not a date like 2026-12-31 23:59:59"),
        ("a;0;200;0\na;5;210;0\nTotal;5;410;0\n", "line 4: 'Total' looks like a summary"),
        ("a;46095.5;200;0\na;46095.501;210;0\n", "set mobility.time_unit = 86400"),
        ("a;0;0;0\nb;0;9;9\na;0;30;40\n", "line 4: device a is 50.0 m from where line 2 has it"),
        ("a;0;7.1;50.7\na;1;7.1001;50.7\n", 'Set mobility.coordinates to "degrees" or "metres"'),
        ("a;0;7.1;50.7\na;1;7.1001;50.7\nb;0;9.9;53.5\n", 'Set mobility.coordinates to "degrees" or "metres"'),
    ],
)
def test_bad_rows_are_refused(tmp_path, rows, message):
    assert message in refusal(tmp_path, "id;time;x;y\n" + rows)


def test_ids_that_nearly_match_get_a_notice(tmp_path):
    trace = load(tmp_path, "id,time,x,y\nanna,0,200,0\nANNA,0,200,0\nANNA,5,210,0\n")
    assert "line 3: 'ANNA' and 'anna' are spelled differently" in trace.notices[0]


def test_an_accent_is_the_same_however_it_is_encoded(tmp_path):
    assert names(load(tmp_path, "id,time,x,y\nzo\u00eb,0,200,0\nzoe\u0308,5,210,0\n")) == ["zo\u00eb"]


def test_rows_that_lack_unused_cells_get_one_notice(tmp_path):
    (notice,) = load(tmp_path, "id,time,x,y,note\na,0,200,0\na,5,210,0\n").notices
    assert "line 2: the row is shorter than the header" in notice


def test_the_height_of_a_vehicle_is_no_position(tmp_path):
    trace = load(tmp_path, "id,x,y,length,width,height\na,200,0,12,2.5,3.8\n")
    assert trace.source.ignored == ["length", "width", "height"]


def test_times_need_an_id(tmp_path):
    assert "line 1: no column says which device" in refusal(tmp_path, "who,time,x,y\na,0,1,1\n")


def test_a_later_number_settles_the_decimal_mark(tmp_path):
    assert paths(load(tmp_path, "id;x;y\na;1,234;0\nb;200,5;0\n"), [0])[:, 0, 0].tolist() == [1.234, 200.5]


@pytest.mark.parametrize("text", ["id,x,y\n0,0,0\n1,300,40\n", "x,y\n0,0\n300,40\n", "id,t,x,y\n0,7,0,0\n1,7,300,40\n"])
def test_a_placement_is_always_present(tmp_path, text):
    trace = load(tmp_path, text)
    assert trace.duration == math.inf
    assert spans(trace) == {"0": [[0, math.inf]], "1": [[0, math.inf]]}
    assert paths(trace, [1e6]).tolist() == [[[0, 0]], [[300, 40]]]


def test_small_positions_are_metres_with_a_notice(tmp_path):
    trace = load(tmp_path, "id,time,x,y,z\na,0,0,0,1\na,10,30,40,3\n")
    assert trace.trajectories[0].position(5).tolist() == [15, 20, 2]
    assert "mobility.coordinates" in trace.notices[0]


def test_degrees_in_x_and_y_across_the_date_line(tmp_path):
    trace = load(tmp_path, "id,x,y\na,179.9995,0\nb,-179.9995,0\n", coordinates="degrees")
    assert distances(paths(trace, [0]))[0, 1, 0] == pytest.approx(111.32, abs=0.01)


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        ("a,50,7\n", {"coordinates": "metres"}, "line 1: the columns are latitude and longitude"),
        ("a,116.3,39.9\n", {}, "line 2: longitude 39.9, latitude 116.3 is not on the globe"),
        ("a,50,7\nb,50,7\nc,0,0\n", {}, "line 4: longitude 0, latitude 0 is over 1,000 km"),
    ],
)
def test_bad_degrees_are_refused(tmp_path, rows, settings, message):
    assert message in refusal(tmp_path, "id,lat,lon\n" + rows, **settings)


def test_the_last_position_of_a_time_counts_once_the_columns_are_named(tmp_path):
    text = "id,time,x,y\na,0,200,0\na,1,290,0\na,1,210,0\na,2,220,0\n"
    assert "The last position of each time is then used" in refusal(tmp_path, text, columns={"id": "id"})
    trace = load(tmp_path, text, columns={"id": "id", "time": "time"})
    assert (paths(trace, [1]).tolist(), "the last is used" in trace.notices[-1]) == ([[[210, 0]]], True)


def test_a_walker_in_centimetres(tmp_path):
    walk = "id,time,x,y,z\na,0,200,0,170\na,10,1580,0,170\n"
    assert "typically move at 138 m/s" in load(tmp_path, walk).notices[0]
    assert load(tmp_path, walk, coordinates="metres").notices == []
    trace = load(tmp_path, walk, coordinates="centimetres")
    assert trace.trajectories[0].position(10) == pytest.approx([15.8, 0, 1.7])
    assert (trace.coordinates, trace.notices) == ("centimetres", [])
    assert "header gives the unit" in refusal(tmp_path, walk.replace("x,y", "x_cm,y_cm"), coordinates="centimetres")
