"""Fading and shadowing against their distributions."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

from benchmarks.validate import references
from benchmarks.validate.bench import frames_received, play, scene
from benchmarks.validate.check import Check
from ns3_scenarios.radio.settings import Radio
from ns3_scenarios.trajectory import Floats

EDGE = references.log_distance_range(16.02 - references.FLOOR, 5.15e9, 3)


def reception(m: float, frames: int) -> pd.DataFrame:
    """By metres: the share of frames received, the gamma distribution's, and their gap in standard errors."""
    places = np.arange(25.0, 75.0, 5.0)
    sizes = {"message_bytes": 2250 * frames, "period": frames / 1000, "lifetime": frames / 1000}
    deliveries = play(
        scene([0, *places], radio=Radio(fading="nakagami", nakagami_m=m, coherence_time=0), **sizes), everyone=True
    )
    measured = frames_received(deliveries["deliveries"]).to_numpy() / frames
    expected = references.nakagami_reception(30 * np.log10(EDGE / places), m)
    errors = np.abs(measured - expected) / np.sqrt(expected * (1 - expected) / frames)
    return pd.DataFrame({"measured": measured, "expected": expected, "errors": errors}, index=places)


def shadows(deviation: float, devices: int) -> Floats:
    """dB over the log-distance power, once for each pair of devices on a line."""
    links = play(scene(2.0 * np.arange(devices), radio=Radio(shadowing=deviation)), everyone=True)["links"]
    links = links[links["sender"] < links["receiver"]]
    metres = 2.0 * (links["receiver"] - links["sender"])
    return np.asarray(links["rx_power"] - references.FLOOR - 30 * np.log10(EDGE / metres))


def validate(figure: Figure) -> list[Check]:
    left, right = figure.subplots(1, 2)
    checks = []
    for m in (0.75, 1, 3):
        shares = reception(m, 4000)
        (line,) = left.plot(shares["expected"], label=f"m = {m}")
        left.plot(shares["measured"], "o", color=line.get_color(), markersize=4)
        print(f"m = {m}: at most {(shares['measured'] - shares['expected']).abs().max():.4f} from the distribution")
        checks.append(Check(f"reception under Nakagami, m = {m}", shares["errors"].max(), 4, " standard errors"))
    left.set(title="Nakagami: gamma distribution (lines)", xlabel="metres", ylabel="share of frames received")
    left.legend()
    values, decibels = shadows(6, 100), np.linspace(-24, 24, 49)
    right.hist(values, decibels.tolist(), density=True, label=f"{len(values):,} pairs")
    right.plot(decibels, stats.norm.pdf(decibels, 0, 6), color="0.3", label="normal")
    right.set(title="Shadowing of 6 dB", xlabel="dB from the mean path loss", ylabel="density")
    right.legend()
    print(f"shadowing: mean {values.mean():.2f} dB, deviation {values.std():.2f} dB")
    distance = stats.kstest(values, stats.norm(0, 6).cdf).statistic
    critical = round(stats.kstwo.isf(0.001, len(values)), 3)
    return [*checks, Check("shadowing's Kolmogorov-Smirnov distance from the normal", distance, critical)]
