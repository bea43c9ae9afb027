"""Each method at its default learning rate and at the next lower and higher ones, on validation data.

python -m benchmarks.defaults [METHOD...] runs them, and adds them to results/reference/defaults.csv.
"""

import sys
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

import hyperprism
from benchmarks.results import Rows, markdown
from learner.registry import METHODS

KEPT = Path(__file__).parents[1] / "results/reference/defaults.csv"
RATES = [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0]
SEEDS = [1000, 1001, 1002]
# Without an agent, power-control is D-PSGD, whose rate it takes.
TUNED = {name: method for name, method in METHODS.items() if name != "power-control"}


def around(rate: float) -> list[float]:
    return RATES[RATES.index(rate) - 1 : RATES.index(rate) + 2]


def measure(method: str, rates: list[float], kept: Path = KEPT) -> None:
    """On adhoc50, or on the scenario roadside if the method needs roadside units."""
    study = {
        "scenario": "roadside" if METHODS[method].needs_units else "adhoc50",
        "seeds": SEEDS,
        "measure": "late_accuracy",
        "set": {"learning.algorithm": method, "data": {"fallback": "mnist", "validation": 0.1}, "evaluation.every": 5},
        "vary": {"learning.learning_rate": rates},
        "figures": {"curves": {"x": "round"}},
    }
    runs = hyperprism.sweep(study, out=f"results/defaults/{method}").runs
    rows = runs[["algorithm", "learning.learning_rate", "seed", "status", "late_accuracy"]]
    rows = pd.concat([pd.read_csv(kept), rows]) if kept.exists() else rows
    keys = list(rows.columns[:3])
    rows.drop_duplicates(keys, keep="last").sort_values(keys).to_csv(kept, index=False, float_format="%.6g")


def means(kept: Path = KEPT) -> Mapping[str, pd.Series]:
    """By method and rate. A rate at which any seed diverged has none."""
    table = pd.read_csv(kept).groupby(["algorithm", "learning.learning_rate"])["late_accuracy"].mean(skipna=False)
    return {name: table[name] for name in table.index.unique("algorithm")}


def table() -> Rows:
    yield ["`learning.algorithm`", "Default rate", "At the next lower", "At the default", "At the next higher"]
    found, seeds = means(), pd.read_csv(KEPT).groupby("algorithm")["seed"].nunique()
    for name, method in TUNED.items():
        cells = (f"{100 * found[name][rate]:.1f}{'*' * int(seeds[name] == 1)}" for rate in around(method.learning_rate))
        yield [f"`{name}`", f"{method.learning_rate:g}", *cells]


if __name__ == "__main__":
    for each in sys.argv[1:] or TUNED:
        measure(each, around(METHODS[each].learning_rate))
    print(markdown(table()), end="")
