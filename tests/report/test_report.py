"""The pages of runs, comparisons and studies, in a real browser."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reader import NARROW, WIDE, FirefoxReader, Reader, chart, content, rows
from study.studies import made_up
from support import IDEAL, run, with_figures

import hyperprism
from hyperprism import scenario
from hyperprism.config.toml_files import read, to_toml
from hyperprism.config.trees import merged, without
from hyperprism.report import downloads, figures
from hyperprism.report.command import report
from hyperprism.report.settings import RunSettings
from hyperprism.storage.folder import settings_digest

MARKUP = ["</script><script>window.ran=1</script>", "<img src=x onerror=ran=1>", "<b>a&amp;b</b>"]
FOLDER = "<i>it's $x & y"
ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests/formats/format-1"


@pytest.fixture(scope="module")
def radio(tmp_path_factory):
    """Under fading, with names that are markup, and a device that comes in the middle of round 3."""
    folder = tmp_path_factory.mktemp("radio")
    ends = np.random.default_rng(0).uniform(0, 130, (8, 2, 2))
    points = [
        (time, name, *place)
        for name, places in zip([*MARKUP, *"abcd", "late"], ends, strict=True)
        for time, place in zip((12 if name == "late" else 0, 40), places, strict=True)
    ]
    pd.DataFrame(points, columns=["time", "id", "x", "y"]).to_csv(folder / "walk.csv", index=False)
    changes = {"mobility.model": "trace", "mobility.file": folder / "walk.csv", "radio.fading": "nakagami"}
    changes |= {"evaluation.every": 2, "data.alpha": 1, "network.block_rounds": 6}
    return run(folder / FOLDER, changes, draw=True)


@pytest.fixture(scope="module")
def protocol(tmp_path_factory):
    """A protocol that learns a regression, on devices that come and go."""
    changes = {"network.kind": "ideal", "rounds": 5, "learning.algorithm": "cached-dfl"}
    changes |= {"mobility.mean_on": 15, "mobility.mean_off": 5}
    return run(tmp_path_factory.mktemp("protocol") / "buses", changes, scenario=ROOT / "examples/fleet/fleet.toml")


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    api = pytest.importorskip("playwright.sync_api", reason="the dev extra is not installed")
    if firefox := os.environ.get("HYPERPRISM_TEST_FIREFOX"):
        with api.sync_playwright() as playwright:
            downloads = tmp_path_factory.mktemp("downloads")
            options = {"channel": "moz-firefox", "executable_path": shutil.which(firefox), "downloads_path": downloads}
            # Playwright waits for ever for a page that comes from the back-forward cache.
            options["firefox_user_prefs"] = {"browser.sessionhistory.max_total_viewers": 0}
            yield FirefoxReader(playwright.firefox.launch(**options), downloads)
        return
    # On Ubuntu the second may be a script that only says how to install it.
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium or subprocess.run([chromium, "--version"], capture_output=True).returncode:
        pytest.skip("needs chromium")
    with api.sync_playwright() as playwright:
        yield Reader(
            playwright.chromium.launch(executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND"])
        )


@pytest.fixture
def reader(tab):
    """The test fails if a page complains, asks the network for anything, or runs a name as a script."""
    yield tab
    trouble, tab.trouble = tab.trouble, []
    assert (trouble, tab.page.evaluate("window.ran")) == ([], None)


@pytest.fixture(scope="module")
def sent_alone(radio, tmp_path_factory):
    """The radio run's own page, away from its folder."""
    return Path(shutil.copy(radio.folder / "report.html", tmp_path_factory.mktemp("sent")))


def altered(folder, to, settings=None, **summary):
    """A copy of a run with another summary. If that has more rounds, they repeat the last, without a radio."""
    copy = shutil.copytree(folder, to)
    tree = merged(read(copy / "scenario.toml"), (settings or {}) | {"format": None})
    (copy / "scenario.toml").write_text(to_toml(tree))
    summary = json.loads((copy / "summary.json").read_text()) | {"settings_sha256": settings_digest(tree)} | summary
    (copy / "summary.json").write_text(json.dumps(summary))
    metrics, numbers = pd.read_csv(copy / "metrics.csv"), np.arange(1, summary["rounds"] + 1)
    if len(numbers) > len(metrics):
        for table in (file.parent for file in list(copy.rglob("000001.parquet"))):
            last = pq.read_table(table / f"{len(metrics):06}.parquet").replace_schema_metadata()
            rounds = pa.array(numbers[len(metrics) :].repeat(len(last)), pa.int32())
            more = pa.concat_tables([last] * (len(numbers) - len(metrics)))
            more = more.set_column(last.column_names.index("round"), "round", rounds)
            pq.write_table(more, table / f"{len(metrics) + 1:06}-{len(numbers):06}.parquet")
        metrics = metrics.iloc[np.minimum(numbers, len(metrics)) - 1]
        metrics.assign(round=numbers, time=5.0 * numbers, bytes_on_air=None).to_csv(copy / "metrics.csv", index=False)
    return copy


def titles(page):
    return page.locator("figure:has(.chart .main-svg) h3").all_inner_texts()


def test_a_run_opens_with_its_answer_and_what_was_changed(radio, sent_alone, reader):
    page = reader.open_at_both_widths(sent_alone)
    assert page.inner_text("h1") == FOLDER
    answer = page.inner_text(".answer")
    assert f"HyperPrism on mnist-5k reached {radio.summary['final_accuracy']:.2%} accuracy after 6 rounds" in answer
    assert "This is one seed" in answer
    header, *changed = rows(page, "#changes")
    assert header == ["setting", "this run", "in adhoc50"]
    assert {name.split()[-1] for name, _, _ in changed} == {
        "rounds", "network.block_rounds", "mobility.model", "mobility.file", "radio.fading", "data.dataset",
        "data.alpha", "learning.batch_size", "learning.local_steps", "evaluation.every",
    }  # fmt: skip
    assert ["fading radio.fading", "nakagami", "none"] in changed
    used = {name.removesuffix("changed").split()[-1] for name, _ in rows(page, ".used")}
    assert used >= {"radio.nakagami_m", "hyperprism.power", "schedule.period"}
    assert not used & {"network.density", "radio.fading_sigma", "mobility.speed", "server.routing", "mudag.exchanges"}
    _, verb, file = shlex.split(page.inner_text(".command"))
    assert (verb, scenario.resolve(str(radio.folder / file)).radio.fading) == ("run", "nakagami")
    assert titles(page) == [
        "Accuracy against rounds", "Accuracy against time", "Accuracy against bytes", "Accuracy against energy",
        "Spread of accuracy between devices", "Loss", "HyperPrism's powers", "Losses by cause", "Density",
        "Devices present", "Traffic", "Delivery times", "Delivery against distance", "Channel busy ratio",
        "Age of information", "Contact time", "Data split",
    ]  # fmt: skip


def test_a_swipe_scrolls_the_page_and_a_tap_follows_a_device(sent_alone, reader):
    reader.open(sent_alone)
    reader.resize(NARROW)
    page = reader.show(5)
    for plot in (page.locator(".map"), page.locator(".chart").first):
        ranges = "plot => [plot.layout.xaxis.range, plot.layout.yaxis.range]"
        before = plot.evaluate(ranges)
        assert reader.swipe_up(plot) > 50
        assert plot.evaluate(ranges) == before
    assert page.locator("#slider").bounding_box()["y"] < 0, "the Play bar has left with the map"
    assert page.locator("#slider").bounding_box()["width"] > 300
    scored = reader.layers()["scored"]
    reader.tap(page.locator(".map .trace").nth(list(reader.layers()).index("scored")).locator(".point").last)
    page.wait_for_selector(".followed b")
    assert page.input_value("#device") == str(scored["customdata"][-1])


def test_a_printed_page_has_no_controls(sent_alone, reader):
    reader.open(sent_alone)
    assert reader.count_in_print("nav, .save, #play, select, input") == 0


def test_the_map_is_the_same_after_a_resize(sent_alone, reader):
    reader.open(sent_alone)
    seen = [
        reader.resize(width).evaluate(
            "['xaxis', 'yaxis'].flatMap(axis => document.querySelector('.map').layout[axis].range)"
        )
        for width in (NARROW, WIDE, NARROW)
    ]
    assert seen == [pytest.approx(seen[0])] * 3
    assert 60 < seen[0][1] - seen[0][0] < 150


def test_the_zoom_keeps_the_followed_device_in_the_middle(sent_alone, reader):
    reader.open(sent_alone)
    page, spans = reader.show(5, device=3), []
    for button in ("#zoom-in", "#zoom-out"):
        page.press(button, "Enter")
        spans.append(reader.settled().evaluate("document.querySelector('.map').layout.xaxis.range"))
    assert np.mean(spans[0]) == pytest.approx(reader.layers()["followed"]["x"][0])
    assert 2 * np.ptp(spans[0]) == pytest.approx(np.ptp(spans[1]))


def test_the_keyboard_steps_through_each_rounds_places_scores_and_deliveries(radio, sent_alone, reader):
    reader.open(sent_alone)
    page = reader.show(0)
    for number, scored, control, keys in ((2, 2, "#forward", ["Enter"]), (5, 4, "#slider", ["End", "ArrowLeft"])):
        for key in keys:
            page.press(control, key)
        assert reader.settled().inner_text("#now") == f"round {number} of 6"
        lines, dots = (reader.layers()[name] for name in ("delivery", "scored"))
        places = radio.positions.query("round == @number").set_index("device")
        assert dots["x"] == pytest.approx(places["x"].tolist(), abs=0.051)
        scores = radio.device_metrics.set_index(["round", "device"])["accuracy"][scored][places.index]
        assert dots["marker"]["color"] == pytest.approx((100 * scores).tolist(), abs=0.051)
        arrived = radio.deliveries.query("round == @number and outcome == 'delivered'")
        pairs = arrived[["sender", "receiver"]].drop_duplicates().sort_values(["sender", "receiver"])
        assert len(pairs)
        for start, end in enumerate(pairs):
            assert lines["y"][start::3] == pytest.approx(places["y"][pairs[end]].tolist(), abs=0.051)
    page.press("#play", "Enter")
    page.wait_for_selector("#now:has-text('round 6')")


def test_the_caption_says_what_became_of_a_devices_messages_and_names_stay_text(radio, sent_alone, reader):
    reader.open(sent_alone)
    page, names, seen, labels = reader.show(4), radio.devices["name"], set(), set()
    links, deliveries, messages = (
        table.query("round == 5") for table in (radio.links, radio.deliveries, radio.messages)
    )
    deliveries = deliveries.query("addressed or outcome == 'delivered'")
    for device, name in names.items():
        page.press("#device", "ArrowDown")
        assert reader.settled().inner_text(".followed b") == f"Following {name}"
        labels |= set(page.locator(".map .textpoint").all_text_contents())
        lists = {"Could reach": links.query("sender == @device")["receiver"]}
        sent, senders = device in messages["sender"].array, set(messages["sender"]) - {device}
        sides = [("sender", "receiver", "Reached", "Did not reach", set(names.index) - {device})] * sent
        expected = {} if sent else {"It sent nothing in this round.": []}
        for own, other, got, missed, meant in [*sides, ("receiver", "sender", "Heard", "Did not hear", senders)]:
            found = deliveries[deliveries[own] == device]
            lists[got] = []
            lists |= {
                got if how == "delivered" else f"{missed}, {how}": each for how, each in found.groupby("outcome")[other]
            }
            if unheard := meant - set(found[other]):
                expected[f"{missed}, out of range or absent: {len(unheard)}"] = []
        expected |= {f"{words}: {len(set(each))}": names[sorted(set(each))].tolist() for words, each in lists.items()}
        assert reader.followed() == expected
        seen |= {words.partition(":")[0] for words in expected}
    assert seen >= {"Did not hear, weak", "Did not reach, out of range or absent"}
    assert labels == set(names)


def test_a_chart_names_what_is_under_the_pointer_and_is_saved_with_its_title(radio, sent_alone, reader):
    page = reader.open(sent_alone)
    figure = page.locator("figure:has(h3:text-is('Accuracy against time'))")
    page.mouse.move(*reader.centre(figure.locator(".point").nth(1)))
    assert (
        figure.locator(".hovertext").text_content()
        == f"simulated time: 20 saccuracy: {radio.metrics['accuracy'][3]:.1%}"
    )
    name, picture = reader.download(figure.locator(".save"))
    assert name == "i-it-s-x-y-accuracy-against-time.svg"
    assert b"Accuracy against time</text>" in picture


def test_a_page_that_is_sent_alone_holds_its_files(radio, sent_alone, reader):
    page = reader.open(sent_alone)
    assert set(page.locator(".figures a").all_inner_texts()) == {
        file.name for file in radio.folder.glob("figures/*.pdf")
    }
    for file in (radio.folder / "figures/accuracy.pdf", radio.folder / "metrics.csv"):
        assert reader.download(page.get_by_role("link", name=file.name, exact=True)) == (file.name, file.read_bytes())


def test_a_large_file_is_linked_and_not_embedded(tmp_path):
    (folder := tmp_path / "a #1").mkdir()
    (folder / "metrics.csv").write_bytes(b"0" * (downloads.MAX_FILE_BYTES + 1))
    ((file,),) = downloads.collect([folder], tmp_path / "report.html")
    assert (file.embedded, file.address) == (False, "a%20%231/metrics.csv")


def test_the_charts_hold_the_runs_numbers(radio):
    file, metrics = radio.folder / "report.html", radio.metrics
    line = chart(file, "Accuracy against bytes")[-1]
    assert line["x"] == pytest.approx((metrics["bytes_on_air"].cumsum()[1::2] / 1e6).tolist())
    assert line["y"] == pytest.approx((100 * metrics["accuracy"][1::2]).tolist())
    (bars,) = chart(file, "Losses by cause")
    counted = radio.deliveries.query("addressed or outcome == 'delivered'")
    assert len(counted) < len(radio.deliveries)
    counts, possible = counted["outcome"].value_counts(), radio.messages["others"].sum()
    missed = {"out of range": possible - counts.sum(), **counts.drop("delivered")}
    assert dict(zip(bars["y"], bars["customdata"], strict=True)) == missed
    assert sum(bars["x"]) == pytest.approx(100 * (1 - counts["delivered"] / possible))
    (times,) = chart(file, "Delivery times")
    median = (radio.deliveries["arrived_at"] - radio.deliveries["sent_at"]).median()
    assert times["x"][times["y"].index(50)] == pytest.approx(1000 * median)
    assert np.sum(chart(file, "Data split")[0]["z"], axis=0).tolist() == radio.devices["samples"].tolist()


def test_a_figure_for_print_holds_what_the_pages_chart_does(radio):
    def panels(name):
        return figures._figure(radio, name).axes

    for axes in (*panels("accuracy"), *panels("cost"), *panels("accuracy_spread"), *panels("delivery_by_distance")):
        traces = chart(radio.folder / "report.html", axes.get_title())
        lines = [[list(values) for values in line.get_data()] for line in axes.lines]
        assert lines == [[trace["x"], trace["y"]] for trace in traces if "fill" not in trace] != []
        assert 2 * len(axes.collections) == sum("fill" in trace for trace in traces)
    (losses,), (bars,) = panels("losses"), chart(radio.folder / "report.html", "Losses by cause")
    assert [bar.get_width() for bar in losses.patches] == bars["x"]


def test_delivery_against_distance_counts_those_who_heard_nothing(radio):
    bands = radio.delivery_by_distance
    late = radio.devices["name"].tolist().index("late")
    # In round 3 the late device was there for a part of the time, and does not count as a receiver.
    arrived = radio.deliveries.query("outcome == 'delivered' and not (round == 3 and receiver == @late)")
    edges = [*bands["distance_from"], np.inf]
    assert bands["messages_received"].tolist() == np.histogram(arrived["distance"], edges)[0].tolist()
    others = [6 + (number > 3 or sender == late) for number, sender in radio.messages[["round", "sender"]].to_numpy()]
    assert bands["pairs"].sum() == sum(others) > len(radio.deliveries)
    messages, _ = chart(radio.folder / "report.html", "Delivery against distance")
    assert messages["y"] == pytest.approx((100 * bands["message_ratio"][bands["distance_to"] < np.inf]).tolist())


def test_a_comparison_says_who_is_ahead_and_all_its_maps_follow_one_device(reader, tmp_path):
    other = {"algorithm": "hyperprism"}
    first = altered(STORED / "gossip", tmp_path / MARKUP[1], {"learning": other}, final_accuracy=0.7, **other)
    second = altered(STORED / "gossip", tmp_path / "second", final_accuracy=0.75)
    page = reader.open_at_both_widths(report([first, second], tmp_path / "both.html"))
    assert page.inner_text(".answer") == (
        "These 2 runs differ in algorithm. The highest final accuracy is 75.0%, for D-PSGD: 5.0 points above "
        "HyperPrism (70.0%)."
    )
    assert page.inner_text(".notice").startswith("Each side is one seed")
    assert page.inner_text("tr.marked th") == "D-PSGD highest"
    assert rows(page, "#changes")[1:] == [["algorithm learning.algorithm", "HyperPrism", "D-PSGD"]]
    assert page.locator("figure:has(h3:text-is('Density')) .legend span").all_inner_texts() == ["HyperPrism", "D-PSGD"]
    reader.show(1, device=2)
    assert page.locator(".followed b").all_inner_texts() == ["Following device 2"] * 2
    assert [text.split(",")[0] for text in page.locator(".frame").all_inner_texts()] == ["Round 2"] * 2


def test_a_comparison_pools_seeds_and_ranks_only_what_is_comparable(protocol, tmp_path):
    folders = [
        altered(
            protocol.folder,
            tmp_path / f"{period}-{seed}",
            {"seed": seed, "learning": {"local_steps": period}},
            final_rmse=rmse,
        )
        for period, seed, rmse in ((1, 0, 3.0), (1, 1, 4.0), (1, 2, 5.0), (2, 0, 2.0), (2, 1, 3.1), (2, 2, 3.9))
    ]
    text = report(folders, tmp_path / "seeds.html").read_text()
    assert "The lowest mean final RMSE is 3.000 ± 2.370, for local steps 2: 1.000 below local steps 1 (4.000)." in text
    assert "local steps 2, seed 1" in text
    two = report(folders[:2], tmp_path / "two.html").read_text()
    assert "The mean final RMSE is 3.500 for seed 0 and seed 1, from 3.000 and 4.000." in two
    assert text.count("<mark>best</mark>") == 3
    assert "so none is ranked" in report([protocol.folder, STORED / "gossip"], tmp_path / "unlike.html").read_text()


def test_a_setting_that_only_follows_from_another_is_not_a_change(tmp_path):
    changes = {"schedule.period": 8, "radio.standard": "g"}
    stored = scenario.resolve("adhoc50", changes.items()).stored()
    run = SimpleNamespace(
        settings=without(stored, ("derived",)),
        reader=SimpleNamespace(stored=stored),
        summary={"algorithm": "hyperprism"},
    )
    assert RunSettings(run).changes == ("adhoc50", {"schedule.period": 5, "radio.standard": "a"})


def test_a_server_is_marked_and_its_updates_are_shown(reader, tmp_path):
    page = reader.open_at_both_widths(report([STORED / "server"], tmp_path / "server.html"))
    assert "of the updates in time" in page.inner_text(".answer")
    assert "Updates in time" in titles(page)
    assert reader.show(1, device=0).inner_text(".followed b") == "Following device 0 (server)"
    assert (reader.layers()["server"]["customdata"], reader.followed()["Heard: 2"]) == ([0], ["1", "2"])


def test_a_protocol_with_a_regression_and_devices_that_come_and_go(protocol, reader, tmp_path):
    page = reader.open_at_both_widths(report([protocol.folder], tmp_path / "buses.html"))
    assert f"Cached-DFL on readings.csv reached an RMSE of {protocol.summary['final_rmse']:.4g}" in page.inner_text(
        ".answer"
    )
    assert set(titles(page)) >= {"RMSE against rounds", "R² against rounds", "Devices present", "Recorded: cached"}
    assert "accuracy" not in page.inner_text("body").lower()
    number = protocol.metrics["present"].idxmin() + 1
    absent = min(set(range(8)) - set(protocol.positions.query("round == @number")["device"]))
    assert "not on the map" in reader.show(number - 1, absent).inner_text(".followed")


def test_a_crowd_is_thinned_and_says_so_but_any_device_can_be_followed(reader, tmp_path):
    changes = {"devices": 2000, "rounds": 1, "network.density": 0.002, "schedule.mode": "rounds"}
    crowd = run(tmp_path / "crowd", IDEAL | changes, learn=False)
    page = reader.open_at_both_widths(report([crowd.folder], tmp_path / "crowd.html"))
    assert "at most 3,000 deliveries are drawn" in page.inner_text(".thinned")
    assert f"3,000 of the {len(crowd.deliveries):,} pairs" in page.inner_text(".frame")
    reader.show(0, device=1999)
    senders = sorted(crowd.deliveries.query("receiver == 1999")["sender"])
    assert reader.followed()[f"Heard: {len(senders)}"] == list(map(str, senders)) != []


def test_a_long_run_that_diverged_is_thinned_and_says_both(tmp_path):
    summary = {"status": "diverged", "rounds": 1000, "diverged_at": 1001, "final_accuracy": None}
    file = report([altered(STORED / "gossip", tmp_path / "long", {"rounds": 2000}, **summary)], tmp_path / "long.html")
    frames = content(file)["animations"][0]["frames"]
    assert (len(frames), frames[0]["round"], frames[-1]["round"]) == (100, 1, 1000)
    assert len(chart(file, "Accuracy against rounds")[-1]["x"]) == 500
    text = file.read_text()
    assert "100 of 1,000 rounds, evenly spaced; a curve has at most 500 points" in text
    assert "diverged in round 1,001" in text
    assert "smaller learning.learning_rate" in text
    assert re.findall(r"<dt>(\w+) accuracy</dt>", text) == ["best"]


@pytest.mark.parametrize(("status", "words"), [("failed", "failed"), ("running", "was interrupted")])
def test_a_run_that_was_cut_short_says_why(reader, tmp_path, status, words):
    copy = altered(STORED / "gossip", tmp_path / "copy", status=status, rounds=0, error=MARKUP[0], final_accuracy=None)
    shutil.rmtree(copy / "device_metrics")
    pd.read_csv(copy / "metrics.csv")[:0].to_csv(copy / "metrics.csv", index=False)
    page = reader.open_at_both_widths(report([copy], tmp_path / "cut.html"))
    assert f"{words} after 0 of 2 rounds" in page.inner_text(".answer")
    assert page.locator(".notice").all_inner_texts()[1] == f"The error was: {MARKUP[0]}"


def test_a_study_names_its_best_row_and_a_phone_shows_names_and_results_together(reader, tmp_path):
    curves = {MARKUP[0]: [[0.7], [0.6], [0.65], "diverged"], MARKUP[1]: [[0.8], [0.71], [0.74], [0.75]]}
    folder = made_up(tmp_path, curves, axis=MARKUP[2])
    manifest = json.loads((folder / "study.json").read_text()) | {"figures": {"means": {"x": MARKUP[2]}}}
    (folder / "study.json").write_text(json.dumps(manifest))
    reader.open_at_both_widths(report([folder], None))
    page = reader.resize(NARROW)
    answer = page.inner_text(".answer")
    assert f"varies {MARKUP[2]} in 8 runs of the scenario adhoc50 on mnist-5k, of which 7 completed." in answer
    assert f"is 75.0% ± 6.0 points, for {MARKUP[1]}: 10.0 points above {MARKUP[0]} (65.0%)" in answer
    assert "Over 3 paired seeds, the gap has a 95% interval of 7.5 to 12.5 points" in answer
    name, result = (page.locator("tr.marked > *").nth(place) for place in (0, 1))
    assert (name.inner_text(), result.inner_text()) == (f"{MARKUP[1]} best", "75.0 ± 6.0")
    assert result.evaluate("cell => cell.getBoundingClientRect().right") < NARROW
    assert page.inner_text("#means .more").startswith("Scroll sideways for")
    assert f"against {MARKUP[2]}: {MARKUP[0]}" in page.locator("#differences ~ .table .narrow").all_inner_texts()
    assert "repeat runs/0-3" in page.inner_text("pre.notice")
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True]
    assert (folder / "figures/means.txt").read_text().strip() in page.text_content("figcaption")
    for file in (folder / "summary.tex", folder / "figures/means.pdf"):
        assert reader.download(page.locator(".files").get_by_role("link", name=file.name)) == (
            file.name,
            file.read_bytes(),
        )


def test_a_study_shows_what_was_fixed_and_tuned_and_prints_without_controls(reader, tmp_path):
    tuned = [{"method": name, "learning.learning_rate": rate, "at_edge": ""} for name, rate in (("a", 0.1), ("b", 3))]
    folder = made_up(tmp_path, {"a": [[0.5, 0.9]], "b": [[0.5, 0.6]]}, tuned=tuned)
    (folder / "study.toml").write_text('scenario = "adhoc50"\n[set]\ndevices = 16\n')
    page = reader.open(report([folder], None))
    assert rows(page, "h2:text('Settings of every run') + .table")[1:] == [["devices", "16"]]
    assert rows(page, "h2:text('Tuned settings') + .note + .table")[1:] == [["a", "0.1"], ["b", "3"]]
    assert "A run that missed the target had 2 rounds." in page.inner_text("body")
    controls = "nav, button, summary"
    assert reader.count_in_print(controls) == 0 < page.locator(controls).filter(visible=True).count()


def test_a_run_that_fails_leaves_a_page_that_says_why(tmp_path):
    (tmp_path / "own.py").write_text(
        "import hyperprism\nclass Fails(hyperprism.Protocol):\n    def on_tick(self):\n"
        "        assert self.time < 17, '<b>late</b>'\n"
    )
    with pytest.raises(hyperprism.InputError):
        run(tmp_path / "run", IDEAL | {"learning.algorithm": f"{tmp_path / 'own.py'}:Fails"}, draw=True)
    text = (tmp_path / "run/report.html").read_text()
    assert re.search("The run failed after [23] rounds", text)
    assert "AssertionError: &lt;b&gt;late&lt;/b&gt;" in text


def test_bad_input_is_refused_and_nothing_else_is_overwritten(tmp_path):
    (mine := tmp_path / "mine.html").write_text("mine")
    study = made_up(tmp_path / "study", {"a": [[0.5]]})
    for folders, out, complaint in (
        ([STORED / "gossip"], mine, "is not a report"),
        ([STORED / "gossip"], tmp_path, "is a folder"),
        ([tmp_path], None, "is not a run folder"),
        ([STORED / "gossip", study], tmp_path / "new.html", "is a study"),
        ([tmp_path / str(number) for number in range(21)], None, "at most 20 runs"),
    ):
        with pytest.raises(hyperprism.InputError, match=complaint):
            report(folders, out)
    assert mine.read_text() == "mine"


@pytest.mark.parametrize("damage", ["settings", "table"])
def test_a_folder_that_cannot_be_read_is_refused_and_keeps_its_figures(radio, tmp_path, damage):
    copy = altered(radio.folder, tmp_path / "copy", {"radio": {"colour": "red"}} if damage == "settings" else {})
    if damage == "table":
        next(copy.glob("network/deliveries/*")).write_bytes(b"")
    before = set(copy.rglob("*"))
    complaint = "scenario.toml .*\nradio.colour is not a" if damage == "settings" else "deliveries.* damaged"
    with with_figures(), pytest.raises(hyperprism.InputError, match=complaint):
        report([copy], None)
    assert set(copy.rglob("*")) == before
