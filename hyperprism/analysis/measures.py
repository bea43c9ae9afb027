"""The numbers of a run that pages show and studies compare: what each is called and means, and how it is read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

from hyperprism.analysis.results import Run
from hyperprism.analysis.scores import Score
from hyperprism.analysis.summary import has_server
from hyperprism.storage.columns import COLUMNS, STANDARD_ERRORS, WITH_BACKHAUL, WITH_CONTROL, WITH_PARTS, WITH_SERVER


@dataclass(frozen=True)
class Measure:
    words: str
    meaning: str = ""
    """For a reader who has no manual at hand."""
    unit: str = ""
    scale: float = 1
    """From the stored number to the number in that unit."""
    limits: tuple[float, float] = (0, math.inf)
    """Of the stored number."""
    better: int = 0
    """1 if more is better, -1 if less is, and 0 if neither."""
    decimals: int = 1

    @property
    def label(self) -> str:
        return f"{self.words} ({self.unit})" if self.unit else self.words

    @property
    def difference_unit(self) -> str:
        return "points" if self.unit == "%" else self.unit

    def resolving(self, typical: float, digits: int) -> "Measure":
        """With the decimals that give a typical value so many digits. A share keeps its own."""
        size = abs(self.scale * typical)
        if self.limits == (0, 1) or not 0 < size < math.inf:
            return self
        return replace(self, decimals=max(0, digits - 1 - math.floor(math.log10(size))))

    def number(self, value: float) -> str:
        """A small value gets another decimal or two, so that it does not read as 0."""
        shown = self.scale * value
        more = next((more for more in range(3) if round(shown, self.decimals + more)), 0)
        return f"{shown:z,.{self.decimals + more}f}"

    def text(self, value: float) -> str:
        return f"{self.number(value)}{' ' * (self.unit != '%')}{self.unit}".strip()

    def gap(self, value: float) -> str:
        return f"{self.number(value)} {self.difference_unit}".strip()


ANY = (-math.inf, math.inf)
_share = partial(Measure, limits=(0, 1), decimals=3)
_percentage = partial(Measure, unit="%", scale=100, limits=(0, 1))
_traffic = partial(Measure, unit="MB", scale=1e-6, better=-1)
# A run that misses the target counts with what it had spent when it ended.
UNTIL = "until a run, or the curve through its estimates, first reached the target."
TO_TARGET = {
    "rounds_to_target": Measure("rounds to target", f"The rounds {UNTIL}", better=-1),
    "seconds_to_target": Measure("time to target", f"The simulated time {UNTIL}", "s", better=-1),
    "bytes_to_target": _traffic("messages sent to target", f"The size of all messages {UNTIL}"),
    "bytes_on_air_to_target": _traffic("frames on the air to target", f"The size of all frames {UNTIL}"),
}
IN_SUMMARY = {
    "mean_density": _share("measured density", "The share of all other devices that a model reached, in range or not."),
    "mean_link_density": _share("link density", "The share of the pairs of devices that are in range."),
    "mean_delivery_ratio": _percentage(
        "delivery ratio",
        "The share of the addressed receivers that got a whole model (PDR). A broadcast addresses those in range.",
        better=1,
    ),
    "mean_coordinate_delivery_ratio": _percentage(
        "coordinates delivered",
        "The share of the models' coordinates that reached the addressed receivers, in whole messages or in parts.",
        better=1,
    ),
    "mean_largest_component": _percentage(
        "largest connected part", "The share of the devices that any number of hops joins."
    ),
    "mean_busy_ratio": _percentage(
        "channel busy ratio",
        "The share of the time in which a device sent, received, or sensed a signal on the channel.",
    ),
    "updates_in_time": _percentage(
        "updates in time",
        "The share of the selected devices whose update reached the server before the round's deadline.",
        better=1,
    ),
    "bytes_sent": _traffic("messages sent", "The size of all messages that carry models, each counted once."),
    "bytes_on_air": _traffic(
        "frames on the air", "The size of all frames sent, with headers, retries, every hop and control traffic."
    ),
    "bytes_wired": _traffic(
        "messages on the backhaul", "The size of all messages between roadside units and the cloud."
    ),
    "energy": Measure("energy", "What all devices used together.", "J", better=-1),
    "energy_above_idle": Measure(
        "energy above idle", "What sending, receiving and training added to idle listening.", "J", limits=ANY, better=-1
    ),
    "batteries_spent": Measure("batteries spent", "How many devices went off. Their last models count.", better=-1),
    "control_bytes_sent": _traffic(
        "control messages sent", "The size of the messages without a model, such as beacons."
    ),
    "control_bytes_on_air": _traffic("control frames on the air", "The frames of the messages without a model."),
    "mean_control_delivery_ratio": _percentage(
        "delivery ratio of control messages", "That of the messages without a model, such as beacons.", better=1
    ),
    "mean_speed": Measure(
        "mean speed", "The distance that the devices moved, over the time that they were present.", "m/s", decimals=2
    ),
    "link_duration": Measure("contact time", "How long two devices stay in range of each other, on average.", "s"),
    "time_between_contacts": Measure("time between contacts", "How long two devices take to meet again.", "s"),
    "new_neighbour_rate": Measure("new neighbours", "How many devices come into a device's range in a second.", "1/s"),
    "pairs_met": _percentage("pairs that met", "The share of the pairs of devices that were ever in range."),
}
LATENCY = Measure(
    "latency", "The time from handing a message to the radio until all of it has arrived.", "ms", 1000, better=-1
)
# The columns of metrics.csv that have a unit or limits. Any other is shown under its own name.
IN_METRICS = {name.removeprefix("mean_"): each for name, each in IN_SUMMARY.items()} | {
    "latency_mean": LATENCY,
    "wired_latency_mean": replace(LATENCY, words="latency on the backhaul"),
    "control_latency_mean": replace(LATENCY, words="latency of control messages"),
    "staleness_mean": Measure("staleness", unit="s", better=-1),
    "accuracy_std": _percentage("deviation of accuracy", better=-1),
    "loss": Measure("loss", limits=ANY, better=-1),
    "consensus_distance": Measure("consensus distance", better=-1),
    "mean_degree": Measure("neighbours"),
    "present": Measure("devices present"),
    "routing_bytes": _traffic("routing traffic"),
}
SCORES = {
    "accuracy": _percentage("accuracy", "Accuracy is the share of the test samples labelled correctly.", better=1),
    "rmse": Measure("RMSE", "RMSE is the root mean square error, in the target's unit. Lower is better.", better=-1),
    "mae": Measure("MAE", "MAE is the mean absolute error, in the target's unit. Lower is better.", better=-1),
    "r2": Measure(
        "R²",
        "R² is the share of the target's variance that a model explains: 1 is perfect, and the mean gives 0.",
        limits=(-math.inf, 1),
        better=1,
    ),
}
# For the first word of a measure's name: its word in a label, and its meaning.
OVER_ROUNDS = {
    "final": ("final", "After the last round."),
    "late": ("late", "The mean over the last fifth of the rounds."),
    "mean": ("mean", "The mean over all rounds."),
    "total": ("total", "The sum over all rounds."),
    "worst": ("worst device's", "That of the worst device, after the last scored round."),
    **dict.fromkeys(
        ("max", "min"), ("best", "The best of any round, where an estimate counts less three standard errors.")
    ),
}
PREFIXES = ("final_", "late_", "mean_", "total_")
OPTIONAL_COLUMNS = [
    "samples_held",
    *STANDARD_ERRORS,
    *WITH_PARTS,
    "power_decision",
    "power_representation",
    *WITH_SERVER,
    *WITH_BACKHAUL,
    *WITH_CONTROL,
]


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
    word, when = OVER_ROUNDS[over]
    meaning = base.meaning or f"It is the column {column} of each run's metrics.csv."
    limits = ANY if over == "total" and base.unit == "%" else base.limits
    return replace(base, words=f"{word} {base.words}", meaning=f"{when} {meaning}", limits=limits)


def of_score(score: Score) -> Measure:
    own = Measure(score.plain, f"The scenario defines the metric {score.plain}.", limits=ANY)
    base, local = SCORES.get(score.plain, own), " Each device's own test data is used." * (score.plain != score.name)
    return replace(base, words=score.label, meaning=base.meaning + local)


def read(run: Run, name: str, main: Score) -> float | None:
    """A complete run's value of any measure but those to a target. It is None if the run has no such number."""
    over, _, column = name.partition("_")
    # Messages go to and from the server alone, and only its model is scored.
    if (column == "density" and has_server(run)) or (
        over == "worst" and column == main.plain and "updates_in_time" in run.summary
    ):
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
