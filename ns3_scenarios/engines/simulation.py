"""Play one scene in ns-3, and turn what it measured into a report's tables."""

import math
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bridge.contract.report import SCHEMAS, Tables, table
from bridge.contract.rows import select
from ns3_scenarios.bindings.loader import load
from ns3_scenarios.bindings.records import from_cpp
from ns3_scenarios.engines import gossip, server, sidelink, wifi
from ns3_scenarios.engines.pcap import cut
from ns3_scenarios.engines.scene import Scene
from ns3_scenarios.engines.setup import check_clock
from ns3_scenarios.radio import link_budget


def simulate(scene: Scene, threshold: float, *, skip_far: bool = True) -> Tables:
    """`threshold` is the mean power, in dBm, from which a pair counts as in range."""
    with tempfile.TemporaryDirectory() as folder:
        tables = _play(scene, *build(scene, threshold, Path(folder), skip_far))
        check_clock(scene, scene.end)
        # ns-3 closes its pcap files as the radios are destroyed.
        load().Simulator.Destroy()
        captures = [
            {"round": number, "device": device, "pcap": cut(Path(folder, str(device)), scene, number, device)}
            for number, device in scene.captures
        ]
    return tables | {"captures": pa.Table.from_pylist(captures, SCHEMAS["captures"])}


def build(scene: Scene, threshold: float, captures: Path = Path(), skip_far: bool = True) -> tuple[Any, Any]:
    """Restart ns-3, and make the scene's C++ `Technology` and its nodes. This alone knows which technology it is."""
    strongest = max(station.tx_power for station in scene.devices + scene.background_senders)
    reach = link_budget.reach(scene.radio, strongest) if skip_far and threshold > -math.inf else math.inf
    if scene.radio.is_sidelink:
        return sidelink.build(scene, threshold, reach)
    defaults = server.defaults(scene.selections.server) if scene.selections else {}
    return wifi.build(scene, threshold, reach, captures, defaults)


def network_tables(network: Any, last_round: int, routing_bytes: NDArray[np.int64] | int = 0) -> Tables:
    """The links and the radios of the rounds since the last call."""
    network.CollectRounds(last_round)
    radios = from_cpp(network.radioTimes)
    radios["routing_bytes"] = np.broadcast_to(routing_bytes, radios["round"].shape)
    radios["idle_time"] = np.maximum(radios["present_time"] - radios["tx_time"] - radios["rx_time"], 0.0)
    changes = from_cpp(network.linkChanges)
    return {
        "links": table(SCHEMAS["links"], from_cpp(network.links)),
        "link_changes": table(SCHEMAS["link_changes"], select(changes, np.argsort(changes["time"], kind="stable"))),
        "radios": table(SCHEMAS["radios"], select(radios, radios["present_time"] > 0)),
    }


def _play(scene: Scene, network: Any, nodes: Any) -> Tables:
    if not scene.selections:
        return gossip.play(network, scene) | network_tables(network, scene.rounds[-1])
    tables, routing_bytes = server.play(network, nodes, scene, scene.selections)
    return tables | network_tables(network, scene.rounds[-1], routing_bytes)
