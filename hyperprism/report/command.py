"""`hyperprism report`: choose between the report of one run, of several runs, and of a study."""

import sys
from collections.abc import Sequence
from pathlib import Path

from bridge.support.errors import InputError
from hyperprism.analysis.results import Run
from hyperprism.report import charts, figures, methods, page, runs
from hyperprism.study.folder import is_study
from hyperprism.study.report import publish
from hyperprism.study.results import Study


def report(folders: Sequence[Path], out: Path | None) -> Path:
    folders = list({folder.resolve(): folder for folder in folders}.values())
    if len(folders) > charts.MAX_RUNS:
        raise InputError(f"A report compares at most {charts.MAX_RUNS} runs, not {len(folders)}. Use a study for more.")
    file = (out or (folders[0] if len(folders) == 1 else Path()) / page.NAME).absolute()
    if studies := [folder for folder in folders if is_study(folder)]:
        if len(folders) > 1:
            raise InputError(f"{studies[0]} is a study, which has a report to itself. Its runs are under runs/.")
        page.check_free(file)
        return publish(Study(studies[0]), file)
    opened = [Run(folder) for folder in folders]
    page.check_free(file)
    for run in opened:
        if run.metrics.empty and not (run.folder / "metrics.csv").exists():
            if len(opened) == 1 and run.summary["status"] == "failed":
                return page.write_failure(file, run.folder, run.summary)
            why = f" It failed: {run.summary['error']}" if run.summary.get("error") else ""
            raise InputError(
                f"The run in {run.folder} has not begun its first round, so there is nothing to show.{why}"
            )

    def redraw() -> None:
        """A figure that fails is deleted, so this waits until the page has shown that the folder can be read."""
        if len(opened) == 1 and out is None and opened[0].summary["status"] != "running":
            for notice in methods.write(opened[0]) + figures.draw(opened[0]):
                print(f"Warning: {notice}", file=sys.stderr)

    return runs.write(opened, file, redraw)
