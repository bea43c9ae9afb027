"""The picture of `hyperprism fit`: the measurements beside what ns-3 gives at the same distances."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from bridge.support import seeds
from hyperprism.report import drawing
from ns3_scenarios.engines.survey import survey
from ns3_scenarios.radio.measured.channel import Channel
from ns3_scenarios.radio.measured.decorrelation import Decorrelation, simulated_correlation
from ns3_scenarios.radio.measured.log import Log
from ns3_scenarios.radio.settings import Radio
from ns3_scenarios.trajectory import Floats

MAX_ROWS, CLASSES = 1000, 12


def draw(log: Log, channel: Channel, radio: Radio, default: Radio, title: str, picture: Path) -> list[str]:
    """The notices, if it could not be drawn well."""
    rows = seeds.stream(0, "drawn rows").permutation(len(log))[:MAX_ROWS]
    power, floor = (each[rows] for each in channel.reception.powers(log))
    # Rows with another transmit power are shown as if they had the scenario's.
    shown, lift = log[rows], radio.tx_power - log.tx_power[rows]
    metres, power, floor = np.maximum(shown.metres, 1), power + lift, floor + lift
    simulated = survey(radio, metres)
    audible, line = simulated.power >= floor, np.geomspace(metres.min(), metres.max())

    def make() -> Figure:
        figure = Figure(figsize=(9, 7), layout="constrained")
        figure.suptitle(f"{title}: {len(rows):,} of {len(log):,} rows" if len(rows) < len(log) else title)
        left, right, below, last = figure.subplots(2, 2).flat
        right.sharey(left)
        left.plot(metres, power, ".", color="C0", markersize=3)
        left.plot(metres[~shown.heard], floor[~shown.heard], "|", color="0.4", alpha=0.4, label="nothing heard")
        right.plot(metres[audible], simulated.power[audible], ".", color="C1", markersize=3)
        right.plot(metres[~audible], floor[~audible], "|", color="0.4", alpha=0.4)
        for axes, name in (left, "Measured"), (right, "ns-3 with the fitted channel"):
            axes.plot(line, radio.tx_power + channel.loss.gain(line), color="black", label="fitted mean")
            axes.set(title=name, ylabel="received power (dBm)")
        # The default channel may be far off, and must not squeeze the measurements.
        left.set_ylim(left.get_ylim())
        unfitted = default.tx_power - default.loss_at_one_metre - 10 * default.exponent * np.log10(line)
        left.plot(line, unfitted, "--", color="0.4", label="default channel")
        left.legend(loc="upper right")
        if "sensitivity" in channel.estimates:
            _shares(below, metres, shown.received / shown.sent, simulated.delivery, "frames received")
        else:
            _shares(below, metres, shown.heard.astype(float), audible.astype(float), "rows above the floor")
        for axes in left, right, below:
            axes.set(xscale="log", xlabel="distance (m)", xlim=(metres.min() / 1.1, metres.max() * 1.1))
            axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
            wide = metres.max() > 10 * metres.min()
            axes.xaxis.set_minor_formatter(NullFormatter() if wide else StrMethodFormatter("{x:g}"))
        if channel.decorrelation:
            _correlation(last, channel.decorrelation)
        else:
            last.set_axis_off()
        return figure

    return drawing.save(make, [picture], 120, {})


def _shares(axes: Axes, metres: Floats, measured: Floats, simulated: Floats, what: str) -> None:
    ranks = np.searchsorted(np.sort(metres), metres) * min(CLASSES, len(metres) // 2) // len(metres)
    classes = [ranks == rank for rank in np.unique(ranks)]
    for shares, name in (measured, "measured"), (simulated, "ns-3"):
        axes.plot(*np.transpose([(np.median(metres[own]), shares[own].mean()) for own in classes]), "o-", label=name)
    axes.set(title=what.capitalize(), ylabel="share", ylim=(-0.03, 1.03))
    axes.legend()


def _correlation(axes: Axes, found: Decorrelation) -> None:
    near, line = found.lags < 5 * found.metres, np.linspace(0, 5 * found.metres, 200)
    axes.plot(found.lags[near], found.correlations[near], "o", label="measured")
    axes.plot(line, simulated_correlation(line / found.metres), label="the simulator's formula")
    axes.set(title="Shadowing along a link", xlabel="distance moved (m)", ylabel="correlation")
    axes.legend()
