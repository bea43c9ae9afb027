"""The settings of the learner. They can be read without torch."""

from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from bridge.contract.federated import Server
from bridge.support.plugins import REFERENCE
from bridge.support.settings import Seeded, Table, one_of
from learner.algorithm_settings import AlgorithmSettings
from learner.registry import ALGORITHMS, DATASETS, METHODS, MODELS


def is_builtin(dataset: str) -> bool:
    """Any other data set is a path."""
    return _plain(dataset) in DATASETS


def _plain(dataset: str) -> str:
    spelled = dataset.lower().replace("-", "").replace("_", "")
    return next((name for name in DATASETS if name.replace("-", "") == spelled), dataset)


class Data(Table):
    dataset: str = "mnist"
    """A data set that `hyperprism list` names, an .npz file, a folder of images, or "file.py:function"."""
    fallback: Literal["mnist", "mnist-5k"] | None = None
    """The data set to use, with a warning, if data.dataset is mnist and MNIST is not available."""
    validation: float = Field(0.0, ge=0, le=0.5)
    """The share of the training data that is held back and scored on in place of the test set, for tuning."""
    normalise: bool = False
    """Give each channel a mean of 0 and a standard deviation of 1 over the training data."""
    augment: bool = False
    """Mirror and shift training images at random."""
    partition: Literal["iid", "stratified", "dirichlet", "equal-dirichlet", "shards", "quantity", "place"] = "dirichlet"
    """How the training data is split between devices."""
    alpha: float = Field(0.1, ge=0.001, le=1e6)
    """The Dirichlet concentration. A smaller value gives each device fewer labels under the two Dirichlet splits, and
    more unequal sizes under "quantity".
    """
    shards: int = Field(2, ge=1, le=1000)
    """shards: how many shards of the label-sorted samples each device gets."""
    regions: int = Field(5, ge=1, le=10)
    """place: the number of strips into which the area is cut, each with labels of its own."""

    @field_validator("dataset")
    @classmethod
    def _named(cls, dataset: str) -> str:
        return _plain(dataset)


class Learning(Table):
    algorithm: str = "hyperprism"
    """The update rule: one that `hyperprism list` names, or "file.py:Class"."""
    model: str = "logistic"
    """The model that every device trains: logistic, mlp, mlp-100, lenet5, cnn, or "file.py:Class"."""
    learning_rate: float = Field(0.01, ge=0, le=1e30)
    """The step size."""
    batch_size: int = Field(128, ge=1, le=10_000)
    """The number of samples in each step, drawn with replacement."""
    local_steps: int = Field(4, ge=1, le=10_000)
    """The number of SGD steps that a device takes in each cycle."""
    mixing: Literal["metropolis", "oracle", "uniform"] = "metropolis"
    """The rule for a message's weight: Metropolis weights from the degree that its sender reported, the same from the
    sender's true degree ("oracle"), or 1 / (1 + n) for each of n messages.
    """
    half_life: float | None = Field(None, gt=0)
    """A message's weight is halved for each so many seconds of its age. By default age has no effect."""
    partial_merge: bool = False
    """Whether to merge the coordinates that did arrive from a message that lost some of its frames."""
    compression: Literal["none", "float16", "8-bit", "top-k"] = "none"
    """How the values in a message are compressed."""
    top_k: float = Field(0.1, gt=0, le=1)
    """top-k: the share of the coordinates that is sent."""
    backend: Literal["cpu", "cuda", "auto"] = "cpu"
    """Where data and state are kept. "auto" takes a GPU if there is one."""

    @field_validator("algorithm", "model")
    @classmethod
    def _known(cls, name: str, info: ValidationInfo) -> str:
        known = METHODS if info.field_name == "algorithm" else MODELS
        return name if REFERENCE.fullmatch(name) else one_of(name, known, ' or "file.py:Class"')


class Evaluation(Table):
    every: int = Field(1, ge=1)
    """The number of rounds between two scorings of the models on the test set."""
    samples: int | None = Field(None, ge=1)
    """The number of test samples to score on, which are the same for every seed. The default is all."""
    stop_at: float | None = Field(None, gt=0, le=1)
    """End the run after the first scored round that has this accuracy."""


class CommonSettings(Seeded):
    data: Data = Data()
    learning: Learning = Learning()
    evaluation: Evaluation = Evaluation()
    server: Server = Server()


class LearnerSettings(AlgorithmSettings, CommonSettings):
    plugin: dict[str, Any] = Field({})
    """The settings of an algorithm of your own."""

    @model_validator(mode="after")
    def _possible(self) -> Self:
        name = self.learning.algorithm
        if name in ALGORITHMS and ALGORITHMS[name].divides_by_step and self.learning.learning_rate == 0:
            raise ValueError(f"{name} needs a learning.learning_rate above 0, as its rule divides by it.")
        if self.token_gossip.spend > self.token_gossip.capacity:
            raise ValueError("token_gossip.spend is larger than token_gossip.capacity.")
        if self.adom.smallest_eigenvalue > self.adom.largest_eigenvalue:
            raise ValueError("adom.smallest_eigenvalue is larger than adom.largest_eigenvalue.")
        return self
