#include "closed-loop-simulation.h"

#include "internals/ns3-internals.h"
#include "trajectory-mobility-model.h"

#include "ns3/propagation-delay-model.h"
#include "ns3/wifi-mac-queue.h"
#include "ns3/wifi-mac.h"
#include "ns3/wifi-net-device.h"
#include "ns3/wifi-psdu.h"

#include <span>

namespace hyperprism
{
using namespace ns3;

namespace
{
/// Within a nanosecond a pause comes first, then the messages that are due, as if they had been known from the start.
constexpr uint32_t PAUSE_RANK = 1, SEND_RANK = 3;
} // namespace

ClosedLoopSimulation::ClosedLoopSimulation(WifiNetwork& network, double reaction)
    : GossipSimulation(network),
      m_reaction(reaction),
      m_occupancies(network.GetNDevices())
{
    for (int device = 0; device < network.GetNDevices(); ++device)
    {
        Ptr<WifiMac> mac = network.GetStation(device).device->GetMac();
        mac->TraceConnectWithoutContext("AckedMpdu", MakeCallback(&ClosedLoopSimulation::FinishFrame, this));
        mac->TraceConnectWithoutContext(
            "DroppedMpdu", Callback<void, WifiMacDropReason, Ptr<const WifiMpdu>>(
                               [this](WifiMacDropReason, Ptr<const WifiMpdu> mpdu) { FinishFrame(mpdu); }));
    }
    network.Connect(*this, this);
}

ClosedLoopSimulation::~ClosedLoopSimulation() = default;

void ClosedLoopSimulation::Add(const Message* messages, int count)
{
    for (const Message& message : std::span(messages, count))
    {
        int64_t time = m_network.GetClock().ToSimulatorTime(message.sent_at).GetTimeStep();
        if (!m_due.contains(time))
        {
            SimulatorInternals::ScheduleFirst(time, SEND_RANK, [this] { SendDue(); });
        }
        m_due[time].emplace(message.message, message);
    }
}

double ClosedLoopSimulation::RunUntil(double time, bool deliveries, bool departures)
{
    m_notifyDeliveries = deliveries;
    m_notifyDepartures = departures;
    m_notifications.clear();
    PauseAt(time);
    m_network.GetEngine().Run();
    notifications = {m_notifications.data(), std::ssize(m_notifications)};
    quietUntil = INFINITY;
    if (!m_framesLeft.empty() || m_lastFinish + m_longestDelay >= m_pause)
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
    int64_t nanoseconds = m_network.GetClock().ToSimulatorTime(time).GetTimeStep();
    if (m_pauseEvents.insert(nanoseconds).second)
    {
        SimulatorInternals::ScheduleFirst(nanoseconds, PAUSE_RANK, [=, this] {
            m_pauseEvents.erase(nanoseconds);
            if (nanoseconds == m_network.GetClock().ToSimulatorTime(m_pause).GetTimeStep())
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
        BoundDelay(message);
        Send(&state);
        Simulator::Schedule(Seconds(message.expires_at - message.sent_at), &ClosedLoopSimulation::FinishMessage, this,
                            &state);
    }
}

// A message can still arrive after it has left its sender, for as long as a signal takes to the farthest radio.
void ClosedLoopSimulation::BoundDelay(const Message& message)
{
    constexpr double ROUNDING = 1e-6;
    const TrajectoryMobilityModel& own = *m_network.GetStation(message.sender).path;
    double moved = own.MaxDisplacement(message.expires_at);
    for (int other : m_network.Near(message.sender, message.expires_at))
    {
        const TrajectoryMobilityModel& theirs = *m_network.GetStation(other).path;
        double metres = own.DistanceTo(theirs) + moved + theirs.MaxDisplacement(message.expires_at);
        m_longestDelay = std::max(m_longestDelay, metres / m_network.GetDelay().GetSpeed() + ROUNDING);
    }
}

void ClosedLoopSimulation::Withdraw(const MessageState* message)
{
    // Later messages may be waiting behind this one.
    WifiMacQueue& queue = *m_network.GetStation(message->sender).queue;
    std::vector<Ptr<WifiMpdu>> expired;
    size_t left = m_framesLeft.contains(message->message) ? m_framesLeft[message->message] : 0;
    for (auto mpdu = queue.PeekFirstAvailable(SINGLE_LINK_OP_ID); mpdu && expired.size() < left;
         mpdu = queue.PeekFirstAvailable(SINGLE_LINK_OP_ID, mpdu))
    {
        if (FindFrame(mpdu->GetPacket()->GetUid()).message == message)
        {
            expired.push_back(mpdu);
        }
    }
    for (const Ptr<WifiMpdu>& mpdu : expired)
    {
        queue.Remove(mpdu);
    }
}

void ClosedLoopSimulation::Notify(Notification notification)
{
    m_notifications.push_back(notification);
    if (notification.time + m_reaction < m_pause)
    {
        PauseAt(notification.time + m_reaction);
    }
}

void ClosedLoopSimulation::NotifyDelivery(const Message& message, int receiver, const Reception& reception)
{
    if (m_notifyDeliveries)
    {
        Notify({m_network.GetClock().Now(), message.message, receiver, reception.meanPower, false});
    }
}

// A frame of a unicast is done with once it is acknowledged or given up.
void ClosedLoopSimulation::FinishFrame(Ptr<const WifiMpdu> mpdu)
{
    const MessageState* message = FindFrame(mpdu->GetPacket()->GetUid()).message;
    auto left = message ? m_framesLeft.find(message->message) : m_framesLeft.end();
    if (left != m_framesLeft.end() && --left->second == 0)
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
    m_lastFinish = m_network.GetClock().Now();
    if (m_notifyDepartures)
    {
        Notify({m_network.GetClock().Now(), message->message, -1, NAN, !std::isnan(message->result.acked_at)});
    }
}

void ClosedLoopSimulation::NotifyTransmission(int sender, const WifiPsdu& psdu, int64_t duration)
{
    GossipSimulation::NotifyTransmission(sender, psdu, duration);
    int64_t now = Simulator::Now().GetTimeStep();
    Occupy(sender, now, now + duration);
    FrameId frame = FindFrame(psdu.GetPayload(0)->GetUid());
    if (frame.message && frame.message->destination < 0 && frame.index + 1 == std::ssize(frame.message->onAir))
    {
        Simulator::Schedule(TimeStep(duration), &ClosedLoopSimulation::FinishMessage, this, frame.message);
    }
}

void ClosedLoopSimulation::NotifySignal(int receiver, uint64_t packet, double power, int64_t start, int64_t end)
{
    GossipSimulation::NotifySignal(receiver, packet, power, start, end);
    if (power >= m_network.GetBlock().threshold)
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
    busyTimes = {m_busyTimes.data(), std::ssize(m_busyTimes)};
}

} // namespace hyperprism
