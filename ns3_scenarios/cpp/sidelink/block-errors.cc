#include "block-errors.h"

#include <algorithm>

namespace hyperprism
{

BlockErrors::BlockErrors(std::span<const ErrorPoint> points)
    : m_points(points.begin(), points.end())
{
    for (int bin = 0; bin <= BINS; ++bin)
    {
        m_needed[bin] = SinrNeeded(double(bin) / BINS);
    }
}

double BlockErrors::SinrNeeded(double draw) const
{
    auto after = std::ranges::find_if(m_points, [=](ErrorPoint point) { return point.bler <= draw; });
    if (after == m_points.begin() || after == m_points.end())
    {
        return after == m_points.end() ? INFINITY : FromDecibels(after->sinr);
    }
    auto before = after - 1;
    return FromDecibels(std::lerp(before->sinr, after->sinr, (before->bler - draw) / (before->bler - after->bler)));
}

} // namespace hyperprism
