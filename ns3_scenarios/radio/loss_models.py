"""The loss models that have a name of ours. Each is one entry here."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ns3_scenarios.radio.propagation import Propagation

# ns-3's models that draw no random numbers, and those that draw anew for every frame.
FIXED = (
    "Cost231", "FixedRss", "Friis", "ItuR1411Los", "ItuR1411NlosOverRooftop", "Kun2600Mhz", "LogDistance", "Matrix",
    "OkumuraHata", "Range", "ThreeLogDistance", "TwoRayGround",
)  # fmt: skip
MEMORYLESS = ("Nakagami", "Random")
LIGHT = 299_792_458


@dataclass(frozen=True)
class LossModel:
    kind: str
    """ns-3's TypeId or, for a model in our own C++, its name in `PathLoss`."""
    settings: tuple[str, ...]
    """The settings of `[radio]` that only some models use."""
    distance: Callable[["Propagation", float], float]
    """The metres at which the loss typically comes to so many dB, for devices on the ground."""
    farthest: Callable[["Propagation", float], float] | None = None
    """The metres beyond which it is never less, at any height, if that differs."""
    attributes: Callable[["Propagation"], dict[str, object]] | None = None
    """Those of ns-3's model."""
    smooth: bool = True
    """Whether a link can break only by growing longer."""
    has_nlos: bool = False
    """Whether it has a formula of its own for a link through a building."""


def _free_space(radio: "Propagation", loss: float) -> float:
    return float(LIGHT / radio.hertz / (4 * math.pi) * 10 ** (loss / 20))


def _two_ray(radio: "Propagation", loss: float) -> float:
    return min(_free_space(radio, loss), radio.antenna_height * 10 ** (loss / 40))


def _inverse(constant: float, by_distance: float, by_frequency: float) -> Callable[["Propagation", float], float]:
    """For a loss of so many dB, and so many more for each tenfold of the metres and of the gigahertz."""
    return lambda radio, loss: 10 ** ((loss - constant - by_frequency * math.log10(radio.hertz / 1e9)) / by_distance)


_winner_floor = _inverse(46.4 - 20 * math.log10(5), 20, 20)


def _winner(radio: "Propagation", loss: float) -> float:
    far = _inverse(7.56 - 34.6 * math.log10(radio.antenna_height - radio.clutter_height), 40, 2.7)
    return min(_inverse(27, 22.7, 20)(radio, loss), far(radio, loss), _winner_floor(radio, loss))


def _in_table(radio: "Propagation", loss: float) -> float:
    from ns3_scenarios.radio.loss_table import distance_at

    return distance_at(radio.loss, loss)


def _v2v(kind: str, line_of_sight: Callable[["Propagation", float], float]) -> LossModel:
    return LossModel(kind, ("antenna_height",), line_of_sight, lambda *_: math.inf, smooth=False, has_nlos=True)


LOSSES = {
    "log-distance": LossModel(
        "ns3::LogDistancePropagationLossModel",
        ("exponent", "reference_loss"),
        lambda radio, loss: 10 ** ((loss - radio.loss_at_one_metre) / (10 * radio.exponent)),
        attributes=lambda radio: {"Exponent": radio.exponent, "ReferenceLoss": radio.loss_at_one_metre},
    ),
    "friis": LossModel(
        "ns3::FriisPropagationLossModel", (), _free_space, attributes=lambda radio: {"Frequency": radio.hertz}
    ),
    "two-ray": LossModel(
        "ns3::TwoRayGroundPropagationLossModel",
        ("antenna_height",),
        _two_ray,
        _free_space,
        lambda radio: {"Frequency": radio.hertz, "HeightAboveZ": radio.antenna_height},
    ),
    "range": LossModel(
        "ns3::RangePropagationLossModel",
        ("range",),
        lambda radio, loss: radio.range if loss >= 0 else 0.0,
        attributes=lambda radio: {"MaxRange": radio.range},
    ),
    "two-ray-interference": LossModel(
        "TWO_RAY_INTERFERENCE",
        ("antenna_height",),
        _two_ray,
        lambda radio, loss: 2 * _free_space(radio, loss),
        smooth=False,
    ),
    "winner-b1": LossModel("WINNER_B1", ("antenna_height", "clutter_height"), _winner, _winner_floor),
    "3gpp-v2v-urban": _v2v("V2V_URBAN", _inverse(38.77, 16.7, 18.2)),
    "3gpp-v2v-highway": _v2v("V2V_HIGHWAY", _inverse(32.4, 20, 20)),
}
TABLE = LossModel("TABLE", (), _in_table, smooth=False)
"""The user's own loss by distance."""
TYPE_ID_SETTINGS = ("antenna_height", "loss_attributes")


def is_random(radio: "Propagation") -> bool:
    """Whether the loss model may answer the same question differently."""
    return not radio.model and _short_name(radio) not in FIXED


def has_memory(radio: "Propagation") -> bool:
    """Whether the model may remember earlier frames, so that it cannot be restarted for each block."""
    return is_random(radio) and _short_name(radio) not in MEMORYLESS


def _short_name(radio: "Propagation") -> str:
    return str(radio.loss).removeprefix("ns3::").removesuffix("LossModel").removesuffix("Propagation")
