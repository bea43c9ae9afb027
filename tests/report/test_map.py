"""The map of a run's page, in a real browser."""

import numpy as np
import pytest
from reader import NARROW, WIDE
from support import IDEAL, run
from test_report import reader, tab  # noqa: F401

from hyperprism.report import figures
from hyperprism.report.command import report

# ruff: noqa: F811
CLIMBER = """
import hyperprism

class Climber(hyperprism.Protocol):
    def on_tick(self):
        self.send(model=self.weights)
        if self.device == 2:
            self.move_to(50, 50, 40)
"""
RANGES = "['xaxis', 'yaxis'].map(axis => document.querySelector('.map').layout[axis].range)"


def with_page(folder, changes):
    made = run(folder / "run", changes | {"rounds": 4})
    return made, report([made.folder], None)


@pytest.fixture(scope="module")
def roadside(tmp_path_factory):
    groups = {"cars": {"count": 6}, "units": {"count": 2, "roadside": True}}
    changes = {"groups": groups, "backhaul.cloud": True, "learning.algorithm": "fedasync"}
    return with_page(tmp_path_factory.mktemp("roadside"), IDEAL | changes)


def dot(reader, layer):
    return reader.page.locator(".map .trace").nth(list(reader.layers()).index(layer)).locator(".point").last


def test_the_cloud_has_its_units_and_its_messages_on_the_backhaul(roadside, reader):
    made, file = roadside
    reader.open(file)
    page, names = reader.show(2), made.devices["name"]
    page.mouse.click(*reader.centre(dot(reader, "cloud")))
    page.wait_for_selector(".followed b")
    wired = made.deliveries.query("wired and round == 3")
    sent, received = wired.query("sender == 8")["receiver"], wired.query("receiver == 8")["sender"]
    assert len(sent) > len(received) > 0
    assert reader.followed() == {
        "Its roadside units: 2": ["units-0", "units-1"],
        f"Sent on the backhaul: {len(sent)} messages": sorted(set(names[sent])),
        f"Received on the backhaul: {len(received)} message{'s' * (len(received) > 1)}": sorted(set(names[received])),
    }
    layers = reader.layers()
    assert layers["followed"]["x"] == layers["cloud"]["x"]
    assert layers["received on the backhaul"]["x"][::3] == pytest.approx(
        made.devices["x"][np.unique(received)].tolist()
    )


def test_minus_zooms_out_of_a_dragged_box_and_back_restores_the_view(roadside, reader):
    reader.open(roadside[1])
    reader.resize(WIDE)
    page = reader.show(2, device=3)
    whole, (x, y) = np.array(page.evaluate(RANGES)), reader.centre(page.locator(".map .nsewdrag"))
    page.mouse.move(x + 10, y + 10)
    page.mouse.down()
    page.mouse.move(x + 90, y + 90, steps=3)
    page.mouse.up()
    box = np.array(reader.settled().evaluate(RANGES))
    assert (np.diff(box) < np.diff(whole) / 3).all()
    page.click("#zoom-out")
    wider = np.array(reader.settled().evaluate(RANGES))
    assert (wider.mean(1), np.diff(wider)) == (pytest.approx(box.mean(1)), pytest.approx(2 * np.diff(box)))

    page.select_option("#direction", "out")
    before = reader.settled().inner_text(".maps"), page.input_value("#direction"), page.evaluate(RANGES)
    page.goto("about:blank")
    page.go_back()
    assert (reader.settled().inner_text(".maps"), page.input_value("#direction"), page.evaluate(RANGES)) == before
    assert "Round 3," in before[0]
    page.reload()
    assert np.array(reader.settled().evaluate(RANGES)) == pytest.approx(whole)


def test_a_tap_names_the_device_below_the_map_and_a_mouse_beside_it(roadside, reader):
    reader.open(roadside[1])
    reader.resize(NARROW)
    page = reader.show(2)
    reader.tap(dot(reader, "scored"))
    page.wait_for_selector(".followed b")
    plot, words = (reader.settled().locator(each).bounding_box() for each in (".map", ".tapped"))
    assert words["y"] >= plot["y"] + plot["height"]
    assert page.inner_text(".tapped").startswith("cars-5, accuracy")
    assert not page.locator(".map .hovertext:visible").count()
    page.mouse.move(*reader.centre(dot(reader, "cloud")))
    page.wait_for_selector(".map .hovertext:visible")


def test_a_steered_device_is_marked_and_has_its_height(roadside, tmp_path, reader):
    reader.open(roadside[1])
    assert "height" not in reader.show(2, device=2).inner_text(".followed")
    assert "steered" not in reader.layers()
    (tmp_path / "own.py").write_text(CLIMBER)
    reader.open(with_page(tmp_path, IDEAL | {"learning.algorithm": f"{tmp_path}/own.py:Climber"})[1])
    page, layers = reader.show(3, device=2), reader.layers()
    assert (layers["steered"]["x"], layers["steered"]["y"]) == ([50], [50])
    assert "2 ↑40 m" in layers["labels"]["text"]
    assert page.inner_text(".followed b") == "Following device 2 (steered)"
    assert page.inner_text(".followed p").endswith("height 40 m")


def test_a_contact_trace_has_a_graph_in_place_of_the_map(tmp_path, reader):
    (tmp_path / "met.csv").write_text("a,b,start,end\nw,y,0,20\nx,z,0,20\nw,x,2,3\n")
    made, file = with_page(tmp_path, {"network.contacts": tmp_path / "met.csv", "schedule.stragglers": 0.0})
    reader.open(file)
    page, dots = reader.show(2, device=0), reader.layers()["scored"]
    assert reader.followed()["Heard: 1"] == ["y"]
    assert not page.locator(".map .xtick").count()
    w, x, y, z = np.column_stack([dots["x"], dots["y"]])
    assert np.linalg.norm([w - y, x - z], axis=1) == pytest.approx([141.4] * 2, abs=0.1)
    assert figures.save(made, "contact_graph") == []
    assert (made.folder / "figures/contact_graph.png").is_file()
