"""To whom each device sends: by the exchange's pattern, or by a user's policy."""

import functools
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bridge.contract.plan import MAX_PEERS, Exchange
from bridge.contract.report import BROADCAST
from bridge.contract.rows import Rows
from bridge.support import plugins, seeds
from bridge.support.errors import InputError
from ns3_scenarios.fleet import Fleet
from ns3_scenarios.settings import Schedule

Neighbours = Callable[[int], NDArray[np.bool_]]
"""From a round to the pairs that are in range of each other as it starts, by device and device."""


@dataclass(frozen=True)
class View:
    """What a sending policy knows as a device is about to send."""

    time: float
    round: int
    device: int
    _position: tuple[float, float, float] | None
    neighbours: list[int]
    rng: np.random.Generator

    @property
    def position(self) -> tuple[float, float, float]:
        if self._position is None:
            raise ValueError('view.position is unknown, because network.kind = "contacts" has no positions.')
        return self._position


@dataclass(frozen=True)
class Partners:
    exchange: Exchange
    schedule: Schedule
    fleet: Fleet
    seed: int
    neighbours: Neighbours

    def address(self, sends: Rows) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """For each message, its row in `sends` and its destination."""
        count = len(sends["sender"]) if self.exchange.copies else 0
        if not (self.exchange.unicast or self.schedule.policy) or not count:
            return np.arange(count), np.full(count, BROADCAST)
        choose = {"pairs": self._pairs, "peers": self._peers, "broadcast": self._by_policy}[self.exchange.pattern]
        found: list[tuple[int, int]] = []
        for number, exchange in np.unique(np.column_stack([sends["round"], sends["exchange"]]), axis=0).tolist():
            rows = np.flatnonzero((sends["round"] == number) & (sends["exchange"] == exchange))
            rng = seeds.stream(self.seed, "partners", number, exchange)
            found += choose(sends, rows, self.neighbours(number), rng)
        rows, destinations = np.array(found, dtype=np.intp).reshape(-1, 2).T
        return rows, destinations

    def _pairs(
        self, sends: Rows, rows: NDArray[np.intp], linked: NDArray[np.bool_], rng: np.random.Generator
    ) -> Iterator[tuple[int, int]]:
        """A maximal matching: the links in random order, each taken if both its ends are still free."""
        links = np.argwhere(np.triu(linked[np.ix_(*[sends["sender"][rows]] * 2)]))
        free = set(range(len(rows)))
        for one, other in rng.permutation(links).tolist():
            if one in free and other in free:
                free -= {one, other}
                yield rows[one], sends["sender"][rows[other]]
                yield rows[other], sends["sender"][rows[one]]

    def _peers(
        self, sends: Rows, rows: NDArray[np.intp], linked: NDArray[np.bool_], rng: np.random.Generator
    ) -> Iterator[tuple[int, int]]:
        for row in rows:
            for peer in rng.permutation(np.flatnonzero(linked[sends["sender"][row]]))[: self.exchange.peers]:
                yield row, peer

    def _by_policy(
        self, sends: Rows, rows: NDArray[np.intp], linked: NDArray[np.bool_], _: np.random.Generator
    ) -> Iterator[tuple[int, int]]:
        reference, placed = self.schedule.policy or "", not self.fleet.roster.devices["x"].null_count
        for row in rows:
            time, number, device, cycle, exchange = (
                sends[name][row].item() for name in ("sent_at", "round", "sender", "cycle", "exchange")
            )
            position = tuple(self.fleet.trajectories[device].position(time).tolist()) if placed else None
            rng = seeds.stream(self.seed, "policy", device, cycle, exchange)
            view = View(time, number, device, position, np.flatnonzero(linked[device]).tolist(), rng)
            with plugins.blaming(reference):
                answer = self._policy(view, **self.schedule.arguments)
            yield from ((row, destination) for destination in self._destinations(answer, view))

    @functools.cached_property
    def _policy(self) -> Any:
        return plugins.load(self.schedule.policy or "")

    def _destinations(self, answer: Any, view: View) -> list[int]:
        if isinstance(answer, bool | np.bool_):
            return [BROADCAST] if answer else []
        try:
            chosen = list(dict.fromkeys(map(operator.index, answer)))
            if len(chosen) <= MAX_PEERS and all(0 <= each < len(self.fleet) and each != view.device for each in chosen):
                return chosen
        except TypeError:
            pass
        raise InputError(
            f"{self.schedule.policy} returned {str(answer)[:60]} for device {view.device} in round {view.round}. A "
            f"policy returns True to broadcast, False to stay silent, or a list of at most {MAX_PEERS} other devices."
        )
