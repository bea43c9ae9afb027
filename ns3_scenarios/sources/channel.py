"""The one interface for links: add messages, and run until a time. An open loop adds them all first."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bridge.contract.plan import Plan
from bridge.contract.report import SCHEMAS, Report, Tables, empty, presence_from, table
from bridge.contract.rows import Rows, select
from bridge.contract.steps import Notification, Part, Retuning
from bridge.support.errors import InputError
from ns3_scenarios.fleet import Fleet
from ns3_scenarios.schedule import selection
from ns3_scenarios.schedule.timetable import Timetable
from ns3_scenarios.settings import NetworkSettings
from ns3_scenarios.trajectory import Floats

# Positions and the timetable are worked out for this many rounds at a time, which changes no result.
ROUNDS_AT_ONCE = 10


class Channel(ABC):
    """A kind of link. The abstract methods are all that gossip and a `ClosedLoop` need."""

    has_positions = True
    """Otherwise the fleet's paths tell only when each device is present."""
    remembers = True
    """Whether a message's fate depends on earlier rounds, so that a resumed run must play them again."""
    tells_parts = False
    """Whether `run_until` also pauses for the messages that arrive in part."""

    def __init__(self, settings: NetworkSettings, plan: Plan, fleet: Fleet) -> None:
        self.settings, self.plan, self.fleet = settings, plan, fleet
        self.timetable = Timetable(settings.schedule, fleet, plan, settings.seed, self.neighbours)
        notices = selection.notices(settings.server, fleet) if plan.served else []
        self.roster = fleet.roster.with_facts(notices=fleet.roster.facts.notices + notices)

    @abstractmethod
    def linked(self, number: int) -> NDArray[np.bool_]:
        """By sender and receiver, who could reach whom as this round begins, if both were present."""

    @abstractmethod
    def add(self, messages: Rows) -> None:
        """They have at least `message`, `round`, `sender`, `destination`, `bytes` and `sent_at`, and none is past.

        Those of a closed loop also have `tx_power` and `rate`, which are NaN where they are the scenario's.
        """

    @abstractmethod
    def run_until(self, time: float, deliveries: bool, departures: bool) -> tuple[float, list[Notification]]:
        """Pause just before `time`, or one reaction after the first notification of the kinds that are asked for."""

    @abstractmethod
    def quiet_until(self) -> float:
        """The time before which the messages that it has can cause no further notification."""

    @abstractmethod
    def tables(self, number: int, messages: Rows) -> Tables:
        """The round's messages, deliveries and links, and its radios if there are any. Its messages have expired."""

    def parts(self) -> list[Part]:
        """The messages that have arrived in part during the last `run_until`."""
        return []

    def busy_times(self) -> Floats:
        """For each device, the seconds so far in which the channel was busy."""
        return np.zeros(len(self.fleet))

    def switch_off(self, device: int, time: float) -> None:  # noqa: B027
        """The device's path in the fleet now ends at this time, which is at least a lifetime away."""

    def retune(self, retuning: Retuning) -> None:  # noqa: B027
        """It is not past. The learner sends none unless the source is a simulated radio."""

    def steer(self, device: int, legs: Floats) -> None:  # noqa: B027
        """These legs, whose eighth column is the odometer, are about to replace the rest of its path in the fleet."""

    def serve(self, number: int) -> Tables:
        """The tables of a round with a server, its events among them."""
        raise InputError(f'network.kind = "{self.settings.network.kind}" cannot carry an algorithm with a server.')

    def neighbours(self, number: int) -> NDArray[np.bool_]:
        """The pairs that are present as the round begins, and linked both ways."""
        linked, present = self.linked(number), self.fleet.present(np.array([(number - 1) * self.roster.facts.period]))
        return np.asarray(linked & linked.T & present & present.T)

    def reports(self) -> Iterator[Report]:
        """The open loop, from the plan's first round on."""
        first, last, added = self.plan.first_round, self.roster.facts.rounds, 0
        for block in blocks(1 if self.remembers else first, last, ROUNDS_AT_ONCE):
            played = map(self.serve, block) if self.plan.served else self._play(block, added)
            for report, tables in zip(self.reports_of(block, {}), played, strict=False):
                if report.round >= first:
                    yield Report(report.round, {**report.tables, **tables})
            added = block.stop

    def reports_of(self, block: range, tables: Mapping[str, pa.Table], seconds: float = 0.0) -> Iterator[Report]:
        """Add what the timetable and the paths already say, and cut out the rounds up to the run's last."""
        positions = self.fleet.positions(block)
        whole = {name: empty(name) for name in SCHEMAS} | {"presence": presence_from(positions)}
        if self.has_positions:
            whole |= {"positions": positions, "legs": self.fleet.legs(block)}
        if not (self.plan.served or self.plan.closed_loop):
            whole["events"] = table(SCHEMAS["events"], self.timetable.events(block))
        whole |= tables
        wanted = range(block.start, min(block.stop, self.roster.facts.rounds + 1))
        for number in wanted:
            parts = {name: rows.filter(pc.equal(rows["round"], number)) for name, rows in whole.items()}
            yield Report(number, parts, seconds / len(wanted))

    def _play(self, block: range, added: int) -> Iterator[Tables]:
        # A round's last messages share the air with the first of the next.
        messages = self.timetable.messages(range(block.start, min(block.stop, self.roster.facts.rounds + 1) + 1))
        self.add(select(messages, messages["round"] > added))
        for number in block:
            self.run_until(number * self.roster.facts.period + self.settings.schedule.expiry, False, False)
            yield self.tables(number, select(messages, messages["round"] == number))


def blocks(first_round: int, last_round: int, length: int) -> Iterator[range]:
    """The blocks, counted from round 1, that hold these rounds.

    The last one ends a round after the last round, because nothing later can change what comes before.
    """
    if first_round <= last_round:
        for start in range(first_round - (first_round - 1) % length, last_round + 1, length):
            yield range(start, min(start + length, last_round + 2))
