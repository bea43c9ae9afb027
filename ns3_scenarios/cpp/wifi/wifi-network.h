#pragma once

#include "traffic/technology.h"

#include "ns3/mac48-address.h"

#include <map>

// Python reads this header, and every header that it includes adds to the start of each run.
namespace ns3
{
class WifiMacQueue;
class WifiNetDevice;
class WifiPsdu;
class YansWifiChannel;
class YansWifiPhy;
class YansWifiPhyHelper;
} // namespace ns3

namespace hyperprism
{

struct WifiRadio
{
    ns3::Ptr<ns3::WifiNetDevice> device;
    ns3::Ptr<ns3::YansWifiPhy> phy;
    ns3::Ptr<ns3::WifiMacQueue> queue;
};

/// 802.11 on the medium. A subclass is an engine, which carries each frame from its sender to the other radios. There
/// are two, with the same results.
class WifiNetwork : public Technology
{
  public:
    explicit WifiNetwork(const Block& block);
    ~WifiNetwork() override;

    /// Python installs the Wi-Fi devices between these two calls.
    void ShareChannel(ns3::YansWifiPhyHelper& phys);
    void Configure(double backgroundFramesPerSecond, int backgroundFrameBytes);

    /// ns-3's name for a rate in Mb/s that a frame may be given.
    void AddMode(double rate, const std::string& name);

    /// The channel that all radios are on, for a user's own code to change.
    ns3::Ptr<ns3::YansWifiChannel> LendChannel();

    /// Take over what that code has changed. The result is false if its delay model has no constant speed.
    bool AdoptChanges(int probeDraws);

    /// On 802.11ac and ax, ns-3 agrees on block acknowledgements with every peer that it takes for an HT station. Its
    /// ad-hoc MAC then repeats a frame without limit once that peer is out of range. This introduces peers as plain.
    void DisableBlockAcks();

    /// Write a pcap file of a 10 MHz channel. ns-3's own writer asks for the primary 20 MHz channel, and aborts where
    /// there is none.
    void EnableHalfRatePcap(const std::string& path, int device);

    /// Let nothing get to or from a device while it is absent.
    void SilenceAbsentDevices();

    void Send(int sender, int destination, ns3::Ptr<ns3::Packet> packet, const Tuning& tuning, int64_t) override;
    void Flush(int sender) override;
    void Withdraw(int sender, size_t count, const std::function<bool(uint64_t)>& isChosen) override;

    std::vector<WifiRadio> radios; // by station

  protected:
    void DoConnect() override;
    void DoEnableTuning() override;
    Transmission Describe(const ns3::WifiPsdu& psdu, int64_t duration) const;

    /// A channel with the medium's loss and delay, and no radio on it.
    ns3::Ptr<ns3::YansWifiChannel> NewChannel() const;

    double m_sensitivity = 0; // the dBm below which a radio ignores a signal altogether

  private:
    std::map<double, std::string> m_modes; // by rate
    std::map<ns3::Mac48Address, int> m_deviceByAddress;
    std::vector<ns3::Ptr<ns3::PropagationLossModel>> m_lentChain;
    ns3::Ptr<ns3::YansWifiChannel> m_sharedChannel;
};

/// ns-3 as it is shipped.
WifiNetwork* NewStockEngine(const Block& block);

/// ns-3's MAC and transmitter with a faster receiver: see parked/parked-engine.cc.
WifiNetwork* NewParkedEngine(const Block& block);

} // namespace hyperprism
