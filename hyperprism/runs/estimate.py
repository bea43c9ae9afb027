"""About how long a run takes. The model is timed on this machine, and the rest was measured on `adhoc50`."""

import importlib
import math
from collections.abc import Iterator
from datetime import timedelta

import numpy as np

from hyperprism.config.resolved import Scenario
from hyperprism.runs import resources
from learner import planning
from ns3_scenarios.radio.engine import choose_engine
from ns3_scenarios.schedule.neighbourhood import count_and_places

# Seconds of one core: once, then for each round, and then for the radio of 50 devices that each send 31 kB.
LOADING_NS3, START, FIGURES, WRITING = 3.0, 4.0, 3.0, 0.02
PARKED, STOCK = 0.03, 0.3
# Seconds for each parameter: at the start, in a step and in a merge; and for each device's cycle in a closed loop.
FIRST_STATE, STEP, MERGE, HANDLERS = 6e-8, 6e-9, 4e-8, 2e-3
CALIBRATION_ROUNDS, INTERFERENCE_METRES = 20, 220
HISTORY_BYTES = 1_000_000_000
NETWORK_BYTES = 250_000_000


def of_history(scenario: Scenario, devices: int) -> float:
    """Seconds of one core for the radio alone."""
    traffic = sum(exchange.copies * exchange.bytes for exchange in scenario.plan().exchanges) / 31_416
    calibration = CALIBRATION_ROUNDS if scenario.mobility.target_density else 0
    engine = PARKED if choose_engine(scenario.network.engine, scenario.radio) == "parked" else STOCK
    places = count_and_places(scenario)[1]
    listeners = devices * max(
        0.1, float((np.linalg.norm(places[:50, None] - places, axis=-1) < INTERFERENCE_METRES).mean())
    )
    radio: float = engine * traffic * devices / 50 * (listeners / 50) ** 0.7
    return LOADING_NS3 + (scenario.rounds + calibration) * (radio + WRITING)


def of_run(scenario: Scenario, devices: int, cores: int = 1) -> float:
    """Seconds of learning over reports that are there already. A protocol's run includes its radio."""
    gradient, prediction, threaded = importlib.import_module("learner.timing").seconds(scenario)
    (train, test), size, plan = planning.sample_counts(scenario), sum(planning.model_size(scenario)), scenario.plan()
    steps = planning.cycle_steps(scenario, devices, train) * (1 + 2 * scenario.second_order)
    training = scenario.rounds * steps * (gradient + STEP * size)
    scorings = math.ceil(scenario.rounds / (scenario.evaluation.every or 1))
    each = planning.slice_size(scenario, max(1, devices), size, train, test) or test
    scoring = (1 if plan.served else devices) * prediction * ((scorings - 1) * each + test)
    seconds: float = START + (training + scoring) / (min(cores, max(1, devices // 4)) if threaded else 1)
    seconds += devices * size * (FIRST_STATE + scenario.rounds * MERGE)
    if plan.closed_loop:
        radio = of_history(scenario, devices) if scenario.needs_ns3 else 0
        return seconds + 2 * radio + scenario.rounds * devices * HANDLERS
    return seconds + scenario.rounds * WRITING


def describe(scenario: Scenario) -> Iterator[str]:
    """What `hyperprism run` would take here."""
    devices, cores = resources.count_devices(scenario, read_traces=True), resources.workers(None)
    radio = of_history(scenario, devices) / cores if scenario.needs_ns3 and not scenario.plan().closed_loop else 0
    seconds = of_run(scenario, devices, cores) + radio + FIGURES
    needed = planning.memory_needed(scenario, devices, cores) + NETWORK_BYTES * scenario.needs_ns3
    yield f"time: about {timedelta(seconds=round(seconds))} on {cores} core{'s' * (cores > 1)}"
    yield f"memory: about {needed / 1e9:.1f} GB of {resources.memory() / 1e9:.1f} GB"
