#include "gossip-simulation.h"

#include "trajectory-mobility-model.h"

#include "ns3/wifi-mac-queue.h"
#include "ns3/wifi-mac.h"
#include "ns3/wifi-net-device.h"
#include "ns3/wifi-psdu.h"

#include <set>

namespace hyperprism
{
using namespace ns3;

/// A message at one receiver. Times are ns-3's, and -1 stands for never.
struct GossipSimulation::Reception
{
    std::string fates;
    bool addressed = false;
    int distinctFrames = 0;
    double distance = NAN, meanPower = NAN;
    int64_t arrived = -1, heard = -1;
};

struct GossipSimulation::MessageState : Message
{
    std::vector<std::pair<double, double>> onAir; // the start and end of each frame's latest attempt, or NaN
    std::set<int> acked;
    std::map<int, Reception> receptions;
};

struct GossipSimulation::DeviceState
{
    struct Signal
    {
        int64_t end;
        char* fate; // null if the signal only interferes here
    };

    int sending = -1; // the message that it is sending, or sent last
    int64_t txEnd = 0;
    std::vector<int> listeners;
    bool silenced = false;
    std::vector<Signal> signals;
    // The frames of a message come in a row, so its reception is kept at hand.
    int lastMessage = -1;
    Reception* lastReception = nullptr;
};

GossipSimulation::GossipSimulation(WifiNetwork& network, const Framing& framing, const int64_t* frameBytes, int frames)
    : m_network(network),
      m_framing(framing),
      m_frameBytes(frameBytes, frameBytes + frames),
      m_devices(network.GetNDevices()),
      m_firstPacket(Packet().GetUid())
{
    for (int device = 0; device < network.GetNDevices(); ++device)
    {
        network.GetStation(device).device->GetMac()->TraceConnectWithoutContext(
            "AckedMpdu", MakeCallback(&GossipSimulation::NotifyAcked, this));
    }
}

GossipSimulation::~GossipSimulation() = default;

void GossipSimulation::Run(const Message* messages, int count)
{
    for (int index = 0; index < count; ++index)
    {
        m_messages.push_back({messages[index], {m_frameBytes.size(), {NAN, NAN}}, {}, {}});
        Simulator::Schedule(m_network.GetClock().ToSimulatorTime(messages[index].sent_at), &GossipSimulation::Send,
                            this, index);
    }
    m_results.assign(count, {0, NAN});
    m_network.Run(*this, this);
    for (int index = 0; index < count; ++index)
    {
        CollectDeliveries(index);
    }
    results = {m_results.data(), count};
    deliveries = {m_deliveries.data(), std::ssize(m_deliveries)};
    fates = m_fates.c_str();
}

void GossipSimulation::Send(int index)
{
    const Message& message = m_messages[index];
    const Station& sender = m_network.GetStation(message.sender);
    SelectListeners(message.sender, message);
    m_devices[message.sender].sending = index;
    Address address = sender.device->GetBroadcast();
    if (message.destination >= 0)
    {
        // The destination will send acknowledgements.
        SelectListeners(message.destination, message);
        address = m_network.GetStation(message.destination).device->GetAddress();
        if (message.reported)
        {
            ReceptionOf(index, message.destination).addressed = true;
        }
    }
    else if (message.reported)
    {
        for (int other : m_network.Near(message.sender, message.expires_at))
        {
            if (other < m_network.GetNDevices() && other != message.sender &&
                m_network.GetStation(other).path->IsPresent(message.sent_at, message.sent_at) &&
                m_network.MeanRxPower(message.sender, other) >= m_network.GetBlock().threshold)
            {
                ReceptionOf(index, other).addressed = true;
            }
        }
    }

    // The last frame must end, not start, before the message expires or its sender leaves.
    double left = Deadline(message) - m_framing.longest_frame - message.sent_at;
    for (int frame = 0; left > 0 && frame < std::ssize(m_frameBytes); ++frame)
    {
        Ptr<Packet> packet;
        if (m_framing.captured)
        {
            std::vector<uint8_t> bytes(m_frameBytes[frame]);
            for (int i = 0; i < 8; ++i)
            {
                bytes[i] = (uint64_t(message.message) << 16 | frame) >> (56 - 8 * i);
            }
            packet = Create<Packet>(bytes.data(), bytes.size());
        }
        else
        {
            packet = Create<Packet>(m_frameBytes[frame]);
        }
        m_frames.resize(uint32_t(packet->GetUid() - m_firstPacket));
        m_frames.push_back({index, frame});
        sender.device->Send(packet, address, EXPERIMENTAL_ETHERTYPE);
    }
    // The queue's own MaxDelay does not remove frames at a deadline.
    Simulator::Schedule(Seconds(std::max(left, 0.0)), &WifiMacQueue::Flush, sender.queue);
}

// A frame costs time at every radio that it is brought to, so it goes only to those that the message can affect.
void GossipSimulation::SelectListeners(int device, const Message& message)
{
    DeviceState& state = m_devices[device];
    const TrajectoryMobilityModel& own = *m_network.GetStation(device).path;
    double reach = m_network.GetBlock().reach + own.MaxDisplacement(message.expires_at);
    state.listeners.clear();
    for (int other : m_network.Near(device, message.expires_at))
    {
        const TrajectoryMobilityModel& theirs = *m_network.GetStation(other).path;
        if (other != device && theirs.TimePresent(message.sent_at, message.expires_at) > 0)
        {
            double distance = own.DistanceTo(theirs);
            if (distance <= reach || distance <= reach + theirs.MaxDisplacement(message.expires_at))
            {
                state.listeners.push_back(other);
            }
        }
    }
    state.silenced = false;
    m_network.GetEngine().SetListeners(device, state.listeners);
}

void GossipSimulation::NotifyTransmission(int sender, const WifiPsdu& psdu, int64_t duration)
{
    DeviceState& state = m_devices[sender];
    int64_t start = Simulator::Now().GetTimeStep();
    state.txEnd = start + duration;
    for (const DeviceState::Signal& signal : state.signals)
    {
        if (signal.fate && signal.end > start)
        {
            *signal.fate = 'h';
        }
    }
    double now = m_network.GetClock().Now();
    if (!psdu.GetAddr1().IsGroup())
    {
        // ns-3 knows nothing of absence, and would let a device that has left go on answering.
        bool absent = !m_network.GetStation(sender).path->IsPresent(now, now);
        if (absent != state.silenced)
        {
            state.silenced = absent;
            m_network.GetEngine().SetListeners(sender, absent ? std::vector<int>() : state.listeners);
        }
        if (absent)
        {
            return;
        }
    }
    if (FrameId frame = FindFrame(psdu.GetPayload(0)->GetUid()); frame.message >= 0)
    {
        MessageState& message = m_messages[frame.message];
        state.sending = frame.message;
        message.onAir[frame.index] = {now, now + TimeStep(duration).GetSeconds()};
        m_results[frame.message].bytes_on_air += psdu.GetSize();
        // A frame's fate is that of its last attempt.
        auto reception = message.receptions.find(message.destination);
        if (reception != message.receptions.end() && reception->second.fates[frame.index] != '+')
        {
            reception->second.fates[frame.index] = 'w';
        }
    }
    else if (int peer = m_network.FindDevice(psdu.GetAddr1()); peer >= 0)
    {
        // An acknowledgement counts for the message that it serves.
        int theirs = m_devices[peer].sending;
        int served = theirs >= 0 && m_messages[theirs].destination == sender ? theirs : state.sending;
        if (served >= 0)
        {
            m_results[served].bytes_on_air += psdu.GetSize();
        }
    }
}

// ns-3 does not tell a collision from a channel error, so overlaps are noted here. NotifyFrame overrules the letter.
void GossipSimulation::NotifySignal(int receiver, uint64_t packet, double power, int64_t start, int64_t end)
{
    DeviceState& state = m_devices[receiver];
    std::erase_if(state.signals, [=](const DeviceState::Signal& signal) { return signal.end <= start; });
    for (const DeviceState::Signal& signal : state.signals)
    {
        if (signal.fate && *signal.fate == 'w')
        {
            *signal.fate = 'c';
        }
    }
    char* fate = nullptr;
    FrameId frame = power < m_network.GetBlock().threshold ? FrameId() : FindFrame(packet);
    const Message* message = frame.message < 0 ? nullptr : &m_messages[frame.message];
    if (message && message->reported && (message->destination < 0 || message->destination == receiver))
    {
        // A frame that got through is sent again if its acknowledgement was lost.
        if (char& letter = ReceptionOf(frame.message, receiver).fates[frame.index]; letter != '+')
        {
            letter = start < state.txEnd ? 'h' : state.signals.empty() ? 'w' : 'c';
            fate = &letter;
        }
    }
    state.signals.push_back({end, fate});
}

void GossipSimulation::NotifyFrame(int receiver, uint64_t packet, int64_t now)
{
    FrameId frame = FindFrame(packet);
    if (frame.message < 0 || !m_messages[frame.message].reported)
    {
        return;
    }
    auto [start, end] = m_messages[frame.message].onAir[frame.index];
    if (!m_network.GetStation(receiver).path->IsPresent(start, end))
    {
        return;
    }
    Reception& reception = ReceptionOf(frame.message, receiver);
    bool known = false;
    for (int copy = frame.index - m_framing.distinct; copy >= 0; copy -= m_framing.distinct)
    {
        known |= reception.fates[copy] == '+';
    }
    reception.fates[frame.index] = '+';
    if (!known)
    {
        reception.heard = now;
        if (++reception.distinctFrames == m_framing.needed)
        {
            reception.arrived = now;
        }
    }
}

void GossipSimulation::NotifyAcked(Ptr<const WifiMpdu> mpdu)
{
    if (FrameId frame = FindFrame(mpdu->GetPacket()->GetUid()); frame.message >= 0)
    {
        std::set<int>& acked = m_messages[frame.message].acked;
        if (acked.insert(frame.index % m_framing.distinct).second && std::ssize(acked) == m_framing.needed)
        {
            m_results[frame.message].acked_at = m_network.GetClock().Now();
        }
    }
}

void GossipSimulation::CollectDeliveries(int index)
{
    MessageState& message = m_messages[index];
    char unsent = Deadline(message) < message.expires_at ? 'o' : 'e';
    auto inSeconds = [&](int64_t time) { return time < 0 ? NAN : m_network.GetClock().At(time); };
    for (auto& [receiver, reception] : message.receptions)
    {
        if (!reception.addressed && reception.distinctFrames == 0)
        {
            continue;
        }
        for (size_t frame = 0; frame < m_frameBytes.size(); ++frame)
        {
            auto [start, end] = message.onAir[frame];
            if (std::isnan(start))
            {
                reception.fates[frame] = unsent;
            }
            else if (reception.fates[frame] != '+' && !m_network.GetStation(receiver).path->IsPresent(start, end))
            {
                reception.fates[frame] = 'o';
            }
        }
        m_fates += reception.fates;
        m_deliveries.push_back({index, receiver, reception.addressed, reception.distance, reception.meanPower,
                                inSeconds(reception.arrived), inSeconds(reception.heard)});
    }
}

GossipSimulation::FrameId GossipSimulation::FindFrame(uint64_t packet) const
{
    uint32_t place = packet - m_firstPacket;
    return place < m_frames.size() ? m_frames[place] : FrameId();
}

GossipSimulation::Reception& GossipSimulation::ReceptionOf(int message, int receiver)
{
    DeviceState& state = m_devices[receiver];
    if (state.lastMessage != message)
    {
        auto [place, isNew] = m_messages[message].receptions.try_emplace(receiver);
        Reception& reception = place->second;
        if (isNew)
        {
            int sender = m_messages[message].sender;
            reception.fates.assign(m_frameBytes.size(), 'w');
            reception.distance = m_network.GetStation(sender).path->DistanceTo(*m_network.GetStation(receiver).path);
            reception.meanPower = m_network.MeanRxPower(sender, receiver);
        }
        state.lastMessage = message;
        state.lastReception = &reception;
    }
    return *state.lastReception;
}

double GossipSimulation::Deadline(const Message& message) const
{
    return std::min(m_network.GetStation(message.sender).path->NextExit(message.sent_at), message.expires_at);
}

} // namespace hyperprism
