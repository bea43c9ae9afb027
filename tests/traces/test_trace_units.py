"""Roadside units beside a trace."""

import numpy as np
import pytest
from support import channel, scenario

from bridge.support.errors import InputError
from ns3_scenarios.engines.scene import stage
from ns3_scenarios.fleet import assemble

DEGREES = "id,time,lat,lon\na,0,50,8\na,60,50,8.02\n"
UTM = "id,time,x,y\na,0,500000,5500000\na,60,500300,5500000\n"


def units(folder, trace, **group):
    """Their places, and the notices about them."""
    (folder / "cars.csv").write_text(trace)
    groups = {"cars": {"mobility": {"file": str(folder / "cars.csv")}}, "units": {"roadside": True, **group}}
    fleet = assemble(scenario({"groups": groups, "network.kind": "ns3", "radio.standard": "p"}), 6)
    return fleet.places(np.zeros(1))[0, 1:], [notice for notice in fleet.roster.facts.notices if "units" in notice]


def test_places_beside_a_trace_in_degrees_may_be_degrees_or_metres(tmp_path):
    places, (notice,) = units(tmp_path, DEGREES, mobility={"positions": [[8.003, 50, 5], [8.005, 50]]})
    # At this latitude a degree of longitude is 71,696 m.
    assert places == pytest.approx(np.array([[215.09, 0, 5], [358.48, 0, 0]]), abs=0.02)
    assert "groups.units.mobility.positions is read as longitude and latitude" in notice
    road = {"placement": "road", "road": [[8, 50], [8.006, 50]]}
    assert units(tmp_path, DEGREES, count=1, mobility=road)[0][0, 0] == pytest.approx(215.09, abs=0.02)
    places, notices = units(tmp_path, DEGREES, mobility={"positions": [[100, 10], [8, 50]]})
    assert (places[:, :2].tolist(), notices) == ([[100, 10], [8, 50]], [])
    with pytest.raises(InputError, match=r"latitude first .* \[longitude, latitude\]"):
        units(tmp_path, DEGREES, mobility={"positions": [[50, 8.003]]})


def test_background_senders_beside_a_trace_in_degrees_may_be_degrees_too(tmp_path):
    (tmp_path / "cars.csv").write_text(DEGREES)
    changes = {"mobility.file": tmp_path / "cars.csv", "background.positions": [[8.003, 50]]}
    source = channel(settings := scenario(changes))
    (station,) = stage(settings, source.timetable, range(1, 2)).background_senders
    assert station.legs[0, 1:3] == pytest.approx([215.09, 0], abs=0.02)
    assert "background.positions is read as longitude and latitude" in " ".join(source.roster.facts.notices)
    with pytest.raises(InputError, match=r"background\.positions has the latitude first"):
        assemble(scenario(changes | {"background.positions": [[50, 8.003]]}), 6)


def test_units_on_another_map_get_a_notice(tmp_path):
    (notice,) = units(tmp_path, UTM, mobility={"positions": [[500_150, 5_500_010], [150, 10]]})[1]
    assert "'units-1' is at least 5,522,657 m from every device" in notice
    assert "less than 1 m apart" in units(tmp_path, UTM, mobility={"positions": [[8.003, 50], [8.017, 50]]})[1][0]
    assert units(tmp_path, UTM, mobility={"positions": [[500_150, 5_500_010]]})[1] == []
