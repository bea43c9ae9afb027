"""900 vehicles on 3 km that beacon at 10 Hz over LTE-V2X, in the CPU time of one core."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.speed.commands import Row
from benchmarks.validate.published_sidelink import Setup
from benchmarks.validate.sidelink import highway
from ns3_scenarios.engines import gossip, simulation
from ns3_scenarios.engines.calibration import threshold
from ns3_scenarios.engines.scene import Scene

DENSEST, SECONDS, SECONDS_WITH_TABLES, REPEATS = Setup(300, 10, 20, 4), 10, 1, 3


def radio_alone(scene: Scene) -> float:
    """Each beacon is scheduled, and is sensed and decoded at every vehicle, but none is reported."""
    unreported = scene.messages | {"round": 0 * scene.messages["round"]}
    scene = replace(scene, rounds=range(1, 2), period=len(scene.rounds) * scene.period, messages=unreported)
    started = time.process_time()
    gossip.play(simulation.build(scene, threshold(scene.radio, scene.transport.frame_bytes))[0], scene)
    return time.process_time() - started


def with_tables(scene: Scene) -> tuple[float, int]:
    """The seconds, and the rows of all tables."""
    started = time.process_time()
    tables = simulation.simulate(scene, threshold(scene.radio, scene.transport.frame_bytes))
    return time.process_time() - started, sum(table.num_rows for table in tables.values())


def sidelink(folder: Path) -> Iterator[Row]:
    # This loads ns-3, which is not timed.
    with_tables(highway(DENSEST._replace(vehicles_per_km=1), 0, 1)[0])
    scene = highway(DENSEST, 0, SECONDS)[0]
    seconds = sorted(radio_alone(scene) for _ in range(REPEATS))[REPEATS // 2]
    speed = f"{SECONDS / seconds:.1f} times as fast as real time"
    yield "900 vehicles beacon over LTE-V2X, the radio alone", f"{seconds:.2f} s for {SECONDS} s", speed

    seconds, rows = with_tables(highway(DENSEST, 0, SECONDS_WITH_TABLES)[0])
    measured = f"{seconds:.2f} s for {SECONDS_WITH_TABLES} s and {rows / 1e6:.1f} million rows"
    yield "the same with all tables", measured, f"{SECONDS_WITH_TABLES / seconds:.2f} times as fast as real time"
