#include "trajectory-mobility-model.h"

#include <algorithm>

namespace hyperprism
{
using namespace ns3;

TrajectoryMobilityModel::TrajectoryMobilityModel(int station,
                                                 const RunClock& clock,
                                                 std::span<const Leg> legs,
                                                 std::span<const Span> spans)
    : m_station(station),
      m_clock(clock),
      m_legs(legs.begin(), legs.end()),
      m_spans(spans.begin(), spans.end())
{
}

double TrajectoryMobilityModel::Odometer() const
{
    double now = m_clock.Now();
    const Leg& leg = m_legs[LegAt(now)];
    return leg.odometer + std::hypot(leg.vx, leg.vy, leg.vz) * std::max(0.0, now - leg.time);
}

double TrajectoryMobilityModel::SpeedRelativeTo(const TrajectoryMobilityModel& other) const
{
    double now = m_clock.Now();
    const Leg &own = m_legs[LegAt(now)], &theirs = other.m_legs[other.LegAt(now)];
    return std::hypot(own.vx - theirs.vx, own.vy - theirs.vy, own.vz - theirs.vz);
}

double TrajectoryMobilityModel::MaxDisplacement(double until) const
{
    const Vector& here = Position();
    size_t last = LegAt(until);
    double farthest = CalculateDistance(here, PositionOn(last, until));
    for (size_t leg = LegAt(m_clock.Now()); leg < last; ++leg)
    {
        // A trace may jump, so a leg need not start where the one before it ends.
        double turn = m_legs[leg + 1].time;
        farthest = std::max({farthest, CalculateDistance(here, PositionOn(leg, turn)),
                             CalculateDistance(here, PositionOn(leg + 1, turn))});
    }
    return farthest;
}

double TrajectoryMobilityModel::TopSpeed(double until) const
{
    double speed = 0;
    for (size_t leg = LegAt(m_clock.Now()); leg < m_legs.size() && m_legs[leg].time < until; ++leg)
    {
        speed = std::max(speed, std::hypot(m_legs[leg].vx, m_legs[leg].vy, m_legs[leg].vz));
    }
    return speed;
}

std::vector<Span> TrajectoryMobilityModel::SpansWithin(double from, double until) const
{
    std::vector<Span> found;
    std::ranges::copy_if(m_spans, std::back_inserter(found),
                         [=](const Span& span) { return span.entry < until && span.exit > from; });
    return found;
}

bool TrajectoryMobilityModel::IsPresent(double from, double until) const
{
    return std::ranges::any_of(m_spans, [=](const Span& span) { return span.entry <= from && until <= span.exit; });
}

bool TrajectoryMobilityModel::IsPresentNow() const
{
    double now = std::max(0.0, m_clock.Now());
    return IsPresent(now, now);
}

double TrajectoryMobilityModel::TimePresent(double from, double until) const
{
    double seconds = 0;
    for (const Span& span : m_spans)
    {
        seconds += std::max(0.0, std::min(until, span.exit) - std::max(from, span.entry));
    }
    return seconds;
}

double TrajectoryMobilityModel::NextExit(double time) const
{
    for (const Span& span : m_spans)
    {
        if (span.entry <= time && time <= span.exit)
        {
            return span.exit;
        }
    }
    return time;
}

void TrajectoryMobilityModel::LeaveForGood(double time)
{
    std::erase_if(m_spans, [=](const Span& span) { return span.entry >= time; });
    for (Span& span : m_spans)
    {
        span.exit = std::min(span.exit, time);
    }
}

void TrajectoryMobilityModel::ChangeCourse(std::span<const Leg> legs)
{
    m_legs.erase(std::ranges::lower_bound(m_legs, legs.front().time, {}, &Leg::time), m_legs.end());
    m_legs.insert(m_legs.end(), legs.begin(), legs.end());
    m_lastLeg = std::min(m_lastLeg, m_legs.size() - 1);
    m_positionTime = NAN;
}

size_t TrajectoryMobilityModel::LegAt(double time) const
{
    // Time nearly always moves on a little, so the search starts where the last one ended.
    while (m_lastLeg > 0 && m_legs[m_lastLeg].time > time)
    {
        --m_lastLeg;
    }
    while (m_lastLeg + 1 < m_legs.size() && m_legs[m_lastLeg + 1].time <= time)
    {
        ++m_lastLeg;
    }
    return m_lastLeg;
}

Vector TrajectoryMobilityModel::PositionOn(size_t index, double time) const
{
    const Leg& leg = m_legs[index];
    double elapsed = std::max(0.0, time - leg.time);
    // Vector's constructors are calls into ns-3, and its copy is not.
    Vector position = m_position;
    position.x = leg.x + leg.vx * elapsed;
    position.y = leg.y + leg.vy * elapsed;
    position.z = leg.z + leg.vz * elapsed;
    return position;
}

void TrajectoryMobilityModel::MoveTo(double time) const
{
    m_positionTime = time;
    m_position = PositionOn(LegAt(time), time);
}

Vector TrajectoryMobilityModel::DoGetPosition() const
{
    return Position();
}

Vector TrajectoryMobilityModel::DoGetVelocity() const
{
    const Leg& leg = m_legs[LegAt(m_clock.Now())];
    return {leg.vx, leg.vy, leg.vz};
}

void TrajectoryMobilityModel::DoSetPosition(const Vector&)
{
}

} // namespace hyperprism
