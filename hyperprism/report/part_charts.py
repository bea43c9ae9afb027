"""The charts of models that travel in parts."""

from collections.abc import Sequence

import pandas as pd

from hyperprism.analysis.freshness import freshness, has_parts
from hyperprism.analysis.measures import IN_METRICS
from hyperprism.report.charts import ROUND, Axis, Chart, lines
from hyperprism.report.sample import SampledRun, numbers


def of_parts(samples: Sequence[SampledRun]) -> list[Chart]:
    return [
        _delivered(samples),
        *(_freshness(sample, len(samples) > 1) for sample in samples[:2] if has_parts(sample.run.reader)),
    ]


def _delivered(samples: Sequence[SampledRun]) -> Chart:
    def curves(sample: SampledRun) -> dict[str, pd.Series]:
        table = 100 * sample.metrics.set_index("round").filter(like="delivery_ratio")
        if "coordinate_delivery_ratio" not in table:
            return {}
        return {"coordinates": table["coordinate_delivery_ratio"], "whole messages": table["delivery_ratio"]}

    note = IN_METRICS["coordinate_delivery_ratio"].meaning
    return Chart("Coordinates delivered", ROUND, Axis.percent("share delivered"), lines(samples, curves), note)


def _freshness(sample: SampledRun, named: bool) -> Chart:
    """Of the first device that has data."""
    device = int(sample.run.devices["samples"].gt(0).argmax())
    ages = freshness(sample.run.reader, device, sample.first_rounds)
    cells = {"type": "heatmap", "name": "age (s)", "zmin": 0, "colorscale": "Viridis", "showlegend": False}
    cells |= {
        "x": numbers(ages.index),
        "y": numbers(100 * ages.columns),
        "z": [numbers(row, 4) for row in ages.T.to_numpy()],
    }
    note = "The seconds since the newest values from another device that it has merged at each place of its model. "
    note += "A blank place has had none yet."
    title = f"Age of device {device}'s parts" + f" in {sample.name}" * named
    return Chart(
        title,
        Axis("round", "", ",d", {}),
        Axis("place in the model", "%", ".0f", {}),
        [cells] * int(ages.notna().any(axis=None)),
        note,
    )
