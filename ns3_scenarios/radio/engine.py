"""Which engine simulates a radio. The parked one is used only where it is known to give ns-3's results exactly."""

from typing import Literal

from ns3_scenarios.radio.settings import Radio

Engine = Literal["auto", "parked", "stock"]

PARKED_STANDARDS = ("a", "g", "p")
# The parked engine reads these from ns-3's PHY, or leaves the objects that own them as they are.
PARKED_ATTRIBUTES = (
    *(f"ns3::WifiPhy::{name}" for name in ("RxSensitivity", "CcaEdThreshold", "CcaSensitivity", "RxNoiseFigure")),
    "ns3::WifiPhy::TxGain", "ns3::WifiPhy::RxGain", "ns3::ThresholdPreambleDetectionModel::",
    "ns3::ConstantSpeedPropagationDelayModel::", "ns3::Txop::MinCws", "ns3::Txop::MaxCws", "ns3::Txop::Aifsns",
    "ns3::aodv::", "ns3::olsr::",
)  # fmt: skip


def needs_stock(radio: Radio) -> str | None:
    """The first setting that the parked engine does not cover, if there is one. The sidelink has neither engine."""
    if radio.is_sidelink:
        return None
    if radio.standard not in PARKED_STANDARDS:
        return f'radio.standard = "{radio.standard}"'
    if radio.setup:
        return "radio.setup"
    for name in radio.attributes:
        if not (name.startswith(PARKED_ATTRIBUTES) or "PropagationLossModel::" in name):
            return f"{name} in radio.attributes"
    return None


def choose_engine(asked: Engine, radio: Radio) -> Engine:
    return asked if asked != "auto" else "stock" if needs_stock(radio) else "parked"
