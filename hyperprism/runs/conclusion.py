"""After the last round: the run's summary, its warnings, its figures and its report."""

from collections.abc import Mapping

from bridge.contract.plan import Plan
from hyperprism.analysis.notices import warnings
from hyperprism.analysis.results import Run
from hyperprism.analysis.summary import spent_batteries, summary_results
from hyperprism.report import methods
from hyperprism.runs.writer import FolderWriter
from hyperprism.storage.summary_file import SummaryFile


def conclude(
    folder: FolderWriter, plan: Plan, summary: SummaryFile, status: str, last: Mapping[str, float], cores: int
) -> list[str]:
    """Finish the folder, and return the new warnings. `cores` draw the figures and the report; 0 skips them."""
    started = summary.elapsed()
    folder.end_after(summary.content["rounds"], status == "diverged")
    run = Run(folder.path)
    folder.note_exits(spent_batteries(run))
    summary.content |= summary_results(run, status, last)
    run.summary |= summary.content | {"status": status}
    summary.content["notices"] += (found := warnings(run, plan))
    flaws = methods.write(run)
    if cores:
        from hyperprism.report import rendering

        flaws += rendering.render(run, cores)
    else:
        for outdated in [run.folder / "report.html", *run.folder.glob("figures/*.p[nd][gf]")]:
            outdated.unlink(missing_ok=True)
    summary.content["notices"] += flaws
    summary.seconds["figures"] = summary.elapsed() - started
    summary.save(status=status)
    return found + flaws
