"""The learner: it takes an algorithm through a round's events, whatever the source of the reports."""

import dataclasses
import functools
from collections import deque
from collections.abc import Collection
from concurrent.futures import Future
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from bridge.contract.plan import UP
from bridge.contract.report import Report
from bridge.contract.rows import Rows, select
from bridge.contract.transport import Transport
from bridge.support.errors import InputError
from learner import algorithms, planning
from learner.messaging import server
from learner.messaging.acknowledgements import Acknowledgements
from learner.messaging.buffers import merged_buffers
from learner.messaging.inbox import Inbox
from learner.messaging.mailbox import Mailbox
from learner.messaging.payloads import Key, keys_of
from learner.messaging.store import MessageStore
from learner.registry import ALGORITHMS
from learner.rounds.batching import batches, in_order, one_by_one
from learner.rounds.workload import Workload
from learner.settings import LearnerSettings


@dataclasses.dataclass(frozen=True)
class Prepared:
    """What a training gives, before its messages are forged, compressed and stored."""

    events: Rows
    messages: Tensor
    buffers: Tensor


class Learner:
    def __init__(
        self, settings: LearnerSettings, workload: Workload, period: float, max_age: float, transport: Transport
    ) -> None:
        self.workload = workload
        self._name, self._period = settings.learning.algorithm, period
        self._oracle = settings.learning.mixing == "oracle"
        model, traffic = workload.model, planning.declared(settings)
        self._robust = None if settings.learning.aggregation == "mean" else settings.learning
        self._changed_step = settings.learning.beyond_plain_sgd()
        count, self._size = len(workload.samples), len(model.initial)
        self.models = workload.first_models.clone()
        """Each device's weights and buffers right after its latest merge."""
        self._buffers = self.models[:, self._size :].clone()
        self._shared = model.shared_buffers
        self.algorithm = algorithms.find(self._name)(settings, model.parts())
        if self.algorithm.pooled and model.options.private:
            raise InputError(f'{self._name} trains one model, so no layer can be private. Set learning.shared = "*".')
        self._step_decay = settings.federated.step_decay if traffic.served else 1.0
        self.algorithm._local_optimiser = workload.optimiser
        self.algorithm._tensor_scales = lambda: workload.tensor_scales
        # A plug-in's `prepare` may touch more than its devices' rows, so only its gradients are spread over threads.
        apart = self._name in ALGORITHMS and not (self.algorithm.pooled or workload.attackers.omniscient)
        self._threads = model.threads if apart else None
        self._in_training: deque[tuple[Key, Future[Prepared]]] = deque()
        self.server = settings.server.device if traffic.served else None
        self._count_samples()
        if traffic.served:
            # The deadline alone decides what is too late.
            max_age = 2 * period
        self.state = self.algorithm.init(self.models[:, : self._size].clone())
        self._degrees = np.zeros(count, np.int64)
        self._mailbox = Mailbox(max_age, settings.learning.partial_merge, traffic.served, transport.segment_count)
        self._acknowledgements = Acknowledgements(count, traffic.synchronous)
        self._store = MessageStore(traffic, settings.learning, transport, self._size, self._shared, count)

    def advance(self, report: Report) -> Rows:
        """Handle a round's events. The result has a row for each message that a merge used."""
        end, events, messages = report.round * self._period, report["events"], report["messages"]
        used = self._mailbox.sort(report, events, messages, end)
        if self.server is None:
            events["acknowledged"], sent = self._acknowledgements.of_unicasts(events, messages), keys_of(messages)
        else:
            used = server.with_own(used, events, self.server)
            # Nothing outlives its round, whether or not it was sent.
            events["acknowledged"], sent = self._acknowledgements.of_uploads(events, used), keys_of(events, "device")
        weight, share = np.zeros(len(used["event"])), np.ones(len(used["event"]))
        true_degrees = np.bincount(report["links"]["receiver"], minlength=len(self.models)) if self._oracle else None
        for batch in self._batches(events, used):
            if events["kind"][batch[0]] == "prepare":
                self._prepare(select(events, batch))
            else:
                place = np.full(len(events["kind"]), -1)
                place[batch] = range(len(batch))
                rows = np.flatnonzero(place[used["event"]] >= 0)
                mail = select(used, rows) | {"place": place[used["event"][rows]]}
                weight[rows], share[rows] = self._merge(select(events, batch), mail, true_degrees)
        self._finish_trainings([key[0] for key, _ in self._in_training])
        if self.server is not None and self.workload.model.options.private:
            # Each device is scored with the server's layers under its own latest private ones.
            shared = self._size + self._shared
            self.models[:, :shared] = self.models[self.server, :shared].clone()
        self._store.tidy(sent, self._mailbox.waiting, end, self._mailbox.max_age)
        if self.workload.arrivals:
            self.workload.collect(report["presence"]["device"], report["positions"])
            self._count_samples()
        used |= {"weight": weight, "share": share, "segment": self._store.segments(used)}
        return select(used, (share > 0) & (used["message"] != server.OWN))

    def metrics(self) -> dict[str, Tensor]:
        """The algorithm's own, with a value for each device."""
        return self.algorithm.metrics(self.state)

    def save(self) -> dict[str, Any]:
        """All that `restore` needs, as tensors and plain values."""
        return {
            "state": self.state,
            "models": self.models,
            "buffers": self._buffers,
            "degrees": self._degrees.tolist(),
            **self._acknowledgements.save(),
            "waiting": self._mailbox.save(),
            "stores": self._store.save(),
            **self.workload.save(),
        }

    def restore(self, saved: dict[str, Any]) -> None:
        self.state, self.models, self._buffers = saved["state"], saved["models"], saved["buffers"]
        self._degrees = np.array(saved["degrees"])
        self._acknowledgements.restore(saved)
        self._mailbox.restore(saved["waiting"])
        self._store.restore(saved["stores"])
        self.workload.restore(saved)
        self._count_samples()

    def _count_samples(self) -> None:
        self.held = np.array([len(own) for own in self.workload.samples])
        """How many samples each device holds."""
        if self.server is not None:
            self.algorithm.population, self.algorithm.samples = int((self.held > 0).sum()), int(self.held.sum())

    def _batches(self, events: Rows, used: Rows) -> list[NDArray[np.intp]]:
        if self._threads and self.server is None:
            return one_by_one(events, used)
        if self._threads:
            # A server reads what its devices change, so their events keep their order.
            return list(np.arange(len(events["kind"]))[:, None])
        # An attacker that sees all messages must not see one that is made later.
        return in_order(events) if self.workload.attackers.omniscient else batches(events, used)

    def _prepare(self, events: Rows) -> None:
        """A lone device trains on a thread, and the later events go on until one needs its result."""
        self._finish_trainings(events["device"].tolist())
        if self._threads:
            self._in_training.append((keys_of(events, "device")[0], self._threads.submit(lambda: self._train(events))))
        else:
            self._send(self._train(events))

    def _finish_trainings(self, devices: Collection[int], messages: Collection[Key] = ()) -> None:
        """Wait for these devices, and for the trainings behind these messages. Trainings end in their order."""
        waiting = self._in_training
        needed = [place for place, (key, _) in enumerate(waiting, 1) if key[0] in devices or key in messages]
        for _ in range(max(needed, default=0)):
            self._send(waiting.popleft()[1].result())
        # One that has ended holds a message, and those must not pile up.
        while waiting and waiting[0][1].done():
            self._send(waiting.popleft()[1].result())

    def _train(self, events: Rows) -> Prepared:
        keys, devices = keys_of(events, "device"), self.workload.tensor(events["device"]).long()
        form = self._store.format(exchange := int(events["exchange"][0]))
        # A server sends its model's buffers, and not those of its own last training.
        buffers = (
            self._buffers[devices] if self.server is None or exchange == UP else self.models[devices, self._size :]
        )
        began = events["time"] - self.workload.train_times[events["device"]]
        began = events["cycle"] * self._period if self.server is not None else began.clip(0)
        factor = self._step_decay ** keys[0][1]
        grad = self.workload.gradient(keys, began.tolist(), buffers, self.algorithm.pooled, factor=factor)
        if optimiser := self.workload.optimiser:
            optimiser.begin(grad, shared=self.algorithm.pooled)
        messages = self.algorithm.prepare(self.state, devices, exchange, grad)
        self._expect("prepare", messages, len(keys), form.width + form.scalars)
        if optimiser and grad.drawn and not optimiser.stepped:
            raise InputError(
                f"{self._name} does not train by self.train, so it cannot run with {self._changed_step[0]}."
            )
        return Prepared(events, messages, buffers)

    def _send(self, prepared: Prepared) -> None:
        events, messages, buffers = prepared.events, prepared.messages, prepared.buffers
        keys, devices = keys_of(events, "device"), self.workload.tensor(events["device"]).long()
        form = self._store.format(exchange := int(events["exchange"][0]))
        if self.server is None or exchange == UP:
            time, max_age = float(events["time"][0]), self._mailbox.max_age
            messages = self.workload.attackers.forge(messages, form.width, keys, time, max_age)
        labels = keys, events["time"].tolist(), self._degrees[events["device"]].tolist()
        codec, segments = form.codec, self._store.segments(events, "device").tolist()
        if codec.kind in ("float16", "8-bit"):
            lossy = functools.partial(form.round_trip, segments)
            messages = self.algorithm.compress(self.state, devices, messages, lossy)
        # A message with scalars is never cut.
        pieces = codec.cut(messages, segments)
        if (chosen := codec.chosen(pieces)) is not None:
            self._store.chosen.add(*labels, chosen)
        told = codec.placed(
            pieces if chosen is None else pieces * chosen, segments, pieces.new_zeros(()).expand_as(messages)
        )
        self.algorithm.sent(self.state, devices, exchange, told)
        form.payloads.add(*labels, pieces)
        if buffers.numel():
            self._buffers[devices] = buffers
            if self.server is not None:
                self.models[devices, self._size + self._shared :] = buffers[:, self._shared :]
        if self._shared:
            self._store.buffers.add(*labels, form.buffers.cut(buffers[:, : self._shared], segments))

    def _merge(self, events: Rows, mail: Rows, true_degrees: NDArray[np.intp] | None) -> tuple[Any, Any]:
        """The weight of each message, and the share of its coordinates that was there."""
        if self._in_training:
            self._finish_trainings(events["device"].tolist(), set(keys_of(mail)))
        form = self._store.format(exchange := int(events["exchange"][0]))
        coverage, weights = self._store.coverage(mail, form), np.zeros(len(mail["place"]))
        share = coverage.shares if coverage else np.ones(len(weights))
        # A part that holds no whole coordinate is no message.
        if coverage and not (share > 0).all():
            mail, coverage = select(mail, share > 0), coverage.only(share > 0)

        slots, degrees = form.payloads.find(mail)
        counts = np.bincount(mail["place"], minlength=len(events["device"]))
        # A device's degree is how many messages a coordinate had, on average.
        self._degrees[events["device"]] = np.bincount(mail["place"], share[share > 0], len(counts)).round()
        if true_degrees is not None:
            degrees = (true_degrees[mail["sender"]] / form.codec.segments).round().astype(np.int64)
        tensor, like = self.workload.tensor, self.models
        devices, ages = tensor(events["device"]).long(), tensor(mail["time"] - mail["created_at"])
        inbox = Inbox(
            counts=tensor(counts),
            acknowledged=tensor(events["acknowledged"]),
            receivers=tensor(mail["place"]),
            senders=tensor(mail["sender"]).long(),
            ages=ages.to(like),
            degrees=tensor(degrees),
            rx_power=tensor(mail["rx_power"]).to(like),
            store=form.payloads.values if len(slots) else like.new_empty(0, form.width + form.scalars),
            slots=tensor(slots),
            _coverage=coverage if len(slots) else None,
            distance=tensor(mail["distance"]).to(like),
            samples=tensor(self.held[mail["sender"]]).to(like),
            _exact_ages=ages,
            _robust=self._robust if self.server is None or exchange == UP else None,
        )
        given = self._expect("merge", self.algorithm.merge(self.state, devices, exchange, inbox), len(slots))
        if inbox._robust and len(slots) and not inbox._given and self._name not in ALGORITHMS:
            raise InputError(f"{self._name} does not merge by inbox.mix, so it cannot run with learning.aggregation.")
        in_parts = form.codec.segments > 1 or (mail["lost_frames"] != "").any()
        if in_parts and len(slots) and not (inbox._given or inbox._seen):
            raise InputError(
                f"{self._name} merges neither by inbox.mix nor from inbox.values, so it cannot run with "
                "transport.segments or learning.partial_merge."
            )
        weights[share > 0] = (inbox._given or [given])[0].cpu().numpy()
        merged = self.algorithm.model(self.state, devices)
        self.models[devices, : self._size] = self._expect("model", merged, len(devices), self._size)
        if self._shared:
            store, own = self._store.buffers, self._buffers[devices, : self._shared]
            found = tensor(store.find(mail)[0]), self._store.coverage(mail, form, of_buffers=True)
            own = merged_buffers(own, inbox, store.values, *found, keeps_own=self.server is None)
            self._buffers[devices, : self._shared] = own
        if self._buffers.numel():
            self.models[devices, self._size :] = self._buffers[devices]
        return weights, share

    def _expect(self, method: str, result: object, *shape: int) -> Tensor:
        if not (isinstance(result, Tensor) and result.shape == shape):
            got = f"one of shape {tuple(result.shape)}" if isinstance(result, Tensor) else type(result).__name__
            meant = {"prepare": "each device's message, as `traffic` declares it", "merge": "each message's weight"}
            raise InputError(
                f"{self._name}: {method} must return {meant.get(method, 'the weights of each device')}. Here that is "
                f"a tensor of shape {shape}, not {got}."
            )
        return result
