"""A model's buffers are statistics, such as batch norm's, and are merged alike under any method."""

import dataclasses

import torch
from torch import Tensor

from learner.messaging.coverage import Coverage
from learner.messaging.inbox import Inbox
from learner.settings import Learning


def merged_buffers(
    own: Tensor, inbox: Inbox, store: Tensor, slots: Tensor, coverage: Coverage | None, keeps_own: bool
) -> Tensor:
    """The mean with the buffers of the inbox's messages, or the median under a robust rule.

    What a server sends replaces a device's own, and its own update is among its messages.
    """
    robust = Learning(aggregation="median") if inbox._robust else None
    plain = dataclasses.replace(
        inbox, store=store, slots=slots, _coverage=coverage, _robust=robust, _given=[], _rule=[]
    )
    weights = 1 / (keeps_own + inbox.counts[inbox.receivers].to(torch.float64))
    return plain._robustly(own, weights, keeps_own) if robust else plain.mix(own, weights)
