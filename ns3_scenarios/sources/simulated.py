"""Reports from the ns-3 radio."""

import functools
import itertools
import time
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bridge.contract.plan import Plan
from bridge.contract.report import Report, Tables, arrays, with_tunings
from bridge.contract.rows import Rows, select
from bridge.contract.steps import Notification, Part, Retuning
from ns3_scenarios.bindings.preflight import in_child
from ns3_scenarios.bindings.records import from_cpp
from ns3_scenarios.engines import medium, setup, simulation
from ns3_scenarios.engines.cache import Cache
from ns3_scenarios.engines.calibration import loss_grows, threshold
from ns3_scenarios.engines.gossip import Gossip
from ns3_scenarios.engines.scene import silent, stage
from ns3_scenarios.engines.tunings import Tunings
from ns3_scenarios.engines.workers import Workers
from ns3_scenarios.fleet import Fleet, assemble
from ns3_scenarios.radio.engine import choose_engine, needs_stock
from ns3_scenarios.radio.loss_models import has_memory
from ns3_scenarios.schedule.offered_load import OfferedLoad, offered_load
from ns3_scenarios.schedule.server_load import ServerLoad, server_load
from ns3_scenarios.settings import NetworkSettings
from ns3_scenarios.sources.batteries import Batteries
from ns3_scenarios.sources.channel import Channel, blocks
from ns3_scenarios.sources.density import with_target_density
from ns3_scenarios.trajectory import Floats


def estimate(settings: NetworkSettings, plan: Plan, fleet: Fleet | None = None) -> OfferedLoad | ServerLoad:
    if plan.served:
        return server_load(settings, plan.exchanges, fleet)
    return offered_load(settings, plan.exchanges, fleet, plan.divisible)


class SimulatedSource(Channel):
    """A closed loop is one simulation in this process. An open loop is one for each block, which the workers play."""

    def __init__(self, settings: NetworkSettings, plan: Plan, workers: int = 1, cache: Cache | None = None) -> None:
        # The user's own function may read or write anything.
        self._workers = Workers(workers, None if settings.radio.setup else cache)
        self._links = functools.lru_cache(3)(self._probe)
        settled: dict[str, object] = {}
        notices = []
        if (target := settings.mobility.target_density) is not None:
            settings = with_target_density(settings, plan, self._workers)
            settled = {"mobility.area": settings.mobility.area, "mobility.target_density": None}
            notices.append(f"An area of {settings.mobility.area} m gives the target density of {target:g}.")
        super().__init__(settings, plan, assemble(settings, plan.rounds))
        facts = self.roster.facts
        engine = "sidelink" if settings.radio.is_sidelink else choose_engine(settings.network.engine, settings.radio)
        notices += [] if plan.closed_loop else self._open_loop_notices()
        notices += estimate(settings, plan, self.fleet).warnings(settings, plan.closed_loop)
        if not settings.radio.model and not loss_grows(settings.radio):
            notices.append(
                f"The loss of {settings.radio.loss} does not grow with distance, so far devices hear each other as "
                "well as near ones. For fading on top of a path loss, use radio.fading."
            )
        notices += setup.notices(settings.radio)
        if settings.pcap.devices and max(settings.pcap.rounds) > facts.rounds:
            notices.append(f"pcap.rounds goes up to {max(settings.pcap.rounds)}, but the run ends at {facts.rounds}.")
        if settings.network.engine == "auto" and (setting := needs_stock(settings.radio)):
            notices.append(f"The parked engine does not cover {setting}, so the radio runs on the slower stock engine.")
        self.roster = self.roster.with_facts(
            settled=facts.settled | settled, notices=facts.notices + notices, made_by={"engine": engine}
        )

    def linked(self, number: int) -> NDArray[np.bool_]:
        """From ns-3 itself, so that it holds for any loss model."""
        links = self._links((number - 1) // self.settings.network.block_rounds)
        linked, wanted = np.zeros((len(self.fleet),) * 2, bool), links["round"] == number - 1
        linked[links["sender"][wanted], links["receiver"][wanted]] = True
        return linked

    def add(self, messages: Rows) -> None:
        tunings = list(map(self._tunings.number, *(messages[name].tolist() for name in ("sender", "tx_power", "rate"))))
        self._live.simulation.Add(self._live.to_cpp(messages, messages["bytes"], True, tunings), len(tunings))

    def retune(self, retuning: Retuning) -> None:
        time, device, power, rate = retuning
        self._live.simulation.Retune(device, time, self._tunings.number(device, power, rate))

    def steer(self, device: int, legs: Floats) -> None:
        self._live.simulation.Steer(device, medium.legs_to_cpp(legs, self.settings.radio), len(legs))

    def run_until(self, time: float, deliveries: bool, departures: bool) -> tuple[float, list[Notification]]:
        now = self._live.simulation.RunUntil(time, deliveries, departures, self.tells_parts)
        setup.check_clock(self._live.scene, now)
        return now, self._live.notifications()

    def parts(self) -> list[Part]:
        return self._live.parts() if self.tells_parts else []

    def quiet_until(self) -> float:
        return float(self._live.simulation.quietUntil)

    def tables(self, number: int, messages: Rows) -> Tables:
        return self._live.tables(messages, messages["bytes"]) | simulation.network_tables(self._live.network, number)

    def busy_times(self) -> Floats:
        self._live.simulation.MeasureBusyTimes()
        return np.asarray(from_cpp(self._live.simulation.busyTimes)["busy_time"])

    def switch_off(self, device: int, time: float) -> None:
        self._live.network.SwitchOff(device, time)

    def reports(self) -> Iterator[Report]:
        settings, first, last = self.settings, self.plan.first_round, self.roster.facts.rounds
        batteries, in_turn = Batteries(settings, self.fleet, self.plan), settings.has_batteries
        length = 1 if in_turn else last if has_memory(settings.radio) else settings.network.block_rounds
        if settings.radio.is_sidelink:
            if in_turn:
                yield from itertools.islice(self._round_by_round(batteries), first - 1, None)
                return
            # Reservations and sensing outlive any round. The round after the last shares the air with its messages.
            length = last + 1
        # Only the rounds before a resumed run's first can tell what is left in its batteries.
        wanted = list(blocks(1 if in_turn else first, last, length))
        for together in [[block] for block in wanted] if in_turn else [wanted]:
            scenes = (stage(settings, self.timetable, block) for block in together)
            for block, played in zip(together, self._workers.play(scenes), strict=True):
                reports = map(batteries.account, self.reports_of(block, *played))
                yield from (report for report in reports if report.round >= first)
        self._workers.close()

    def reports_of(self, block: range, tables: Mapping[str, pa.Table], seconds: float = 0.0) -> Iterator[Report]:
        messages = with_tunings(tables["messages"], self.roster.devices, self.settings.radio.mbps)
        return super().reports_of(block, {**tables, "messages": messages}, seconds)

    def _round_by_round(self, batteries: Batteries) -> Iterator[Report]:
        """An open loop as one simulation, which pauses for each round's energy to decide who goes off."""
        schedule, now = self.settings.schedule, -np.inf
        for number in range(1, self.roster.facts.rounds + 1):
            started, until = time.perf_counter(), number * schedule.period + schedule.expiry
            while batteries.exits:
                self.switch_off(*batteries.exits.pop())
            messages = self.timetable.messages(range(number, number + 2))
            due = select(messages, (messages["sent_at"] >= now) & (messages["sent_at"] < until))
            self._live.simulation.Add(self._live.to_cpp(due, due["bytes"], True), len(due["bytes"]))
            now, _ = self.run_until(until, False, False)
            tables = self.tables(number, select(messages, messages["round"] == number))
            (report,) = self.reports_of(range(number, number + 1), tables, time.perf_counter() - started)
            yield batteries.account(report)

    @functools.cached_property
    def _tunings(self) -> Tunings:
        return Tunings(self._live.simulation, self._live.scene, self.settings.energy)

    @functools.cached_property
    def _live(self) -> Gossip:
        self._workers.close()
        scene = stage(self.settings, self.timetable, range(1, self.roster.facts.rounds + 2))
        network, _ = simulation.build(scene, threshold(scene.radio, scene.transport.frame_bytes, scene.engine))
        return Gossip(medium.bindings().ClosedLoopSimulation(network, self.settings.schedule.reaction), network, scene)

    def _probe(self, block: int) -> Rows:
        """The scene holds no message, so it costs next to nothing, and is cached like any other."""
        length = self.settings.network.block_rounds
        scene = silent(self.settings, self.fleet, range(block * length, (block + 1) * length))
        if "_live" in vars(self):
            # ns-3 has one simulator, and this process is using it.
            edge = threshold(scene.radio, scene.transport.frame_bytes)
            return in_child(lambda: arrays(simulation.simulate(scene, edge)["links"]), "the links of this scenario")
        ((tables, _),) = self._workers.play([scene])
        return arrays(tables["links"])

    def _open_loop_notices(self) -> Iterator[str]:
        settings = self.settings
        if settings.radio.is_sidelink:
            return
        if settings.has_batteries:
            yield "A round's energy decides who is on in the next, so each round is a block, on one core."
        elif has_memory(settings.radio):
            yield f"{settings.radio.loss} may remember earlier frames, so the run is one block on one core."
