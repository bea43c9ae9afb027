"""cifar50 on 2 cores, against a plain PyTorch loop on 2 threads."""

import copy
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from torch.nn.functional import cross_entropy

from benchmarks.speed.commands import Row, Timed, ours
from hyperprism import scenario
from hyperprism.runs.training import Training
from learner.data.dataset import Dataset
from learner.registry import MODELS
from learner.threads import Threads
from ns3_scenarios.sources.ideal import IdealSource

TURNS = 6


class PlainLoop:
    """A module and an optimiser for each device, as one would write it. It neither mixes nor scores."""

    def __init__(self, data: Dataset) -> None:
        first = MODELS["small-cnn"].load()((3, 32, 32), 10).to(memory_format=torch.contiguous_format)
        self._modules = [copy.deepcopy(first) for _ in range(50)]
        self._optimisers = [torch.optim.SGD(module.parameters(), 0.01, 0.9) for module in self._modules]
        self._images, self._labels = torch.from_numpy(data.train_images), torch.from_numpy(data.train_labels)
        self.steps, self.seconds, self.in_gradients = 0, 0.0, 0.0

    def one_round(self) -> None:
        torch.set_num_threads(2)
        began = time.perf_counter()
        for module, optimiser in zip(self._modules, self._optimisers, strict=True):
            for _ in range(8):
                batch = torch.randint(len(self._labels), (32,))
                images, labels = self._images[batch], self._labels[batch]
                optimiser.zero_grad()
                started = time.perf_counter()
                cross_entropy(module(images), labels).backward()
                self.in_gradients += time.perf_counter() - started
                optimiser.step()
                self.steps += 1
        self.seconds += time.perf_counter() - began
        torch.set_num_threads(1)


def training(folder: Path) -> Iterator[Row]:
    """They take turns, so that a noisy moment hits them alike. Our rounds include the mirror map and the merges."""
    settings = scenario.resolve("cifar50", {"network.kind": "ideal", "rounds": TURNS + 1}.items())
    source = IdealSource(settings, settings.plan())
    with Threads(2) as threads:
        (mine := Training(settings, threads)).set_up(source.roster, lambda: None)
        loop, (first, *reports) = PlainLoop(mine.dataset), source.reports()
        loop.one_round()
        mine.advance(first)
        loop.steps, loop.seconds, mine.seconds["training"], steps = 0, 0.0, 0.0, 0
        for report in reports:
            mine.advance(report)
            loop.one_round()
            events = report["events"]
            steps += 8 * len(
                [each for each in events["device"][events["kind"] == "prepare"] if each not in mine.untrained]
            )
    own, theirs = 1000 * mine.seconds["training"] / steps, 1000 * loop.seconds / loop.steps
    yield (
        "a step of cifar50's training",
        f"{own:.2f} ms; plain loop {theirs:.2f} ms",
        f"{theirs / own:.2f} times as fast",
    )


def cifar50(folder: Path) -> Iterator[Row]:
    """The loop is timed before and after the job."""
    loop = PlainLoop(Training(scenario.resolve("cifar50")).dataset)
    for turn in range(TURNS):
        if turn == TURNS // 2:
            job = ours(folder, "run", name="cifar50")
        loop.one_round()
    print(job.run.summary["final_accuracy"], job.run.summary["wall_seconds"], file=sys.stderr)
    theirs = _steps(job) * loop.in_gradients / loop.steps
    figures = f"{job.seconds:.0f} s and {job.megabytes:.0f} MB; the loop's gradients alone {theirs:.0f} s"
    yield "the whole cifar50 job", figures, f"{job.seconds / theirs:.2f} of the time"


def deep_protocol(folder: Path) -> Iterator[Row]:
    """Whole commands with an empty cache, and with next to no scoring."""
    algorithm, protocol = (
        ours(folder, "run", f"learning.algorithm={name}", "rounds=15", "evaluation.samples=8", name="cifar50").seconds
        for name in ("dpsgd", f"{Path(__file__).with_name('protocols.py')}:Timetabled")
    )
    figures = f"{protocol:.1f} s; dpsgd {algorithm:.1f} s"
    yield "15 rounds of cifar50 with D-PSGD as a protocol", figures, f"{protocol / algorithm:.2f} times as long"


def _steps(job: Timed) -> int:
    trainings = job.run.events.query("kind == 'prepare'")["device"]
    return 8 * int((job.run.devices["samples"].to_numpy()[trainings] > 0).sum())
