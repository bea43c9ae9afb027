"""Reports from a contact trace. Only messages cost work, so the seconds between them cost none."""

import heapq
import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bridge.contract.plan import Plan
from bridge.contract.report import SCHEMAS, Tables, outcome_of, table
from bridge.contract.rows import Rows, join, select
from bridge.contract.steps import Notification, Part
from ns3_scenarios.fleet import assemble
from ns3_scenarios.schedule import contact_load, selection
from ns3_scenarios.settings import NetworkSettings
from ns3_scenarios.sources.channel import Channel
from ns3_scenarios.sources.contact_links import ContactLinks, Reception, Transmission
from ns3_scenarios.sources.contact_server import ServerRound
from ns3_scenarios.traces.contacts.intervals import covered
from ns3_scenarios.trajectory import Floats


class ContactSource(Channel):
    """The contacts are known in advance, so a message's fate is known as soon as it is due, and is told in its time."""

    has_positions = False

    def __init__(self, settings: NetworkSettings, plan: Plan) -> None:
        super().__init__(settings, plan, assemble(settings, plan.rounds))
        trace = settings.network.trace()
        self.roster = self.roster.with_facts(notices=self.roster.facts.notices + contact_load.warnings(settings, plan))
        # A server's transfers end with their round.
        self.remembers = not plan.served
        self._links = ContactLinks(trace, settings.network.rate, settings.transport, settings.seed)
        self._changes = self._changes_of(trace.contacts(both_ways=True))
        self._due: list[tuple[float, int, int, int, int]] = []
        self._ahead: list[tuple[float, int, Notification | Part]] = []
        self._sent: dict[int, Transmission] = {}
        self._parts: list[Part] = []
        self._now, self._serial = 0.0, itertools.count()
        self._busy, self._occupied = np.zeros(len(self.fleet)), list[tuple[int, float, float]]()

    def linked(self, number: int) -> NDArray[np.bool_]:
        linked = np.zeros((len(self.fleet),) * 2, bool)
        linked[self._links.at((number - 1) * self.roster.facts.period)] = True
        return linked

    def add(self, messages: Rows) -> None:
        columns = (messages[name].tolist() for name in ("sent_at", "message", "sender", "destination", "bytes"))
        for message in zip(*columns, strict=True):
            heapq.heappush(self._due, message)

    def run_until(self, time: float, deliveries: bool, departures: bool) -> tuple[float, list[Notification]]:
        found: list[Notification] = []
        self._parts = []
        while min(due := _first(self._due), ahead := _first(self._ahead)) < time:
            if due <= ahead:
                self._transmit(*heapq.heappop(self._due))
                continue
            event = heapq.heappop(self._ahead)[-1]
            if isinstance(event, Part):
                self._parts += [event] * self.tells_parts
            elif departures if event.receiver is None else deliveries:
                found.append(event)
            if found or self._parts:
                time = min(time, ahead + self.settings.schedule.reaction)
        self._now = time
        return time, found

    def parts(self) -> list[Part]:
        return self._parts

    def quiet_until(self) -> float:
        # A message's departure stays among the events for as long as it is under way.
        return self._now if self._ahead else _first(self._due)

    def busy_times(self) -> Floats:
        if self._occupied:
            devices, starts, ends = np.array(self._occupied).T
            devices, starts, ends = covered(devices.astype(int), starts, np.maximum(starts, ends))
            past = ends.clip(max=self._now) - starts.clip(max=self._now)
            self._busy = self._busy + np.bincount(devices, past, len(self.fleet))
            rest = zip(devices.tolist(), starts.clip(self._now).tolist(), ends.tolist(), strict=True)
            self._occupied = [each for each in rest if each[2] > self._now]
        return self._busy

    def tables(self, number: int, messages: Rows) -> Tables:
        sent = [self._sent.pop(message) for message in messages["message"].tolist()]
        measured = {
            name: np.array([getattr(each, name) for each in sent]) for name in ("acked_at", "bytes_on_air", "rate")
        }
        receptions = [reception for each in sent for reception in each.receptions]
        heard = {name: np.array([each[place] for each in receptions]) for place, name in enumerate(Reception._fields)}
        rows = select(messages, np.repeat(np.arange(len(sent)), [len(each.receptions) for each in sent]))
        heard |= {"outcome": outcome_of(heard["fate"].astype(str)), "hops": np.where(heard["fate"] == "+", 1, np.nan)}
        return self._topology(number) | {
            "messages": table(SCHEMAS["messages"], messages | measured),
            "deliveries": table(SCHEMAS["deliveries"], rows | heard),
        }

    def serve(self, number: int) -> Tables:
        selections = selection.select_devices(self.settings.server, self.timetable, range(number, number + 1))
        return ServerRound(number, selections, self._links, self.fleet.trajectories).play() | self._topology(number)

    def _transmit(self, sent_at: float, number: int, sender: int, destination: int, size: int) -> None:
        sent = self._links.send(number, sender, destination, size, sent_at, sent_at + self.timetable.lifetime)
        self._sent[number] = sent
        if not self.plan.closed_loop:
            return
        self._occupied += [(sender, sent.start, sent.end), *sent.heard]
        events: list[Notification | Part] = [
            Notification(each.arrived_at, number, each.receiver, None, False)
            if each.fate == "+"
            else Part(sent.end, number, each.receiver, None, each.frames)
            for each in sent.receptions
            if "+" in each.frames
        ]
        for event in (*events, Notification(sent.end, number, None, None, not math.isnan(sent.acked_at))):
            heapq.heappush(self._ahead, (event.time, next(self._serial), event))

    def _topology(self, number: int) -> Tables:
        """A change at the very end of a round belongs to the next, so the round's links are those just before."""
        start, end = (number - 1) * self.roster.facts.period, number * self.roster.facts.period
        sender, receiver = self._links.at(end, just_before=True)
        links = select({"sender": sender, "receiver": receiver}, np.lexsort([receiver, sender]))
        changes = select(self._changes, np.arange(*self._changes["time"].searchsorted([start, end])))
        return {
            "links": table(SCHEMAS["links"], links | {"round": number}),
            "link_changes": table(SCHEMAS["link_changes"], changes | {"round": number}),
        }

    @staticmethod
    def _changes_of(contacts: Rows) -> Rows:
        """A contact that is under way at time 0 was not seen to begin."""
        pairs, count = {name: contacts[name] for name in ("device", "other")}, len(contacts["start"])
        changes = join(
            [
                pairs | {"time": contacts["start"], "linked": np.ones(count, bool), "moved": contacts["start"] > 0},
                pairs | {"time": contacts["end"], "linked": np.zeros(count, bool), "moved": np.ones(count, bool)},
            ]
        )
        return select(changes, np.argsort(changes["time"], kind="stable"))


def _first(heap: Sequence[tuple[float, *tuple[object, ...]]]) -> float:
    return heap[0][0] if heap else math.inf
