// A power and a rate for each frame. ns-3's MAC has neither: its station manager sees only a frame's receiver, and
// gives all broadcasts one rate. Both engines send through ns-3's MAC and transmitter, so this serves both.
#include "tuning-tag.h"
#include "wifi-network.h"

#include "ns3/frame-exchange-manager.h"
#include "ns3/wifi-default-protection-manager.h"
#include "ns3/wifi-mac.h"
#include "ns3/wifi-net-device.h"
#include "ns3/wifi-psdu.h"
#include "ns3/yans-wifi-phy.h"

namespace hyperprism
{
using namespace ns3;

TypeId TuningTag::GetInstanceTypeId() const
{
    static TypeId id = TypeId("hyperprism::TuningTag").SetParent<Tag>();
    return id;
}

uint32_t TuningTag::GetSerializedSize() const
{
    return 2 * sizeof(double);
}

void TuningTag::Serialize(TagBuffer buffer) const
{
    buffer.WriteDouble(txPower);
    buffer.WriteDouble(rate);
}

void TuningTag::Deserialize(TagBuffer buffer)
{
    txPower = buffer.ReadDouble();
    rate = buffer.ReadDouble();
}

void TuningTag::Print(std::ostream& stream) const
{
    stream << txPower << " dBm, " << rate << " Mb/s";
}

namespace
{

/// The protection manager is the first part of the MAC that sees a frame together with its TXVECTOR. The duration, the
/// acknowledgement's rate and its timeout are all worked out later.
class RateSelector final : public WifiDefaultProtectionManager
{
  public:
    RateSelector(const Tuning& usual, const std::map<double, std::string>& modes)
        : m_usual(usual),
          m_modes(modes)
    {
    }

    std::unique_ptr<WifiProtection> TryAddMpdu(Ptr<const WifiMpdu> mpdu, const WifiTxParameters& parameters) override
    {
        if (TuningTag tag(m_usual); mpdu->GetPacket()->PeekPacketTag(tag) && tag.rate != m_usual.rate)
        {
            const_cast<WifiTxParameters&>(parameters).m_txVector.SetMode(WifiMode(m_modes.at(tag.rate)));
        }
        return WifiDefaultProtectionManager::TryAddMpdu(mpdu, parameters);
    }

  private:
    const Tuning& m_usual;
    const std::map<double, std::string>& m_modes;
};

/// The PHY asks for its power again as it hands the frame to the channel, which is after this trace.
void SelectPower(WifiNetwork* network, int device, WifiConstPsduMap psdus, WifiTxVector, double)
{
    const WifiPsdu& psdu = *psdus.begin()->second;
    TuningTag tag(psdu.GetHeader(0).IsData() ? network->stations[device].tuning : network->TuningOf(device));
    if (psdu.GetHeader(0).IsData())
    {
        psdu.GetPayload(0)->PeekPacketTag(tag);
    }
    network->radios[device].phy->SetTxPowerStart(tag.txPower);
    network->radios[device].phy->SetTxPowerEnd(tag.txPower);
}

} // namespace

void WifiNetwork::AddMode(double rate, const std::string& name)
{
    m_modes[rate] = name;
}

void WifiNetwork::DoEnableTuning()
{
    for (int device = 0; device < block.devices; ++device)
    {
        Ptr<WifiMac> mac = radios[device].device->GetMac();
        auto selector = CreateObject<RateSelector>(stations[device].tuning, m_modes);
        selector->SetWifiMac(mac);
        selector->SetLinkId(SINGLE_LINK_OP_ID);
        mac->GetFrameExchangeManager()->SetProtectionManager(selector);
        radios[device].phy->TraceConnectWithoutContext("PhyTxPsduBegin", MakeBoundCallback(&SelectPower, this, device));
    }
}

} // namespace hyperprism
