"""The receiver, from counts of frames: a frame arrives if its power, with log-normal fading, reaches the sensitivity.

A row's reading is the mean over the frames that arrived, so near the sensitivity it is above the row's true power. Its
count tells how near that is. The readings of rows that lost frames are therefore a straight line in a function of
their counts, whose intercept is the sensitivity and whose slope is the deviation of the fading.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

from bridge.support.tables import Floats
from ns3_scenarios.radio.measured.log import Log
from ns3_scenarios.radio.measured.path_loss import mills

# In standard deviations of the fading: how far a row's power is above the sensitivity, and how far its reading is.
MARGINS = np.linspace(-6, 6, 601)
READINGS = MARGINS + mills(MARGINS)
MIN_ROWS, NO_FADING = 10, 0.01
# In robust standard deviations. A strong signal that lost many frames met interference.
OUTLIER = 6.0


@dataclass(frozen=True)
class Reception:
    sensitivity: float
    fading_sigma: float = 0.0
    ceiling: float = 1.0
    """The share of the frames that arrive however strong the signal is."""

    def delivery(self, power: Floats, shadowing: float) -> Floats:
        """The mean share of frames that arrive, over links whose power is scattered around this."""
        share: Floats = special.ndtr((power - self.sensitivity) / np.hypot(shadowing, self.fading_sigma))
        return self.ceiling * share

    def powers(self, log: Log) -> tuple[Floats, Floats]:
        """Each row's true power, and the floor at which it is as likely to be silent as not."""
        if not self.fading_sigma:
            return log.rssi, np.full(len(log), self.sensitivity)
        excess = mills(np.interp((log.rssi - self.sensitivity) / self.fading_sigma, READINGS, MARGINS).clip(0))
        lossy = _lossy(log, self.ceiling)
        excess[lossy] = _expected(mills(MARGINS), log[lossy], self.ceiling)
        rare = np.minimum((1 - 0.5 ** (1 / log.sent)) / self.ceiling, 0.99)
        return log.rssi - self.fading_sigma * excess, self.sensitivity + self.fading_sigma * special.ndtri(rare)


def ceiling(log: Log) -> float:
    """The share of frames that the strongest quarter of the rows received."""
    strong = log.rssi >= np.nanquantile(log.rssi, 0.75)
    return float(log.received[strong].sum() / log.sent[strong].sum())


def loses_frames(log: Log) -> bool:
    """Whether enough rows lost a part of their frames, and those are the weak ones."""
    lossy = _lossy(log, ceiling(log))
    if lossy.sum() < MIN_ROWS or len(np.unique((log.received / log.sent)[lossy])) < 3:
        return False
    return bool(np.median(log.rssi[lossy]) <= np.nanmedian(log.rssi))


def fit_reception(log: Log) -> Reception:
    lossy = log[_lossy(log, top := ceiling(log))]
    if len(np.unique(readings := _expected(READINGS, lossy, top))) < 2:
        raise ValueError(
            'nearly all rows that lost frames are of one place. Leave the counts out with --column sent="".'
        )
    rough = stats.siegelslopes(*(each[:: 1 + len(lossy) // 300] for each in (lossy.rssi, readings)))
    errors = np.abs(lossy.rssi - rough.intercept - rough.slope * readings)
    kept = ~(errors > OUTLIER * max(1.4826 * float(np.median(errors)), 0.5))
    # Where receivers differ by more than the fading, the slope may not show. The edge is then sharp, and at their mean.
    sigma = max(float(np.polyfit(readings[kept], lossy.rssi[kept], 1)[0]), NO_FADING)
    return Reception(float((lossy.rssi - sigma * readings)[kept].mean()), sigma, top)


def _lossy(log: Log, top: float) -> NDArray[np.bool_]:
    """The rows that were heard, and lost more frames than a strong signal does."""
    rare = stats.binom.cdf(log.received, log.sent, top) < 1e-3
    return np.asarray(log.heard & rare & (log.received < 0.9 * top * log.sent))


def _expected(values: Floats, log: Log, top: float) -> Floats:
    """The mean of a function of the margin, given each row's counts and no preference for any margin."""
    counts, row = np.unique(np.column_stack([log.received, log.sent]), axis=0, return_inverse=True)
    share = top * special.ndtr(MARGINS)
    weights = special.softmax(counts[:, :1] * np.log(share) + np.diff(counts) * np.log1p(-share), axis=1)
    return np.asarray(weights @ values)[row.ravel()]
