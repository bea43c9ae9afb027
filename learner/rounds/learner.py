"""The learner: one loop over a round's events, which does not know the timetable's mode or the reports' source."""

import dataclasses
from collections import defaultdict
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bridge.errors import InputError, RunError
from bridge.plan import UP
from bridge.report import Report
from bridge.rows import Rows, select
from bridge.transport import Transport
from learner import algorithms, planning
from learner.algorithms.base import Inbox
from learner.messaging import server
from learner.messaging.compression import Codec
from learner.messaging.mailbox import COLUMNS, Mailbox
from learner.messaging.payloads import Key, Payloads
from learner.rounds.workload import Workload
from learner.settings import LearnerSettings


@dataclasses.dataclass(frozen=True)
class Kind:
    """Messages of one shape: `width` values of the vectors, then the scalars."""

    width: int
    scalars: int
    codec: Codec
    payloads: Payloads

    def round_trip(self, messages: Tensor) -> Tensor:
        return torch.cat([self.codec.round_trip(messages[:, : self.width]), messages[:, self.width :]], dim=1)


class Learner:
    def __init__(
        self, settings: LearnerSettings, workload: Workload, period: float, max_age: float, transport: Transport
    ) -> None:
        self.workload = workload
        self._name, self._period = settings.learning.algorithm, period
        self._oracle = settings.learning.mixing == "oracle"
        count = len(workload.samples)
        weights, self._buffers = (
            row.repeat(count, 1) for row in (workload.model.initial, workload.model.initial_buffers)
        )
        self.models = torch.cat([weights, self._buffers], dim=1)
        """Each device's weights and buffers right after its latest merge."""
        self.algorithm = algorithms.find(self._name)(settings, workload.model.parts())
        declared = planning.declared(settings)
        self.server = settings.server.device if declared.served else None
        if declared.served:
            sizes = [len(own) for own in workload.samples if len(own)]
            self.algorithm.population, self.algorithm.samples = len(sizes), sum(sizes)
            # The deadline alone decides what is too late.
            max_age = 2 * period
        self.state = self.algorithm.init(weights)
        self._degrees, self._owed = np.zeros(count, np.int64), np.zeros(count, bool)
        self._mailbox = Mailbox(max_age, settings.learning.partial_merge, declared.served)
        self._stores = {name: Payloads() for name in ("payloads", "uploads", "chosen", "buffers")}
        self._kinds = []
        for (vectors, scalars), store in zip(declared.shapes(), self._stores.values(), strict=False):
            width = vectors * weights.shape[1]
            codec = Codec(settings.learning, width, transport, self._buffers.shape[1])
            self._kinds.append(Kind(width, scalars, codec, store))

    def advance(self, report: Report) -> Rows:
        """Handle a round's events. The result has a row for each message that a merge used."""
        end = report.round * self._period
        events, messages, used = report["events"], report["messages"], self._mailbox.sort(report, end)
        if self.server is None:
            events["acknowledged"], sent = _acknowledged(events, messages), _keys(messages)
        else:
            used = server.with_own(used, events, self.server)
            # Nothing outlives its round, whether or not it was sent.
            events["acknowledged"], sent = server.receipts(events, used, self._owed), _keys(events, "device")
        used |= {"weight": np.zeros(len(used["event"])), "share": np.ones(len(used["event"]))}
        true_degrees = np.bincount(report["links"]["receiver"], minlength=len(self.models)) if self._oracle else None
        for batch in batches(events, used):
            if events["kind"][batch[0]] == "prepare":
                self._prepare(select(events, batch))
            else:
                rows = np.flatnonzero(np.isin(used["event"], batch))
                mail = select(used, rows) | {"place": np.searchsorted(batch, used["event"][rows])}
                used["weight"][rows], used["share"][rows] = self._merge(select(events, batch), mail, true_degrees)
        wanted = set(_keys(self._mailbox.waiting))
        for store in self._stores.values():
            store.tidy(sent, wanted, end, self._mailbox.max_age)
        return select(used, (used["share"] > 0) & (used["message"] != server.OWN))

    def save(self) -> dict[str, Any]:
        """All that `restore` needs, as tensors and plain values."""
        return {
            "state": self.state,
            "models": self.models,
            "buffers": self._buffers,
            "degrees": self._degrees.tolist(),
            "owed": self._owed.tolist(),
            "waiting": {name: values.tolist() for name, values in self._mailbox.waiting.items()},
            "stores": {name: store.save() for name, store in self._stores.items()},
        }

    def restore(self, saved: dict[str, Any]) -> None:
        self.state, self.models, self._buffers = saved["state"], saved["models"], saved["buffers"]
        self._degrees, self._owed = np.array(saved["degrees"]), np.array(saved["owed"])
        self._mailbox.waiting = {name: np.array(saved["waiting"][name], kind) for name, kind in COLUMNS.items()}
        for name, store in self._stores.items():
            store.restore(saved["stores"][name])

    def _prepare(self, events: Rows) -> None:
        keys, devices = _keys(events, "device"), self.workload.tensor(events["device"]).long()
        exchange, kind = self._exchange(events)
        # A server sends its model's buffers, and not those of its own last training.
        own = self.server is None or exchange == UP
        buffers = self._buffers[devices] if own else self.models[devices, len(self.workload.model.initial) :]
        grad = self.workload.gradient(keys, buffers, self.algorithm.pooled)
        messages = self.algorithm.prepare(self.state, devices, exchange, grad)
        self._expect("prepare", messages, len(keys), kind.width + kind.scalars)
        labels = keys, events["time"].tolist(), self._degrees[events["device"]].tolist()
        if (chosen := kind.codec.chosen(messages)) is not None:
            self._stores["chosen"].add(*labels, chosen)
        elif kind.codec.kind != "none":
            messages = self.algorithm.compress(self.state, devices, messages, kind.round_trip)
        self.algorithm.sent(self.state, devices, exchange, messages if chosen is None else messages * chosen)
        kind.payloads.add(*labels, messages)
        if buffers.numel():
            self._buffers[devices] = buffers
            self._stores["buffers"].add(*labels, buffers)

    def _exchange(self, events: Rows) -> tuple[int, Kind]:
        exchange = int(events["exchange"][0])
        return exchange, self._kinds[exchange % len(self._kinds)]

    def _merge(self, events: Rows, mail: Rows, true_degrees: Any) -> tuple[Any, Any]:
        """The weight of each message, and the share of its coordinates that was there."""
        exchange, kind = self._exchange(events)
        incomplete, masks = self._masks(mail, kind.codec)
        share = np.ones(len(mail["place"]))
        share[incomplete] = masks.sum(1).cpu().numpy() / kind.width
        # A scrap that holds no whole coordinate is no message.
        useful = share > 0
        masks = masks[self.workload.tensor(useful[incomplete])]
        incomplete = (useful.cumsum() - 1)[incomplete[useful[incomplete]]]
        mail = select(mail, useful)

        payloads, numbers = kind.payloads, events["device"]
        if unknown := set(_keys(mail)) - payloads.entries.keys():
            raise RunError(
                f"The reports deliver a message that no event prepared, or whose content an earlier report has sent: "
                f"(sender, cycle, exchange) {min(unknown)}."
            )
        entries = [payloads.entries[key] for key in _keys(mail)]
        degrees = [entry.degree for entry in entries] if true_degrees is None else true_degrees[mail["sender"]]
        self._degrees[numbers] = counts = np.bincount(mail["place"], minlength=len(numbers))
        tensor, devices = self.workload.tensor, self.workload.tensor(numbers).long()
        inbox = Inbox(
            counts=tensor(counts),
            acknowledged=tensor(events["acknowledged"]),
            receivers=tensor(mail["place"]),
            senders=tensor(mail["sender"]).long(),
            ages=tensor(mail["time"] - mail["created_at"]),
            degrees=tensor(degrees).long(),
            rx_power=tensor(mail["rx_power"]),
            store=payloads.values if entries else self.models.new_empty(0, kind.width + kind.scalars),
            slots=tensor([entry.slot for entry in entries]).long(),
            incomplete=tensor(incomplete),
            masks=masks,
        )
        given = self.algorithm.merge(self.state, devices, exchange, inbox)
        weights = np.zeros(len(share))
        weights[useful] = self._expect("merge", given, len(entries)).cpu().numpy()
        size = len(self.workload.model.initial)
        self.models[devices, :size] = self._expect(
            "model", self.algorithm.model(self.state, devices), len(devices), size
        )
        if self._buffers.numel():
            self._buffers[devices] = self.models[devices, size:] = self._mean_buffers(devices, mail, inbox)
        return weights, share

    def _mean_buffers(self, devices: Tensor, mail: Rows, inbox: Inbox) -> Tensor:
        """Buffers are statistics, such as batch norm's. Under any algorithm they take the mean of whole messages."""
        store, whole = self._stores["buffers"], mail["lost_frames"] == ""
        slots = self.workload.tensor([store.entries[key].slot for key in _keys(mail)]).long()
        # What a server sends replaces a device's own, and its own update is among its messages.
        weights = whole / ((self.server is None) + np.bincount(mail["place"], whole, len(devices)))[mail["place"]]
        plain = dataclasses.replace(inbox, store=store.values, slots=slots, incomplete=slots[:0], masks=slots[:0])
        return plain.mix(self._buffers[devices], self.workload.tensor(weights))

    def _expect(self, method: str, result: object, *shape: int) -> Tensor:
        if not (isinstance(result, Tensor) and result.shape == shape):
            got = f"one of shape {tuple(result.shape)}" if isinstance(result, Tensor) else type(result).__name__
            meant = {"prepare": "each device's message, as `traffic` declares it", "merge": "each message's weight"}
            raise InputError(
                f"{self._name}: {method} must return {meant.get(method, 'the weights of each device')}. Here that is "
                f"a tensor of shape {shape}, not {got}."
            )
        return result

    def _masks(self, mail: Rows, codec: Codec) -> tuple[np.typing.NDArray[np.intp], Tensor]:
        """The messages that lack coordinates, and which coordinates each of them has."""
        broken, chosen = np.flatnonzero(mail["lost_frames"] != ""), self._stores["chosen"]
        if codec.kind == "top-k" and len(mail["place"]):
            masks = chosen.values[[chosen.entries[key].slot for key in _keys(mail)]]
            if len(broken):
                masks[broken] = codec.usable(mail["lost_frames"][broken], masks[broken])
            return np.arange(len(masks)), masks
        if len(broken):
            return broken, codec.usable(mail["lost_frames"][broken], None).to(self.models.device)
        return broken, self.models[:0].bool()


def batches(events: Rows, used: Rows) -> list[np.typing.NDArray[np.intp]]:
    """Events that can be handled together, in an order that gives the result of handling them one at a time.

    An event waits only for its device's previous event and, if it is a merge, for the training behind its messages.
    Merges take even levels and training odd ones, and a batch belongs to one exchange.
    """
    starts = np.searchsorted(used["event"], np.arange(len(events["kind"]) + 1))
    keys = _keys(used)
    latest: dict[int, int] = {}
    prepared: dict[Key, int] = {}
    levels = defaultdict(list)
    for event, (kind, own) in enumerate(zip(events["kind"], _keys(events, "device"), strict=True)):
        device, _, exchange = own
        needs = (prepared.get(key, -1) for key in keys[starts[event] : starts[event + 1]])
        level = 1 + max([latest.get(device, -1), *needs])
        level += level % 2 != (kind == "prepare")
        latest[device] = level
        if kind == "prepare":
            prepared[own] = level
        levels[level, exchange].append(event)
    return [np.array(levels[level]) for level in sorted(levels)]


def _acknowledged(events: Rows, messages: Rows) -> np.typing.NDArray[np.int64]:
    counts = np.zeros(len(events["kind"]), np.int64)
    acked = select(messages, ~np.isnan(messages["acked_at"]))
    for event in np.flatnonzero(events["kind"] == "merge") if len(acked["sender"]) else ():
        own = (acked["sender"] == events["device"][event]) & (acked["exchange"] == events["exchange"][event])
        counts[event] = np.count_nonzero(own & (acked["acked_at"] <= events["time"][event]))
    return counts


def _keys(rows: Rows, device: str = "sender") -> list[Key]:
    return list(zip(rows[device].tolist(), rows["cycle"].tolist(), rows["exchange"].tolist(), strict=True))
