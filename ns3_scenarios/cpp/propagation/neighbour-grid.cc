#include "neighbour-grid.h"

#include <algorithm>
#include <numeric>

namespace hyperprism
{

namespace
{
/// A grid is made to hold this many seconds longer than it has to.
constexpr double GRID_SECONDS = 0.5;
/// A station in a cell moves at most this share of the reach. A cell is wider than the reach by twice as much, so its
/// stations reach only the eight cells around it.
constexpr double MAX_RADIUS = 0.25;
} // namespace

NeighbourGrid::NeighbourGrid(std::vector<const TrajectoryMobilityModel*> paths, const RunClock& clock, double reach)
    : m_paths(std::move(paths)),
      m_clock(clock),
      m_reach(reach),
      m_all(m_paths.size()),
      m_near(m_paths.size())
{
    std::iota(m_all.begin(), m_all.end(), 0);
}

const std::vector<int>& NeighbourGrid::Near(int station, double until)
{
    if (std::isinf(m_reach))
    {
        return m_all;
    }
    if (until > m_validUntil)
    {
        Rebuild(std::max(until, m_clock.Now()) + GRID_SECONDS);
    }
    std::vector<int>& near = m_near[station];
    if (!near.empty())
    {
        return near;
    }
    auto addThoseInReach = [&](const std::vector<int>& candidates) {
        const Extent& own = m_extents[station];
        for (int other : candidates)
        {
            const Extent& theirs = m_extents[other];
            double x = own.centre.x - theirs.centre.x, y = own.centre.y - theirs.centre.y;
            if (std::sqrt(x * x + y * y) <= m_reach + own.radius + theirs.radius)
            {
                near.push_back(other);
            }
        }
    };
    if (IsFast(station))
    {
        addThoseInReach(m_all);
        return near;
    }
    addThoseInReach(m_fast);
    auto [column, row] = CellOf(station);
    for (int64_t x = column - 1; x <= column + 1; ++x)
    {
        for (auto cell = m_cells.lower_bound({x, row - 1}); cell != m_cells.upper_bound({x, row + 1}); ++cell)
        {
            addThoseInReach(cell->second);
        }
    }
    std::ranges::sort(near);
    return near;
}

void NeighbourGrid::Reset(double reach)
{
    m_reach = reach;
    m_validUntil = -INFINITY;
}

void NeighbourGrid::Rebuild(double until)
{
    m_validUntil = until;
    m_extents.clear();
    m_cells.clear();
    m_fast.clear();
    for (int station : m_all)
    {
        m_extents.push_back({m_paths[station]->Position(), m_paths[station]->MaxDisplacement(until)});
        (IsFast(station) ? m_fast : m_cells[CellOf(station)]).push_back(station);
        m_near[station].clear();
    }
}

bool NeighbourGrid::IsFast(int station) const
{
    return m_extents[station].radius > MAX_RADIUS * m_reach;
}

NeighbourGrid::Cell NeighbourGrid::CellOf(int station) const
{
    double width = (1 + 2 * MAX_RADIUS) * m_reach;
    const ns3::Vector& centre = m_extents[station].centre;
    return {std::floor(centre.x / width), std::floor(centre.y / width)};
}

} // namespace hyperprism
