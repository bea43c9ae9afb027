"""One step and one merge for 50 devices: ours against a plain PyTorch loop and decent-bench, and by power."""

import copy
import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from benchmarks.speed.commands import Row
from hyperprism import scenario
from hyperprism.config.trees import Tree
from learner.data import loading
from learner.data.dataset import Dataset
from learner.registry import MODELS
from learner.rounds.learner import Learner
from learner.rounds.workload import Workload
from ns3_scenarios.sources.ideal import IdealSource

DEVICES, BATCH, STEP = 50, 128, 0.01
SETTINGS = {
    "network.kind": "ideal", "mobility.model": "static", "schedule.mode": "rounds", "data.partition": "iid",
    "learning.algorithm": "dpsgd", "learning.local_steps": 1,
}  # fmt: skip


def steps(folder: Path) -> Iterator[Row]:
    torch.set_num_threads(1)
    data, _ = loading.load(scenario.resolve("adhoc50").data)
    for model, rounds in (("lenet5", 8), ("logistic", 40)):
        mine, loop = _medians(rounds, _ours(model, rounds, data), _loop(model, data))
        yield (
            f"{model} step and merge",
            f"{1000 * mine:.1f} ms; plain loop {1000 * loop:.1f} ms",
            f"{loop / mine:.2f} times as fast",
        )
    if python := _decent_bench_python(folder):
        np.savez(folder / "data.npz", images=data.train_images, labels=data.train_labels)
        script = Path(__file__).with_name("decent.py")
        theirs = float(subprocess.run([python, "-P", script, folder / "data.npz"], stdout=subprocess.PIPE).stdout)
        (mine,) = _medians(40, _ours("logistic", 40, data))
        figures = f"{1000 * mine:.1f} ms; decent-bench {1000 * theirs:.1f} ms"
        yield "logistic step and merge", figures, f"{theirs / mine:.1f} times as fast"
    else:
        yield "decent-bench", "not run: it needs python3.13 on the PATH, or DECENT_BENCH_PYTHON", ""


def powers(folder: Path) -> Iterator[Row]:
    """What HyperPrism's mirror map and hypernetwork add to a round of D-PSGD."""
    torch.set_num_threads(1)
    data, _ = loading.load(scenario.resolve("adhoc50").data)
    choices = (3, 15, "adaptive")
    changes = [{}, *({"learning.algorithm": "hyperprism", "hyperprism.power": power} for power in choices)]
    plain, *others = _medians(100, *(_ours("logistic", 100, data, each) for each in changes))
    for power, seconds in zip(choices, others, strict=True):
        figures = f"{1000 * seconds:.1f} ms; D-PSGD {1000 * plain:.1f} ms"
        yield f"HyperPrism's step and merge, power {power}", figures, f"{seconds / plain:.2f} times as long"


def _medians(rounds: int, *contenders: Callable[[], object]) -> list[float]:
    """They take turns, so that a noisy moment hits them alike."""
    seconds: list[list[float]] = [[] for _ in contenders]
    for _ in range(rounds):
        for own, one_round in zip(seconds, contenders, strict=True):
            started = time.perf_counter()
            one_round()
            own.append(time.perf_counter() - started)
    return [statistics.median(own) for own in seconds]


def _ours(model: str, rounds: int, data: Dataset, changes: Tree | None = None) -> Callable[[], object]:
    wanted = SETTINGS | {"learning.model": model, "rounds": rounds} | (changes or {})
    settings = scenario.resolve("adhoc50", wanted.items())
    source = IdealSource(settings, settings.plan())
    reports = iter(list(source.reports()))
    schedule = settings.schedule
    learner = Learner(
        settings, Workload(settings, data, source.roster), schedule.period, schedule.oldest, settings.transport
    )
    return lambda: learner.advance(next(reports))


def _loop(model: str, data: Dataset) -> Callable[[], object]:
    first = MODELS[model].load()((1, 28, 28), 10).to(memory_format=torch.contiguous_format)
    modules = [copy.deepcopy(first) for _ in range(DEVICES)]
    optimisers = [torch.optim.SGD(module.parameters(), STEP) for module in modules]
    images, labels = torch.tensor(data.train_images) / 255, torch.tensor(data.train_labels).long()

    def one_round() -> None:
        for module, optimiser, own in zip(modules, optimisers, torch.arange(len(labels)).chunk(DEVICES), strict=True):
            batch = own[torch.randint(len(own), (BATCH,))]
            optimiser.zero_grad()
            cross_entropy(module(images[batch]), labels[batch]).backward()
            optimiser.step()
        links = (torch.rand(DEVICES, DEVICES) < 0.5).triu(1)
        degrees = (links | links.T).sum(1)
        mixing = (links | links.T) / (1 + torch.maximum(degrees, degrees[:, None]))
        mixing += torch.diag(1 - mixing.sum(1))
        with torch.no_grad():
            mixed = mixing @ torch.stack([parameters_to_vector(module.parameters()) for module in modules])
        for module, row in zip(modules, mixed, strict=True):
            vector_to_parameters(row, module.parameters())

    return one_round


def _decent_bench_python(folder: Path) -> str | None:
    if given := os.environ.get("DECENT_BENCH_PYTHON"):
        return given
    base, python = shutil.which("python3.13"), str(folder / "decent" / "bin" / "python")
    if base is None or subprocess.run([base, "-m", "venv", folder / "decent"]).returncode:
        return None
    subprocess.run([python, "-m", "pip", "install", "-q", "decent-bench==0.3.0", "torch"], check=True)
    return python
