// This follows the legs of the paths, and not the simulation. It asks for a pair's mean power at every
// `Block::link_step` metres that the two move and at each retuning, and finds the time of a change by bisection.
#include "medium.h"
#include "mobility/trajectory-mobility-model.h"

#include <algorithm>
#include <utility>

namespace hyperprism
{

namespace
{

constexpr double PRECISION_SECONDS = 1e-4, MIN_STEP_SECONDS = 0.01;

struct Pair
{
    Medium& medium;
    int device, other;
    double reach;

    bool IsLinked(double time) const
    {
        medium.clock.Hold(time);
        if (medium.stations[device].path->DistanceTo(*medium.stations[other].path) > reach)
        {
            return false;
        }
        const Tuning &own = medium.TuningOf(device), &theirs = medium.TuningOf(other);
        bool isWeaker = own.tx_power - own.threshold <= theirs.tx_power - theirs.threshold;
        return isWeaker ? medium.IsInRange(device, other, own) : medium.IsInRange(other, device, theirs);
    }

    double NextRetuning(double time) const
    {
        double first = INFINITY;
        for (int station : {device, other})
        {
            const std::map<double, Tuning>& retunings = medium.stations[station].retunings;
            if (auto next = retunings.upper_bound(time); next != retunings.end())
            {
                first = std::min(first, next->first);
            }
        }
        return first;
    }

    /// The pair is in this state at the first time, and no longer at the second.
    double FindChange(bool linked, double from, double until) const
    {
        while (until - from > PRECISION_SECONDS)
        {
            double middle = (from + until) / 2;
            (IsLinked(middle) == linked ? from : until) = middle;
        }
        return (from + until) / 2;
    }

    /// Both devices are present throughout the span, which reaches into the round.
    void Trace(int64_t round, Span together, double step, std::vector<LinkChange>& changes) const
    {
        double period = medium.block.period;
        double from = std::max(together.entry, (round - 1) * period), until = std::min(together.exit, round * period);
        bool linked = IsLinked(from);
        if (linked && from == std::max(together.entry, 0.0))
        {
            changes.push_back({round, device, other, from, true, false});
        }
        for (double time = from; time < until;)
        {
            double before = std::exchange(time, std::min({time + step, NextRetuning(time), until}));
            if (IsLinked(time) != linked)
            {
                changes.push_back({round, device, other, FindChange(linked, before, time), !linked, true});
                linked = !linked;
            }
        }
        if (linked && until == together.exit)
        {
            changes.push_back({round, device, other, until, false, false});
        }
    }
};

/// What a device does in a round. It stays within the radius of where it starts.
struct Course
{
    double x, y, radius, topSpeed;
    std::vector<Span> spans;
};

} // namespace

void Medium::TraceLinks(int64_t round)
{
    double start = (round - 1) * block.period, end = round * block.period;
    std::vector<Course> courses;
    clock.Hold(start);
    for (int device = 0; device < block.devices; ++device)
    {
        const TrajectoryMobilityModel& path = *stations[device].path;
        courses.push_back({path.Position().x, path.Position().y, path.MaxDisplacement(end), path.TopSpeed(end),
                           path.SpansWithin(start, end)});
    }
    for (int device = 0; device < block.devices; ++device)
    {
        const Course& own = courses[device];
        for (int other = device + 1; !own.spans.empty() && other < block.devices; ++other)
        {
            const Course& theirs = courses[other];
            double x = own.x - theirs.x, y = own.y - theirs.y, reach = m_linkReach + own.radius + theirs.radius;
            if (x * x + y * y > reach * reach)
            {
                continue;
            }
            double step = std::max(MIN_STEP_SECONDS, m_linkStep / (own.topSpeed + theirs.topSpeed));
            for (Span one : own.spans)
            {
                for (Span two : theirs.spans)
                {
                    if (Span both{std::max(one.entry, two.entry), std::min(one.exit, two.exit)}; both.entry < both.exit)
                    {
                        Pair{*this, device, other, m_linkReach}.Trace(round, both, step, m_linkChanges);
                    }
                }
            }
        }
    }
    clock.Release();
}

} // namespace hyperprism
