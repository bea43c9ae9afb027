#include "gossip-simulation.h"

#include "mobility/trajectory-mobility-model.h"

#include <algorithm>

namespace hyperprism
{
using namespace ns3;

struct GossipSimulation::DeviceState
{
    struct Signal
    {
        int64_t end;
        char* fate; // null if the signal only interferes here
    };

    MessageState* sending = nullptr; // the message that it is sending, or sent last
    int64_t txEnd = 0;
    std::vector<int> listeners;
    Span listenersFor{-INFINITY, -INFINITY};
    bool silenced = false;
    std::vector<Signal> signals;
    // The frames of a message come in a row, so its reception is kept at hand.
    const MessageState* lastMessage = nullptr;
    Reception* lastReception = nullptr;
};

GossipSimulation::GossipSimulation(Technology& network)
    : m_network(network),
      m_devices(network.block.devices),
      m_firstPacket(Packet().GetUid())
{
}

GossipSimulation::~GossipSimulation() = default;

int GossipSimulation::AddFraming(const Framing& framing, const int64_t* frameBytes, int frames)
{
    m_framings.push_back({framing, {frameBytes, frameBytes + frames}});
    return m_framings.size() - 1;
}

int GossipSimulation::AddTuning(int station, Tuning tuning)
{
    if (std::isnan(tuning.tx_power))
    {
        tuning.tx_power = m_network.stations[station].tuning.tx_power;
    }
    m_tunings.push_back(tuning);
    return m_tunings.size() - 1;
}

const Tuning& GossipSimulation::FindTuning(int station, int64_t number) const
{
    return number < 0 ? m_network.stations[station].tuning : m_tunings[number];
}

void GossipSimulation::Cover(const Tuning& tuning)
{
    m_network.EnableTuning();
    if (m_network.ExtendReach(tuning))
    {
        ReselectListeners();
    }
}

void GossipSimulation::Run(const Message* messages, int count)
{
    for (const Message& message : std::span(messages, count))
    {
        Simulator::Schedule(m_network.clock.ToSimulatorTime(message.sent_at), &GossipSimulation::Send, this,
                            &AddMessage(message));
    }
    m_network.Connect(*this, this);
    m_network.Run();
}

GossipSimulation::MessageState& GossipSimulation::AddMessage(const Message& message)
{
    const FrameSizes& frames = m_framings[message.framing];
    const Tuning& tuning = FindTuning(message.sender, message.tuning);
    m_messages.push_back(
        {message, &frames, &tuning, {message.message, 0, NAN}, {frames.bytes.size(), {NAN, NAN}}, {}, {}});
    return m_messages.back();
}

void GossipSimulation::Send(MessageState* state)
{
    MessageState& message = *state;
    const FrameSizes& frames = *message.frames;
    if (message.tuning >= 0)
    {
        Cover(*message.sentWith);
    }
    SelectListeners(message.sender, {message.sent_at, message.expires_at});
    m_devices[message.sender].sending = &message;
    if (message.destination >= 0)
    {
        // The destination will send acknowledgements.
        SelectListeners(message.destination, {message.sent_at, message.expires_at});
        if (message.reported)
        {
            ReceptionOf(message, message.destination).addressed = true;
        }
    }
    else if (message.reported)
    {
        for (int other : m_network.Near(message.sender, message.expires_at))
        {
            if (other < m_network.block.devices && other != message.sender &&
                m_network.stations[other].path->IsPresent(message.sent_at, message.sent_at) &&
                m_network.IsInRange(message.sender, other, *message.sentWith))
            {
                ReceptionOf(message, other).addressed = true;
            }
        }
    }

    // The last frame must end, not start, before the message expires or its sender leaves.
    double left = Deadline(message) - frames.longest_frame - message.sent_at;
    Time wait = Seconds(std::max(left, 0.0));
    message.withdrawal = (Simulator::Now() + wait).GetTimeStep();
    for (int frame = 0; left > 0 && frame < std::ssize(frames.bytes); ++frame)
    {
        Ptr<Packet> packet;
        if (frames.captured)
        {
            std::vector<uint8_t> bytes(frames.bytes[frame]);
            for (int i = 0; i < 8; ++i)
            {
                bytes[i] = (uint64_t(message.message) << 16 | frame) >> (56 - 8 * i);
            }
            packet = Create<Packet>(bytes.data(), bytes.size());
        }
        else
        {
            packet = Create<Packet>(frames.bytes[frame]);
        }
        m_frames.resize(uint32_t(packet->GetUid() - m_firstPacket));
        m_frames.push_back({&message, frame});
        m_network.Send(message.sender, message.destination, packet, *message.sentWith, message.withdrawal);
    }
    Simulator::Schedule(wait, &GossipSimulation::Withdraw, this, &message);
}

void GossipSimulation::Withdraw(const MessageState* message)
{
    // By the timetable, whatever else is in the queue has the same deadline.
    m_network.Flush(message->sender);
}

// A frame costs time at every radio that it is brought to, so it goes only to those that the message can affect.
void GossipSimulation::SelectListeners(int device, Span during)
{
    if (!m_network.NeedsListeners())
    {
        return;
    }
    DeviceState& state = m_devices[device];
    const TrajectoryMobilityModel& own = *m_network.stations[device].path;
    double reach = m_network.Reach() + own.MaxDisplacement(during.exit);
    state.listenersFor = during;
    std::vector<int> listeners;
    for (int other : m_network.Near(device, during.exit))
    {
        const TrajectoryMobilityModel& theirs = *m_network.stations[other].path;
        if (other != device && theirs.TimePresent(during.entry, during.exit) > 0)
        {
            double distance = own.DistanceTo(theirs);
            if (distance <= reach || distance <= reach + theirs.MaxDisplacement(during.exit))
            {
                listeners.push_back(other);
            }
        }
    }
    if (state.silenced || listeners.empty() || listeners != state.listeners)
    {
        state.silenced = false;
        state.listeners = std::move(listeners);
        m_network.SetListeners(device, state.listeners);
    }
}

void GossipSimulation::ReselectListeners()
{
    for (int device = 0; device < std::ssize(m_devices); ++device)
    {
        if (Span during = m_devices[device].listenersFor; during.exit > m_network.clock.Now())
        {
            SelectListeners(device, during);
        }
    }
}

void GossipSimulation::NotifyTransmission(int sender, const Transmission& transmission)
{
    DeviceState& state = m_devices[sender];
    int64_t start = Simulator::Now().GetTimeStep();
    state.txEnd = start + transmission.duration;
    for (const DeviceState::Signal& signal : state.signals)
    {
        if (signal.fate && signal.end > start)
        {
            *signal.fate = 'h';
        }
    }
    double now = m_network.clock.Now();
    if (!transmission.isBroadcast)
    {
        // ns-3 knows nothing of absence, and would let a device that has left go on answering.
        bool absent = !m_network.stations[sender].path->IsPresent(now, now);
        if (absent != state.silenced)
        {
            state.silenced = absent;
            m_network.SetListeners(sender, absent ? std::vector<int>() : state.listeners);
        }
        if (absent)
        {
            return;
        }
    }
    if (FrameId frame = FindFrame(transmission.packet); frame.message)
    {
        MessageState& message = *frame.message;
        state.sending = frame.message;
        message.onAir[frame.index] = {now, now + TimeStep(transmission.duration).GetSeconds()};
        message.result.bytes_on_air += transmission.bytes;
        // A frame's fate is that of its last attempt.
        auto reception = message.receptions.find(message.destination);
        if (reception != message.receptions.end() && reception->second.fates[frame.index] != '+')
        {
            reception->second.fates[frame.index] = 'w';
        }
    }
    else if (transmission.answers)
    {
        if (MessageState* answered = FindFrame(*transmission.answers).message)
        {
            answered->result.bytes_on_air += transmission.bytes;
        }
    }
    else if (transmission.destination >= 0)
    {
        // An acknowledgement counts for the message that it serves.
        MessageState* theirs = m_devices[transmission.destination].sending;
        if (MessageState* served = theirs && theirs->destination == sender ? theirs : state.sending)
        {
            served->result.bytes_on_air += transmission.bytes;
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
    FrameId frame = FindFrame(packet);
    MessageState* message = frame.message;
    if (message && message->reported && power >= message->sentWith->threshold &&
        (message->destination < 0 || message->destination == receiver))
    {
        // A frame that got through is sent again if its acknowledgement was lost.
        if (char& letter = ReceptionOf(*message, receiver).fates[frame.index]; letter != '+')
        {
            letter = start < state.txEnd ? 'h' : state.signals.empty() ? 'w' : 'c';
            fate = &letter;
        }
    }
    state.signals.push_back({end, fate});
}

void GossipSimulation::NotifyFate(int receiver, uint64_t packet, double power, int64_t, int64_t, char fate)
{
    FrameId frame = FindFrame(packet);
    MessageState* message = frame.message;
    if (message && message->reported && fate != '+' && (message->destination < 0 || message->destination == receiver) &&
        (power >= message->sentWith->threshold || message->receptions.contains(receiver)))
    {
        if (char& letter = ReceptionOf(*message, receiver).fates[frame.index]; letter != '+')
        {
            letter = fate;
        }
    }
}

void GossipSimulation::NotifyFrame(int receiver, uint64_t packet, int64_t now)
{
    FrameId frame = FindFrame(packet);
    if (!frame.message || !frame.message->reported)
    {
        return;
    }
    MessageState& message = *frame.message;
    auto [start, end] = message.onAir[frame.index];
    if (!m_network.stations[receiver].path->IsPresent(start, end))
    {
        return;
    }
    Reception& reception = ReceptionOf(message, receiver);
    bool known = false;
    for (int copy = frame.index - message.frames->distinct; copy >= 0; copy -= message.frames->distinct)
    {
        known |= reception.fates[copy] == '+';
    }
    reception.fates[frame.index] = '+';
    if (!known)
    {
        reception.heard = now;
        if (++reception.distinctFrames == message.frames->needed)
        {
            reception.arrived = now;
            NotifyDelivery(message, receiver, reception);
            if (message.destination >= 0)
            {
                m_network.Acknowledge(receiver, message.sender, packet, message.withdrawal);
            }
        }
    }
}

void GossipSimulation::NotifyOutcome(uint64_t packet, bool acked)
{
    if (FrameId frame = FindFrame(packet); frame.message && acked)
    {
        MessageState& message = *frame.message;
        if (message.acked.insert(frame.index % message.frames->distinct).second &&
            std::ssize(message.acked) == message.frames->needed)
        {
            message.result.acked_at = m_network.clock.Now();
        }
    }
}

void GossipSimulation::NotifyAcknowledgement(uint64_t packet)
{
    if (MessageState* message = FindFrame(packet).message)
    {
        message->result.acked_at = m_network.clock.Now();
        m_network.Withdraw(message->sender, message->onAir.size(),
                           [&](uint64_t spare) { return FindFrame(spare).message == message; });
    }
}

void GossipSimulation::CollectMessages(int count)
{
    ForgetCollected();
    for (int index = 0; index < count; ++index)
    {
        m_results.push_back(m_messages[index].result);
        CollectDeliveries(m_messages[index], index);
    }
    results = m_results;
    deliveries = m_deliveries;
    fates = m_fates.c_str();
}

// The messages of the last call are kept until the next, by when nothing of them is on the air.
void GossipSimulation::ForgetCollected()
{
    std::set<const MessageState*> forgotten;
    for (size_t index = 0; index < m_results.size(); ++index)
    {
        forgotten.insert(&m_messages[index]);
    }
    for (DeviceState& device : m_devices)
    {
        device.lastMessage = nullptr;
        device.sending = forgotten.contains(device.sending) ? nullptr : device.sending;
    }
    auto kept = std::ranges::find_if(
        m_frames, [&](FrameId frame) { return frame.message && !forgotten.contains(frame.message); });
    m_firstPacket += kept - m_frames.begin();
    m_frames.erase(m_frames.begin(), kept);
    m_messages.erase(m_messages.begin(), m_messages.begin() + m_results.size());
    m_results.clear();
    m_deliveries.clear();
    m_fates.clear();
}

void GossipSimulation::CollectDeliveries(MessageState& message, int index)
{
    char unsent = Deadline(message) < message.expires_at ? 'o' : 'e';
    auto inSeconds = [&](int64_t time) { return time < 0 ? NAN : m_network.clock.At(time); };
    for (auto& [receiver, reception] : message.receptions)
    {
        if (!reception.addressed && reception.distinctFrames == 0)
        {
            continue;
        }
        for (size_t frame = 0; frame < message.onAir.size(); ++frame)
        {
            auto [start, end] = message.onAir[frame];
            if (std::isnan(start))
            {
                reception.fates[frame] = unsent;
            }
            else if (reception.fates[frame] != '+' && !m_network.stations[receiver].path->IsPresent(start, end))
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

GossipSimulation::Reception& GossipSimulation::ReceptionOf(MessageState& message, int receiver)
{
    DeviceState& state = m_devices[receiver];
    if (state.lastMessage != &message)
    {
        auto [place, isNew] = message.receptions.try_emplace(receiver);
        Reception& reception = place->second;
        if (isNew)
        {
            int sender = message.sender;
            reception.fates.assign(message.onAir.size(), 'w');
            reception.distance = m_network.stations[sender].path->DistanceTo(*m_network.stations[receiver].path);
            reception.meanPower = m_network.MeanRxPower(sender, receiver, *message.sentWith);
        }
        state.lastMessage = &message;
        state.lastReception = &reception;
    }
    return *state.lastReception;
}

double GossipSimulation::Deadline(const Message& message) const
{
    return std::min(m_network.stations[message.sender].path->NextExit(message.sent_at), message.expires_at);
}

} // namespace hyperprism
