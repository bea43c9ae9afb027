#include "sidelink-network.h"

#include "propagation/pair-hash.h"
#include "sidelink-phy.h"

namespace hyperprism
{
using namespace ns3;

namespace
{
/// An acknowledgement is a frame's header alone.
constexpr int64_t ACKNOWLEDGEMENT_BYTES = 12;

/// A uid that no other packet has.
uint64_t NewPacket()
{
    return Packet().GetUid();
}
} // namespace

SidelinkNetwork::SidelinkNetwork(const Block& block)
    : Technology(block),
      m_signals(std::make_unique<std::vector<Signal>>())
{
}

SidelinkNetwork::~SidelinkNetwork() = default;

void SidelinkNetwork::Configure(const SidelinkSetup& setup,
                                const BlockFormat* formats,
                                int formatCount,
                                const ErrorPoint* errors,
                                int errorCount)
{
    m_floor = setup.floor;
    m_pool = std::make_unique<ResourcePool>(setup, std::span(formats, formatCount), block.start);
    m_sensing = std::make_unique<Sensing>(*m_pool, stations.size());
    m_phy = std::make_unique<SidelinkPhy>(*this, *m_pool, *m_sensing, std::span(errors, errorCount));
    for (int station = 0; station < std::ssize(stations); ++station)
    {
        int64_t period = station < block.devices ? setup.period : setup.background_period;
        m_macs.push_back(std::make_unique<SidelinkMac>(*m_pool, *m_sensing, station, period));
    }
}

void SidelinkNetwork::TraceSelections()
{
    for (int station = 0; station < std::ssize(stations); ++station)
    {
        m_macs[station]->onSelection = [=, this](Resource first, int counter, double threshold) {
            double firstUse = clock.At(m_pool->StartOf(first.slot));
            m_selections.push_back({station, clock.Now(), firstUse, first.subchannel, counter, threshold});
            selections = m_selections;
        };
    }
}

void SidelinkNetwork::DoConnect()
{
    for (int station = block.devices; station < std::ssize(stations); ++station)
    {
        double phase = HashToUniform(MixBits(m_pool->seed) + station - block.devices);
        Simulator::Schedule(Seconds(phase * m_pool->background_interval), &SidelinkNetwork::SendBeacon, this, station);
    }
}

void SidelinkNetwork::Run()
{
    Simulator::Run();
}

// A beacon is dropped when the next one comes.
void SidelinkNetwork::SendBeacon(int station)
{
    const Tuning& tuning = TuningOf(station);
    Time interval = Seconds(m_pool->background_interval);
    int64_t last = m_pool->SlotAt((Simulator::Now() + interval).GetTimeStep());
    Enqueue(station, {NewPacket(), -1, m_pool->background_bytes, tuning.tx_power, tuning.rate, last, {}});
    Simulator::Schedule(interval, &SidelinkNetwork::SendBeacon, this, station);
}

void SidelinkNetwork::Send(int sender, int destination, Ptr<Packet> packet, const Tuning& tuning, int64_t deadline)
{
    int64_t last = m_pool->SlotAt(deadline - 1);
    Enqueue(sender, {packet->GetUid(), destination, packet->GetSize(), tuning.tx_power, tuning.rate, last, {}});
}

// The MAC has no feedback, so the receiver answers a whole message with a frame of its own.
void SidelinkNetwork::Acknowledge(int receiver, int sender, uint64_t packet, int64_t deadline)
{
    const Tuning& tuning = TuningOf(receiver);
    int64_t last = m_pool->SlotAt(deadline - 1);
    Enqueue(receiver, {NewPacket(), sender, ACKNOWLEDGEMENT_BYTES, tuning.tx_power, tuning.rate, last, packet});
}

void SidelinkNetwork::Flush(int sender)
{
    Withdraw(sender, 0, [](uint64_t) { return true; });
}

// An acknowledgement has the deadline of another station's message, and stays.
void SidelinkNetwork::Withdraw(int sender, size_t, const std::function<bool(uint64_t)>& isChosen)
{
    m_macs[sender]->Remove([&](const SidelinkFrame& frame) { return !frame.answers && isChosen(frame.packet); });
}

void SidelinkNetwork::Enqueue(int station, const SidelinkFrame& frame)
{
    int64_t before = m_macs[station]->NextSlot();
    m_macs[station]->Enqueue(frame, m_pool->SlotAt(Simulator::Now().GetTimeStep()));
    if (m_macs[station]->NextSlot() != before)
    {
        Wake(station);
    }
}

// A slot in which no station acts costs nothing.
void SidelinkNetwork::Wake(int station)
{
    int64_t slot = m_macs[station]->NextSlot();
    if (slot == SidelinkMac::NEVER)
    {
        return;
    }
    if (!m_waking.contains(slot))
    {
        Simulator::Schedule(TimeStep(m_pool->StartOf(slot)) - Simulator::Now(), &SidelinkNetwork::StartSlot, this,
                            slot);
    }
    m_waking[slot].push_back(station);
}

void SidelinkNetwork::StartSlot(int64_t slot)
{
    auto waking = m_waking.extract(slot);
    for (int station : waking.mapped())
    {
        SidelinkMac& mac = *m_macs[station];
        if (mac.NextSlot() != slot)
        {
            continue;
        }
        if (!m_phy->IsPresent(station, slot))
        {
            mac.Reset();
        }
        else if (std::optional<Signal> signal = mac.Act(slot))
        {
            m_signals->push_back(std::move(*signal));
        }
        Wake(station);
    }
    if (!m_signals->empty())
    {
        Simulator::Schedule(TimeStep(m_pool->Airtime()), &SidelinkNetwork::EndSlot, this, slot);
    }
    for (const Signal& signal : *m_signals)
    {
        if (const SidelinkFrame& frame = signal.frame; signal.sender < block.devices)
        {
            Transmission transmission{
                .packet = frame.packet,
                .bytes = signal.format->bytes,
                .duration = m_pool->Airtime(),
                .destination = frame.destination,
                .isBroadcast = frame.destination < 0,
                .isAck = frame.answers.has_value(),
                .willRepeat = signal.control.resources.size() > 1,
                .answers = frame.answers,
            };
            m_transmissions->NotifyTransmission(signal.sender, transmission);
        }
    }
}

void SidelinkNetwork::EndSlot(int64_t slot)
{
    m_phy->Receive(slot, *m_signals, *m_receptions);
    m_signals->clear();
}

} // namespace hyperprism
