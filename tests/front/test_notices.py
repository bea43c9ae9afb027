"""What would be a silently wrong number is right, or the run says so. What is only a picture never fails a run."""

import math
import re
from unittest import mock

import numpy as np
import pytest
from matplotlib.figure import Figure
from support import IDEAL, run

from hyperprism import scenario as scenarios
from hyperprism.cli.result_lines import result_lines
from hyperprism.config.derived import DERIVED
from hyperprism.config.toml_files import to_toml
from hyperprism.config.trees import flatten
from hyperprism.report import drawing, figures
from hyperprism.report.sample import SampledRun

FEW = IDEAL | {"evaluation.samples": 100, "learning.algorithm": "dpsgd"}


def noticed(made, words):
    return [notice for notice in made.summary["notices"] if words in notice]


def test_derived_values_of_an_earlier_run_follow_what_is_changed(tmp_path):
    earlier, chosen = tmp_path / "earlier.toml", tmp_path / "chosen.toml"
    for file, own in ((earlier, {}), (chosen, {"schedule.max_age": 7, "radio.rate": 6})):
        file.write_text(to_toml(scenarios.resolve("adhoc50", own.items()).stored()))
    changes = {"schedule.period": 60, "radio.standard": "p"}
    fresh = flatten(scenarios.resolve("adhoc50", changes.items()).tree())
    (tmp_path / "child.toml").write_text('extends = "earlier.toml"\nschedule.period = 60\nradio.standard = "p"')
    for name, more, kept in (
        (earlier, changes, {}),
        (tmp_path / "child.toml", {}, {}),
        (chosen, changes, {"schedule.max_age": 7, "radio.rate": 6}),
        (earlier, changes | {"schedule.lifetime": 0.5}, {"schedule.lifetime": 0.5}),
    ):
        found = flatten(scenarios.resolve(str(name), more.items()).tree())
        assert [found.get(key) for key in DERIVED] == [(fresh | kept).get(key) for key in DERIVED]
    assert (fresh["schedule.max_age"], fresh["schedule.lifetime"], fresh["radio.width"]) == (120, 6, 10)


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"schedule.period": 60, "schedule.max_age": 10}, "older than schedule.max_age (10 s)"),
        ({"schedule.stragglers": 0.75, "schedule.straggler_slowdown": 200, "rounds": 20}, "schedule.max_age"),
        ({"rounds": 1}, None),
        ({}, None),
    ],
)
def test_a_run_that_leaves_most_deliveries_unmerged_says_why(tmp_path, changes, why):
    made = run(tmp_path, FEW | changes)
    counted = f"Only {len(made.merges)} of {made.metrics['delivered'].sum()} deliveries were merged"
    assert [counted in notice and why in notice for notice in noticed(made, "merged")] == [True] * bool(why)
    assert not noticed(made, "exploded")


def test_a_loss_that_explodes_but_stays_finite_gets_a_notice(tmp_path):
    made = run(tmp_path, FEW | {"learning.learning_rate": 1000})
    assert (made.summary["status"], 100 < made.metrics["loss"].iloc[-1] < math.inf) == ("complete", True)
    assert noticed(made, "The loss has exploded")


def test_users_names_stay_text_in_a_runs_settings_and_figures(tmp_path):
    points = np.random.default_rng(0).normal(size=(200, 2)).astype("f4")
    labels = (points[:, 0] > 0).astype(int)
    np.savez(data := tmp_path / "price_$_vs_$.npz", x_train=points, y_train=labels, x_test=points, y_test=labels)
    (trace := tmp_path / "walk.csv").write_text("time,id,x,y\n0,a,0,0\n99,a,20,0\n")
    names = ['say "hi"', 'a".b']
    groups = {name: {"mobility": {"model": "trace", "file": trace}} for name in names}
    changes = {"network.kind": "ideal", "data.dataset": data, "groups": groups, "rounds": 1, "data.partition": "iid"}
    made = run(tmp_path / "out", changes, draw=True)
    assert made.devices["group"].tolist() == list(made.settings["groups"]) == names
    assert (noticed(made, "figure"), (made.folder / "figures/accuracy.png").exists()) == ([], True)
    changed = scenarios.resolve(str(made.folder), [('groups.say "hi".slowdown', 2)])
    assert changed.groups[names[0]].slowdown == 2


def test_a_letter_comes_from_any_font_that_has_it_or_gets_a_notice(tmp_path):
    def titled(text):
        figure = Figure(figsize=(1, 1))
        figure.suptitle(text)
        return drawing.save(lambda: figure, [tmp_path / "title.png"], 50, {})

    # The figures' font lacks the first, and matplotlib's DejaVu has it. Unicode has not assigned the second.
    assert titled("\N{ARMENIAN CAPITAL LETTER AYB}") == []
    (notice,) = titled("\u0378")
    assert "missing from font" in notice


def test_a_figure_or_a_report_that_fails_is_a_notice(tmp_path):
    with (
        mock.patch.object(figures, "_map", side_effect=ValueError("no map")),
        mock.patch("hyperprism.report.maps.animation", side_effect=MemoryError),
    ):
        made = run(tmp_path, IDEAL | {"rounds": 1}, learn=False, draw="may fail")
    assert made.summary["status"] == "complete"
    assert (len(noticed(made, "no map")), len(noticed(made, "report could not be made"))) == (2, 1)
    assert {file.name for file in (tmp_path / "figures").iterdir()} == {"density.png", "density.pdf"}


def test_a_crowds_map_draws_a_sample_of_its_links_and_says_so(tmp_path):
    crowd = run(tmp_path, IDEAL | {"devices": 120, "rounds": 1, "network.graph": "complete"}, learn=False)
    figures.topology(figure := Figure(), SampledRun(crowd))
    (axes,) = figure.axes
    drawn = len(axes.lines[0].get_xydata()) // 3
    assert axes.get_title() == f"Links at the end of round 1: {drawn:,} of {120 * 119 // 2:,}"
    assert 500 < drawn < 2000


def test_the_result_line_says_when_nothing_was_learned_or_nothing_arrived(tmp_path):
    changes = IDEAL | {"rounds": 2, "learning.algorithm": "dpsgd", "data.partition": "iid"}
    stuck = run(tmp_path / "stuck", changes | {"learning.learning_rate": 0, "network.density": 0})
    assert re.search(r"% \(no better than guessing\), .*, and no model arrived$", result_lines(stuck)[0])
    assert noticed(stuck, "no better than guessing")
    assert not re.search("guessing|arrived", result_lines(run(tmp_path / "sound", changes))[0])


def test_an_earlier_rounds_score_does_not_stand_in_for_the_last(tmp_path):
    (trace := tmp_path / "t.csv").write_text("id,time,x,y\na,0,0,0\na,7,1,0\nb,0,0,0\nb,7,2,0\nc,29,0,0\nc,30,0,1\n")
    made = run(
        tmp_path / "out", {"network.kind": "ideal", "mobility.file": trace, "rounds": 3, "data.partition": "iid"}
    )
    assert (made.metrics["accuracy"].count(), made.summary["final_accuracy"]) == (1, None)
    assert noticed(made, "there is no final score")
