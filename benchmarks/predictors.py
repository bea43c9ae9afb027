"""Which property of a way of moving predicts the accuracy? Its table and figure are in results/README.md.

Run from the repository root: python -m benchmarks.predictors
"""

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure
from numpy.typing import NDArray

from benchmarks.paper import REFERENCE
from benchmarks.results import Rows, markdown
from hyperprism.analysis.estimates import Estimate, estimate
from hyperprism.analysis.measures import IN_SUMMARY
from hyperprism.report.drawing import FONT
from hyperprism.study.figures import LOOKS, PAGE, STYLE

FOLDER = REFERENCE / "mobility-predictors"
PROPERTIES = ("mean_density", "link_duration", "time_between_contacts", "new_neighbour_rate", "pairs_met")
# Each property alone, and each with the density.
PREDICTORS = [*((name,) for name in PROPERTIES), *((PROPERTIES[0], name) for name in PROPERTIES[1:])]
TOWN = "SUMO town"


def runs() -> pd.DataFrame:
    """Devices that stand still have no contact time, and are left out."""
    own = pd.read_csv(FOLDER / "runs.csv")
    town = pd.read_csv(FOLDER / "town.csv").assign(**{"mobility.model": TOWN})
    found = pd.concat([own, pd.read_csv(REFERENCE / "mobility/runs.csv"), town], ignore_index=True)
    return found[found["seed"].isin(own["seed"]) & (found["mobility.model"] != "static")]


def terms(rows: pd.DataFrame, names: tuple[str, ...]) -> NDArray[np.float64]:
    """A constant, and the logarithm of each property with its square."""
    logs = np.log(rows[list(names)].to_numpy(float))
    return np.hstack([np.ones((len(rows), 1)), logs, logs**2])


def errors(of_a_seed: pd.DataFrame, names: tuple[str, ...]) -> pd.Series:
    """In points. Each run is predicted from the other mobility models' runs, which never include the town's."""
    models, accuracy = of_a_seed["mobility.model"].to_numpy(), 100 * of_a_seed["late_accuracy"].to_numpy()
    known, predicted = terms(of_a_seed, names), np.empty(len(of_a_seed))
    for model in set(models):
        own, others = models == model, (models != model) & (models != TOWN)
        predicted[own] = known[own] @ np.linalg.lstsq(known[others], accuracy[others])[0]
    return pd.Series(predicted - accuracy, of_a_seed.index)


def typical_errors(found: pd.DataFrame, names: tuple[str, ...], in_town: bool) -> dict[int, float]:
    """The root mean square for each seed."""
    missed = pd.concat(errors(rows, names) for _, rows in found.groupby("seed"))
    chosen = found[(found["mobility.model"] == TOWN) == in_town]
    return dict((missed[chosen.index] ** 2).groupby(chosen["seed"]).mean() ** 0.5)


def cell(found: Estimate, sign: str = "") -> str:
    return f"{found.mean:{sign}.1f} ± {found.half_width:.1f}".replace("-", "\N{MINUS SIGN}")


def table(found: pd.DataFrame) -> Rows:
    yield ["Predicted from", "Error on another mobility model", "Minus that of the density", "Error in the town"]
    density = typical_errors(found, PREDICTORS[0], False)
    for names in [(), *PREDICTORS]:
        own, town = (typical_errors(found, names, in_town) for in_town in (False, True))
        gain = "" if names == PREDICTORS[0] else cell(estimate({seed: own[seed] - density[seed] for seed in own}), "+")
        words = " and ".join(IN_SUMMARY[name].words for name in names) or "nothing"
        yield [words, cell(estimate(own)), gain, cell(estimate(town))]


def draw(found: pd.DataFrame) -> Figure:
    """A point is the mean over the seeds of one way of moving."""
    ways = found.assign(way=found.groupby("seed").cumcount())
    means = ways.groupby(["mobility.model", "way"], sort=False)[[*PROPERTIES, "late_accuracy"]].mean()
    figure = Figure(figsize=(PAGE, 3.9), layout="constrained")
    *panels, legend = figure.subplots(2, 3, sharey=True).flat
    looks = [*LOOKS[:-1], LOOKS[-1] | {"marker": "x"}, {"color": "#000000", "marker": "*", "markerfacecolor": "white"}]
    for axes, name in zip(panels, PROPERTIES, strict=True):
        for (model, rows), look in zip(means.groupby(level=0, sort=False), looks, strict=True):
            style = look | {"linestyle": "", "markersize": 9 if model == TOWN else 3.5}
            axes.plot(IN_SUMMARY[name].scale * rows[name], 100 * rows["late_accuracy"], label=model, **style)
        axes.set(xscale="log", xlabel=IN_SUMMARY[name].label)
        axes.xaxis.set(major_formatter="{x:g}", minor_formatter="")
        axes.xaxis.get_major_locator().set_params(subs=(1, 3))
    for axes in panels[::3]:
        axes.set_ylabel("late accuracy (%)")
    legend.set_axis_off()
    legend.legend(*panels[0].get_legend_handles_labels(), loc="center", frameon=False)
    return figure


if __name__ == "__main__":
    print(markdown(table(runs())))
    with rc_context(FONT | STYLE):
        draw(runs()).savefig(FOLDER / "properties.png", dpi=150)
