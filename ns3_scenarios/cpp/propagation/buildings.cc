#include "buildings.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace hyperprism
{

namespace
{
/// Maps are rounded to centimetres, so walls that are nearer along a line are one, and a shorter way indoors is a
/// graze.
constexpr double SAME_WALL = 0.01;
/// A corner that is nearer to a line lies on it.
constexpr double ON_THE_LINE = 1e-7;
constexpr double MIN_CELL_SIZE = 20, CELLS_PER_FOOTPRINT = 8;
} // namespace

Buildings::Buildings(std::span<const Wall> walls, double wallLoss, double indoorLoss)
    : m_walls(walls.begin(), walls.end()),
      m_wallLoss(wallLoss),
      m_indoorLoss(indoorLoss)
{
    // Every corner starts a wall.
    auto extent = [](std::span<const Wall> some, double Wall::* axis) {
        auto [low, high] = std::ranges::minmax(some, {}, axis);
        return std::pair(low.*axis, high.*axis);
    };
    for (size_t first = 0, end = 0; first < walls.size(); first = end)
    {
        while (end < walls.size() && walls[end].building == walls[first].building)
        {
            ++end;
        }
        auto [left, right] = extent(walls.subspan(first, end - first), &Wall::x1);
        auto [bottom, top] = extent(walls.subspan(first, end - first), &Wall::y1);
        m_footprints.push_back(
            {first, end - first, (left + right) / 2, (bottom + top) / 2, (right - left) / 2, (top - bottom) / 2});
    }
    auto [left, right] = extent(walls, &Wall::x1);
    auto [bottom, top] = extent(walls, &Wall::y1);
    double cells = CELLS_PER_FOOTPRINT * m_footprints.size(), width = right - left, height = top - bottom;
    m_left = left;
    m_bottom = bottom;
    m_cellSize = std::max({MIN_CELL_SIZE, std::sqrt(width * height / cells), width / cells, height / cells});
    m_columns = 1 + width / m_cellSize;
    m_rows = 1 + height / m_cellSize;
    m_cells.resize(m_columns * m_rows);
    m_seenBy.resize(m_footprints.size());
    for (int index = 0; index < std::ssize(m_footprints); ++index)
    {
        const Footprint& box = m_footprints[index];
        for (int column = Column(box.x - box.halfWidth); column <= Column(box.x + box.halfWidth); ++column)
        {
            for (int row = Row(box.y - box.halfHeight); row <= Row(box.y + box.halfHeight); ++row)
            {
                m_cells[column * m_rows + row].push_back(index);
            }
        }
    }
}

double Buildings::RxPower(double power, const ns3::Vector& from, const ns3::Vector& to, double floor) const
{
    bool matters = power >= floor && m_wallLoss + m_indoorLoss > 0;
    return matters ? power - Loss(from, to, m_wallLoss, m_indoorLoss, power - floor + 1e-6) : power;
}

bool Buildings::Blocks(const ns3::Vector& from, const ns3::Vector& to) const
{
    return Loss(from, to, 0, 1, 0) > 0;
}

double Buildings::Loss(const ns3::Vector& from, const ns3::Vector& to, double wall, double metre, double budget) const
{
    // Always from left to right, so that both directions give the same bits.
    if (std::pair(to.x, to.y) < std::pair(from.x, from.y))
    {
        return Loss(to, from, wall, metre, budget);
    }
    double width = to.x - from.x, height = to.y - from.y, length = std::sqrt(width * width + height * height);
    if (length == 0)
    {
        return 0;
    }
    Line line{from.x, from.y, width / length, height / length, length};
    double loss = 0;
    ++m_query;
    m_indoors.clear();
    for (int column = Column(from.x), last = Column(to.x), row = Row(from.y); column <= last; ++column)
    {
        int lastRow =
            Row(column == last ? to.y : from.y + height * (m_left + (column + 1) * m_cellSize - from.x) / width);
        for (;; row += row < lastRow ? 1 : -1)
        {
            size_t known = m_indoors.size();
            for (int index : m_cells[column * m_rows + row])
            {
                if (std::exchange(m_seenBy[index], m_query) != m_query)
                {
                    AddStretches(m_footprints[index], line);
                }
            }
            if (m_indoors.size() > known && (loss = LossOfStretches(length, wall, metre)) > budget)
            {
                return loss;
            }
            if (row == lastRow)
            {
                break;
            }
        }
    }
    return loss;
}

double Buildings::LossOfStretches(double length, double wall, double metre) const
{
    std::ranges::sort(m_indoors, {}, &Stretch::from);
    double metres = 0, covered = 0;
    for (auto [from, to] : m_indoors)
    {
        metres += std::max(0.0, std::min(to, length) - std::max(from, covered));
        covered = std::max(covered, to);
    }
    // Ways in and ways out are counted apart, so that a shared wall counts for both of its buildings, as in Veins.
    int walls = 0;
    for (auto end : {&Stretch::from, &Stretch::to})
    {
        std::ranges::sort(m_indoors, {}, end);
        double lastWall = -INFINITY;
        for (const Stretch& stretch : m_indoors)
        {
            // A device that stands in a wall is on its outside.
            double place = stretch.*end;
            if (place > -ON_THE_LINE && place < length + ON_THE_LINE && place - lastWall > SAME_WALL)
            {
                ++walls;
                lastWall = place;
            }
        }
    }
    return wall * walls + metre * metres;
}

void Buildings::AddStretches(const Footprint& footprint, const Line& line) const
{
    double aside = line.dx * (footprint.y - line.y) - line.dy * (footprint.x - line.x);
    if (std::abs(aside) > std::abs(line.dx) * footprint.halfHeight + std::abs(line.dy) * footprint.halfWidth)
    {
        return;
    }
    // A line through a corner is indoors where it would be so a hair to its left and a hair to its right as well.
    bool throughCorner = FindCrossings(footprint, line, ON_THE_LINE, m_crossings);
    if (throughCorner)
    {
        FindCrossings(footprint, line, -ON_THE_LINE, m_otherCrossings);
    }
    const std::vector<double>&left = m_crossings, &right = throughCorner ? m_otherCrossings : m_crossings;
    size_t known = m_indoors.size();
    for (size_t one = 0, other = 0; one + 1 < left.size() && other + 1 < right.size();)
    {
        double from = std::max(left[one], right[other]), to = std::min(left[one + 1], right[other + 1]);
        (left[one + 1] < right[other + 1] ? one : other) += 2;
        if (std::min(to, line.length) - std::max(from, 0.0) <= SAME_WALL)
        {
            continue;
        }
        // A corner that is touched from the inside does not end the stretch.
        if (m_indoors.size() > known && from - m_indoors.back().to < SAME_WALL)
        {
            m_indoors.back().to = to;
        }
        else
        {
            m_indoors.push_back({from, to});
        }
    }
}

// Where the endless line, moved sideways by the offset, crosses the walls. The result says whether it meets a corner.
bool Buildings::FindCrossings(const Footprint& footprint,
                              const Line& line,
                              double offset,
                              std::vector<double>& found) const
{
    bool throughCorner = false;
    found.clear();
    for (const Wall& wall : std::span(m_walls).subspan(footprint.firstWall, footprint.walls))
    {
        double x1 = wall.x1 - line.x, y1 = wall.y1 - line.y, x2 = wall.x2 - line.x, y2 = wall.y2 - line.y;
        double aside1 = line.dx * y1 - line.dy * x1, aside2 = line.dx * y2 - line.dy * x2;
        throughCorner |= std::abs(aside1) <= ON_THE_LINE;
        if ((aside1 > offset) != (aside2 > offset))
        {
            double along1 = line.dx * x1 + line.dy * y1, along2 = line.dx * x2 + line.dy * y2;
            found.push_back(along1 + (along2 - along1) * std::clamp(aside1 / (aside1 - aside2), 0.0, 1.0));
        }
    }
    std::ranges::sort(found);
    return throughCorner;
}

int Buildings::Column(double x) const
{
    return std::clamp((x - m_left) / m_cellSize, 0.0, m_columns - 1.0);
}

int Buildings::Row(double y) const
{
    return std::clamp((y - m_bottom) / m_cellSize, 0.0, m_rows - 1.0);
}

} // namespace hyperprism
