"""The ns-3 scenario with a server: IP, a routing protocol, and UDP with retry over the scene's radios."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bridge.contract.federated import Server
from bridge.contract.report import outcome_of
from bridge.contract.rows import Rows, select
from bridge.contract.transport import FRAME_HEADER_BYTES
from ns3_scenarios.bindings.loader import load, load_ours
from ns3_scenarios.bindings.records import from_cpp, to_cpp
from ns3_scenarios.engines import wifi
from ns3_scenarios.engines.scene import Scene
from ns3_scenarios.radio.airtime import PACE, slot
from ns3_scenarios.radio.standards import UDP_IP_BYTES
from ns3_scenarios.schedule.selection import Selections
from ns3_scenarios.schedule.server_tables import tables
from ns3_scenarios.trajectory import Trajectory

HELPERS = {"olsr": "OlsrHelper", "aodv": "AodvHelper"}
# As shipped, AODV floods the channel, and most updates are late.
TUNED_AODV = {
    "EnableHello": False, "GratuitousReply": False, "DestinationOnly": True, "ActiveRouteTimeout": "10s",
    "RreqRateLimit": 100, "EnableBroadcast": False,
}  # fmt: skip
ROUTE_SECONDS = 0.25


def bindings(routing: str) -> tuple[Any, Any]:
    """ns-3's namespace and ours, with IP and this routing protocol."""
    wifi.bindings()
    protocol = [routing] if routing in HELPERS else []
    helpers = [f"{name}-helper.h" for name in ("internet-stack", *(protocol or ["ipv4-static-routing"]))]
    ns3 = load("traffic-control", "internet", *protocol, headers=helpers)
    return ns3, load_ours("ip", headers=["ip/server-simulation.h"])


def defaults(server: Server) -> dict[str, object]:
    """The attributes that the routing protocol needs. Its module is loaded, so that ns-3 knows them."""
    bindings(server.routing)
    aodv = TUNED_AODV if server.routing == "aodv" else {}
    return {f"ns3::aodv::RoutingProtocol::{name}": value for name, value in aodv.items()}


def play(network: Any, nodes: Any, scene: Scene, selections: Selections) -> tuple[dict[str, pa.Table], NDArray[Any]]:
    """The block's events, messages and deliveries, and the bytes of routing traffic by round and device."""
    server, chunk = selections.server, scene.transport.frame_bytes
    ns3, cpp = bindings(server.routing)
    internet = ns3.InternetStackHelper()
    internet.SetIpv6StackInstall(False)
    internet.SetRoutingHelper(getattr(ns3, HELPERS.get(server.routing, "Ipv4StaticRoutingHelper"))())
    for device in range(len(scene.devices)):
        internet.Install(nodes.Get(device))
    ip = cpp.IpNetwork(network, server.device)
    if server.routing == "computed":
        ip.ComputeRoutes(max(min(ROUTE_SECONDS, scene.period), scene.period / 100))

    # The model is followed by two bits for each device: whether it is selected, and the receipt for its last upload.
    sizes = selections.sizes[0] + -(-len(scene.devices) // 4), selections.sizes[1]
    setup = to_cpp(
        cpp.ServerSetup,
        server=server.device,
        routed=server.routing != "none",
        overhear=server.overhear,
        chunk_bytes=chunk,
        header_bytes=FRAME_HEADER_BYTES,
        down_bytes=sizes[0],
        up_bytes=sizes[1],
        gap=PACE * slot(scene.radio, chunk + FRAME_HEADER_BYTES + UDP_IP_BYTES),
        timeout=server.timeout,
        longest_delay=server.longest_delay(scene.period),
        lifetime=selections.lifetime,
    )
    simulation = cpp.ServerSimulation(network, ip, setup)
    simulation.Run(to_cpp(cpp.Selection, **selections.rows), len(selections.rows["round"]))

    counts = [scene.transport.needed(size) for size in sizes]
    letters = np.frombuffer(simulation.fates.encode(), [("down", f"S{counts[0]}"), ("up", f"S{counts[1]}")])
    results = from_cpp(simulation.results)
    is_upload = np.arange(simulation.results.count) % 2 == 1
    down, up = select(results, ~is_upload) | _fates(letters["down"]), select(results, is_upload) | _fates(letters["up"])
    paths = [Trajectory("", station.legs, station.spans) for station in scene.devices]
    return tables(selections, paths, down, up, scene.rounds), from_cpp(simulation.routingBytes)["routing_bytes"]


def _fates(letters: NDArray[np.bytes_]) -> Rows:
    frames = letters.astype(str)
    reasons = np.array([(each.strip("+") or "+")[0] for each in frames], str)
    return {"frames": frames, "outcome": outcome_of(reasons)}
