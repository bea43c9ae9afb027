#pragma once

#include "ns3/simulator.h"

namespace hyperprism
{

/// The run's time in seconds. ns-3's own clock counts nanoseconds, and starts at 0 in every block.
class RunClock
{
  public:
    explicit RunClock(double start)
        : m_start(start)
    {
    }

    double At(int64_t nanoseconds) const
    {
        return m_start + ns3::TimeStep(nanoseconds).GetSeconds();
    }

    double Now() const
    {
        // The conversion is slow, and is asked for at every radio that a frame reaches.
        if (int64_t now = ns3::Simulator::Now().GetTimeStep(); now != m_nanoseconds)
        {
            m_nanoseconds = now;
            m_seconds = At(now);
        }
        return m_seconds;
    }

    ns3::Time ToSimulatorTime(double seconds) const
    {
        return ns3::Seconds(seconds - m_start);
    }

  private:
    double m_start;
    mutable int64_t m_nanoseconds = -1;
    mutable double m_seconds = 0;
};

} // namespace hyperprism
