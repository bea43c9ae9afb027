#include "technology.h"

#include "mobility/trajectory-mobility-model.h"

#include <utility>

namespace hyperprism
{

Technology::Technology(const Block& block)
    : Medium(block),
      m_busyPeriods(block.devices)
{
    for (int64_t row = 0; row < block.rounds * block.devices; ++row)
    {
        m_radioTimes.push_back({block.first_round + row / block.devices, row % block.devices, 0, 0, 0, 0, 0});
    }
}

void Technology::Connect(TransmissionObserver& transmissions, ReceptionObserver* receptions)
{
    m_transmissions = &transmissions;
    m_receptions = receptions;
    ScheduleProbes();
    ns3::Simulator::Stop(clock.ToSimulatorTime(block.end));
    DoConnect();
}

void Technology::EnableTuning()
{
    if (!std::exchange(m_isTunable, true))
    {
        DoEnableTuning();
    }
}

void Technology::CollectRounds(int lastRound)
{
    CollectLinks(block.first_round + m_collectedRounds, lastRound);
    int rounds = lastRound + 1 - block.first_round;
    for (int device = 0; device < block.devices; ++device)
    {
        // A period that goes on is added again when it ends, by when these rows have been read.
        AddBusyTime(device, rounds);
    }
    auto rows = std::span(m_radioTimes).first(rounds * block.devices).subspan(m_collectedRounds * block.devices);
    for (RadioTime& row : rows)
    {
        row.present_time =
            stations[row.device].path->TimePresent((row.round - 1) * block.period, row.round * block.period);
    }
    radioTimes = rows;
    m_collectedRounds = rounds;
}

void Technology::AddRadioTime(int device, double RadioTime::* column, int64_t start, double seconds, double factor)
{
    double from = clock.At(start);
    AddTime(device, column, from, from + seconds, block.rounds, factor);
}

std::span<RadioTime> Technology::RadioTimesAt(double time)
{
    int64_t round = std::floor(time / block.period) + 1 - block.first_round;
    bool isInside = round >= 0 && round < block.rounds;
    return isInside ? std::span(m_radioTimes).subspan(round * block.devices, block.devices) : std::span<RadioTime>();
}

void Technology::AddBusyTime(int device, int rounds)
{
    auto [from, until] = m_busyPeriods[device];
    AddTime(device, &RadioTime::busy_time, block.start + from * 1e-9, block.start + until * 1e-9, rounds);
}

// Only the first so many rounds of the block get their part.
void Technology::AddTime(int device, double RadioTime::* column, double from, double until, int rounds, double factor)
{
    double period = block.period;
    // std::floor would be a call into the library, for each frame at each radio.
    int first = from / period;
    first -= first > from / period;
    for (int before = first; before * period < until; ++before)
    {
        if (int64_t round = before + 1 - block.first_round; round >= 0 && round < rounds)
        {
            m_radioTimes[round * block.devices + device].*column +=
                factor * stations[device].path->TimePresent(std::max(from, before * period),
                                                            std::min(until, (before + 1) * period));
        }
    }
}

} // namespace hyperprism
