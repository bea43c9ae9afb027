"""The loss models that have a name of ours. Each is one entry here."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ns3_scenarios.radio.settings import Radio

# ns-3's models that draw no random numbers, and those that draw anew for every frame.
FIXED = (
    "Cost231", "FixedRss", "Friis", "ItuR1411Los", "ItuR1411NlosOverRooftop", "Kun2600Mhz", "LogDistance", "Matrix",
    "OkumuraHata", "Range", "ThreeLogDistance", "TwoRayGround",
)  # fmt: skip
MEMORYLESS = ("Nakagami", "Random")


@dataclass(frozen=True)
class LossModel:
    type_id: str
    settings: tuple[str, ...]
    """The settings of `[radio]` that only this model uses."""
    attributes: Callable[["Radio"], dict[str, object]]
    distance: Callable[["Radio", float], float]
    """The metres at which the loss comes to so many dB, for devices on the ground."""
    farthest: Callable[["Radio", float], float] | None = None
    """The same at any height, if that differs."""


def _free_space(radio: "Radio", loss: float) -> float:
    return float(299_792_458 / radio.hertz / (4 * math.pi) * 10 ** (loss / 20))


LOSSES = {
    "log-distance": LossModel(
        "ns3::LogDistancePropagationLossModel",
        ("exponent", "reference_loss"),
        lambda radio: {"Exponent": radio.exponent, "ReferenceLoss": radio.loss_at_one_metre},
        lambda radio, loss: 10 ** ((loss - radio.loss_at_one_metre) / (10 * radio.exponent)),
    ),
    "friis": LossModel("ns3::FriisPropagationLossModel", (), lambda radio: {"Frequency": radio.hertz}, _free_space),
    "two-ray": LossModel(
        "ns3::TwoRayGroundPropagationLossModel",
        ("antenna_height",),
        lambda radio: {"Frequency": radio.hertz, "HeightAboveZ": radio.antenna_height},
        lambda radio, loss: min(_free_space(radio, loss), radio.antenna_height * 10 ** (loss / 40)),
        _free_space,
    ),
    "range": LossModel(
        "ns3::RangePropagationLossModel",
        ("range",),
        lambda radio: {"MaxRange": radio.range},
        lambda radio, loss: radio.range if loss >= 0 else 0.0,
    ),
}


def unused_settings(loss: str) -> set[str]:
    own = LOSSES[loss].settings if loss in LOSSES else ("antenna_height",)
    return {name for model in LOSSES.values() for name in model.settings} - set(own)


def is_random(loss: str) -> bool:
    return loss not in LOSSES and _short_name(loss) not in FIXED


def has_memory(loss: str) -> bool:
    """Whether the model may remember earlier frames, so that it cannot be restarted for each block."""
    return is_random(loss) and _short_name(loss) not in MEMORYLESS


def _short_name(type_id: str) -> str:
    return type_id.removeprefix("ns3::").removesuffix("LossModel").removesuffix("Propagation")
