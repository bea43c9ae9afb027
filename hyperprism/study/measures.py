"""The numbers of a run that a study can compare: what each is called, and how it is read from a run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from hyperprism.analysis.results import Run
from hyperprism.analysis.scores import Score
from hyperprism.analysis.summary import has_server
from hyperprism.storage.columns import COLUMNS, WITH_BACKHAUL, WITH_SERVER


@dataclass(frozen=True)
class Measure:
    words: str
    unit: str = ""
    scale: float = 1
    """From the stored number to the number in that unit."""
    limits: tuple[float, float] = (0, math.inf)
    """Of the stored number."""
    better: int = 0
    """1 if more is better, -1 if less is, and 0 if neither."""

    @property
    def percent(self) -> bool:
        return self.unit == "%"

    @property
    def label(self) -> str:
        return f"{self.words} ({self.unit})" if self.unit else self.words

    @property
    def difference_unit(self) -> str:
        return "points" if self.percent else self.unit


ANY = (-math.inf, math.inf)
# A run that misses the target counts with what it had spent when it ended.
TO_TARGET = {
    "rounds_to_target": Measure("rounds to target", better=-1),
    "seconds_to_target": Measure("time to target", "s", better=-1),
    "bytes_to_target": Measure("messages sent to target", "MB", 1e-6, better=-1),
    "bytes_on_air_to_target": Measure("frames on the air to target", "MB", 1e-6, better=-1),
}
IN_SUMMARY = {
    "mean_density": Measure("measured density", limits=(0, 1)),
    "mean_link_density": Measure("link density", limits=(0, 1)),
    "mean_delivery_ratio": Measure("delivery ratio", "%", 100, (0, 1), 1),
    "mean_largest_component": Measure("largest connected part", "%", 100, (0, 1)),
    "mean_busy_ratio": Measure("channel busy ratio", "%", 100, (0, 1)),
    "updates_in_time": Measure("updates in time", "%", 100, (0, 1), 1),
    "bytes_sent": Measure("messages sent", "MB", 1e-6, better=-1),
    "bytes_on_air": Measure("frames on the air", "MB", 1e-6, better=-1),
    "bytes_wired": Measure("messages on the wire", "MB", 1e-6, better=-1),
    "energy": Measure("energy", "J", better=-1),
    "mean_speed": Measure("mean speed", "m/s"),
    "link_duration": Measure("contact time", "s"),
    "time_between_contacts": Measure("time between contacts", "s"),
    "new_neighbour_rate": Measure("new neighbours", "1/s"),
    "pairs_met": Measure("pairs that met", "%", 100, (0, 1)),
}
LATENCY = Measure("latency", "ms", 1000, better=-1)
# The columns of metrics.csv that have a unit or limits. Any other is shown under its own name.
IN_METRICS = {name.removeprefix("mean_"): each for name, each in IN_SUMMARY.items()} | {
    "latency_mean": LATENCY,
    "wired_latency_mean": replace(LATENCY, words="latency on the wire"),
    "staleness_mean": Measure("staleness", "s", better=-1),
    "accuracy_std": Measure("deviation of accuracy", "%", 100, (0, 1), -1),
    "loss": Measure("loss", limits=ANY, better=-1),
    "consensus_distance": Measure("consensus distance", better=-1),
    "mean_degree": Measure("neighbours"),
    "present": Measure("devices present"),
    "routing_bytes": Measure("routing traffic", "MB", 1e-6, better=-1),
}
PREFIXES = ("final_", "late_", "mean_", "total_")
OPTIONAL_COLUMNS = ["samples_held", "power_decision", "power_representation", *WITH_SERVER, *WITH_BACKHAUL]


def standard(metrics: Sequence[str]) -> list[str]:
    """The scores that every study's summary has. `metrics` begins with the main one."""
    main, *others = metrics
    return [f"final_{main}", f"late_{main}", Score(main).best, *(f"final_{name}" for name in others)]


def named(metrics: Sequence[str]) -> list[str]:
    """All measures, except those that are made from any column of metrics.csv."""
    late = [f"late_{name}" for name in metrics[1:]]
    return [*standard(metrics), *late, f"worst_{metrics[0]}", *TO_TARGET, *IN_SUMMARY, "mean_latency"]


def of_columns(metrics: Sequence[str]) -> list[str]:
    fixed = [name for name in (*COLUMNS, *OPTIONAL_COLUMNS) if not name.startswith("accuracy")]
    return [prefix + name for name in (*metrics, f"{metrics[0]}_std", *fixed) for prefix in PREFIXES]


def describe(name: str, metrics: Sequence[str]) -> Measure:
    if known := (TO_TARGET | IN_SUMMARY | {"mean_latency": LATENCY}).get(name):
        return known
    over, _, column = name.partition("_")
    if column in metrics:
        base = of_score(Score(column))
    else:
        # The program's other columns are counts. Those of a user's algorithm can be anything.
        limits = (0, math.inf) if column in (*COLUMNS, *OPTIONAL_COLUMNS) else ANY
        base = IN_METRICS.get(column, Measure(column.replace("_", " "), limits=limits))
    over = {"max": "best", "min": "best", "worst": "worst device's"}.get(over, over)
    return replace(base, words=f"{over} {base.words}", limits=ANY if over == "total" and base.percent else base.limits)


def of_score(score: Score) -> Measure:
    if score.percent:
        return Measure(score.label, "%", 100, (0, 1), 1)
    known = {"rmse": ((0, math.inf), -1), "mae": ((0, math.inf), -1), "r2": ((-math.inf, 1), 1)}
    return Measure(score.label, "", 1, *known.get(score.name.removeprefix("local_"), (ANY, 0)))


def read(run: Run, name: str, main: Score) -> float | None:
    """A complete run's value of any measure but those to a target. It is None if the run has no such number."""
    over, _, column = name.partition("_")
    # Messages go to and from the server alone, and only its model is scored.
    if (column == "density" and has_server(run)) or (over == "worst" and "updates_in_time" in run.summary):
        return None
    if name in run.summary or name in IN_SUMMARY:
        value: float | None = run.summary.get(name)
        return value
    if name == "mean_latency":
        weights = run.metrics["delivered"].where(run.metrics["latency_mean"].notna(), 0)
        return float((run.metrics["latency_mean"] * weights).sum() / weights.sum()) if weights.sum() else None
    if over == "worst":
        scored = run.metrics.dropna(subset=column)["round"].tail(1)
        scores = run.reader.read("device_metrics", scored)[column].dropna() if len(scored) else []
        return float((min if main.percent else max)(scores)) if len(scores) else None
    by_round = curve(run, column) if column in run.metrics else {}
    values = [value for number, value in by_round.items() if over != "late" or 5 * number > 4 * run.summary["rounds"]]
    if not values:
        return None
    return float(values[-1] if over == "final" else sum(values) if over == "total" else fmean(values))


def curve(run: Run, column: str) -> dict[int, float]:
    """By round. The last is always scored, but stands in metrics.csv only if `evaluation.every` divides it."""
    values: dict[int, float] = dict(run.metrics[["round", column]].dropna().itertuples(index=False))
    final = run.summary.get(f"final_{column}")
    return values if final is None else values | {run.summary["rounds"]: final}
