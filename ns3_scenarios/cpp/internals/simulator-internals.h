// All that we use of the private members of ns-3's simulator.
#pragma once

#include <cstdint>
#include <functional>

namespace ns3
{
class DefaultSimulatorImpl;
}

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

} // namespace hyperprism
