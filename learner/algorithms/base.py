"""What an algorithm is given, and what it must do. It knows nothing of sockets, files or ns-3."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from torch import Tensor

from bridge.support.settings import Table
from learner.messaging.inbox import Inbox as Inbox
from learner.models.gradient import Gradient as Gradient
from learner.models.optimiser import Optimiser, regularised
from learner.settings import LearnerSettings
from learner.traffic import Traffic

State = dict[str, Tensor]
"""Named tensors, with a row for each device."""
Lossy = Callable[[Tensor], Tensor]


class Algorithm(ABC):
    """`devices` holds the rows in hand, each at most once. Methods change `state` in place."""

    class Settings(Table):
        """A plug-in's own settings. They are given under [plugin], and stand in `options`."""

    pooled = False
    """Whether batches are drawn from all devices' data, which only a bound may do."""
    population: int
    samples: int
    """With a server: how many devices have data, and how many samples they have together."""
    _local_optimiser: Optimiser | None = None
    """Unless the local step is plain SGD. The learner has told it which devices are in hand."""
    _tensor_scales: Callable[[], Tensor]
    """For each coordinate, the size of its tensor as the run began."""

    def __init__(self, settings: LearnerSettings, parts: list[tuple[int, slice]]) -> None:
        self.settings = settings
        self.parts = parts
        self.options: Any = self.Settings(**settings.plugin) if self.Settings.model_fields else None

    @staticmethod
    def traffic(options: Any) -> Traffic:
        """What a plug-in sends. Built-in algorithms say it in `learner.registry`, which needs no torch."""
        return Traffic()

    def init(self, weights: Tensor) -> State:
        """From every device's first model."""
        return {"x": weights.clone()}

    @abstractmethod
    def prepare(self, state: State, devices: Tensor, exchange: int, grad: Gradient) -> Tensor:
        """Train, and return each device's message."""

    @abstractmethod
    def merge(self, state: State, devices: Tensor, exchange: int, inbox: Inbox) -> Tensor:
        """Take in the messages, and return the weight that each was given."""

    def model(self, state: State, devices: Tensor) -> Tensor:
        """The weights to score and to save."""
        return state["x"].index_select(0, devices)

    def compress(self, state: State, devices: Tensor, messages: Tensor, lossy: Lossy) -> Tensor:
        """The messages as their receivers decode them."""
        return lossy(messages)

    def sent(self, state: State, devices: Tensor, exchange: int, messages: Tensor) -> None:  # noqa: B027
        """Told what went out after compression, with 0 for a coordinate that was left out."""

    def metrics(self, state: State) -> dict[str, Tensor]:
        """Columns of its own for `metrics.csv`, with a value for each device."""
        return {}

    def train(self, x: Tensor, grad: Callable[[Tensor], Tensor]) -> Tensor:
        """`local_steps` steps of `learning.optimiser`, in place."""
        for _ in range(self.settings.learning.local_steps):
            self._local_step(x, grad(x), x)
        return x

    def _local_step(self, x: Tensor, gradients: Tensor, weights: Tensor) -> None:
        """Move x in place. The gradients were taken at `weights`, which x stands for."""
        if self._local_optimiser:
            self._local_optimiser.step(x, gradients, weights)
        else:
            x.sub_(gradients, alpha=self.settings.learning.learning_rate)

    def mean_gradient(self, x: Tensor, grad: Gradient) -> Tensor:
        """Over `local_steps` batches, so that a method with one step a cycle sees as many samples as the others."""
        steps = self.settings.learning.local_steps
        return regularised(sum((grad(x) for _ in range(steps - 1)), grad(x)) / steps, x, self.settings.learning)

    def mixing_weights(self, inbox: Inbox) -> Tensor:
        """a_ij = 1 / (1 + max(n_i, N_j)), or 1 / (1 + n_i) under uniform mixing, halved with each half-life of age."""
        uniform = self.settings.learning.mixing == "uniform"
        return self._aged(inbox._counted_weights(inbox.degrees * (not uniform)), inbox)

    def _aged(self, weights: Tensor, inbox: Inbox) -> Tensor:
        ages, half_life = (
            inbox.ages if inbox._exact_ages is None else inbox._exact_ages,
            self.settings.learning.half_life,
        )
        return weights * 0.5 ** (ages / half_life) if half_life else weights
