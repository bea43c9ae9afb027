"""Each algorithm's own table of settings, so that one file serves a comparison. They can be read without torch."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from bridge.contract.plan import MAX_EXCHANGES, MAX_PEERS
from bridge.support.settings import Share, Table

Momentum = Annotated[float, Field(ge=0, lt=1)]


class HyperPrismSettings(Table):
    power: Literal["adaptive"] | float = "adaptive"
    """The power p of the mirror map: a number from 1 to 25, or chosen by each device's hypernetwork."""
    scale: float = Field(1.0, ge=0.001, le=1000)
    """The weight scale s. Deep models need less than 1."""
    hypernetwork_rate: float = Field(0.01, ge=0, le=1000)
    """The hypernetwork's step size."""
    gradient_input: bool = False
    """Whether the hypernetwork also sees the gradient, as in the paper's prose."""
    order: Literal["step-then-mix", "mix-then-step"] = "step-then-mix"
    """Whether a message holds the cycle's training. In equation 6 as printed it does not."""
    drift_gain: Share = 0.0
    """How much of a merge's change goes into the drift correction. 0 switches it off."""
    forgetting: Share = 0.02
    """The share of the drift correction that is dropped at each merge."""

    @field_validator("power", mode="before")
    @classmethod
    def _possible(cls, power: object) -> object:
        number = isinstance(power, int | float) and power is not True and 1 <= power <= 25
        if not number and str(power).lower() != "adaptive":
            raise ValueError(f'must be "adaptive" or a number from 1 to 25, not {power!r}.')
        return power


class MudagSettings(Table):
    exchanges: int = Field(2, ge=1, le=MAX_EXCHANGES)
    """K, the broadcasts in each round."""
    condition_number: float = Field(10.0, ge=1, le=1e12)
    """L / mu of the mean loss, where L is 1 / learning.learning_rate."""
    second_eigenvalue: Momentum = 0.5
    """Of the mixing matrix, by size."""
    forgetting: Share = 0.2
    """The share of the tracked correction that is dropped in each round. The paper has 0."""


class AdomSettings(Table):
    condition_number: float = Field(300.0, ge=1, le=1e12)
    """L / mu, where L is 1 / learning.learning_rate. Each loss gets (mu / 2) times the squared weights added."""
    smallest_eigenvalue: float = Field(0.5, gt=0, le=2)
    """A lower bound on the gossip matrix's eigenvalues other than 0."""
    largest_eigenvalue: float = Field(1.25, gt=0, le=2)
    """An upper bound on them."""


class GradientTrackingSettings(Table):
    forgetting: Share = 0.05
    """The share of the tracked correction that is dropped in each cycle. The papers have 0."""


class QuasiGlobalSettings(Table):
    momentum: Momentum = 0.9
    """beta, the weight of the momentum in a step."""
    memory: Momentum = 0.9
    """rho, how much of the momentum is kept from one merge to the next."""


class PeerSettings(Table):
    peers: int = Field(2, ge=1, le=MAX_PEERS)
    """How many neighbours a device sends to in each round."""


class ChocoSettings(Table):
    consensus_step: float = Field(0.5, gt=0, le=1)
    """gamma. The harsher learning.compression is, the smaller it must be."""
    forgetting: Share = 0.05
    """The share of the public copies that is dropped in each round. The paper has 0."""


class FederatedSettings(Table):
    """How devices train under every algorithm with a server."""

    local_epochs: int | None = Field(None, ge=1, le=1000)
    """Passes over a device's data in each round, in place of learning.local_steps."""
    step_decay: float = Field(1.0, gt=0, le=1)
    """What the step size is multiplied by after each round."""
    weight_decay: float = Field(0.0, ge=0, le=1000)
    """So many times the weights are added to each step, after clipping."""
    clip: float | None = Field(None, gt=0)
    """The largest norm of a step's gradient. By default there is none."""
    weighting: Literal["samples", "equal"] = "samples"
    """Whether a device counts by its samples, or all alike, in the server's means. Buffers count alike."""
    optimiser: Literal["sgd", "adahessian"] | None = None
    """By default fedhc takes adahessian, and the others sgd."""


class AdaHessianSettings(Table):
    power: Share = 1.0
    """The Hessian power. At 0 the curvature has no say."""
    spatial_averaging: bool = True
    """Whether the Hessian's diagonal is averaged over each convolution kernel."""
    momentum: Momentum = 0.9
    """b1, how much of the mean gradient is kept from one step to the next."""
    memory: Momentum = 0.999
    """b2, the same for the squared diagonal."""
    eps: float = Field(1e-4, ge=0, le=1000)
    """Added to the diagonal before it divides the gradient."""


class FedProxSettings(Table):
    mu: float = Field(0.01, ge=0, le=1000)
    """The weight of the pull towards the server's model."""


class FedDynSettings(Table):
    alpha: float = Field(0.01, ge=0, le=1000)
    """The weight of the drift term."""


class FedDCSettings(Table):
    alpha: float = Field(0.1, ge=0, le=1000)
    """The weight of the drift term."""


class FedHCSettings(FedDCSettings):
    drift: bool = True
    """Whether there is a drift term, on the devices and in the server's rule."""
    correction: Literal["sum", "gated", "off"] = "sum"
    """What the squared cosine distance multiplies: the sum of the correction's entries, or FedDC's linear term."""


class AlgorithmSettings(Table):
    hyperprism: HyperPrismSettings = HyperPrismSettings()
    mudag: MudagSettings = MudagSettings()
    adom: AdomSettings = AdomSettings()
    gradient_tracking: GradientTrackingSettings = GradientTrackingSettings()
    quasi_global: QuasiGlobalSettings = QuasiGlobalSettings()
    push_sum: PeerSettings = PeerSettings()
    choco_sgd: ChocoSettings = ChocoSettings()
    epidemic: PeerSettings = PeerSettings()
    federated: FederatedSettings = FederatedSettings()
    adahessian: AdaHessianSettings = AdaHessianSettings()
    fedprox: FedProxSettings = FedProxSettings()
    feddyn: FedDynSettings = FedDynSettings()
    feddc: FedDCSettings = FedDCSettings()
    fedhc: FedHCSettings = FedHCSettings()
