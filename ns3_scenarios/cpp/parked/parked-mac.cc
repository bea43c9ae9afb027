#include "parked-mac.h"

#include "ns3/channel-access-manager.h"
#include "ns3/wifi-mac.h"
#include "ns3/wifi-net-device.h"
#include "ns3/yans-wifi-phy.h"

namespace hyperprism
{
using namespace ns3;

ParkedMac::ParkedMac(const WifiRadio& radio)
    : m_internals(*radio.device->GetMac()),
      m_phy(PeekPointer(radio.phy)),
      m_channelAccess(PeekPointer(radio.device->GetMac()->GetChannelAccessManager()))
{
}

bool ParkedMac::IsParked() const
{
    return *m_internals.backoffSlots == 0 && *m_internals.access == Txop::NOT_REQUESTED;
}

void ParkedMac::NotifyCcaBusy(int64_t now, int64_t until)
{
    if (IsParked())
    {
        *m_internals.busyEnd = TimeStep(until);
    }
    else
    {
        m_channelAccess->NotifyCcaBusyStartNow(TimeStep(until - now), WIFI_CHANLIST_PRIMARY, {});
    }
}

void ParkedMac::NotifyRxStart(int64_t now, int64_t until, const FrameFormat& format)
{
    if (IsParked())
    {
        *m_internals.rxStart = TimeStep(now);
        *m_internals.rxEnd = TimeStep(until);
        *m_internals.rxWasOk = true;
    }
    else
    {
        FireRxPayloadBegin(*m_phy, format.txVector, TimeStep(until - now));
        m_channelAccess->NotifyRxStartNow(TimeStep(until - now));
    }
}

void ParkedMac::NotifyRxEnd(int64_t now, bool ok)
{
    // ns-3 does no more than this, even for a MAC that waits to send.
    *m_internals.rxEnd = TimeStep(now);
    *m_internals.rxWasOk = ok;
}

void ParkedMac::UpdateNav(int64_t now, int64_t duration)
{
    if (IsParked())
    {
        *m_internals.navEnd = Max(*m_internals.navEnd, TimeStep(now + duration));
    }
    else
    {
        m_channelAccess->NotifyNavStartNow(TimeStep(duration));
    }
}

void ParkedMac::Receive(const Frame& frame, RxSignalInfo signal)
{
    static const std::vector<bool> oneGoodMpdu{true};
    m_phy->GetState()->NotifyRxPsduSucceeded(frame.psdu, signal, frame.format->txVector, SU_STA_ID, oneGoodMpdu);
}

} // namespace hyperprism
