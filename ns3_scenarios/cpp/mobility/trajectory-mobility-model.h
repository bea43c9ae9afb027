#pragma once

#include "records.h"
#include "run-clock.h"

#include "ns3/mobility-model.h"

#include <cmath>
#include <span>
#include <vector>

namespace hyperprism
{

/// Plays back a device's path, and knows when the device is present.
///
/// ns-3's own models add up their movement at every query, so their positions depend on who asked before. This one
/// does not, which is why probing links or skipping far radios changes no delivery.
class TrajectoryMobilityModel final : public ns3::MobilityModel
{
  public:
    TrajectoryMobilityModel(int station, const RunClock& clock, std::span<const Leg> legs, std::span<const Span> spans);

    int GetStation() const
    {
        return m_station;
    }

    const ns3::Vector& Position() const
    {
        if (double now = m_clock.Now(); now != m_positionTime)
        {
            MoveTo(now);
        }
        return m_position;
    }

    /// The same number as GetDistanceFrom gives, sooner.
    double DistanceTo(const TrajectoryMobilityModel& other) const
    {
        const ns3::Vector &here = Position(), &there = other.Position();
        double x = there.x - here.x, y = there.y - here.y, z = there.z - here.z;
        return std::sqrt(x * x + y * y + z * z);
    }

    /// The metres that the device has moved so far.
    double Odometer() const;

    double SpeedRelativeTo(const TrajectoryMobilityModel& other) const;

    /// The farthest that the device gets from where it is now, until then.
    double MaxDisplacement(double until) const;

    /// The highest speed from now until then.
    double TopSpeed(double until) const;

    /// The times of presence that reach into this time.
    std::vector<Span> SpansWithin(double from, double until) const;

    /// Whether the device is present for all of this time.
    bool IsPresent(double from, double until) const;

    /// A warm-up before the run's start sees the devices that are there at the start.
    bool IsPresentNow() const;

    double TimePresent(double from, double until) const;

    /// When the device next leaves. If it is absent at this time, that is the time itself.
    double NextExit(double time) const;

    void LeaveForGood(double time);

    /// These legs replace the path from the start of the first one on.
    void ChangeCourse(std::span<const Leg> legs);

  private:
    size_t LegAt(double time) const;
    ns3::Vector PositionOn(size_t leg, double time) const;
    void MoveTo(double time) const;

    ns3::Vector DoGetPosition() const override;
    ns3::Vector DoGetVelocity() const override;
    void DoSetPosition(const ns3::Vector&) override;

    int m_station;
    const RunClock& m_clock;
    std::vector<Leg> m_legs;
    std::vector<Span> m_spans;
    mutable size_t m_lastLeg = 0;
    mutable double m_positionTime = NAN;
    mutable ns3::Vector m_position;
};

} // namespace hyperprism
