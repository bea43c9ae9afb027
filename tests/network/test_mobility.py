import numpy as np
import pytest
from support import scenario

from bridge.support.errors import InputError
from hyperprism import scenario as scenarios
from ns3_scenarios.fleet import assemble
from ns3_scenarios.mobility.paths import MODELS
from ns3_scenarios.mobility.settings import NAMED

MOVING = [model for model in NAMED if model != "static"]
TIMES = np.arange(0, 1000, 0.25)


def fleet(changes, rounds=200):
    settings = scenario(shared={"devices": 30, "mobility.area": [150, 90], "rounds": rounds} | changes)
    return assemble(settings, settings.rounds)


def speeds(places):
    return np.linalg.norm(np.diff(places, axis=0), axis=-1) / 0.25


def test_every_name_has_a_model():
    assert tuple(MODELS) == NAMED


@pytest.mark.parametrize("model", NAMED)
@pytest.mark.parametrize(("area", "speed"), [([150, 90], [1, 5]), ([12, 20], 20)])
def test_devices_stay_in_the_area_and_use_it(model, area, speed):
    places = fleet({"mobility.model": model, "mobility.area": area, "mobility.speed": speed}, 40).places(TIMES[:800])
    assert (places >= -1e-6).all()
    assert (places <= np.array([*area, 0]) + 1e-6).all()
    assert np.ptp(places[..., 0]) > 0.7 * area[0]


@pytest.mark.parametrize("model", MOVING)
@pytest.mark.parametrize(("speed", "mean"), [(3, 3), ([1, 5], 4 / np.log(5))])
def test_devices_travel_at_the_speed_asked_for(model, speed, mean):
    made = fleet({"mobility.model": model, "mobility.speed": speed})
    measured = speeds(made.places(TIMES))
    assert measured.mean() == pytest.approx(mean, rel=0.02 if speed == 3 else 0.08)
    assert measured.max() <= 1.1 * np.max(speed)
    assert np.mean([path.distance(1000.0) for path in made.trajectories]) == pytest.approx(1000 * measured.mean(), 0.02)
    # They go somewhere, and do not turn on the spot.
    assert np.linalg.norm(made.places(TIMES[40:]) - made.places(TIMES[:-40]), axis=-1).mean() > 0.65 * 10 * mean


@pytest.mark.parametrize("model", [*NAMED, "ns3::RandomDirection2dMobilityModel"])
def test_paths_follow_from_the_seed_alone(model):
    base = {"mobility.model": model, "mobility.area": 100, "mobility.mean_off": 30}
    long = fleet(base)
    other = fleet(base | {"radio.rate": 6, "learning.algorithm": "dpsgd", "network.block_rounds": 3}, rounds=13)
    early = TIMES[TIMES <= 65]
    assert np.array_equal(long.places(early), other.places(early))
    assert np.array_equal(long.present(early), other.present(early))
    assert not np.allclose(long.places(early), fleet(base | {"seed": 1}, rounds=13).places(early))
    assert len(np.unique(long.places(early)[-1], axis=0)) == 30


@pytest.mark.parametrize("model", MOVING)
def test_at_speed_zero_devices_stand_apart(model):
    places = fleet({"mobility.model": model, "mobility.speed": 0}).places(TIMES)
    assert not speeds(places).any()
    assert len(np.unique(places[0], axis=0)) == 30


@pytest.mark.parametrize("model", ["random-waypoint", "random-direction"])
def test_a_pause_is_spent_standing(model):
    assert 0.2 < (speeds(fleet({"mobility.model": model, "mobility.pause": 20}).places(TIMES)) == 0).mean() < 0.6


def test_each_model_has_its_own_shape():
    streets = fleet({"mobility.model": "manhattan"}).places(TIMES)[..., :2]
    assert (np.abs(streets / 30 - np.round(streets / 30)).min(axis=-1) < 1e-9).all()
    road = fleet({"mobility.model": "highway", "mobility.area": [2000, 90]}).places(TIMES)
    heading = np.sign(np.diff(road[..., 0], axis=0))
    assert set(road[0, :, 1]) == {39, 43, 47, 51}
    assert (heading == np.sign(45 - road[1:, :, 1])).mean() > 0.98
    clusters = fleet({"mobility.model": "group", "mobility.clusters": 3}).places(TIMES)
    assert np.abs(clusters[:, ::3] - clusters[:, :1]).max() <= 20 + 1e-6 < np.abs(clusters[:, 1] - clusters[:, 0]).max()
    grid = fleet({"devices": 6, "mobility.model": "static", "mobility.placement": "grid", "mobility.area": [30, 20]})
    assert grid.places(TIMES[:1])[0, :, :2].tolist() == [[x, y] for y in (5, 15) for x in (5, 15, 25)]


def test_any_ns3_model_takes_its_attributes():
    speed = "ns3::ConstantRandomVariable[Constant=7]"
    attributes = {"Bounds": "0|150|0|90", "Speed": speed, "Mode": "Time", "Time": "4s"}
    made = fleet({"mobility.model": "ns3::RandomWalk2dMobilityModel", "mobility.attributes": attributes}, 20)
    assert np.median(speeds(made.places(TIMES[:400]))) == pytest.approx(7)


@pytest.mark.parametrize(
    ("model", "attributes", "message"),
    [
        ("ns3::RandomWalk2DMobilityModel", {}, "Did you mean ns3::RandomWalk2dMobilityModel"),
        ("ns3::MobilityModel", {}, "cannot make"),
        ("ns3::Node", {}, "cannot make"),
        ("ns3::RandomWalk2dMobilityModel", {"Sped": 1}, "no attribute Sped. Did you mean Speed"),
        ("ns3::RandomWalk2dMobilityModel", {"Mode": "Quick"}, "ns-3 does not accept"),
        ("ns3::RandomWalk2dMobilityModel", {"Bounds": "0|1|0|1"}, "ns-3 does not accept"),
        ("ns3::RandomWaypointMobilityModel", {}, "ns-3 does not accept"),
    ],
)
def test_an_abort_in_ns3_becomes_a_message(model, attributes, message):
    with pytest.raises(InputError, match=message):
        fleet({"mobility.model": model, "mobility.attributes": attributes}, 10)


def function(tmp_path, body, **arguments):
    (tmp_path / "walk.py").write_text(f"def commute(rng, device, area, speed, **arguments):\n    {body}\n")
    return fleet({"mobility.model": f"{tmp_path}/walk.py:commute", "mobility.arguments": arguments}, 10)


def test_a_function_returns_or_yields_waypoints(tmp_path):
    listed = function(tmp_path, "return [(0, device, 0), (10, device, area[1], arguments['up'])]", up=4)
    assert listed.places(np.array([5.0, 50.0]))[:, 7].tolist() == [[7, 45, 2], [7, 90, 4]]
    endless = "return ((t, *rng.random(2)) for t in __import__('itertools').count())"
    assert np.array_equal(*(function(tmp_path, endless).places(TIMES[:200]) for _ in range(2)))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return 1 / 0", r'(?s)walk\.py", line 2, in commute.*ZeroDivisionError'),
        ("return (", "SyntaxError"),
        ("pass", "must return or yield waypoints"),
        ("return []", "no waypoints"),
        ("return [(0, 1)]", r"a waypoint is \(time, x, y\)"),
        ("return [(0, 1, 2, 3, 4)]", r"a waypoint is \(time, x, y\)"),
        ("return [(0, 1, float('nan'))]", "not finite"),
        ("return [(1, 0, 0), (1, 5, 5)]", "times must rise"),
    ],
)
def test_a_faulty_function_is_named(tmp_path, body, message):
    with pytest.raises(InputError, match=message):
        function(tmp_path, body)


def test_groups_have_their_own_settings():
    settings = scenarios.resolve("campus", {"groups.buses.slowdown": 3, "schedule.stragglers": 0}.items())
    made = assemble(settings, 100)
    devices = made.roster.devices.to_pandas().assign(speed=speeds(made.places(TIMES[:2000])).mean(axis=0))
    groups = devices.groupby("group", sort=False)
    assert groups.size().to_dict() == {"walkers": 40, "buses": 5, "relays": 5}
    assert groups["tx_power"].max().tolist() == [16.02, 20, 23]
    assert groups["slowdown"].max().tolist() == [1, 3, 1]
    assert groups["data_share"].sum().tolist() == pytest.approx([40 / 45, 5 / 45, 0])
    assert groups["speed"].mean().tolist() == pytest.approx([1, 7.2, 0], abs=0.4)


@pytest.mark.parametrize("name", scenarios.builtins())
def test_every_built_in_scenario_assembles_without_a_warning(name):
    assert assemble(scenarios.resolve(name), 10).roster.facts.notices == []


def test_a_trace_decides_the_devices_and_the_end(tmp_path):
    (tmp_path / "t.csv").write_text("id,time,x,y\nb,100,0,0\nb,132,0,0\n=a,110,5,5\n=a,120,5,5\n")
    made = fleet({"mobility.model": "trace", "mobility.file": tmp_path / "t.csv"})
    rows = made.roster.devices.to_pandas().set_index("name")
    assert rows[["entry", "exit"]].to_dict("index") == {"b": {"entry": 0, "exit": 32}, "=a": {"entry": 10, "exit": 20}}
    assert made.roster.facts.rounds == 6
    notices = " ".join(made.roster.facts.notices)
    assert all(part in notices for part in ("has 6 rounds", "Nobody in t.csv moves"))
