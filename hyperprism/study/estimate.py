"""Roughly how many seconds of one core a job takes. Only its order of magnitude holds on another machine."""

from hyperprism.config.resolved import Scenario
from ns3_scenarios.radio.engine import choose_engine

# The units are those of adhoc50: 50 devices, messages of 31 kB, 512 samples in a cycle and 10,000 in the test set.
LOADING_NS3, START_AND_FIGURES, WRITING = 3.0, 2.5, 0.02
PARKED, STOCK, TRAINING, SCORING = 0.03, 0.4, 0.1, 0.1
CALIBRATION_ROUNDS = 20
HISTORY_BYTES = 1_000_000_000
# Multiplications for one sample, as a multiple of the logistic model's.
WORK = {"mlp": 25, "mlp-100": 12, "lenet5": 50, "cnn": 1500}


def of_history(scenario: Scenario, devices: int) -> float:
    traffic = sum(exchange.copies * exchange.bytes for exchange in scenario.plan().exchanges) / 31_416
    calibration = CALIBRATION_ROUNDS if scenario.mobility.target_density else 0
    engine = PARKED if choose_engine(scenario.network.engine, scenario.radio) == "parked" else STOCK
    radio, rounds = engine * (devices / 50) ** 2 * traffic, scenario.rounds
    return LOADING_NS3 + START_AND_FIGURES + (rounds + calibration) * radio + rounds * WRITING


def of_run(scenario: Scenario, devices: int) -> float:
    learning, evaluation, crowd = scenario.learning, scenario.evaluation, max(1, devices) / 50
    tested = min(evaluation.samples or 10_000, 1_000 if scenario.data.dataset == "mnist-5k" else 10_000)
    each = TRAINING * scenario.steps * learning.batch_size / 512 + SCORING * tested / 10_000 / evaluation.every
    if scenario.plan().served:
        epochs = scenario.federated.local_epochs
        samples = epochs * 1200 / crowd if epochs else learning.local_steps * learning.batch_size
        each = TRAINING * samples / 512 * scenario.server.participation * (1 + 2 * scenario.second_order)
    if scenario.plan().closed_loop:
        # Each device trains on its own, and the run has its own radio.
        return of_history(scenario, devices) + 2 * scenario.rounds * each * crowd * WORK.get(learning.model, 1)
    return START_AND_FIGURES + scenario.rounds * (WRITING + each * crowd * WORK.get(learning.model, 1))
