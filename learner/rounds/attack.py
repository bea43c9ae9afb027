"""Which devices are attackers, and what they do to their labels and their messages."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bridge.support import plugins, seeds
from bridge.support.errors import InputError
from learner.data.dataset import Dataset
from learner.data.partition import Indices
from learner.settings import ATTACKS, LearnerSettings


@dataclass(frozen=True)
class AttackView:
    """What an attack of the user's own is given."""

    message: Tensor
    """What the device would send if it were honest."""
    honest: Tensor
    """A row for each honest device that has made a message within `schedule.max_age`: its latest."""
    device: int
    time: float
    rng: np.random.Generator


class Attackers:
    """An attacker runs the algorithm like any other device. Only its labels or its messages are false."""

    def __init__(self, settings: LearnerSettings, learners: NDArray[np.bool_], server: int | None) -> None:
        """Attackers are drawn from the `learners`. A server is never one."""
        self._seed, self._attack, self._served = settings.seed, settings.attack, server is not None
        self.kind, share = settings.attack.kind, settings.attack.share
        order = seeds.stream(settings.seed, "attackers").permutation(len(learners))
        total = int(learners.sum())
        count = min(round(share * total), total - 1)
        self.mask = np.zeros(len(learners), bool)
        self.mask[[device for device in order if learners[device] and device != server][:count]] = True
        self.notices = [f"attack.share = {share:g} of {total} devices makes no attacker."] * (share > 0 == count)
        self.omniscient = count > 0 and settings.attack.omniscient
        """Whether they see the honest devices' messages."""
        self.free_riders = self.mask & (self.kind == "free-rider")
        self.idle = self.free_riders & (not self._served)
        """Those that draw no batches. Under a server, a free rider reports its samples and an update of 0."""
        self.forges = count > 0 and self.kind != "label-flip" and not self.idle.any()
        self._own = plugins.load(self.kind) if count and self.kind not in ATTACKS else None
        # ALIE's attackers need so many honest devices on their side to make a majority.
        supporters = max(1, total // 2 + 1 - count)
        self._z = max(0.0, NormalDist().inv_cdf(max(0.5, 1 - supporters / max(1, total - count))))
        self.seen: dict[Any, tuple[float, Tensor]] = {}
        """Each honest device's latest message, or each part of it, with its time. It is all that changes."""

    def labels(self, dataset: Dataset, samples: list[Indices]) -> NDArray[Any]:
        """The training labels. A flipped class c is the last class minus c, and a target is mirrored at the mean."""
        if self.kind != "label-flip" or not self.mask.any():
            return dataset.train_labels
        labels = dataset.train_labels.copy()
        theirs = np.concatenate([samples[device] for device in np.flatnonzero(self.mask)])
        labels[theirs] = (2 * labels.mean(0) if dataset.regression else dataset.classes - 1) - labels[theirs]
        return labels

    def forge(self, messages: Tensor, width: int, keys: list[Any], time: float, max_age: float) -> Tensor:
        """The messages as they go out. Each key begins with its sender, and names the message's random draws.

        The first `width` values of a message are its vectors, and the scalars after them stay as they are.
        """
        if not self.forges:
            return messages
        messages = messages.clone()
        rows = list(zip(messages[:, :width], keys, strict=True))
        if self.omniscient:
            self.seen |= {key[0]: (time, row.clone()) for row, key in rows if not self.mask[key[0]]}
        for row, key in rows:
            if self.mask[key[0]]:
                honest = [message for at, message in self.seen.values() if time - at <= max_age]
                rng = seeds.stream(self._seed, "attack", *key)
                row[:] = self._forged(AttackView(row, torch.stack([row, *honest])[1:], key[0], time, rng))
        return messages

    def forge_part(
        self, part: Tensor, key: tuple[int, int, str], segment: object, time: float, max_age: float
    ) -> Tensor:
        """One tensor of a protocol's message, of any shape and type. `key` is its sender, its number and its name."""
        device, kind = key[0], (key[2], part.numel(), segment)
        values = part.flatten() if part.is_floating_point() else part.flatten().float()
        if not self.mask[device]:
            self.seen |= {(device, *kind): (time, values)} if self.omniscient else {}
            return part
        honest = [each for own, (at, each) in self.seen.items() if own[1:] == kind and time - at <= max_age]
        rng = seeds.stream(self._seed, "attack", *key)
        forged = self._forged(AttackView(values, torch.stack([values, *honest])[1:], device, time, rng))
        if part.dtype == torch.bool:
            # Truth values stand for signs.
            return part.logical_not() if self.kind == "sign-flip" else forged.view_as(part) > 0.5
        if not part.is_floating_point():
            forged = forged.round().clamp(torch.iinfo(part.dtype).min, torch.iinfo(part.dtype).max)
        return forged.to(part).view_as(part)

    def _forged(self, view: AttackView) -> Tensor:
        message, scale = view.message, self._attack.scale
        scale = scale if scale is not None else self._z if self.kind == "alie" else 1.0
        if self._own:
            forged = self._own(view)
            if not (isinstance(forged, Tensor) and forged.shape == message.shape):
                raise InputError(
                    f"{self.kind} must return a tensor in the shape of view.message, {tuple(message.shape)}."
                )
            return forged.detach()
        if self.kind == "sign-flip":
            return -scale * message
        if self.kind == "noise":
            return message + scale * message.new_tensor(view.rng.standard_normal(len(message)))
        if self.kind == "alie":
            # "A little is enough" (Baruch, Baruch and Goldberg 2019).
            return view.honest.mean(0) - scale * view.honest.std(0) if len(view.honest) > 1 else message
        return torch.zeros_like(message)
