#pragma once

#include "mobility/trajectory-mobility-model.h"

#include <map>
#include <vector>

namespace hyperprism
{

/// Finds the stations near one of them, so that a frame's cost follows its neighbours and not the network's size.
class NeighbourGrid
{
  public:
    NeighbourGrid(std::vector<const TrajectoryMobilityModel*> paths, const RunClock& clock, double reach);

    /// In ascending order, at least the stations that come within reach of this one from now until then. The station
    /// itself is among them. The list holds until the next call.
    const std::vector<int>& Near(int station, double until);

    /// A path or the reach has changed.
    void Reset(double reach);

  private:
    using Cell = std::pair<int64_t, int64_t>;

    /// A station stays within the radius of the centre for as long as the grid holds.
    struct Extent
    {
        ns3::Vector centre;
        double radius;
    };

    void Rebuild(double until);
    bool IsFast(int station) const;
    Cell CellOf(int station) const;

    std::vector<const TrajectoryMobilityModel*> m_paths;
    const RunClock& m_clock;
    double m_reach;
    double m_validUntil = -INFINITY;
    std::vector<Extent> m_extents;
    std::map<Cell, std::vector<int>> m_cells;
    std::vector<int> m_fast; // those that move too far to have a cell
    std::vector<int> m_all;
    std::vector<std::vector<int>> m_near; // empty until asked for
};

} // namespace hyperprism
