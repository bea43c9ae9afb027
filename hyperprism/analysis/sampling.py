"""What can be said from rounds that were scored on slices, without taking the slices' luck for a result."""

import numpy as np
import pandas as pd

# An estimate is taken to lie within so many standard errors of the truth.
DOUBT = 3
# One round says little about a spread that is smaller than its slices' noise, so so many are taken together.
POOLED_ROUNDS = 11


def errors(metrics: pd.DataFrame) -> pd.Series:
    """Each round's standard error of the accuracy, which is 0 if it was scored in full."""
    return metrics["accuracy_se"].fillna(0) if "accuracy_se" in metrics else pd.Series(0.0, metrics.index)


def first_reaching(accuracies: list[float], standard_errors: list[float], target: float) -> int | None:
    """The place at which a curve first reaches the target.

    The first estimate above it would come too early. So a rising curve is fitted to the estimates, up to the first
    that is beyond doubt.
    """
    from scipy.optimize import isotonic_regression

    values, doubts = np.array(accuracies), np.array(standard_errors)
    certain = np.flatnonzero(values - DOUBT * doubts >= target)
    stop = certain[0] if len(certain) else len(values)
    # A round that was scored in full, and is below the target, outweighs any estimate.
    fitted = isotonic_regression(values[:stop], weights=np.where(doubts[:stop] > 0, 1, 1e6)).x if stop else values[:0]
    place = int(np.searchsorted(fitted, target))
    return place if place < len(values) else None


def shrunk(device_metrics: pd.DataFrame) -> pd.DataFrame:
    """With each round's accuracies drawn towards their mean, until their variance is that of the true ones."""
    if "accuracy_se" not in device_metrics:
        return device_metrics
    rows = device_metrics.assign(noise=device_metrics["accuracy_se"] ** 2).groupby("round")
    variance, noise = rows["accuracy"].var(), rows["noise"].mean()
    true = (variance - noise).rolling(POOLED_ROUNDS, center=True, min_periods=1).mean().clip(lower=0)
    kept = device_metrics["round"].map(((true / variance).clip(upper=1) ** 0.5).where(noise > 0).fillna(1))
    mean = rows["accuracy"].transform("mean")
    return device_metrics.assign(accuracy=device_metrics["accuracy"] + (1 - kept) * (mean - device_metrics["accuracy"]))
