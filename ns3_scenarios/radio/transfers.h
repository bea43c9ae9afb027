// The per-frame path with a server: one broadcast down, then repairs and uploads by UDP with retry.
//
// A sender paces its chunks. The last of a burst asks for a bitmap of what is missing, and those chunks are the next
// burst. A sender that gets no answer asks again with an empty chunk, which is also how a repair begins.
#pragma once
#pragma clang fp contract(off) // as in legs.h

#include "internet.h"

#include "ns3/inet-socket-address.h"
#include "ns3/socket.h"
#include "ns3/udp-socket-factory.h"

#include <deque>
#include <unordered_map>

namespace hyperprism
{
using namespace ns3;

class Transfers : public Internet
{
  public:
    // Set before Run.
    int chunkBytes = 0, headerBytes = 0, downBytes = 0, upBytes = 0;
    int routed = 1, overhear = 1;
    double gap = 0; // seconds from a chunk to the next, for each hop that it has to go
    double timeout = 0, longestDelay = 0, lifetime = 0;

    // Filled by Run. For each call, its download and then its upload:
    std::vector<double> results; // sent, arrived, heard, acknowledged, hops, distance, power, bytes on air
    std::string fates;           // a letter for each chunk
    std::vector<double> routingBytes; // for each round and device

    Transfers(double origin, double period, int firstRound, int rounds)
        : Internet(origin, period, firstRound, rounds)
    {
    }

    // Rows of: round, device, seconds of training, and the draw for its delay. The server has a row in each round.
    void Run(const double* calls, int count, double end)
    {
        m_jitter = CreateObject<UniformRandomVariable>();
        m_hosts.resize(m_devices);
        for (int device = 0; device < m_devices; ++device)
        {
            auto socket = m_hosts[device].socket = Socket::CreateSocket(m_stations[device].node, UdpSocketFactory::GetTypeId());
            socket->Bind(InetSocketAddress(Ipv4Address::GetAny(), PORT));
            socket->SetAllowBroadcast(true);
            socket->SetIpRecvTtl(true);
            socket->SetRecvCallback(MakeBoundCallback(&Readable, this, device));
            if (overhear)
            {
                m_stations[device].device->SetPromiscReceiveCallback(MakeBoundCallback(&Overheard, this, device));
            }
        }
        for (int call = 0; call < count; ++call)
        {
            const double* row = calls + 4 * call;
            int round = row[0], device = row[1];
            m_transfers.push_back({round, server, device, downBytes, row[2], row[3]});
            m_transfers.push_back({round, device, server, upBytes});
            if (device == server)
            {
                Simulator::Schedule(Seconds((round - 1) * m_period - m_origin), &Transfers::Begin, this, round);
                Simulator::Schedule(Seconds(round * m_period - m_origin), &Transfers::End, this);
            }
        }
        for (Transfer& transfer : m_transfers)
        {
            transfer.fates.assign((transfer.bytes + chunkBytes - 1) / chunkBytes, MISSING);
        }
        routingBytes.assign(m_rounds * m_devices, 0);
        Play(end);
        for (const Transfer& t : m_transfers)
        {
            results.insert(results.end(), {t.sent, t.arrived, t.heard, t.acked, t.hops, t.distance, t.power, t.onAir});
            fates += t.fates;
        }
    }

  private:
    static constexpr uint16_t PORT = 4000;
    static constexpr int DEFAULT_TTL = 64, NO_CHUNK = -1;
    static constexpr char MISSING = 'e';

    // The server's transfer to itself stands for the broadcast.
    struct Transfer
    {
        int round, sender, receiver, bytes;
        double training = NAN, draw = NAN; // of the upload that follows a download
        double sent = NAN, arrived = NAN, heard = NAN, acked = NAN, hops = NAN, distance = NAN, power = NAN, onAir = 0;
        std::string fates;
        int got = 0, bursts = 0;
        int knownHops = 1; // from the time to live of what the sender last got from the receiver
        bool unroutable = false;
        EventId retry; // pending while the sender waits for an answer
    };

    // What a packet's header says. Its bytes are on the air, but are read from here.
    struct Datagram
    {
        Transfer* transfer;
        int chunk;
        bool asks;
        int burst;          // of a question, and of its answer
        std::string bitmap; // only in an answer
    };

    struct Host
    {
        Ptr<Socket> socket;
        std::deque<Datagram> chunks, questions; // chunks go first, as others may overhear them and then need none
        EventId next;
        Transfer* download = nullptr; // if the device is selected in this round
        Transfer* carrying = nullptr; // what its radio sent last, or null for routing traffic
    };

    void Listen(int index) override
    {
        m_stations[index].phy->TraceConnectWithoutContext("PhyTxPsduBegin", MakeBoundCallback(&Sending, this, index));
    }

    void Begin(int round)
    {
        m_round = round;
        for (size_t down = 0; down < m_transfers.size(); down += 2)
        {
            if (Transfer& transfer = m_transfers[down]; transfer.round == round)
            {
                m_hosts[transfer.receiver].download = &transfer;
                Stamp(transfer);
            }
        }
        Transfer& broadcast = *m_hosts[server].download;
        broadcast.arrived = broadcast.sent = (round - 1) * m_period;
        Burst(broadcast, broadcast.fates);
        for (Host& host : m_hosts)
        {
            if (host.download && host.download != &broadcast)
            {
                Ask(host.download);
            }
        }
    }

    // All transfers end at the deadline. Chunks that are still missing get the likeliest reason.
    void End()
    {
        auto parents = Tree();
        for (int device = 0; device < m_devices; ++device)
        {
            Host& host = m_hosts[device];
            for (int way = 0; host.download && way < 2; ++way)
            {
                Transfer& transfer = host.download[way];
                bool near = std::min(MeanPower(server, device), MeanPower(device, server)) >= threshold;
                char reason = !Present(device) || !Present(server)                  ? 'o'
                              : !routed && !near                                     ? 'w'
                              : routed && (transfer.unroutable || parents[device] < 0) ? 'n'
                                                                                     : MISSING;
                std::replace(transfer.fates.begin(), transfer.fates.end(), MISSING, reason);
                transfer.retry.Cancel();
            }
            host.download = nullptr;
            host.chunks.clear();
            host.questions.clear();
            host.next.Cancel();
            m_stations[device].queue->Flush();
        }
        m_round = 0;
    }

    void Stamp(Transfer& transfer)
    {
        transfer.sent = Now();
        if (transfer.sender != transfer.receiver)
        {
            transfer.distance = m_stations[transfer.sender].path->GetDistanceFrom(m_stations[transfer.receiver].path);
            transfer.power = MeanPower(transfer.sender, transfer.receiver);
        }
    }

    void Ask(Transfer* transfer)
    {
        Queue({transfer, NO_CHUNK, true, transfer->bursts});
    }

    void Burst(Transfer& transfer, const std::string& bitmap)
    {
        size_t last = bitmap.rfind(MISSING);
        ++transfer.bursts;
        for (size_t chunk = 0; chunk <= last; ++chunk)
        {
            if (bitmap[chunk] == MISSING)
            {
                Queue({&transfer, int(chunk), chunk == last && transfer.sender != transfer.receiver, transfer.bursts});
            }
        }
    }

    void Queue(const Datagram& datagram)
    {
        Host& host = m_hosts[datagram.transfer->sender];
        (datagram.chunk == NO_CHUNK ? host.questions : host.chunks).push_back(datagram);
        if (!host.next.IsPending())
        {
            host.next = Simulator::ScheduleNow(&Transfers::Pace, this, datagram.transfer->sender);
        }
    }

    void Pace(int device)
    {
        Host& host = m_hosts[device];
        auto& waiting = host.chunks.empty() ? host.questions : host.chunks;
        if (waiting.empty())
        {
            return;
        }
        Datagram datagram = waiting.front();
        waiting.pop_front();
        Transfer& transfer = *datagram.transfer;
        if (datagram.burst != transfer.bursts || !std::isnan(transfer.acked))
        {
            // The answer came while this waited.
            host.next = Simulator::ScheduleNow(&Transfers::Pace, this, device);
            return;
        }
        int bytes = datagram.chunk == NO_CHUNK ? 0 : std::min(chunkBytes, transfer.bytes - datagram.chunk * chunkBytes);
        transfer.unroutable = !Send(device, transfer.receiver, datagram, bytes);
        if (datagram.asks)
        {
            transfer.retry = Simulator::Schedule(Seconds(m_jitter->GetValue(timeout, 2 * timeout)), &Transfers::Ask, this, &transfer);
        }
        host.next = Simulator::Schedule(Seconds(gap * transfer.knownHops), &Transfers::Pace, this, device);
    }

    bool Send(int from, int to, const Datagram& datagram, int bytes)
    {
        auto packet = Create<Packet>(headerBytes + bytes);
        m_packets[packet->GetUid()] = datagram;
        InetSocketAddress address(from == to ? Ipv4Address::GetBroadcast() : AddressOf(to), PORT);
        return m_hosts[from].socket->SendTo(packet, 0, address) >= 0;
    }

    static void Readable(Transfers* self, int device, Ptr<Socket> socket)
    {
        while (auto packet = socket->Recv())
        {
            SocketIpTtlTag ttl;
            auto found = self->m_packets.find(packet->GetUid());
            if (found != self->m_packets.end() && packet->PeekPacketTag(ttl))
            {
                // A copy, as an answer adds to the table.
                self->Receive(device, Datagram(found->second), DEFAULT_TTL + 1 - ttl.GetTtl());
            }
        }
    }

    // Every download is the same model, so a device can use the chunks that are meant for others.
    static bool Overheard(Transfers* self, int device, Ptr<NetDevice>, Ptr<const Packet> packet, uint16_t,
                          const ns3::Address&, const ns3::Address&, NetDevice::PacketType)
    {
        auto found = self->m_packets.find(packet->GetUid());
        Transfer* own = device == self->server ? nullptr : self->m_hosts[device].download;
        if (own && found != self->m_packets.end() && found->second.transfer->sender == self->server &&
            found->second.transfer->round == self->m_round && found->second.transfer->receiver != self->server)
        {
            Ipv4Header header;
            packet->PeekHeader(header);
            self->Take(*own, found->second.chunk, DEFAULT_TTL + 1 - header.GetTtl());
        }
        return true;
    }

    void Take(Transfer& transfer, int chunk, int hops)
    {
        if (chunk != NO_CHUNK && transfer.fates[chunk] == MISSING)
        {
            transfer.fates[chunk] = '+';
            transfer.heard = Now();
            if (++transfer.got == int(transfer.fates.size()))
            {
                transfer.arrived = Now(), transfer.hops = hops;
                if (transfer.sender == server)
                {
                    Train(transfer);
                }
            }
        }
    }

    void Receive(int device, const Datagram& datagram, int hops)
    {
        Transfer* transfer = datagram.transfer;
        if (transfer->round != m_round)
        {
            return;
        }
        if (!datagram.bitmap.empty())
        {
            transfer->knownHops = hops;
            return Answered(*transfer, datagram);
        }
        if (transfer->sender == transfer->receiver)
        {
            transfer = device == server ? nullptr : m_hosts[device].download, hops = 1;
        }
        if (transfer)
        {
            Take(*transfer, datagram.chunk, hops);
        }
        if (datagram.asks)
        {
            // A bitmap that would not fit in a chunk is cut short, and the chunks after it wait for the next answer.
            std::string bitmap = transfer->fates;
            size_t first = bitmap.find(MISSING), room = 8 * chunkBytes;
            if (first != std::string::npos && first + room < bitmap.size())
            {
                bitmap.resize(first + room);
            }
            Send(device, transfer->sender, {transfer, NO_CHUNK, false, datagram.burst, bitmap}, (std::min(room, bitmap.size()) + 7) / 8);
        }
    }

    void Answered(Transfer& transfer, const Datagram& answer)
    {
        // An answer to a question from before the last burst would have that burst sent twice.
        if (answer.burst != transfer.bursts || !std::isnan(transfer.acked))
        {
            return;
        }
        transfer.retry.Cancel();
        if (answer.bitmap.find(MISSING) == std::string::npos)
        {
            transfer.acked = Now();
        }
        else
        {
            Burst(transfer, answer.bitmap);
        }
    }

    // The same times as Calls.upload_time gives on ideal links.
    void Train(Transfer& download)
    {
        double ready = download.arrived + download.training, deadline = download.round * m_period;
        double sent = ready + download.draw * std::clamp(deadline - lifetime - ready, 0.0, longestDelay);
        if (ready < deadline && m_stations[download.receiver].path->Present(download.arrived, sent))
        {
            Simulator::Schedule(Seconds(sent - download.arrived), &Transfers::Upload, this, &download + 1, ready);
        }
    }

    void Upload(Transfer* upload, double ready)
    {
        if (upload->round == m_round)
        {
            Stamp(*upload);
            upload->knownHops = upload[-1].hops;
            // ns-3's clock rounds to nanoseconds.
            upload->sent = std::max(upload->sent, ready);
            Burst(*upload, upload->fates);
        }
    }

    // A frame counts for the transfer that it serves, on whichever hop. All others count as routing traffic.
    static void Sending(Transfers* self, int index, WifiConstPsduMap psdus, WifiTxVector, double)
    {
        const auto& psdu = psdus.begin()->second;
        Transfer* transfer = nullptr;
        if (psdu->GetHeader(0).IsAck())
        {
            transfer = self->m_hosts[self->m_byAddress[psdu->GetAddr1()]].carrying;
        }
        else
        {
            auto found = self->m_packets.find(psdu->GetPayload(0)->GetUid());
            transfer = self->m_hosts[index].carrying = found == self->m_packets.end() ? nullptr : found->second.transfer;
        }
        int row = std::floor(self->Now() / self->m_period) + 1 - self->m_firstRound;
        if (self->Present(index) && transfer)
        {
            transfer->onAir += psdu->GetSize();
        }
        else if (self->Present(index) && row >= 0 && row < self->m_rounds)
        {
            self->routingBytes[row * self->m_devices + index] += psdu->GetSize();
        }
    }

    int m_round = 0;
    Ptr<UniformRandomVariable> m_jitter;
    std::vector<Host> m_hosts;
    std::vector<Transfer> m_transfers; // a download, then its device's upload
    std::unordered_map<uint64_t, Datagram> m_packets;
};

} // namespace hyperprism
