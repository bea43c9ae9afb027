"""Scenes in, tables out, in order: from the cache, or from ns-3 on several processes."""

import functools
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future

from bridge.contract.report import Tables
from bridge.support.pool import Pool
from ns3_scenarios.engines import server
from ns3_scenarios.engines.cache import Cache
from ns3_scenarios.engines.calibration import threshold
from ns3_scenarios.engines.scene import Scene
from ns3_scenarios.engines.simulation import simulate

Played = tuple[Tables, float]


class Workers:
    """ns-3's radio is loaded when the first block is missing from the cache, once, and then the workers are forked.

    With no workers, the scenes are played in this process.
    """

    def __init__(self, count: int, cache: Cache | None) -> None:
        self._count, self._cache = count, cache
        self._pool: Pool[Scene, Played] | None = None

    def play(self, scenes: Iterable[Scene]) -> Iterator[Played]:
        """Each scene's tables, with the wall seconds that simulating it took."""
        ahead: deque[Future[Played]] = deque()
        for scene in scenes:
            ahead.append(self._start(scene))
            while ahead and (ahead[0].done() or len(ahead) > 2 * self._count):
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()

    def close(self) -> None:
        if self._pool:
            self._pool.close()
            self._pool = None

    def _start(self, scene: Scene) -> Future[Played]:
        tables = self._cache.get(scene) if self._cache else None
        if tables or not self._count:
            done: Future[Played] = Future()
            done.set_result((tables, 0.0) if tables else _work(self._cache, scene))
            return done
        if self._pool is None:
            if scene.selections:
                server.bindings(scene.selections.server.routing)
            # Measuring the threshold also has cppyy compile all that a block needs, before the fork shares both.
            threshold(scene.radio, scene.transport.frame_bytes, scene.engine)
            advice = scene.radio.setup and f"Look for the cause in radio.setup, {scene.radio.setup}."
            self._pool = Pool(functools.partial(_work, self._cache), self._count, advice=advice)
        return self._pool.submit(scene)


def _work(cache: Cache | None, scene: Scene) -> Played:
    started = time.perf_counter()
    tables = simulate(scene, threshold(scene.radio, scene.transport.frame_bytes, scene.engine))
    if cache:
        cache.put(scene, tables)
    return tables, time.perf_counter() - started
