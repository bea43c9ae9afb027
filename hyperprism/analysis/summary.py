"""A finished run in a few numbers."""

from typing import Any

import pandas as pd

from bridge.contract.report import arrays
from hyperprism.analysis.contacts import contact_statistics
from hyperprism.analysis.results import Run
from hyperprism.storage.folder import EXTERNAL
from ns3_scenarios.settings import SOURCES

TOTALS = ("bytes_sent", "bytes_on_air", "energy")
MEANS = ("density", "link_density", "delivery_ratio", "largest_component")


def title(algorithm: str | None) -> str | None:
    """FedHC's main paper is not available, and every result says so."""
    return "FedHC (reconstructed)" if algorithm == "fedhc" else algorithm


def links(run: Run) -> str:
    if run.summary.get("network") == EXTERNAL:
        return "another simulator's links"
    radio = run.metrics["bytes_on_air"].notna().any() or SOURCES[run.settings["network"]["kind"]].simulated
    return f"802.11{run.settings['radio']['standard']}" if radio else "ideal links"


def headline(run: Run, status: str, scored_apart: float | None) -> dict[str, Any]:
    """`scored_apart` is the last round's accuracy where metrics.csv does not have it."""
    metrics, settings = run.metrics, run.settings
    scores = [*metrics["accuracy"].dropna(), *([] if scored_apart is None else [scored_apart])]
    ends = (
        (arrays(run._table("network/positions", n)), arrays(run._table("network/links", n))) for n in metrics["round"]
    )
    return {
        "final_accuracy": scores[-1] if scores and status == "complete" else None,
        "max_accuracy": max(scores, default=None),
        **{f"mean_{name}": _number(metrics[name].mean()) for name in MEANS},
        **{name: _number(metrics[name].sum(min_count=1)) for name in TOTALS},
        **({"updates_in_time": updates_in_time(metrics)} if "updates" in metrics else {}),
        **contact_statistics(ends, settings["devices"], settings["schedule"]["period"]),
    }


def updates_in_time(metrics: pd.DataFrame) -> float | None:
    """Of the devices that the server selected, other than itself."""
    return float(metrics["updates"].sum() / metrics["selected"].sum()) if metrics["selected"].any() else None


def _number(value: Any) -> float | None:
    return None if pd.isna(value) else value.item() if hasattr(value, "item") else value
