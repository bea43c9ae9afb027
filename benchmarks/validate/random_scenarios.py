"""Small, busy scenarios drawn from everything that the parked engine covers."""

from typing import Any

import numpy as np

from bridge.contract.plan import Exchange, Plan

RATES = {"a": (6, 9, 12, 18, 24, 36, 48, 54), "g": (6, 9, 12, 18, 24, 36, 48, 54), "p": (3, 4.5, 6, 9, 12, 18, 24, 27)}
LOSSES: tuple[dict[str, Any], ...] = (
    {"loss": "log-distance"},
    {"loss": "log-distance", "exponent": 3.6},
    {"loss": "friis", "tx_power": -2},
    {"loss": "two-ray", "tx_power": -2, "antenna_height": 0.4},
    {"loss": "range", "range": 60},
    {"loss": "ns3::ThreeLogDistancePropagationLossModel", "tx_power": 0},
    {"loss": "ns3::FixedRssLossModel", "loss_attributes": {"Rss": -79}},
    {"loss": "ns3::JakesPropagationLossModel", "tx_power": -75},
    {
        "loss": "ns3::RandomPropagationLossModel",
        "loss_attributes": {"Variable": "ns3::UniformRandomVariable[Min=70|Max=110]"},
    },
)
VEHICULAR_LOSSES = (
    "winner-b1", "two-ray-interference", "3gpp-v2v-urban", "3gpp-v2v-highway", [[1, 45], [40, 90], [60, 85], [90, 110]],
)  # fmt: skip
RECEIVERS: dict[str, tuple[Any, ...]] = {
    "sensitivity": (-95, -85, -75),
    "carrier_sense": (-97, -70),
    "noise_figure": (3, 11),
    "error_model": ("nist", "yans"),
    "aifsn": (3, 9),
}
ATTRIBUTES: dict[str, tuple[Any, ...]] = {
    "ns3::WifiPhy::RxSensitivity": (-92, -80),
    "ns3::WifiPhy::CcaEdThreshold": (-85, -50),
    "ns3::WifiPhy::CcaSensitivity": (-95, -70),
    "ns3::WifiPhy::RxNoiseFigure": (2, 12),
    "ns3::WifiPhy::TxGain": (-3, 2.5),
    "ns3::WifiPhy::RxGain": (-3, 2.5),
    "ns3::ThresholdPreambleDetectionModel::MinimumRssi": (-96, -76),
    "ns3::ThresholdPreambleDetectionModel::Threshold": (-2, 8),
    "ns3::ConstantSpeedPropagationDelayModel::Speed": (1e8, 1e12),
    "ns3::Txop::MinCws": (0, 63),
    "ns3::Txop::MaxCws": (63, 127),
    "ns3::Txop::Aifsns": (1, 7),
}
# Scenario number n has the traffic n % 8, so that a few scenarios already hold every kind.
TRAFFIC = ("broadcast", "pairs", "computed", "broadcast", "peers", "none", "olsr", "aodv")


def draw(number: int) -> tuple[dict[str, Any], Plan]:
    """The network settings and the traffic of one scenario of two rounds."""
    rng = np.random.default_rng(number)

    def pick(*choices: Any) -> Any:
        return choices[rng.integers(len(choices))]

    def sometimes(settings: dict[str, Any], chance: float = 0.3) -> dict[str, Any]:
        return settings if rng.random() < chance else {}

    traffic, standard, devices = TRAFFIC[number % len(TRAFFIC)], pick(*RATES), int(rng.integers(4, 22))
    period = pick(0.05, 0.1, 0.3)
    attributes = {name: pick(*values) for name, values in ATTRIBUTES.items() if rng.random() < 0.25}
    radio = {"standard": standard, "rate": pick(*RATES[standard])} | pick(*LOSSES[:1] * 4, *LOSSES)
    radio |= sometimes({"fading": "nakagami", "nakagami_m": pick(0.7, 1, 3)})
    radio |= sometimes({"shadowing": 5}) | sometimes({"attributes": attributes})
    # Devices on a grid are equally far apart, which gives equal powers and events in the same nanosecond.
    mobility = pick({"model": "static", "placement": "grid"}, {"model": "highway"}, {"model": "manhattan"}, {}, {})
    mobility = mobility | {"area": pick(20, 80, 150, 150, 500), "speed": pick([1, 5], [20, 200])}
    mobility |= sometimes({"mean_on": 0.2, "mean_off": 0.05})
    transport = {"frame_bytes": pick(100, 700, 2250)}
    transport |= sometimes({"repeats": 1}, 0.2) | sometimes({"parity_frames": 2})
    settings = {
        "seed": number,
        "devices": devices,
        "radio": radio,
        "mobility": mobility,
        "transport": transport,
        "schedule": {
            "mode": pick("async", "rounds"),
            "period": period,
            "train_time": 0.005,
            "lifetime": period * pick(0.1, 0.5, 0.9),
        },
        "network": {"block_rounds": 2},
    }
    groups = {"loud": {"count": 2, "tx_power": radio.get("tx_power", 16) + 9}, "rest": {"count": devices - 2}}
    settings |= sometimes({"groups": groups})
    settings |= sometimes({"pcap": {"devices": [0, 3], "rounds": [1, 2]}}, 0.2)
    if "attributes" not in radio:
        radio |= {name: pick(*values) for name, values in RECEIVERS.items() if rng.random() < 0.25}
    if "loss_attributes" not in radio:
        radio |= sometimes({"loss": pick(*VEHICULAR_LOSSES), "antenna_height": pick(1.5, 3)})
    radio |= sometimes({"fading": "log-normal"}, 0.15) | sometimes({"coherence_time": pick(0, 0.001, 0.05)})
    if mobility.get("model") == "manhattan":
        radio |= sometimes({"buildings": "blocks", "wall_loss": pick(2, 9), "indoor_loss": pick(0, 0.4)}, 0.8)
    size = int(transport["frame_bytes"] * rng.uniform(0.5, 7))
    if traffic not in ("olsr", "aodv"):
        settings |= sometimes({"background": {"senders": 2, "load": pick(0.5, 4), "frame_bytes": pick(300, 1500)}})
    if traffic in ("broadcast", "pairs", "peers"):
        return settings, Plan(
            rounds=2, exchanges=[Exchange(pattern=traffic, bytes=size, peers=1 + (traffic == "peers"))]
        )
    server = {"routing": traffic, "overhear": pick(True, False), "participation": pick(0.5, 1.0), "timeout": 0.01}
    exchanges = [Exchange(pattern="down", bytes=size, train=False), Exchange(pattern="up", bytes=size)]
    return settings | {"server": server}, Plan(rounds=2, exchanges=exchanges)
