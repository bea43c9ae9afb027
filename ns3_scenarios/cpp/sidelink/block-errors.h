#pragma once

#include "resource-pool.h"

#include <array>

namespace hyperprism
{

/// A curve of block error rates by SINR. The rate is 1 before its first point, and that of its last point after it.
class BlockErrors
{
  public:
    explicit BlockErrors(std::span<const ErrorPoint> points);

    /// Whether the rate at this linear SINR is at most this uniform draw.
    bool IsDecoded(double sinr, double draw) const
    {
        const double* bounds = &m_needed[int(draw * BINS)];
        bool isSure = sinr >= bounds[0], isPossible = sinr >= bounds[1];
        return isSure == isPossible ? isSure : sinr >= SinrNeeded(draw);
    }

  private:
    static constexpr int BINS = 256;

    double SinrNeeded(double draw) const;

    std::vector<ErrorPoint> m_points;
    std::array<double, BINS + 1> m_needed; // at evenly spaced draws, which settles nearly all blocks
};

} // namespace hyperprism
