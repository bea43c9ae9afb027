// The only file that is compiled with -fno-access-control.
#include "simulator-internals.h"
#include "wifi-internals.h"

#include "ns3/abort.h"
#include "ns3/channel-access-manager.h"
#include "ns3/default-simulator-impl.h"
#include "ns3/error-rate-model.h"
#include "ns3/frame-exchange-manager.h"
#include "ns3/interference-helper.h"
#include "ns3/preamble-detection-model.h"
#include "ns3/rng-stream.h"
#include "ns3/scheduler.h"
#include "ns3/simulator.h"
#include "ns3/wifi-mac.h"
#include "ns3/wifi-phy.h"

namespace hyperprism
{
using namespace ns3;

namespace
{
DefaultSimulatorImpl* TheSimulator()
{
    auto simulator = DynamicCast<DefaultSimulatorImpl>(Simulator::GetImplementation());
    NS_ABORT_MSG_UNLESS(simulator, "The radio needs ns-3's default simulator.");
    return PeekPointer(simulator);
}
} // namespace

void SimulatorInternals::ScheduleFirst(int64_t time, uint32_t rank, std::function<void()> action)
{
    // Ordinary events have uids from 4 on.
    DefaultSimulatorImpl* simulator = TheSimulator();
    simulator->m_events->Insert({MakeEvent(std::move(action)), {uint64_t(time), rank, Simulator::NO_CONTEXT}});
    ++simulator->m_unscheduledEvents;
}

SimulatorInternals::SimulatorInternals()
    : m_simulator(TheSimulator())
{
    Time::ClearMarkedTimes();
    m_simulator->m_stop = false;
    now = &m_simulator->m_currentTs;
    currentUid = &m_simulator->m_currentUid;
    context = &m_simulator->m_currentContext;
    nextUid = &m_simulator->m_uid;
    stopped = &m_simulator->m_stop;
}

SimulatorInternals::EventKey SimulatorInternals::PeekEvent() const
{
    Scheduler::EventKey key = m_simulator->m_events->PeekNext().key;
    return {int64_t(key.m_ts), key.m_uid};
}

void SimulatorInternals::ProcessEvent()
{
    m_simulator->ProcessOneEvent();
}

PhyInternals::PhyInternals(WifiPhy& phy)
    : random(phy.m_random->Peek()),
      errorRate(PeekPointer(phy.m_interference->GetErrorRateModel())),
      preambleDetection(PeekPointer(phy.m_preambleDetectionModel)),
      noiseFigure(phy.m_interference->m_noiseFigure),
      sniffed(!phy.m_phyMonitorSniffRxTrace.IsEmpty())
{
}

void PhyInternals::SkipDraws(uint64_t draws)
{
    // A leap costs as much as some dozen draws for each bit that is set.
    constexpr int SMALLEST_LEAP = 5;
    if (uint64_t leaps = draws >> SMALLEST_LEAP)
    {
        random->AdvanceNthBy(leaps, SMALLEST_LEAP, random->m_currentState);
    }
    for (draws %= 1 << SMALLEST_LEAP; draws > 0; --draws)
    {
        random->RandU01();
    }
}

MacInternals::MacInternals(WifiMac& mac)
{
    Txop::LinkEntity& link = mac.GetTxop()->GetLink(SINGLE_LINK_OP_ID);
    backoffSlots = &link.backoffSlots;
    access = &link.access;
    ChannelAccessManager& manager = *mac.GetChannelAccessManager();
    busyEnd = &manager.m_lastBusyEnd.at(WIFI_CHANLIST_PRIMARY);
    rxStart = &manager.m_lastRx.start;
    rxEnd = &manager.m_lastRx.end;
    navEnd = &manager.m_lastNavEnd;
    rxWasOk = &manager.m_lastRxReceivedOk;
    promiscuous = mac.GetFrameExchangeManager()->IsPromisc();
}

void FireRxPayloadBegin(WifiPhy& phy, const WifiTxVector& txVector, Time duration)
{
    phy.m_phyRxPayloadBeginTrace(txVector, duration);
}

} // namespace hyperprism
