"""`hyperprism trace`, and runs over traces."""

import subprocess
import sys

import pandas as pd
from PIL import Image
from trace_files import MOTION, folder_of, gpx
from typer.testing import CliRunner

import hyperprism
from hyperprism.cli.commands import app

IDEAL = {"network.kind": "ideal", "mobility.model": "trace"}


def test_the_command_shows_what_was_understood(tmp_path):
    rows = (
        "$a_$,0,0,300,ok\n$a_$,100,30,340,ok\n$a_$,900,900,900,ok\n$a_$,1000,900,900,ok\nb,0,5,305,ok\nb,50,5,310,ok\n"
    )
    (tmp_path / "walk.csv").write_text("wer,frame,x,y,note\n" + rows)
    changes = ["--set=mobility.columns.id=wer", "--set=mobility.time_unit=0.1", "--set=mobility.max_gap=20"]
    result = CliRunner().invoke(app, ["trace", str(tmp_path / "walk.csv"), *changes, f"--plot={tmp_path}/paths.png"])
    assert result.output.splitlines()[:9] == [
        "Format      csv (table of text)",
        "Columns     id = 'wer', x = 'x', y = 'y', time = 'frame'",
        "Ignored     'note'",
        "Times       units of 0.1 s",
        "Positions   metres",
        "Devices     2 ($a_$, b), at most 2 present at once",
        "Duration    100 s",
        "Area        900 m by 600 m (x from 0 to 900, y from 300 to 900)",
        "Speeds      median 5 m/s and at most 5 m/s; devices move 60% of the time",
    ]
    colours = {colour[:3] for _, colour in Image.open(tmp_path / "paths.png").getcolors(10**6)}
    assert {(31, 119, 180), (255, 127, 14)} <= colours


def test_a_folder_above_sea_level_gives_a_run_on_the_ground_that_can_be_repeated_without_it(tmp_path):
    folder = folder_of(tmp_path, {f"{name}.gpx": gpx({"": own}, 520) for name, own in MOTION.items()})
    first = hyperprism.run("adhoc50", IDEAL | {"mobility.file": folder, "rounds": 2}, out=tmp_path / "run", learn=False)
    folder.rename(tmp_path / "gone")
    again = hyperprism.run(first.folder, out=tmp_path / "again", learn=False)
    assert (first.devices["name"].tolist(), first.legs["z"].max()) == (list(MOTION), 0)
    pd.testing.assert_frame_equal(again.legs, first.legs)


def test_a_run_ends_when_the_chosen_devices_of_all_groups_have_left(tmp_path):
    (tmp_path / "t.csv").write_text("id,t,x,y\n" + "".join(f"{n},0,200,0\n{n},{n},210,0\n" for n in (10, 20, 30)))
    groups = {name: {"mobility": {"ids": [name]}} for name in ("10", "20")}
    settings = IDEAL | {"mobility.file": tmp_path / "t.csv", "groups": groups, "network.graph": "complete"}
    assert len(hyperprism.run("adhoc50", settings, out=tmp_path / "run", learn=False).metrics) == 4


def test_a_fleet_without_a_trace_imports_no_reader():
    code = "import sys, hyperprism.scenario, ns3_scenarios.fleet; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    assert {"pandas", "pyproj", "scipy", "dateutil"}.isdisjoint(loaded)
    assert [name for name in loaded if name.startswith("ns3_scenarios.traces.")] == ["ns3_scenarios.traces.registry"]
