"""Each method's own table of settings. They can be read without torch."""

from typing import Annotated, Literal

from pydantic import Field, ValidationInfo, field_validator

from bridge.contract.plan import MAX_EXCHANGES, MAX_PEERS
from bridge.support.settings import Share, Table, setting

Momentum = Annotated[float, Field(ge=0, lt=1)]


class HyperPrismSettings(Table):
    power: Literal["adaptive"] | float = "adaptive"
    """The power p of the mirror map: a number from 1 to 25, or "adaptive" to let each device's hypernetwork choose."""
    scale: Literal["auto"] | float = "auto"
    """The weight scale s: a number from 0.001 to 1000, or "auto" for the root mean square of each tensor's first
    weights. The paper has 1, which is the default for a model of one layer that starts at random.
    """
    hypernetwork_rate: float = Field(0.01, ge=0, le=1000)
    """The hypernetwork's learning rate."""
    gradient_input: bool = False
    """Whether the hypernetwork also sees the gradient, as in the paper's prose."""
    order: Literal["step-then-mix", "mix-then-step"] = "step-then-mix"
    """Whether a device trains before it sends and mixes. "mix-then-step" is the paper's equation 6 as printed."""
    drift_gain: Share = 0.0
    """The share of the change made by a merge that is added to the drift correction. 0 switches the correction off."""
    forgetting: Share = 0.02
    """The share of the drift correction that is dropped at each merge."""

    @field_validator("power", "scale", mode="before")
    @classmethod
    def _possible(cls, value: object, info: ValidationInfo) -> object:
        word, least, most = ("adaptive", 1, 25) if info.field_name == "power" else ("auto", 0.001, 1000)
        number = isinstance(value, int | float) and value is not True and least <= value <= most
        if not number and str(value).lower() != word:
            raise ValueError(f'must be "{word}" or a number from {least} to {most}, not {value!r}.')
        return value


class MudagSettings(Table):
    exchanges: int = Field(2, ge=1, le=MAX_EXCHANGES)
    """K, the number of broadcasts that a device makes in each round."""
    condition_number: float = Field(10.0, ge=1, le=1e12)
    """The condition number L / mu of the mean loss, where L is 1 / learning.learning_rate."""
    second_eigenvalue: Momentum = 0.5
    """The second largest absolute eigenvalue of the mixing matrix."""
    forgetting: Share = 0.2
    """The share of the tracked correction that is dropped in each round. It is 0, as in the paper, on exact links."""


class AdomSettings(Table):
    condition_number: float = Field(10.0, ge=1, le=1e12)
    """The condition number L / mu that sets the method's constants, where L is 1 / learning.learning_rate."""
    inner_steps: int | None = Field(None, ge=1, le=10_000)
    """The steps that approximate the dual gradient in each round. The default is learning.local_steps."""
    smallest_eigenvalue: float = Field(0.5, gt=0, le=2)
    """A lower bound on the non-zero eigenvalues of the gossip matrix."""
    largest_eigenvalue: float = Field(1.25, gt=0, le=2)
    """An upper bound on the eigenvalues of the gossip matrix."""


class GradientTrackingSettings(Table):
    forgetting: Share = 0.05
    """The share of the tracked correction that is dropped in each cycle. It is 0, as in the paper, on exact links."""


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
    """The consensus step size gamma. Stronger compression needs a smaller value."""
    forgetting: Share = 0.05
    """The share of the public copies that is dropped in each round. It is 0 on exact links with a fixed graph."""


class FederatedSettings(Table):
    """How devices train for a server, or for roadside units."""

    local_epochs: int | None = Field(None, ge=1, le=1000)
    """The number of passes over a device's data in each round. If set, it replaces learning.local_steps."""
    step_decay: float = Field(1.0, gt=0, le=1)
    """The factor by which the learning rate is multiplied after each round."""
    weighting: Literal["samples", "equal"] = "samples"
    """Whether the server weights devices by their number of samples, or equally. Buffers, such as batch norm's
    statistics, are always weighted equally.
    """
    optimiser: Literal["sgd", "adahessian"] | None = None
    """The devices' optimiser. The default is adahessian for fedhc, and sgd for the other methods."""


class AdaHessianSettings(Table):
    power: Share = 0.5
    """The Hessian power. At 0 the curvature has no effect."""
    spatial_averaging: bool = True
    """Whether the Hessian's diagonal is averaged over each convolution kernel."""
    momentum: Momentum = 0.9
    """beta1, the decay rate of the moving mean of the gradient."""
    memory: Momentum = 0.999
    """beta2, the decay rate of the moving mean of the Hessian's squared diagonal."""
    eps: float = Field(1e-4, ge=0, le=1000)
    """A small number that is added to the diagonal before the gradient is divided by it."""


class FedProxSettings(Table):
    mu: float = Field(0.01, ge=0, le=1000)
    """The weight of the proximal term, which pulls a device's model towards the server's."""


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
    """What the squared cosine distance is multiplied by: the sum of the correction's entries ("sum"), FedDC's linear
    term ("gated"), or 0 ("off").
    """


class EventTriggeredSettings(Table):
    threshold: float = Field(0.01, ge=0, le=1e6)
    """How far the weights must have moved, as a root mean square over the learning rate. The paper's r / b."""
    new_neighbours: bool = True
    """Whether a device also sends after it has met a new neighbour."""


class BeaconSettings(Table):
    beacon: float = setting(1.0, "s", ge=0.01, le=10_000)
    """Mean seconds between a device's beacons."""


class CachedDFLSettings(BeaconSettings):
    cache_size: int = Field(3, ge=1, le=100)
    """How many other devices' models a device carries."""
    stale_after: float = Field(30.0, gt=0, le=10_000)
    """Periods after its training for which a cached model is used and passed on."""


class WAFLSettings(BeaconSettings):
    coefficient: float = Field(1.0, gt=0, le=2)
    """The paper's lambda: how far a device moves towards its neighbours' mean."""
    alone: int = Field(5, ge=0)
    """Cycles for which a device first trains alone."""


class TokenGossipSettings(Table):
    spend: int = Field(10, ge=1, le=1000)
    """A useful model is answered with one message for every so many tokens (A). An account starts with as many."""
    capacity: int = Field(20, ge=1, le=1000)
    """The most tokens that an account holds (C). It must be at least `spend`."""


class HyperPrismAdaptiveSettings(Table):
    patience: float = Field(1.7, ge=0, le=1000)
    """A device sends once its unsent updates are this many times as large as its latest one."""
    target_busy: float = Field(0.4, gt=0, le=1)
    """The share of the time for which the channel may be busy. Above it, the patience grows in proportion."""


class HyperPrismAssistedSettings(Table):
    weight: int = Field(16, ge=1, le=1000)
    """A vehicle merges a roadside unit's message as if so many neighbours had sent it."""
    broadcasts: float = Field(1.0, gt=0, le=100)
    """How many times in a period a unit broadcasts."""


class RoadsideSettings(Table):
    """What fedasync, fedbuff and hierfavg have in common."""

    beacon: float = setting(0.5, "s", ge=0.01, le=10_000)
    """The seconds between two beacons of a roadside unit."""
    upload_spread: float = Field(0.3, ge=0, le=1)
    """After training, a vehicle waits at random for up to this share of a period before it uploads."""


class StalenessSettings(Table):
    exponent: float = Field(0.5, ge=0, le=10)
    """An update that is s versions old has its weight multiplied by (1 + s) to the power of minus this."""


class FedAsyncSettings(StalenessSettings):
    mixing: float = Field(0.3, gt=0, le=1)
    """The paper's alpha: the weight that the server gives a fresh update."""


class FedBuffSettings(StalenessSettings):
    buffer: int = Field(5, ge=1, le=10_000)
    """How many updates the server collects before it applies them (K)."""
    step: float = Field(1.0, gt=0, le=1000)
    """The server's learning rate."""


class HierFAVGSettings(Table):
    edge_rounds: int = Field(1, ge=1, le=10_000)
    """The paper's kappa 2: the cloud averages the units after every so many of their own averages."""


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
    event_triggered: EventTriggeredSettings = EventTriggeredSettings()
    cached_dfl: CachedDFLSettings = CachedDFLSettings()
    wafl: WAFLSettings = WAFLSettings()
    token_gossip: TokenGossipSettings = TokenGossipSettings()
    hyperprism_adaptive: HyperPrismAdaptiveSettings = HyperPrismAdaptiveSettings()
    hyperprism_assisted: HyperPrismAssistedSettings = HyperPrismAssistedSettings()
    roadside: RoadsideSettings = RoadsideSettings()
    fedasync: FedAsyncSettings = FedAsyncSettings()
    fedbuff: FedBuffSettings = FedBuffSettings()
    hierfavg: HierFAVGSettings = HierFAVGSettings()
