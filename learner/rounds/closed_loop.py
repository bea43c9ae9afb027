"""The learner's half of a closed loop: it runs every device's handlers in the order of time."""

import functools
import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from bridge.contract.plan import HEADER_BYTES, MAX_MESSAGE_BYTES, MESSAGES_PER_ROUND
from bridge.contract.report import BROADCAST, Report, Roster
from bridge.contract.rows import Rows
from bridge.contract.steps import MAX_COMMANDS, MAX_SENDS, Agenda, Answer, Course, Notification, Retuning, Send, Step
from bridge.support import seeds
from bridge.support.errors import InputError, RunError
from learner import planning, protocols
from learner.models.gradient import Gradient
from learner.protocols.base import Protocol
from learner.protocols.coding import Coding
from learner.protocols.controls import Command, Controls, ControlState
from learner.protocols.device import Device, DeviceState, has_state_dict
from learner.protocols.message import (
    BUFFERS,
    CHOSEN,
    DEGREE,
    SEGMENT,
    Message,
    Payload,
    carries_model,
    holds_values,
    size,
)
from learner.registry import PROTOCOLS
from learner.rounds import protocol_state
from learner.rounds.suspension import Handlers
from learner.rounds.workload import Workload

MAX_CHAIN, MAX_WAITING = 1000, 10_000
USE = np.dtype([("round", int), ("time", float), ("receiver", int), ("message", int), ("sender", int),
                ("weight", float), ("created_at", float), ("share", float), ("segment", int)])  # fmt: skip
Ask = Callable[[Step], Answer]


@dataclass
class LoopState:
    """All that changes outside the devices. It is what a checkpoint holds."""

    now: float = 0.0
    quiet_until: float = 0.0
    """Nothing can arrive before this time, so the events until then need no step of the network."""
    round: int = 0
    events: list[tuple[float, int, int, str, tuple[Any, ...], int]] = field(default_factory=list)
    """A heap of: the time, a serial number, the device, the handler, its arguments, and its place in a chain."""
    serial: int = 0
    ticks: int = 0
    sent: dict[int, tuple[Send, Payload, int]] = field(default_factory=dict)
    """By number, the messages that may still arrive, each with its place in a chain."""
    numbered: dict[int, int] = field(default_factory=dict)
    """How many messages each round has so far."""
    uses: list[tuple[Any, ...]] = field(default_factory=list)
    round_ends: dict[int, tuple[Tensor, list[dict[str, float]]]] = field(default_factory=dict)
    """The models and the recorded values at the ends of the rounds that are not reported yet."""
    columns: list[str] = field(default_factory=list)
    held: dict[int, list[int]] = field(default_factory=dict)
    """While data arrives: how many samples each device held at the ends of those rounds."""
    wired: dict[int, bool] = field(default_factory=dict)
    """The numbers of the messages that are still on the backhaul, where they can wait for many rounds."""
    trained: list[tuple[int, int, float]] = field(default_factory=list)
    """The round, the device and the seconds of each training that uses energy, until that round is reported."""


class ProtocolLearner:
    """`settings` is the whole scenario, as protocols read its schedule too."""

    server = None
    _prompt = False
    """Whether each report is wanted as soon as it can be made."""

    def __init__(self, settings: Any, workload: Workload, roster: Roster) -> None:
        self.settings, self.workload, model = settings, workload, workload.model
        self._name, self._state, self._outbox = settings.learning.algorithm, LoopState(), list[Send]()
        self._steps, self._handlers = 0, Handlers(model.threads)
        self.merges = self._used = self._models_sent = False
        self._trained, self._model_bytes = False, planning.exchanges(settings)[0].bytes
        parts, (weights, buffers) = model.parts(), workload.first_models.tensor_split([len(model.initial)], dim=1)
        self.optimiser, self.controls = workload.optimiser, Controls(settings, roster, self._step_before)
        sizes = len(model.initial), model.shared_buffers, roster.devices.num_rows
        self.coding = Coding(settings.learning, settings.transport, *sizes)
        self.devices = [
            Device(
                self, number, row["group"], settings.role(row["group"]),
                float(workload.train_times[number]), parts,
                seeds.stream(settings.seed, "protocol", number),
                DeviceState(weights[number].clone(), buffers[number, None].clone()),
            )
            for number, row in enumerate(roster.devices.to_pylist())
        ]  # fmt: skip
        self.units = tuple(device.number for device in self.devices if device.role == "unit")
        self.cloud = next((device.number for device in self.devices if device.role == "cloud"), None)
        # The cloud has no radio, so it takes no part in a protocol that does not use the backhaul.
        self._left_out = None if settings.applies("backhaul.rate") else self.cloud
        self._untold: list[tuple[int, int, float]] = []
        kind = protocols.find(self._name)
        assert kind
        options = protocols.options_of(kind, settings)
        self._protocols = [protocols.instance(kind, device, options) for device in self.devices]
        self._is_plugin = self._name not in PROTOCOLS
        self._departures = kind.on_sent is not Protocol.on_sent
        self.models = torch.stack([device.results()[0] for device in self.devices])
        """Each device's weights and buffers at the end of the round that was last advanced to."""
        self._recorded: list[dict[str, float]] = [{} for _ in self.devices]
        self.held = self._count_samples()
        """How many samples each device held then."""

    def reports(self, ask: Ask, done: int, last: int, recorded: Callable[[int], Report]) -> Iterator[Report]:
        """Run the loop, and yield each report as it comes. `recorded` gives the report of a round that is done."""
        try:
            yield from self._reports(ask, done, last, recorded)
        finally:
            self._handlers.abandon()

    def work_ahead(self) -> bool:
        """While the network makes a step: do a training that will be needed, and return whether there was one."""
        return self._handlers.work_ahead()

    def _reports(self, ask: Ask, done: int, last: int, recorded: Callable[[int], Report]) -> Iterator[Report]:
        self._steps = 0
        if 0 < done < last:
            self._replay(ask, done, recorded)
        while done < last:
            if report := self._exchange(ask):
                done = report.round
                yield report

    def _exchange(self, ask: Ask) -> Report | None:
        """One step of the network, with the handlers that are due before and after it."""
        state = self._state
        # A handler that sends brings `quiet_until` forward, so it is read anew for each event.
        while self._is_due(state.quiet_until):
            self._dispatch(*heapq.heappop(state.events))
        next_event = state.events[0][0] if state.events else None
        sends, trained, self._outbox, self._untold = self._outbox, self._untold, [], []
        wanted = {"departures": self._departures, "partial": self.settings.learning.partial_merge}
        wanted |= {"prompt": True} if self._prompt else {}
        answer = self._step(ask, sends, self.controls.untold(), trained=trained, next_event=next_event, **wanted)
        if (
            not state.now
            <= answer.progress.now
            <= (math.inf if next_event is None else next_event) + self.settings.schedule.reaction
        ):
            raise RunError(f"The network breaks the protocol: it may not go to {answer.progress.now} s.")
        for number, time in answer.progress.exits:
            own = self.devices[number].state
            own.off_at, own.present_until = time, min(own.present_until, time)
        for notification in answer.progress.notifications:
            self._notify(notification)
        for part in answer.progress.parts:
            self._notify(Notification(part.time, part.message, part.receiver, part.rx_power, False), part.frames)
        state.now, state.quiet_until = answer.progress.now, answer.progress.quiet_until
        while self._is_due(state.now, bool(answer.report)):
            self._dispatch(*heapq.heappop(state.events))
        if answer.progress.agenda or answer.report:
            self._handlers.finish()
        if answer.progress.agenda:
            self._begin_round(answer.progress.agenda)
        return answer.report and self._with_control(answer.report)

    def _is_due(self, before: float, reported: bool = False) -> bool:
        """Whether the next event can be handled. `reported` says that the last step has brought a report."""
        return bool(self._state.events) and self._state.events[0][0] < before

    def _with_control(self, report: Report) -> Report:
        """The network never sees a payload, so it cannot tell which messages carry a model."""
        messages, weights, sent = report.tables["messages"], len(self.workload.model.initial), self._state.sent
        if unknown := set(numbers := messages["message"].to_pylist()) - sent.keys():
            raise RunError(f"The network breaks the protocol: it reports message {min(unknown)}, which was not sent.")
        control = pa.array([not carries_model(sent[number][1], weights) for number in numbers], pa.bool_())
        messages = messages.set_column(messages.column_names.index("control"), "control", control)
        return Report(report.round, {**report.tables, "messages": messages}, report.seconds)

    def notices(self) -> list[str]:
        lost, ticks = sum(device.state.lost_ticks for device in self.devices), self._state.ticks
        period = self.settings.schedule.period
        slow = (
            f"{lost / max(1, ticks):.0%} of the ticks were lost, because their devices were still training. "
            f"A training's time grows with its steps, and schedule.period is {period:g} s."
        )
        return [slow] * bool(lost) + sorted(self.controls.state.notices.values())

    def advance(self, report: Report) -> Rows:
        """Look back at the end of the report's round. The result has a row for each message that was used in it."""
        state, number = self._state, report.round
        for device in self.devices:
            protocol_state.check_memory(device.state.memory, device.objects, self._name)
        self.models, self._recorded = state.round_ends.pop(number)
        if self.optimiser and not self.optimiser.stepped and self._trained:
            setting = self.settings.learning.beyond_plain_sgd()[0]
            raise InputError(f"{self._name} does not train by self.train, so it cannot run with {setting}.")
        if self.settings.learning.aggregation != "mean" and self._used and not self.merges:
            raise InputError(f"{self._name} does not merge by self.merge, so it cannot run with learning.aggregation.")
        if self._models_sent and not self.coding.was_used:
            raise InputError(
                f"{self._name} sends no flat tensor like self.weights under the name model, so it cannot run with "
                "learning.compression, learning.partial_merge or transport.segments."
            )
        self.held = np.array(state.held.pop(number, self.held))
        state.columns += sorted({name for own in self._recorded for name in own} - set(state.columns))
        state.sent = {
            key: each for key, each in state.sent.items() if key // MESSAGES_PER_ROUND >= number or key in state.wired
        }
        state.trained = [each for each in state.trained if each[0] > number]
        state.numbered.pop(number, None)
        uses = np.array([use for use in state.uses if use[0] <= number], USE)
        state.uses = [use for use in state.uses if use[0] > number]
        uses = uses[np.argsort(uses["time"], kind="stable")]
        return {name: uses[name] for name in USE.names or ()}

    def metrics(self) -> dict[str, Tensor]:
        return {
            name: self.workload.tensor(np.array([own.get(name, math.nan) for own in self._recorded]))
            for name in self._state.columns
        }

    def save(self) -> dict[str, Any]:
        devices = [(device.save(), device.rng.bit_generator.state) for device in self.devices]
        return {
            "models": self.models,
            "held": self.held.tolist(),
            "controls": None if (state := self.controls.state) == ControlState() else protocol_state.pack(vars(state)),
            "loop": protocol_state.pack((vars(self._state), devices)),
            **self.workload.save(),
        }

    def restore(self, saved: dict[str, Any]) -> None:
        self.models, (loop, devices) = saved["models"], protocol_state.unpack(saved["loop"], self.workload.backend)
        for device, (state, _) in zip(self.devices, devices, strict=True):
            if state.get("objects") or state.get("module"):
                # Optimisers and hooks are code, which no checkpoint holds. So they are made as they were at first.
                device.state.legs = state["legs"]
                self._handlers.start(functools.partial(self._handle, device, "on_start", ()))
                self._handlers.finish()
        self._state, self.held, self._outbox, self._untold = LoopState(**loop), np.array(saved["held"]), [], []
        controls = {} if saved["controls"] is None else protocol_state.unpack(saved["controls"], self.workload.backend)
        self.controls.state = ControlState(**controls)
        self.workload.restore(saved)
        for device, (state, rng) in zip(self.devices, devices, strict=True):
            device.restore(state)
            device.rng.bit_generator.state = rng

    def begin_training(self, device: Device, **options: Any) -> Gradient:
        own = device.state
        key = device.number, own.trainings, self._protocols[device.number]._exchange
        own.trainings, self._trained = own.trainings + 1, True
        return self.workload.gradient([key], [own.time], own.buffers, **options)

    def charge(self, device: Device, began: float, seconds: float) -> None:
        if self.settings.gflops(device.group) is not None:
            self._untold.append((self._round_at(began), device.number, seconds))
            self._state.trained.append(self._untold[-1])

    def train(self, device: Device, seconds: float, factor: float, work: Callable[[Gradient], Tensor]) -> Tensor:
        own, began = device.state, device.state.time
        gradient = self.begin_training(device, factor=factor, losses=device.losses if self._is_plugin else None)
        if len(gradient.held[0]):
            self.charge(device, began, seconds)
        own.time = began + seconds

        def begin_and_work() -> Tensor:
            if self.optimiser:
                self.optimiser.begin(gradient, factor=factor)
            return work(gradient)

        if not self._handlers.can_pause:
            return begin_and_work()
        # The network may go a reaction time past the next event, and must not pass what the handler will send.
        self._schedule(max(began, own.time - self.settings.schedule.reaction), device.number, "resume", ())
        return self._handlers.wait_for(device.number, begin_and_work)

    def samples(self, device: Device) -> int:
        return len(self.workload.samples[device.number])

    def send(
        self, device: Device, to: int | None, payload: Payload, segment: int, rounded: bool, relayed: bool
    ) -> None:
        state, schedule, now = self._state, self.settings.schedule, device.state.time
        sent_at, is_model = now + schedule.reaction, carries_model(payload, len(device.state.weights))
        numbers = size({name: each for name, each in payload.items() if not isinstance(each, Tensor)})
        if (total := HEADER_BYTES + self.coding.encode(payload, segment, rounded)) > MAX_MESSAGE_BYTES:
            raise ValueError(f"The message has {total:,} bytes, and the limit is {MAX_MESSAGE_BYTES:,}.")
        payload[DEGREE], self._models_sent = device.state.degree, self._models_sent or is_model
        if is_model:
            models = (total - HEADER_BYTES - numbers) / (self._model_bytes - HEADER_BYTES)
            total = self.settings.transport.on_air(total, models)
        self.settings.transport.check(total)
        if is_model and device.window and not device.is_wired_to(to):
            latest, share = device.window
            sent_at = max(device.started_at + schedule.reaction, now + max(0.0, latest - now) * share)
        if sent_at > device.state.present_until:
            # As with an algorithm, a device that leaves before its message is due sends nothing.
            unsent = Message(device.number, to, now, None, math.nan, 0, None, payload, device.is_wired_to(to))
            self._schedule(sent_at, device.number, "on_sent", (unsent, False))
            return
        number = int(sent_at // schedule.period) + 1
        if (place := state.numbered.get(number, 0)) >= MESSAGES_PER_ROUND:
            raise InputError(f"A round has more than {MESSAGES_PER_ROUND:,} messages, which is the limit.")
        state.numbered[number], destination = place + 1, BROADCAST if to is None else to
        tuning = (None, None) if device.is_wired_to(to) else self.controls.tuning(device)
        send = Send(number * MESSAGES_PER_ROUND + place, device.number, destination, total, now, sent_at, *tuning)
        # What an honest device only passes on is not its own, and attackers learn nothing from it.
        attackers = self.workload.attackers
        if (
            attackers.forges
            and is_model
            and (attackers.mask[device.number] or (device.role == "device" and not relayed))
        ):
            for name, value in payload.items():
                if holds_values(value) and name not in (BUFFERS, CHOSEN):
                    payload[name] = attackers.forge_part(
                        value, (device.number, send.message, name), payload.get(SEGMENT), now, schedule.oldest
                    )
        state.sent[send.message] = send, payload, self._next_in_chain(device)
        if device.is_wired_to(to):
            state.wired[send.message] = True
        self._step_before(sent_at)
        self._outbox.append(send)

    def set_timer(self, device: Device, seconds: float, name: str) -> None:
        chain = self._next_in_chain(device) if seconds < 1e-6 else 0
        self._schedule(device.state.time + seconds, device.number, "on_timer", (name,), chain)

    def note_use(self, device: Device, message: Message, weight: float) -> None:
        time, self._used = device.state.time, True
        merge = self._round_at(time), time, device.number, message._number, message.sender, weight
        self._state.uses.append((*merge, message.created_at, message.share, message._payload.get(SEGMENT, 0)))

    def _step_before(self, time: float) -> None:
        """The network must be asked before any event from this time on is handled."""
        self._state.quiet_until = min(self._state.quiet_until, time)

    def _round_at(self, time: float) -> int:
        return max(self._state.round, int(time // self.settings.schedule.period) + 1)

    def _next_in_chain(self, device: Device) -> int:
        """How many handlers in a row have set each other off without training or waiting."""
        chain = device.chain + 1 if device.state.time == device.started_at else 0
        if chain > MAX_CHAIN:
            raise ValueError(
                f"{MAX_CHAIN:,} handlers in a row have set each other off without training or waiting, which is the "
                "limit. Do they answer each other without end? If that is meant, wait with set_timer before answering."
            )
        return chain

    def _step(self, ask: Ask, sends: list[Send], commands: list[Command], **fields: Any) -> Answer:
        while len(sends) > MAX_SENDS or len(commands) > MAX_COMMANDS:
            self._step(ask, sends[:MAX_SENDS], commands[:MAX_COMMANDS], replay_until=0.0)
            sends, commands = sends[MAX_SENDS:], commands[MAX_COMMANDS:]
        self._steps += 1
        fields["retunings"] = [each for each in commands if isinstance(each, Retuning)]
        fields["courses"] = [each for each in commands if isinstance(each, Course)]
        answer = ask(Step.model_construct(number=self._steps - 1, sends=sends, **fields))
        if commands:
            self.controls.follow(answer.progress.turns, commands, self.devices)
        return answer

    def _replay(self, ask: Ask, done: int, recorded: Callable[[int], Report]) -> None:
        """Bring a fresh network to where the checkpoint was made."""
        if commands := self.controls.state.commands[: self.controls.state.told]:
            self._step(ask, [], commands, replay_until=0.0)
        for number in range(1, done + 1):
            rows, radios = (report := recorded(number)).tables["messages"], report["radios"]
            times = zip(radios["device"].tolist(), radios["train_time"].tolist(), strict=True)
            trained = [(number, device, seconds) for device, seconds in times if seconds > 0]
            sends = [Send(*row) for row in zip(*(rows[name].to_pylist() for name in Send._fields), strict=True)]
            self._step(ask, sends, [], trained=trained, replay_until=(number - 1) * self.settings.schedule.period)
        later = [Send(*each[0]) for key, each in self._state.sent.items() if key // MESSAGES_PER_ROUND > done]
        self._step(ask, later, [], trained=self._state.trained, replay_until=self._state.now)

    def _notify(self, notification: Notification, fates: str | None = None) -> None:
        time, number, receiver, power, acknowledged = notification
        if number not in self._state.sent or (receiver or 0) >= len(self.devices):
            raise RunError(f"The network breaks the protocol: it tells of message {number}, which is not on its way.")
        (_, sender, destination, total, created_at, *_), payload, chain = self._state.sent[number]
        to, arrived_at = None if destination == BROADCAST else destination, None if receiver is None else time
        power, wired = math.nan if power is None else power, number in self._state.wired
        message = Message(sender, to, created_at, arrived_at, power, number, receiver, payload, wired)
        if receiver is None:
            self._state.wired.pop(number, None)
            self.coding.receive(message, total, None)
            self._schedule(time, sender, "on_sent", (message, acknowledged))
        elif self.coding.receive(message, total, fates):
            self._schedule(time, receiver, "on_receive", (message,), chain)

    def _begin_round(self, agenda: Agenda) -> None:
        state = self._state
        if state.round:
            ends = [each.results_after(state.round) for each in self.devices]
            state.round_ends[state.round] = torch.stack([model for model, _ in ends]), [own for _, own in ends]
            if self.workload.arrivals:
                self._collect(state.round * self.settings.schedule.period)
        state.round = agenda.round
        for device, busy in zip(self.devices, agenda.channel_busy, strict=True):
            device.state.channel_busy, device.state.legs = busy, []
        for number, *leg in agenda.legs:
            self.devices[number].state.legs.append(tuple(leg))
        for time, number, leaves in agenda.entries:
            if number != self._left_out:
                self._schedule(time, number, "enter", (math.inf if leaves is None else leaves,))
        for place, (time, number) in enumerate(agenda.ticks):
            if number != self._left_out:
                self._schedule(time, number, "on_tick", agenda.windows[place] if agenda.windows else ())
                state.ticks += 1

    def _collect(self, end: float) -> None:
        present = [device for device in self.devices if device.state.present_until >= end]
        x, y, _ = np.reshape([device.motion(end)[0] for device in present if device.state.legs], (-1, 3)).T
        self.workload.collect(np.array([device.number for device in present], int), {"x": x, "y": y})
        self._state.held[self._state.round] = self._count_samples().tolist()

    def _count_samples(self) -> np.typing.NDArray[np.intp]:
        return np.array([len(own) for own in self.workload.samples])

    def _schedule(self, time: float, device: int, handler: str, arguments: tuple[Any, ...], chain: int = 0) -> None:
        self._state.serial += 1
        heapq.heappush(self._state.events, (time, self._state.serial, device, handler, arguments, chain))

    def _dispatch(self, time: float, _: int, number: int, handler: str, arguments: tuple[Any, ...], chain: int) -> None:
        """A handler waits while its device trains or is absent. At most one tick waits."""
        device = self.devices[number]
        state = device.state
        if handler == "resume":
            self._handlers.resume(number)
        elif handler == "enter":
            state.waiting[:0] = [("on_start", (), 0)] * (state.present_until == -math.inf)
            state.present_until = min(arguments[0], state.off_at)
        elif handler == "on_tick" and any(each[0] == handler for each in state.waiting):
            state.lost_ticks += 1
        elif handler != "idle":
            state.waiting.append((handler, arguments, chain))
        if len(state.waiting) > MAX_WAITING:
            kinds = Counter(each[0] for each in state.waiting)
            raise InputError(
                f"{self._name}: over {MAX_WAITING:,} calls wait for device {number}, most of them of "
                f"{kinds.most_common(1)[0][0]}. Its handlers train for longer than their events are apart."
            )
        while state.waiting and state.time <= time <= state.present_until and number not in self._handlers.paused:
            handler, arguments, device.chain = state.waiting.pop(0)
            state.time = device.started_at = time
            device.window, arguments = (arguments, ()) if handler == "on_tick" else ((), arguments)
            self._handlers.start(functools.partial(self._handle, device, handler, arguments), handler == "on_tick")

    def _handle(self, device: Device, handler: str, arguments: tuple[Any, ...]) -> Any:
        result = device.handle(getattr(self._protocols[device.number], handler), *arguments)
        if handler == "on_start":
            device.objects = {name: each for name, each in device.state.memory.items() if has_state_dict(each)}
        if device.state.time > device.started_at:
            self._schedule(device.state.time, device.number, "idle", ())
        return result
