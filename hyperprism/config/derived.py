"""The settings whose defaults follow from others."""

from collections.abc import Callable
from typing import Any, NamedTuple

from bridge.contract.plan import MAX_DEVICES
from bridge.support.errors import InputError
from learner import planning


class Derived(NamedTuple):
    follows: str
    """The settings and tables that it follows from, with spaces between them."""
    value: Callable[[Any], Any]
    """From a scenario that does not give it."""


def _devices(scenario: Any) -> int | None:
    """Each owner of the data is a device, unless something else decides which devices there are."""
    decided = scenario.groups or scenario.network.recording or not scenario.mobility.fills_area
    if decided or scenario.data.partition != "owner" or not scenario.outline:
        return scenario.counted and int(scenario.counted + scenario.backhaul.cloud * bool(scenario.groups))
    if (owners := planning.count_owners(scenario)) > MAX_DEVICES:
        raise InputError(f"The data has {owners:,} owners, and a run takes {MAX_DEVICES:,}. Set devices to use some.")
    return owners


def _mode(scenario: Any) -> str:
    return "rounds" if scenario.outline and scenario.outline.in_step else "async"


CHANNEL = "radio.standard radio.band radio.width"
TRACE = "mobility.file mobility.columns"
DERIVED = {
    "devices": Derived("groups mobility backhaul.cloud data.dataset data.owner data.partition", _devices),
    "schedule.max_age": Derived("schedule.period", lambda own: own.schedule.oldest),
    "schedule.lifetime": Derived("schedule.period", lambda own: own.schedule.expiry),
    "schedule.mode": Derived("learning.algorithm plugin", _mode),
    "mobility.format": Derived(TRACE, lambda own: own.mobility.format),
    "mobility.coordinates": Derived(TRACE, lambda own: own.mobility.coordinates),
    "server.upload_delay": Derived("schedule.period", lambda own: own.server.longest_delay(own.schedule.period)),
    "radio.band": Derived("radio.standard", lambda own: own.radio.gigahertz),
    "radio.width": Derived("radio.standard", lambda own: own.radio.megahertz),
    "radio.rate": Derived(CHANNEL, lambda own: own.radio.mbps),
    "radio.reference_loss": Derived(CHANNEL, lambda own: own.radio.loss_at_one_metre),
    "radio.sensitivity": Derived("radio.standard", lambda own: own.radio.weakest_preamble),
    "radio.carrier_sense": Derived("radio.standard radio.sensitivity", lambda _: None),
    "radio.aifsn": Derived("radio.standard", lambda own: own.radio.spec.aifsn),
    "radio.wall_loss": Derived("radio.loss", lambda own: own.radio.building_losses[0]),
    "radio.indoor_loss": Derived("radio.loss", lambda own: own.radio.building_losses[1]),
    "energy.follow_tx_power": Derived("energy.sending", lambda own: own.energy.follows),
    "data.normalise": Derived("data.dataset", lambda own: own.data.normalise),
    "data.arrival": Derived("data.dataset data.time", lambda own: own.data.arrival),
    "evaluation.local": Derived("data.partition", lambda own: own.scored_locally),
    "federated.optimiser": Derived("learning.algorithm", lambda own: "adahessian" if own.second_order else "sgd"),
    "compute.operations": Derived("learning data federated adom", planning.operations),
}
