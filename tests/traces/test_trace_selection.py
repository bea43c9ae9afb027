"""Presence, subsets and time windows."""

import numpy as np
import pytest
from trace_files import load, names, paths, refusal, spans

from bridge.contract.plan import MAX_DEVICES

TABLE = """id,time,x,y
car10,100,0,200
car10,110,10,200
car10,150,50,200
car10,160,60,200
car2,130,0,0
car2,140,0,10
bus,120,5,5
bus,125,5,15
"""


def test_devices_are_present_from_first_to_last_sample(tmp_path):
    trace = load(tmp_path, TABLE)
    assert list(spans(trace).items()) == [("bus", [[20, 25]]), ("car2", [[30, 40]]), ("car10", [[0, 60]])]
    assert (trace.duration, trace.notices) == (60, [])


def test_a_long_gap_is_an_absence(tmp_path):
    assert spans(load(tmp_path, TABLE, max_gap=10))["car10"] == [[0, 10], [50, 60]]


def test_a_window_moves_time_0_and_leaves_out_the_absent(tmp_path):
    whole, window = load(tmp_path, TABLE, ids=["car2", "car10"]), load(tmp_path, TABLE, start=25, end=45)
    assert (spans(window), window.duration) == ({"car2": [[5, 15]], "car10": [[0, 35]]}, 20)
    np.testing.assert_allclose(paths(window, np.arange(21)), paths(whole, np.arange(25, 46)))
    assert min(trajectory.legs[0, 0] for trajectory in window.trajectories) == 0


def test_a_window_ends_with_the_trace(tmp_path):
    assert load(tmp_path, TABLE, start=10, end=500).duration == 50


def test_max_devices_takes_the_first_to_appear_in_the_window(tmp_path):
    assert names(load(tmp_path, TABLE, max_devices=2)) == ["bus", "car10"]
    assert names(load(tmp_path, TABLE, max_devices=2, start=26)) == ["car2", "car10"]


def test_a_chosen_device_that_is_left_out_is_named(tmp_path):
    trace = load(tmp_path, TABLE, ids=["bus", "car2"], start=26)
    assert names(trace) == ["car2"]
    assert trace.notices[0].endswith("mobility.end: bus.")


def test_the_limit_on_devices_applies_after_the_subset(tmp_path):
    crowd = "id,x,y\n" + "".join(f"{device},{device},0\n" for device in range(MAX_DEVICES + 1))
    assert "Choose some with mobility.max_devices" in refusal(tmp_path, crowd)
    assert len(load(tmp_path, crowd, max_devices=MAX_DEVICES).trajectories) == MAX_DEVICES


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"ids": ["car3"]}, "mobility.ids has 'car3', but the trace's ids are bus, car2, car10"),
        ({"ids": ["bus"], "end": 20}, "no device of mobility.ids is present"),
        ({"start": 100}, "mobility.start is 100 s, but the trace lasts only 60 s"),
        ({"start": 5, "end": 5}, "mobility.end is 5"),
        ({"activity": "activity.tcl"}, "mobility.activity goes with an ns-2 export"),
    ],
)
def test_bad_settings_are_refused(tmp_path, settings, message):
    assert message in refusal(tmp_path, TABLE, **settings)
