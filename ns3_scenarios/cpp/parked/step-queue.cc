#include "step-queue.h"

#include <bit>
#include <tuple>

namespace hyperprism
{

StepQueue::StepQueue(const uint32_t& nextUid)
    : m_nextUid(nextUid)
{
}

void StepQueue::Schedule(Step::Kind kind, int64_t time, int station, const Frame* frame)
{
    Insert(kind, {time, m_sequence++, m_nextUid, station, frame, 0});
}

void StepQueue::ScheduleArrival(int64_t time, int station, const Frame* frame, double dbm, uint32_t nextUid)
{
    Insert(Step::ARRIVAL, {time, m_sequence++, nextUid, station, frame, dbm});
}

void StepQueue::Insert(Step::Kind kind, const Step& step)
{
    List& list = m_lists[kind];
    auto place = list.steps.end();
    while (place != list.steps.begin() + list.done && place[-1].time > step.time)
    {
        --place;
    }
    list.steps.insert(place, step);
    m_pending |= 1 << kind;
}

Step::Kind StepQueue::FirstKind() const
{
    Step::Kind first = Step::KINDS;
    for (unsigned rest = m_pending; rest; rest &= rest - 1)
    {
        auto kind = Step::Kind(std::countr_zero(rest));
        if (first == Step::KINDS ||
            std::tie(Front(kind).time, Front(kind).sequence) < std::tie(Front(first).time, Front(first).sequence))
        {
            first = kind;
        }
    }
    return first;
}

const Step& StepQueue::Front(Step::Kind kind) const
{
    return m_lists[kind].steps[m_lists[kind].done];
}

Step StepQueue::Pop(Step::Kind kind)
{
    List& list = m_lists[kind];
    Step step = list.steps[list.done++];
    if (list.done == list.steps.size())
    {
        m_pending &= ~(1 << kind);
    }
    if (list.done == list.steps.size() || list.done > 4096)
    {
        list.steps.erase(list.steps.begin(), list.steps.begin() + list.done);
        list.done = 0;
    }
    return step;
}

} // namespace hyperprism
