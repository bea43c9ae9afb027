"""Raw ns-3 attributes that ns-3 would accept and then override or ignore, or that would falsify a table."""

# What to set instead, and the attributes that it decides.
DECIDED_BY = {
    "radio.tx_power": "TxPowerStart TxPowerEnd TxPowerLevels DefaultTxPowerLevel PowerDensityLimit",
    "radio.band": "ChannelSettings ChannelNumber Frequency",
    "radio.width": "ChannelWidth",
    "radio.standard": "Sifs Slot Pifs ShortSlotTimeSupported",
    "radio.rate": "NonUnicastMode DataMode ControlMode",
    "radio.loss": "PropagationLossModel",
    "radio.exponent": "Exponent",
    "radio.reference_loss": "ReferenceLoss",
    "radio.antenna_height": "HeightAboveZ",
    "radio.range": "MaxRange",
    "radio.nakagami_m": "m0 m1 m2",
    "schedule.lifetime": "MaxDelay MaxSize",
    "transport.frame_bytes": "Mtu FragmentationThreshold",
    "mobility.model": "Position Velocity",
    "seed": "Stream",
    "the attributes of ns3::ThresholdPreambleDetectionModel": "PreambleDetectionModel",
    "ns3::ConstantSpeedPropagationDelayModel::Speed": "PropagationDelayModel",
}
# Attributes that take the place of a setting.
ALSO_SET_BY = {
    "ns3::ThresholdPreambleDetectionModel::MinimumRssi": "sensitivity",
    "ns3::WifiPhy::CcaSensitivity": "carrier_sense",
    "ns3::WifiPhy::RxNoiseFigure": "noise_figure",
    "ns3::Txop::Aifsns": "aifsn",
}
WITHOUT_EFFECT = (
    "RtsCtsThreshold", "RtsCtsTxDurationThresh", "CtsToSelfSupported", "FrameRetryLimit", "GuardInterval",
    "ShortGuardIntervalSupported", "LdpcSupported", "MaxSupportedTxSpatialStreams", "InterferenceHelper",
)  # fmt: skip


def check_attribute(attribute: str, loss: str, always_qos: bool) -> None:
    owner, _, name = attribute.rpartition("::")
    instead = next((setting for setting, names in DECIDED_BY.items() if name in names.split()), None)
    if owner == loss:
        instead = f"{name} in radio.loss_attributes"
    if instead:
        raise ValueError(f"radio.attributes may not hold {attribute}. Set {instead} instead.")
    if name in ("DefaultTtl", "IpTtl"):
        raise ValueError(f"radio.attributes may not hold {attribute}: hops are counted down from a time to live of 64.")
    if name in WITHOUT_EFFECT or (name == "QosSupported" and always_qos):
        reason = "which has no effect on broadcasts and cannot be changed for unicast"
        raise ValueError(f"radio.attributes holds {attribute}, {reason}. Remove it.")
