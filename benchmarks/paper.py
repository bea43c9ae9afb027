"""The tables of the papers' claims in results/README.md, as Markdown, from results/reference.

Run from the repository root: python -m benchmarks.paper
"""

import math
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
# Table 2, on CIFAR-10.
PUBLISHED_CIFAR = {"base": (18.24, 18.04, 20.16, 10.57, 20.45), "alpha 10": (72.22, 69.2, 70.79, 12.32, 75.74)}
FEDERATED = ("FedAvg", "FedProx", "SCAFFOLD", "FedDyn", "FedDC", "FedHC (reconstructed)")
# The supplement of FedHC, Table 7: each method's rounds to a target accuracy. Runs end after LAST_ROUND.
LAST_ROUND = 600
FEDHC_TABLE_7 = {
    "Dirichlet 0.6": {0.96: (32, 31, 20, 21, 43, 15), 0.98: (361, 383, 62, 122, 78, 42)},
    "Dirichlet 0.3": {0.96: (35, 34, 23, 23, 60, 17), 0.98: (math.inf, 418, 72, 153, 134, 61)},
    "IID": {0.96: (23, 23, 16, 18, 21, 11), 0.98: (158, 149, 50, 71, 50, 36)},
}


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


def beside_the_paper_on_cifar() -> Rows:
    step, epoch = (best_accuracies(f"paper-cifar-{name}", "condition", "method") for name in ("base", "epoch"))
    radio = {("base", method): each for method, each in best_accuracies("paper-cifar-radio", "method").items()}
    yield ["", "Method", "Paper", "One step", "One step, tuned", "The same over the radio", "Epoch", "Epoch, tuned"]
    for condition, published in PUBLISHED_CIFAR.items():
        for method, accuracy in zip(METHODS, published, strict=True):
            plain, tuned = (condition, method), (condition, f"{method}, tuned")
            ours = step[plain], step[tuned], radio.get(tuned, ""), epoch.get(plain, ""), epoch.get(tuned, "")
            yield [condition if method == METHODS[0] else "", method, f"{accuracy:.2f}", *ours]


def rounds_to_targets(study: str) -> pd.DataFrame:
    """A target that no run reached takes infinitely many rounds."""
    rows = pd.read_csv(REFERENCE / study / "targets.csv").fillna({"round": math.inf})
    return rows.set_index(["split", "method", "target_accuracy"])


def beside_fedhcs_table_7() -> Rows:
    def count(rounds: float) -> str:
        return f"{rounds:.0f}" if rounds <= LAST_ROUND else f"> {LAST_ROUND}"

    def speed_up(fedavg: float, own: float) -> str:
        bound = "> " if fedavg > LAST_ROUND else ""
        return f"{bound}{min(fedavg, LAST_ROUND) / own:.1f}" if own <= LAST_ROUND else ""

    ours = rounds_to_targets("fedhc-table7")["round"]
    seeds = rounds_to_targets("fedhc-table7-96").to_dict("index")
    to_96, to_98 = ["To 96%: published", "Ours", "Ours, three seeds"], ["To 98%: published", "Ours"]
    yield ["Split", "Method", *to_96, *to_98, "Speed-up to 98%: published", "Ours"]
    for split, published in FEDHC_TABLE_7.items():
        for method, low, high in zip(FEDERATED, published[0.96], published[0.98], strict=True):
            mean = seeds.get((split, method, 0.96))
            own, fedavg = ours[split, method, 0.98], ours[split, FEDERATED[0], 0.98]
            yield [
                *(split if method == FEDERATED[0] else "", method, count(low), count(ours[split, method, 0.96])),
                f"{mean['round']:.1f} ± {mean['round_ci95']:.1f}" if mean else "",
                *(count(high), count(own), speed_up(published[0.98][0], high), speed_up(fedavg, own)),
            ]


def tables() -> list[str]:
    made = beside_the_paper(), other_readings(), beside_the_paper_on_cifar(), beside_fedhcs_table_7()
    return list(map(markdown, made))


if __name__ == "__main__":
    print("\n".join(tables()))
