#pragma once

#include "records.h"

#include "ns3/vector.h"

#include <span>
#include <vector>

namespace hyperprism
{

/// Footprints on the ground, with a grid that finds those along a line. They have no height.
///
/// A line that only touches a corner, or runs along a wall, stays outside. A wall that two buildings share counts
/// twice, and a metre in which two overlap once.
class Buildings
{
  public:
    /// The walls of one building follow each other.
    Buildings(std::span<const Wall> walls, double wallLoss, double indoorLoss);

    /// What is left of a power. Once that is under the floor, the result is only some power under the floor.
    double RxPower(double power, const ns3::Vector& from, const ns3::Vector& to, double floor) const;

    /// Whether any part of the line is indoors.
    bool Blocks(const ns3::Vector& from, const ns3::Vector& to) const;

  private:
    struct Footprint
    {
        size_t firstWall, walls;
        double x, y, halfWidth, halfHeight; // of its bounding box
    };

    /// From (x, y) in the direction (dx, dy), whose length is 1.
    struct Line
    {
        double x, y, dx, dy, length;
    };

    /// Metres along a line.
    struct Stretch
    {
        double from, to;
    };

    /// The loss along the line, or some loss above the budget.
    double Loss(const ns3::Vector& from, const ns3::Vector& to, double wall, double metre, double budget) const;
    double LossOfStretches(double length, double wall, double metre) const;
    void AddStretches(const Footprint& footprint, const Line& line) const;
    bool FindCrossings(const Footprint& footprint, const Line& line, double offset, std::vector<double>& found) const;
    int Column(double x) const;
    int Row(double y) const;

    std::vector<Wall> m_walls;
    std::vector<Footprint> m_footprints;
    double m_wallLoss, m_indoorLoss;
    double m_left, m_bottom, m_cellSize;
    int m_columns, m_rows;
    std::vector<std::vector<int>> m_cells; // by column, then by row
    // Room for one query.
    mutable uint64_t m_query = 0;
    mutable std::vector<uint64_t> m_seenBy; // for each footprint, the last query that met it
    mutable std::vector<Stretch> m_indoors;
    mutable std::vector<double> m_crossings, m_otherCrossings;
};

} // namespace hyperprism
