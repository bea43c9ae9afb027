"""The settings whose defaults follow from others."""

from collections.abc import Callable
from typing import Any, NamedTuple

from bridge.contract.plan import MAX_DEVICES
from bridge.contract.transport import FRAME_HEADER_BYTES
from bridge.support.errors import InputError
from learner import defaults, planning
from ns3_scenarios.radio.standards import SIDELINK_LIFETIMES

BEACON_BYTES, BEACON_HERTZ = 190, 10


class Derived(NamedTuple):
    follows: str
    """The settings and tables that it follows from, with spaces between them."""
    value: Callable[[Any], Any]
    """From a scenario that does not give it."""


def _devices(scenario: Any) -> int | None:
    """Each owner of the data is a device, unless something else decides which devices there are."""
    decided = scenario.groups or scenario.network.recording or not scenario.mobility.fills_area
    decided = decided or not scenario.has_positions
    if decided or scenario.data.partition != "owner" or not scenario.outline:
        return scenario.counted and int(scenario.counted + scenario.backhaul.cloud * bool(scenario.groups))
    if (owners := planning.count_owners(scenario)) > MAX_DEVICES:
        raise InputError(f"The data has {owners:,} owners, and a run takes {MAX_DEVICES:,}. Set devices to use some.")
    return owners


def _mode(scenario: Any) -> str:
    return "rounds" if scenario.outline and scenario.outline.in_step else "async"


def _lifetime(own: Any) -> float:
    schedule = own.schedule
    room = min(schedule.period / SIDELINK_LIFETIMES, schedule.period - schedule.train_time) * own.radio.is_sidelink
    return float(max(schedule.expiry, room))


def _frame_bytes(own: Any) -> int:
    return int(own.radio.mtu - FRAME_HEADER_BYTES if own.radio.is_sidelink else own.transport.frame_bytes)


def _background_bytes(own: Any) -> int:
    sized = "frame_bytes" in own.background.model_fields_set or not own.radio.is_sidelink
    return int(own.background.frame_bytes if sized else min(BEACON_BYTES, own.radio.mtu))


def _background_load(own: Any) -> float:
    return round(8e-6 * BEACON_HERTZ * _background_bytes(own), 8) if own.radio.is_sidelink else own.background.load


def _forgetting(table: str, *, fixed_graph: bool = False) -> Derived:
    """Only where both ends of a link always give it the same weight does a method's sum stay right without it."""

    def value(own: Any) -> float:
        lossless = not own.network.origin.has_frames and not own.schedule.stragglers and not own.groups
        together = "rounds" in (own.schedule.mode, _mode(own)) and own.mobility.fills_area and not own.mobility.mean_off
        known = own.learning.mixing == "oracle" and not fixed_graph
        symmetric = (known or own.network.graph != "random") and own.learning.aggregation == "mean"
        return 0.0 if lossless and together and symmetric else float(getattr(own, table).forgetting)

    return Derived("network schedule mobility groups learning.mixing learning.aggregation", value)


LEARNING_RATE_FOLLOWS = ("data.normalise", "hyperprism.scale")
"""These are derived before the others."""
CHANNEL = "radio.standard radio.band radio.width"
POOL = f"{CHANNEL} radio.subcarrier_spacing radio.subchannel_size"
BLOCK = f"{POOL} radio.subchannels radio.mcs"
TRACE = "mobility.file mobility.columns"
CONTACTS = "network.contacts network.columns"
WHO_MEETS = f"{CONTACTS} network.format network.ids network.max_devices network.start network.end"
DERIVED = {
    "devices": Derived(f"groups mobility {WHO_MEETS} backhaul.cloud data.dataset data.owner data.partition", _devices),
    "network.format": Derived(CONTACTS, lambda own: own.network.format),
    "network.sighting": Derived(f"{CONTACTS} network.format", lambda own: own.network.sighting),
    "schedule.max_age": Derived("schedule.period", lambda own: own.schedule.oldest),
    "schedule.lifetime": Derived("schedule.period schedule.train_time radio.standard", _lifetime),
    "schedule.mode": Derived("learning.algorithm plugin", _mode),
    "mobility.format": Derived(TRACE, lambda own: own.mobility.format),
    "mobility.coordinates": Derived(TRACE, lambda own: own.mobility.coordinates),
    "server.upload_delay": Derived("schedule.period", lambda own: own.server.longest_delay(own.schedule.period)),
    "radio.band": Derived("radio.standard", lambda own: own.radio.gigahertz),
    "radio.width": Derived("radio.standard", lambda own: own.radio.megahertz),
    "radio.rate": Derived(CHANNEL, lambda own: own.radio.mbps),
    "radio.reference_loss": Derived(CHANNEL, lambda own: own.radio.loss_at_one_metre),
    "radio.subchannels": Derived(POOL, lambda own: own.radio.subchannel_count),
    "radio.sensitivity": Derived(
        "radio.standard", lambda own: None if own.radio.is_sidelink else own.radio.weakest_preamble
    ),
    "radio.carrier_sense": Derived("radio.standard radio.sensitivity", lambda _: None),
    "radio.aifsn": Derived("radio.standard", lambda own: own.radio.spec.aifsn),
    "radio.antenna_height": Derived("radio.loss", lambda own: own.radio.antenna_height),
    "radio.wall_loss": Derived("radio.loss", lambda own: own.radio.building_losses[0]),
    "radio.indoor_loss": Derived("radio.loss", lambda own: own.radio.building_losses[1]),
    "transport.frame_bytes": Derived(BLOCK, _frame_bytes),
    "background.frame_bytes": Derived(BLOCK, _background_bytes),
    "background.load": Derived(f"{BLOCK} background.frame_bytes", _background_load),
    "energy.follow_tx_power": Derived("energy.sending", lambda own: own.energy.follows),
    "data.normalise": Derived("data.dataset learning.model learning.weights", defaults.normalise),
    "hyperprism.scale": Derived("learning.model learning.weights", defaults.weight_scale),
    "data.arrival": Derived("data.dataset data.time", lambda own: own.data.arrival),
    # It has no default, and is here so that a resumed run keeps its own.
    "evaluation.every": Derived("", lambda _: None),
    "evaluation.local": Derived("data.partition", lambda own: own.scored_locally),
    "learning.learning_rate": Derived(
        "learning.algorithm learning.model learning.weights learning.loss learning.optimiser learning.momentum "
        "data.dataset data.normalise hyperprism.power hyperprism.scale",
        defaults.learning_rate,
    ),
    "mudag.forgetting": _forgetting("mudag"),
    "gradient_tracking.forgetting": _forgetting("gradient_tracking"),
    "choco_sgd.forgetting": _forgetting("choco_sgd", fixed_graph=True),
    "federated.optimiser": Derived("learning.algorithm", lambda own: "adahessian" if own.second_order else "sgd"),
    "compute.operations": Derived("learning data federated adom", planning.operations),
}
