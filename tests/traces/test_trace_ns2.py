import math

import numpy as np
import pytest
from trace_files import load, paths, refusal, spans

START = "$node_(0) set X_ 0\n$node_(0) set Y_ 0\n"
SUMO = """$node_(0) set X_ 0
$node_(0) set Y_ 0
$ns_ at 100.0 "$node_(0) setdest 0 0 0.00"
$ns_ at 101.0 "$node_(0) setdest 10 0 10.00"
$node_(2) set X_ 50
$node_(2) set Y_ 0
$ns_ at 101.0 "$node_(2) setdest 50 0 5.00"
$ns_ at 102.0 "$node_(2) setdest 55 0 5.00"
"""
ACTIVITY = """$ns_ at 101.0 "$g(2) start"; # SUMO-ID: bus
$ns_ at 103.0 "$g(2) stop"; # SUMO-ID: bus
$ns_ at 100.0 "$g(0) start"; # SUMO-ID: car
$ns_ at 102.0 "$g(0) stop"; # SUMO-ID: car
"""


def at(time, order):
    return f'$ns_ at {time} "$node_(0) {order}"\n'


def activity(folder, text):
    (folder / "activity").write_text(text)
    return folder / "activity"


def test_a_setdest_ends_the_journey_under_way(tmp_path):
    trace = load(tmp_path, START + at(0, "setdest 100 0 10") + at(4, "setdest 40 30 5") + at(8, "setdest 9 9 0"))
    assert paths(trace, [2, 4, 6, 8, 99])[0].tolist() == [[20, 0], [40, 0], [40, 10], [40, 20], [40, 20]]


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        (at(4, "set X_ 8"), {3: [24, 18], 4: [8, 24], 10: [56, 60], 12: [72, 60], 13: [80, 60], 99: [80, 60]}),
        (at(4, "set X_ 500"), {5: [80, 30], 10: [80, 60]}),
        (at(20, "set X_ 40"), {19: [80, 60], 22: [56, 60], 25: [80, 60]}),
        (at(4, "set X_ 500") + at(4, "set Y_ 9") + at(4, "setdest 500 39 5"), {4: [500, 9], 6: [500, 19]}),
        (at(4, "set X_ 8") + at(5, "setdest 16 0 10"), {5: [16, 30], 7: [16, 10], 99: [16, 0]}),
    ],
)
def test_a_timed_set_moves_a_device_without_stopping_it(tmp_path, commands, expected):
    trace = load(tmp_path, START + at(0, "setdest 80 60 10") + commands)
    np.testing.assert_allclose(paths(trace, list(expected))[0], list(expected.values()), atol=1e-9)


@pytest.mark.parametrize(("on", "off"), [("switch ON", "switch OFF"), ("on", "off")])
def test_what_a_device_does_while_switched_off_counts_for_nothing(tmp_path, on, off):
    text = START + at(0, off) + at(0, "setdest 900 70 1e9") + at(2, on) + at(2, "setdest 950 70 5") + at(6, off)
    text += at(6, "setdest 0 0 1e9") + at(8, "setdest 700 0 1e9") + at(9, on) + at(9, "setdest 700 99 2") + at(14, off)
    trace = load(tmp_path, text + (START + at(0, off)).replace("(0)", "(1)"))
    assert (spans(trace), trace.duration) == ({"0": [[2, 6], [9, 14]]}, 14)
    assert paths(trace, [0, 2, 6, 8.5, 9, 99])[0].tolist() == [[900, 70]] * 2 + [[920, 70]] * 2 + [[700, 0], [700, 10]]
    assert trace.trajectories[0].distance(99) == 30


def test_starting_places_stand_at_time_0(tmp_path):
    text = "set god_ [God instance]\n" + START + at(600, "setdest 30 40 5") + '$ns_ at 601 "$god_ set-dist 0 1 2"\n'
    trace = load(tmp_path, text)
    assert (trace.duration, trace.notices) == (610, [])
    assert paths(load(tmp_path, text, start=600), [0, 5])[0].tolist() == [[0, 0], [15, 20]]


def test_starting_places_alone_are_a_placement(tmp_path):
    assert load(tmp_path, START).duration == math.inf


def test_a_sumo_export_starts_with_its_first_vehicle(tmp_path):
    trace = load(tmp_path, SUMO)
    assert (spans(trace), trace.duration) == ({"0": [[0, math.inf]], "2": [[0, math.inf]]}, 3)
    assert "mobility.activity" in trace.notices[0]


def test_the_activity_file_gives_presence_and_sumo_ids(tmp_path):
    trace = load(tmp_path, SUMO, activity=activity(tmp_path, ACTIVITY))
    assert (spans(trace), trace.duration, trace.notices) == ({"bus": [[1, 3]], "car": [[0, 2]]}, 3, [])
    assert paths(trace, [2]).tolist() == [[[50, 0]], [[10, 0]]]


def test_a_device_without_activity_is_present_throughout(tmp_path):
    trace = load(tmp_path, SUMO, activity=activity(tmp_path, '$ns_ at 101 "$g(2) start"\n'))
    assert spans(trace) == {"0": [[0, math.inf]], "2": [[1, math.inf]]}
    assert "not listed" in trace.notices[0]


def test_an_export_in_degrees_keeps_its_speeds_in_metres_a_second(tmp_path):
    text = START + at(0, "setdest 0.001 0 10")
    assert "Set mobility.coordinates" in refusal(tmp_path, text)
    np.testing.assert_allclose(paths(load(tmp_path, text, coordinates="degrees"), [5]), [[[50, 0]]], atol=0.01)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (START + at(1, "setdest 5 5 -3.5"), "trace, line 3: speed is negative (-3.5)."),
        (START + at(-1, "setdest 5 5 1"), "line 3: time is negative (-1)."),
        (START + at(1, "setdest 5 inf 1"), "line 3: y is not a number ('inf')."),
        (START + at(1, "setdest 5 5 1e-300"), "line 3: device 0 would never reach (5, 5)"),
        (START + at(1, "setdest 5 5"), "is not a movement command"),
        (START + at(1, "setdest 5 5 12")[:-3], "is cut short"),
        (START + at(1, "setdest 5 5 1.5 2"), "line 3: this has more than X Y SPEED"),
        (START + "source more.tcl\n", "line 3: 'source more.tcl' is not a movement command"),
        (START + "$god_ set-dist 0 1 2; " + at(1, "setdest 5 5 1"), "line 3: "),
        (at(1, "setdest 5 5 1"), "line 1: device 0 moves, but has no set X_"),
        ("$node_(0) set X_ 0\n", "line 1: device 0 needs both"),
        (ACTIVITY, "line 1: this is SUMO's activity file"),
    ],
)
def test_bad_files_are_refused(tmp_path, text, message):
    assert message in refusal(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "activity, line 1: the activity file is empty"),
        (ACTIVITY[:20], "activity, line 1: "),
        (ACTIVITY.replace("g(0)", "g(7)"), "activity, line 3: device 7 is not in mobility.file"),
        (ACTIVITY.replace("103.0", "99"), "activity, line 2: device 2 stops at 99 s, before it starts"),
        (ACTIVITY.partition("\n")[2], "activity, line 1: device 2 stops without having started"),
        (ACTIVITY + '$ns_ at 101 "$g(0) start"\n', "activity, line 5: device 0 starts again"),
    ],
)
def test_bad_activity_files_are_refused(tmp_path, text, message):
    assert message in refusal(tmp_path, SUMO, activity=activity(tmp_path, text))


def test_a_huge_speed_is_a_jump(tmp_path):
    orders = (0, "setdest 110 10 10"), (10, "switch OFF"), (11, "setdest 1 1 2000000000.0"), (15, "switch ON")
    text = "$node_(0) set X_ 10\n$node_(0) set Y_ 10\n" + "".join(f'$ns_ at {t} "$node_(0) {o}"\n' for t, o in orders)
    (path,) = load(tmp_path, text).trajectories
    assert (path.position([10, 12, 15])[:, 0].tolist(), path.distance(15)) == ([110, 110, 1], 100)
