"""The tables of the papers' claims in results/README.md, as Markdown, from results/reference.

Run from the repository root: python -m benchmarks.paper
"""

from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.results import Rows, markdown

REFERENCE = Path(__file__).parents[1] / "results/reference"
METHODS = ("SwarmSGD", "D-PSGD", "Mudag", "ADOM", "HyperPrism")
# Du et al. (2024), Tables 2 to 4: each method's best accuracy.
PUBLISHED = {
    "base": (83.75, 71.51, 86.4, 90.58, 90.61),
    "alpha 1": (87.01, 77.6, 88.51, 90.88, 90.3),
    "alpha 10": (83.74, 71.5, 86.41, 90.58, 90.6),
    "density 0.2": (82.58, 71.37, 86.39, 90.1, 90.36),
    "density 0.8": (82.79, 71.65, 86.36, 90.87, 90.64),
    "20 devices": (84.74, 80.65, 88.68, 89.01, 90.01),
    "100 devices": (81.54, 71.57, 84.13, 90.73, 90.75),
}
FEDERATED = ("FedAvg", "FedProx", "SCAFFOLD", "FedDyn", "FedDC", "FedHC (reconstructed)")
# The supplement of FedHC, Table 7: rounds to 96%.
FEDHC_TABLE_7 = {"Dirichlet 0.3": (35, 34, 23, 23, 60, 17), "IID": (23, 23, 16, 18, 21, 11)}


def best_accuracies(study: str, *index: str) -> dict[Any, str]:
    rows = pd.read_csv(REFERENCE / study / "summary.csv").set_index(list(index)).to_dict("index")
    return {key: cell(row) for key, row in rows.items()}


def cell(row: dict[Any, Any]) -> str:
    if row["complete"] < row["runs"]:
        return str(row["missing"])
    interval = "" if pd.isna(row["max_accuracy_ci95"]) else f" ± {100 * row['max_accuracy_ci95']:.1f}"
    return f"{100 * row['max_accuracy']:.1f}{interval}"


def beside_the_paper() -> Rows:
    """ADOM is not run on raw data at the paper's learning rate."""
    ideal, normalised, radio = (
        best_accuracies(f"paper-{name}", "condition", "method") for name in ("ideal", "normalised", "radio")
    )
    ours = [f"{links}, {kind}" for links in ("Ideal", "Radio") for kind in ("raw", "normalised", "tuned")]
    yield ["", "Method", "Paper", *ours]
    for condition, published in PUBLISHED.items():
        for method, accuracy in zip(METHODS, published, strict=True):
            plain, tuned = (condition, method), (condition, f"{method}, tuned")
            on_ideal = ideal.get(plain, ""), normalised[plain], (ideal | normalised)[tuned]
            on_radio = radio.get(plain, ""), radio[condition, f"{method}, normalised"], radio[tuned]
            yield [condition if method == METHODS[0] else "", method, f"{accuracy:.2f}", *on_ideal, *on_radio]


def published_figure(name: str) -> float:
    """The paper's figure for a variant of paper-gaps, which is named "method, condition, reading"."""
    method, condition, _ = name.split(", ", 2)
    return PUBLISHED[condition][METHODS.index(method)]


def other_readings() -> Rows:
    yield ["Method and condition", "Paper", "Reading", "Ours"]
    for name, ours in best_accuracies("paper-gaps", "reading").items():
        method, condition, reading = name.split(", ", 2)
        yield [f"{method}, {condition}", f"{published_figure(name):.2f}", reading, ours]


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
    made = beside_the_paper(), other_readings(), beside_fedhcs_table_7()
    return list(map(markdown, made))


if __name__ == "__main__":
    print("\n".join(tables()))
