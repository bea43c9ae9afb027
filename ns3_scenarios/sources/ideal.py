"""Lossless graphs with no delay: the control that shows what the radio changes."""

import functools
import heapq

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bridge.contract.plan import Plan
from bridge.contract.report import BROADCAST, SCHEMAS, Tables, outcome_of, table
from bridge.contract.rows import Rows, select
from bridge.contract.steps import Notification
from bridge.support import seeds
from ns3_scenarios.fleet import assemble
from ns3_scenarios.schedule import selection
from ns3_scenarios.schedule.server_tables import stay, tables, trained_at
from ns3_scenarios.settings import NetworkSettings
from ns3_scenarios.sources.channel import Channel


class IdealSource(Channel):
    """A message arrives the moment that it is sent."""

    remembers = False

    def __init__(self, settings: NetworkSettings, plan: Plan) -> None:
        super().__init__(settings, plan, assemble(settings, plan.rounds))
        self._graph = functools.lru_cache(2)(self._draw_graph)
        self._due: list[tuple[float, int, int, Rows]] = []

    def linked(self, number: int) -> NDArray[np.bool_]:
        return self._graph(number)

    def add(self, messages: Rows) -> None:
        for row, key in enumerate(zip(messages["sent_at"].tolist(), messages["message"].tolist(), strict=True)):
            heapq.heappush(self._due, (*key, row, messages))

    def run_until(self, time: float, deliveries: bool, departures: bool) -> tuple[float, list[Notification]]:
        found: list[Notification] = []
        while self.quiet_until() < time:
            at, number, row, messages = heapq.heappop(self._due)
            if deliveries:
                sent, heard = self._fates(messages["round"][row].item(), select(messages, np.array([row])))
                receivers = heard["receiver"][heard["outcome"] == "delivered"].tolist()
                found += [Notification(at, number, receiver, None, False) for receiver in receivers]
                found += [Notification(at, number, None, None, bool(np.isfinite(sent["acked_at"][0])))] * departures
            time = min(time, found[0].time + self.settings.schedule.reaction) if found else time
        return time, found

    def quiet_until(self) -> float:
        return self._due[0][0] if self._due else np.inf

    def tables(self, number: int, messages: Rows) -> Tables:
        sent, deliveries = self._fates(number, messages)
        return {
            "messages": table(SCHEMAS["messages"], sent),
            "deliveries": table(SCHEMAS["deliveries"], deliveries | {"addressed": True}),
            "links": self._links(number),
        }

    def _links(self, number: int) -> pa.Table:
        present = self.fleet.present(np.array([number * self.roster.facts.period]))[0]
        sender, receiver = np.nonzero(self._graph(number) & present & present[:, None])
        return table(SCHEMAS["links"], {"round": number, "sender": sender, "receiver": receiver})

    def serve(self, number: int) -> Tables:
        """A transfer takes the fewest hops of the round's graph, whatever the routing protocol."""
        from scipy.sparse.csgraph import shortest_path

        server, paths = self.settings.server, self.fleet.trajectories
        selections = selection.select_devices(server, self.timetable, range(number, number + 1))
        devices = selections.rows["device"]
        hops = shortest_path(self.neighbours(number), unweighted=True, indices=server.device)[devices]
        routed = hops <= (1 if server.routing == "none" else len(paths))

        def carried(sent: NDArray[np.float64]) -> Rows:
            fates = np.select([~paths[server.device].present(sent), ~routed], ["o", "n"], "+")
            arrived, far = (np.where(fates == "+", values, np.nan) for values in (sent, hops))
            times = {"sent_at": sent, "arrived_at": arrived, "heard_at": arrived, "acked_at": arrived}
            return times | {"frames": fates, "outcome": outcome_of(fates), "hops": far}

        down = carried(np.full(len(devices), (number - 1) * selections.period))
        ready = trained_at(selections, paths, down["arrived_at"])
        sent = selections.upload_time(selections.rows, ready)
        up = carried(np.where(stay(paths, devices, ready, sent), sent, np.nan))
        return tables(selections, paths, down, up, range(number, number + 1)) | {"links": self._links(number)}

    def _fates(self, number: int, messages: Rows) -> tuple[Rows, Rows]:
        """The round's messages with their acknowledgements, and their deliveries."""
        graph = self._graph(number)
        listening = self.fleet.present(messages["sent_at"])
        linked, named = graph[messages["sender"]], messages["destination"][:, None]
        row, reached = np.nonzero(np.where(named == BROADCAST, linked & listening, named == np.arange(len(graph))))
        sent = select(messages, row)
        fates = np.select(
            [~(listening[row, reached] & listening[row, sent["sender"]]), ~linked[row, reached]], ["o", "w"], "+"
        )
        arrived = np.where(fates == "+", sent["sent_at"], np.nan)
        arrival = {"arrived_at": arrived, "heard_at": arrived, "outcome": outcome_of(fates), "frames": fates}
        arrival["hops"] = np.where(fates == "+", 1, np.nan)
        acked = np.full(len(named), np.nan)
        acked[row] = np.where(sent["destination"] == BROADCAST, np.nan, arrived)
        return messages | {"acked_at": acked}, {**sent, **arrival, "receiver": reached}

    def _draw_graph(self, number: int) -> NDArray[np.bool_]:
        network, count = self.settings.network, len(self.fleet)
        if network.graph == "ring":
            ahead = np.roll(np.eye(count, dtype=bool), 1, axis=1)
            pairs = ahead | ahead.T
        else:
            chance = 1.0 if network.graph == "complete" else network.density
            pairs = seeds.stream(self.settings.seed, "graph", number).random((count, count)) < chance
        upper = np.triu(pairs, 1)
        return upper | upper.T
