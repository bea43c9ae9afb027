"""The messages that an algorithm gets for a merge."""

from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional

from learner.messaging.aggregation import aggregate
from learner.messaging.coverage import Coverage
from learner.settings import Learning


@dataclass(frozen=True)
class Inbox:
    """The messages of several devices' merges. Tensors have an entry for each message, grouped by receiver.

    Places and counts of messages are integers. All other numbers have the type of the weights.
    """

    counts: Tensor
    """For each device in hand, how many messages it has."""
    acknowledged: Tensor
    """For each device in hand, how many of its own unicasts of this exchange were acknowledged since its last merge.
    In a download from a server it is 1 if the server has merged the device's last upload."""
    receivers: Tensor
    """Places among the devices in hand."""
    senders: Tensor
    ages: Tensor
    degrees: Tensor
    """How many messages the sender had in its last merge, or its true degree under oracle mixing."""
    rx_power: Tensor
    store: Tensor
    slots: Tensor
    """The rows of `store` that hold the payloads."""
    _coverage: Coverage | None = None
    """Which coordinates each message has, unless all have all. A row of `store` is then one segment."""
    distance: Tensor = field(default_factory=Tensor)
    samples: Tensor = field(default_factory=Tensor)
    """How many training samples the sender holds."""
    _exact_ages: Tensor | None = None
    """In float64, as the weights in `merges` are."""
    _robust: Learning | None = None
    """The settings, if `learning.aggregation` is not the mean."""
    _given: list[Tensor] = field(default_factory=list)
    """For each time that the messages did not simply get the weights that were asked for, those that they got."""
    _seen: list[bool] = field(default_factory=list)
    """It is not empty once `values` has shown what is missing."""
    _rule: list[Tensor] = field(default_factory=list)
    """The senders' degrees, once `_counted_weights` has made weights from them."""

    @property
    def values(self) -> Tensor:
        """A copy of each message, with NaN where a coordinate did not arrive."""
        stored, coverage = self.store[self.slots], self._coverage
        self._seen.append(True)
        if coverage is None:
            return stored
        values = stored.new_full((len(stored), coverage.width), torch.nan)
        for message, (row, piece) in enumerate(zip(values, stored, strict=True)):
            arrived = coverage.spread(coverage.arrived[message], span := coverage.span(message))
            row[span] = piece[: len(arrived)].where(arrived, torch.nan)
        return torch.cat([values, stored[:, len(coverage.blocks) :]], dim=1)

    def total(self, like: Tensor, weights: Tensor) -> Tensor:
        """The weighted sum of each device's messages, in which whatever is missing counts as 0."""
        zeros = torch.zeros_like(like)
        if self._coverage is None:
            return self._mean(zeros, weights)
        return self._mean_of_parts(zeros, weights[:, None] * self._coverage.arrived)

    def mix(self, own: Tensor, weights: Tensor) -> Tensor:
        """Each device's row of `own` combined with its messages, by `learning.aggregation`.

        Each coordinate is combined with the messages that have it, as if the others had not come.
        """
        if self._robust:
            return self._robustly(own, weights)
        if self._coverage is None:
            return self._mean(own, weights)
        by_block = weights.double()[:, None] * self._gains(weights)
        self._given.append(self._coverage.mean(by_block))
        return self._mean_of_parts(own, by_block)

    def _counted_weights(self, degrees: Tensor) -> Tensor:
        """1 / (1 + max(n, degree)) for each of a receiver's n messages. `mix` then counts n in each coordinate."""
        self._rule[:] = [degrees]
        return 1 / (1 + torch.maximum(self.counts[self.receivers], degrees).double())

    def _gains(self, weights: Tensor) -> Tensor:
        """By (message, block), the factor on its weight. It is 1 if all messages have the block, and 0 without it."""
        coverage, weights = self._coverage, weights.double()
        assert coverage
        if self._rule:
            counts, degrees = coverage.totals(self.receivers, torch.ones_like(weights)[:, None]), self._rule[0][:, None]
            gains = (1 + torch.maximum(self.counts[self.receivers, None], degrees)) / (
                1 + torch.maximum(counts, degrees)
            )
        else:
            # The weights that are left, the receiver's own among them, are scaled to add up to 1.
            own = 1 - weights.new_zeros(len(self.counts)).index_add_(0, self.receivers, weights)[self.receivers, None]
            left = own + coverage.totals(self.receivers, weights[:, None])
            gains = (1 / left).where((left > 1e-12) & (own > -1e-6), 1)
        return gains * coverage.arrived

    def _robustly(self, own: Tensor, weights: Tensor, votes: bool = True) -> Tensor:
        assert self._robust
        mixed, weights, coverage = own.clone(), weights.double(), self._coverage
        given = torch.zeros_like(weights)
        if coverage is None:
            places = torch.arange(len(weights), device=weights.device).split(self.counts.tolist())
            for receiver, rows in ((receiver, rows) for receiver, rows in enumerate(places) if len(rows)):
                mixed[receiver], given[rows] = aggregate(
                    self._robust, own[receiver], self.store[self.slots[rows]], None, weights[rows], votes
                )
        else:
            gains = self._gains(weights)
            for receiver, group in coverage.groups(self.receivers):
                if (own_gains := coverage.spread(gains[group], span := coverage.span(group[0]))).numel():
                    messages = self.store[self.slots[group], : own_gains.shape[1]]
                    mixed[receiver, span], given[group] = aggregate(
                        self._robust, own[receiver, span], messages, own_gains, weights[group], votes, coverage.width
                    )
        self._given.append(given)
        return mixed

    def _mean(self, own: Tensor, weights: Tensor) -> Tensor:
        weights = weights.to(own.dtype)
        if not len(weights):
            return own
        starts = self.counts.cumsum(0) - self.counts
        mixed = functional.embedding_bag(self.slots, self.store, starts, mode="sum", per_sample_weights=weights)
        return mixed.addcmul_(own, 1 - torch.segment_reduce(weights, "sum", lengths=self.counts)[:, None])

    def _mean_of_parts(self, own: Tensor, by_block: Tensor) -> Tensor:
        coverage, mixed, by_block = self._coverage, own.clone(), by_block.to(own.dtype)
        assert coverage
        even, slots = (by_block == by_block[:, :1]).all(1).tolist(), self.slots.tolist()
        for receiver, group in coverage.groups(self.receivers):
            row = mixed[receiver, span := coverage.span(group[0])]
            if not len(row):
                continue
            store, rest = self.store[:, : len(row)], 1 - by_block[group].sum(0)
            row *= rest[0] if all(even[each] for each in group) else coverage.spread(rest, span)
            for each in group:
                row.addcmul_(
                    store[slots[each]], by_block[each, :1] if even[each] else coverage.spread(by_block[each], span)
                )
        return mixed
