"""The tables of the findings in results/README.md, as Markdown, from results/reference.

Run from the repository root: python -m benchmarks.findings
"""

import pandas as pd

from benchmarks import predictors
from benchmarks.paper import REFERENCE
from benchmarks.results import Rows, markdown
from hyperprism.study.tables import NOT_REACHED


def read(study: str, table: str, *index: str) -> pd.DataFrame:
    found = pd.read_csv(REFERENCE / study / f"{table}.csv", na_values=[NOT_REACHED], dtype=dict.fromkeys(index, str))
    return found.set_index(list(index))


def mean(row: pd.Series, name: str, scale: float = 100, decimals: int = 1) -> str:
    if pd.isna(row[name]):
        return NOT_REACHED if name.endswith("_to_target") else ""
    bound = "≥ " * (name.endswith("_to_target") and row["reached"] < row["complete"])
    return f"{bound}{scale * row[name]:.{decimals}f} ± {scale * row[f'{name}_ci95']:.{decimals}f}"


def points(difference: float, half_width: float) -> str:
    """In bold if its interval excludes 0."""
    words = f"{100 * difference:+z.1f} ± {100 * half_width:.1f}".replace("-", "\N{MINUS SIGN}")
    return f"**{words}**" if abs(difference) > half_width else words


def differences(study: str, compared: str, *index: str) -> dict[object, str]:
    found = read(study, "differences", *index)
    rows = found[found["compared"] == compared].iterrows()
    return {key: points(row["difference"], row["difference_ci95"]) for key, row in rows}


def costs(row: pd.Series) -> list[str]:
    return [mean(row, "seconds_to_target", 1, 0), mean(row, "bytes_on_air_to_target", 1e-6, 0)]


def radio_or_graph() -> Rows:
    index, methods = ("density", "links", "method"), ("HyperPrism", "D-PSGD, step 0.5")
    means, gaps = read("radio-or-graph", "summary", *index), differences("radio-or-graph", "links", *index)
    yield ["Density", *(words for name in methods for words in (f"{name} on the radio, %", "Random graph minus radio"))]
    for density in means.index.unique("density"):
        own = (mean(means.loc[density].loc["ns-3 radio"].loc[name], "late_accuracy") for name in methods)
        both = zip(own, (gaps[density, "random graph", name] for name in methods), strict=True)
        yield [density, *(cell for pair in both for cell in pair)]


def mobility() -> Rows:
    means, gaps = (
        read("mobility", "summary", "network", "motion"),
        differences("mobility", "motion", "network", "motion"),
    )
    networks = means.index.unique("network")
    yield ["Mobility", *(name.capitalize() for name in networks)]
    first, *others = means.index.unique("motion")
    yield [f"{first}: late accuracy, %", *(mean(means.loc[name].loc[first], "late_accuracy") for name in networks)]
    yield from ([motion, *(gaps[name, motion] for name in networks)] for motion in others)


def server_or_gossip() -> Rows:
    costs_to_target = "Seconds to 80%", "MB on the air to 80%"
    yield ["Square", "Method", "Updates in time, %", "Late accuracy, %", "Minus D-PSGD", *costs_to_target]
    for area, study in {"100 m": "server-or-gossip", "280 m": "server-or-gossip-sparse"}.items():
        gaps = differences(study, "method", "method")
        for method, row in read(study, "summary", "method").iterrows():
            gap, in_time = gaps.get(method, ""), mean(row, "updates_in_time", decimals=0)
            yield ["" if gap else area, str(method), in_time, mean(row, "late_accuracy"), gap, *costs(row)]


def roadside() -> Rows:
    gaps = differences("roadside", "method", "method")
    yield ["Method", "Late accuracy, %", "Minus gossip alone", "Seconds to 80%", "MB on the air to 80%"]
    for method, row in read("roadside", "summary", "method").iterrows():
        yield [str(method), mean(row, "late_accuracy"), gaps.get(method, ""), *costs(row)]


def tables() -> list[str]:
    made = radio_or_graph(), mobility(), predictors.table(predictors.runs()), server_or_gossip(), roadside()
    return list(map(markdown, made))


if __name__ == "__main__":
    print("\n".join(tables()))
