"""The ns-3 scenario with a server: IP, a routing protocol, and UDP with retry over the scene's radios."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from bridge.report import outcome_of
from bridge.rows import Rows
from bridge.transport import FRAME_HEADER_BYTES, UDP_IP_BYTES
from ns3_scenarios.bindings import doubles, interpreter, load
from ns3_scenarios.radio import budget, stack
from ns3_scenarios.radio.scene import Scene
from ns3_scenarios.server.calls import Calls
from ns3_scenarios.server.tables import tables
from ns3_scenarios.trajectory import Trajectory

HELPERS = {"olsr": "OlsrHelper", "aodv": "AodvHelper"}
# As shipped, AODV floods the channel, and most updates are late.
TUNED_AODV = {
    "EnableHello": False, "GratuitousReply": False, "DestinationOnly": True, "ActiveRouteTimeout": "10s",
    "RreqRateLimit": 100, "EnableBroadcast": False,
}  # fmt: skip
ROUTE_SECONDS = 0.25
RESULTS = ("sent_at", "arrived_at", "heard_at", "acked_at", "hops", "distance", "rx_power", "bytes_on_air")


def bindings(routing: str) -> Any:
    stack.bindings()
    protocol = [routing] if routing in HELPERS else []
    helpers = [f"{name}-helper.h" for name in ("internet-stack", "ipv4-static-routing", *protocol)]
    return load("traffic-control", "internet", *protocol, headers=[*helpers, Path(__file__).with_name("transfers.h")])


def play(scene: Scene, calls: Calls, threshold: float, captures: Path | None) -> tuple[Any, dict[str, pa.Table]]:
    """The medium after the block, and the block's events, messages and deliveries."""
    server, chunk = calls.server, scene.transport.frame_bytes
    ns3 = bindings(server.routing)
    medium = interpreter().gbl.hyperprism.Transfers(scene.start, scene.period, scene.rounds.start, len(scene.rounds))
    aodv = TUNED_AODV if server.routing == "aodv" else {}
    defaults = {f"ns3::aodv::RoutingProtocol::{name}": value for name, value in aodv.items()}
    nodes = stack.build(medium, scene, threshold, captures, defaults)

    internet, routing = (
        ns3.InternetStackHelper(),
        getattr(ns3, HELPERS.get(server.routing, "Ipv4StaticRoutingHelper"))(),
    )
    internet.SetIpv6StackInstall(False)
    internet.SetRoutingHelper(routing)
    for device in range(len(scene.devices)):
        internet.Install(nodes.Get(device))
    medium.server, medium.routed = server.device, server.routing != "none"
    medium.overhear = server.overhear
    medium.Address()
    if server.routing == "computed":
        medium.ComputeRoutes(max(min(ROUTE_SECONDS, scene.period), scene.period / 100))

    # The model is followed by two bits for each device: whether it is selected, and the receipt for its last upload.
    sizes = calls.sizes[0] + -(-len(scene.devices) // 4), calls.sizes[1]
    medium.chunkBytes, medium.headerBytes, (medium.downBytes, medium.upBytes) = chunk, FRAME_HEADER_BYTES, sizes
    medium.gap = budget.PACE * budget.slot(scene.radio, chunk + FRAME_HEADER_BYTES + UDP_IP_BYTES)
    medium.timeout, medium.lifetime = server.timeout, calls.lifetime
    medium.longestDelay = server.longest_delay(scene.period)
    rows = np.column_stack([calls.rows[name] for name in ("round", "device", "training", "draw")])
    medium.Run(np.append(rows, 0.0), len(rows), scene.end)

    counts = [scene.transport.needed(size) for size in sizes]
    letters = np.frombuffer(str(medium.fates).encode(), [("down", f"S{counts[0]}"), ("up", f"S{counts[1]}")])
    results = doubles(medium.results, 2 * len(RESULTS)).T
    down, up = _measured(results[: len(RESULTS)], letters["down"]), _measured(results[len(RESULTS) :], letters["up"])
    paths = [Trajectory("", station.legs, station.spans) for station in scene.devices]
    return medium, tables(calls, paths, down, up, scene.rounds)


def _measured(results: Any, fates: Any) -> Rows:
    frames = fates.astype(str)
    reasons = np.array([(each.strip("+") or "+")[0] for each in frames], str)
    return dict(zip(RESULTS, results, strict=True)) | {"frames": frames, "outcome": outcome_of(reasons)}
