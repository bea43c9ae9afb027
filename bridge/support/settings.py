"""What the settings of both sides have in common."""

import difflib
from collections.abc import Collection, Iterable
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

Share = Annotated[float, Field(ge=0, le=1)]


def setting(default: Any, unit: str = "", label: str | None = None, **limits: Any) -> Any:
    """A field with its unit, and with the words for it in figures and tables if those are not its name."""
    return Field(default, title=label, json_schema_extra={"unit": unit}, **limits)


class Table(BaseModel):
    """A table of a scenario file. Strict, so that `rounds = true` or `seed = "3"` is an error and not a guess."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _in_any_letter_case(cls, value: object, info: ValidationInfo) -> object:
        if not isinstance(value, str):
            return value
        annotation = cls.model_fields[info.field_name or ""].annotation
        kinds = (annotation, *get_args(annotation))
        choices = [choice for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)]
        return value.lower() if value.lower() in choices else value

    @field_validator("*")
    @classmethod
    def _within_64_bits(cls, value: object) -> object:
        """TOML guarantees only 64-bit integers, and much larger ones cannot be converted to floats."""
        if isinstance(value, int) and abs(value) >= 2**63:
            raise ValueError("must fit in 64 bits.")
        return value


class Seeded(Table):
    seed: int = Field(0, ge=0, lt=2**63)
    """The seed of every random draw in the run."""


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that the user most likely meant."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    return next((by_lower_case[match] for match in difflib.get_close_matches(word.lower(), by_lower_case, n=1)), None)


def builtin_hint(word: str, builtins: Collection[str], others: Iterable[str] = ()) -> str:
    """A sentence that suggests the nearest name, or else lists the built-in ones."""
    guess = nearest(word, [*builtins, *others])
    return f"Did you mean {guess}?" if guess else f"The built-in ones are {', '.join(builtins)}."


def one_of(word: str, choices: Collection[str], otherwise: str = "") -> str:
    """`word` in lower case, or an error that lists the choices."""
    if word.lower() not in choices:
        guess = nearest(word, choices)
        hint = f" Did you mean {guess}?" if guess else ""
        raise ValueError(f"must be one of {', '.join(choices)}{otherwise}, not {word!r}.{hint}")
    return word.lower()
