"""The decorrelation distance of shadowing, from how alike a link's readings are by the metres moved between them."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bridge.support import seeds
from bridge.support.tables import Floats
from ns3_scenarios.radio.measured.log import Indices, Log

CORRELATIONS = np.linspace(-0.5, 0.995, 150)
MIN_PAIRS, MAX_PAIRS, RESAMPLES = 30, 4000, 200
# Below this, successive readings say nothing about a distance.
CORRELATED = 0.3


@dataclass(frozen=True)
class Decorrelation:
    metres: float
    spread: float
    """The standard error of its logarithm."""
    slow_share: float
    """The share of the scatter's variance that successive readings have in common."""
    lags: Floats
    correlations: Floats
    """As measured at each of the `lags`, in metres."""


def simulated_correlation(steps: Floats) -> Floats:
    """Of the simulator's shadowing, by the metres moved over `radio.shadowing_distance`. At 1 it is 0.32."""
    angle = np.minimum(steps, 2) * np.pi / 2
    return (1 - angle / np.pi) * np.cos(angle) + np.sin(angle) / np.pi


def fit_decorrelation(log: Log, scores: Floats, floors: Floats, block: Indices) -> Decorrelation | None:
    """`scores` and `floors` are in standard deviations from the mean power. None if the log cannot show it."""
    first, second = _pairs(log)
    if not len(first):
        return None
    apart = log.travelled[second] - log.travelled[first]
    # Two classes for each doubling. The shortest steps, as of a receiver that stands and whose GPS creeps, share one.
    classes = np.round(2 * np.log2(np.maximum(apart / np.quantile(apart, 0.02), 1)))
    members = [own for each in np.unique(classes) if len(own := np.flatnonzero(classes == each)) >= MIN_PAIRS]
    if len(members) < 3:
        return None
    members = [own[:: 1 + len(own) // MAX_PAIRS] for own in members]
    lags, blocks = np.array([apart[own].mean() for own in members]), np.eye(block.max() + 1)
    likelihoods = np.stack(
        [blocks[:, block[first[own]]] @ _likelihoods(scores, floors, first[own], second[own]) for own in members],
        axis=1,
    )
    distances = np.geomspace(lags[0] / 2, lags[-1], 400)
    shapes = simulated_correlation(lags / distances[:, None])

    def estimate(weights: Floats) -> tuple[float, float, Floats]:
        measured = CORRELATIONS[np.tensordot(weights, likelihoods, 1).argmax(1)]
        shares = np.clip(shapes @ measured / np.maximum((shapes**2).sum(1), 1e-9), 0, 1)
        best = ((shares[:, None] * shapes - measured) ** 2).sum(1).argmin()
        return float(distances[best]), float(shares[best]), measured

    metres, share, measured = estimate(np.ones(len(blocks)))
    if measured[0] < max(CORRELATED, 3 / np.sqrt(len(members[0]))) or not 1.5 * lags[0] < metres < lags[-1] / 3:
        return None
    draws = seeds.stream(0, "resampling").multinomial(len(blocks), np.full(len(blocks), 1 / len(blocks)), RESAMPLES)
    spread = float(np.log([estimate(weights)[0] for weights in draws]).std())
    return Decorrelation(metres, spread, share, lags, measured)


def _pairs(log: Log) -> tuple[Indices, Indices]:
    """Rows of one link that were both heard. While a link stands still, only its first row counts."""
    rows = np.flatnonzero(log.heard & ~np.isnan(log.travelled))
    rows = rows[np.diff(log.travelled[rows], prepend=-1) > 0]
    gaps = np.unique(np.geomspace(1, max(1, len(rows) // 4), 40).astype(int))
    stride = 1 + len(rows) // (5 * MAX_PAIRS)
    first, second = np.concatenate([[rows[:-gap:stride], rows[gap::stride]] for gap in gaps], axis=1)
    same = log.link[first] == log.link[second]
    return first[same], second[same]


def _likelihoods(scores: Floats, floors: Floats, first: Indices, second: Indices) -> Floats:
    """By pair and correlation: of each reading given the other, and given that it is above its floor."""
    deviation = np.sqrt(1 - CORRELATIONS**2)
    total = np.zeros((len(first), len(CORRELATIONS)))
    for given, row in (first, second), (second, first):
        mean = scores[given, None] * CORRELATIONS
        total -= ((scores[row, None] - mean) / deviation) ** 2 / 2 + np.log(deviation)
        total -= special.log_ndtr((mean - np.minimum(floors, scores)[row, None]) / deviation)
    return total
