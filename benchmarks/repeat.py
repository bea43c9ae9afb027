"""Does today's code still give the kept results? This repeats a study's first run of each algorithm.

Run from the repository root: python -m benchmarks.repeat STUDY...
The exit status is 1 if a run's bytes differ, or its accuracy by more than another processor's rounding can explain.
"""

import shlex
import subprocess
import sys
import tempfile

import pandas as pd

import hyperprism
from benchmarks.paper import REFERENCE

ROUNDING = 0.005


def holds(study: str, kept: pd.Series) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", *shlex.split(kept["command"]), "--out", folder]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        now = hyperprism.load(folder).summary
    moved = now["final_accuracy"] - kept["final_accuracy"]
    other = [name for name in ("bytes_sent", "bytes_on_air") if pd.notna(kept[name]) and now[name] != kept[name]]
    words = [f"{100 * moved:+z.2f} points", *(f"{now[name] / kept[name]:.4f} times the {name}" for name in other)]
    print(f"{study}, {kept['algorithm']}: {', '.join(words)}", flush=True)
    return bool(abs(moved) <= ROUNDING and not other)


if __name__ == "__main__":
    firsts = {name: pd.read_csv(REFERENCE / name / "runs.csv").drop_duplicates("algorithm") for name in sys.argv[1:]}
    held = [holds(name, run) for name, runs in firsts.items() for _, run in runs.iterrows()]
    sys.exit(not all(held))
