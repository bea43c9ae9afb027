#pragma once

#include "frame.h"

#include <array>
#include <vector>

namespace hyperprism
{

/// What would be an event in ns-3's receive path. It needs no allocation, and is never cancelled: a receiver ignores
/// a step of a frame that it has given up.
struct Step
{
    enum Kind
    {
        ARRIVAL,
        DETECTION_END,
        PREAMBLE_END,
        HEADER_END,
        PAYLOAD_END,
        TX_END,
        KINDS
    };

    int64_t time;
    uint64_t sequence; // steps of the same nanosecond go in the order in which they were scheduled
    uint32_t nextUid;  // of the simulator's events then, so that the step has its place among those too
    int station;
    const Frame* frame;
    double dbm; // of an arrival
};

/// The pending steps. Those of one kind nearly always come due in the order in which they were scheduled, so each kind
/// has a sorted list of its own, which is faster than one heap for all.
class StepQueue
{
  public:
    explicit StepQueue(const uint32_t& nextUid);

    void Schedule(Step::Kind kind, int64_t time, int station, const Frame* frame);

    /// `nextUid` is the simulator's as the frame was sent.
    void ScheduleArrival(int64_t time, int station, const Frame* frame, double dbm, uint32_t nextUid);

    /// The kind of the step that is due first, or KINDS if there is none.
    Step::Kind FirstKind() const;

    const Step& Front(Step::Kind kind) const;
    Step Pop(Step::Kind kind);

  private:
    struct List
    {
        std::vector<Step> steps;
        size_t done = 0;
    };

    void Insert(Step::Kind kind, const Step& step);

    const uint32_t& m_nextUid;
    uint64_t m_sequence = 0;
    std::array<List, Step::KINDS> m_lists;
    unsigned m_pending = 0; // a bit for each kind whose list is not empty
};

} // namespace hyperprism
