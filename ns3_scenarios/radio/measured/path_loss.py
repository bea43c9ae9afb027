"""Log-distance path loss with normal scatter, by maximum likelihood, from powers that end at a floor.

A row in which nothing was heard says that its power was below the floor (a Tobit model). Least squares on the other
rows would find too small an exponent and too little scatter.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy import optimize, special

from bridge.support.tables import Floats

Silence = Literal["censored", "outages", "truncated"]
"""Silent rows are below the floor; or some are silent whatever their power; or the log leaves silent rows out."""


class Gains(NamedTuple):
    """For each row, in dB over its transmit power."""

    metres: Floats
    heard: Floats
    """NaN where nothing was."""
    floor: Floats


@dataclass(frozen=True)
class PathLoss:
    reference_loss: float
    exponent: float
    shadowing: float
    outages: float = 0.0
    """The share of the rows that is silent whatever its power."""
    log_likelihood: float = 0.0

    def gain(self, metres: Floats) -> Floats:
        return -self.reference_loss - self.exponent * _decibels(metres)

    def gain_if_heard(self, gains: Gains) -> Floats:
        """The mean of what is above the floor."""
        mean = self.gain(gains.metres)
        return mean + self.shadowing * mills((mean - gains.floor) / self.shadowing)

    def silent(self, gains: Gains) -> Floats:
        """The chance that nothing is heard."""
        below: Floats = special.ndtr((gains.floor - self.gain(gains.metres)) / self.shadowing)
        return self.outages + (1 - self.outages) * below


def mills(margin: Floats) -> Floats:
    """The mean of a standard normal value that is above -margin."""
    ratio: Floats = np.sqrt(2 / np.pi) / special.erfcx(-margin / np.sqrt(2))
    return ratio


def fit_path_loss(gains: Gains, silence: Silence, start: PathLoss | None = None) -> PathLoss:
    heard, length = ~np.isnan(gains.heard), _decibels(gains.metres)
    # Counted from the middle of the distances, the level and the slope hardly depend on each other.
    length, middle = length - length.mean(), float(length.mean())
    observed = np.where(heard, gains.heard, gains.floor)

    def cost(guess: Floats) -> tuple[float, Floats]:
        """The negative log-likelihood of a row, and its gradient."""
        loss, exponent, log_sigma, outages = guess
        mean, sigma = -loss - exponent * length, np.exp(log_sigma)
        z = (observed - mean) / sigma
        # For each row, the derivative by z.
        logs, slopes = np.log1p(-outages) - log_sigma - z**2 / 2, -z
        weak = np.log1p(-outages) + special.log_ndtr(z[~heard])
        logs[~heard] = np.logaddexp(np.log(outages), weak) if outages else weak
        slopes[~heard] = np.exp(weak - logs[~heard]) * mills(z[~heard])
        by_outages = -heard.sum() / (1 - outages)
        by_outages += np.exp(special.log_ndtr(-z[~heard]) - logs[~heard]).sum() if silence == "outages" else 0
        by_sigma = -slopes @ z - heard.sum()
        if silence == "truncated":
            margin = (mean - gains.floor) / sigma
            logs, slopes = logs - special.log_ndtr(margin), slopes + mills(margin)
            by_sigma += mills(margin) @ margin
        gradient = np.array([slopes.sum() / sigma, slopes @ length / sigma, by_sigma, by_outages])
        return -logs.mean(), -gradient / len(z)

    if start is None:
        slope, level = np.polyfit(length[heard], -observed[heard], 1)
        scatter = np.std(observed[heard] + slope * length[heard]) + 1
        start = PathLoss(level - slope * middle, slope, scatter, (1 - heard.mean()) / 2)
    first = [start.reference_loss + start.exponent * middle, start.exponent, np.log(start.shadowing), start.outages]
    bounds = [(None, None), (-20, 20), (np.log(0.01), np.log(100)), (1e-6, 0.999) if silence == "outages" else (0, 0)]
    best = optimize.minimize(cost, first, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-13})
    loss, exponent, log_sigma, outages = best.x.tolist()
    return PathLoss(loss - exponent * middle, exponent, float(np.exp(log_sigma)), outages, -best.fun * len(heard))


def _decibels(metres: Floats) -> Floats:
    """As in ns-3, the loss at 1 m holds for anything nearer."""
    return 10 * np.log10(np.maximum(metres, 1.0))
