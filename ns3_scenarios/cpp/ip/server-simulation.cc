#include "server-simulation.h"

#include "mobility/trajectory-mobility-model.h"

#include "ns3/inet-socket-address.h"
#include "ns3/ipv4-header.h"
#include "ns3/random-variable-stream.h"
#include "ns3/socket.h"
#include "ns3/udp-socket-factory.h"
#include "ns3/wifi-net-device.h"

#include <algorithm>
#include <deque>

namespace hyperprism
{
using namespace ns3;

namespace
{
constexpr uint16_t PORT = 4000;
constexpr int DEFAULT_TTL = 64, NO_CHUNK = -1;
constexpr char MISSING = 'e';
} // namespace

/// The server's transfer to itself stands for the broadcast.
struct ServerSimulation::Transfer
{
    Selection selection;
    int sender, receiver, bytes;
    std::string fates;
    TransferResult result{NAN, NAN, NAN, NAN, NAN, NAN, NAN, 0};
    int chunksReceived = 0, bursts = 0;
    int knownHops = 1; // from the time to live of what the sender last got from the receiver
    bool unroutable = false;
    EventId retry{}; // pending while the sender waits for an answer

    bool IsAcked() const
    {
        return !std::isnan(result.acked_at);
    }
};

struct ServerSimulation::Host
{
    Ptr<Socket> socket;
    std::deque<Datagram> chunks, questions; // chunks go first, as others may overhear them and then need none
    EventId next;
    Transfer* download = nullptr; // if the device is selected in this round
    Transfer* carrying = nullptr; // what its radio sent last, or null for routing traffic
};

ServerSimulation::ServerSimulation(WifiNetwork& wifi, IpNetwork& ip, const ServerSetup& setup)
    : m_wifi(wifi),
      m_ip(ip),
      m_setup(setup),
      m_jitter(CreateObject<UniformRandomVariable>()),
      m_hosts(wifi.block.devices),
      m_routingBytes(wifi.block.rounds * wifi.block.devices)
{
    for (int device = 0; device < wifi.block.devices; ++device)
    {
        Ptr<Socket> socket = Socket::CreateSocket(wifi.stations[device].node, UdpSocketFactory::GetTypeId());
        m_hosts[device].socket = socket;
        socket->Bind(InetSocketAddress(Ipv4Address::GetAny(), PORT));
        socket->SetAllowBroadcast(true);
        socket->SetIpRecvTtl(true);
        socket->SetRecvCallback(MakeCallback(&ServerSimulation::ReadSocket, this, device));
        if (setup.overhear)
        {
            wifi.radios[device].device->SetPromiscReceiveCallback([=, this](Ptr<NetDevice>, Ptr<const Packet> packet,
                                                                            uint16_t, const Address&, const Address&,
                                                                            NetDevice::PacketType) {
                Overhear(device, *packet);
                return true;
            });
        }
    }
}

ServerSimulation::~ServerSimulation() = default;

void ServerSimulation::Run(const Selection* selections, int count)
{
    const RunClock& clock = m_wifi.clock;
    double period = m_wifi.block.period;
    for (const Selection& selection : std::span(selections, count))
    {
        auto addTransfer = [&](int sender, int receiver, int bytes) {
            std::string fates((bytes + m_setup.chunk_bytes - 1) / m_setup.chunk_bytes, MISSING);
            m_transfers.push_back({selection, sender, receiver, bytes, fates});
        };
        addTransfer(m_setup.server, selection.device, m_setup.down_bytes);
        addTransfer(selection.device, m_setup.server, m_setup.up_bytes);
        if (selection.device == m_setup.server)
        {
            int round = selection.round;
            Simulator::Schedule(clock.ToSimulatorTime((round - 1) * period), &ServerSimulation::BeginRound, this,
                                round);
            Simulator::Schedule(clock.ToSimulatorTime(round * period), &ServerSimulation::EndRound, this);
        }
    }
    m_wifi.Connect(*this, nullptr);
    m_wifi.Run();
    for (const Transfer& transfer : m_transfers)
    {
        m_results.push_back(transfer.result);
        m_fates += transfer.fates;
    }
    results = m_results;
    fates = m_fates.c_str();
    routingBytes = m_routingBytes;
}

void ServerSimulation::BeginRound(int round)
{
    m_round = round;
    for (size_t down = 0; down < m_transfers.size(); down += 2)
    {
        if (Transfer& transfer = m_transfers[down]; transfer.selection.round == round)
        {
            m_hosts[transfer.receiver].download = &transfer;
            BeginTransfer(transfer);
        }
    }
    Transfer& broadcast = *m_hosts[m_setup.server].download;
    broadcast.result.arrived_at = broadcast.result.sent_at = (round - 1) * m_wifi.block.period;
    QueueBurst(broadcast, broadcast.fates);
    for (Host& host : m_hosts)
    {
        if (host.download && host.download != &broadcast)
        {
            AskForBitmap(host.download);
        }
    }
}

// All transfers end at the deadline. Chunks that are still missing get the likeliest reason.
void ServerSimulation::EndRound()
{
    std::vector<int> nextHops = m_ip.NextHops();
    for (int device = 0; device < m_wifi.block.devices; ++device)
    {
        Host& host = m_hosts[device];
        for (Transfer& transfer : std::span(host.download, host.download ? 2 : 0))
        {
            bool inRange = m_wifi.WeakerRxPower(m_setup.server, device) >= m_wifi.block.threshold;
            char reason = MISSING;
            if (!IsPresent(device) || !IsPresent(m_setup.server))
            {
                reason = 'o';
            }
            else if (!m_setup.routed && !inRange)
            {
                reason = 'w';
            }
            else if (m_setup.routed && (transfer.unroutable || nextHops[device] < 0))
            {
                reason = 'n';
            }
            std::ranges::replace(transfer.fates, MISSING, reason);
            transfer.retry.Cancel();
        }
        host.download = nullptr;
        host.chunks.clear();
        host.questions.clear();
        host.next.Cancel();
        m_wifi.Flush(device);
    }
    m_round = 0;
}

void ServerSimulation::BeginTransfer(Transfer& transfer)
{
    transfer.result.sent_at = Now();
    if (transfer.sender != transfer.receiver)
    {
        transfer.result.distance =
            m_wifi.stations[transfer.sender].path->DistanceTo(*m_wifi.stations[transfer.receiver].path);
        transfer.result.rx_power = m_wifi.MeanRxPower(transfer.sender, transfer.receiver);
    }
}

void ServerSimulation::AskForBitmap(Transfer* transfer)
{
    Queue({transfer, NO_CHUNK, true, transfer->bursts, ""});
}

void ServerSimulation::QueueBurst(Transfer& transfer, const std::string& bitmap)
{
    size_t last = bitmap.rfind(MISSING);
    ++transfer.bursts;
    for (size_t chunk = 0; chunk <= last; ++chunk)
    {
        if (bitmap[chunk] == MISSING)
        {
            Queue({&transfer, int(chunk), chunk == last && transfer.sender != transfer.receiver, transfer.bursts, ""});
        }
    }
}

void ServerSimulation::Queue(const Datagram& datagram)
{
    Host& host = m_hosts[datagram.transfer->sender];
    (datagram.chunk == NO_CHUNK ? host.questions : host.chunks).push_back(datagram);
    if (!host.next.IsPending())
    {
        host.next = Simulator::ScheduleNow(&ServerSimulation::SendNext, this, datagram.transfer->sender);
    }
}

void ServerSimulation::SendNext(int device)
{
    Host& host = m_hosts[device];
    std::deque<Datagram>& waiting = host.chunks.empty() ? host.questions : host.chunks;
    if (waiting.empty())
    {
        return;
    }
    Datagram datagram = waiting.front();
    waiting.pop_front();
    Transfer& transfer = *datagram.transfer;
    if (datagram.burst != transfer.bursts || transfer.IsAcked())
    {
        // The answer came while this waited.
        host.next = Simulator::ScheduleNow(&ServerSimulation::SendNext, this, device);
        return;
    }
    int rest = transfer.bytes - datagram.chunk * m_setup.chunk_bytes;
    int bytes = datagram.chunk == NO_CHUNK ? 0 : std::min<int>(m_setup.chunk_bytes, rest);
    transfer.unroutable = !Send(device, transfer.receiver, datagram, bytes);
    if (datagram.asks)
    {
        Time timeout = Seconds(m_jitter->GetValue(m_setup.timeout, 2 * m_setup.timeout));
        transfer.retry = Simulator::Schedule(timeout, &ServerSimulation::AskForBitmap, this, &transfer);
    }
    host.next =
        Simulator::Schedule(Seconds(m_setup.gap * transfer.knownHops), &ServerSimulation::SendNext, this, device);
}

bool ServerSimulation::Send(int from, int to, const Datagram& datagram, int bytes)
{
    auto packet = Create<Packet>(m_setup.header_bytes + bytes);
    m_packets[packet->GetUid()] = datagram;
    InetSocketAddress address(from == to ? Ipv4Address::GetBroadcast() : IpNetwork::AddressOf(to), PORT);
    return m_hosts[from].socket->SendTo(packet, 0, address) >= 0;
}

void ServerSimulation::ReadSocket(int device, Ptr<Socket> socket)
{
    while (Ptr<Packet> packet = socket->Recv())
    {
        SocketIpTtlTag ttl;
        auto found = m_packets.find(packet->GetUid());
        if (found != m_packets.end() && packet->PeekPacketTag(ttl))
        {
            Receive(device, found->second, DEFAULT_TTL + 1 - ttl.GetTtl());
        }
    }
}

// Every download is the same model, so a device can use the chunks that are meant for others.
void ServerSimulation::Overhear(int device, const Packet& packet)
{
    Transfer* own = device == m_setup.server ? nullptr : m_hosts[device].download;
    auto found = own ? m_packets.find(packet.GetUid()) : m_packets.end();
    if (found == m_packets.end())
    {
        return;
    }
    const Transfer& theirs = *found->second.transfer;
    if (theirs.sender == m_setup.server && theirs.receiver != m_setup.server && theirs.selection.round == m_round)
    {
        Ipv4Header header;
        packet.PeekHeader(header);
        ReceiveChunk(*own, found->second.chunk, DEFAULT_TTL + 1 - header.GetTtl());
    }
}

void ServerSimulation::Receive(int device, const Datagram& datagram, int hops)
{
    Transfer* transfer = datagram.transfer;
    if (transfer->selection.round != m_round)
    {
        return;
    }
    if (!datagram.bitmap.empty())
    {
        transfer->knownHops = hops;
        ReceiveBitmap(*transfer, datagram);
        return;
    }
    if (transfer->sender == transfer->receiver)
    {
        transfer = device == m_setup.server ? nullptr : m_hosts[device].download;
        hops = 1;
    }
    if (!transfer)
    {
        return;
    }
    ReceiveChunk(*transfer, datagram.chunk, hops);
    if (datagram.asks)
    {
        // A bitmap that would not fit in a chunk is cut short, and the chunks after it wait for the next answer.
        std::string bitmap = transfer->fates;
        size_t first = bitmap.find(MISSING), room = 8 * m_setup.chunk_bytes;
        if (first != std::string::npos && first + room < bitmap.size())
        {
            bitmap.resize(first + room);
        }
        int bytes = (std::min(room, bitmap.size()) + 7) / 8;
        Send(device, transfer->sender, {transfer, NO_CHUNK, false, datagram.burst, bitmap}, bytes);
    }
}

void ServerSimulation::ReceiveChunk(Transfer& transfer, int chunk, int hops)
{
    if (chunk == NO_CHUNK || transfer.fates[chunk] != MISSING)
    {
        return;
    }
    transfer.fates[chunk] = '+';
    transfer.result.heard_at = Now();
    if (++transfer.chunksReceived == std::ssize(transfer.fates))
    {
        transfer.result.arrived_at = Now();
        transfer.result.hops = hops;
        if (transfer.sender == m_setup.server)
        {
            Train(transfer);
        }
    }
}

void ServerSimulation::ReceiveBitmap(Transfer& transfer, const Datagram& answer)
{
    // An answer to a question from before the last burst would have that burst sent twice.
    if (answer.burst != transfer.bursts || transfer.IsAcked())
    {
        return;
    }
    transfer.retry.Cancel();
    if (answer.bitmap.find(MISSING) == std::string::npos)
    {
        transfer.result.acked_at = Now();
    }
    else
    {
        QueueBurst(transfer, answer.bitmap);
    }
}

// The times are those that Selections.upload_time gives on ideal links.
void ServerSimulation::Train(Transfer& download)
{
    const Selection& selection = download.selection;
    double arrived = download.result.arrived_at;
    double ready = arrived + selection.training, deadline = selection.round * m_wifi.block.period;
    double sent = ready + selection.draw * std::clamp(deadline - m_setup.lifetime - ready, 0.0, m_setup.longest_delay);
    if (ready < deadline && m_wifi.stations[download.receiver].path->IsPresent(arrived, sent))
    {
        Simulator::Schedule(Seconds(sent - arrived), &ServerSimulation::Upload, this, &download + 1, ready);
    }
}

void ServerSimulation::Upload(Transfer* upload, double ready)
{
    if (upload->selection.round == m_round)
    {
        BeginTransfer(*upload);
        upload->knownHops = upload[-1].result.hops;
        // ns-3's clock rounds to nanoseconds.
        upload->result.sent_at = std::max(upload->result.sent_at, ready);
        QueueBurst(*upload, upload->fates);
    }
}

// A frame counts for the transfer that it serves, on whichever hop. All others count as routing traffic.
void ServerSimulation::NotifyTransmission(int sender, const Transmission& transmission)
{
    Transfer* transfer = nullptr;
    if (transmission.isAck)
    {
        transfer = m_hosts[transmission.destination].carrying;
    }
    else
    {
        auto found = m_packets.find(transmission.packet);
        transfer = m_hosts[sender].carrying = found == m_packets.end() ? nullptr : found->second.transfer;
    }
    if (!IsPresent(sender))
    {
        return;
    }
    const Block& block = m_wifi.block;
    if (transfer)
    {
        transfer->result.bytes_on_air += transmission.bytes;
    }
    else if (int round = std::floor(Now() / block.period) + 1 - block.first_round; round >= 0 && round < block.rounds)
    {
        m_routingBytes[round * block.devices + sender].routing_bytes += transmission.bytes;
    }
}

bool ServerSimulation::IsPresent(int device) const
{
    return m_wifi.stations[device].path->IsPresentNow();
}

double ServerSimulation::Now() const
{
    return m_wifi.clock.Now();
}

} // namespace hyperprism
