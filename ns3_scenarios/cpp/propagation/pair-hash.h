// Random values that are a function of a seed and a pair of stations. So both directions of a link and all blocks agree
// on them, with no memory and no draw from ns-3's streams.
#pragma once

#include "mobility/trajectory-mobility-model.h"

#include <algorithm>

namespace hyperprism
{

/// The finaliser of SplitMix64.
inline uint64_t MixBits(uint64_t bits)
{
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

inline uint64_t PairKey(uint64_t seed, const TrajectoryMobilityModel& one, const TrajectoryMobilityModel& other)
{
    uint64_t low = std::min(one.GetStation(), other.GetStation());
    uint64_t high = std::max(one.GetStation(), other.GetStation());
    return MixBits(seed ^ MixBits(low << 32 | high));
}

/// Between 0 and 1, and never either.
inline double HashToUniform(uint64_t key)
{
    return ((MixBits(key) >> 32) + 0.5) / 0x1p32;
}

/// A standard normal value, by the Box-Muller transform.
inline double HashToNormal(uint64_t key)
{
    return std::sqrt(-2 * std::log(HashToUniform(key))) * std::cos(2 * M_PI * uint32_t(MixBits(key)) / 0x1p32);
}

/// A gamma variate of scale 1, by Marsaglia and Tsang's rejection method.
inline double HashToGamma(uint64_t key, double shape)
{
    if (shape < 1)
    {
        return HashToGamma(key + 1, shape + 1) * std::pow(HashToUniform(key), 1 / shape);
    }
    double mode = shape - 1.0 / 3;
    for (;; key += 2)
    {
        double normal = HashToNormal(key), root = 1 + normal / std::sqrt(9 * mode), cube = root * root * root;
        if (cube > 0 && std::log(HashToUniform(key + 1)) < normal * normal / 2 + mode * (1 - cube + std::log(cube)))
        {
            return mode * cube;
        }
    }
}

/// A standard normal value that changes smoothly, and is independent at each whole number of steps.
class SmoothNormal
{
  public:
    explicit SmoothNormal(double steps)
        : m_knot(steps),
          // Squares of these weights add up to 1, so the deviation is the same between knots as on them.
          m_before(std::cos((steps - m_knot) * M_PI / 2)),
          m_after(std::sin((steps - m_knot) * M_PI / 2))
    {
    }

    double operator()(uint64_t key) const
    {
        return m_before * HashToNormal(key + m_knot) + m_after * HashToNormal(key + m_knot + 1);
    }

  private:
    uint64_t m_knot;
    double m_before, m_after;
};

} // namespace hyperprism
