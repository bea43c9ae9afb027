"""Fits all parts of a channel to a log, with intervals and with the errors on rows that were held out.

Successive readings are alike, so single rows are never held out. The log is cut into blocks, and the fit is repeated
without each. That gives a jackknife's intervals, and a prediction of each row by a fit that has not seen it.
"""

from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats

from bridge.support.tables import Floats
from ns3_scenarios.radio.measured.decorrelation import Decorrelation, fit_decorrelation
from ns3_scenarios.radio.measured.log import Indices, Log
from ns3_scenarios.radio.measured.path_loss import Gains, PathLoss, Silence, fit_path_loss
from ns3_scenarios.radio.measured.reception import NO_FADING, Reception, ceiling, fit_reception, loses_frames

BLOCKS, MIN_BLOCKS, MIN_HEARD, MIN_DISTANCES = 20, 5, 10, 4
# In decorrelation distances. Shorter blocks are like their neighbours, which makes intervals too narrow.
BLOCK_LENGTH = 5
# The log-likelihood that outages or missing rows must gain. By chance it is reached less than once in a thousand logs.
EVIDENCE = 7.0


class Estimate(NamedTuple):
    """With its 95% interval."""

    value: float
    low: float
    high: float


class HeldOut(NamedTuple):
    """For each row, what a fit without its block predicts."""

    power: Floats
    """Given that the row was heard."""
    silent: Floats
    delivery: Floats


@dataclass(frozen=True)
class Channel:
    loss: PathLoss
    reception: Reception
    """Without counts of frames, its sensitivity is only the floor of the readings."""
    silence: Silence
    decorrelation: Decorrelation | None
    estimates: dict[str, Estimate]
    """By the name of the setting of `[radio]`."""
    held_out: HeldOut
    blocks: int
    bend: tuple[float, float] | None
    """The middle distance and the exponent beyond it, if that clearly differs from the one of all rows."""


def fit_channel(log: Log, floor: float | None) -> Channel:
    """`floor` is by default the weakest reading. A log that cannot be fitted raises ValueError."""
    block = _blocks(log, BLOCKS)
    fades = log.has_counts and loses_frames(log)
    if floor is None:
        readings = log.rssi[log.heard]
        # A reading in whole dB stands for powers down to half a dB less.
        floor = float(readings.min()) - 0.5 * bool((readings % 1 == 0).all())
    reception = fit_reception(log) if fades else Reception(floor, 0.0, ceiling(log) if log.has_counts else 1.0)
    gains = gains_of(log, reception)
    silence, loss = _explain_silence(log, gains)
    scores, floors = ((each - loss.gain(log.metres)) / loss.shadowing for each in (gains.heard, gains.floor))
    if decorrelation := fit_decorrelation(log, scores, floors, block):
        route = len(set(log.place[log.heard])) * np.median((steps := np.diff(log.travelled))[steps > 0])
        block = _blocks(log, int(np.clip(route / (BLOCK_LENGTH * decorrelation.metres), MIN_BLOCKS, BLOCKS)))

    middle = float(np.median(log.metres[log.heard]))
    repeats, predicted = [], np.empty((3, len(log)))
    for number in range(block.max() + 1):
        seen, unseen = log[block != number], log[block == number]
        own_reception = fit_reception(seen) if fades else reception
        own = fit_path_loss(here := gains_of(seen, own_reception), silence, loss)
        repeats.append(asdict(own) | asdict(own_reception) | {"bend": _steeper(here, middle, silence, own)})
        there = gains_of(unseen, own_reception)
        delivery = own_reception.delivery(unseen.tx_power + own.gain(unseen.metres), own.shadowing) * (1 - own.outages)
        predicted[:, block == number] = unseen.tx_power + own.gain_if_heard(there), own.silent(there), delivery

    values = asdict(loss) | asdict(reception) | {"bend": _steeper(gains, middle, silence, loss)}
    estimates, reach = {}, float(stats.t.ppf(0.975, len(repeats) - 1))
    for name in ["bend", "reference_loss", "exponent", "shadowing", *["sensitivity", "fading_sigma"] * fades]:
        margin = reach * float(np.std([each[name] for each in repeats]) * np.sqrt(len(repeats) - 1))
        estimates[name] = Estimate(values[name], values[name] - margin, values[name] + margin)
    steeper, _, highest = estimates.pop("bend")
    bend = (middle, loss.exponent + steeper) if abs(steeper) > max(0.5, 2 * (highest - steeper)) else None
    estimates["shadowing"] = _in_proportion(loss.shadowing, estimates["shadowing"].high / loss.shadowing - 1)
    if (fading := estimates.pop("fading_sigma", None)) and fading.value > NO_FADING:
        estimates["fading_sigma"] = fading._replace(low=max(fading.low, 0.0))
    # The weakest reading tells the sensitivity only if the log has reached that far.
    if log.has_counts and not fades and (loss.silent(gains) - loss.outages).mean() * len(set(log.place)) > MIN_HEARD:
        estimates["sensitivity"] = _sharp_edge(log, floor)
    if decorrelation:
        estimates["shadowing_distance"] = _in_proportion(decorrelation.metres, reach * decorrelation.spread)
    return Channel(loss, reception, silence, decorrelation, estimates, HeldOut(*predicted), len(repeats), bend)


def gains_of(log: Log, reception: Reception) -> Gains:
    power, floor = reception.powers(log)
    return Gains(log.metres, power - log.tx_power, floor - log.tx_power)


def _blocks(log: Log, most: int) -> Indices:
    """Runs of equally many places at which something was heard. The rows of one place stay together."""
    distances = np.unique(np.maximum(log.metres[log.heard], 1))
    if log.heard.sum() < MIN_HEARD or len(distances) < MIN_DISTANCES:
        raise ValueError(
            f"a fit needs {MIN_HEARD} readings at {MIN_DISTANCES} different distances from 1 m on, and this has "
            f"{log.heard.sum():,} at {len(distances):,}."
        )
    _, first, place = np.unique(log.place, return_index=True, return_inverse=True)
    order = np.argsort(first)
    sizes = np.bincount(place, log.heard)[order]
    # Counting places and not rows keeps a long rest at one place from swallowing the other blocks.
    before = np.maximum(np.cumsum(sizes > 0) - 1, 0)
    count = min(most, before[-1] + 1)
    block: Indices = (before * count // (before[-1] + 1))[np.argsort(order)][place]
    return block


def _explain_silence(log: Log, gains: Gains) -> tuple[Silence, PathLoss]:
    plain = fit_path_loss(gains, "censored")
    other: Silence = "truncated" if log.heard.all() else "outages"
    rival = fit_path_loss(gains, other)
    # Repeated readings at one place are no further evidence.
    gained = (rival.log_likelihood - plain.log_likelihood) * len(np.unique(log.place)) / len(log)
    return (other, rival) if gained > EVIDENCE else ("censored", plain)


def _steeper(gains: Gains, middle: float, silence: Silence, whole: PathLoss) -> float:
    """By how much the exponent is larger for the rows from `middle` on."""
    far = gains.metres >= middle
    if len(np.unique(gains.metres[far & ~np.isnan(gains.heard)])) < MIN_DISTANCES:
        return 0.0
    return fit_path_loss(Gains(*(each[far] for each in gains)), silence, whole).exponent - whole.exponent


def _sharp_edge(log: Log, floor: float) -> Estimate:
    """The sensitivity is below the weakest reading, by at most three times the usual step between weak readings."""
    weakest = np.unique(log.rssi[log.heard])[:10]
    return Estimate(floor, min(floor, float(weakest[0] - 3 * np.diff(weakest).mean())), float(weakest[0]))


def _in_proportion(value: float, margin: float) -> Estimate:
    """For what cannot be negative. The margin is that of its logarithm."""
    return Estimate(value, value * float(np.exp(-margin)), value * float(np.exp(min(margin, 20))))
