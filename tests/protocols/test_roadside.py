"""Roadside units, their backhaul, and the protocols that learn through them."""

import numpy as np
import pytest
import torch
from loops import play, scripted
from support import IDEAL, channel, learner, network, scenario

from bridge.support.errors import InputError
from hyperprism.diagnostics.protocol_checks import ShortLoop
from ns3_scenarios.fleet import assemble

UNITS = {"roadside": True}
ONE_UNIT = IDEAL | {"network.graph": "complete", "schedule": {"mode": "rounds", "stragglers": 0.0}, "rounds": 4}
ONE_UNIT |= {"groups": {"cars": {"count": 5}, "units": UNITS | {"count": 1}}, "learning.learning_rate": 0.2}


@pytest.mark.parametrize("cloud", [False, True])
@pytest.mark.parametrize("name", ["fedbuff", "hierfavg"])
def test_with_one_unit_in_range_of_all_it_is_fedavg(name, cloud):
    settings = scenario(ONE_UNIT | {"learning.algorithm": "fedavg", "server.device": 5})
    roster, reports = network(settings)
    fedavg, expected = learner(settings, roster), []
    for report in reports:
        fedavg.advance(report)
        expected.append(fedavg.models[5].clone())
    own = {"learning.algorithm": name, "fedbuff.buffer": 5, "backhaul.cloud": cloud}
    found = [models[5] for models in play(ONE_UNIT | own, dtype=torch.float64).models]
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-12)
    assert (expected[-1] - expected[-2]).abs().max() > 0.01


def test_fedasync_weighs_an_update_by_its_staleness():
    run = play(ONE_UNIT | {"learning.algorithm": "fedasync", "rounds": 1, "fedasync": {"mixing": 0.8, "exponent": 1}})
    # All five have trained from the first model.
    assert run.uses.query("receiver == 5")["weight"].tolist() == pytest.approx([0.8 / n for n in range(1, 6)])


def test_placements_heights_and_who_holds_data():
    def units(mobility, count, **own):
        groups = {"cars": {"count": 10}, "units": UNITS | {"count": count} | own}
        return assemble(scenario({"mobility": mobility, "groups": groups, "backhaul.cloud": True}), 1).roster.devices

    def places(*arguments, **own):
        return units(*arguments, **own).to_pandas().query("group == 'units'")[["x", "y", "z"]].to_numpy().tolist()

    grid = {"model": "manhattan", "area": 600, "block": 100}
    assert places(grid, 4, antenna_height=6) == [[x, y, 4.5] for y in (200, 400) for x in (200, 400)]
    assert places({"model": "highway", "area": [900, 16]}, 3) == [[x, 8, 0] for x in (150, 450, 750)]
    bent = {"placement": "road", "road": [[0, 0], [100, 0], [100, 300]]}
    assert places({}, 2) == [[30, 60, 0], [90, 60, 0]]
    groups = {"cars": {"count": 2}, "units": UNITS | {"count": 2, "mobility": bent}}
    assert assemble(scenario({"groups": groups}), 1).places(np.zeros(1))[0, 2:].tolist() == [[100, 0, 0], [100, 200, 0]]
    few, many = (units(grid, count).to_pydict() for count in (0, 9))
    assert few["slowdown"][:10] == many["slowdown"][:10] != [1] * 10
    assert many["data_share"] == pytest.approx([0.1] * 10 + [0] * 10)
    assert (many["group"][-1], many["entry"][-1], set(many["slowdown"][10:])) == ("cloud", None, {1})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"learning.algorithm": "fedbuff"}, "needs a group with roadside = true"),
        ({"groups.units": UNITS | {"count": 2}}, "devices that are not roadside units"),
        ({"groups": {"a": {"count": 2}, "b": UNITS | {"count": 1, "data_share": 0.5}}}, "b.data_share is set, but"),
        ({"groups.cloud.count": 2, "backhaul.cloud": True}, "name of backhaul.cloud's group"),
    ],
)
def test_bad_infrastructure_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        scenario(changes)


def wire(tmp_path, leaves, **backhaul):
    """Unit 1 sends five messages of 1,000 bytes to unit 2 at once, and one to a car. `leaves` gives their exits."""
    rows = "".join(f"{n},{t},{10 * n},0\n" for n, end in zip((1, 2), leaves, strict=True) for t in (0, end))
    (tmp_path / "t.csv").write_text(f"id,time,x,y\n{rows}3,0,30,0\n3,100,30,0\n")
    traced = {"model": "trace", "file": tmp_path / "t.csv", "coordinates": "metres"}
    groups = {"cars": {"mobility": {"positions": [[0, 0]]}}, "units": UNITS | {"mobility": traced}}
    burst = "for to in ([2] * 5 + [0]) * (self.device == 1): self.send(to, load=self.weights[:246])"
    run = scripted(
        {"groups": groups, "backhaul": {"rate": 0.002, "delay": 0.5} | backhaul, "rounds": 5},
        start=burst,
        receive="self.memory.setdefault('got', []).append((message.arrived_at, message.wired))",
        sent="self.memory.setdefault('acked', []).append(acknowledged) if message.wired else None",
    )
    assert run.messages["wired"].tolist() == [True] * 5 + [False]
    assert run.messages["bytes_on_air"].gt(0).tolist() == [False] * 5 + [True]
    return run, run.deliveries.query("wired")


def test_a_slow_backhaul_delays_and_only_a_full_queue_loses(tmp_path):
    run, fates = wire(tmp_path, (100, 100), buffer=4000)
    times = [0.02 + 4 * n + 0.5 for n in (1, 2, 3, 4)]
    assert fates["outcome"].tolist() == ["delivered"] * 4 + ["overflow"]
    assert fates["arrived_at"].tolist()[:4] == pytest.approx(times)
    assert run.memories[2]["got"] == [(pytest.approx(time), True) for time in times]
    assert run.memories[1]["acked"] == [False] + [True] * 4


@pytest.mark.parametrize(("leaves", "delivered"), [((100, 8.4), 1), ((8.4, 100), 2)])
def test_a_unit_that_goes_off_loses_what_had_not_left_it_or_reached_it(tmp_path, leaves, delivered):
    run, fates = wire(tmp_path, leaves)
    assert fates["outcome"].tolist() == ["delivered"] * delivered + ["off"] * (5 - delivered)
    assert len(run.memories[2]["got"]) == delivered


def road(tmp_path, rows, **changes):
    """Cars on a trace, and two units that are 1 km apart."""
    (tmp_path / "t.csv").write_text("id,time,x,y\n" + "\n".join(rows))
    cars = {"mobility": {"model": "trace", "file": tmp_path / "t.csv"}}
    groups = {"cars": cars, "units": UNITS | {"mobility": {"positions": [[0, 9], [1000, 9]]}}}
    return {"groups": groups, "schedule": {"mode": "rounds", "stragglers": 0.0}, "rounds": 2} | changes


def test_an_upload_that_is_cut_off_goes_to_the_next_unit_and_counts_once(tmp_path):
    own = {"learning.algorithm": "fedasync", "backhaul.cloud": True}
    staying = play(road(tmp_path, ["a,0,0,0", "a,20,0,0"], **own))
    leaves = staying.messages.query("sender == 0 and bytes > 1000")["sent_at"].iloc[0] + 0.005
    rows = ["a,0,0,0", f"a,{leaves},0,0", f"a,{leaves + 1e-4},500,0", "a,4,500,0", "a,4.1,1000,0", "a,20,1000,0"]
    run = play(road(tmp_path, rows, **own))
    uploads = run.deliveries.merge(run.messages.query("sender == 0 and bytes > 1000")[["message"]])
    assert (uploads["receiver"][0], uploads["outcome"][0], uploads["frames"][0][:3]) == (1, "weak", "+++")
    delivered = uploads.query("outcome == 'delivered'")
    assert set(delivered["receiver"]) == {2}
    assert len(run.uses.query("receiver == 3")) == len(delivered) == 2


def test_units_carry_models_between_cars_that_never_meet(tmp_path):
    rows = [f"{name},{time},{x},0" for name, x in (("a", 0), ("b", 1000)) for time in (0, 40)]

    def distance(**backhaul):
        run = play(road(tmp_path, rows, rounds=6, backhaul=backhaul) | {"learning.algorithm": "hyperprism-assisted"})
        assert run.deliveries.query("sender < 2 and receiver < 2").empty
        return (run.models[-1][0] - run.models[-1][1]).norm()

    assert distance() < 0.7 * distance(delay=100)


def test_a_run_resumes_with_messages_on_a_slow_wire():
    units = {"groups.units.count": 2, "backhaul": {"cloud": True, "rate": 0.2}, "learning.algorithm": "fedasync"}
    loop = ShortLoop(scenario(ONE_UNIT | units))
    assert torch.equal(loop.play(), loop.play(stop_after=2))


def test_a_server_is_pointed_to_a_unit_and_never_to_the_cloud():
    changes = IDEAL | {
        "groups": {"cars": {"count": 3}, "units": {"count": 2, "roadside": True}},
        "backhaul.cloud": True,
    }
    changes |= {"learning.algorithm": "fedavg"}
    assert "set server.device = 3." in channel(scenario(changes)).roster.facts.notices[-1]
    assert channel(scenario(changes | {"server.device": 3})).roster.facts.notices == []
    with pytest.raises(InputError, match="numbered 0 to 4"):
        channel(scenario(changes | {"server.device": 5}))


@pytest.mark.parametrize("name", ["wafl", "event-triggered", "cached-dfl", "token-gossip"])
def test_a_protocol_that_uses_no_backhaul_runs_beside_a_cloud(name):
    groups = {"cars": {"count": 3}, "units": {"count": 1, "roadside": True}}
    run = play(IDEAL | {"groups": groups, "backhaul.cloud": True, "learning.algorithm": name, "rounds": 2})
    assert (set(run.messages["sender"]), run.learner.notices()) == ({0, 1, 2, 3}, [])
