#include "wifi-network.h"

#include "ns3/radiotap-header.h"
#include "ns3/trace-helper.h"
#include "ns3/yans-wifi-phy.h"

namespace hyperprism
{
using namespace ns3;

namespace
{

constexpr uint16_t CHANNEL_FLAG_HALF_RATE = 0x4000;

RadiotapHeader HalfRateHeader(uint16_t megahertz, const WifiTxVector& txVector)
{
    RadiotapHeader header;
    header.SetFrameFlags(RadiotapHeader::FRAME_FLAG_FCS_INCLUDED);
    header.SetRate(txVector.GetMode().GetDataRate(txVector) / 500000);
    header.SetChannelFields({megahertz, RadiotapHeader::CHANNEL_FLAG_OFDM | RadiotapHeader::CHANNEL_FLAG_SPECTRUM_5GHZ |
                                            CHANNEL_FLAG_HALF_RATE});
    return header;
}

void WriteSent(Ptr<PcapFileWrapper> file,
               Ptr<const Packet> frame,
               uint16_t megahertz,
               WifiTxVector txVector,
               MpduInfo,
               uint16_t)
{
    file->Write(Simulator::Now(), HalfRateHeader(megahertz, txVector), frame);
}

void WriteReceived(Ptr<PcapFileWrapper> file,
                   Ptr<const Packet> frame,
                   uint16_t megahertz,
                   WifiTxVector txVector,
                   MpduInfo,
                   SignalNoiseDbm power,
                   uint16_t)
{
    RadiotapHeader header = HalfRateHeader(megahertz, txVector);
    header.SetAntennaSignalPower(power.signal);
    header.SetAntennaNoisePower(power.noise);
    file->Write(Simulator::Now(), header, frame);
}

} // namespace

void WifiNetwork::EnableHalfRatePcap(const std::string& path, int device)
{
    auto file = PcapHelper().CreateFile(path, std::ios::out, PcapHelper::DLT_IEEE802_11_RADIO);
    YansWifiPhy& phy = *radios[device].phy;
    phy.TraceConnectWithoutContext("MonitorSnifferTx", MakeBoundCallback(&WriteSent, file));
    phy.TraceConnectWithoutContext("MonitorSnifferRx", MakeBoundCallback(&WriteReceived, file));
}

} // namespace hyperprism
