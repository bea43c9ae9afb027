#pragma once

#include "frame.h"
#include "internals/wifi-internals.h"
#include "wifi/wifi-network.h"

namespace ns3
{
class ChannelAccessManager;
}

namespace hyperprism
{

/// Tells ns-3's MAC what its receiver senses.
///
/// A MAC with nothing to send and no backoff left is parked. All that it would do with the news is to remember until
/// when the medium is busy, so that is written straight into it. Any other MAC gets ns-3's own calls.
class ParkedMac
{
  public:
    explicit ParkedMac(const WifiRadio& radio);

    void NotifyCcaBusy(int64_t now, int64_t until);
    void NotifyRxStart(int64_t now, int64_t until, const FrameFormat& format);
    void NotifyRxEnd(int64_t now, bool ok);

    /// For a frame that the MAC is not handed.
    void UpdateNav(int64_t now, int64_t duration);

    /// Hand the MAC a frame, as ns-3's PHY would.
    void Receive(const Frame& frame, ns3::RxSignalInfo signal);

    bool IsPromiscuous() const
    {
        return m_internals.promiscuous;
    }

    bool IsParked() const;

  private:
    MacInternals m_internals;
    ns3::WifiPhy* m_phy;
    ns3::ChannelAccessManager* m_channelAccess;
};

} // namespace hyperprism
