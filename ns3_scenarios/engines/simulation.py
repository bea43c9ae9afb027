"""Play one scene in ns-3, and turn what it measured into a report's tables."""

import math
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa

from bridge.contract.report import SCHEMAS, table
from bridge.contract.rows import select
from ns3_scenarios.bindings.records import from_cpp
from ns3_scenarios.engines import gossip, server, stack
from ns3_scenarios.engines.pcap import cut
from ns3_scenarios.engines.scene import Scene
from ns3_scenarios.radio import link_budget

Tables = dict[str, pa.Table]


def simulate(scene: Scene, threshold: float, *, skip_far: bool = True) -> Tables:
    """`threshold` is the mean power, in dBm, from which a pair counts as in range."""
    strongest = max(station.tx_power for station in scene.devices + scene.background_senders)
    reach = link_budget.reach(scene.radio, strongest) if skip_far and threshold > -math.inf else math.inf
    with tempfile.TemporaryDirectory() as folder:
        tables = _play(scene, threshold, reach, Path(folder))
        # ns-3 closes its pcap files as the radios are destroyed.
        stack.bindings()[0].Simulator.Destroy()
        captures = [
            {"round": number, "device": device, "pcap": cut(Path(folder, str(device)), scene, number, device)}
            for number, device in scene.captures
        ]
    return tables | {"captures": pa.Table.from_pylist(captures, SCHEMAS["captures"])}


def _play(scene: Scene, threshold: float, reach: float, captures: Path) -> Tables:
    defaults = server.defaults(scene.selections.server) if scene.selections else {}
    network, nodes = stack.build(scene, threshold, reach, captures, defaults)
    if scene.selections:
        tables, routing_bytes = server.play(network, nodes, scene, scene.selections)
    else:
        tables, routing_bytes = gossip.play(network, scene), np.zeros(network.radioTimes.count)
    radios = from_cpp(network.radioTimes) | {"routing_bytes": routing_bytes}
    radios["idle_time"] = np.maximum(radios["present_time"] - radios["tx_time"] - radios["rx_time"], 0.0)
    return tables | {
        "links": table(SCHEMAS["links"], from_cpp(network.links)),
        "radios": table(SCHEMAS["radios"], select(radios, radios["present_time"] > 0)),
    }
