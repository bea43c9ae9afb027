// ns-3 as it is shipped: its Yans channel and PHY carry every frame, and their traces tell the observers.
#include "wifi-network.h"

#include "ns3/wifi-phy-listener.h"
#include "ns3/wifi-psdu.h"
#include "ns3/yans-wifi-channel.h"
#include "ns3/yans-wifi-phy.h"

namespace hyperprism
{
using namespace ns3;

namespace
{

/// Passes on what a PHY tells its MAC of the medium.
class BusyListener final : public WifiPhyListener
{
  public:
    BusyListener(Technology& network, int device)
        : m_network(network),
          m_device(device)
    {
    }

    void NotifyRxStart(Time duration) override
    {
        int64_t now = Simulator::Now().GetTimeStep();
        m_network.NotifyBusy(m_device, now, now + duration.GetTimeStep());
    }

    void NotifyTxStart(Time duration, dBm_u) override
    {
        NotifyRxStart(duration);
    }

    void NotifyCcaBusyStart(Time duration, WifiChannelListType channel, const std::vector<Time>&) override
    {
        if (channel == WIFI_CHANLIST_PRIMARY && duration.IsStrictlyPositive())
        {
            NotifyRxStart(duration);
        }
    }

    // clang-format off
    void NotifyRxEndOk() override {}
    void NotifyRxEndError() override {}
    void NotifySwitchingStart(Time) override {}
    void NotifySleep() override {}
    void NotifyOff() override {}
    void NotifyWakeup() override {}
    void NotifyOn() override {}
    // clang-format on

  private:
    Technology& m_network;
    int m_device;
};

class StockEngine final : public WifiNetwork
{
    using WifiNetwork::WifiNetwork;

    void DoConnect() override
    {
        WifiNetwork::DoConnect();
        for (int device = 0; device < block.devices; ++device)
        {
            YansWifiPhy& phy = *radios[device].phy;
            phy.TraceConnectWithoutContext("PhyTxPsduBegin", MakeCallback(&StockEngine::TxBegin, this, device));
            phy.RegisterListener(m_listeners.emplace_back(std::make_shared<BusyListener>(*this, device)));
            if (m_receptions)
            {
                phy.TraceConnectWithoutContext("SignalArrival",
                                               MakeCallback(&StockEngine::SignalArrival, this, device));
            }
        }
    }

    void Run() override
    {
        Simulator::Run();
    }

    void SetListeners(int sender, const std::vector<int>& listeners) override
    {
        Ptr<YansWifiChannel> channel = NewChannel();
        for (int listener : listeners)
        {
            channel->Add(radios[listener].phy);
        }
        radios[sender].phy->SetChannel(channel);
    }

    void TxBegin(int sender, WifiConstPsduMap psdus, WifiTxVector txVector, double)
    {
        Time duration = WifiPhy::CalculateTxDuration(psdus, txVector, radios[sender].phy->GetPhyBand());
        m_transmissions->NotifyTransmission(sender, Describe(*psdus.begin()->second, duration.GetTimeStep()));
    }

    void SignalArrival(int receiver, Ptr<const WifiPpdu> ppdu, double power, Time duration)
    {
        if (power >= m_sensitivity)
        {
            int64_t now = Simulator::Now().GetTimeStep();
            m_receptions->NotifySignal(receiver, ppdu->GetPsdu()->GetPayload(0)->GetUid(), power, now,
                                       now + duration.GetTimeStep());
        }
    }

    std::vector<std::shared_ptr<BusyListener>> m_listeners;
};

} // namespace

WifiNetwork* NewStockEngine(const Block& block)
{
    return new StockEngine(block);
}

} // namespace hyperprism
