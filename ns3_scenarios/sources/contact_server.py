"""A round with a server over a contact trace. A transfer goes hop by hop, and is forwarded once it is whole."""

import heapq
import math
from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order

from bridge.contract.plan import DOWN, MESSAGES_PER_ROUND, UP
from bridge.contract.report import Tables, outcome_of
from bridge.contract.rows import Rows, select
from ns3_scenarios.schedule.selection import Selections
from ns3_scenarios.schedule.server_tables import stay, tables
from ns3_scenarios.sources.contact_links import ContactLinks
from ns3_scenarios.trajectory import Trajectory


class ServerRound:
    def __init__(self, number: int, selections: Selections, links: ContactLinks, paths: Sequence[Trajectory]) -> None:
        self._number, self._selections, self._links, self._paths = number, selections, links, paths
        self._server, self._end = selections.server.device, number * selections.period
        count = len(selections.rows["device"])
        self._transfers: list[Rows] = [
            {name: np.full(count, np.nan) for name in ("sent_at", "arrived_at", "heard_at", "hops")}
            | {"fate": np.full(count, "n"), "frames": np.full(count, "", object), "bytes_on_air": np.zeros(count, int)}
            for _ in (DOWN, UP)
        ]
        # The time at which a hop is due, a draw that orders those of one time, the exchange, the row, and the route.
        self._hops: list[tuple[float, float, int, int, list[int]]] = []

    def play(self) -> Tables:
        start = (self._number - 1) * self._selections.period
        for row in range(len(self._selections.rows["device"])):
            self._begin(DOWN, row, start)
        while self._hops:
            self._hop(*heapq.heappop(self._hops))
        down, up = map(self._measured, (DOWN, UP))
        return tables(self._selections, self._paths, down, up, range(self._number, self._number + 1))

    def _measured(self, exchange: int) -> Rows:
        """Where nothing reached the last hop, all frames share the transfer's fate."""
        own, count = self._transfers[exchange], self._links.transport.count(self._selections.sizes[exchange])
        frames = [letters or fate * count for letters, fate in zip(own["frames"], own["fate"].tolist(), strict=True)]
        known = {"frames": np.array(frames, str), "outcome": outcome_of(own["fate"]), "acked_at": own["arrived_at"]}
        return own | known | {"hops": np.where(own["fate"] == "+", own["hops"], np.nan)}

    def _begin(self, exchange: int, row: int, time: float) -> None:
        rows, transfer = self._selections.rows, self._transfers[exchange]
        device = rows["device"].item(row)
        transfer["sent_at"][row] = time
        source, target = (self._server, device) if exchange == DOWN else (device, self._server)
        if route := self._route(source, target, time):
            transfer["hops"][row] = len(route) - 1
            heapq.heappush(self._hops, (time, rows["draw"].item(row), exchange, row, route))

    def _route(self, source: int, target: int, time: float) -> list[int]:
        """The fewest hops over the links of this moment. It is empty if there is no way."""
        senders, receivers = self._links.at(time)
        if self._selections.server.routing == "none":
            direct = (senders == source) & (receivers == target)
            senders, receivers = senders[direct], receivers[direct]
        graph = coo_array((np.ones(len(senders)), (senders, receivers)), shape=(len(self._paths),) * 2).tocsr()
        before, route = breadth_first_order(graph, source)[1], [target]
        while route[0] != source and route[0] >= 0:
            route.insert(0, int(before[route[0]]))
        return route if route[0] == source else []

    def _hop(self, time: float, draw: float, exchange: int, row: int, route: list[int]) -> None:
        transfer = self._transfers[exchange]
        if len(route) == 1:
            transfer["fate"][row], transfer["arrived_at"][row] = "+", time
            if exchange == DOWN:
                self._train(row, time)
            return
        number, size = self._number * MESSAGES_PER_ROUND + 2 * row + exchange, self._selections.sizes[exchange]
        sent = self._links.send(number, route[0], route[1], size, time, self._end)
        (reception,) = sent.receptions
        transfer["bytes_on_air"][row] += sent.bytes_on_air
        if len(route) == 2:
            transfer["frames"][row], transfer["heard_at"][row] = reception.frames, reception.heard_at
        if math.isnan(reception.arrived_at):
            transfer["fate"][row] = reception.fate
        else:
            heapq.heappush(self._hops, (reception.arrived_at, draw, exchange, row, route[1:]))

    def _train(self, row: int, arrived_at: float) -> None:
        own = select(self._selections.rows, np.array([row]))
        ready = arrived_at + own["training"]
        if ready[0] < self._end:
            due = self._selections.upload_time(own, ready)
            if stay(self._paths, own["device"], np.array([arrived_at]), due)[0]:
                self._begin(UP, row, due.item())
