#include "sensing.h"

#include "propagation/pair-hash.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>
#include <ranges>

namespace hyperprism
{

namespace
{
constexpr double BUSY_DBM = -94, THRESHOLD_STEP = 3;
/// At least one in so many resources must remain.
constexpr size_t REMAINING = 5;
} // namespace

Sensing::Sensing(const ResourcePool& pool, int stations)
    : m_pool(pool),
      m_stations(stations),
      m_busyPower(std::max(0.0, FromDecibels(BUSY_DBM) - FromDecibels(pool.noise))),
      m_window(pool.Slots(pool.is_nr ? 1100 : 1000)),
      // No older message reaches into the future, since a block's transmissions lie within 32 slots.
      m_messageSlots(
          std::min(m_window, std::max(pool.period, pool.background_period) + 32 * (pool.retransmissions > 0))),
      m_records(std::bit_ceil(size_t(std::max(pool.is_nr ? m_messageSlots : m_window, pool.Slots(100)) + 1)))
{
}

SlotRecord& Sensing::Record(int64_t slot)
{
    for (; !m_withMessages.empty() && m_withMessages.front() < slot - m_messageSlots; m_withMessages.pop_front())
    {
        m_records[m_withMessages.front() & (m_records.size() - 1)].messages.clear();
    }
    m_withMessages.push_back(slot);
    SlotRecord& record = m_records[slot & (m_records.size() - 1)];
    record.slot = slot;
    record.power.resize(m_stations * m_pool.subchannels);
    return record;
}

// A slot in which nobody sent has no record.
const SlotRecord* Sensing::Recorded(int64_t slot) const
{
    const SlotRecord& record = m_records[slot & (m_records.size() - 1)];
    return slot >= 0 && record.slot == slot ? &record : nullptr;
}

Candidates Sensing::Find(const Request& request, uint64_t key) const
{
    std::vector<Resource> all;
    all.reserve((request.last - request.now) * m_pool.subchannels);
    for (int64_t slot = request.now + 1; slot <= request.last; ++slot)
    {
        for (int subchannel = 0; subchannel + request.width <= m_pool.subchannels; ++subchannel)
        {
            all.push_back({slot, subchannel});
        }
    }
    if (!m_pool.sensing)
    {
        return {all, NAN};
    }
    std::vector<float> reserved = ReservedPowers(request);
    size_t wanted = (all.size() + REMAINING - 1) / REMAINING, stride = m_pool.subchannels + 1;
    auto row = [&](Resource resource) { return reserved.begin() + (resource.slot - request.now - 1) * stride; };
    auto wasHeard = [&](Resource resource) { return row(resource)[m_pool.subchannels] == 0; };
    if (size_t(std::ranges::count_if(all, wasHeard)) >= wanted)
    {
        std::erase_if(all, std::not_fn(wasHeard));
    }
    Candidates found{{}, m_pool.rsrp_threshold};
    for (;; found.threshold += THRESHOLD_STEP)
    {
        found.resources.clear();
        found.resources.reserve(all.size());
        std::ranges::copy_if(all, std::back_inserter(found.resources),
                             [&, most = FromDecibels(found.threshold)](Resource resource) {
                                 auto first = row(resource) + resource.subchannel;
                                 return *std::max_element(first, first + request.width) <= most;
                             });
        if (found.resources.size() >= wanted)
        {
            break;
        }
    }
    if (!m_pool.is_nr)
    {
        KeepQuietest(request, key, wanted, found.resources);
    }
    return found;
}

// By slot of the selection window and by subchannel, the highest RSRP of the reservations that any use of it would
// meet. A further column is 1 for a slot that somebody may have reserved while the station was sending.
std::vector<float> Sensing::ReservedPowers(const Request& request) const
{
    int64_t window = request.last - request.now, stride = m_pool.subchannels + 1;
    std::vector<float> reserved(window * stride);
    auto reserve = [&](int64_t slot, int first, int width, float power) {
        int64_t row = slot - request.now - 1;
        if (row = row < request.period ? row : row % request.period; row >= 0 && row < window)
        {
            for (float& highest : std::span(reserved).subspan(row * stride + first, width))
            {
                highest = std::max(highest, power);
            }
        }
    };
    // A short period is taken to go on for a while, if it was heard within the last one.
    auto repeats = [&, horizon = m_pool.is_nr ? window : m_pool.Slots(100)](int64_t heard, int64_t period) {
        return period == 0                                         ? 0
               : period < horizon && request.now - heard <= period ? (horizon + period - 1) / period
                                                                   : 1;
    };
    auto reserveUnheard = [&](int64_t slot) {
        for (int64_t period : {m_pool.period, m_pool.background_period})
        {
            for (int64_t turn = repeats(slot, period); turn > 0; --turn)
            {
                reserve(slot + turn * period, m_pool.subchannels, 1, 1);
            }
        }
    };
    if (request.sendsNow)
    {
        reserveUnheard(request.now);
    }
    for (int64_t slot = request.now - m_messageSlots; slot < request.now; ++slot)
    {
        const SlotRecord* record = Recorded(slot);
        if (!record)
        {
            continue;
        }
        if (std::isinf(record->power[request.station * m_pool.subchannels]))
        {
            reserveUnheard(slot);
        }
        if (const SlotRecord* later = Recorded(slot + 4))
        {
            for (const ControlMessage& message : later->messages)
            {
                __builtin_prefetch(&message.rsrp[request.station]);
            }
        }
        for (const ControlMessage& message : record->messages)
        {
            float rsrp = message.rsrp[request.station];
            for (int64_t turn = rsrp > 0 ? repeats(slot, message.period) : -1; turn >= 0; --turn)
            {
                for (Resource resource : message.resources)
                {
                    reserve(resource.slot + turn * message.period, resource.subchannel, message.width, rsrp);
                }
            }
        }
    }
    return reserved;
}

// LTE ranks by the mean power (S-RSSI) at every 100 ms before, or at every period if that is shorter.
void Sensing::KeepQuietest(const Request& request, uint64_t key, size_t count, std::vector<Resource>& resources) const
{
    int64_t step = std::min(request.period, m_pool.Slots(100)), oldest = request.now - m_window;
    struct Rank
    {
        float sum = 0;
        int heard = 0;
    };

    // The records are seldom in the cache, and this lets the waits for them overlap.
    for (int64_t slot = oldest; slot < request.now; ++slot)
    {
        if (const SlotRecord* record = Recorded(slot))
        {
            __builtin_prefetch(&record->power[request.station * m_pool.subchannels]);
        }
    }
    std::vector<Rank> ranks(resources.size());
    for (int64_t back = step; request.last - back >= oldest; back += step)
    {
        for (size_t index = 0; index < resources.size(); ++index)
        {
            auto [slot, subchannel] = resources[index];
            float power = slot - back >= oldest && slot - back < request.now ? 0 : INFINITY;
            if (const SlotRecord* record = Recorded(slot - back))
            {
                auto first = record->power.begin() + request.station * m_pool.subchannels + subchannel;
                power = std::accumulate(first, first + request.width, power);
            }
            ranks[index].sum += std::isinf(power) ? 0 : power;
            ranks[index].heard += !std::isinf(power);
        }
    }
    // The bits of a positive float rise with it, and random ones after them break ties.
    auto order = [&](size_t index) {
        float mean = ranks[index].heard ? ranks[index].sum / ranks[index].heard : INFINITY;
        return uint64_t(std::bit_cast<uint32_t>(mean)) << 32 | uint32_t(MixBits(key + index));
    };
    std::vector<uint64_t> orders(resources.size());
    std::ranges::transform(std::views::iota(size_t(0), orders.size()), orders.begin(), order);
    std::vector<uint64_t> sorted = orders;
    std::ranges::nth_element(sorted, sorted.begin() + count - 1);
    std::erase_if(resources,
                  [&](const Resource& each) { return orders[&each - resources.data()] > sorted[count - 1]; });
}

double Sensing::BusyRatio(int station, int64_t now) const
{
    int64_t slots = m_pool.Slots(100), busy = 0;
    for (int64_t slot = now - slots; slot < now; ++slot)
    {
        if (const SlotRecord* record = Recorded(slot))
        {
            auto own = std::span(record->power).subspan(station * m_pool.subchannels, m_pool.subchannels);
            busy += CountBusy(own);
        }
    }
    return double(busy) / (slots * m_pool.subchannels);
}

} // namespace hyperprism
