"""Scenes in, tables out, in order: from the cache, or from ns-3 on several processes."""

import multiprocessing
import os
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from bridge.errors import RunError
from bridge.processes import die_with
from bridge.transport import Transport
from ns3_scenarios.cache import Cache
from ns3_scenarios.radio import routed
from ns3_scenarios.radio.scene import Scene
from ns3_scenarios.radio.settings import Radio
from ns3_scenarios.radio.simulation import Tables, simulate
from ns3_scenarios.radio.threshold import threshold

Played = tuple[Tables, float]


class Workers:
    """ns-3's radio is loaded when the first block is missing from the cache, once, and then the workers are forked."""

    def __init__(self, radio: Radio, transport: Transport, count: int, cache: Cache | None) -> None:
        self._radio, self._transport, self._count, self._cache = radio, transport, count, cache
        self._pool: ProcessPoolExecutor | None = None
        self._threshold = 0.0

    def play(self, scenes: Iterable[Scene]) -> Iterator[Played]:
        """Each scene's tables, with the wall seconds that simulating it took."""
        ahead: deque[Future[Played]] = deque()
        try:
            for scene in scenes:
                ahead.append(self._start(scene))
                while ahead and (ahead[0].done() or len(ahead) > 2 * self._count):
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()
        except BrokenProcessPool as error:
            raise RunError("A radio worker died. If it was killed for lack of memory, use fewer --workers.") from error

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
            self._pool = None

    def _start(self, scene: Scene) -> Future[Played]:
        if self._cache and (tables := self._cache.get(scene)):
            done: Future[Played] = Future()
            done.set_result((tables, 0.0))
            return done
        if self._pool is None:
            if scene.calls:
                routed.bindings(scene.calls.server.routing)
            # Measuring the threshold also has cppyy compile all that a block needs, before the fork shares it.
            self._threshold = threshold(self._radio, self._transport.frame_bytes)
            self._pool = ProcessPoolExecutor(self._count, multiprocessing.get_context("fork"), die_with, (os.getpid(),))
        return self._pool.submit(_work, scene, self._threshold, self._cache)


def _work(scene: Scene, in_range_from: float, cache: Cache | None) -> Played:
    started = time.perf_counter()
    tables = simulate(scene, in_range_from)
    if cache:
        cache.put(scene, tables)
    return tables, time.perf_counter() - started
