"""The tables of the findings about deep models in results/README.md, as Markdown, from results/reference.

Run from the repository root: python -m benchmarks.deep
"""

import pandas as pd

from benchmarks.findings import mean, points, read
from benchmarks.paper import REFERENCE
from benchmarks.results import Rows, markdown
from hyperprism.analysis.estimates import estimate, seeds_needed

# An undecided difference is followed by the seeds that would give it an interval of this half-width.
PRECISION = 0.01


def by_seed(study: str, *columns: str) -> pd.DataFrame:
    """The final accuracies, with a row for each seed."""
    runs = pd.read_csv(REFERENCE / study / "runs.csv")
    return runs.pivot_table("final_accuracy", "seed", list(columns), sort=False)


def paired(differences: pd.Series) -> str:
    found = estimate(dict(differences))
    undecided = not found.excludes_zero and found.half_width > PRECISION
    return points(found.mean, found.half_width) + f" ({seeds_needed(found, PRECISION)} seeds)" * undecided


def minus(runs: pd.DataFrame, name: object, other: object) -> str:
    return "" if name == other else paired(runs[name] - runs[other])


def sparse() -> Rows:
    means, runs = read("cifar-sparse", "summary", "model", "links"), by_seed("cifar-sparse", "model", "links")
    models, (first, *others) = means.index.unique("model"), means.index.unique("links")
    yield ["Links", "Small CNN on CIFAR-10", "Logistic regression on MNIST", "The CNN's difference minus the other"]
    yield [f"{first}: final accuracy, %", *(mean(means.loc[name].loc[first], "final_accuracy") for name in models), ""]
    for links in others:
        deep, linear = (runs[name, links] - runs[name, first] for name in models)
        yield [links, paired(deep), paired(linear), paired(deep - linear)]


def transport() -> Rows:
    runs = by_seed("cifar-transport", "transport")
    whole, best = runs.columns[0], runs.mean().idxmax()
    against = f"Minus {whole}", f"Minus {best}"
    yield ["Transport", "Rounds", "MB on the air", "Delivery ratio", "Final accuracy, %", *against]
    for name, row in read("cifar-transport", "summary", "transport").iterrows():
        spent = f"{row['rounds']}", f"{row['bytes_on_air'] / 1e6:.0f}", f"{row['mean_delivery_ratio']:.2f}"
        gaps = (minus(runs, name, other) for other in (whole, best))
        yield [str(name), *spent, mean(row, "final_accuracy"), *gaps]


def best() -> Rows:
    runs = by_seed("best-cifar50", "method")
    yield ["Method", "Final accuracy, %", "Seeds 0, 1 and 2", "Minus centralized"]
    for name, row in read("best-cifar50", "summary", "method").iterrows():
        gap = minus(runs, name, "centralized")
        yield [str(name), mean(row, "final_accuracy"), ", ".join(f"{100 * each:.1f}" for each in runs[name]), gap]


def power() -> Rows:
    runs = by_seed("cifar-power", "power")
    yield ["Power", "Final accuracy, %", "Minus a power of 1", "Minus a power of 3"]
    for name, row in read("cifar-power", "summary", "power").iterrows():
        gaps = (minus(runs, name, other) for other in ("1", "3"))
        yield [str(name), mean(row, "final_accuracy"), *gaps]


def tables() -> list[str]:
    return list(map(markdown, (sparse(), transport(), best(), power())))


if __name__ == "__main__":
    print("\n".join(tables()))
