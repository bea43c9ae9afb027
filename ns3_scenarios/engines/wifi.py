"""The 802.11 part of the ns-3 scenario: a PHY and an ad-hoc MAC for each station of the medium."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bridge.support.errors import InputError
from ns3_scenarios.bindings.loader import load, load_ours, restart
from ns3_scenarios.bindings.preflight import as_text
from ns3_scenarios.engines import medium
from ns3_scenarios.engines.scene import Scene
from ns3_scenarios.engines.setup import call_setup
from ns3_scenarios.radio.engine import choose_engine
from ns3_scenarios.radio.settings import Radio

ERROR_MODELS = {"nist": "ns3::NistErrorRateModel", "yans": "ns3::YansErrorRateModel"}


def bindings() -> tuple[Any, Any]:
    """ns-3's namespace and ours, with all that a radio needs."""
    medium.bindings()
    ns3 = load("wifi", headers=["wifi-mac-helper.h", "yans-wifi-helper.h"])
    return ns3, load_ours("wifi", "parked", headers=["wifi/wifi-network.h"])


def build(
    scene: Scene, threshold: float, reach: float, captures: Path, defaults: Mapping[str, object]
) -> tuple[Any, Any]:
    """Restart ns-3 with these defaults, and make the scene's `WifiNetwork`. The result is it and its nodes."""
    (ns3, cpp), radio = bindings(), scene.radio
    restart(ns3, scene.seed, "radio", scene.rounds.start)
    _set_defaults(ns3, radio, defaults)
    engine = cpp.NewParkedEngine if choose_engine(scene.engine, radio) == "parked" else cpp.NewStockEngine
    network, nodes = medium.build(engine, scene, threshold, reach)

    wifi, phy, mac = ns3.WifiHelper(), ns3.YansWifiPhyHelper(), ns3.WifiMacHelper()
    wifi.SetStandard(getattr(ns3, f"WIFI_STANDARD_80211{radio.standard}"))
    wifi.SetRemoteStationManager("ns3::ConstantRateWifiManager")
    mac.SetType("ns3::AdhocWifiMac")
    if radio.error_model in ERROR_MODELS:
        phy.SetErrorRateModel(ERROR_MODELS[radio.error_model])
    network.ShareChannel(phy)
    installed = wifi.Install(phy, mac, nodes)
    background = scene.background
    network.Configure(background.load * 1e6 / (8 * background.frame_bytes), background.frame_bytes)
    for rate in radio.rates if scene.closed_loop else ():
        network.AddMode(rate, radio.spec.mode_name(radio.megahertz, rate))
    if radio.standard in ("ac", "ax") and scene.has_unicast:
        network.DisableBlockAcks()

    for device in {device for _, device in scene.captures}:
        file = str(captures / str(device))
        if radio.megahertz < 20:
            network.EnableHalfRatePcap(file, device)
        else:
            phy.SetPcapDataLinkType(ns3.WifiPhyHelper.DLT_IEEE802_11_RADIO)
            phy.EnablePcap(file, installed.Get(device), True, True)
    if radio.setup:
        call_setup(network, nodes, installed, scene)
    return network, nodes


def _set_defaults(ns3: Any, radio: Radio, more: Mapping[str, object]) -> None:
    mode = radio.spec.mode_name(radio.megahertz, radio.mbps)
    band = "BAND_2_4GHZ" if radio.gigahertz == 2.4 else "BAND_5GHZ"
    defaults: dict[str, bool | int | float | str] = {
        "ns3::WifiPhy::ChannelSettings": f"{{0, {radio.megahertz}, {band}, 0}}",
        # Without this, broadcast goes at the basic rate.
        "ns3::WifiRemoteStationManager::NonUnicastMode": mode,
        "ns3::ConstantRateWifiManager::DataMode": mode,
        # Without this, 802.11ax unicast has a guard interval of 3.2 microseconds, and broadcast one of 0.8.
        "ns3::HeConfiguration::GuardInterval": "800ns",
        # Each frame of a unicast is sent and acknowledged on its own.
        "ns3::WifiMac::BE_MaxAmpduSize": 0,
        # The queue drops frames past its limits without firing any trace, so it must never reach them.
        "ns3::WifiMacQueue::MaxSize": "1000000p",
        "ns3::WifiMacQueue::MaxDelay": "1000000s",
        "ns3::ThresholdPreambleDetectionModel::MinimumRssi": radio.weakest_preamble,
        # ns-3 lowers this threshold on a channel of under 20 MHz.
        "ns3::WifiPhy::CcaSensitivity": round(
            (radio.carrier_sense or radio.weakest_preamble) + 10 * math.log10(max(1, 20 / radio.megahertz)), 4
        ),
        "ns3::WifiPhy::RxNoiseFigure": radio.noise_figure,
    }
    if aifsn := radio.aifsn or radio.spec.aifsn:
        defaults["ns3::Txop::Aifsns"] = aifsn
    for name, value in {**defaults, **more, **radio.attributes}.items():
        if not ns3.Config.SetDefaultFailSafe(name, ns3.StringValue(as_text(value))):
            raise InputError(
                f"radio.attributes: ns-3 has no attribute {name} that takes {value!r}. A name has the form "
                "ns3::WifiPhy::RxGain, with the class that declares the attribute."
            )
