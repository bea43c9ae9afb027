"""The learner: it takes an algorithm through a round's events, whatever the source of the reports."""

import dataclasses
from typing import Any

import numpy as np
import torch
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
from learner.messaging.inbox import Inbox
from learner.messaging.mailbox import Mailbox
from learner.messaging.payloads import keys_of
from learner.messaging.store import MessageStore
from learner.registry import ALGORITHMS
from learner.rounds.batching import batches, in_order
from learner.rounds.workload import Workload
from learner.settings import LearnerSettings, Learning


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
        weights, self._buffers = self.models[:, : self._size].clone(), self.models[:, self._size :].clone()
        self.algorithm = algorithms.find(self._name)(settings, model.parts())
        self.algorithm._local_optimiser = workload.optimiser
        self.server = settings.server.device if traffic.served else None
        self._count_samples()
        if traffic.served:
            # The deadline alone decides what is too late.
            max_age = 2 * period
        self.state = self.algorithm.init(weights)
        self._degrees = np.zeros(count, np.int64)
        self._mailbox = Mailbox(max_age, settings.learning.partial_merge, traffic.served)
        self._acknowledgements = Acknowledgements(count, traffic.lock_step)
        self._store = MessageStore(traffic, settings.learning, transport, self._size, self._buffers.shape[1])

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
        # An attacker that sees all messages must not see one that is made later.
        for batch in in_order(events) if self.workload.attackers.omniscient else batches(events, used):
            if events["kind"][batch[0]] == "prepare":
                self._prepare(select(events, batch))
            else:
                place = np.full(len(events["kind"]), -1)
                place[batch] = range(len(batch))
                rows = np.flatnonzero(place[used["event"]] >= 0)
                mail = select(used, rows) | {"place": place[used["event"][rows]]}
                weight[rows], share[rows] = self._merge(select(events, batch), mail, true_degrees)
        self._store.tidy(sent, self._mailbox.waiting, end, self._mailbox.max_age)
        if self.workload.arrivals:
            self.workload.collect(report["presence"]["device"], report["positions"])
            self._count_samples()
        return select(used | {"weight": weight, "share": share}, (share > 0) & (used["message"] != server.OWN))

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

    def _prepare(self, events: Rows) -> None:
        keys, devices = keys_of(events, "device"), self.workload.tensor(events["device"]).long()
        form = self._store.format(exchange := int(events["exchange"][0]))
        # A server sends its model's buffers, and not those of its own last training.
        buffers = (
            self._buffers[devices] if self.server is None or exchange == UP else self.models[devices, self._size :]
        )
        grad = self.workload.gradient(keys, buffers, self.algorithm.pooled)
        if optimiser := self.workload.optimiser:
            optimiser.begin(grad, shared=self.algorithm.pooled)
        messages = self.algorithm.prepare(self.state, devices, exchange, grad)
        self._expect("prepare", messages, len(keys), form.width + form.scalars)
        if optimiser and grad.drawn and not optimiser.stepped:
            raise InputError(
                f"{self._name} does not train by self.train, so it cannot run with {self._changed_step[0]}."
            )
        if self.server is None or exchange == UP:
            time, max_age = float(events["time"][0]), self._mailbox.max_age
            messages = self.workload.attackers.forge(messages, form.width, keys, time, max_age)
        labels = keys, events["time"].tolist(), self._degrees[events["device"]].tolist()
        if (chosen := form.codec.chosen(messages)) is not None:
            self._store.chosen.add(*labels, chosen)
        elif form.codec.kind != "none":
            messages = self.algorithm.compress(self.state, devices, messages, form.round_trip)
        self.algorithm.sent(self.state, devices, exchange, messages if chosen is None else messages * chosen)
        form.payloads.add(*labels, messages)
        if buffers.numel():
            self._buffers[devices] = buffers
            self._store.buffers.add(*labels, buffers)

    def _merge(self, events: Rows, mail: Rows, true_degrees: NDArray[np.intp] | None) -> tuple[Any, Any]:
        """The weight of each message, and the share of its coordinates that was there."""
        form = self._store.format(exchange := int(events["exchange"][0]))
        incomplete, masks = self._store.masks(mail, form.codec)
        weights, share = np.zeros(len(mail["place"])), np.ones(len(mail["place"]))
        share[incomplete] = masks.sum(1).cpu().numpy() / form.width
        # A part that holds no whole coordinate is no message.
        if not (useful := share > 0).all():
            mail, masks = select(mail, useful), masks[torch.as_tensor(useful[incomplete])]
            incomplete = (useful.cumsum() - 1)[incomplete[useful[incomplete]]]

        slots, degrees = form.payloads.find(mail)
        self._degrees[events["device"]] = counts = np.bincount(mail["place"], minlength=len(events["device"]))
        tensor, like = self.workload.tensor, self.models
        devices, ages = tensor(events["device"]).long(), tensor(mail["time"] - mail["created_at"])
        inbox = Inbox(
            counts=tensor(counts),
            acknowledged=tensor(events["acknowledged"]),
            receivers=tensor(mail["place"]),
            senders=tensor(mail["sender"]).long(),
            ages=ages.to(like),
            degrees=tensor(degrees if true_degrees is None else true_degrees[mail["sender"]]),
            rx_power=tensor(mail["rx_power"]).to(like),
            store=form.payloads.values if len(slots) else like.new_empty(0, form.width + form.scalars),
            slots=tensor(slots),
            incomplete=tensor(incomplete),
            masks=masks.to(like.device),
            distance=tensor(mail["distance"]).to(like),
            samples=tensor(self.held[mail["sender"]]).to(like),
            _exact_ages=ages,
            _robust=self._robust if self.server is None or exchange == UP else None,
        )
        given = self._expect("merge", self.algorithm.merge(self.state, devices, exchange, inbox), len(slots))
        if inbox._robust and len(slots) and not inbox._given and self._name not in ALGORITHMS:
            raise InputError(f"{self._name} does not merge by inbox.mix, so it cannot run with learning.aggregation.")
        weights[useful] = (inbox._given or [given])[0].cpu().numpy()
        merged = self.algorithm.model(self.state, devices)
        self.models[devices, : self._size] = self._expect("model", merged, len(devices), self._size)
        if self._buffers.numel():
            self._buffers[devices] = self.models[devices, self._size :] = self._mean_buffers(devices, mail, inbox)
        return weights, share

    def _mean_buffers(self, devices: Tensor, mail: Rows, inbox: Inbox) -> Tensor:
        """Buffers are statistics, such as batch norm's. Under any algorithm they take the mean of whole messages.

        Under a robust rule they take the median.
        """
        store, whole = self._store.buffers, mail["lost_frames"] == ""
        slots = self.workload.tensor(store.find(mail)[0])
        # What a server sends replaces a device's own, and its own update is among its messages.
        weights = whole / ((self.server is None) + np.bincount(mail["place"], whole, len(devices)))[mail["place"]]
        plain = dataclasses.replace(inbox, store=store.values, slots=slots, incomplete=slots[:0], masks=slots[:0])
        if not inbox._robust:
            return plain.mix(self._buffers[devices], self.workload.tensor(weights))
        robust = dataclasses.replace(plain, _robust=Learning(aggregation="median"))
        return robust._robustly(self._buffers[devices], self.workload.tensor(weights), votes=self.server is None)

    def _expect(self, method: str, result: object, *shape: int) -> Tensor:
        if not (isinstance(result, Tensor) and result.shape == shape):
            got = f"one of shape {tuple(result.shape)}" if isinstance(result, Tensor) else type(result).__name__
            meant = {"prepare": "each device's message, as `traffic` declares it", "merge": "each message's weight"}
            raise InputError(
                f"{self._name}: {method} must return {meant.get(method, 'the weights of each device')}. Here that is "
                f"a tensor of shape {shape}, not {got}."
            )
        return result
