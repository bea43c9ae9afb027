"""The figures of a run's main score, which is the accuracy or, in regression, the RMSE."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from hyperprism.report.axes import by_round, line
from hyperprism.report.sample import SampledRun


def accuracy(figure: Figure, sample: SampledRun) -> None:
    run, name = sample.run, sample.score.name
    scored = run.metrics.dropna(subset=name)
    left, right = figure.subplots(1, 2)
    low, high = (scored[name] + sign * scored[f"{name}_std"] for sign in (-1, 1))
    line(left, scored["round"], scored[name], label="the server's model" if sample.served else "mean over devices")
    if not sample.served:
        left.fill_between(scored["round"], low, high, alpha=0.25, label="one standard deviation")
    if (local := f"local_{name}") in run.summary.get("metrics", ()):
        line(left, scored["round"], scored[local], label="on each device's own test data", linestyle="--", color="C1")
    left.legend(loc="best")
    by_round(left, title=sample.score.heading, **_axis(sample))
    line(right, scored["round"], scored["loss"])
    loss = Path(run.settings["learning"]["loss"]).name
    loss += " of the standardised target" * ("output_means" in run.summary.get("columns", ()))
    by_round(right, title="Loss", ylabel=loss, ylim=(min(0, scored["loss"].min()), None))


def accuracy_spread(figure: Figure, sample: SampledRun) -> None:
    axes, spread = figure.subplots(), sample.spread
    bands = {"all devices": ("lowest", "highest"), "middle half": ("lower_quartile", "upper_quartile")}
    for (label, (low, high)), alpha in zip(bands.items(), (0.15, 0.35), strict=True):
        axes.fill_between(spread["round"], spread[low], spread[high], color="C0", alpha=alpha, lw=0, label=label)
    line(axes, spread["round"], spread["median"], label="median")
    line(axes, spread["round"], spread["worst_tenth"], label="mean of the worst tenth", linestyle="--", color="C3")
    axes.legend(loc="best")
    by_round(axes, title=f"Spread of {sample.score.label} between devices", **_axis(sample))


def cost(figure: Figure, sample: SampledRun) -> None:
    scores = sample.metrics[sample.score.name]
    spent = sample.metrics[["energy", "bytes_on_air"]].fillna(0).cumsum()[scores.notna()]
    units = {"energy": (1, "joules, all radios"), "bytes_on_air": (1e6, "megabytes, on the air")}
    for axes, (column, (unit, label)) in zip(figure.subplots(1, 2), units.items(), strict=True):
        line(axes, spent[column] / unit, scores.dropna())
        axes.set(title=f"{sample.score.heading} against {label.split(',')[0]}", xlabel=label, **_axis(sample))
        axes.grid(alpha=0.3)


def _axis(sample: SampledRun) -> dict[str, Any]:
    if sample.score.percent:
        return {"ylabel": sample.score.label, "ylim": (0, 1)}
    targets = ", ".join(sample.run.summary.get("columns", {}).get("outputs", []))
    return {"ylabel": sample.score.label + f" of {targets:.30}" * bool(targets), "ylim": (0, None)}
