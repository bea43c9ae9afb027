"""A finished run in a few numbers."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from hyperprism.analysis.contacts import contact_statistics, present_time
from hyperprism.analysis.results import Run
from hyperprism.analysis.sampling import DOUBT
from hyperprism.analysis.scores import scores_of
from hyperprism.storage.folder import EXTERNAL
from learner.registry import METHODS
from ns3_scenarios.radio import standards

TOTALS = ("bytes_sent", "bytes_on_air", "energy", "bytes_wired", "control_bytes_sent", "control_bytes_on_air")
MEANS = (
    "density",
    "link_density",
    "delivery_ratio",
    "largest_component",
    "control_delivery_ratio",
    "coordinate_delivery_ratio",
)


def links(run: Run) -> str:
    """A few words that say what kind of links the run had, for captions."""
    if run.summary.get("network") == EXTERNAL:
        return "another simulator's links"
    scenario = run.reader.scenario
    radio = run.metrics["bytes_on_air"].notna().any() or scenario.network.origin.simulated
    without = "ideal links" if scenario.has_positions else "a contact trace"
    kind = standards.label(scenario.radio.standard) if radio else without
    return kind + stated_size(run.settings)


def has_server(run: Run) -> bool:
    """Messages then go only to and from a server or roadside units, so their density says nothing of the network."""
    name = run.summary.get("algorithm")
    return "updates_in_time" in run.summary or (name in METHODS and METHODS[name].needs_units)


def headcount(settings: dict[str, Any]) -> str:
    """The devices in words. Roadside units and the cloud are counted apart."""
    groups = (group for group in settings["groups"].values() if group.get("roadside"))
    units = sum(group.get("count", len(group.get("mobility", {}).get("positions", ()))) for group in groups)
    cloud = "backhaul" in settings and settings["backhaul"]["cloud"]
    others = settings["devices"] - units - cloud
    parts = [f"{others:,} device{'s' * (others != 1)}", *[f"{units} roadside unit{'s' * (units > 1)}"] * bool(units)]
    return " and ".join([", ".join(parts), "a cloud"] if cloud else parts)


def stated_size(settings: dict[str, Any]) -> str:
    """Words for every result whose messages did not have the model's true size."""
    size = settings.get("transport", {}).get("message_bytes")
    return f" with messages set to {size:,} bytes" if size else ""


def summary_results(run: Run, status: str, last: Mapping[str, float]) -> dict[str, Any]:
    """The results that go into summary.json.

    `last` holds the scores after the last round, if `evaluation.every` left those out of metrics.csv.
    """
    metrics = run.metrics
    return {
        **_scores(run, status, last),
        **{f"mean_{name}": _number(metrics[name].mean()) for name in MEANS if name in metrics},
        **{name: _number(metrics[name].sum(min_count=1)) for name in TOTALS if name in metrics},
        **({"updates_in_time": updates_in_time(metrics)} if "updates" in metrics else {}),
        **contact_statistics(run.reader),
        **_of_radios(run),
    }


def _of_radios(run: Run) -> dict[str, Any]:
    busy = present = 0.0
    for number in run.metrics["round"]:
        radios = run.reader.rows("network/radios", number)
        busy, present = busy + radios["busy_time"].sum(), present + present_time(radios).sum()
    scenario = run.reader.scenario
    above_idle = run.metrics["energy"].sum() - scenario.energy.idle * present
    return {
        "mean_busy_ratio": _number(busy / present) if present else None,
        "energy_above_idle": round(float(above_idle), 9) + 0.0 if present else None,
    } | ({"batteries_spent": len(spent_batteries(run))} if scenario.has_batteries else {})


def spent_batteries(run: Run) -> dict[int, float]:
    """When each device whose battery ran out went off."""
    if not run.reader.scenario.has_batteries:
        return {}
    times = run.radios.groupby("device")["spent_at"].min()
    return dict(times[times <= run.metrics["time"].max()].items())


def _scores(run: Run, status: str, last: Mapping[str, float]) -> dict[str, float | None]:
    main, *_ = scores = scores_of(run.summary)
    rows = [*run.metrics.dropna(subset=main.name).to_dict("records"), *([last] if main.name in last else [])]
    # If nobody was there to be scored at the end, an earlier round's score does not stand in.
    ended = rows and status == "complete" and (main.name in last or rows[-1]["round"] == len(run.metrics))
    final = rows[-1] if ended else {}
    # The highest of many estimates is a lucky one, so an estimate counts with the least that it may be.
    best = (max if main.percent else min)(
        (row[main.name] - DOUBT * row.get("accuracy_se", 0) for row in rows), default=None
    )
    return {f"final_{score.name}": _number(final.get(score.name)) for score in scores} | {main.best: best}


def attackers(run: Run) -> str:
    """A few words on them for captions, after a comma, or nothing if there are none."""
    if not (count := run.summary.get("attackers")):
        return ""
    return f", {count} attacker{'s' * (count > 1)} ({Path(run.settings['attack']['kind']).name})"


def updates_in_time(metrics: pd.DataFrame) -> float | None:
    """The share of the selected devices whose update the server merged. The server itself is not counted."""
    return float(metrics["updates"].sum() / metrics["selected"].sum()) if metrics["selected"].any() else None


def _number(value: Any) -> float | None:
    return None if pd.isna(value) or math.isinf(value) else value.item() if hasattr(value, "item") else value
