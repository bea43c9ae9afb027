import gzip
import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from fuzzing import damaged, fuzz
from hypothesis import strategies as st

from ns3_scenarios.traces.reading import read_trace
from ns3_scenarios.traces.registry import FORMATS

NS2 = b"""$node_(0) set X_ 10.0
$node_(0) set Y_ 20.0
$node_(1) set X_ 5
$node_(1) set Y_ 6
$ns_ at 1.0 "$node_(0) setdest 50.0 60.0 2.5"
$ns_ at 9.0 "$node_(0) setdest 5.0 6.0 1.5"
$ns_ at 12 "$node_(1) set X_ 70"
"""
ACTIVITY = b'$ns_ at 0.0 "$g(0) start"; # SUMO-ID: car\n$ns_ at 11.0 "$g(0) stop"\n$ns_ at 2.0 "$g(1) start"\n'
pq.write_table(pa.table({"id": ["a", "a"], "t": [0, 9], "x": [1.5, 300], "y": [0, 5]}), PARQUET := io.BytesIO())
SAMPLES = [
    PARQUET.getvalue(),
    NS2,
    b"0.0 1.0 2.0 10.0 30.0 40.0 20.0 5.0 5.0\n0.0 7.0 8.0 20.0 9.0 90.0\n",
    b"#3D\n0 1 2 3 10 30 40 5\n0 7 8 0 20 9 90 1\n",
    b"""<?xml version="1.0" encoding="UTF-8"?><fcd-export>
<timestep time="0.00"><vehicle id="a" x="10" y="200" z="1"/></timestep>
<timestep time="1.00"><vehicle id="a" x="20" y="210"/><person id="b" x="-3" y="4"/></timestep>
<timestep time="2.00"><person id="b" x="-2" y="5"/></timestep></fcd-export>""",
    b"0 9 0 500 0 500\n0 a 10 20\n0 b 300 4\n9 a 15 25\n9 b 310 9\n",
    b"1 0 9 0 500 0 500\n0 0,1,2 4,30,40\n1 0,9,9 9,200,9\n0 6,30,40 9,5,5\n",
    b"""<gpx><trk><name>a</name><trkseg><trkpt lat="45" lon="7"><ele>9</ele><time>2024-03-25T10:00:00Z</time></trkpt>
</trkseg><trkseg><trkpt lat="45.001" lon="7"><time>2024-03-25T10:00:30Z</time></trkpt></trkseg></trk></gpx>""",
    b"Geolife trajectory\nWGS 84\nFeet\nR\n0,2\n0\n45,7,0,9,39744.5,2008-10-23,12:00:00\n45.001,7,1,9,39744.501\n",
    b"timestep_time;person_id;person_x;person_y;vehicle_id;vehicle_x;vehicle_y\n0;a;1;200;;;\n1;;;;a;5;6\n2;;;;;;\n",
    b"uid,t,lat,lon,alt\n,ms,deg,deg,ft\na,0,45,7,900\na,9000,45.001,7,\n",
    NS2 + b'$ns_ at 2 "$node_(0) switch OFF"\n$ns_ at 3 "$node_(0) set Y_ 1"\n$ns_ at 4 "$node_(0) switch ON"\n',
    b"time,id,x,y\n0,a,100,200\n5,a,110,220\n0,b,3,4\n7,b,30,400\n",
    b"Walks\n\nTimestamp;ID;Lat;Lon\n2024-03-25 10:00:00;a;45,0601;7,6601\n2024-03-25 10:00:09;a;45,0602;7,6603\n",
    b'date\ttime\tid\tlatitude\tlongitude\n25/03/2024\t10:00:00\t"a"\t45.06\t7.66\n25/03/2024\t10:00:30\t"a"\t45.061\t7.66\n',
]
WORDS = [
    b"2024-03-25T10:00:00+02:00",
    b"0001-01-01",
    b"9999-12-31 23:59:59",
    b"24:00:61",
    b"1711360800000",
    b"90",
    b"180",
]
CHOSEN = st.fixed_dictionaries(
    {},
    optional={
        "format": st.sampled_from(list(FORMATS)),
        "columns": st.sampled_from([{"id": 2, "time": 1, "x": 3, "y": 4}, {"id": "", "z": ""}, {"time": "id"}]),
        "time_unit": st.sampled_from([1e-6, 60.0]),
        "coordinates": st.sampled_from(["metres", "degrees"]),
        "start": st.sampled_from([0.5, 8.0, 1e9]),
        "end": st.sampled_from([1.0, 1e12]),
        "max_gap": st.sampled_from([0.1, 6.0]),
        "max_devices": st.just(1),
    },
)
OPTIONS = st.builds(lambda chosen, some: chosen if some == 1 else {}, CHOSEN, st.integers(0, 3))
CASES = st.one_of(
    *(st.tuples(damaged([sample], WORDS), st.none(), OPTIONS) for sample in SAMPLES),
    st.tuples(st.just(NS2), damaged([ACTIVITY]), OPTIONS),
    st.tuples(damaged(SAMPLES, WORDS).map(gzip.compress) | damaged([gzip.compress(NS2, mtime=0)]), st.none(), OPTIONS),
)


def test_a_damaged_trace_gives_sound_paths_or_a_message(tmp_path):
    def attempt(case):
        content, activity, options = case
        (tmp_path / "trace").write_bytes(content)
        (tmp_path / "activity").write_bytes(activity or b"")
        trace = read_trace(tmp_path / "trace", activity=tmp_path / "activity" if activity else None, **options)
        assert trace.trajectories
        assert trace.duration >= 0
        for path in trace.trajectories:
            assert np.isfinite(path.legs).all()
            assert np.isfinite(path.odometer).all()
            assert (np.diff(path.legs[:, 0]) > 0).all()
            assert (np.diff(path.spans.ravel()) >= 0).all()

    fuzz(CASES, attempt, 400)
