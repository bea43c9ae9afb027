"""Small studies for the tests."""

import contextlib
import io
import json
import tempfile
from pathlib import Path

import tomli_w
from support import SMALL

from hyperprism.study import definition
from hyperprism.study.design import design
from hyperprism.study.folder import ListedRun, Manifest
from hyperprism.study.snapshot import Snapshot
from hyperprism.study.sweep import sweep

TABLES = ("runs.csv", "summary.csv", "differences.csv", "targets.csv", "summary.tex")


def study_file(folder, settings=None, **keys):
    file = folder / "study.toml"
    # One figure is drawn sooner than the usual three.
    tree = {"scenario": "adhoc50", "figures": {"curves": {"x": "round"}}, **keys, "set": SMALL | (settings or {})}
    file.write_text(tomli_w.dumps(tree), encoding="utf-8")
    return file


def planned(file, dry_run=False):
    """The copies of its inputs are left beside the file."""
    copies = tempfile.mkdtemp(dir=file.parent)
    return design(definition.read(str(file)), Snapshot(Path(copies)), dry_run)


def swept(file, out, workers=2, dry_run=False):
    """Whether all is well, and what was printed."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        return sweep(str(file), out, workers, None, dry_run), printed.getvalue()


def stamps(folder):
    """When each file of the runs and histories was written."""
    return {file: file.stat().st_mtime_ns for file in folder.glob("[rh]*/**/*") if file.is_file()}


def made_up(folder, curves, axis="method", shared=True, measure="final_accuracy", **keys):
    """A study folder. `curves` has, for each variant and seed, the accuracy by round or else a status."""
    entries = []
    for point, (name, seeds) in enumerate(curves.items()):
        for seed, curve in enumerate(seeds):
            place, history = f"runs/{point}-{seed}", str(seed) if shared else f"{point}-{seed}"
            facts = {"point": point, "seed": seed, "history": history, "folder": place}
            entries.append(ListedRun(values={axis: name}, command=f"repeat {place}", **facts))
            if curve != "missing":
                _made_up_run(folder / place, curve)
    design = {"seeds": list(range(len(seeds))), "varied": {axis: list(curves)}, "runs": entries, "measure": measure}
    design |= {"targets": [0.8], "speed_up_over": None, "metrics": ["accuracy"], "table": {}, "code": None}
    design |= {"tuned": [], "tuning_seeds": []}
    Manifest(name="made up", scenario="adhoc50", figures={}, notices=[], **design | keys).write(folder)
    return folder


def _made_up_run(folder, curve):
    folder.mkdir(parents=True)
    summary = {"format": 1, "dataset": "mnist-5k", "mean_density": 0.5}
    if isinstance(curve, str):
        summary |= {"status": curve, "rounds": 1, "diverged_at": 2, "final_accuracy": None, "max_accuracy": 0.1}
    else:
        scores = [score for score in curve if score != ""]
        summary |= {
            "status": "complete",
            "rounds": len(curve),
            "final_accuracy": curve[-1],
            "max_accuracy": max(scores),
        }
        rows = "".join(f"{n},{5.0 * n},{score},{n * 1_000_000},3000000\n" for n, score in enumerate(curve, 1))
        (folder / "metrics.csv").write_text(f"round,time,accuracy,bytes_sent,bytes_on_air\n{rows}")
    (folder / "summary.json").write_text(json.dumps(summary))
