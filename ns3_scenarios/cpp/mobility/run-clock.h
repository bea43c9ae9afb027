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
        if (m_held)
        {
            return m_seconds;
        }
        // The conversion is slow, and is asked for at every radio that a frame reaches.
        if (int64_t now = ns3::Simulator::Now().GetTimeStep(); now != m_nanoseconds)
        {
            m_nanoseconds = now;
            m_seconds = At(now);
        }
        return m_seconds;
    }

    /// Let it be this time until Release, so that paths and loss models can be asked about any time of the block.
    void Hold(double seconds)
    {
        m_held = true;
        m_nanoseconds = -1;
        m_seconds = seconds;
    }

    void Release()
    {
        m_held = false;
    }

    ns3::Time ToSimulatorTime(double seconds) const
    {
        return ns3::Seconds(seconds - m_start);
    }

  private:
    double m_start;
    bool m_held = false;
    mutable int64_t m_nanoseconds = -1;
    mutable double m_seconds = 0;
};

} // namespace hyperprism
