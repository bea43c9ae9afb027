"""What holds for every format."""

import gzip
import re

import numpy as np
import pytest
import trace_files as files
from hypothesis import given, settings
from hypothesis import strategies as st
from trace_files import IN_DEGREES, IN_METRES, MOTION, distances, load, names, paths, positions, refusal

from bridge.support import input_file
from bridge.support.errors import InputError
from ns3_scenarios.traces import samples
from ns3_scenarios.traces.reading import read_trace

WRITERS = IN_METRES | IN_DEGREES
TIMES = np.linspace(0, 20, 81)
every_format = pytest.mark.parametrize("write", WRITERS)
seeded = settings(max_examples=10, derandomize=True, deadline=None, database=None)


def assert_same_motion(trace, write, motion, times):
    assert names(trace) == list(motion)
    assert trace.duration == pytest.approx(times[-1])
    assert all(trajectory.present(0, trace.duration) for trajectory in trace.trajectories)
    if write in IN_METRES:
        np.testing.assert_allclose(paths(trace, times), positions(motion, times), atol=1e-3)
    else:
        np.testing.assert_allclose(distances(paths(trace, times)), distances(positions(motion, times)), atol=1e-2)


@every_format
@pytest.mark.parametrize("packed", [False, True])
def test_one_motion_gives_the_same_positions(tmp_path, write, packed):
    trace = load(tmp_path, write(MOTION), packed=packed)
    assert (trace.format, trace.coordinates) == (WRITERS[write], "metres" if write in IN_METRES else "degrees")
    assert_same_motion(trace, write, MOTION, TIMES)
    again = load(tmp_path, write(MOTION), format=trace.format, coordinates=trace.coordinates)
    np.testing.assert_array_equal(paths(again, TIMES), paths(trace, TIMES))


@st.composite
def motions(draw):
    end = draw(st.integers(2, 4000))
    metres = st.integers(-200_000, 200_000).map(lambda centimetres: centimetres / 100)
    motion = {}
    for device in range(draw(st.integers(1, 4))):
        times = sorted({0, end} | draw(st.sets(st.integers(0, end), max_size=6)))
        motion[str(device)] = [(time / 4, draw(metres), draw(metres)) for time in times]
    return motion


@every_format
@seeded
@given(motion=motions())
def test_random_paths_are_read_back(tmp_path_factory, write, motion):
    coordinates = "metres" if write in IN_METRES else "degrees"
    trace = load(
        tmp_path_factory.getbasetemp(), write(motion), coordinates=coordinates, format=WRITERS[write], time_unit=1
    )
    assert_same_motion(trace, write, motion, np.linspace(0, motion["0"][-1][0], 37))


@every_format
@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\n \n\n"),
        lambda text: text.rstrip(),
    ],
    ids=["crlf", "cr", "bom", "blank-rows", "no-last-break"],
)
def test_the_way_a_file_is_saved_changes_nothing(tmp_path, write, resave):
    assert_same_motion(load(tmp_path, resave(write(MOTION))), write, MOTION, TIMES)


@pytest.mark.parametrize("write", [files.ns2, files.bonnmotion, files.csv])
def test_a_title_and_decimal_commas_change_nothing(tmp_path, write):
    trace = load(tmp_path, "Campus walk 2026\n" + write(MOTION).replace(",", ";").replace(".", ","))
    assert_same_motion(trace, write, MOTION, TIMES)
    assert "line 1: 'Campus walk 2026' was taken for a title" in trace.notices[0]


@pytest.mark.parametrize("write", [files.ns2, files.csv, files.csv_dates, files.csv_degrees])
def test_rows_may_be_in_any_order(tmp_path, write):
    first, *rest = write(MOTION).splitlines(keepends=True)
    backwards = load(tmp_path, first + "".join(reversed(rest)))
    np.testing.assert_array_equal(paths(backwards, TIMES), paths(load(tmp_path, write(MOTION)), TIMES))


@pytest.mark.parametrize("write", IN_METRES)
def test_a_cut_inside_a_line_never_passes_in_silence(tmp_path, write):
    text = write(MOTION).rstrip()
    for cut in range(text.rfind("\n") + 2, len(text)):
        try:
            outcome = " ".join(load(tmp_path, text[:cut]).notices)
        except InputError as error:
            outcome = str(error)
        assert f"trace, line {text.count(chr(10)) + 1}: " in outcome, text[cut - 20 : cut]


@every_format
@seeded
@given(place=st.floats(0, 1), length=st.integers(0, 5), junk=st.sampled_from([*'\0\n",;-:e<$', "nan", "9" * 30, ""]))
def test_damage_gives_a_message_or_sound_paths(tmp_path_factory, write, place, length, junk):
    text = write(MOTION)
    at = int(place * len(text))
    try:
        sound = np.isfinite(paths(load(tmp_path_factory.getbasetemp(), text[:at] + junk + text[at + length :]), TIMES))
    except InputError as error:
        sound = re.search(r"trace(, line \d+)?: \S", str(error))
    assert np.all(sound)


@every_format
def test_a_cut_gzip_file_is_refused(tmp_path, write):
    assert re.match(
        r"trace, line \d+: the gzip file is cut", refusal(tmp_path, gzip.compress(write(MOTION).encode())[:-9])
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "trace, line 1: the file is empty"),
        ("\n \n", "trace, line 1: the file is empty"),
        ("model=RandomWaypoint\nnn=10\n", "trace, line 1: 'model=RandomWaypoint' does not begin"),
        ("1 0 5 5\n2 0 9 9\n", "Name them, as in mobility.columns"),
        ("id,time,x,y\n1,0,5,5\nRené,0,5,5\n".encode("latin-1"), "trace, line 3: this is not UTF-8"),
        ("0 1 1 10 2 2\n0 1 1 10 2\n", "trace, line 2: 5 numbers do not make waypoints of time x y."),
        ("0 1 1 10 2 2 5 3 3\n0 1 1\n", "trace, line 1: time runs backwards, from 10 to 5"),
        ("0 1 1 10 2 2\n0 1 1 1O 2 2 11 2 2\n", "trace, line 2: time is not a number ('1O')"),
        ("0 1 1 9 2 2\n0 1 1 4 4 4 9 2 2\n0 1 1 5 2 2", "trace, line 3: the line is cut short at 5 s"),
    ],
)
def test_bad_files_are_refused(tmp_path, content, message):
    assert message in refusal(tmp_path, content)


@pytest.mark.parametrize(("name", "message"), [("missing", "cannot be read"), (".", "holds no trace files")])
def test_an_unreadable_file_is_refused(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        read_trace(tmp_path / name)


def test_bonnmotion_heights_are_found_without_the_marker(tmp_path):
    trace = load(tmp_path, "0 10 20 1 10 30 40 5\n")
    assert trace.format == "bonnmotion-3d"
    assert trace.trajectories[0].position(5).tolist() == [20, 30, 3]


def test_the_format_setting_overrides_the_content(tmp_path):
    both = " ".join(str(10 * count) for count in range(12)) + "\n"
    assert load(tmp_path, both).duration == 90
    assert load(tmp_path, both, format="bonnmotion-3d").duration == 80


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    ("module", "limit", "value", "message"),
    [
        (input_file, "MAX_BYTES", 90, "more than 90 bytes unpacked"),
        (input_file, "MAX_LINE", 12, "line 3: the line is longer than 12"),
        (samples, "MAX_IDS", 2, "line 8: the file has more than 2 ids"),
        (samples, "MAX_SAMPLES", 3, "line 5: the file has more than 3 positions"),
    ],
)
def test_limits(tmp_path, monkeypatch, module, limit, value, message, packed):
    monkeypatch.setattr(module, limit, value)
    assert message in refusal(tmp_path, files.csv(MOTION).replace("0,10,", "0,10.0,"), packed=packed)
