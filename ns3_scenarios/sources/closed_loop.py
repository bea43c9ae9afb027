"""The network's half of a closed loop, over any channel."""

import math
import time
from collections import defaultdict
from typing import Any

import numpy as np

from bridge.contract.plan import MESSAGES_PER_ROUND
from bridge.contract.report import Report
from bridge.contract.rows import Rows
from bridge.contract.steps import Agenda, Answer, Course, Progress, Send, Step, Turn
from bridge.support.errors import InputError, RunError
from ns3_scenarios.sources.backhaul import WithBackhaul
from ns3_scenarios.sources.batteries import Batteries
from ns3_scenarios.sources.channel import Channel
from ns3_scenarios.sources.steering import Limits, turned
from ns3_scenarios.trajectory import Floats

# Seconds. A frame of the background that is on the air as a round ends is counted once it has ended.
LONGEST_FRAME = 0.02
SEND = np.dtype([(name, float if name.endswith(("_at", "power", "rate")) else int) for name in Send._fields])


class ClosedLoop:
    """It pauses as each round begins, to give its agenda, and a lifetime later, to report on the round before."""

    def __init__(self, channel: Channel) -> None:
        self._channel, self._fleet, self._schedule = channel, channel.fleet, channel.settings.schedule
        self._links = WithBackhaul(channel) if channel.settings.has_backhaul else channel
        self._busy, self._seconds = channel.busy_times(), 0.0
        self._batteries, self._exits = Batteries(channel.settings, self._fleet, channel.plan), list[tuple[int, float]]()
        self._trained: dict[int, Floats] = defaultdict(lambda: np.zeros(len(self._fleet)))
        self._switch_off()
        self._now, self._begun, self._reported = -math.inf, 0, 0
        self._settled_at = math.inf
        """When the next report is complete, if that is before a lifetime has passed and the learner wants it then."""
        self._limits: dict[int, Limits] = {}
        self._sends: dict[int, dict[int, Send]] = defaultdict(dict)

    def step(self, step: Step) -> Answer:
        started = time.perf_counter()
        self._take(step.sends)
        for retuning in step.retunings:
            self._check(retuning.time, retuning.device)
            self._channel.retune(retuning)
        turns = [self._steer(course) for course in step.courses]
        for number, device, seconds in step.trained:
            if number <= self._reported or device >= len(self._fleet):
                raise RunError(f"A training of device {device} in round {number} comes too late, or is of no device.")
            self._trained[number][device] += seconds
        if step.replay_until is not None:
            while self._now < step.replay_until:
                self._advance(step, step.replay_until, [])
            return Answer(Progress(number=step.number, now=max(self._now, 0.0), turns=turns))
        next_event = math.inf if step.next_event is None else step.next_event
        answer = self._advance(step, max(next_event + self._schedule.reaction, self._now), turns)
        self._seconds += time.perf_counter() - started
        return answer

    def _take(self, sends: list[Send]) -> None:
        for send in sends:
            number = send.message // MESSAGES_PER_ROUND
            if send.message in self._sends[number] or number != send.sent_at // self._schedule.period + 1:
                raise RunError(f"Message {send.message} comes twice, or is not numbered after its round.")
            if send.sent_at < self._now or number <= self._reported:
                raise RunError(f"Message {send.message} is to be sent at {send.sent_at} s, which has passed.")
            if max(send.sender, send.destination) >= len(self._fleet) or send.sender == send.destination:
                raise RunError(f"Message {send.message} is not from one device of the roster to another.")
            self._channel.settings.transport.check(send.bytes)
            self._sends[number][send.message] = send
        # Nothing is sent after the round in which the last report is made.
        if due := [send for send in sends if send.message // MESSAGES_PER_ROUND <= self._fleet.roster.facts.rounds + 1]:
            self._links.add(_rows(due))

    def _check(self, at: float, device: int) -> None:
        if at < max(self._now, 0.0) or device >= len(self._fleet) or device == self._fleet.cloud:
            raise RunError(f"A change of device {device} at {at} s is past, or is of no device with a radio.")

    def _steer(self, course: Course) -> Turn:
        settings, device = self._channel.settings, course.device
        self._check(course.time, device)
        if (course.velocity is None) == (course.target is None):
            raise RunError(f"A course of device {device} must have either a velocity or a target.")
        if not self._channel.has_positions:
            raise InputError(f'network.kind = "{settings.network.kind}" has no positions, so nobody can be steered.')
        if device not in self._limits:
            self._limits[device] = Limits.of(settings, self._fleet.roster.devices["group"][device].as_py())
        path, count, limits = turned(self._fleet.trajectories[device], course, self._limits[device])
        self._channel.steer(device, np.column_stack([path.legs[-count:], path.odometer[-count:]]))
        self._fleet.trajectories[device] = path
        return Turn(device, list(map(tuple, path.legs[-count:].tolist())), limits)

    def _advance(self, step: Step, limit: float, turns: list[Turn]) -> Answer:
        live = step.replay_until is None
        if self._reported == self._fleet.roster.facts.rounds:
            raise RunError(f"There is no step after round {self._reported}.")
        (begin_at, report_at), self._channel.tells_parts = self._pauses(), live and step.partial
        self._now, heard = self._links.run_until(min(limit, begin_at, report_at), live, live and step.departures)
        agenda = self._begin_round(live) if self._now == begin_at else None
        # The backhaul knows a message's fate as it is sent, so only the air has to be quiet.
        if step.prompt and self._begun > self._reported + 1 and self._channel.quiet_until() > self._now:
            end = (self._reported + 1) * self._schedule.period
            self._settled_at = max(self._now, end + LONGEST_FRAME)
        report = self._report() if self._now == self._pauses()[1] else None
        quiet_until = min(self._links.quiet_until(), *self._pauses())
        exits, self._exits = self._exits, []
        told: dict[str, Any] = {
            "notifications": heard,
            "parts": self._channel.parts(),
            "agenda": agenda,
            "exits": exits,
            "turns": turns,
        }
        progress = Progress(number=step.number, now=self._now, quiet_until=quiet_until, **told)
        return Answer(progress, report)

    def _pauses(self) -> tuple[float, float]:
        """When the next round begins, and when the next report is due."""
        period = self._schedule.period
        return self._begun * period, min(self._settled_at, (self._reported + 1) * period + self._schedule.expiry)

    def _begin_round(self, live: bool) -> Agenda | None:
        self._begun += 1
        period, before, self._busy = self._schedule.period, self._busy, self._channel.busy_times()
        if not live:
            return None
        start, end = (self._begun - 1) * period, self._begun * period
        entries, legs = [], []
        for device, path in enumerate(self._fleet.trajectories):
            spans = self._fleet.uptime(device)
            spans = spans[spans[:, 1] >= 0].clip(0)
            for entry, leaves in spans[(spans[:, 0] >= start) & (spans[:, 0] < end)].tolist():
                entries.append((entry, device, leaves if leaves < math.inf else None))
            if self._channel.has_positions:
                first, last = path.leg_at([start, end])
                legs += [(device, *leg) for leg in path.legs[first : last + 1].tolist()]
        busy = ((self._busy - before) / period).tolist()
        cycles = self._channel.timetable.ticks(start, end)
        ticks, windows = [each[:2] for each in cycles], [each[2:] for each in cycles]
        return Agenda(round=self._begun, ticks=ticks, windows=windows, entries=entries, legs=legs, channel_busy=busy)

    def _report(self) -> Report | None:
        self._reported = number = self._reported + 1
        self._settled_at = math.inf
        sent = _rows(sorted(self._sends.pop(number, {}).values()))
        paths = self._fleet.trajectories
        own = [paths[sender].present(at) for sender, at in zip(sent["sender"], sent["sent_at"], strict=True)]
        sent["others"] = self._fleet.count_present(sent["sent_at"]) - np.array(own, int)
        sent["cycle"] = sent["exchange"] = np.zeros(len(own), int)
        tables = self._links.tables(number, sent)
        seconds, self._seconds = self._seconds, 0.0
        (report,) = self._channel.reports_of(range(number, number + 1), tables, seconds)
        report = self._batteries.account(report, self._trained[number])
        del self._trained[number]
        self._switch_off()
        # The rounds before the plan's first are only replayed.
        return report if number >= self._channel.plan.first_round else None

    def _switch_off(self) -> None:
        exits, self._batteries.exits = self._batteries.exits, []
        for device, off_at in exits:
            self._channel.switch_off(device, off_at)
        self._exits += exits


def _rows(sends: list[Send]) -> Rows:
    array = np.array(sends, SEND)
    return {name: array[name] for name in Send._fields} | {"round": array["message"] // MESSAGES_PER_ROUND}
