"""An environment's steps and resets, and what 500 episodes leave behind."""

import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import psutil

import hyperprism
from benchmarks.speed.commands import Row

EPISODES, WARM = 500, 50


def episodes(folder: Path) -> Iterator[Row]:
    resets, steps, held = [], [], []
    with hyperprism.env("agent10", {"rounds": 10}) as env:
        env.action_space.seed(0)
        for seed in range(EPISODES):
            started, ended = time.perf_counter(), False
            env.reset(seed=seed)
            resets.append(time.perf_counter() - started)
            while not ended:
                action, started = env.action_space.sample(), time.perf_counter()
                *_, ended, info = env.step(action)
                steps.append(time.perf_counter() - started)
            if seed + 1 in (WARM, EPISODES):
                family = [psutil.Process(), *psutil.Process().children(True)]
                held.append((sum(each.memory_info().rss for each in family) / 1e6, len(family)))
    step, reset, period = median(steps), median(resets[1:]), info["time"] / info["round"]
    yield "a step of `agent10`", f"{1000 * step:.1f} ms", f"{period / step:.0f} times as fast as real time"
    yield "a reset after the first", f"{1000 * reset:.0f} ms; the first {resets[0]:.1f} s", f"{reset / step:.1f} steps"
    figures = "; ".join(f"{megabytes:.0f} MB in {count} processes" for megabytes, count in reversed(held))
    left = len(psutil.Process().children(True))
    yield f"{EPISODES} episodes against {WARM}", f"{figures}; {left} left", f"{held[1][0] / held[0][0]:.2f} the memory"
