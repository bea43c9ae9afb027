"""The radio against measurements on hardware, which are not in the repository. See docs/validation.md."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import optimize

from benchmarks.validate.check import Check
from ns3_scenarios.engines.calibration import threshold
from ns3_scenarios.engines.survey import survey
from ns3_scenarios.radio.measured.channel import fit_channel
from ns3_scenarios.radio.measured.log import LogOptions, read_log
from ns3_scenarios.radio.settings import Radio
from ns3_scenarios.trajectory import Floats

PORTO, ORBIT = "feup_80211n_vehicle.csv", "rutgers_orbit_links.csv"
# The gigahertz and the megahertz of each access point.
ACCESS_POINTS = {"ap1": (2.4, 20), "ap2": (5, 40), "ap3": (2.4, 20), "ap4": (5, 40)}
# A POSIX time in the break between the two drives, and the dBm that the access points probably had.
BREAK, TX_POWER = 1548781000, 20.0
LOW, HIGH = 0.2, 0.9


def porto(file: Path, name: str, axes: Axes) -> dict[str, float]:
    """Fit the first drive, and put a receiver in ns-3 at the distance of each second of the other."""
    laps = LogOptions(where=["isInLap=1", "isIperfOn=1", f"senderId={name}"], silent=["-100"])
    first, second = (
        read_log(file, replace(laps, where=[*laps.where, f"systime{sign}{BREAK}"]), TX_POWER)[0] for sign in "<>"
    )
    channel, (band, width) = fit_channel(first, None), ACCESS_POINTS[name]
    found = {setting: estimate.value for setting, estimate in channel.estimates.items()}
    default, floor = Radio(standard="n", band=band, width=width, tx_power=TX_POWER), channel.reception.sensitivity
    fitted, heard = default.model_copy(update=found), second.heard
    row = {"fitted": len(first), "simulated": len(second), **found, "outages": channel.loss.outages}
    row |= {"far exponent": channel.bend[1] if channel.bend else np.nan, "silent": 1 - heard.mean()}
    axes.plot(second.metres, second.rssi, ".", color="0.6", markersize=2, label="measured")
    order = np.argsort(second.metres)
    for label, radio in ("default", default), ("fitted", fitted):
        mean = survey(radio.model_copy(update={"shadowing": 0.0}), second.metres, 1).power
        errors, powers = (mean - second.rssi)[heard], survey(radio, second.metres, 1).power
        row |= {f"{label} RMSE": np.sqrt(np.mean(errors**2)), f"{label} bias": errors.mean()}
        row[f"{label} silent"] = np.mean(powers < floor)
        axes.plot(second.metres[order], mean[order], label=f"ns-3, {label}")
    axes.set(title=f"Porto, {name}, {band:g} GHz", xlabel="metres", ylabel="dBm", ylim=(-95, -35))
    return row


def rise(powers: Floats, shares: Floats) -> tuple[Floats, Floats, float]:
    """The nearest curve that never falls, by dB from its half-way point, and the dB from LOW to HIGH."""
    order = np.argsort(powers, kind="stable")
    curve = optimize.isotonic_regression(shares[order]).x
    low, half, high = powers[order][np.searchsorted(curve, [LOW, 0.5, HIGH])]
    return powers[order] - half, curve, float(high - low)


def orbit(file: Path, axes: Axes) -> dict[str, float]:
    runs = pd.read_csv(file).dropna(subset="rssi_mean")
    readings, shares = runs["rssi_mean"].to_numpy(), (runs["received"] / runs["sent"]).to_numpy()
    print(f"ORBIT: {len(runs):,} runs with a reading, whose median deviation is {runs['rssi_sd'].median():.2f} units")
    curves = {"ORBIT": rise(readings, shares)}
    axes.plot(curves["ORBIT"][0], shares[np.argsort(readings, kind="stable")], ".", color="0.7", markersize=2)
    fading = {"fading": "log-normal", "fading_sigma": 1.0, "coherence_time": 0}
    radios = {f"{rate} Mb/s": Radio(rate=rate) for rate in (24, 54)} | {"24 Mb/s, 1 dB of fading": Radio(**fading)}
    for label, radio in radios.items():
        loss = radio.tx_power - threshold(radio, 2250) - np.linspace(-5, 10, 301)
        curves[label] = rise(*survey(radio, radio.model.distance(radio, loss), 300))
    for label, (decibels, curve, _) in curves.items():
        axes.plot(decibels, curve, label=label, color="black" if label == "ORBIT" else None)
    axes.set(title="Delivery by signal strength", xlabel="dB or units from half", ylabel="share received", xlim=(-4, 8))
    axes.legend(fontsize="small")
    return {label: round(width, 2) for label, (_, _, width) in curves.items()}


def validate(figure: Figure, folder: Path) -> list[Check]:
    figure.set_size_inches(11, 6)
    panels = figure.subplot_mosaic([["ap1", "ap2", "orbit"], ["ap3", "ap4", "orbit"]], width_ratios=[3, 3, 4])
    table = pd.DataFrame({name: porto(folder / PORTO, name, panels[name]) for name in ACCESS_POINTS})
    panels["ap1"].legend(fontsize="small")
    print(table.round(2).to_string())
    print(f"From {LOW} to {HIGH} of the frames:", orbit(folder / ORBIT, panels["orbit"]))
    ratio = (table.loc["fitted RMSE"] / table.loc["default RMSE"]).max()
    return [Check("the fitted channel's RMSE over the default's, on the second drive", ratio, 1)]
