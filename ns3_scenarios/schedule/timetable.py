"""When each device merges, finishes training and sends. For gossip all of it is known in advance."""

import functools
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bridge.contract.plan import MESSAGES_PER_ROUND, Plan
from bridge.contract.rows import Rows, join, select
from bridge.support import seeds
from bridge.support.errors import InputError
from ns3_scenarios.fleet import Fleet
from ns3_scenarios.schedule.partners import Neighbours, Partners
from ns3_scenarios.settings import Schedule


def _unknown(number: int) -> NDArray[np.bool_]:
    raise NotImplementedError("This timetable was made for plain broadcast, and knows no neighbours.")


@dataclass(frozen=True)
class Timetable:
    """With several exchanges, the time after training is cut into a slot for each, and so is the lifetime."""

    schedule: Schedule
    fleet: Fleet
    plan: Plan
    seed: int
    neighbours: Neighbours = _unknown

    @property
    def lifetime(self) -> float:
        return self.schedule.expiry / len(self.plan.exchanges)

    def events(self, rounds: range) -> Rows:
        """In the order in which the learner handles them: by time, merge before prepare, then by device."""
        cycles = self._cycles(rounds)
        parts = []
        for kind, time in (("merge", "merge_at"), ("prepare", "created_at")):
            due = select(cycles, cycles[kind])
            parts.append(
                {name: due[name] for name in ("device", "cycle", "exchange")}
                | {"round": self._round(due, time), "time": due[time], "kind": np.full(len(due["cycle"]), kind)}
            )
        events = _within(join(parts), rounds)
        return select(events, np.lexsort([events[key] for key in ("device", "kind", "time", "round")]))

    def messages(self, rounds: range) -> Rows:
        """In the order in which they are handed to the radio."""
        cycles = self._cycles(rounds)
        sent = select(cycles, cycles["send"])
        rows = {name: sent[name] for name in ("cycle", "exchange", "created_at", "sent_at")}
        rows = _within(rows | {"round": self._round(sent, "sent_at"), "sender": sent["device"]}, rounds)
        chosen, destinations = self._partners.address(rows)
        rows = select(rows, chosen) | {"destination": destinations}
        rows = select(rows, np.lexsort([rows["sender"], rows["sent_at"], rows["round"]]))
        count = len(rows["round"])
        place = np.arange(count) - np.searchsorted(rows["round"], rows["round"])
        if place.max(initial=0) >= MESSAGES_PER_ROUND:
            raise InputError(f"A round has more than {MESSAGES_PER_ROUND:,} messages, which is the limit.")
        return rows | {
            "message": rows["round"] * MESSAGES_PER_ROUND + place,
            "bytes": np.full(count, self.plan.exchanges[0].bytes),
            "others": self.fleet.count_present(rows["sent_at"]) - 1,
        }

    def ticks(self, start: float, end: float) -> list[tuple[float, int, float, float]]:
        """The times from `start` until before `end` at which a device that is present ticks.

        Each comes with its device, the latest time for that cycle's message, and the draw that `_cycles_of` has for it.
        """
        found = []
        for device, (phase, length) in enumerate(self._clocks):
            cycles = range(max(0, int((start - phase) / length) - 1), int((end - phase) / length) + 2)
            times = (phase + cycle * length for cycle in cycles)
            draws = seeds.uniform(self.seed, "delay", device, cycles.start, len(cycles)).tolist()
            present = replace(self.fleet.trajectories[device], spans=self.fleet.uptime(device)).present
            found += [
                (time, device, time + length - self.lifetime, draw)
                for time, draw in zip(times, draws, strict=True)
                if start <= time < end and present(time)
            ]
        return found

    @functools.cached_property
    def _clocks(self) -> list[tuple[float, float]]:
        """Each device's first tick, and the length of its cycle."""
        period = self.schedule.period
        if self._in_step:
            return [(0.0, period)] * len(self.fleet)
        # A training that does not fit makes the cycle longer, by a lifetime to send in and another to spread over.
        own = self.fleet.train_times
        fitting = np.where(own + self.schedule.expiry <= period, period, own + 2 * self.schedule.expiry)
        lengths = enumerate((fitting * self.fleet.column("slowdown")).tolist())
        return [(length * seeds.stream(self.seed, "phase", device).random(), length) for device, length in lengths]

    @functools.cached_property
    def _partners(self) -> Partners:
        return Partners(self.plan.exchanges[0], self.schedule, self.fleet, self.seed, self.neighbours)

    @property
    def _in_step(self) -> bool:
        return self.schedule.mode == "rounds" or self.plan.in_step

    def _round(self, cycles: Rows, time: str) -> NDArray[np.int64]:
        # A synchronous merge falls exactly on its round's end, so the clock cannot tell its round.
        numbers = cycles["cycle"] if self._in_step else cycles[time] // self.schedule.period
        return np.asarray(numbers, dtype=np.int64) + 1

    def _cycles(self, rounds: range) -> Rows:
        """Each exchange of every cycle that reaches into these rounds, and of a few more."""
        times, fastest = self.fleet.training_times, self.fleet.train_times.min()
        return join([self._cycles_of(device, training, fastest, rounds) for device, training in enumerate(times)])

    def _cycles_of(self, device: int, training: float, fastest: float, rounds: range) -> Rows:
        schedule, present, slots = self.schedule, self.fleet.trajectories[device].present, len(self.plan.exchanges)
        phase, length = self._clocks[device]
        first = max(0, int((rounds.start - 1) * schedule.period / length) - 2)
        cycle, exchange = np.divmod(
            np.arange(first * slots, (int(rounds.stop * schedule.period / length) + 1) * slots), slots
        )
        tick = phase + cycle * length
        # From the tick. A slow device's training eats into its first slot.
        ends = np.linspace(min(fastest, length), length, slots + 1)[1:]
        starts = np.append(training, ends[:-1])
        spread = (ends - starts - self.lifetime)[exchange]
        created = tick + starts[exchange]
        sent = created + spread.clip(0) * seeds.uniform(self.seed, "delay", device, first * slots, len(cycle))
        merge_at = (
            np.where(exchange == slots - 1, (cycle + 1) * length, tick + ends[exchange]) if self._in_step else tick
        )
        return {
            "device": np.full(len(cycle), device),
            "cycle": cycle,
            "exchange": exchange,
            "merge_at": merge_at,
            "created_at": created,
            "sent_at": sent,
            "merge": present(merge_at),
            "prepare": present(tick, created) & (training < ends[0]),
            "send": present(tick, sent) & (training < ends[0]) & (spread > -1e-9),
        }


def _within(rows: Rows, rounds: range) -> Rows:
    return select(rows, (rows["round"] >= rounds.start) & (rows["round"] < rounds.stop))
