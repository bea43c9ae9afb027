"""Settings and their values in words with units, as figures, tables and pages show them."""

import re
from typing import Any

from hyperprism.config.resolved import field_of
from learner.registry import METHODS
from ns3_scenarios.radio import standards

# A setting of these tables is understood without the table's name.
PLAIN_TABLES = (
    "network",
    "schedule",
    "mobility",
    "server",
    "radio",
    "transport",
    "energy",
    "data",
    "learning",
    "plugin",
)


def algorithm_label(algorithm: str) -> str:
    return METHODS[algorithm].label if algorithm in METHODS else algorithm


def setting_field(name: str) -> Any:
    of_a_group = re.fullmatch(r"(groups)\.(.+?)\.(?:(mobility)\.)?(\w+)", name)
    return field_of(tuple(filter(None, of_a_group.groups())) if of_a_group else tuple(name.split(".")))


def setting_words(name: str) -> tuple[str, str]:
    """What a setting or a set of variants is called, and its unit if it has one."""
    (table, _, own), field = name.rpartition("."), setting_field(name)
    words, unit = field and field.title, (field.json_schema_extra or {}).get("unit", "") if field else ""
    if table.startswith("groups."):
        return f"{words or own.replace('_', ' ')} of {table.removeprefix('groups.').removesuffix('.mobility')}", unit
    owner = "" if table in PLAIN_TABLES else algorithm_label(table.replace("_", "-"))
    return words or f"{owner} {own.replace('_', ' ')}".strip(), unit


def setting_label(name: str) -> str:
    """For an axis or the head of a column, as in "speed (m/s)"."""
    words, unit = setting_words(name)
    return f"{words} ({unit})" if unit else words


def value_label(name: str, value: Any) -> str:
    """For a cell or a tick, where the setting is named elsewhere."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if name == "learning.algorithm":
        return algorithm_label(value)
    if name == "radio.standard":
        return standards.label(value)
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def choice_label(name: str, value: Any) -> str:
    """For a legend or a sentence. A word stands alone, and a number comes with its setting, as in "speed 5 m/s"."""
    shown, (words, unit) = value_label(name, value), setting_words(name)
    if isinstance(value, bool):
        return f"{words}: {shown}"
    return shown if isinstance(value, str) and any(map(str.isalpha, value)) else f"{words} {shown} {unit}".strip()
