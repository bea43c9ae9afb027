"""The load that the warning works out, against what is then delivered."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.validate.bench import MODEL_BYTES, play, staged
from benchmarks.validate.check import Check
from bridge.contract.plan import Exchange
from ns3_scenarios.schedule.offered_load import BUSY, offered_load
from ns3_scenarios.settings import NetworkSettings

NETWORKS: dict[str, dict[str, Any]] = {
    "15 in 30 m": {"devices": 15, "mobility": {"area": [30, 30]}},
    "30 in 120 m": {"devices": 30},
    "30 in 120 m, in lock step": {"devices": 30, "schedule": {"mode": "rounds"}},
    "50 in 210 m": {"devices": 50, "mobility": {"area": [210, 210]}},
}
ROUNDS = 20


def delivered(network: dict[str, Any], period: float, rounds: int) -> dict[str, Any]:
    """`show`'s load, the period that it suggests if it warns, and the delivery ratio."""
    network = network | {"schedule": network.get("schedule", {}) | {"period": period, "train_time": 0.1}}
    settings = NetworkSettings.model_validate(network)
    estimate = offered_load(settings, [Exchange(bytes=MODEL_BYTES)])
    outcomes = play(staged(network, range(3, 3 + rounds)))["deliveries"].query("addressed")["outcome"]
    suggested = estimate.period(settings.schedule) if estimate.warnings(settings) else None
    return {"period": period, "load": estimate.load, "suggested": suggested, "ratio": (outcomes == "delivered").mean()}


def validate(figure: Figure) -> list[Check]:
    axes = figure.subplots()
    helped, advised = [], []
    for name, network in NETWORKS.items():
        rows = [delivered(network, period, ROUNDS) for period in (0.3, 0.5, 0.8, 1.3, 5.0)]
        rows.append(delivered(network, rows[0]["suggested"], ROUNDS))
        results = pd.DataFrame(rows).sort_values("load")
        (line,) = axes.semilogx(results["load"], results["ratio"], "o-", markersize=4, label=name)
        axes.plot(rows[-1]["load"], rows[-1]["ratio"], "*", color=line.get_color(), markersize=14)
        helped.append(rows[-1]["ratio"] > results.dropna()["ratio"].max())
        advised.append(rows[-1]["ratio"])
        print(name, results.round(2).to_string(index=False), sep="\n")
    axes.axvline(BUSY, color="0.3", linestyle=":", label="warning from here")
    axes.set(title="Stars are the suggested periods", xlabel="load by show", ylabel="delivery ratio", ylim=(0, 1))
    axes.set_xticks([0.03, 0.1, 0.25, 0.5, 1], ["3%", "10%", "25%", "50%", "100%"])
    axes.legend(loc="lower left")
    return [
        Check("networks in which a period that is warned of beats the one suggested", helped.count(False)),
        Check("messages lost at the suggested period", 100 * (1 - min(advised)), 30, "%"),
    ]
