"""The tables of docs/reproduction.md, as Markdown, from the studies' results in results/reference.

Run from the repository root: python -m benchmarks.paper
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.results import Rows, markdown
from hyperprism.study.tables import NOT_REACHED

REFERENCE = Path(__file__).parents[1] / "results/reference"
METHODS = ("SwarmSGD", "D-PSGD", "Mudag", "ADOM", "HyperPrism")
# Du et al. (2024), Tables 2 to 4, for MNIST: each method's best accuracy and its "convergence rounds".
PUBLISHED = {
    "base": ((83.75, 104), (71.51, 186), (86.4, 44), (90.58, 11), (90.61, 6)),
    "alpha 1": ((87.01, 47), (77.6, 173), (88.51, 14), (90.88, 10), (90.3, 7)),
    "alpha 10": ((83.74, 18), (71.5, 131), (86.41, 7), (90.58, 23), (90.6, 8)),
    "density 0.2": ((82.58, 102), (71.37, 239), (86.39, 44), (90.1, 15), (90.36, 6)),
    "density 0.8": ((82.79, 114), (71.65, 252), (86.36, 45), (90.87, 55), (90.64, 5)),
    "20 devices": ((84.74, 93), (80.65, 137), (88.68, 10), (89.01, 20), (90.01, 7)),
    "100 devices": ((81.54, 116), (71.57, 372), (84.13, 81), (90.73, 42), (90.75, 3)),
}
TABLES = (("base", "alpha 1", "alpha 10"), ("density 0.2", "density 0.8"), ("20 devices", "100 devices"))
FEDERATED = ("FedAvg", "FedProx", "SCAFFOLD", "FedDyn", "FedDC", "FedHC (reconstructed)")
# The supplement of FedHC, Table 7: rounds to 96%.
FEDHC_TABLE_7 = {"Dirichlet 0.3": (35, 34, 23, 23, 60, 17), "IID": (23, 23, 16, 18, 21, 11)}


def summary(study: str) -> dict[Any, Any]:
    return pd.read_csv(REFERENCE / study / "summary.csv").set_index(["condition", "method"]).to_dict("index")


def cell(row: dict[str, Any]) -> str:
    if row["complete"] < row["runs"]:
        return str(row["missing"])
    interval = "" if pd.isna(row["max_accuracy_ci95"]) else f" ± {100 * row['max_accuracy_ci95']:.1f}"
    rounds = "–" if row["rounds_to_target"] == NOT_REACHED else f"{float(row['rounds_to_target']):.0f}"  # noqa: RUF001
    return f"{100 * row['max_accuracy']:.1f}{interval} ({rounds})"


def beside_the_paper(conditions: Iterable[str]) -> Rows:
    ideal, radio = summary("paper-ideal"), summary("paper-radio")
    yield [
        "",
        "Method",
        "Paper",
        "Ideal, step 0.01",
        "Ideal, tuned",
        "Radio, step 0.01",
        "Radio, tuned",
        "Radio density",
    ]
    for condition in conditions:
        for method, (accuracy, rounds) in zip(METHODS, PUBLISHED[condition], strict=True):
            ours = [cell(study[condition, name]) for study in (ideal, radio) for name in (method, f"{method}, tuned")]
            label, density = condition if method == METHODS[0] else "", radio[condition, method]["mean_density"]
            yield [label, method, f"{accuracy:.2f} ({rounds})", *ours, f"{density:.2f}"]


def beside_fedhcs_table_7() -> Rows:
    ours = pd.read_csv(REFERENCE / "fedhc-table7-96/targets.csv").set_index(["split", "method"]).to_dict("index")
    yield [
        "Split",
        "Method",
        "Published rounds",
        "Our rounds",
        "Ours / published",
        "Published speed-up",
        "Our speed-up",
    ]
    for split, published in FEDHC_TABLE_7.items():
        for method, rounds in zip(FEDERATED, published, strict=True):
            row, first = ours[split, method], method == FEDERATED[0]
            measured = f"{row['round']:.1f} ± {row['round_ci95']:.1f}", f"{row['round'] / rounds:.2f}"
            speed_ups = (f"{value:.2f}" for value in (published[0] / rounds, row["speed_up"]))
            yield [split if first else "", method, str(rounds), *measured, *speed_ups]


def tables() -> list[str]:
    return [*(markdown(beside_the_paper(conditions)) for conditions in TABLES), markdown(beside_fedhcs_table_7())]


if __name__ == "__main__":
    print("\n".join(tables()))
