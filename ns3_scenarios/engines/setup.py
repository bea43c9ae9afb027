"""`radio.setup`: the user's own function, which may change a block's ns-3 objects before the block runs."""

import functools
import inspect
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bridge.support import plugins
from bridge.support.errors import InputError
from ns3_scenarios.bindings.loader import interpreter, load
from ns3_scenarios.engines.medium import PROBE_DRAWS
from ns3_scenarios.engines.scene import Scene
from ns3_scenarios.radio.settings import Radio

HEADERS = (
    "boolean.h", "double.h", "uinteger.h", "pointer.h", "mobility-model.h", "propagation-delay-model.h",
    "propagation-loss-model.h", "wifi-mac.h", "wifi-net-device.h", "wifi-remote-station-manager.h",
    "yans-wifi-channel.h", "yans-wifi-phy.h",
)  # fmt: skip


@dataclass(frozen=True)
class Block:
    """Which part of the run a simulation is."""

    rounds: range
    start: float
    """The run's time at which ns-3's clock is 0."""


def call_setup(network: Any, nodes: Any, devices: Any, scene: Scene) -> None:
    reference, ns3 = str(scene.radio.setup), load(headers=HEADERS)
    if scene.radio.setup_library:
        _load_library(scene.radio.setup_library)
    function = plugins.load(reference)
    with plugins.blaming(reference):
        wanted = (
            {"block": Block(scene.rounds, scene.start)} if "block" in inspect.signature(function).parameters else {}
        )
        function(ns3, nodes, devices, network.LendChannel(), **wanted)
    if not network.AdoptChanges(PROBE_DRAWS):
        raise InputError(f"{reference}: the channel's delay model must be a ConstantSpeedPropagationDelayModel.")


def check_clock(scene: Scene, expected: float) -> None:
    """Nearly every ns-3 script stops the simulator, which here would leave the rest of the block silent."""
    if scene.radio.setup and (now := scene.start + load().Simulator.Now().GetSeconds()) < expected - 1e-6:
        raise InputError(f"{scene.radio.setup} stopped ns-3 at {now:g} s. Leave Simulator.Stop and Run to the testbed.")


def notices(radio: Radio) -> list[str]:
    if not radio.setup_library or (library := Path(radio.setup_library)).suffix == ".so":
        return []
    included = re.findall(r'#\s*include\s*"(.+?)"', library.read_text(errors="replace"))
    return [
        f"{library.name} includes {name}, which is not copied, so the run folder cannot be repeated on its own."
        for name in included
        if (library.parent / name).is_file()
    ]


@functools.cache
def _load_library(file: str) -> None:
    try:
        (interpreter().load_library if file.endswith(".so") else interpreter().include)(file)
    except (ImportError, RuntimeError) as error:
        raise InputError(f"radio.setup_library: {file} cannot be loaded. {error}") from None
