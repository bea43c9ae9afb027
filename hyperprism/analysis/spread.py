"""How far the devices' scores are apart."""

import math

import pandas as pd

from hyperprism.analysis.sampling import errors, shrunk
from hyperprism.analysis.scores import Score

QUANTILES = {"lowest": 0.0, "lower_quartile": 0.25, "median": 0.5, "upper_quartile": 0.75, "highest": 1.0}


def spread(device_metrics: pd.DataFrame, main: Score) -> pd.DataFrame:
    """A row for each round in which devices were scored. The worst tenth has at least one device."""
    score = main.name
    scored = shrunk(device_metrics).dropna(subset=score)
    by_round = scored.groupby("round")[score]
    worst = 10 * (by_round.rank(method="first", ascending=main.percent) - 1) < by_round.transform("size")
    columns = {"devices": by_round.size(), "mean": by_round.mean()}
    columns |= {"worst_tenth": scored[worst].groupby("round")[score].mean()}
    table = pd.DataFrame(columns | {name: by_round.quantile(share) for name, share in QUANTILES.items()})
    # On slices, the extremes would be those of luck.
    table.loc[errors(scored).groupby(scored["round"]).max() > 0, ["lowest", "highest"]] = math.nan
    return table.reset_index()
