"""Devices that their protocol steers, and the power that moving takes."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from loops import BUSY, play, same, scripted
from support import IDEAL, assert_same_tables, joined, network, run, scenario

from bridge.contract.steps import Answer
from bridge.support.errors import InputError
from hyperprism.diagnostics.checks import examine
from hyperprism.diagnostics.verify import verify
from ns3_scenarios.mobility.propulsion import watts
from ns3_scenarios.radio import link_budget

FILE = Path(__file__).with_name("steered_protocols.py")
ERRATIC = {"learning.algorithm": f"{FILE}:Erratic", "mobility.area": 150, "steering.top_speed": 1000}
ERRATIC |= {"radio.tx_power": 5, "devices": 12, "rounds": 8}
FIELD = IDEAL | {"mobility.positions": [], "mobility.placement": "grid", "devices": 4, "mobility.area": 100}
LEG = ["time", "x", "y", "z", "vx", "vy", "vz"]


def drawn(seed):
    rng = np.random.default_rng(seed)
    extras = [
        {},
        {"mobility.mean_on": 0.3, "mobility.mean_off": 0.1, "radio.standard": "g"},
        {"radio.fading": "nakagami", "radio.coherence_time": "auto", "radio.shadowing": 4},
        {"radio.standard": "p", "radio.tx_power": -5, "background.senders": 2, "mobility.model": "manhattan"},
        {"radio.loss": "two-ray", "radio.tx_power": -5, "transport.repeats": 1},
    ]
    reaction = {"schedule.reaction": float(rng.choice([0.0001, 0.002, 0.05]))}
    return BUSY | ERRATIC | reaction | {"seed": seed} | extras[seed % len(extras)]


@pytest.mark.parametrize("seed", range(5))
def test_with_changing_power_rate_and_course_the_fast_engine_gives_the_run_of_stock_ns3(seed, monkeypatch):
    parked, early = play(drawn(seed)), itertools.cycle([0.0, 0.0007, 0.01])
    assert parked.messages["rate"].nunique() == 4
    assert min(parked.messages["tx_power"].nunique(), len(parked.legs), parked.deliveries["arrived_at"].count()) > 40

    def impatient(ask, step):
        answer = ask(step.model_copy(update={"next_event": step.next_event and step.next_event - next(early) / 200}))
        return Answer(answer.progress.model_copy(update={"quiet_until": 0.0}), answer.report)

    # Stock ns-3 also brings every frame to every radio, however far, and pauses elsewhere.
    monkeypatch.setattr(link_budget, "reach", lambda *_: np.inf)
    same(parked, play(drawn(seed) | {"network.engine": "stock"}, impatient))


def test_a_device_that_turns_while_a_long_message_is_on_the_air_hears_the_rest_of_it():
    far = {"mobility.positions": [[0, 0], [400, 0]], "schedule.lifetime": 2, "radio.rate": 6, "rounds": 1}
    start = """
self.set_timer(0.1, 'turn') if self.device else self.send(padding=torch.zeros(250_000, dtype=torch.int32))
"""
    fast = far | {"steering.top_speed": 1000}
    (frames,) = scripted(fast, start=start, timer="self.move_to(10, 0)").deliveries["frames"]
    assert frames.lstrip("w") == "+" * frames.count("+")
    # It is in range from 0.47 s on, and the message lasts until 1.45 s.
    assert frames.count("+") / len(frames) == pytest.approx(0.69, abs=0.02)


@pytest.mark.parametrize("radio", [{}, {"radio.fading": "nakagami", "radio.shadowing": 4}], ids=["plain", "fading"])
def test_a_device_steered_along_a_traces_path_gives_that_traces_deliveries(radio, tmp_path):
    rng, times = np.random.default_rng(0), [0.25, 1.0, 1.7, 3.1, 4.0, 5.5]
    waypoints = np.column_stack([times, rng.uniform(0, [300, 60, 20], (6, 3)).round(1)]).tolist()
    others = [[device, time, 50 * device, 3 * time, 0] for device in range(1, 6) for time in (0, 6)]

    def followed(path, **changes):
        rows = [[0, 0, *path[0][1:]], *([0, *point] for point in path), [0, 6, *path[-1][1:]], *others]
        pd.DataFrame(rows, columns=["id", "time", "x", "y", "z"]).to_csv(file := tmp_path / "a.csv", index=False)
        protocol = {"learning.algorithm": f"{FILE}:Following", "steering.top_speed": 1000, "schedule.period": 1}
        return play(protocol | radio | {"mobility.file": str(file), "mobility.coordinates": "metres"} | changes)

    traced, steered = followed(waypoints), followed(waypoints[:1], plugin={"waypoints": waypoints})
    for name in ("deliveries", "messages", "links", "positions"):
        pd.testing.assert_frame_equal(getattr(steered, name), getattr(traced, name), rtol=0, atol=1e-9, obj=name)
    pd.testing.assert_frame_equal(steered.link_changes, traced.link_changes, rtol=0, atol=2e-4)
    assert traced.deliveries.query("sender == 0 and outcome == 'delivered'")["receiver"].nunique() > 3


def steered(changes=None, **handlers):
    """The legs of device 0 after its first, which is at (25, 25), and the run."""
    handlers = {name: f"if self.device == 0: {line}" for name, line in handlers.items()}
    made = scripted(FIELD | (changes or {}), **handlers)
    return made.legs.query("device == 0")[LEG].to_numpy()[1:], made


def test_it_goes_straight_from_one_reaction_later_and_knows_where_it_is():
    start = "self.move_to(25, 55, 40, speed=10); self.set_timer(0.01, 'a'); self.set_timer(1.02, 'b')"
    legs, made = steered(start=start, timer="self.memory[name] = self.position + self.velocity")
    np.testing.assert_allclose(legs, [[0.02, 25, 25, 0, 0, 6, 8], [5.02, 25, 55, 40, 0, 0, 0]])
    np.testing.assert_allclose([made.memories[0][name] for name in "ab"], [[25, 25, 0, 0, 0, 0], [25, 31, 8, 0, 6, 8]])
    np.testing.assert_allclose(made.positions.query("device == 0")["distance_moved"], [49.8, 0.2])
    assert made.learner.notices() == []


def test_it_stays_within_its_top_speed_and_the_area_and_the_run_says_so():
    legs, made = steered({"steering.top_speed": 10}, start="self.velocity = (-30, -40)")
    np.testing.assert_allclose(legs[:, 1:], [[25, 25, 0, -6, -8, 0], [6.25, 0, 0, -6, 0, 0], [0] * 6])
    assert ["faster than its top speed" in notice for notice in made.learner.notices()] == [True]
    legs, made = steered(start="self.move_to(500, 25, -3)")
    np.testing.assert_allclose(legs, [[0.02, 25, 25, 0, 30, 0, 0], [2.52, 100, 25, 0, 0, 0, 0]])
    assert ["out of mobility.area" in notice for notice in made.learner.notices()] == [True]


def test_a_device_that_climbs_among_buildings_is_told_that_they_have_no_height():
    town = {"network.kind": "ns3", "mobility.model": "manhattan", "radio.buildings": "blocks", "rounds": 1}
    (notice,) = steered(town, start="self.move_to(50, 50, 80)")[1].learner.notices()
    assert notice.startswith("Buildings have no height")


def test_the_others_keep_their_model_and_so_does_a_device_until_it_is_steered():
    moving = {"mobility.model": "random-waypoint", "mobility.speed": 30, "rounds": 3}
    (_, free), (_, held) = steered(moving), steered(moving, tick="self.train(); self.time > 5 and self.move_to(0, 0)")
    untouched = "device > 0 or time < 5.5"
    pd.testing.assert_frame_equal(*(each.legs.query(untouched).reset_index(drop=True) for each in (free, held)))
    assert held.legs.query(f"not ({untouched})")["time"].iloc[0] == pytest.approx(5.52)
    assert held.positions.query("device == 0")[["x", "y"]].iloc[-1].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("self.move_to(1, float('nan'))", "y must be finite"),
        ("self.move_to(1, 1, speed=0)", "speed must be above 0"),
        ("self.velocity = 3", r"self.velocity must be \(vx, vy\) or"),
        ("self.position = (1, 2, 3)", "self.position cannot be set.*move_to"),
    ],
)
def test_a_course_that_means_nothing_is_refused(line, error):
    with pytest.raises(InputError, match=error):
        steered(start=line)


def test_a_run_resumes_and_is_verified_on_stock_ns3(tmp_path):
    changes = {key: value for key, value in drawn(0).items() if key not in ("schedule", "devices")}
    changes |= {f"schedule.{name}": value for name, value in BUSY["schedule"].items()} | {"schedule.reaction": 0.05}
    changes |= {"groups.drones": {"count": 6, "propulsion": "rotary-wing", "battery": 5e5}, "rounds": 8}
    straight = run(tmp_path / "straight", changes)
    assert 0 < straight.summary["batteries_spent"] < 6
    run(tmp_path / "resumed", changes | {"rounds": 3})
    resumed = run(tmp_path / "resumed", changes, resume=True)
    assert_same_tables(resumed, straight)
    assert resumed.summary["notices"] == straight.summary["notices"]
    assert verify(straight.folder, stock=True).differences == []
    methods = (straight.folder / "methods.md").read_text()
    assert all(words in methods for words in ("protocol steered them", "changed the transmit power", "@zeng2019rotary"))


def test_it_passes_the_checks_which_run_on_ideal_links():
    assert set(examine(f"{FILE}:Erratic").values()) == {None}


def test_the_drones_of_the_example_carry_models_between_clusters_that_never_hear_each_other(tmp_path):
    small = {"rounds": 12, "data.dataset": "mnist-5k", "learning.batch_size": 16, "learning.local_steps": 1}
    flown = run(tmp_path, small, scenario=Path(__file__).parents[2] / "examples/drones/clusters.toml")
    # Each cluster has five devices, and the drones come after them.
    pairs = set((flown.merges[["sender", "device"]] // 5).itertuples(False, None))
    assert pairs == {(0, 0), (1, 1), (2, 2), (3, 0), (3, 1)}


def test_a_rotary_wing_has_the_powers_of_its_paper():
    speeds = np.arange(0, 30, 0.1)
    power = watts("rotary-wing", np.outer(speeds, [0.6, 0.8, 0]))
    assert power[0] == pytest.approx(168.49)
    # The speeds of the longest flight and of the farthest one.
    assert [speeds[power.argmin()], speeds[1:][(power[1:] / speeds[1:]).argmin()]] == pytest.approx([10.2, 18.3])
    assert watts("rotary-wing", np.array([[0, 0, 2.0], [0, 0, -2]])) == pytest.approx([208.49, 168.49])


@pytest.mark.parametrize(("propulsion", "moving", "standing"), [(50, 50, 0), ([[0, 4], [20, 24]], 14, 4)])
def test_the_battery_pays_for_moving_under_any_algorithm(propulsion, moving, standing, tmp_path):
    (trace := tmp_path / "a.csv").write_text("id,time,x,y\n1,0,0,0\n1,7,70,0\n1,12,70,0\n2,0,0,0\n2,15,1,0\n")
    rover = {"propulsion": propulsion, "battery": 1000, "mobility": {"file": str(trace), "ids": ["1"]}}
    groups = {"rover": rover, "other": {"mobility": {"file": str(trace), "ids": ["2"]}}}
    radios = joined(network(scenario({"groups": groups, "rounds": 3}))[1], "radios").set_index("device")
    expected = [5 * moving, 2 * moving + 3 * standing, 2 * standing]
    np.testing.assert_allclose(radios["move_energy"][0], expected)
    assert not radios["move_energy"][1].any()
    assert radios["battery"][0].iloc[-1] == pytest.approx(1000 - sum(expected) - 12 * 0.819, abs=0.05)
