#include "closed-loop-simulation.h"

#include "internals/simulator-internals.h"
#include "mobility/trajectory-mobility-model.h"

#include "ns3/propagation-delay-model.h"

namespace hyperprism
{
using namespace ns3;

namespace
{
/// Within a nanosecond a pause comes first, then the changes of course and of tuning, and then the messages that are
/// due, as if they had been known from the start.
constexpr uint32_t PAUSE_RANK = 1, CHANGE_RANK = 2, SEND_RANK = 3;
} // namespace

ClosedLoopSimulation::ClosedLoopSimulation(Technology& network, double reaction)
    : GossipSimulation(network),
      m_reaction(reaction),
      m_lastExpiries(network.block.devices, -INFINITY),
      m_occupancies(network.block.devices)
{
    network.Connect(*this, this);
}

void ClosedLoopSimulation::Add(const Message* messages, int count)
{
    for (const Message& message : std::span(messages, count))
    {
        int64_t time = m_network.clock.ToSimulatorTime(message.sent_at).GetTimeStep();
        if (!m_due.contains(time))
        {
            SimulatorInternals::ScheduleFirst(time, SEND_RANK, [this] { SendDue(); });
        }
        m_due[time].emplace(message.message, message);
    }
}

void ClosedLoopSimulation::Retune(int device, double time, int number)
{
    ChangeAt(time, [=, this] {
        const Tuning& tuning = FindTuning(device, number);
        Cover(tuning);
        // ns-3's clock may stand a fraction of a nanosecond before the time.
        m_network.Retune(device, std::min(time, m_network.clock.Now()), tuning);
    });
}

void ClosedLoopSimulation::Steer(int device, const Leg* legs, int count)
{
    ChangeAt(legs->time, [this, device, course = std::vector(legs, legs + count)] {
        m_network.ChangeCourse(device, course);
        ReselectListeners();
        BoundDelaysAnew();
    });
}

// A change is made only when it is due, so that nothing depends on how long before its time it was known.
void ClosedLoopSimulation::ChangeAt(double time, std::function<void()> change)
{
    int64_t nanoseconds = m_network.clock.ToSimulatorTime(time).GetTimeStep();
    if (!m_changes.contains(nanoseconds))
    {
        SimulatorInternals::ScheduleFirst(nanoseconds, CHANGE_RANK, [=, this] {
            while (!m_changes.empty() && m_changes.begin()->first == nanoseconds)
            {
                m_changes.extract(m_changes.begin()).mapped()();
            }
        });
    }
    m_changes.emplace(nanoseconds, std::move(change));
}

double ClosedLoopSimulation::RunUntil(double time, bool deliveries, bool departures, bool inParts)
{
    m_notifyDeliveries = deliveries;
    m_notifyDepartures = departures;
    m_notifyParts = inParts;
    m_notifications.clear();
    m_parts.clear();
    m_partFates.clear();
    PauseAt(time);
    m_network.Run();
    notifications = m_notifications;
    parts = m_parts;
    partFates = m_partFates.c_str();
    quietUntil = INFINITY;
    if (!m_framesLeft.empty() || m_inFlight > 0)
    {
        quietUntil = m_pause;
    }
    else if (!m_due.empty())
    {
        quietUntil = m_due.begin()->second.begin()->second.sent_at;
    }
    return m_pause;
}

void ClosedLoopSimulation::PauseAt(double time)
{
    m_pause = time;
    int64_t nanoseconds = m_network.clock.ToSimulatorTime(time).GetTimeStep();
    if (m_pauseEvents.insert(nanoseconds).second)
    {
        SimulatorInternals::ScheduleFirst(nanoseconds, PAUSE_RANK, [=, this] {
            m_pauseEvents.erase(nanoseconds);
            if (nanoseconds == m_network.clock.ToSimulatorTime(m_pause).GetTimeStep())
            {
                Simulator::Stop();
            }
        });
    }
}

void ClosedLoopSimulation::SendDue()
{
    auto due = m_due.extract(m_due.begin());
    for (const auto& [number, message] : due.mapped())
    {
        MessageState& state = AddMessage(message);
        m_framesLeft[number] = state.frames->bytes.size();
        m_lastExpiries[message.sender] = message.expires_at;
        Send(&state);
        BoundDelay(message.sender, message.expires_at);
        Simulator::Schedule(Seconds(message.expires_at - message.sent_at), &ClosedLoopSimulation::FinishMessage, this,
                            &state);
    }
}

// A message can still arrive after it has left its sender, for as long as a signal takes to the farthest radio.
void ClosedLoopSimulation::BoundDelay(int sender, double until)
{
    constexpr double ROUNDING = 1e-6;
    const TrajectoryMobilityModel& own = *m_network.stations[sender].path;
    double moved = own.MaxDisplacement(until);
    for (int other : m_network.Near(sender, until))
    {
        const TrajectoryMobilityModel& theirs = *m_network.stations[other].path;
        double metres = own.DistanceTo(theirs) + moved + theirs.MaxDisplacement(until);
        m_longestDelay = std::max(m_longestDelay, metres / m_network.delay->GetSpeed() + ROUNDING);
    }
}

void ClosedLoopSimulation::BoundDelaysAnew()
{
    for (int device = 0; device < std::ssize(m_lastExpiries); ++device)
    {
        if (m_lastExpiries[device] > m_network.clock.Now())
        {
            BoundDelay(device, m_lastExpiries[device]);
        }
    }
}

void ClosedLoopSimulation::Withdraw(const MessageState* message)
{
    // Later messages may be waiting behind this one.
    size_t left = m_framesLeft.contains(message->message) ? m_framesLeft[message->message] : 0;
    m_network.Withdraw(message->sender, left, [&](uint64_t packet) { return FindFrame(packet).message == message; });
}

void ClosedLoopSimulation::Notify(Notification notification)
{
    m_notifications.push_back(notification);
    PauseForReaction();
}

void ClosedLoopSimulation::PauseForReaction()
{
    if (double time = m_network.clock.Now() + m_reaction; time < m_pause)
    {
        PauseAt(time);
    }
}

void ClosedLoopSimulation::NotifyParts(const MessageState* message)
{
    --m_inFlight;
    for (const auto& [receiver, reception] : message->receptions)
    {
        if (m_notifyParts && reception.distinctFrames > 0 && reception.arrived < 0)
        {
            m_parts.push_back(
                {m_network.clock.Now(), message->message, receiver, reception.meanPower, std::ssize(reception.fates)});
            m_partFates += reception.fates;
            PauseForReaction();
        }
    }
}

void ClosedLoopSimulation::NotifyDelivery(const Message& message, int receiver, const Reception& reception)
{
    if (m_notifyDeliveries)
    {
        Notify({m_network.clock.Now(), message.message, receiver, reception.meanPower, false});
    }
}

// A frame of a unicast is done with once it is acknowledged or given up.
void ClosedLoopSimulation::NotifyOutcome(uint64_t packet, bool acked)
{
    GossipSimulation::NotifyOutcome(packet, acked);
    const MessageState* message = FindFrame(packet).message;
    auto left = message ? m_framesLeft.find(message->message) : m_framesLeft.end();
    if (left != m_framesLeft.end() && --left->second == 0)
    {
        FinishMessage(message);
    }
}

void ClosedLoopSimulation::NotifyAcknowledgement(uint64_t packet)
{
    GossipSimulation::NotifyAcknowledgement(packet);
    if (const MessageState* message = FindFrame(packet).message)
    {
        FinishMessage(message);
    }
}

void ClosedLoopSimulation::FinishMessage(const MessageState* message)
{
    if (!m_framesLeft.erase(message->message))
    {
        return;
    }
    ++m_inFlight;
    Simulator::Schedule(Seconds(m_longestDelay), &ClosedLoopSimulation::NotifyParts, this, message);
    if (m_notifyDepartures)
    {
        Notify({m_network.clock.Now(), message->message, -1, NAN, !std::isnan(message->result.acked_at)});
    }
}

void ClosedLoopSimulation::NotifyTransmission(int sender, const Transmission& transmission)
{
    GossipSimulation::NotifyTransmission(sender, transmission);
    int64_t now = Simulator::Now().GetTimeStep();
    Occupy(sender, now, now + transmission.duration);
    FrameId frame = FindFrame(transmission.packet);
    if (double watts = (frame.message ? *frame.message->sentWith : m_network.TuningOf(sender)).extra_watts; watts != 0)
    {
        m_network.AddRadioTime(sender, &RadioTime::extra_tx_energy, now, TimeStep(transmission.duration).GetSeconds(),
                               watts);
    }
    if (frame.message && frame.message->destination < 0 && frame.index + 1 == std::ssize(frame.message->onAir) &&
        !transmission.willRepeat)
    {
        Simulator::Schedule(TimeStep(transmission.duration), &ClosedLoopSimulation::FinishMessage, this, frame.message);
    }
}

void ClosedLoopSimulation::NotifySignal(int receiver, uint64_t packet, double power, int64_t start, int64_t end)
{
    GossipSimulation::NotifySignal(receiver, packet, power, start, end);
    OccupyIfInRange(receiver, packet, power, start, end);
}

void ClosedLoopSimulation::NotifyFate(int receiver,
                                      uint64_t packet,
                                      double power,
                                      int64_t start,
                                      int64_t end,
                                      char fate)
{
    GossipSimulation::NotifyFate(receiver, packet, power, start, end, fate);
    OccupyIfInRange(receiver, packet, power, start, end);
}

void ClosedLoopSimulation::OccupyIfInRange(int receiver, uint64_t packet, double power, int64_t start, int64_t end)
{
    const MessageState* message = FindFrame(packet).message;
    if (power >= m_network.block.threshold || (message && power >= message->sentWith->threshold))
    {
        Occupy(receiver, start, end);
    }
}

void ClosedLoopSimulation::Occupy(int device, int64_t start, int64_t end)
{
    Occupancy& occupancy = m_occupancies[device];
    occupancy.total += std::max<int64_t>(0, end - std::max(start, occupancy.until));
    occupancy.until = std::max(occupancy.until, end);
}

void ClosedLoopSimulation::MeasureBusyTimes()
{
    int64_t now = Simulator::Now().GetTimeStep();
    m_busyTimes.clear();
    for (const Occupancy& occupancy : m_occupancies)
    {
        m_busyTimes.push_back({TimeStep(occupancy.total - std::max<int64_t>(0, occupancy.until - now)).GetSeconds()});
    }
    busyTimes = m_busyTimes;
}

} // namespace hyperprism
