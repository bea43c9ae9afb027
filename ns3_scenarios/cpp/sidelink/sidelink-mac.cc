#include "sidelink-mac.h"

#include "propagation/pair-hash.h"

#include <algorithm>

namespace hyperprism
{

namespace
{
/// The highest share of the pool that a station may take (CR), by the channel busy ratio.
double OccupancyLimit(double busyRatio)
{
    return busyRatio > 0.8 ? 0.003 : busyRatio > 0.65 ? 0.006 : busyRatio > 0.3 ? 0.03 : 1;
}
} // namespace

SidelinkMac::SidelinkMac(const ResourcePool& pool, const Sensing& sensing, int station, int64_t period)
    : m_pool(pool),
      m_sensing(sensing),
      m_station(station),
      m_period(period),
      m_draws(MixBits(pool.seed ^ MixBits(station + 1)))
{
}

void SidelinkMac::Enqueue(const SidelinkFrame& frame, int64_t now)
{
    m_queue.insert(frame.answers ? m_queue.begin() : m_queue.end(), frame);
    if (m_queue.size() == 1 && !m_block)
    {
        Plan(now, true);
    }
}

void SidelinkMac::Remove(const std::function<bool(const SidelinkFrame&)>& isChosen)
{
    std::erase_if(m_queue, isChosen);
    if (m_block && isChosen(m_block->frame))
    {
        m_block->frame.lastSlot = NEVER;
    }
}

void SidelinkMac::Reset()
{
    m_queue.clear();
    m_grant.reset();
    m_block.reset();
    m_next = NEVER;
}

std::optional<Signal> SidelinkMac::Act(int64_t now)
{
    while (!m_queue.empty() && m_queue.front().lastSlot < now)
    {
        m_queue.pop_front();
    }
    if (!m_block && !m_queue.empty())
    {
        if (!m_grant->isChecked)
        {
            Reevaluate(now);
            return {};
        }
        if (WidthOfHead() <= m_grant->width && IsWithinLimit(now))
        {
            StartBlock();
        }
    }
    if (m_block && m_block->frame.lastSlot >= now)
    {
        return Transmit(now);
    }
    m_block.reset();
    Plan(now, false);
    return {};
}

// Find the slot for the head of the queue, among those after this one.
void SidelinkMac::Plan(int64_t now, bool mustMeetDeadline)
{
    while (!m_queue.empty() && m_queue.front().lastSlot <= now)
    {
        m_queue.pop_front();
    }
    if (m_queue.empty())
    {
        m_next = NEVER;
        return;
    }
    int width = WidthOfHead();
    if (m_grant && m_grant->width >= width && now - m_grant->lastUsed <= m_pool.Slots(1000))
    {
        int64_t missed = (now + m_period - m_grant->resources.front().slot) / m_period;
        for (Resource& resource : m_grant->resources)
        {
            resource.slot += std::max<int64_t>(missed, 0) * m_period;
        }
        if (m_grant->isChecked && (!mustMeetDeadline || m_grant->resources.back().slot <= m_queue.front().lastSlot))
        {
            m_next = m_grant->resources.front().slot;
            return;
        }
    }
    Select(now, width);
}

Candidates SidelinkMac::FindCandidates(int64_t now, int width)
{
    int64_t last = std::min({now + m_period, now + m_pool.Slots(100), m_queue.front().lastSlot});
    bool sendsNow = !m_sent.empty() && m_sent.back().first == now;
    return m_sensing.Find({m_station, width, now, last, m_period, sendsNow}, Draw());
}

void SidelinkMac::Select(int64_t now, int width)
{
    auto [candidates, threshold] = FindCandidates(now, width);
    std::vector<Resource> chosen;
    while (!candidates.empty() && std::ssize(chosen) <= m_pool.retransmissions)
    {
        Resource pick = chosen.emplace_back(candidates[Draw() % candidates.size()]);
        std::erase_if(candidates, [&](Resource other) {
            return other.slot == pick.slot || std::abs(other.slot - pick.slot) > (m_pool.is_nr ? 31 : 15);
        });
    }
    std::ranges::sort(chosen, {}, &Resource::slot);
    // The time that NR has for processing is 3, 5 or 9 slots, as there are 1, 2 or 4 in a millisecond.
    int64_t check = chosen.front().slot - (2 * m_pool.Slots(1) + 1);
    bool checks = m_pool.is_nr && m_pool.sensing && check > now;
    m_grant = {chosen, width, DrawCounter(), now, !checks};
    m_next = checks ? check : chosen.front().slot;
    if (onSelection)
    {
        onSelection(chosen.front(), m_grant->counter, threshold);
    }
}

void SidelinkMac::Reevaluate(int64_t now)
{
    auto isFree = [&](const std::vector<Resource>& free) {
        return std::ranges::all_of(m_grant->resources, [&](Resource own) {
            return std::ranges::any_of(
                free, [=](Resource other) { return other.slot == own.slot && other.subchannel == own.subchannel; });
        });
    };
    m_grant->isChecked = m_queue.front().lastSlot > now && isFree(FindCandidates(now, m_grant->width).resources);
    Plan(now, false);
}

// Congestion control leaves a block in the queue if it would take the station over its share of the last second.
bool SidelinkMac::IsWithinLimit(int64_t now) const
{
    if (!m_pool.congestion_control)
    {
        return true;
    }
    int64_t second = m_pool.Slots(1000), used = m_grant->width * m_grant->resources.size();
    for (auto [slot, width] : m_sent)
    {
        used += slot > now - second ? width : 0;
    }
    return used <= OccupancyLimit(m_sensing.BusyRatio(m_station, now)) * second * m_pool.subchannels;
}

// A short frame is padded to the reserved width.
void SidelinkMac::StartBlock()
{
    SidelinkFrame frame = m_queue.front();
    m_queue.pop_front();
    m_grant->lastUsed = m_grant->resources.front().slot;
    if (--m_grant->counter == 0 && HashToUniform(Draw()) < m_pool.keep_probability)
    {
        m_grant->counter = DrawCounter();
    }
    ControlMessage control{m_grant->resources, m_grant->width, m_grant->counter > 0 ? m_period : 0, {}};
    m_block = {m_station, frame, &m_pool.FormatOf(frame.rate, m_grant->width), control, true, Draw()};
    if (m_grant->counter == 0)
    {
        m_grant.reset();
    }
}

Signal SidelinkMac::Transmit(int64_t now)
{
    Signal signal = *m_block;
    m_sent.emplace_back(now, signal.control.width);
    while (m_sent.front().first <= now - m_pool.Slots(1000))
    {
        m_sent.pop_front();
    }
    std::vector<Resource>& later = m_block->control.resources;
    later.erase(later.begin());
    if (later.empty())
    {
        m_block.reset();
        Plan(now, false);
    }
    else
    {
        m_block->isFirst = false;
        m_next = later.front().slot;
    }
    return signal;
}

int SidelinkMac::WidthOfHead() const
{
    return m_pool.SubchannelsFor(m_queue.front().rate, m_queue.front().bytes);
}

// From 5 to 15 for a period of 100 ms or more, and as many times more as a shorter period, down to 20 ms, fits in that.
int SidelinkMac::DrawCounter()
{
    int64_t period = std::max(m_period, m_pool.Slots(20)), factor = (m_pool.Slots(100) + period - 1) / period;
    return 5 * factor + Draw() % (10 * factor + 1);
}

uint64_t SidelinkMac::Draw()
{
    return MixBits(m_draws += 0x9e3779b97f4a7c15);
}

} // namespace hyperprism
