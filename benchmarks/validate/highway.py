"""802.11p beacons on a highway, against the curves of another group's simulator. Nothing is fitted."""

import functools
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.validate.bench import play, staged
from benchmarks.validate.check import Check
from benchmarks.validate.published import BUSY_RATIOS, DELIVERY_RATIOS, METRES, VEHICLES_PER_KM, Setup
from bridge.contract.transport import FRAME_HEADER_BYTES
from ns3_scenarios.bindings.loader import interpreter
from ns3_scenarios.radio.airtime import mac_bytes
from ns3_scenarios.radio.settings import Radio

# Only the middle third is measured, so that every sender and receiver has interferers on both sides.
ROAD, SECONDS, SEEDS = 3000, 2, range(4)
PAPER_HEADERS = 30
RADIO = {"standard": "p", "loss": "winner-b1", "sensitivity": -85, "noise_figure": 9, "fading": "log-normal"}
# They take half of 3GPP's metre off the antennas, and draw the shadowing anew for each frame.
RADIO |= {"clutter_height": 0.5, "coherence_time": 0}
# Only the curves at 6 Mb/s have a limit. A load is light if the channel is busy for less than a quarter of the time.
LIGHT_LOAD, LIMITS = 0.25, {"light": 0.03, "heavy": 0.07}


def their_errors(frame_bytes: int) -> dict[str, str]:
    return {
        "setup": f"{__file__}:errors_of_{frame_bytes}",
        "setup_library": str(Path(__file__).with_name("their_errors.h")),
    }


def _install_errors(frame_bytes: int, _ns3: Any, _nodes: Any, devices: Any, _channel: Any) -> None:
    for index in range(devices.GetN()):
        interpreter().gbl.TheirErrorRateModel.Install(devices.Get(index), 8 * (frame_bytes + PAPER_HEADERS))


errors_of_190, errors_of_500 = (functools.partial(_install_errors, size) for size in (190, 500))


def measure(setup: Setup, seed: int, seconds: float = SECONDS, /, **radio: Any) -> tuple[pd.DataFrame, float]:
    """By the paper's distances, the beacons that were sent and received. Then the channel busy ratio."""
    count, period = VEHICLES_PER_KM * ROAD // 1000, 1 / setup.hertz
    along = (np.arange(count) + np.random.default_rng(seed).random(count)) * ROAD / count
    settings = {
        "seed": seed,
        "mobility": {"model": "static", "positions": [[x, 0.0] for x in along.tolist()]},
        "radio": RADIO | {"rate": setup.mbps, "tx_power": setup.dbm} | radio,
        "schedule": {"period": period, "train_time": 0.0, "stragglers": 0.0, "lifetime": period / 2},
    }
    # A frame on the air is as long as theirs, although our headers are longer.
    size = setup.bytes + PAPER_HEADERS - mac_bytes(Radio(standard="p"), FRAME_HEADER_BYTES)
    # The parked engine asks whichever error model a PHY has, so it covers the one set-up function that is used here.
    tables = play(replace(staged(settings, range(2, 2 + round(seconds / period)), size), engine="parked"))
    middle = np.flatnonzero(np.abs(along - ROAD / 2) < ROAD / 6)
    senders = tables["messages"]["sender"][tables["messages"]["sender"].isin(middle)].to_numpy()
    arrived = tables["deliveries"].dropna(subset="arrived_at").query("sender in @middle")
    apart = np.abs(along[senders, None] - along)[senders[:, None] != np.arange(count)]
    edges = np.append(METRES, METRES[-1] + METRES.step) - METRES.step / 2
    counts = {"sent": np.histogram(apart, edges)[0], "received": np.histogram(arrived["distance"], edges)[0]}
    return pd.DataFrame(counts, METRES), tables["radios"].query("device in @middle")["busy_time"].mean() / period


def curve(setup: Setup, /, **radio: Any) -> tuple[pd.Series, float]:
    counts, busy = zip(*(measure(setup, seed, **radio) for seed in SEEDS), strict=True)
    total = sum(counts)
    return total["received"] / total["sent"], float(np.mean(busy))


def validate(figure: Figure) -> list[Check]:
    figure.set_size_inches(9, 7)
    panels = figure.subplots(3, 4, sharex=True, sharey=True).ravel()
    worst = dict.fromkeys(LIMITS, 0.0)
    for axes, (setup, published) in zip(panels, DELIVERY_RATIOS.items(), strict=False):
        theirs = pd.Series(published, METRES)
        (ours, busy), (default, _) = curve(setup, **their_errors(setup.bytes)), curve(setup)
        gaps = [float((each - theirs).abs().mean(skipna=False)) for each in (ours, default)]
        load = "light" if busy < LIGHT_LOAD else "heavy"
        worst[load] = np.maximum(worst[load], gaps[0] * (setup.mbps == 6))
        their_busy = f" (theirs {BUSY_RATIOS[setup]})" if setup in BUSY_RATIOS else ""
        print(f"{setup}: difference {gaps[0]:.3f}, with ns-3's errors {gaps[1]:.3f}; busy {busy:.3f}{their_busy}")
        axes.plot(theirs, "o", color="0.2", markersize=3, label="Sepulcre et al. (Veins)")
        axes.plot(ours, label="ours, with their frame errors")
        axes.plot(default, "--", label="ours, with ns-3's frame errors")
        axes.set_title(str(setup), fontsize=9)
    panels[-1].axis("off")
    panels[-1].legend(*panels[0].get_legend_handles_labels(), loc="center", fontsize=8)
    figure.supxlabel("distance (m)", fontsize=10)
    figure.supylabel("packet delivery ratio", fontsize=10)
    return [Check(f"mean difference at 6 Mb/s under {load} load", worst[load], LIMITS[load]) for load in LIMITS]
