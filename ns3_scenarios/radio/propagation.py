"""The settings of propagation: the gain between two places, whatever technology sends over it."""

import math
import re
from abc import abstractmethod
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from bridge.support.settings import Table, one_of
from ns3_scenarios.mobility.settings import MAX_METRES, Attributes
from ns3_scenarios.radio.loss_models import CLUTTER_HEIGHT, LOSSES, TABLE, LossModel

WALL_LOSS, INDOOR_LOSS = 9.0, 0.4


class Propagation(Table):
    loss: str | list[list[float]] = "log-distance"
    """The path loss model: a name that `hyperprism list` shows, an ns-3 TypeId, or your own loss by distance as rows of
    [metres, dB], a CSV file or "file.py:function".
    """
    exponent: float = Field(3.0, ge=1, le=10)
    """log-distance: the path loss exponent."""
    reference_loss: float | None = Field(None, ge=0, le=200)
    """log-distance: the path loss at 1 m, in dB. The default is that of free space in the band."""
    antenna_height: float = Field(1.5, ge=0.01, le=1000)
    """The antenna's height above the device's position, in metres, for the loss models that depend on it."""
    range: float = Field(50.0, gt=0, le=MAX_METRES)
    """range: the distance in metres up to which there is no path loss, and beyond which nothing is received."""
    loss_attributes: Attributes = Field({})
    """The attributes of a loss model given by its TypeId."""
    fading: Literal["none", "nakagami", "log-normal"] = "none"
    """The fast fading model."""
    fading_sigma: float = Field(3.0, ge=0, le=40)
    """log-normal: the standard deviation of the gain, in dB."""
    coherence_time: float = Field(0.0, ge=0, le=1e9)
    """The seconds for which a link's fading gain holds. At 0 it is drawn anew for each frame at each receiver."""
    nakagami_m: float = Field(3.0, ge=0.5, le=1000)
    """nakagami: the shape parameter m. A value of 1 is Rayleigh fading, and larger values are milder."""
    shadowing: float = Field(0.0, ge=0, le=40)
    """The standard deviation of log-normal shadowing, in dB."""
    shadowing_distance: float = Field(20.0, ge=0.01, le=MAX_METRES)
    """The decorrelation distance of shadowing: the metres that a link's two ends must move, added together, until it
    has mostly changed.
    """
    buildings: str = "none"
    """A SUMO polygon file, a GeoJSON file, "blocks" to fill the blocks of a manhattan grid, or "none"."""
    wall_loss: float | None = Field(None, ge=0, le=200)
    """The dB that each wall costs. The default is 9, and 0 for the 3GPP models, whose formula holds the buildings."""
    indoor_loss: float | None = Field(None, ge=0, le=200)
    """The dB that each metre inside a building costs. The default is 0.4, and 0 for the 3GPP models."""
    street_width: float | None = Field(None, ge=0.1, le=MAX_METRES)
    """blocks: the metres between the buildings on the two sides of a street. The default is a fifth of a block."""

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

    @field_validator("buildings")
    @classmethod
    def _known_buildings(cls, name: str) -> str:
        return name if names_a_file(name) else one_of(name or "none", ("none", "blocks"), " or a file's name")

    @model_validator(mode="after")
    def _usable_loss(self) -> Self:
        if self.loss == "winner-b1" and self.antenna_height <= CLUTTER_HEIGHT:
            raise ValueError(f"radio.antenna_height must be more than {CLUTTER_HEIGHT:g} m for winner-b1.")
        v2v = re.fullmatch(r"ns3::ThreeGppV2v(Urban|Highway)PropagationLossModel", str(self.loss))
        if v2v and "ChannelConditionModel" not in self.loss_attributes:
            raise ValueError(
                f'Set radio.loss = "3gpp-v2v-{v2v[1].lower()}" for this model, with line of sight from radio.buildings '
                "or by 3GPP's probabilities. ns-3's own class needs a ChannelConditionModel in radio.loss_attributes."
            )
        if self.loss_attributes and self.model:
            raise ValueError(f"radio.loss_attributes needs an ns-3 TypeId in radio.loss, not {self.loss!r:.60}.")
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
