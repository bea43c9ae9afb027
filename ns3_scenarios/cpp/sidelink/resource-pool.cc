#include "resource-pool.h"

#include <algorithm>

namespace hyperprism
{

ResourcePool::ResourcePool(const SidelinkSetup& setup, std::span<const BlockFormat> formats, double start)
    : SidelinkSetup(setup),
      // A slot begins at the run's 0, and slot 0 before ns-3's.
      m_origin(std::llround(-start * 1e9) % slot - slot)
{
    for (const BlockFormat& format : formats)
    {
        m_formats[format.rate].push_back(format);
    }
}

int ResourcePool::SubchannelsFor(double rate, int64_t bytes) const
{
    const std::vector<BlockFormat>& formats = m_formats.at(rate);
    auto holds = [=](const BlockFormat& format) { return format.bytes >= bytes; };
    return formats.at(std::ranges::find_if(formats, holds) - formats.begin()).subchannels;
}

const BlockFormat& ResourcePool::FormatOf(double rate, int width) const
{
    return m_formats.at(rate)[width - 1];
}

const std::vector<double>& ResourcePool::Spectrum(const BlockFormat& format, int subchannel)
{
    auto [place, isNew] = m_spectra.try_emplace({&format, subchannel}, subchannels);
    int first = subchannel * subchannel_size, count = format.subchannels * subchannel_size;
    for (int block = 0; isNew && block < subchannels * subchannel_size; ++block)
    {
        bool isOwn = block >= first && block < first + count;
        double density = isOwn ? 1 : in_band_emission ? Emission(block, first, count, format.evm) : 0;
        place->second[block / subchannel_size] += density / count;
    }
    return place->second;
}

// The power in a resource block outside an allocation, over that in one inside: the general mask, the IQ image and the
// carrier leakage of TS 36.101 and 38.101-1. LTE radios are taken to be 3 to 6 dB better than their limits.
double ResourcePool::Emission(int block, int first, int count, double evm) const
{
    double margin = is_nr ? 0 : 3;
    int gap = std::max(first - block, block - (first + count - 1)), mirror = resource_blocks - 1 - block;
    double far = -25 - 10 * std::log10(double(resource_blocks) / count) - 2 * margin;
    double near = 20 * std::log10(evm) - 3 - 5.0 * (gap - 1) / count - margin;
    bool isImage = mirror >= first && mirror < first + count, isCentre = std::abs(mirror - block) <= 1;
    return FromDecibels(std::max(far, near)) + (isImage + isCentre) * FromDecibels(-25 - margin);
}

} // namespace hyperprism
