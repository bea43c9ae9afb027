"""Epidemic Learning (de Vos et al. 2023), in its local variant."""

from torch import Tensor

from learner.algorithms.base import Inbox
from learner.algorithms.dpsgd import DPSGD


class Epidemic(DPSGD):
    """A device trains, sends to a few random neighbours, and takes the mean of its own model and all that arrived."""

    def mixing_weights(self, inbox: Inbox) -> Tensor:
        return self._aged(inbox._counted_weights(0 * inbox.degrees), inbox)
