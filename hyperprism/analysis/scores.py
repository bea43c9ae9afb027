"""The metrics by which models are scored, and how tables and figures show each."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hyperprism.storage.folder import score_names

LABELS = {"rmse": "RMSE", "mae": "MAE", "r2": "R²"}


@dataclass(frozen=True)
class Score:
    name: str
    """Its column in metrics.csv and `device_metrics`."""

    @property
    def plain(self) -> str:
        return self.name.removeprefix("local_")

    @property
    def percent(self) -> bool:
        return self.plain == "accuracy"

    @property
    def scale(self) -> int:
        return 100 if self.percent else 1

    @property
    def label(self) -> str:
        return "local " * (self.plain != self.name) + LABELS.get(self.plain, self.plain)

    @property
    def best(self) -> str:
        """The key of a main score's best value in summary.json."""
        return f"{'max' if self.percent else 'min'}_{self.name}"

    def reaches(self, value: float, target: float) -> bool:
        return value >= target if self.percent else value <= target

    def text(self, value: float) -> str:
        return f"{value:.2%}" if self.percent else f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"


def scores_of(summary: Mapping[str, Any]) -> list[Score]:
    """A run's scores. The first is the main one: accuracy, or RMSE in regression."""
    return [Score(name) for name in score_names(summary)]


def headline_scores(summary: Mapping[str, Any]) -> list[Score]:
    """Of the scores on the devices' own test data, a short account gives only the main one."""
    main, *others = scores_of(summary)
    return [main, *(each for each in others if not each.name.startswith("local_") or each.plain == main.name)]
