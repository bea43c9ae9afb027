"""What docs/radio.md shows must be true of the code."""

import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from hyperprism.cli import app
from ns3_scenarios.radio.link_budget import expected_range
from ns3_scenarios.radio.settings import Radio
from ns3_scenarios.radio.standards import STANDARDS

PAGE = (Path(__file__).parents[2] / "docs/radio.md").read_text()


def listed(choices, default):
    return ", ".join(f"**{each:g}**" if each == default else f"{each:g}" for each in choices)


@pytest.mark.parametrize("standard", STANDARDS)
def test_the_table_of_standards(standard):
    radio = Radio(standard=standard)
    assert re.search(rf"^\| \**`{standard}`\** \| (.*) \|$", PAGE, re.M)[1].split(" | ") == [
        listed(radio.spec.bands, radio.gigahertz),
        listed(radio.spec.subcarriers, radio.megahertz),
        listed(radio.spec.rates(radio.megahertz), radio.mbps),
        f"{expected_range(radio, radio.tx_power):.1f} m",
    ]


def test_the_example_of_show():
    command, lines = re.search(r"^    \$ hyperprism (show .*)\n    \.\.\.\n((?:    # .*\n)+)", PAGE, re.M).groups()
    shown = CliRunner().invoke(app, command.split()).stdout
    assert shown.splitlines()[-6:-2] == [line.strip() for line in lines.splitlines()]
