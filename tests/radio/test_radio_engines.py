"""The parked engine gives the results of stock ns-3, and is used only where it does."""

from dataclasses import replace

import pytest
from support import scenario

from benchmarks.validate import engines
from benchmarks.validate.bench import crowd, play, scene
from benchmarks.validate.random_scenarios import ATTRIBUTES
from bridge.support.errors import InputError
from ns3_scenarios.radio.engine import PARKED_ATTRIBUTES, choose_engine
from ns3_scenarios.radio.settings import Radio


def test_random_scenes_give_identical_tables():
    results = [engines.compare(number) for number in range(32)]
    assert {number: tables for number, (tables, _) in enumerate(results) if tables} == {}
    assert set("".join(fates for _, fates in results)) == set("+wcheon")


@pytest.mark.parametrize("radio", [{}, {"standard": "g", "rate": 54}, {"standard": "p", "fading": "nakagami"}])
def test_a_saturated_channel_gives_identical_tables(radio):
    played = crowd(Radio(**radio))
    played.messages["sent_at"][:] /= 100
    parked, stock = (engines.play(played, engine) for engine in ("parked", "stock"))
    assert parked == stock
    assert "collision" in parked["deliveries"]["outcome"].to_pylist()


def test_each_engine_is_really_the_one_that_runs():
    # Only ns-3's own receiver knows two antennas, and they carry a frame farther.
    radio = Radio(rate=54, attributes={"ns3::WifiPhy::Antennas": 2})
    outcomes = {
        engine: play(replace(scene([0, 33], radio=radio), engine=engine), everyone=True)["deliveries"]["outcome"].item()
        for engine in ("auto", "stock", "parked")
    }
    assert outcomes == {"auto": "delivered", "stock": "delivered", "parked": "weak"}


def test_every_raw_attribute_of_the_radio_that_parks_is_compared():
    untried = [name for name in PARKED_ATTRIBUTES if not any(each.startswith(name) for each in ATTRIBUTES)]
    assert untried == ["ns3::aodv::", "ns3::olsr::"]


@pytest.mark.parametrize(
    ("radio", "named"),
    [
        ({"standard": "ax"}, 'radio.standard = "ax"'),
        ({"attributes": {"ns3::WifiPhy::Antennas": 2}}, "ns3::WifiPhy::Antennas in radio.attributes"),
    ],
)
def test_what_is_not_covered_runs_on_stock_and_cannot_be_parked(radio, named):
    assert choose_engine("auto", scenario({"radio": radio}).radio) == "stock"
    with pytest.raises(InputError, match=f"network.engine.*does not cover {named}"):
        scenario({"radio": radio, "network.engine": "parked"})
