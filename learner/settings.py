"""The settings of the learner. They can be read without torch."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from bridge.contract.federated import Server
from bridge.support.plugins import REFERENCE
from bridge.support.settings import Seeded, Table, one_of, setting
from learner.algorithm_settings import AlgorithmSettings, Momentum
from learner.registry import ALGORITHMS, DATASETS, METHODS, MODELS, OPTIMISER

LOSSES = {"cross-entropy": "classification", "mse": "regression", "mae": "regression"}
ATTACKS = ("label-flip", "sign-flip", "noise", "alie", "free-rider")
TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".data", ".parquet", ".pq", ".geoparquet")


def _as_names(given: Any) -> Any:
    """One name may stand in place of a list, and a number in place of its text."""
    names = [given] if type(given) in (str, int, float) else given
    return [str(name) if type(name) in (int, float) else name for name in names] if isinstance(names, list) else names


Names = Annotated[list[str], BeforeValidator(_as_names)]


def is_builtin(dataset: str) -> bool:
    """Any other data set is a path."""
    return _plain(dataset) in DATASETS


def is_table(dataset: str) -> bool:
    return dataset.lower().removesuffix(".gz").endswith(TABLE_ENDINGS)


def _plain(dataset: str) -> str:
    spelled = dataset.lower().replace("-", "").replace("_", "")
    return next((name for name in DATASETS if name.replace("-", "") == spelled), dataset)


class Data(Table):
    dataset: str = setting("mnist", label="data set")
    """A data set that `hyperprism list` names, a CSV or Parquet table, an .npz file, a folder of images, or
    "file.py:function".
    """
    target: Names = Field([])
    """The column of a table that is to be predicted. Regression may have a list of columns."""
    features: Names = Field([])
    """The columns of a table to predict it from. The default is all other columns of numbers."""
    owner: str | None = None
    """The column of a table that says whose each row is."""
    time: str | None = None
    """The column of a table that says when each row was recorded, as a number or a date."""
    time_unit: float | None = Field(None, gt=0, le=1e9)
    """The seconds in one unit of data.time. The default is the unit that ends its title, or else 1."""
    start: float | str | None = None
    """The value of the column data.time at which the run begins. The default is its earliest."""
    missing: Literal["refuse", "drop", "mean"] = "refuse"
    """What to do about a missing value in a table: stop with a message, drop its row, or take its column's mean."""
    missing_values: Names = Field([])
    """Further values that mean a missing one in a table, such as -999 or "unknown"."""
    text: Names = Field([])
    """The columns of a table that hold text, even where it looks like a number."""
    test: str | None = None
    """A second table with the same columns, which is the test set."""
    test_share: float = Field(0.2, gt=0, lt=1)
    """The share of each owner's samples that becomes the test set, if your own data has none. With data.time these are
    the latest.
    """
    fallback: Literal["mnist", "mnist-5k"] | None = None
    """The data set to use, with a warning, if data.dataset is mnist and MNIST is not available."""
    validation: float = Field(0.0, ge=0, le=0.5)
    """The share of the training data that is held back and scored on in place of the test set, for tuning."""
    normalise: bool = setting(False, label="normalised data")
    """Give each channel or column a mean of 0 and a standard deviation of 1 over the training data. The default is
    true for a table and for a deep built-in model. With learning.weights it is that of the run that made them.
    """
    augment: bool = False
    """Mirror and shift training images at random."""
    partition: Literal["iid", "stratified", "dirichlet", "equal-dirichlet", "shards", "quantity", "place", "owner"] = (
        "dirichlet"
    )
    """How the training data is split between devices."""
    alpha: float = setting(0.1, label="Dirichlet alpha", ge=0.001, le=1e6)
    """The Dirichlet concentration. A smaller value gives each device fewer labels under the two Dirichlet splits, and
    more unequal sizes under "quantity".
    """
    shards: int = Field(2, ge=1, le=1000)
    """How many shards of the label-sorted samples each device gets."""
    regions: int = Field(5, ge=1, le=10)
    """The number of strips into which the area is cut, each with labels of its own."""
    arrival: Literal["start", "time", "place"] = "start"
    """When a device gets its samples: all at the start, over time, or in the strips that it visits. With data.time the
    default is "time".
    """
    rate: float = setting(10.0, label="samples a second", gt=0, le=1e9)
    """The samples that a device collects in a second, unless they are there from the start or data.time times them."""

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_a_table(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and is_table(str(given.get("dataset")))):
            return given
        return {"normalise": True, "arrival": "time" if given.get("time") else "start"} | given

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.partition == "owner" and is_builtin(self.dataset):
            raise ValueError(f'data.partition = "owner" needs data of your own, as {self.dataset} has no owners.')
        if self.partition == "owner" and is_table(self.dataset) and not self.owner:
            raise ValueError('data.partition = "owner" needs data.owner, the column that says whose each row is.')
        return self

    @field_validator("dataset")
    @classmethod
    def _named(cls, dataset: str) -> str:
        return _plain(dataset)


class Learning(Table):
    algorithm: str = "hyperprism"
    """The update rule: one that `hyperprism list` names, or "file.py:Class"."""
    model: str = "logistic"
    """The model that every device trains: one that `hyperprism list` names, or "file.py:Class"."""
    weights: str | None = None
    """A file with the weights to start from: a run's models.pt, or a saved state_dict."""
    loss: str = "cross-entropy"
    """The loss: cross-entropy for classification, mse or mae for regression, or "file.py:function"."""
    task: Literal["classification", "regression"] | None = None
    """What a loss of your own is for. It is needed only if the targets are whole numbers, which could be either."""
    learning_rate: float = setting(0.01, label="learning rate", ge=0, le=1e30)
    """The size of a step. The default is the method's own, which is lowered for a deep model, for trained weights,
    for data of your own and for momentum or Adam.
    """
    batch_size: int = Field(128, ge=1, le=10_000)
    """The number of samples in each step, drawn with replacement."""
    local_steps: int = Field(4, ge=1, le=10_000)
    """The number of steps that a device takes in each cycle."""
    optimiser: Literal["sgd", "momentum", "adam"] = "sgd"
    """How a local step follows from the gradient."""
    momentum: Momentum = 0.9
    """The decay rate of the past gradients, which is Adam's beta1."""
    beta2: Momentum = 0.999
    """The decay rate of the mean squared gradient."""
    eps: float = Field(1e-8, ge=1e-30, le=1000)
    """A small number that is added to the divisor."""
    weight_decay: float = Field(0.0, ge=0, le=1e30)
    """The L2 weight decay, which is added to the gradient after clipping."""
    clip: float | None = setting(None, label="gradient clipping", gt=0)
    """The norm to which each step's gradient is clipped. By default there is no clipping."""
    schedule: Literal["constant", "step", "exponential", "cosine"] = setting("constant", label="learning rate schedule")
    """How the learning rate falls from round to round. All devices follow the same clock, however slow they are."""
    decay_cycles: int = Field(100, ge=1)
    """The number of rounds over which the schedule takes the learning rate down by learning.decay_factor."""
    decay_factor: float = Field(0.1, ge=0, le=1)
    """What the schedule has multiplied the learning rate by after learning.decay_cycles."""
    warmup_cycles: int = Field(0, ge=0)
    """The number of rounds over which the learning rate first rises to learning.learning_rate. The schedule follows."""
    weighting: Literal["equal", "samples"] = "equal"
    """Whether in gossip all devices count equally, or each one's gradient is scaled by its samples over their mean."""
    mixing: Literal["metropolis", "oracle", "uniform"] = "metropolis"
    """The rule for a message's weight: Metropolis weights from the degree that its sender reported, the same from the
    sender's true degree ("oracle"), or 1 / (1 + n) for each of n messages.
    """
    aggregation: Literal["mean", "median", "trimmed-mean", "clipped"] = "mean"
    """How a merge combines the messages. All rules but the mean are meant to withstand attackers."""
    trim: float = Field(0.3, ge=0, lt=0.5)
    """The share of the values that is dropped at each end."""
    radius: float | None = Field(None, gt=0)
    """The distance to which messages are clipped. By default each merge takes the largest distance among the
    nearer half of its messages.
    """
    half_life: float | None = setting(None, "s", gt=0)
    """A message's weight is halved for each so many seconds of its age. By default age has no effect."""
    partial_merge: bool = False
    """Whether to merge what did arrive of a message that lost frames. Each coordinate is mixed over those who
    delivered it.
    """
    shared: Names = setting([], label="shared layers")
    """Patterns of the names of the parameters that are sent and merged, such as "body.*". The others stay with each
    device, which is then scored on test data of its own. By default all are shared.
    """
    compression: Literal["none", "float16", "8-bit", "top-k"] = "none"
    """How the values in a message are compressed."""
    top_k: float = setting(0.1, label="top-k share", gt=0, le=1)
    """The share of the coordinates that is sent."""
    precision: Literal["float32", "bfloat16"] = "float32"
    """The type in which training computes, by torch.autocast. Weights, messages and scoring stay in float32."""
    backend: Literal["cpu", "cuda", "auto"] = "cpu"
    """Where data and state are kept. "auto" takes a GPU if there is one."""

    @field_validator("algorithm", "model")
    @classmethod
    def _known(cls, name: str, info: ValidationInfo) -> str:
        known = METHODS if info.field_name == "algorithm" else MODELS
        return name if REFERENCE.fullmatch(name) else one_of(name, known, ' or "file.py:Class"')

    @field_validator("loss")
    @classmethod
    def _known_loss(cls, name: str) -> str:
        return name if REFERENCE.fullmatch(name) else one_of(name, LOSSES, ' or "file.py:function"')

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.task and self.task != self.known_task:
            raise ValueError(f"learning.task is {self.task}, but learning.loss = {self.loss!r} is for the other task.")
        return self

    @property
    def known_task(self) -> str | None:
        """None if the targets have to tell."""
        return LOSSES.get(self.loss, self.task)

    def beyond_plain_sgd(self) -> list[str]:
        """The settings that make a local step more than x - eta g."""
        names = "optimiser", "weight_decay", "clip", "schedule", "warmup_cycles"
        return [f"learning.{name}" for name in names if getattr(self, name) != Learning.model_fields[name].default]


class Evaluation(Table):
    every: int | None = setting(None, label="rounds between scorings", ge=1)
    """The number of rounds between two scorings of the models on the test set. Without this and evaluation.samples,
    each round is scored on slices of the test set, and the last on all of it.
    """
    samples: int | None = setting(None, label="test samples", ge=1)
    """The number of test samples to score on, which are the same for every seed. The default is all."""
    stop_at: float | None = Field(None, gt=0)
    """End the run after the first scored round that has this accuracy or, in regression, at most this RMSE."""
    local: bool | None = None
    """Whether each device is also scored on test data of its own. By default it is if data.partition is "owner"."""
    metrics: Names = Field([])
    """Metrics of your own, each as "file.py:function"."""

    @field_validator("metrics")
    @classmethod
    def _functions(cls, names: list[str]) -> list[str]:
        if wrong := [name for name in names if not REFERENCE.fullmatch(name)]:
            raise ValueError(f'must name each metric as "file.py:function", not {wrong[0]!r}.')
        taken = ["accuracy", "rmse", "mae", "r2", "loss"]
        for name in (reference.rpartition(":")[2] for reference in names):
            if name in taken or name.startswith("local_"):
                raise ValueError(f"must not have a metric called {name}, which is taken. Rename the function.")
            taken.append(name)
        return names


class Attack(Table):
    share: float = setting(0.0, label="share of attackers", ge=0, lt=1)
    """The share of the devices that are attackers."""
    kind: str = setting("sign-flip", label="attack")
    """What they do: label-flip, sign-flip, noise, alie, free-rider, or "file.py:function"."""
    scale: float | None = Field(None, ge=0, le=1e30)
    """The strength of the attack. It is the factor of sign-flip and the standard deviation of noise, both 1 by default,
    and the z of alie, which by default follows from the number of attackers.
    """

    @field_validator("kind")
    @classmethod
    def _known(cls, name: str) -> str:
        return name if REFERENCE.fullmatch(name) else one_of(name, ATTACKS, ' or "file.py:function"')

    @property
    def omniscient(self) -> bool:
        """Whether attackers see the honest devices' messages."""
        return self.kind == "alie" or self.kind not in ATTACKS


class CommonSettings(Seeded):
    data: Data = Data()
    learning: Learning = Learning()
    evaluation: Evaluation = Evaluation()
    attack: Attack = Attack()
    server: Server = Server()

    def measures(self, regression: bool) -> list[str]:
        own = [reference.rpartition(":")[2] for reference in self.evaluation.metrics]
        return [*(["rmse", "mae", "r2"] if regression else ["accuracy"]), *own]

    def metrics(self, regression: bool) -> list[str]:
        """The names of all that the models are scored by, beginning with the main one."""
        names = self.measures(regression)
        return names * (not self.learning.shared) + [f"local_{name}" for name in names if self.scored_locally]

    @property
    def scored_locally(self) -> bool:
        if self.learning.shared:
            return True
        return self.data.partition == "owner" if self.evaluation.local is None else self.evaluation.local

    @property
    def traced(self) -> bool:
        """Whether a trace names the devices. Only the whole scenario knows of traces."""
        return False

    @property
    def area(self) -> list[float] | None:
        """The sides of the area that the devices fill, if they fill one. Only the whole scenario knows it."""
        return None

    @property
    def segments(self) -> int:
        """Into how many a model is cut. Only the whole scenario knows its transport."""
        return 1

    def plugins(self) -> list[str]:
        """The values of all settings that can name code which the learner runs."""
        learning = self.learning
        return [learning.algorithm, learning.model, learning.loss, self.attack.kind, *self.evaluation.metrics]


class LearnerSettings(AlgorithmSettings, CommonSettings):
    plugin: dict[str, Any] = Field({})
    """The settings of an algorithm of your own."""

    @property
    def steps(self) -> int:
        """The gradients that a device takes in a cycle."""
        return self.adom.inner_steps or self.learning.local_steps

    def steps_for(self, samples: int) -> int:
        """The steps of a device with so many samples, when it trains for a server."""
        epochs = self.federated.local_epochs
        return epochs * math.ceil(samples / self.learning.batch_size) if epochs else self.learning.local_steps

    @property
    def second_order(self) -> bool:
        """Whether devices that train for a server use AdaHessian."""
        return (self.federated.optimiser or self.learning.algorithm) in ("adahessian", "fedhc")

    @property
    def needs_optimiser(self) -> bool:
        """A built-in algorithm with a server, or with a step of its own, applies clipping and weight decay itself."""
        changed, spec = set(self.learning.beyond_plain_sgd()), ALGORITHMS.get(self.learning.algorithm)
        own_step = spec and (spec.traffic(self).served or not spec.settings >= OPTIMISER)
        return bool(changed & OPTIMISER if own_step else changed)

    @model_validator(mode="after")
    def _possible(self) -> Self:
        name = self.learning.algorithm
        if name in ALGORITHMS and ALGORITHMS[name].divides_by_step and self.learning.learning_rate == 0:
            raise ValueError(f"{name} needs a learning.learning_rate above 0, as its rule divides by it.")
        if self.token_gossip.spend > self.token_gossip.capacity:
            raise ValueError("token_gossip.spend is larger than token_gossip.capacity.")
        if self.adom.smallest_eigenvalue > self.adom.largest_eigenvalue:
            raise ValueError("adom.smallest_eigenvalue is larger than adom.largest_eigenvalue.")
        if is_builtin(self.data.dataset) and self.learning.known_task == "regression":
            raise ValueError(f"{self.data.dataset} has classes, so learning.loss cannot be one for regression.")
        if self.learning.known_task == "classification" and (self.evaluation.stop_at or 0) > 1:
            raise ValueError(f"evaluation.stop_at is an accuracy from 0 to 1, not {self.evaluation.stop_at:g}.")
        return self
