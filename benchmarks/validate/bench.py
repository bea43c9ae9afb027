"""Small scenes built by hand, and played by the same code as a run's blocks."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bridge.contract.plan import MESSAGES_PER_ROUND, Exchange, Plan
from bridge.contract.report import BROADCAST
from bridge.contract.transport import Transport
from ns3_scenarios.engines.calibration import threshold
from ns3_scenarios.engines.scene import Scene, Station, stage
from ns3_scenarios.engines.simulation import simulate
from ns3_scenarios.fleet import assemble
from ns3_scenarios.radio.settings import Radio
from ns3_scenarios.radio.standards import STANDARDS
from ns3_scenarios.schedule.timetable import Timetable
from ns3_scenarios.settings import NetworkSettings
from ns3_scenarios.trajectory import Trajectory

# The logistic model on MNIST, with its header.
MODEL_BYTES = 31_416


def scene(
    devices: Iterable[float | Station],
    sends: Sequence[tuple[int, float]] = ((0, 0.0),),
    radio: Radio | None = None,
    **changes: Any,
) -> Scene:
    """One round. A number is a device fixed at that many metres along a line, and a send is (sender, time)."""
    radio = radio or Radio()
    stations = [each if isinstance(each, Station) else Station.fixed([each, 0.0], radio.tx_power) for each in devices]
    senders, times = np.array(sorted(sends, key=lambda send: send[1]), dtype=float).reshape(-1, 2).T
    numbers = {"message": MESSAGES_PER_ROUND + np.arange(len(times)), "round": np.ones(len(times), int)}
    messages = numbers | {
        "sender": senders.astype(int),
        "sent_at": times,
        "destination": np.full(len(times), BROADCAST),
    }
    period = float(times.max(initial=0.0)) + 1
    return replace(Scene(0, range(1, 2), period, 0.5, radio, Transport(), MODEL_BYTES, stations, messages), **changes)


def crowd(radio: Radio, count: int = 16, seed: int = 0) -> Scene:
    """Devices that walk straight in a 120 m square and all send within 0.15 s, so that many frames are lost."""
    draw = np.random.default_rng(seed)
    starts, velocities = draw.uniform(0, 120, (count, 2)), draw.uniform(-4, 4, (count, 2))
    paths = [Trajectory.through("", [0, 10], [at, at + 10 * v]) for at, v in zip(starts, velocities, strict=True)]
    sends = list(enumerate(draw.uniform(0, 0.15, count)))
    return scene([Station.of(path, radio.tx_power) for path in paths], sends, radio, seed=seed, period=0.5)


def play(played: Scene, *, everyone: bool = False) -> dict[str, pd.DataFrame]:
    """With `everyone`, each message is addressed to all devices, in range or not."""
    edge = -np.inf if everyone else threshold(played.radio, played.transport.frame_bytes)
    return {name: table.to_pandas() for name, table in simulate(played, edge).items()}


def frames_received(deliveries: pd.DataFrame) -> pd.Series:
    return deliveries["frames"].str.count(r"\+")


def staged(settings: dict[str, Any], rounds: range, message_bytes: int = MODEL_BYTES) -> Scene:
    """A block as a run with these settings would stage it."""
    network = NetworkSettings.model_validate(settings)
    plan = Plan(rounds=rounds.stop, exchanges=[Exchange(bytes=message_bytes)])
    return stage(network, Timetable(network.schedule, assemble(network, plan.rounds), plan, network.seed), rounds)


def every_radio() -> list[Radio]:
    """Each standard in each of its bands and widths, at each of its rates."""
    return [
        Radio(standard=name, band=band, width=width, rate=rate)
        for name, standard in STANDARDS.items()
        for band in standard.bands
        for width in standard.subcarriers
        if width <= 40 or band != 2.4
        for rate in standard.rates(width)
    ]
