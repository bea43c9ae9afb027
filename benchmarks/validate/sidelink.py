"""LTE-V2X beacons on a highway, against the curves of another group's simulator. Nothing is fitted."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.validate.check import Check
from benchmarks.validate.published_sidelink import HALF_RATE_BLER, METRES, SHARES, Setup
from bridge.contract.report import arrays
from hyperprism.scenario import resolve
from ns3_scenarios.engines.scene import Scene, stage
from ns3_scenarios.engines.simulation import simulate
from ns3_scenarios.fleet import Fleet, assemble
from ns3_scenarios.schedule.timetable import Timetable

# Every vehicle has chosen a resource with a full sensing window by the end of the warm-up. Only the senders in the
# middle third are measured, so that they and their receivers have interferers on both sides.
ROAD, WARM_UP, SECONDS = 3000, 3, 3
# A curve has as many seeds as make this many vehicles, and random selection a third of them.
VEHICLES = 2700
LIMITS = {4: 0.03, 2: 0.05}
# Their 2 subchannels hold 12 resource blocks of data each, whose SNR is the whole power over -101.2 dBm. On one
# subcarrier, the sensing threshold is then a little lower than with 10.
TWO_SUBCHANNELS = {"subchannels": 2, "subchannel_size": 15, "mcs": 8, "bler": HALF_RATE_BLER, "noise_figure": 8.2}
TWO_SUBCHANNELS_SENSING = {"rsrp_threshold": -113.3}
EDGES = np.append(METRES, METRES[-1] + METRES.step) - METRES.step / 2
STYLES = {"delivered": "C0", "collision": "C3", "half-duplex": "C2"}


def evenly_spaced(
    rng: np.random.Generator, device: int, area: list[float], speed: list[float], count: int
) -> list[tuple[float, float, float]]:
    """Each starts within its own share of the road. At random places, the measured third would lack their density."""
    x, lane = (device + rng.random()) * area[0] / count, device % 4
    return [(time, x + time * speed[0] * (-1) ** (lane // 2), (lane + 0.5) * area[1] / 4) for time in (0.0, 100.0)]


def highway(setup: Setup, seed: int, seconds: float, /, **radio: Any) -> tuple[Scene, Fleet]:
    """So many seconds of the scenario `v2x-highway`, changed to one of their set-ups."""
    period, rounds = 1 / setup.hertz, round(seconds * setup.hertz)
    radio |= {"tx_power": setup.dbm, "reservation_period": period}
    if setup.subchannels == 2:
        radio |= TWO_SUBCHANNELS | ({} if "resource_selection" in radio else TWO_SUBCHANNELS_SENSING)
    count = setup.vehicles_per_km * ROAD // 1000
    mobility = {"model": f"{__file__}:evenly_spaced", "arguments": {"count": count}}
    changes = {"seed": seed, "devices": count, "rounds": rounds, "radio": radio, "mobility": mobility}
    scenario = resolve("v2x-highway", [*changes.items(), ("schedule", {"period": period, "lifetime": period})])
    fleet = assemble(scenario, rounds)
    return stage(scenario, Timetable(scenario.schedule, fleet, scenario.plan(), seed), range(1, rounds + 1)), fleet


def measure(setup: Setup, seed: int, seconds: float = SECONDS, /, **radio: Any) -> pd.DataFrame:
    """By the paper's distances, the pairs of a beacon and another vehicle, and how many of them met each fate."""
    scene, fleet = highway(setup, seed, WARM_UP + seconds, **radio)
    sent_at, senders = scene.messages["sent_at"], scene.messages["sender"]
    along = np.array([fleet.trajectories[sender].position([WARM_UP])[0, 0] for sender in range(len(fleet))])
    measured = (sent_at >= WARM_UP) & (sent_at < WARM_UP + seconds) & (np.abs(along[senders] - ROAD / 2) < ROAD / 6)
    # As one long round that reports only those beacons, to every vehicle up to the last distance.
    messages = scene.messages | {"round": measured.astype(int)}
    scene = replace(scene, rounds=range(1, 2), period=WARM_UP + seconds, messages=messages)
    weakest = setup.dbm - (40 * math.log10(EDGES[-1] + 1) + 7.56 - 34.6 * math.log10(1.5) + 2.7 * math.log10(5.9))
    found = arrays(simulate(scene, weakest)["deliveries"].select(["distance", "outcome"]))
    counts = {fate: np.histogram(found["distance"][found["outcome"] == fate], EDGES)[0] for fate in STYLES}
    return pd.DataFrame(counts | {"pairs": np.histogram(found["distance"], EDGES)[0]}, METRES)


def curves(setup: Setup, seeds: range, /, **radio: Any) -> pd.DataFrame:
    total = sum(measure(setup, seed, **radio) for seed in seeds)
    return total[list(STYLES)].div(total["pairs"], axis=0)


def validate(figure: Figure) -> list[Check]:
    figure.set_size_inches(11, 6)
    checks, passed_at_random = [], 0
    panels = figure.subplots(2, 4, sharex=True, sharey=True).ravel()
    for axes, (setup, published) in zip(panels, SHARES.items(), strict=True):
        seeds = VEHICLES * 1000 // (setup.vehicles_per_km * ROAD)
        theirs, ours = pd.DataFrame(published, METRES), curves(setup, range(seeds))
        at_random = curves(setup, range(seeds // 3), resource_selection="random")["delivered"]
        gaps, random_gap = (ours - theirs).abs().mean(skipna=False), (at_random - theirs["delivered"]).abs().mean()
        losses = ", ".join(f"{fate} {ours[fate].mean():.3f} ({theirs[fate].mean():.3f})" for fate in list(STYLES)[1:])
        print(f"{setup}: mean losses (theirs) {losses}; difference with random selection {random_gap:.3f}", flush=True)
        checks.append(Check(f"mean difference at {setup}", gaps["delivered"], LIMITS[setup.subchannels]))
        passed_at_random += not random_gap > LIMITS[setup.subchannels]
        for fate, colour in STYLES.items():
            axes.plot(ours[fate], color=colour, label=f"{fate}, ours")
            axes.plot(theirs[fate], "o", color=colour, markersize=3, label=f"{fate}, Gonzalez-Martin et al.")
        axes.plot(at_random, "--", color="0.4", label="delivered, ours with random selection")
        axes.set_title(str(setup), fontsize=9)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, fontsize=8)
    for axes in panels[4:]:
        axes.set_xlabel("distance (m)")
    figure.supylabel("share of beacons", fontsize=10)
    return [*checks, Check("curves that random selection matches too", passed_at_random)]
