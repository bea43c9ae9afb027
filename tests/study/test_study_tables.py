"""Tables and figures from run folders whose numbers are made up, so that the right answer is known."""

import csv
import itertools
import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from scipy import stats
from studies import made_up
from support import has_tex

import hyperprism
from hyperprism.analysis.estimates import estimate, seeds_needed
from hyperprism.study import console, figures, latex, panels, tables
from hyperprism.study.definition import FigureSpec
from hyperprism.study.folder import read_manifest

FIRST, SECOND = [0.80, 0.90, 0.85], [0.83, 0.92, 0.89]
NAMES = [
    "=1+1", "a & b_c 100% #1 {x} ~^", r"\input{nothing} $x", "[1] <b>|", "---fast", 'café "λ" 速', "*star",
]  # fmt: skip


def half_width(values):
    low, high = stats.ttest_1samp(values, 0).confidence_interval(0.95)
    return (high - low) / 2


def cells(columns):
    return {column.heading: column.cells for column in columns}


def rows(file):
    with file.open(encoding="utf-8", newline="") as text:
        return list(csv.DictReader(text))


@pytest.mark.parametrize("shared", [True, False])
def test_means_intervals_and_paired_differences_are_students(tmp_path, shared):
    curves = {"a": [[0.1, last] for last in FIRST], "b": [[0.1, last] for last in SECOND]}
    study = hyperprism.load(made_up(tmp_path, curves, shared=shared))
    assert study.summary["final_accuracy"].tolist() == pytest.approx([np.mean(FIRST), np.mean(SECOND)])
    assert study.summary["final_accuracy_ci95"].tolist() == pytest.approx([half_width(FIRST), half_width(SECOND)])
    low, high = stats.ttest_rel(SECOND, FIRST).confidence_interval(0.95)
    (row,) = study.differences.to_dict("records")
    assert (row["difference"], row["difference_ci95"]) == pytest.approx(((high + low) / 2, (high - low) / 2))
    assert (row["method"], row["baseline"], row["same_history"]) == ("b", "a", shared)
    assert study.summary["difference"].notna().tolist() == [False, True]
    assert study.curves["accuracy"].tolist() == pytest.approx([0.1, np.mean(FIRST), 0.1, np.mean(SECOND)])


def test_a_difference_is_told_apart_only_if_its_interval_leaves_out_zero(tmp_path):
    curves = {"a": FIRST, "steady": SECOND, "noisy": [0.99, 0.89, 0.99], "same": FIRST}
    study = hyperprism.load(made_up(tmp_path, {name: [[last] for last in each] for name, each in curves.items()}))
    assert cells(tables.differences(study))["interval excludes 0"] == ["yes", "no", "no"]


def test_late_accuracy_is_the_mean_of_the_last_fifth_and_can_be_what_is_compared(tmp_path):
    curves = {"a": [[0.1] * 12 + [0.5, "", 0.7]], "b": [[0.9] * 12 + [0.8, 0.7, 0.6]]}
    study = hyperprism.load(made_up(tmp_path, curves, measure="late_accuracy"))
    assert study.runs["late_accuracy"].tolist() == pytest.approx([0.6, 0.7])
    assert [study.summary["difference"][1], study.differences["difference"][0]] == pytest.approx([0.1, 0.1])


def test_the_effort_to_the_target_is_that_of_the_first_scored_round_to_reach_it(tmp_path):
    curves = {
        "all": [[0.8, 0.5, 0.9], ["", "", 0.9]],
        "some": [[0.9, 0.9, 0.9], [0.1, 0.1, 0.79]],
        "none": [[0.1] * 3] * 2,
    }
    tables.write(study := hyperprism.load(made_up(tmp_path, curves)))
    efforts = ["rounds_to_target", "seconds_to_target", "bytes_to_target"]
    runs, summary = rows(tmp_path / "runs.csv"), rows(tmp_path / "summary.csv")
    assert [[float(run[name]) for name in efforts] for run in runs[:2]] == [[1, 5, 1e6], [3, 15, 6e6]]
    assert [float(summary[0][name]) for name in efforts] == [2, 10, 3.5e6]
    assert {row[name] for row in [*runs[3:], summary[2]] for name in efforts} == {"not reached"}
    # The seed that missed the target counts with its 3 rounds.
    assert [float(summary[1][name]) for name in (*efforts, "bytes_on_air_to_target")] == [2, 10, 3.5e6, 6e6]
    assert re.search(r"≥ 2.0 \(1.0, 3.0\) \(1/2 did\).*not reached.*lower bound", "\n".join(tables.text(study)), re.S)


@pytest.mark.parametrize(
    ("curve", "gap"), [([0.5, 0.9], None), (["", "", 0.9], 3), (["", 0.5, "", 0.9], 2), (["", 0.5], None)]
)
def test_a_table_says_how_coarsely_it_knows_the_effort(tmp_path, curve, gap):
    notes = " ".join(tables.text(hyperprism.load(made_up(tmp_path, {"a": [curve], "b": [[0.1]]}))))
    assert re.findall(r"up to (\d+) apart", notes) == ([str(gap)] if gap else [])


def test_with_a_server_the_table_has_bytes_on_the_air_and_names_its_baseline(tmp_path):
    made_up(tmp_path, {name: [[0.5, 0.9]] for name in ("gossip", "other gossip", "server", "other server")})
    manifest = json.loads((tmp_path / "study.json").read_text())
    for entry in manifest["runs"]:
        entry["history"] = str(served := "server" in entry["values"]["method"])
        file = tmp_path / entry["folder"] / "summary.json"
        more = {"mean_link_density": 0.25, "bytes_on_air": 6e6} | ({"updates_in_time": 0.75} if served else {})
        file.write_text(json.dumps(json.loads(file.read_text()) | more))
    (tmp_path / "study.json").write_text(json.dumps(manifest))
    columns = cells(tables.summary(hyperprism.load(tmp_path)))
    assert columns["difference (points)"] == ["baseline", "+0.0", "+0.0", "+0.0"]
    assert "minus that of gossip, paired by seed" in " ".join(tables.text(hyperprism.load(tmp_path)))
    assert (columns["link density"], columns["updates in time (%)"]) == (["0.250"] * 4, ["", "", "75.0", "75.0"])
    assert columns["frames on the air to 80% (MB)"] == ["6.00"] * 4
    assert hyperprism.load(tmp_path).summary["mean_density"].isna().tolist() == [False, False, True, True]


def test_a_variant_that_missed_the_target_stays_in_its_figure(tmp_path):
    study = hyperprism.load(made_up(tmp_path, {"a": [[0.5, 0.9]], "b": [[0.5, 0.6]]}))
    (page,) = panels.pages(study, FigureSpec(x="method", y="rounds_to_target"))
    (note,) = figures._figure(study, page).axes[0].texts
    assert (note.get_text(), note.xy[1]) == ("not reached", 1)


def test_runs_that_did_not_complete_are_named_and_break_no_pair(tmp_path):
    curves = {"a": [[0.5], "diverged", [0.7], [0.9]], "b": [[0.6], [0.9], "missing", [0.93]], "c": ["failed"] * 4}
    study = hyperprism.load(made_up(tmp_path, curves))
    assert study.summary["complete"].tolist() == [3, 3, 0]
    assert study.summary["missing"].tolist()[:2] == ["seed 1 diverged", "seed 2 missing"]
    assert study.differences["pairs"].tolist() == [2, 0]
    assert study.differences["difference"][0] == pytest.approx((0.1 + 0.03) / 2)
    assert "6 of 12 runs did not complete" in latex.table(study)[0]
    drawn, notices = figures.draw(study)
    assert not [notice for notice in notices if "could not be made" in notice]
    assert {file.stem for file in drawn} == {"curves", "accuracy", "target"}


def test_a_run_whose_table_was_cut_short_is_in_no_mean(tmp_path):
    made_up(tmp_path, {"a": [[0.1, 0.5], [0.1, 0.7]]})
    (tmp_path / "runs/0-1/metrics.csv").write_text("round,time,accuracy,bytes_sent\n1,5.0,0.1,1\n")
    study = hyperprism.load(tmp_path)
    assert study.runs["status"].tolist() == ["complete", "failed"]
    assert study.summary["final_accuracy"].tolist() == [0.5]


def test_a_newer_format_is_refused_by_name(tmp_path):
    (tmp_path / "study.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(hyperprism.InputError, match="has format 3"):
        hyperprism.load(tmp_path)


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    curves = {name: [[0.9 - 0.1 * place], [0.85]] for place, name in enumerate(NAMES)}
    folder = made_up(tmp_path_factory.mktemp("named"), curves, axis="@my_set", targets=[])
    study = hyperprism.load(folder)
    tables.write(study)
    return study


def pdf_text(file):
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext, from poppler-utils")
    return subprocess.check_output(["pdftotext", "-layout", file, "-"], text=True)


def test_names_are_no_formulas_in_a_spreadsheet(named):
    for name in ("runs", "summary", "differences"):
        table = rows(named.folder / f"{name}.csv")
        cells = {cell for row in table for cell in [*row, *row.values()]}
        assert not [cell for cell in cells if re.match(r"[=+@]|-[^\d]", cell)]
        assert {row["'@my_set"].removeprefix("'") for row in table} >= set(NAMES[1:])


def test_the_latex_table_compiles_and_fits_and_names_stay_text(named, tmp_path):
    if not has_tex("pdflatex", "booktabs.sty", "geometry.sty"):
        pytest.skip("needs pdflatex, from texlive-latex-base and texlive-latex-recommended")
    long = {f"{name} with WIDE, and very many, words in its name": [[0.7, 0.9], [0.1, 0.5], [0.95, 1]] for name in "AB"}
    wide = made_up(tmp_path / "wide", long)
    narrow = made_up(tmp_path / "narrow", long, table={"width": 3.4})
    body = ""
    for number, study in enumerate([named, hyperprism.load(wide), hyperprism.load(narrow)]):
        table, notices = latex.table(study)
        assert not notices
        (tmp_path / f"t{number}.tex").write_text(table)
        body += rf"\setbox0=\hbox{{\input{{t{number}}}}}\typeout{{WIDTH \the\wd0}}\box0 "
    preamble = r"\documentclass{article}\usepackage{booktabs}\usepackage[landscape,margin=1cm]{geometry}"
    (tmp_path / "paper.tex").write_text(preamble + rf"\begin{{document}}{body}\end{{document}}")
    words = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    compiled = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert compiled.returncode == 0, compiled.stdout
    widths = [float(each) for each in re.findall(r"WIDTH ([\d.]+)pt", compiled.stdout)]
    assert [width <= most for width, most in zip(widths, (516, 516, 252), strict=True)] == [True] * 3
    text = pdf_text(tmp_path / "paper.pdf")
    for words in (
        "=1+1",
        "100% #1 {x}",
        r"\input{nothing} $x",
        "[1] <b>|",
        "---fast",
        "*star",
        "87.5 (90.0, 85.0)",
        "80.0 [14.3, 100.0]",
    ):
        assert words in text


def test_figures_are_one_column_wide_and_names_stay_text(named):
    drawn, notices = figures.draw(named)
    assert notices
    assert all("missing from font" in notice for notice in notices)
    pdfs = [file.with_suffix(".pdf") for file in drawn]
    for file in pdfs:
        assert float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", file.read_bytes())[1]) / 72 == pytest.approx(3.4)
    text = "".join(map(pdf_text, pdfs))
    assert [name for name in (*NAMES[:5], "on mnist-5k") if name not in text] == ["on mnist-5k"]
    assert all("2 seeds on mnist-5k" in file.with_suffix(".txt").read_text() for file in drawn)


def test_rounds_to_each_target_and_the_speed_up_with_runs_that_stopped(tmp_path):
    curves = {"slow": [[0.1, 0.5, 0.6, 0.9], [0.1, 0.2, 0.3, 0.5, 0.6, 0.9]], "fast": [[0.5, 0.9], [0.6, 0.7]]}
    study = hyperprism.load(made_up(tmp_path, curves, targets=[0.5, 0.9], speed_up_over="slow"))
    found = study.targets[["reached", "round", "time", "bytes_on_air", "speed_up"]].to_numpy(float)
    wanted = [[2, 3, 15, 9e6, 1], [2, 5, 25, 15e6, 1], [2, 1, 5, 3e6, 3], [1, 2, 10, 6e6, np.nan]]
    np.testing.assert_array_equal(found, wanted)
    assert [column.cells[2:] for column in tables.targets(study)] == [
        ["fast", "fast"], ["50", "90"], ["1.0 (1.0, 1.0)", "≥ 2.0 (2.0, 2.0) (1/2 did)"], ["3.00", ""],
    ]  # fmt: skip
    # A mean over the runs that are left would jump when the best one stops.
    assert study.curves.query("method == 'slow'")["round"].tolist() == [1, 2, 3, 4]


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    """Six panels, each with two methods at three speeds."""
    axes = {"data.alpha": [0.1, 1, 10], "radio.tx_power": [10, 16], "mobility.speed": [1, 5, 25]}
    axes["learning.algorithm"] = ["dpsgd", "hyperprism"]
    points = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    folder = made_up(tmp_path_factory.mktemp("grid"), {"a": [[0.7], [0.99], [1.0]]})
    manifest = read_manifest(folder)
    runs = [
        run.model_copy(update={"point": n, "values": each}) for n, each in enumerate(points) for run in manifest.runs
    ]
    manifest.model_copy(update={"runs": runs, "varied": axes}).write(folder)
    return hyperprism.load(folder)


@pytest.mark.parametrize(
    ("chosen", "width", "shape"), [({}, 7, (2, 3)), ({"columns": 1}, 3.4, (6, 1)), ({"width": 3.5}, 3.5, (3, 2))]
)
def test_six_panels_are_one_grid_with_words_and_bars_that_can_be_seen(grid, chosen, width, shape):
    spec = FigureSpec(x="mobility.speed", y="final_accuracy", lines="learning.algorithm", **chosen)
    (page,) = panels.pages(grid, spec)
    figure = figures._figure(grid, page)
    first, last = figure.axes[0], figure.axes[-1]
    assert (figure.get_figwidth(), first.get_gridspec().get_geometry()) == (width, shape)
    assert " ".join(first.get_title().split()) == "Dirichlet alpha 0.1, transmit power 10 dBm"
    assert (last.get_xlabel(), first.get_ylabel()) == ("speed (m/s)", "final accuracy (%)")
    assert [text.get_text() for text in figure.legends[0].texts] == ["D-PSGD", "HyperPrism"]
    assert last.get_xticks().tolist() == [1, 5, 25]
    bars = [line for line in first.lines if line.get_marker() == "_"]
    assert [max(bar.get_ydata()) for bar in bars] == [100] * 6
    assert len({round(bar.get_transform().transform(bar.get_xydata())[0, 0] / 3) for bar in bars}) == 6


def test_steins_intervals_hold_the_truth_as_often_as_they_claim():
    rng, covered, widths = np.random.default_rng(0), [], []
    for _ in range(2000):
        values = rng.normal(size=400)
        count = max(4, seeds_needed(estimate(dict(enumerate(values[:4]))), 0.6))
        found = estimate(dict(enumerate(values[:count])), range(4))
        covered.append(not found.excludes_zero)
        widths.append(found.half_width)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.012)
    assert max(widths) <= 0.6


def test_a_warning_stands_once_and_names_its_runs(tmp_path):
    folder = made_up(tmp_path, {"a": [[0.5], [0.6]], "b": [[0.7], [0.8]]})
    for place, load in (("1-0", 45), ("1-1", 46)):
        file = folder / f"runs/{place}/summary.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | {"notices": [f"The load is {load}%."]}))
    assert list(console.notices(hyperprism.load(folder))) == [
        "The load is 45%. (2 runs with method = b, whose numbers differ)"
    ]
