"""What the sources of reports say before round 1, and how much they make."""

import pytest
from support import IDEAL, channel, in_range, scenario

from ns3_scenarios.engines.scene import stage
from ns3_scenarios.engines.simulation import simulate
from ns3_scenarios.sources.channel import blocks
from ns3_scenarios.sources.ideal import IdealSource
from ns3_scenarios.sources.simulated import SimulatedSource


def facts(changes):
    settings = scenario(changes)
    return SimulatedSource(settings, settings.plan()).roster.facts


@pytest.mark.parametrize(
    ("name", "flat"),
    [("NakagamiPropagation", True), ("JakesPropagation", True), ("FixedRss", True), ("FriisPropagation", False)],
)
def test_a_loss_that_does_not_grow_with_distance_gets_a_notice(name, flat):
    notices = facts({"radio.loss": f"ns3::{name}LossModel", "radio.shadowing": 30}).notices
    assert any("does not grow with distance" in notice for notice in notices) == flat


@pytest.mark.parametrize(
    ("changes", "engine", "notices"),
    [({}, "parked", 0), ({"radio.standard": "n"}, "stock", 1), ({"network.engine": "stock"}, "stock", 0)],
)
def test_the_engine_is_named_and_a_fallback_gets_one_notice(changes, engine, notices):
    found = facts(changes)
    assert found.made_by == {"engine": engine}
    assert sum('not cover radio.standard = "n"' in notice for notice in found.notices) == notices == len(found.notices)


def test_ideal_links_make_only_the_round_that_is_asked_for(monkeypatch):
    settings = scenario(IDEAL | {"rounds": 1000})
    source, drawn = IdealSource(settings, settings.plan()), set()
    graph = source._graph
    monkeypatch.setattr(source, "_graph", lambda number: drawn.add(number) or graph(number))
    assert (next(source.reports()).round, drawn) == (1, {1})


@pytest.mark.parametrize("algorithm", ["dpsgd", "fedavg"])
def test_a_block_that_is_cut_short_begins_as_the_whole_one(algorithm):
    busy = {"schedule": {"period": 0.05, "train_time": 0.0, "lifetime": 0.04}, "background.senders": 1}
    settings = scenario(busy | {"learning.algorithm": algorithm, "rounds": 3, "radio.fading": "nakagami"})
    source, (short,) = channel(settings), blocks(1, 3, 10)
    cut, whole = (
        list(source.reports_of(block, simulate(stage(settings, source.timetable, block), in_range(settings))))
        for block in (short, range(1, 11))
    )
    assert (short, len(cut)) == (range(1, 5), 3)
    assert cut == whole
