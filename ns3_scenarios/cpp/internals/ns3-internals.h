// All that we use of ns-3's private members. It ties the parked engine to the pinned version of ns-3.
//
// The parked engine takes the place of ns-3's receive path, for which ns-3 has no interface. So it has to put its own
// steps between the simulator's events, draw from the PHY's random stream, and keep the MAC's view of the medium.
#pragma once

#include "ns3/nstime.h"
#include "ns3/txop.h"

#include <functional>

namespace ns3
{
class DefaultSimulatorImpl;
class ErrorRateModel;
class PreambleDetectionModel;
class RngStream;
class WifiMac;
class WifiPhy;
class WifiTxVector;
} // namespace ns3

namespace hyperprism
{

/// The simulator's clock and queue, for a run loop other than its own.
class SimulatorInternals
{
  public:
    /// The time and uid of an event. Events of the same nanosecond go in the order of their uids.
    struct EventKey
    {
        int64_t time;
        uint32_t uid;
    };

    /// Schedule an event before all ordinary ones of its nanosecond, whenever those were scheduled. A closed loop
    /// needs this, so that its results do not depend on where it pauses. The rank is 1, 2 or 3, and orders such events.
    static void ScheduleFirst(int64_t time, uint32_t rank, std::function<void()> action);

    /// Does what Simulator::Run does before its first event.
    SimulatorInternals();
    EventKey PeekEvent() const;
    void ProcessEvent();

    uint64_t* now;
    uint32_t* currentUid; // events of this nanosecond count as expired up to this uid
    uint32_t* context;    // the id of the node at which something happens
    const uint32_t* nextUid;
    const bool* stopped;

  private:
    ns3::DefaultSimulatorImpl* m_simulator;
};

/// What a PHY decides its receptions with.
struct PhyInternals
{
    explicit PhyInternals(ns3::WifiPhy& phy);

    ns3::RngStream* random;
    const ns3::ErrorRateModel* errorRate;
    const ns3::PreambleDetectionModel* preambleDetection;
    double noiseFigure; // as a ratio
    bool sniffed;       // whether a pcap file wants what it receives
};

/// A MAC's backoff and its view of the medium. ns-3 moves some of these as it initialises the MAC at time 0.
struct MacInternals
{
    explicit MacInternals(ns3::WifiMac& mac);

    const uint32_t* backoffSlots;
    const ns3::Txop::ChannelAccessStatus* access;
    ns3::Time *busyEnd, *rxStart, *rxEnd, *navEnd;
    bool* rxWasOk;
    bool promiscuous;
};

/// Tell the MAC that a payload begins, which extends its wait for an acknowledgement.
void FireRxPayloadBegin(ns3::WifiPhy& phy, const ns3::WifiTxVector& txVector, ns3::Time duration);

} // namespace hyperprism
