#include "wifi-network.h"

#include "tuning-tag.h"

#include "ns3/pointer.h"
#include "ns3/propagation-delay-model.h"
#include "ns3/propagation-loss-model.h"
#include "ns3/random-variable-stream.h"
#include "ns3/wifi-mac-queue.h"
#include "ns3/wifi-mac.h"
#include "ns3/wifi-net-device.h"
#include "ns3/wifi-psdu.h"
#include "ns3/wifi-remote-station-manager.h"
#include "ns3/yans-wifi-helper.h"
#include "ns3/yans-wifi-phy.h"

namespace hyperprism
{
using namespace ns3;

namespace
{

constexpr uint16_t EXPERIMENTAL_ETHERTYPE = 0x88b5;
/// An overloaded sender drops what does not fit in a queue of ns-3's usual size.
constexpr uint32_t BACKGROUND_QUEUE_FRAMES = 500;

/// Broadcast frames of this size as a Poisson process.
void SendBackgroundFrames(WifiRadio radio, Ptr<ExponentialRandomVariable> gaps, double rate, int bytes)
{
    if (Simulator::Now().IsStrictlyPositive() && radio.queue->GetNPackets() < BACKGROUND_QUEUE_FRAMES)
    {
        radio.device->Send(Create<Packet>(bytes), radio.device->GetBroadcast(), EXPERIMENTAL_ETHERTYPE);
    }
    Simulator::Schedule(Seconds(gaps->GetValue(1 / rate, 0)), &SendBackgroundFrames, radio, gaps, rate, bytes);
}

void PhyStateEnded(Technology* network, int device, Time start, Time duration, WifiPhyState state)
{
    if (state == WifiPhyState::TX || state == WifiPhyState::RX)
    {
        auto column = state == WifiPhyState::TX ? &RadioTime::tx_time : &RadioTime::rx_time;
        network->AddRadioTime(device, column, start.GetTimeStep(), duration.GetSeconds());
    }
}

} // namespace

WifiNetwork::WifiNetwork(const Block& block)
    : Technology(block)
{
}

WifiNetwork::~WifiNetwork() = default;

void WifiNetwork::ShareChannel(YansWifiPhyHelper& phys)
{
    m_sharedChannel = NewChannel();
    phys.SetChannel(m_sharedChannel);
}

void WifiNetwork::Configure(double backgroundFramesPerSecond, int backgroundFrameBytes)
{
    for (int index = 0; index < std::ssize(stations); ++index)
    {
        auto device = DynamicCast<WifiNetDevice>(stations[index].node->GetDevice(0));
        auto phy = DynamicCast<YansWifiPhy>(device->GetPhy());
        phy->SetTxPowerStart(stations[index].tuning.tx_power);
        phy->SetTxPowerEnd(stations[index].tuning.tx_power);
        Ptr<WifiMac> mac = device->GetMac();
        radios.push_back({device, phy, mac->GetTxopQueue(mac->GetQosSupported() ? AC_BE : AC_BE_NQOS)});
        if (index < block.devices)
        {
            m_deviceByAddress[mac->GetAddress()] = index;
            phy->GetState()->TraceConnectWithoutContext("State", MakeBoundCallback(&PhyStateEnded, this, index));
        }
        else
        {
            SendBackgroundFrames(radios.back(), CreateObject<ExponentialRandomVariable>(), backgroundFramesPerSecond,
                                 backgroundFrameBytes);
        }
    }
    const YansWifiPhy& phy = *radios[0].phy;
    m_txGain = phy.GetTxGain();
    m_rxGain = phy.GetRxGain();
    m_sensitivity = phy.GetRxSensitivity() + 10 * std::log10(phy.GetChannelWidth() / 20.0);
    m_floor = m_sensitivity - m_rxGain - 1e-6;
}

Ptr<YansWifiChannel> WifiNetwork::LendChannel()
{
    // A model that is added at the end of the chain may give a gain.
    m_floor = -INFINITY;
    m_lentChain = GetChain();
    return m_sharedChannel;
}

bool WifiNetwork::AdoptChanges(int probeDraws)
{
    for (size_t index = 0; index < stations.size(); ++index)
    {
        stations[index].tuning.tx_power = radios[index].phy->GetTxPowerStart();
    }
    PointerValue model;
    m_sharedChannel->GetAttribute("PropagationLossModel", model);
    loss = model.Get<PropagationLossModel>();
    if (GetChain() != m_lentChain)
    {
        ProbeWholeChain(probeDraws);
    }
    m_sharedChannel->GetAttribute("PropagationDelayModel", model);
    delay = model.Get<ConstantSpeedPropagationDelayModel>();
    return bool(delay);
}

void WifiNetwork::DisableBlockAcks()
{
    for (int device = 0; device < block.devices; ++device)
    {
        Ptr<WifiRemoteStationManager> peers = radios[device].device->GetRemoteStationManager();
        for (const auto& [address, other] : m_deviceByAddress)
        {
            peers->AddAllSupportedModes(address);
            peers->SetQosSupport(address, true);
            peers->RecordDisassociated(address);
        }
    }
}

void WifiNetwork::SilenceAbsentDevices()
{
    AddAbsenceLoss();
    m_sharedChannel->SetPropagationLossModel(loss);
}

void WifiNetwork::Send(int sender, int destination, Ptr<Packet> packet, const Tuning& tuning, int64_t)
{
    if (&tuning != &stations[sender].tuning)
    {
        packet->AddPacketTag(TuningTag(tuning));
    }
    WifiNetDevice& device = *radios[sender].device;
    Address address = destination < 0 ? device.GetBroadcast() : radios[destination].device->GetAddress();
    device.Send(packet, address, EXPERIMENTAL_ETHERTYPE);
}

void WifiNetwork::Flush(int sender)
{
    radios[sender].queue->Flush();
}

void WifiNetwork::Withdraw(int sender, size_t count, const std::function<bool(uint64_t)>& isChosen)
{
    WifiMacQueue& queue = *radios[sender].queue;
    std::vector<Ptr<WifiMpdu>> chosen;
    for (auto mpdu = queue.PeekFirstAvailable(SINGLE_LINK_OP_ID); mpdu && chosen.size() < count;
         mpdu = queue.PeekFirstAvailable(SINGLE_LINK_OP_ID, mpdu))
    {
        if (isChosen(mpdu->GetPacket()->GetUid()))
        {
            chosen.push_back(mpdu);
        }
    }
    for (const Ptr<WifiMpdu>& mpdu : chosen)
    {
        queue.Remove(mpdu);
    }
}

void WifiNetwork::DoConnect()
{
    using Mpdu = Ptr<const WifiMpdu>;
    Callback<void, Mpdu> acked([this](Mpdu mpdu) { m_receptions->NotifyOutcome(mpdu->GetPacket()->GetUid(), true); });
    Callback<void, WifiMacDropReason, Mpdu> dropped(
        [this](WifiMacDropReason, Mpdu mpdu) { m_receptions->NotifyOutcome(mpdu->GetPacket()->GetUid(), false); });
    for (int index = 0; m_receptions && index < block.devices; ++index)
    {
        WifiNetDevice& device = *radios[index].device;
        device.GetMac()->TraceConnectWithoutContext("AckedMpdu", acked);
        device.GetMac()->TraceConnectWithoutContext("DroppedMpdu", dropped);
        device.SetReceiveCallback([=, this](Ptr<NetDevice>, Ptr<const Packet> packet, uint16_t, const Address&) {
            m_receptions->NotifyFrame(index, packet->GetUid(), Simulator::Now().GetTimeStep());
            return true;
        });
    }
}

Transmission WifiNetwork::Describe(const WifiPsdu& psdu, int64_t duration) const
{
    auto found = m_deviceByAddress.find(psdu.GetAddr1());
    return {
        .packet = psdu.GetPayload(0)->GetUid(),
        .bytes = psdu.GetSize(),
        .duration = duration,
        .destination = found == m_deviceByAddress.end() ? -1 : found->second,
        .isBroadcast = psdu.GetAddr1().IsGroup(),
        .isAck = psdu.GetHeader(0).IsAck(),
    };
}

Ptr<YansWifiChannel> WifiNetwork::NewChannel() const
{
    auto channel = CreateObject<YansWifiChannel>();
    channel->SetPropagationLossModel(loss);
    channel->SetPropagationDelayModel(delay);
    return channel;
}

} // namespace hyperprism
