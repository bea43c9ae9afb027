"""The settings of propagation: the gain between two places, whatever technology sends over it."""

import math
import re
from abc import abstractmethod
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from bridge.support.settings import Table, one_of, setting
from ns3_scenarios.mobility.settings import MAX_METRES, Attributes
from ns3_scenarios.radio.loss_models import LOSSES, TABLE, LossModel

WALL_LOSS, INDOOR_LOSS = 9.0, 0.4
# Each fading model's own settings.
FADING = {"nakagami": ("nakagami_m",), "log-normal": ("fading_sigma",)}


class Propagation(Table):
    loss: str | list[list[float]] = setting("log-distance", label="path loss model")
    """The path loss model: a name that `hyperprism list` shows, an ns-3 TypeId, or your own loss by distance as rows of
    [metres, dB], a CSV file or "file.py:function".
    """
    exponent: float = setting(3.0, label="path loss exponent", ge=1, le=10)
    """The path loss exponent."""
    reference_loss: float | None = setting(None, "dB", ge=0, le=200)
    """The path loss at 1 m, in dB. The default is that of free space in the band."""
    antenna_height: float = setting(1.5, "m", ge=0.01, le=1000)
    """The antenna's height above the device's position, in metres, for the loss models that depend on it. Under the
    3GPP models the default is 1.6, as on their usual car.
    """
    clutter_height: float = setting(1.0, "m", ge=0, le=100)
    """The metres that WINNER+ B1 takes off each antenna's height. 3GPP takes 1."""
    range: float = setting(50.0, "m", gt=0, le=MAX_METRES)
    """The distance in metres up to which there is no path loss, and beyond which nothing is received."""
    loss_attributes: Attributes = Field({})
    """The attributes of a loss model given by its TypeId."""
    fading: Literal["none", "nakagami", "log-normal"] = "none"
    """The fast fading model."""
    fading_sigma: float = setting(3.0, "dB", label="deviation of the fading", ge=0, le=40)
    """The standard deviation of the gain, in dB."""
    coherence_time: Literal["auto"] | float = setting("auto", "s")
    """The seconds for which a link's fading gain holds. With "auto" that is 0.423 wavelengths over the relative speed
    of its ends. At 0 the gain is drawn anew for each frame at each receiver.
    """
    nakagami_m: float = setting(3.0, label="Nakagami m", ge=0.5, le=1000)
    """The shape parameter m. A value of 1 is Rayleigh fading, and larger values are milder."""
    shadowing: float = setting(0.0, "dB", ge=0, le=40)
    """The standard deviation of log-normal shadowing, in dB."""
    shadowing_distance: float = setting(20.0, "m", ge=0.01, le=MAX_METRES)
    """The decorrelation distance of shadowing: the metres that a link's two ends must move, added together, until it
    has mostly changed.
    """
    buildings: str = "none"
    """An OpenStreetMap, GeoJSON or SUMO polygon file, "blocks" to fill the blocks of a manhattan grid, or "none"."""
    wall_loss: float | None = setting(None, "dB", ge=0, le=200)
    """The dB that each wall costs. The default is 9, and 0 for the 3GPP models, whose formula holds the buildings."""
    indoor_loss: float | None = setting(None, "dB/m", ge=0, le=200)
    """The dB that each metre inside a building costs. The default is 0.4, and 0 for the 3GPP models."""
    street_width: float | None = setting(None, "m", ge=0.1, le=MAX_METRES)
    """The metres between the buildings on the two sides of a street. The default is a fifth of a block."""

    @field_validator("loss", mode="plain")
    @classmethod
    def _known_loss(cls, loss: object) -> object:
        if isinstance(loss, str):
            own = loss.startswith("ns3::") or names_a_file(loss)
            return loss if own else one_of(loss, LOSSES, ', an ns-3 TypeId ("ns3::..."), a table or "file.py:function"')
        rows: list[Any] = loss if isinstance(loss, list) and len(loss) > 1 else [None]
        if not all(isinstance(row, list) and len(row) == 2 and all(map(_is_number, row)) for row in rows):
            raise ValueError("must be a name, or at least two rows of [metres, dB], as in [[1, 47], [100, 105]].")
        return [[float(value) for value in row] for row in rows]

    @field_validator("coherence_time", mode="before")
    @classmethod
    def _lasting(cls, seconds: Any) -> Any:
        if str(seconds).lower() != "auto" and not (_is_number(seconds) and 0 <= seconds <= 1e9):
            raise ValueError(f'must be "auto" or a number of seconds from 0 to 1e9, not {seconds!r}.')
        return seconds

    @model_validator(mode="before")
    @classmethod
    def _antenna_of_a_car(cls, given: Any) -> Any:
        v2v = isinstance(given, dict) and str(given.get("loss")).lower().startswith("3gpp-v2v")
        return {"antenna_height": 1.6} | given if v2v else given

    @field_validator("buildings")
    @classmethod
    def _known_buildings(cls, name: str) -> str:
        return name if names_a_file(name) else one_of(name or "none", ("none", "blocks"), " or a file's name")

    @model_validator(mode="after")
    def _usable_loss(self) -> Self:
        if self.loss == "winner-b1" and self.antenna_height <= self.clutter_height:
            raise ValueError(f"radio.antenna_height must be more than radio.clutter_height, {self.clutter_height:g} m.")
        v2v = re.fullmatch(r"ns3::ThreeGppV2v(Urban|Highway)PropagationLossModel", str(self.loss))
        if v2v and "ChannelConditionModel" not in self.loss_attributes:
            raise ValueError(
                f'Set radio.loss = "3gpp-v2v-{v2v[1].lower()}" for this model, with line of sight from radio.buildings '
                "or by 3GPP's probabilities. ns-3's own class needs a ChannelConditionModel in radio.loss_attributes."
            )
        return self

    @property
    @abstractmethod
    def hertz(self) -> float:
        """The carrier frequency, which is all that propagation needs to know of the technology."""

    @property
    def model(self) -> LossModel | None:
        """None for a loss model that is given by its TypeId."""
        return None if str(self.loss).startswith("ns3::") else LOSSES.get(str(self.loss), TABLE)

    @property
    def building_losses(self) -> tuple[float, float]:
        """For a wall, and for a metre indoors."""
        wall, metre = (0.0, 0.0) if self.model and self.model.has_nlos else (WALL_LOSS, INDOOR_LOSS)
        return (
            wall if self.wall_loss is None else self.wall_loss,
            metre if self.indoor_loss is None else self.indoor_loss,
        )

    @property
    def loss_at_one_metre(self) -> float:
        free_space = round(20 * math.log10(4 * math.pi * self.hertz / 3e8), 4)
        return free_space if self.reference_loss is None else self.reference_loss


def names_a_file(text: str) -> bool:
    """For the settings that take either a word or a file."""
    return not text.startswith("ns3::") and ("." in text or "/" in text)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e15
