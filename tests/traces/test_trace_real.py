"""Against the outside world: other people's traces, ns-3's own reader, and SUMO where it is installed."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from trace_files import distances, names, paths

from ns3_scenarios.traces.reading import read_trace

EXPECTED = {
    "bonnmotion_rwp_10.movements.gz": ("bonnmotion", "metres", 10),
    "bonnmotion_rwp_10.ns_movements": ("ns2", "metres", 10),
    "gps_msvan3t_sample.csv": ("csv", "degrees", 3),
    "ns3_bonnmotion.ns_movements": ("ns2", "metres", 1),
    "ns3_default.ns_movements": ("ns2", "metres", 2),
    "setdest_670x670_50.ns_movements": ("ns2", "metres", 50),
    "sumo_circles.fcd.xml": ("fcd", "metres", 26),
}
FOLDER = os.environ.get("HYPERPRISM_TEST_TRACES")
needs_traces = pytest.mark.skipif(not FOLDER, reason="HYPERPRISM_TEST_TRACES does not name a folder of real traces")


def worst_departures_from_ns3(files):
    """For each ns-2 file, the largest distance between our position and that of ns-3."""
    traces = [read_trace(file) for file in files]
    clocks = [np.linspace(0, trace.duration + 5, 400) for trace in traces]
    jobs = [(str(f), len(t.trajectories), c.tolist()) for f, t, c in zip(files, traces, clocks, strict=True)]
    command = [sys.executable, "-m", "tests.traces.ns3_positions"]
    child = subprocess.run(
        command, cwd=Path(__file__).parents[2], input=json.dumps(jobs), capture_output=True, text=True
    )
    assert child.returncode == 0, child.stderr
    return [
        np.linalg.norm(np.stack([path.position(clock) for path in trace.trajectories], axis=1) - theirs, axis=-1).max()
        for trace, clock, theirs in zip(traces, clocks, json.loads(child.stdout.splitlines()[-1]), strict=True)
    ]


def test_interrupted_journeys_agree_with_ns3(tmp_path):
    random = np.random.default_rng(0)
    lines = [f"$node_({device}) set {axis}_ {random.uniform(0, 500)}" for device in range(5) for axis in "XYZ"]
    for time in np.sort(random.uniform(0, 600, 200)):
        x, y = random.uniform(0, 500, 2)
        lines.append(f'$ns_ at {time} "$node_({random.integers(5)}) setdest {x} {y} {random.choice([0, 2, 10, 40])}"')
    (tmp_path / "interrupted.tcl").write_text("\n".join(lines) + "\n")
    assert worst_departures_from_ns3([tmp_path / "interrupted.tcl"])[0] < 0.01


@needs_traces
def test_real_ns2_traces_agree_with_ns3():
    files = [Path(FOLDER, name) for name, (format, _, _) in EXPECTED.items() if format == "ns2"]
    assert max(worst_departures_from_ns3(files)) < 0.01


@needs_traces
@pytest.mark.parametrize("name", EXPECTED)
def test_real_traces_load(name):
    trace = read_trace(Path(FOLDER, name))
    assert (trace.format, trace.coordinates, len(trace.trajectories)) == EXPECTED[name]


@needs_traces
def test_both_forms_of_a_bonnmotion_scenario_give_the_same_distances():
    own, exported = (read_trace(Path(FOLDER, f"bonnmotion_rwp_10.{end}")) for end in ("movements.gz", "ns_movements"))
    times = np.arange(601)
    assert own.duration == exported.duration == 600
    np.testing.assert_allclose(distances(paths(own, times)), distances(paths(exported, times)), atol=1e-4)


@needs_traces
def test_projected_gps_fixes_move_as_fast_as_the_receiver_said():
    file = Path(FOLDER, "gps_msvan3t_sample.csv")
    table = np.genfromtxt(file, delimiter=",", skip_header=1, usecols=(2, 3, 6))
    table = table[table[:, 1].argsort()]
    for path in read_trace(file).trajectories:
        _, times, speeds = table[table[:, 0] == int(path.name)].T
        travelled = np.linalg.norm(np.diff(path.position(np.arange(*path.spans[0])), axis=0), axis=1).sum()
        assert travelled == pytest.approx(np.trapezoid(speeds, times), rel=0.03)


NS2_SCRIPT = """set ns_ [new Simulator]
set topo [new Topography]; $topo load_flatgrid 1000 1000; create-god 1; $ns_ trace-all [open /dev/null w]
$ns_ node-config -adhocRouting DumbAgent -llType LL -macType Mac/802_11 -ifqType Queue/DropTail/PriQueue -ifqLen 5 \\
    -antType Antenna/OmniAntenna -propType Propagation/TwoRayGround -phyType Phy/WirelessPhy \\
    -channel [new Channel/WirelessChannel] -topoInstance $topo
set node_(0) [$ns_ node]
proc look {n} {$n log-movement; puts "at [$n set X_] [$n set Y_]"}
for {set t 1} {$t < 600} {incr t} {$ns_ at $t "look $node_(0)"}
source moves.tcl
$ns_ at 600 exit
$ns_ run
"""


@pytest.mark.skipif(not shutil.which("ns"), reason="ns-2 is not installed")
def test_timed_sets_agree_with_ns2(tmp_path):
    random = np.random.default_rng(0)
    lines = ["$node_(0) set X_ 5", "$node_(0) set Y_ 5"]
    for time in np.sort(random.choice(np.arange(1, 600), 80, replace=False)):
        x, y = random.uniform(1, 300, 2)
        order = random.choice([f"set X_ {x}", f"set Y_ {y}", f"setdest {x} {y} {random.choice([0, 5, 40])}"])
        lines.append(f'$ns_ at {time} "$node_(0) {order}"')
    (tmp_path / "moves.tcl").write_text("\n".join(lines) + "\n")
    (tmp_path / "run.tcl").write_text(NS2_SCRIPT)
    printed = subprocess.run(["ns", "run.tcl"], cwd=tmp_path, check=True, capture_output=True, text=True).stdout
    theirs = np.array([line.split()[1:] for line in printed.splitlines() if line.startswith("at ")], dtype=float)
    # ns-2 is asked just before the commands of each second.
    np.testing.assert_allclose(
        paths(read_trace(tmp_path / "moves.tcl"), np.arange(1, 600) - 1e-7)[0], theirs, atol=1e-3
    )


SUMO_TOOLS = Path(os.environ.get("SUMO_HOME", "/usr/share/sumo"), "tools")


@pytest.mark.skipif(not (shutil.which("sumo") and SUMO_TOOLS.is_dir()), reason="SUMO and its tools are not installed")
def test_both_forms_of_a_sumo_simulation_agree(tmp_path):
    flow = '<flow id="car" from="A0B0" to="B1C1" begin="100" end="160" period="5"/>'
    (tmp_path / "cars.xml").write_text(f"<routes>{flow}</routes>")
    exporter = [sys.executable, SUMO_TOOLS / "traceExporter.py"]
    for program, options in (
        (["netgenerate"], "--grid --grid.number 3 -o net.xml"),
        (["sumo"], "-n net.xml -r cars.xml --xml-validation never --xml-validation.routes never --fcd-output fcd.xml"),
        (exporter, "--fcd-input fcd.xml --ns2mobility-output moves.tcl --ns2activity-output activity.tcl"),
    ):
        subprocess.run([*program, *options.split()], cwd=tmp_path, check=True, capture_output=True)
    fcd = read_trace(tmp_path / "fcd.xml")
    exported = read_trace(tmp_path / "moves.tcl", activity=tmp_path / "activity.tcl")
    assert names(fcd) == names(exported) == [f"car.{number}" for number in range(12)]
    # The export sends a vehicle at each timestep to where it already is in the FCD, so it runs one timestep behind.
    for ahead, behind in zip(fcd.trajectories, exported.trajectories, strict=True):
        assert (behind.spans - ahead.spans).tolist() == [[0, 1]]
        times = np.arange(*ahead.spans[0])
        assert np.linalg.norm(behind.position(times + 1) - ahead.position(times), axis=1).max() < 1


@pytest.mark.skipif(not (shutil.which("sumo") and SUMO_TOOLS.is_dir()), reason="SUMO and its tools are not installed")
def test_xml2csv_with_persons_agrees_with_the_xml(tmp_path):
    walk, trip = '<walk from="A0B0" to="B0B1"/>', '<trip id="0" depart="2" from="A0B0" to="B0B1"/>'
    (tmp_path / "both.xml").write_text(f'<routes><person id="0" depart="0">{walk}</person>{trip}</routes>')
    for program, options in (
        (["netgenerate"], "--grid --grid.number 3 -o net.xml"),
        (["sumo"], "-n net.xml -r both.xml --xml-validation never --xml-validation.routes never --fcd-output fcd.xml"),
        ([sys.executable, SUMO_TOOLS / "xml" / "xml2csv.py"], "fcd.xml"),
    ):
        subprocess.run([*program, *options.split()], cwd=tmp_path, check=True, capture_output=True)
    xml, table = (read_trace(tmp_path / name) for name in ("fcd.xml", "fcd.csv"))
    assert names(xml) == names(table) == ["0", "person:0"]
    for ours, theirs in zip(table.trajectories, xml.trajectories, strict=True):
        assert (ours.legs.tolist(), ours.spans.tolist()) == (theirs.legs.tolist(), theirs.spans.tolist())
