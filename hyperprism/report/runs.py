"""The report of one run, or of several side by side."""

import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from hyperprism.analysis.measures import IN_SUMMARY, describe
from hyperprism.analysis.results import Run
from hyperprism.analysis.scores import Score, headline_scores
from hyperprism.analysis.summary import has_server
from hyperprism.report import answers, downloads, learning_charts, maps, network_charts, page, settings, terms
from hyperprism.report.charts import Chart
from hyperprism.report.page import TextTable, readable
from hyperprism.report.sample import MAX_POINTS, SampledRun

# What follows the scores among a run's results.
RESULTS = (
    "updates_in_time", "mean_density", "mean_delivery_ratio", "bytes_sent", "bytes_on_air", "bytes_wired",
    "control_bytes_on_air", "mean_control_delivery_ratio", "energy", "energy_above_idle", "batteries_spent",
    "mean_busy_ratio", "mean_speed", "link_duration",
)  # fmt: skip
SECTIONS = {
    "Learning": learning_charts.of_models,
    "Network": network_charts.of_network,
    "Contacts": network_charts.of_contacts,
    "Data": learning_charts.of_data,
}


def write(runs: Sequence[Run], file: Path, finish_files: Callable[[], object] = lambda: None) -> Path:
    """The page holds the runs' figures. All else is prepared first, and then `finish_files` is called for them."""
    chosen, several = [settings.RunSettings(run) for run in runs], len(runs) > 1
    names = (several and answers.names_by_difference(chosen)) or _names(runs)
    samples = [SampledRun(run, name, len(runs)) for run, name in zip(runs, names, strict=True) if len(run.metrics)]
    sections = _sections(samples)
    verdict, best = answers.of_comparison(runs, chosen, names) if several else (answers.of_run(runs[0], chosen[0]), [])
    described = [
        {
            "name": name,
            "sentence": answers.sentence(run),
            "trouble": answers.trouble(run),
            "command": shlex.join(["hyperprism", "run" if run.summary["algorithm"] else "network", _path(run, file)]),
            "settings": settings.used_table(own),
            "made_by": _made_by(run.summary),
        }
        for run, name, own in zip(runs, names, chosen, strict=True)
    ]
    radios = {sample.has_frames for sample in samples}
    unneeded = ["delivery trace", *["point", "95% interval", "paired seeds"] * (not several)]
    unneeded += ["ideal links"] * (False not in radios) + ["in range"] * (True not in radios)
    content = {
        "title": f"{len(runs)} runs side by side" if several else names[0],
        "verdict": verdict,
        "runs": described,
        "results": _results(runs, names, dict.fromkeys(best, verdict.mark)),
        "changes": settings.varied_table(chosen, names) if several else settings.changed_table(*chosen),
        "thinned": [f"{sample.name}: " * several + words for sample in samples if (words := _thinned(sample))],
        "samples": samples,
        "sections": sections,
        "terms": terms.general(*unneeded),
        "content": {
            "flags": maps.FLAGS,
            "maxLines": maps.MAX_LINES // len(runs),
            "several": several,
            "animations": [maps.animation(sample) for sample in samples],
            "charts": [_drawn(chart) for section in sections.values() for chart in section],
        },
    }
    finish_files()
    files = downloads.collect([run.folder for run in runs], file)
    return page.write(file, "runs.html", **content, files=files, plotly=page.plotly_script())


def _sections(samples: Sequence[SampledRun]) -> dict[str, list[Chart]]:
    """The charts under each heading. A quantity that no run measured gets no chart."""
    found = {heading: [chart for chart in of(samples) if chart.traces] for heading, of in SECTIONS.items() if samples}
    return {heading: charts for heading, charts in found.items() if charts}


def _drawn(chart: Chart) -> dict[str, Any]:
    return {"title": chart.title, "x": asdict(chart.x), "y": asdict(chart.y), "traces": chart.traces}


def _thinned(sample: SampledRun) -> str:
    rounds, parts = len(sample.metrics), []
    if len(sample.rounds) < rounds:
        parts.append(f"the map has {len(sample.rounds):,} of {rounds:,} rounds, evenly spaced")
    if rounds > MAX_POINTS:
        parts.append(f"a curve has at most {MAX_POINTS} points")
    if sample.metrics["delivered"].max() > (lines := maps.MAX_LINES // sample.among):
        parts.append(
            f"at most {lines:,} deliveries are drawn at once, though a device that you follow shows all its own"
        )
    return "; ".join(parts)


def _names(runs: Sequence[Run]) -> list[str]:
    """A name for each run: its folder's name, with as much of the path as is needed to make the names differ."""
    folders = [run.folder.resolve() for run in runs]
    names = [folder.name for folder in folders]
    if len(set(names)) < len(names):
        names = [str(folder.relative_to(os.path.commonpath(folders))) for folder in folders]
    return [readable(name) for name in names]


def _path(run: Run, file: Path) -> str:
    """The scenario's path relative to the report, which stays valid if both move and reveals no local paths."""
    path = os.path.relpath(run.folder.resolve() / "scenario.toml", file.resolve().parent)
    return readable(f"./{path}" if path.startswith(("-", "~")) else path)


def _results(runs: Sequence[Run], names: list[str], marks: dict[int, str]) -> TextTable:
    scores: dict[str, Score] = {}
    for main, *others in (headline_scores(run.summary) for run in runs):
        scores |= {f"final_{main.name}": main, main.best: main} | {f"final_{each.name}": each for each in others}

    def cell(run: Run, key: str) -> str:
        """The density says nothing about a run with a server, nor the contact time about ideal links."""
        ideal = run.metrics["bytes_on_air"].isna().all() and run.reader.scenario.has_positions
        empty = {"mean_density": has_server(run), "link_duration": ideal}
        value = None if empty.get(key) else run.summary.get(key)
        return "" if value is None else (scores.get(key) or IN_SUMMARY[key]).text(value)

    keys = [key for key in (*scores, *RESULTS) if any(cell(run, key) for run in runs)]
    shown = [describe(key, [score.name for score in scores.values()]) for key in keys]
    statuses = [f" ({run.summary['status']})" * (run.summary["status"] != "complete") for run in runs]
    rows = [[names[row] + statuses[row], *(cell(run, key) for key in keys)] for row, run in enumerate(runs)]
    meanings = {measure.words: measure.meaning for measure in shown}
    return TextTable(["run", *meanings], rows, marks=marks, meanings=meanings)


def _made_by(summary: dict[str, Any]) -> str:
    versions = [f"{name} {version}" for name, version in summary.get("versions", {}).items() if version]
    return ", ".join([*versions, *([f"commit {summary['commit']}"] if summary.get("commit") else [])])
