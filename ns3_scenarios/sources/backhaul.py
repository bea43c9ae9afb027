"""The wire between roadside units and the cloud: one link that all share, with a rate, a delay and a finite queue."""

import heapq
import math

import numpy as np
import pyarrow as pa

from bridge.contract.report import SCHEMAS, Tables, outcome_of, table
from bridge.contract.rows import Rows, select
from bridge.contract.steps import Notification
from ns3_scenarios.sources.channel import Channel


class WithBackhaul:
    """Carries the unicasts between two wired devices, and leaves all else to the channel that it wraps."""

    def __init__(self, air: Channel) -> None:
        settings, fleet = air.settings, air.fleet
        self._air, self._link, self._reaction, self._fleet = air, settings.backhaul, settings.schedule.reaction, fleet
        self._wired = np.array([settings.role(name) != "device" for name in fleet.roster.devices["group"].to_pylist()])
        self._measured = settings.network.source.has_frames
        self._due: list[tuple[float, int, int, int, int]] = []
        self._ahead: list[tuple[float, int, bool, Notification]] = []
        self._fates: dict[int, tuple[str, float]] = {}
        self._free_at = 0.0

    def add(self, messages: Rows) -> None:
        wired = self._is_wired(messages)
        columns = (messages[name][wired].tolist() for name in ("sent_at", "message", "sender", "destination", "bytes"))
        for message in zip(*columns, strict=True):
            heapq.heappush(self._due, message)
        if not wired.all():
            self._air.add(select(messages, ~wired))

    def run_until(self, time: float, deliveries: bool, departures: bool) -> tuple[float, list[Notification]]:
        limit = min(time, self._next_event() + self._reaction) if deliveries else time
        now, found = self._air.run_until(limit, deliveries, departures)
        while self._due and self._due[0][0] < now:
            self._transmit(*heapq.heappop(self._due))
        while self._ahead and self._ahead[0][0] < now:
            # The learner keeps a payload until it is told of the departure, so that is told unasked.
            found += [heapq.heappop(self._ahead)[-1]] * deliveries
        return now, sorted(found, key=lambda notification: notification.time)

    def quiet_until(self) -> float:
        return min(self._air.quiet_until(), self._next_event())

    def tables(self, number: int, messages: Rows) -> Tables:
        wired = self._is_wired(messages)
        tables, own = self._air.tables(number, select(messages, ~wired)), select(messages, wired)
        if not wired.any():
            return tables
        letters, arrived = map(np.array, zip(*map(self._fates.pop, own["message"].tolist()), strict=True))
        sent = {"others": 0, "bytes_on_air": 0 if self._measured else None, "acked_at": arrived + self._link.delay}
        fates = {"receiver": own["destination"], "frames": letters, "outcome": outcome_of(letters), "addressed": True}
        fates |= {"arrived_at": arrived, "heard_at": arrived, "hops": np.where(letters == "+", 1, np.nan)}
        for name, more in (("messages", sent), ("deliveries", fates)):
            rows = table(SCHEMAS[name], {**own, **more, "wired": True})
            tables[name] = pa.concat_tables([tables[name], rows]).sort_by("message")
        return tables

    def _is_wired(self, messages: Rows) -> np.typing.NDArray[np.bool_]:
        return np.asarray(
            (messages["destination"] >= 0) & self._wired[messages["destination"]] & self._wired[messages["sender"]]
        )

    def _next_event(self) -> float:
        return min((heap[0][0] for heap in (self._due, self._ahead) if heap), default=math.inf)

    def _transmit(self, sent_at: float, number: int, sender: int, destination: int, size: int) -> None:
        """Messages go in the order in which they were sent, so each one's fate is known at once."""
        link, start = self._link, max(sent_at, self._free_at)
        bytes_a_second, leaves = link.rate * 1e6 / 8, self._exit(sender, sent_at)
        end = start + size / bytes_a_second
        arrival = end + link.delay
        if start > sent_at and (start - sent_at) * bytes_a_second + size > link.buffer:
            letter, told = "q", sent_at
        else:
            self._free_at = max(self._free_at, min(end, leaves))
            letter = "+" if leaves >= end and self._exit(destination, start + link.delay) >= arrival else "o"
            told = arrival + link.delay
        self._fates[number] = letter, arrival if letter == "+" else math.nan
        heapq.heappush(self._ahead, (told, number, True, Notification(told, number, None, None, letter == "+")))
        if letter == "+":
            heapq.heappush(
                self._ahead, (arrival, number, False, Notification(arrival, number, destination, None, False))
            )

    def _exit(self, device: int, time: float) -> float:
        """When the device next goes off. If it is off at this time, that is long past."""
        spans = self._fleet.uptime(device)
        return float(spans[(spans[:, 0] <= time) & (time <= spans[:, 1]), 1].max(initial=-math.inf))
