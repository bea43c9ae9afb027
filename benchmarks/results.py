"""The runs behind the manual's tables of results, each printed as Markdown.

Run from the repository root: python -m benchmarks.results headline | lossy | density | routing [FOLDER]
Runs are kept in FOLDER (results/manual), and a second call goes on where the first ended.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import hyperprism

SEEDS = (0, 1, 2)
Summaries = list[dict[str, Any]]
Runs = Callable[..., Summaries]
Rows = Iterator[list[str]]


def each(summaries: Summaries, name: str, scale: float = 1, digits: int = 3) -> str:
    values = [scale * summary[name] for summary in summaries]
    return f"{np.mean(values):.{digits}f} ({', '.join(f'{value:.{digits}f}' for value in values)})"


def headline(runs: Runs) -> Rows:
    yield ["Method", "Final accuracy, %", "Density"]
    for algorithm in ("hyperprism", "dpsgd", "adom"):
        done = runs(algorithm, {"learning.algorithm": algorithm, "evaluation.every": 100})
        yield [algorithm, each(done, "final_accuracy", 100, 1), each(done, "mean_density")]


def lossy(runs: Runs) -> Rows:
    yield ["Setting", "Delivery ratio", "Density", "MB on the air", "Final accuracy, %"]
    variants: dict[str, dict[str, Any]] = {
        "plain": {},
        "parity": {"transport.parity_frames": 4},
        "partial": {"learning.partial_merge": True},
        "segments": {"transport.segments": 4},
        "8-bit": {"learning.compression": "8-bit"},
    }
    for name, change in variants.items():
        done = runs(f"fading-{name}", {"radio.fading": "nakagami", "evaluation.every": 100, **change})
        yield [
            name,
            each(done, "mean_delivery_ratio", digits=2),
            each(done, "mean_density"),
            each(done, "bytes_on_air", 1e-6, 0),
            each(done, "final_accuracy", 100, 1),
        ]


def density(runs: Runs) -> Rows:
    targets = (0.2, 0.5, 0.8)
    yield ["Model", *(f"Target {target}" for target in targets)]
    for model in ("random-waypoint", "gauss-markov", "manhattan"):
        common = {"devices": 20, "mobility.model": model, "mobility.speed": 5}
        found = (runs(f"{model}-{target}", {**common, "mobility.target_density": target}, False) for target in targets)
        yield [model, *(each(done, "mean_density") for done in found)]


def routing(runs: Runs) -> Rows:
    yield ["Routing", "Updates in time, %", "MB on the air a round"]
    for name in ("none", "computed", "olsr", "aodv"):
        (done,) = runs(name, {"learning.algorithm": "fedavg", "server.routing": name, "rounds": 20}, False, [0])
        yield [f"`{name}`", f"{100 * done['updates_in_time']:.1f}", f"{done['bytes_on_air'] / 20e6:.1f}"]


def markdown(table: Rows) -> str:
    header, *rows = table
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


def main() -> None:
    tables = {table.__name__: table for table in (headline, lossy, density, routing)}
    if len(sys.argv) < 2 or sys.argv[1] not in tables:
        sys.exit(__doc__)
    root = Path(sys.argv[2] if len(sys.argv) > 2 else "results/manual")

    def runs(name: str, settings: dict[str, Any], learn: bool = True, seeds: Sequence[int] = SEEDS) -> Summaries:
        summaries = []
        for seed in seeds:
            out = root / f"{name}-seed{seed}"
            if not (out / "summary.json").exists() or hyperprism.load(out).summary["status"] != "complete":
                changes = {**settings, "seed": seed, "data.fallback": None}
                hyperprism.run("adhoc50", changes, out=out, learn=learn, resume=True)
            summaries.append(hyperprism.load(out).summary)
        return summaries

    print(markdown(tables[sys.argv[1]](runs)), end="")


if __name__ == "__main__":
    main()
