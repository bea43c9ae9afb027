#pragma once

#include "sensing.h"

#include <deque>
#include <functional>
#include <optional>

namespace hyperprism
{

/// What a station has to send. It becomes one transport block.
struct SidelinkFrame
{
    uint64_t packet;
    int destination; // a device, or -1
    int64_t bytes;
    double power, rate;
    int64_t lastSlot;
    std::optional<uint64_t> answers; // the packet that it acknowledges
};

/// One transmission of a transport block.
struct Signal
{
    int sender;
    SidelinkFrame frame;
    const BlockFormat* format;
    ControlMessage control;
    bool isFirst;
    uint64_t key; // for the draws of the block's errors
};

/// One station's queue and semi-persistent scheduling: TS 36.321, 5.14.1.1 for LTE, and TS 38.321, 5.22.1 for NR.
class SidelinkMac
{
  public:
    static constexpr int64_t NEVER = -1;

    SidelinkMac(const ResourcePool& pool, const Sensing& sensing, int station, int64_t period);

    /// An acknowledgement goes before all other frames.
    void Enqueue(const SidelinkFrame& frame, int64_t now);

    void Remove(const std::function<bool(const SidelinkFrame&)>& isChosen);

    /// Forget the queue and the reservation.
    void Reset();

    /// The slot at whose start Act must be called.
    int64_t NextSlot() const
    {
        return m_next;
    }

    std::optional<Signal> Act(int64_t now);

    /// If it is set, it is told of each selection: the first resource, the counter and the RSRP threshold.
    std::function<void(Resource, int, double)> onSelection;

  private:
    struct Grant
    {
        std::vector<Resource> resources; // of one block's transmissions
        int width, counter;
        int64_t lastUsed;
        bool isChecked; // NR looks once more at resources that it has not announced yet
    };

    void Plan(int64_t now, bool mustMeetDeadline);
    void Select(int64_t now, int width);
    Candidates FindCandidates(int64_t now, int width);
    void Reevaluate(int64_t now);
    bool IsWithinLimit(int64_t now) const;
    void StartBlock();
    Signal Transmit(int64_t now);
    int WidthOfHead() const;
    int DrawCounter();
    uint64_t Draw();

    const ResourcePool& m_pool;
    const Sensing& m_sensing;
    int m_station;
    int64_t m_period, m_next = NEVER;
    uint64_t m_draws;
    std::deque<SidelinkFrame> m_queue;
    std::optional<Grant> m_grant;
    std::optional<Signal> m_block;              // the next transmission of a block that has been started
    std::deque<std::pair<int64_t, int>> m_sent; // the slots and widths of the last second
};

} // namespace hyperprism
