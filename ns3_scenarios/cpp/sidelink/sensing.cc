#include "sensing.h"

#include "propagation/pair-hash.h"

#include <algorithm>
#include <functional>
#include <numeric>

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
      m_records(pool.Slots(pool.is_nr ? 1100 : 1000) + 1)
{
}

SlotRecord& Sensing::Record(int64_t slot)
{
    SlotRecord& record = m_records[slot % m_records.size()];
    record.slot = slot;
    record.power.resize(m_stations * m_pool.subchannels);
    record.messages.clear();
    return record;
}

// A slot in which nobody sent has no record.
const SlotRecord* Sensing::Recorded(int64_t slot) const
{
    const SlotRecord& record = m_records[std::max<int64_t>(slot, 0) % m_records.size()];
    return slot >= 0 && record.slot == slot ? &record : nullptr;
}

Candidates Sensing::Find(const Request& request, uint64_t key) const
{
    std::vector<Resource> all;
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
        if (int64_t row = (slot - request.now - 1) % request.period; slot > request.now && row < window)
        {
            for (float& highest : std::span(reserved).subspan(row * stride + first, width))
            {
                highest = std::max(highest, power);
            }
        }
    };
    // A short period is taken to go on for a while, if it was heard within the last one.
    auto repeats = [&, horizon = m_pool.is_nr ? window : m_pool.Slots(100)](int64_t heard, int64_t period) {
        return period == 0 ? 0 : request.now - heard <= period ? (horizon + period - 1) / period : 1;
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
    // No older message reaches into the future, since a block's transmissions lie within 32 slots.
    int64_t oldest = request.now - std::max(m_pool.period, m_pool.background_period) - 32;
    for (int64_t slot = std::max(oldest, request.now + 1 - std::ssize(m_records)); slot < request.now; ++slot)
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
    int64_t step = std::min(request.period, m_pool.Slots(100)), oldest = request.now + 1 - std::ssize(m_records);
    std::vector<std::tuple<double, uint64_t, size_t>> ranks;
    for (size_t index = 0; index < resources.size(); ++index)
    {
        double sum = 0;
        int heard = 0;
        for (int64_t slot = resources[index].slot - step; slot >= oldest; slot -= step)
        {
            double power = slot < request.now ? 0 : INFINITY;
            if (const SlotRecord* record = Recorded(slot))
            {
                auto first = record->power.begin() + request.station * m_pool.subchannels + resources[index].subchannel;
                power = std::accumulate(first, first + request.width, power);
            }
            sum += std::isinf(power) ? 0 : power;
            heard += !std::isinf(power);
        }
        ranks.emplace_back(heard ? sum / heard : INFINITY, MixBits(key + index), index);
    }
    std::ranges::partial_sort(ranks, ranks.begin() + count);
    std::vector<Resource> quietest;
    for (const auto& rank : std::span(ranks).first(count))
    {
        quietest.push_back(resources[std::get<2>(rank)]);
    }
    resources = std::move(quietest);
}

double Sensing::BusyRatio(int station, int64_t now) const
{
    int64_t slots = m_pool.Slots(100), busy = 0;
    for (int64_t slot = now - slots; slot < now; ++slot)
    {
        if (const SlotRecord* record = Recorded(slot))
        {
            auto own = std::span(record->power).subspan(station * m_pool.subchannels, m_pool.subchannels);
            busy += std::ranges::count_if(own, [this](float power) { return IsBusy(power); });
        }
    }
    return double(busy) / (slots * m_pool.subchannels);
}

} // namespace hyperprism
