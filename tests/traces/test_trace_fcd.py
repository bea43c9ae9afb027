import re

import pytest
from trace_files import MOTION, fcd, fcd_degrees, load, on_globe, refusal, spans


def export(*timesteps):
    steps = [f'<timestep time="00:01:{second:02}">{body}</timestep>\n' for second, body in enumerate(timesteps)]
    return f"<fcd-export>\n{''.join(steps)}</fcd-export>\n"


def at(x, kind="vehicle", name="0"):
    return f'<{kind} id="{name}" x="{x}" y="300"/>'


def test_a_device_missing_from_a_timestep_is_absent(tmp_path):
    trace = load(tmp_path, export("", at(0), at(5), "", at(50), at(55), ""))
    assert (spans(trace), trace.duration) == ({"0": [[0, 1], [3, 4]]}, 4)


def test_timesteps_that_sumo_was_told_to_leave_out_are_empty(tmp_path):
    text = re.sub('<timestep time="[^"]*"></timestep>', "", export(at(0), at(5), "", "", at(50), at(55)))
    options = '<!-- <fcd-output value="a.xml"/> <fcd-output.skip-empty value="true"/> -->'
    assert spans(load(tmp_path, text)) == {"0": [[0, 5]]}
    assert spans(load(tmp_path, options + text)) == {"0": [[0, 1], [4, 5]]}


def test_a_person_may_have_the_id_of_a_vehicle(tmp_path):
    trace = load(tmp_path, export(at(9, "person"), at(0) + at(8, "person") + at(1, "container", "box")))
    assert spans(trace) == {"0": [[1, 1]], "box": [[1, 1]], "person:0": [[0, 1]]}


def test_degrees_are_never_read_as_metres(tmp_path):
    assert "SUMO wrote degrees" in refusal(tmp_path, fcd_degrees(MOTION), coordinates="metres")
    bare = "<fcd-export>" + fcd(MOTION, on_globe).partition("<fcd-export>")[2]
    assert "Set mobility.coordinates" in refusal(tmp_path, bare)
    assert "projected" in load(tmp_path, bare, coordinates="degrees").notices[0]


def test_geo_output_of_a_network_without_projection_is_metres(tmp_path):
    text = fcd(MOTION, options='<fcd-output.geo value="true"/>')
    assert 'set mobility.coordinates = "metres"' in refusal(tmp_path, text)
    assert load(tmp_path, text, coordinates="metres").trajectories[0].position(0).tolist() == [200, 0, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<!DOCTYPE a [<!ENTITY far "500">]>\n' + export(at("&far;")), "line 1: the file has a DOCTYPE"),
        (export(at("&far;")), "line 2: the XML is malformed: undefined entity"),
        (export(at(0), at(1))[:-30], "line 3: the file ends before </fcd-export>"),
        (export(at(0), at("far")), "line 3: x is not a number ('far')"),
        (export('<vehicle id="0" lane="a"/>'), "line 2: x is missing"),
        (export('<vehicle x="0" y="0"/>'), "line 2: <vehicle> has no id"),
        (export(at(0, "vehicel")), "line 2: <vehicel> is not a timestep, vehicle"),
        (f"<fcd-export>{at(0)}</fcd-export>", "line 1: <vehicle> stands before any <timestep>"),
        ('<?xml version="1.0" encoding="unheard-of"?><fcd-export/>', "line 1: unknown encoding"),
        ("<routes/>", "line 1: the root element is <routes>"),
        (export("", ""), "it has no device"),
    ],
)
def test_bad_files_are_refused(tmp_path, text, message):
    assert message in refusal(tmp_path, text)
