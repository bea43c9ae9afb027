#include "interference-timeline.h"

#include <algorithm>
#include <limits>

namespace hyperprism
{

InterferenceTimeline::InterferenceTimeline(double noiseWatts)
    : m_noiseWatts(noiseWatts)
{
}

void InterferenceTimeline::Add(const Signal& signal, bool receiving)
{
    size_t beforeStart = LastUpTo(signal.start), beforeEnd = LastUpTo(signal.End());
    Change start{signal.start, m_changes[beforeStart].watts, signal.frame->serial};
    Change end{signal.End(), m_changes[beforeEnd].watts, signal.frame->serial};
    if (!receiving)
    {
        m_firstWatts = start.watts;
        m_changes.erase(m_changes.begin() + 1, m_changes.begin() + beforeStart + 1);
        beforeEnd -= beforeStart;
        beforeStart = 0;
    }
    m_changes.insert(m_changes.begin() + beforeStart + 1, start);
    m_changes.insert(m_changes.begin() + beforeEnd + 2, end);
    for (size_t index = beforeStart + 1; index < beforeEnd + 2; ++index)
    {
        m_changes[index].watts += signal.watts;
    }
}

int64_t InterferenceTimeline::BusyUntil(int64_t now, double thresholdWatts) const
{
    size_t index = LastUpTo(now);
    while (index + 1 < m_changes.size() && m_changes[index].watts >= thresholdWatts)
    {
        ++index;
    }
    return std::max(now, m_changes[index].time);
}

double InterferenceTimeline::Sinr(const Signal& signal, int64_t now) const
{
    double interference = m_changes[LastUpTo(now - 1)].watts - signal.watts;
    if (std::abs(interference) < std::numeric_limits<double>::epsilon())
    {
        interference = 0;
    }
    return signal.watts / (m_noiseWatts + interference);
}

double InterferenceTimeline::SuccessRate(const Signal& signal,
                                         int64_t from,
                                         int64_t until,
                                         const ChunkSuccessRate& chunk) const
{
    auto change = std::ranges::find(m_changes, signal.frame->serial, &Change::frame);
    double rate = 1, interference = m_firstWatts;
    for (int64_t previous = signal.start; previous < until; previous = change->time)
    {
        ++change;
        if (int64_t overlap = std::min(until, change->time) - std::max(from, previous); overlap > 0)
        {
            rate *= chunk(signal.watts / (m_noiseWatts + interference), overlap);
        }
        interference = change->watts - signal.watts;
    }
    return rate;
}

size_t InterferenceTimeline::LastUpTo(int64_t time) const
{
    size_t index = m_changes.size() - 1;
    while (m_changes[index].time > time)
    {
        --index;
    }
    return index;
}

} // namespace hyperprism
