"""The ns-3 scenario: channel, PHY and ad-hoc MAC for one scene."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bridge import seeds
from bridge.errors import InputError
from bridge.report import BROADCAST
from ns3_scenarios.bindings import interpreter, load, restart
from ns3_scenarios.radio.scene import Scene
from ns3_scenarios.radio.settings import Radio
from ns3_scenarios.trial import as_text, check_type, factory

HEADERS = ("wifi-helper.h", "wifi-mac-helper.h", "yans-wifi-helper.h", Path(__file__).with_name("air.h"))
FIXED_LOSSES = (
    "Cost231", "FixedRss", "Friis", "ItuR1411Los", "ItuR1411NlosOverRooftop", "Kun2600Mhz", "LogDistance", "Matrix",
    "OkumuraHata", "Range", "ThreeLogDistance", "TwoRayGround",
)  # fmt: skip
PROBE_DRAWS = 32


def bindings() -> Any:
    return load("mobility", "propagation", "wifi", headers=HEADERS)


def is_random(radio: Radio) -> bool:
    return radio.loss.startswith("ns3::") and _short_name(radio.loss) not in FIXED_LOSSES


def has_memory(radio: Radio) -> bool:
    """Whether the loss model may remember earlier frames, so that it cannot be restarted for each block."""
    return is_random(radio) and _short_name(radio.loss) not in ("Nakagami", "Random")


def build(medium: Any, scene: Scene, threshold: float, captures: Path | None, defaults: Mapping[str, object]) -> Any:
    """Restart ns-3 with these defaults, and give the `Medium` the scene's radios. The result is their nodes."""
    ns3, radio = bindings(), scene.radio
    restart(ns3, scene.seed, "radio", scene.rounds.start)
    _set_defaults(ns3, radio, defaults)

    medium.threshold = threshold
    medium.foreignLoss = radio.loss.startswith("ns3::")
    medium.probeDraws = PROBE_DRAWS if is_random(radio) else 1
    shapes = dict.fromkeys(("m0", "m1", "m2"), radio.nakagami_m)
    fading = factory("ns3::NakagamiPropagationLossModel", shapes) if radio.fading == "nakagami" else None
    shadowing = radio.shadowing, radio.shadowing_distance, seeds.derive(scene.seed, "shadowing")
    medium.SetLoss(factory(*_loss(radio)), fading or interpreter().nullptr, *shadowing)

    stations = scene.devices + scene.background_senders
    nodes = ns3.NodeContainer()
    # Models such as Okumura-Hata take a device's z for the height of its antenna, and abort at 0.
    lift = radio.antenna_height * (np.arange(8) == 3) if radio.loss.startswith("ns3::") else 0.0
    for station in stations:
        legs, spans = np.ravel(station.legs + lift), np.append(station.spans, 0.0)
        nodes.Add(medium.NewNode(legs, len(station.legs), spans, len(station.spans)))
    wifi, phy, mac = ns3.WifiHelper(), ns3.YansWifiPhyHelper(), ns3.WifiMacHelper()
    wifi.SetStandard(getattr(ns3, f"WIFI_STANDARD_80211{radio.standard}"))
    wifi.SetRemoteStationManager("ns3::ConstantRateWifiManager")
    mac.SetType("ns3::AdhocWifiMac")
    phy.SetChannel(medium.NewChannel())
    installed = wifi.Install(phy, mac, nodes)

    background = scene.background
    frames_per_second = background.load * 1e6 / (8 * background.frame_bytes)
    for index, station in enumerate(stations):
        medium.Attach(
            index, station.tx_power, frames_per_second * (index >= len(scene.devices)), background.frame_bytes
        )
    if radio.standard in ("ac", "ax") and (scene.calls or (scene.messages["destination"] != BROADCAST).any()):
        medium.ForgoBlockAcks()
    if captures:
        phy.SetPcapDataLinkType(ns3.WifiPhyHelper.DLT_IEEE802_11_RADIO)
        for device in {device for _, device in scene.captures}:
            if radio.megahertz < 20:
                load(headers=[Path(__file__).with_name("narrow.h")])
                interpreter().gbl.hyperprism.NarrowCapture.Enable(str(captures / str(device)), installed.Get(device))
            else:
                phy.EnablePcap(str(captures / str(device)), installed.Get(device), True, True)
    return nodes


def _set_defaults(ns3: Any, radio: Radio, more: Mapping[str, object]) -> None:
    mode = radio.spec.mode_name(radio.megahertz, radio.mbps)
    band = "BAND_2_4GHZ" if radio.gigahertz == 2.4 else "BAND_5GHZ"
    defaults: dict[str, bool | int | float | str] = {
        "ns3::WifiPhy::ChannelSettings": f"{{0, {radio.megahertz}, {band}, 0}}",
        # Without this, broadcast goes at the basic rate.
        "ns3::WifiRemoteStationManager::NonUnicastMode": mode,
        "ns3::ConstantRateWifiManager::DataMode": mode,
        # Each frame of a unicast is sent and acknowledged on its own.
        "ns3::WifiMac::BE_MaxAmpduSize": 0,
        # The queue drops frames past its limits without firing any trace, so it must never reach them.
        "ns3::WifiMacQueue::MaxSize": "1000000p",
        "ns3::WifiMacQueue::MaxDelay": "1000000s",
    }
    for name, value in {**defaults, **more, **radio.attributes}.items():
        if not ns3.Config.SetDefaultFailSafe(name, ns3.StringValue(as_text(value))):
            raise InputError(
                f"radio.attributes: ns-3 has no attribute {name} that takes {value!r}. A name has the form "
                "ns3::WifiPhy::RxNoiseFigure, with the class that declares the attribute."
            )


def _loss(radio: Radio) -> tuple[str, Mapping[str, object]]:
    named: dict[str, tuple[str, dict[str, object]]] = {
        "log-distance": ("LogDistance", {"Exponent": radio.exponent, "ReferenceLoss": radio.loss_at_one_metre}),
        "friis": ("Friis", {"Frequency": radio.hertz}),
        "two-ray": ("TwoRayGround", {"Frequency": radio.hertz, "HeightAboveZ": radio.antenna_height}),
        "range": ("Range", {"MaxRange": radio.range}),
    }
    if radio.loss in named:
        name, attributes = named[radio.loss]
        return f"ns3::{name}PropagationLossModel", attributes
    check_type(radio.loss, "ns3::PropagationLossModel", radio.loss_attributes, "radio.loss")
    return radio.loss, radio.loss_attributes


def _short_name(type_id: str) -> str:
    return type_id.removeprefix("ns3::").removesuffix("LossModel").removesuffix("Propagation")
