#pragma once

#include "resource-pool.h"

#include <deque>
#include <numeric>

namespace hyperprism
{

/// What a sidelink control message (SCI) says, and who decoded it.
struct ControlMessage
{
    std::vector<Resource> resources; // that of this transmission, and those of the block's later ones
    int width;                       // in subchannels
    int64_t period;                  // in slots, or 0 if the resources are not reserved again
    std::vector<float> rsrp;         // by station, in mW. It is 0 where the message was not decoded
};

/// What the stations measured in one slot.
struct SlotRecord
{
    int64_t slot = -1;
    std::vector<float> power; // by station and subchannel, in mW without the noise. It is infinite at a sender
    std::vector<ControlMessage> messages;
};

/// A station needs so many subchannels in one of the slots after `now` up to `last`, and again in every period.
struct Request
{
    int station, width;
    int64_t now, last, period;
    bool sendsNow;
};

struct Candidates
{
    std::vector<Resource> resources;
    double threshold; // in dBm
};

/// The stations' sensing windows, and the resources that they leave to choose from: TS 36.213, 14.1.1.6 for LTE, and
/// TS 38.214, 8.1.4 for NR. A station reads only what it has measured itself.
class Sensing
{
  public:
    Sensing(const ResourcePool& pool, int stations);

    /// An empty record, in place of one that has left the window.
    SlotRecord& Record(int64_t slot);

    /// The key breaks ties.
    Candidates Find(const Request& request, uint64_t key) const;

    /// The share of the subchannels of the last 100 ms that were busy (CBR).
    double BusyRatio(int station, int64_t now) const;

    int CountBusy(std::span<const float> powers) const
    {
        return std::accumulate(powers.begin(), powers.end(), 0,
                               [this](int busy, float power) { return busy + (power > m_busyPower); });
    }

  private:
    const SlotRecord* Recorded(int64_t slot) const;
    std::vector<float> ReservedPowers(const Request& request) const;
    void KeepQuietest(const Request& request, uint64_t key, size_t count, std::vector<Resource>& resources) const;

    const ResourcePool& m_pool;
    int m_stations;
    float m_busyPower;
    int64_t m_window, m_messageSlots;  // for how many slots the powers and the messages count
    std::vector<SlotRecord> m_records; // a ring, whose size is a power of 2
    std::deque<int64_t> m_withMessages;
};

} // namespace hyperprism
