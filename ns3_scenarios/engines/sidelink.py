"""The sidelink part of the ns-3 scenario: the resource pool and the transport blocks of LTE-V2X or NR-V2X."""

import math
from typing import Any

from bridge.support import seeds
from bridge.support.errors import InputError
from ns3_scenarios.bindings.loader import load, load_ours, restart
from ns3_scenarios.bindings.records import to_cpp
from ns3_scenarios.engines import medium
from ns3_scenarios.engines.scene import Scene
from ns3_scenarios.radio import block_errors
from ns3_scenarios.radio.settings import Radio
from ns3_scenarios.radio.transport_blocks import SUBCARRIERS

# The largest error vector magnitude that a transmitter may have, by the bits of a symbol.
EVM = {2: 0.175, 4: 0.125, 6: 0.08}
# Between antennas of one height, these change with the distance alone, and slowly enough for a table.
BY_DISTANCE = ("log-distance", "friis", "two-ray", "winner-b1")


def bindings() -> Any:
    medium.bindings()
    return load_ours("sidelink", headers=["sidelink/sidelink-network.h"])


def build(scene: Scene, threshold: float, reach: float) -> tuple[Any, Any]:
    """Restart ns-3, and make the scene's `SidelinkNetwork`. The result is it and its nodes."""
    cpp, radio = bindings(), scene.radio
    if lack := radio.lack_of_room(scene.transport.frame_bytes):
        raise InputError(lack)
    restart(load(), scene.seed, "radio", scene.rounds.start)
    network, nodes = medium.build(cpp.SidelinkNetwork, scene, threshold, reach)
    rates, errors = radio.rates if scene.closed_loop else [radio.mbps], block_errors.curve(radio)
    formats = [each for rate in rates for each in _formats(radio.at_rate(rate))]
    network.Configure(
        _setup(cpp, scene),
        to_cpp(cpp.BlockFormat, **{name: [each[name] for each in formats] for name in formats[0]}),
        len(formats),
        to_cpp(cpp.ErrorPoint, sinr=errors[:, 0], bler=errors[:, 1]),
        len(errors),
    )
    return network, nodes


def _setup(cpp: Any, scene: Scene) -> Any:
    radio, background = scene.radio, scene.background
    beacon_period = radio.longest_period(background.interval) if scene.background_senders else 0.0
    return to_cpp(
        cpp.SidelinkSetup,
        is_nr=radio.is_nr,
        seed=seeds.derive(scene.seed, "sidelink"),
        slot=round(1e9 * radio.slot_seconds),
        resource_blocks=radio.resource_blocks,
        subchannels=radio.subchannel_count,
        period=round(radio.reservation_period / radio.slot_seconds),
        background_period=round(beacon_period / radio.slot_seconds),
        background_interval=background.interval,
        background_bytes=background.frame_bytes,
        loss_by_distance=radio.loss in BY_DISTANCE,
        fading_sigma=medium.sigma_for_each_frame(radio),
        sensing=radio.resource_selection == "sensing",
        noise=block_errors.noise(radio, radio.subchannel_size),
        sensitivity=radio.sensitivity or -math.inf,
        floor=block_errors.weakest_signal(radio),
        control_sinr=block_errors.CONTROL_SINR,
        **radio.model_dump(include={"subchannel_size", "retransmissions", "keep_probability", "rsrp_threshold"}),
        **radio.model_dump(include={"congestion_control", "in_band_emission"}),
    )


def _formats(radio: Radio) -> list[dict[str, float]]:
    return [
        {
            "rate": radio.mbps,
            "subchannels": subchannels,
            "bytes": (block := radio.block(subchannels)).bytes,
            "data_noise": block_errors.noise(radio, block.data_spread),
            "control_noise": block_errors.noise(radio, block.control_spread),
            "subcarrier_share": 1 / (SUBCARRIERS * block.data_spread),
            "sinr": block_errors.offset(radio, block),
            "evm": EVM[block.modulation],
        }
        for subchannels in range(1, radio.subchannel_count + 1)
    ]
