#pragma once

#include "records.h"

#include <cmath>
#include <map>
#include <span>
#include <vector>

namespace hyperprism
{

/// Milliwatts from dBm, or a ratio from dB.
inline double FromDecibels(double decibels)
{
    return std::exp(decibels * (M_LN10 / 10));
}

/// Neighbouring subchannels of one slot, from this one up.
struct Resource
{
    int64_t slot;
    int subchannel;
};

/// The grid of slots and subchannels, and the transport blocks that fit on it. Slots count from the simulation's start.
class ResourcePool : public SidelinkSetup
{
  public:
    /// The formats of a rate come in a row, from one subchannel up. `start` is the run's time at ns-3's 0.
    ResourcePool(const SidelinkSetup& setup, std::span<const BlockFormat> formats, double start);

    int64_t Slots(int64_t milliseconds) const
    {
        return milliseconds * 1'000'000 / slot;
    }

    int64_t SlotAt(int64_t time) const
    {
        return (time - m_origin) / slot;
    }

    int64_t StartOf(int64_t number) const
    {
        return m_origin + number * slot;
    }

    /// The last of a slot's 14 symbols is a guard.
    int64_t Airtime() const
    {
        return slot * 13 / 14;
    }

    /// The fewest subchannels whose block holds so many bytes.
    int SubchannelsFor(double rate, int64_t bytes) const;

    const BlockFormat& FormatOf(double rate, int width) const;

    /// By subchannel, the share of a transmission's power that falls on it, with the in-band emission.
    const std::vector<double>& Spectrum(const BlockFormat& format, int subchannel);

  private:
    double Emission(int block, int first, int count, double evm) const;

    int64_t m_origin;
    std::map<double, std::vector<BlockFormat>> m_formats; // by rate
    std::map<std::pair<const BlockFormat*, int>, std::vector<double>> m_spectra;
};

} // namespace hyperprism
