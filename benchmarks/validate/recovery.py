"""Whether `hyperprism fit` finds a known channel again, and how often its intervals hold it."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.validate.bench import play, scene
from benchmarks.validate.check import Check
from ns3_scenarios.engines.scene import Station
from ns3_scenarios.radio.measured.channel import Channel, fit_channel
from ns3_scenarios.radio.measured.log import LogOptions, read_log
from ns3_scenarios.radio.settings import Radio
from ns3_scenarios.trajectory import Trajectory

CHANNEL = {"reference_loss": 45.0, "exponent": 2.8, "shadowing": 6.0, "shadowing_distance": 15.0}
TRUTH = CHANNEL | {"sensitivity": -89.0, "fading_sigma": 3.0}
TX_POWER, LOGS = 20.0, 100


def powers(seed: int, rows: int = 600) -> pd.DataFrame:
    """Independent links of 5 to 300 m, all of which are heard."""
    draw = np.random.default_rng(seed)
    metres = draw.uniform(5, 300, rows)
    mean = TX_POWER - TRUTH["reference_loss"] - 10 * TRUTH["exponent"] * np.log10(metres)
    return pd.DataFrame({"distance": metres, "rssi": draw.normal(mean, TRUTH["shadowing"])})


def censored(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(rssi=table["rssi"].where(table["rssi"] >= TRUTH["sensitivity"]))


def with_outages(seed: int) -> pd.DataFrame:
    table = censored(powers(seed))
    return table.assign(rssi=table["rssi"].where(np.random.default_rng([seed, 1]).random(len(table)) > 0.2))


def counted(seed: int, frames: int = 20) -> pd.DataFrame:
    """Each frame fades on its own, and a reading is the mean over those that arrive."""
    table = powers(seed)
    fades = np.random.default_rng([seed, 1]).normal(0, TRUTH["fading_sigma"], (len(table), frames))
    each = pd.DataFrame(fades).add(table["rssi"], axis=0)
    arrived = each.where(each >= TRUTH["sensitivity"])
    return table.assign(rssi=arrived.mean(axis=1), sent=frames, received=arrived.count(axis=1))


def driven(seed: int, seconds: int = 2000) -> pd.DataFrame:
    """From ns-3: a receiver drives to and fro at 3 m/s, and logs its position and the power each second."""
    turns = np.arange(seconds // 100 + 2)
    path = Trajectory.through("", 100 * turns, np.column_stack([5 + 300 * (turns % 2), 0 * turns]))
    radio, rounds = Radio(tx_power=TX_POWER, **CHANNEL), range(1, seconds + 1)
    played = scene([0, Station.of(path, TX_POWER)], (), radio, seed=seed, rounds=rounds, period=1.0)
    links = play(played, everyone=True)["links"].query("sender == 0")
    x, y, _ = path.position(links["round"].to_numpy(float)).T
    return censored(
        pd.DataFrame({"time": links["round"], "tx_x": 0, "tx_y": 0, "x": x, "y": y, "rssi": links["rx_power"]})
    )


KINDS: dict[str, Callable[[int], pd.DataFrame]] = {
    "silent below the floor": lambda seed: censored(powers(seed)),
    "silent rows left out": lambda seed: censored(powers(seed)).dropna(),
    "a fifth more lost to outages": with_outages,
    "20 frames a row": counted,
    "a drive in ns-3": driven,
}


def fitted(table: pd.DataFrame) -> Channel:
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(file := Path(folder, "log.csv"), index=False)
        return fit_channel(read_log(file, LogOptions(), TX_POWER)[0], None)


def least_squares_exponent(table: pd.DataFrame) -> float:
    heard = table.dropna()
    return float(-np.polyfit(10 * np.log10(heard["distance" if "distance" in heard else "x"]), heard["rssi"], 1)[0])


def validate() -> list[Check]:
    checks = []
    for kind, make in KINDS.items():
        tables = [make(seed) for seed in range(LOGS)]
        rows = [(name, *each) for table in tables for name, each in fitted(table).estimates.items()]
        found = pd.DataFrame(rows, columns=["name", "value", "low", "high"])
        found["holds"] = found["name"].map(TRUTH).between(found["low"], found["high"])
        summary = found.groupby("name", sort=False).agg(
            logs=("value", "size"), mean=("value", "mean"), holds=("holds", "sum")
        )
        silent, plain = np.mean([(each["rssi"].isna().mean(), least_squares_exponent(each)) for each in tables], axis=0)
        print(f"{kind}: {silent:.0%} silent, least squares gives an exponent of {plain:.2f}\n{summary.round(2)}")
        checks.append(Check(f"{kind}: intervals that miss, of {LOGS}", LOGS - summary["holds"].min(), 15))
    return checks
